//! What C keeps for each thread. Here it belongs to the goroutine, also to one from `go`, and is made on
//! first use.

use burrow::for_libc;
use libc::{c_int, c_void, pthread_key_t};
use std::alloc::System;
use std::cell::{Cell, UnsafeCell};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MAX_KEYS: usize = 4096;

type Destructor = Option<unsafe extern "C" fn(*mut c_void)>;

static DESTRUCTORS: [OnceLock<Destructor>; MAX_KEYS] = [const { OnceLock::new() }; _];
/// No key is given out twice. `std` takes 0 for "none yet".
static NEXT_KEY: AtomicUsize = AtomicUsize::new(1);

/// They are not on the global allocator, which may be the program's and use thread-locals itself.
pub struct Locals {
    pub errno: Cell<c_int>,
    /// By key.
    values: UnsafeCell<Vec<*mut c_void, System>>,
}

/// The calling goroutine's. They last until it ends, and only it may use them.
#[inline]
pub fn current() -> &'static Locals {
    // SAFETY: only `make` sets the pointer, and only `burrow_drop_locals` frees what it points to.
    for_libc::locals().and_then(|it| unsafe { it.cast::<Locals>().as_ref() }).unwrap_or_else(make)
}

#[cold]
fn make() -> &'static Locals {
    let locals = Locals { errno: Cell::new(0), values: Vec::new_in(System).into() };
    let locals: &Locals = Box::leak(Box::new_in(locals, System));
    // Outside a goroutine, the caller is a panic on its way to ending the program.
    if for_libc::locals().is_some() {
        for_libc::set_locals(ptr::from_ref(locals).cast());
    }
    locals
}

#[unsafe(no_mangle)]
fn burrow_drop_locals() {
    let locals = current();
    // A destructor may set further values, so this goes round until there are none.
    let mut has_run_one = true;
    while std::mem::take(&mut has_run_one) {
        let mut key = 0;
        // SAFETY: the reference is not kept while a destructor runs.
        while let Some(slot) = unsafe { &mut *locals.values.get() }.get_mut(key) {
            if let Some(&Some(destructor)) = DESTRUCTORS[key].get().filter(|_| !slot.is_null()) {
                has_run_one = true;
                // SAFETY: whoever made the key gave it this destructor.
                unsafe { destructor(std::mem::take(slot)) };
            }
            key += 1;
        }
    }
    for_libc::set_locals(ptr::null());
    // SAFETY: `make` has leaked it, and the goroutine no longer points to it.
    drop(unsafe { Box::from_raw_in(ptr::from_ref(locals).cast_mut(), System) });
}

export! {
    fn pthread_key_create(key: *mut pthread_key_t, destructor: Destructor) -> c_int {
        let index = NEXT_KEY.fetch_add(1, Relaxed);
        let Some(place) = DESTRUCTORS.get(index) else { return libc::EAGAIN };
        place.get_or_init(|| destructor);
        key.write(index as pthread_key_t);
        0
    }

    /// `std` deletes only a key that has never had a value, so there is nothing to undo.
    fn pthread_key_delete(_: pthread_key_t) -> c_int {
        0
    }

    fn pthread_getspecific(key: pthread_key_t) -> *mut c_void {
        let locals = for_libc::locals().and_then(|it| it.cast::<Locals>().as_ref());
        locals.and_then(|it| (&*it.values.get()).get(key as usize)).copied().unwrap_or_default()
    }

    fn pthread_setspecific(key: pthread_key_t, value: *const c_void) -> c_int {
        let (values, key) = (&mut *current().values.get(), key as usize);
        if key >= values.len() {
            values.resize((key + 1).next_multiple_of(16).min(MAX_KEYS), ptr::null_mut());
        }
        values[key] = value.cast_mut();
        0
    }
}
