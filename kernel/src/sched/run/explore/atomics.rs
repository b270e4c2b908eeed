//! The program's own atomics, and those that it has inlined from `std`, such as a `Mutex`'s.
//!
//! For `--chaos`, the command has LLVM's ThreadSanitizer pass turn each into a call of one of these
//! functions. Other builds call none, and the linker drops them.

use super::chaos::{self, Access};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{self, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

/// The addresses of the latest loads.
static LOADED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];

/// LLVM's number for an ordering.
type Ordering = u32;
const RELAXED: Ordering = 0;
const RELEASE: Ordering = 3;

fn before_load(address: usize) {
    chaos::consider(Access::Read);
    LOADED[1].store(LOADED[0].swap(address, Relaxed), Relaxed);
}

/// The counts of an `Arc` change all the time, and their order decides little. What looks like one is a
/// point only if someone has just read it, and may be acting on that.
fn before_count(address: usize, looks_like_arc: bool) {
    if !looks_like_arc || LOADED.iter().any(|loaded| loaded.load(Relaxed) == address) {
        chaos::consider(Access::Write);
    }
}

macro_rules! export {
    ($bits:literal: $(fn $name:ident $arguments:tt $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(export_name = concat!("__tsan_atomic", $bits, "_", stringify!($name)))]
        extern "C" fn $name $arguments $(-> $result)? $body
    )*};
}

macro_rules! atomics {
    ($($bits:literal $atomic:ident $value:ident,)*) => {$(const _: () = {
        export! { $bits:
            fn load(it: &$atomic) -> $value {
                before_load(it.as_ptr().addr());
                it.load(SeqCst)
            }
            fn store(it: &$atomic, value: $value) {
                chaos::consider(Access::Write);
                it.store(value, SeqCst)
            }
            fn fetch_add(it: &$atomic, value: $value, ordering: Ordering) -> $value {
                before_count(it.as_ptr().addr(), ($bits, value, ordering) == (64, 1, RELAXED));
                it.fetch_add(value, SeqCst)
            }
            fn fetch_sub(it: &$atomic, value: $value, ordering: Ordering) -> $value {
                before_count(it.as_ptr().addr(), ($bits, value, ordering) == (64, 1, RELEASE));
                it.fetch_sub(value, SeqCst)
            }
            fn compare_exchange_val(it: &$atomic, old: $value, new: $value) -> $value {
                chaos::consider(Access::Write);
                it.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
            }
        }
        atomics!($bits $atomic $value: exchange swap, fetch_and fetch_and, fetch_or fetch_or, fetch_xor fetch_xor, fetch_nand fetch_nand);
    };)*};
    ($bits:literal $atomic:ident $value:ident: $($name:ident $method:ident),*) => {
        export! { $bits: $(
            fn $name(it: &$atomic, value: $value) -> $value {
                chaos::consider(Access::Write);
                it.$method(value, SeqCst)
            }
        )*}
    };
}

atomics!(8 AtomicU8 u8, 16 AtomicU16 u16, 32 AtomicU32 u32, 64 AtomicU64 u64,);

#[unsafe(no_mangle)]
extern "C" fn __tsan_atomic_thread_fence() {
    atomic::fence(SeqCst);
}

/// The pass also calls these. The last two keep a function from ending in a jump to another, which would
/// leave its line out of a report.
macro_rules! ignore {
    ($($name:ident)*) => {$(#[unsafe(no_mangle)] extern "C" fn $name() {})*};
}
ignore!(__tsan_init __tsan_atomic_signal_fence __tsan_func_entry __tsan_func_exit);
