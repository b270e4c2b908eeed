//! Keeps interrupts away from the unwinder's jump to a landing pad.
//!
//! That jump moves the stack pointer up first, and then loads the other registers from below it,
//! where an interrupt would [push](super::trap). The personality routine is the last to run before
//! it. So the linker wraps that routine in one that turns interrupts off, and sends the jump by
//! way of code that turns them on.

use core::ffi::c_int;
use unwinding::abi::{
    _Unwind_GetIP, _Unwind_SetGR, _Unwind_SetIP, UnwindAction, UnwindContext, UnwindException,
    UnwindReasonCode,
};
use x86_64::instructions::interrupts;

/// DWARF's number for `rcx`, in which a landing pad expects nothing.
const RCX: c_int = 2;

#[link(kind = "link-arg", name = "--wrap=rust_eh_personality", modifiers = "+verbatim")]
#[expect(improper_ctypes, reason = "both sides are Rust")]
unsafe extern "C" {
    fn __real_rust_eh_personality(
        version: c_int,
        actions: UnwindAction,
        class: u64,
        exception: *mut UnwindException,
        context: &mut UnwindContext,
    ) -> UnwindReasonCode;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_rust_eh_personality(
    version: c_int,
    actions: UnwindAction,
    class: u64,
    exception: *mut UnwindException,
    context: &mut UnwindContext,
) -> UnwindReasonCode {
    // SAFETY: these are the unwinder's arguments for it.
    let verdict =
        unsafe { __real_rust_eh_personality(version, actions, class, exception, context) };
    if verdict == UnwindReasonCode::INSTALL_CONTEXT {
        _Unwind_SetGR(context, RCX, _Unwind_GetIP(context));
        _Unwind_SetIP(context, land as extern "C" fn() as usize);
        interrupts::disable();
    }
    verdict
}

/// Only goroutines unwind, and their code always runs with interrupts on.
#[unsafe(naked)]
extern "C" fn land() {
    core::arch::naked_asm!("sti", "jmp rcx")
}
