//! Environment variables, which C keeps as a list of `NAME=VALUE` strings that ends in a null.

use crate::errno::{Errno, c};
use burrow::sync::Mutex;
use libc::{c_char, c_int};
use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Release};

/// No string is ever freed, since a caller of `getenv` may still have it.
static VARIABLES: Mutex<Vec<&CStr>> = Mutex::new(Vec::new());
/// What `environ` points to.
static LIST: Mutex<Vec<usize>> = Mutex::new(Vec::new());

#[unsafe(export_name = "environ")]
static ENVIRON: AtomicPtr<usize> = AtomicPtr::new(ptr::null_mut());

fn value_in<'a>(entry: &'a CStr, name: &[u8]) -> Option<&'a [u8]> {
    entry.to_bytes_with_nul().strip_prefix(name)?.strip_prefix(b"=")
}

/// Gives a variable a value, or removes it.
pub fn set(name: &[u8], value: Option<&[u8]>) -> c_int {
    if name.is_empty() || name.contains(&b'=') {
        return c(Err(Errno(libc::EINVAL)));
    }
    let (mut variables, mut list) = (VARIABLES.lock(), LIST.lock());
    variables.retain(|entry| value_in(entry, name).is_none());
    let entry = value.and_then(|value| CString::new([name, b"=", value].concat()).ok());
    variables.extend(entry.map(|entry| &*Box::leak(entry.into_boxed_c_str())));
    *list = variables.iter().map(|entry| entry.as_ptr().expose_provenance()).chain([0]).collect();
    ENVIRON.store(list.as_mut_ptr(), Release);
    0
}

export! {
    fn getenv(name: *const c_char) -> *const c_char {
        let name = CStr::from_ptr(name).to_bytes();
        let value = VARIABLES.lock().iter().find_map(|entry| value_in(entry, name));
        value.map_or(ptr::null(), |value| value.as_ptr().cast())
    }

    fn setenv(name: *const c_char, value: *const c_char, replaces: c_int) -> c_int {
        if replaces == 0 && !getenv(name).is_null() {
            return 0;
        }
        set(CStr::from_ptr(name).to_bytes(), Some(CStr::from_ptr(value).to_bytes()))
    }

    fn unsetenv(name: *const c_char) -> c_int {
        set(CStr::from_ptr(name).to_bytes(), None)
    }
}
