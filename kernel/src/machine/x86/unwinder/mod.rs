//! The unwinder that panics run on, as the Itanium C++ ABI defines it (part 1, "Base ABI").
//!
//! A general one decodes [DWARF](rules) and asks a *personality routine* about each frame, twice for each panic,
//! and that is nearly all that a panic costs. This one remembers both answers. That is right for Rust and C,
//! whose frames treat every exception alike.

mod rules;

use crate::machine::SpinLock;
use core::arch::{asm, naked_asm};
use core::ffi::{c_int, c_void};
use rules::{Registers, Rule};
use unwinding::abi::{UnwindAction as Action, UnwindReasonCode as Reason};

/// The start of what a panic throws.
#[repr(C)]
struct Exception {
    class: u64,
    cleanup: Option<unsafe extern "C" fn(Reason, *mut Exception)>,
}

/// One frame, as a personality routine or a backtrace sees it.
struct Context {
    rip: usize,
    rsp: usize,
    rule: Rule,
    /// `rax` and `rdx`, for a landing pad.
    arguments: [usize; 2],
}

/// What an exception does in the frames that return to one address.
#[derive(Clone, Copy)]
struct Place {
    rip: usize,
    rule: Rule,
    /// The answer to whether it is caught here.
    search: Reason,
    /// Where its destructors or its catcher are, or 0, and what they want in `rdx`.
    landing_pad: usize,
    selector: usize,
}

impl Place {
    #[cold]
    fn find(rip: usize) -> Option<Self> {
        type Personality =
            unsafe extern "C" fn(c_int, Action, u64, &mut Exception, *mut c_void) -> Reason;
        let rule = rules::at(rip.checked_sub(1)?)?;
        // SAFETY: the tables name such a function, or none.
        let personality: Option<Personality> = unsafe { core::mem::transmute(rule.personality) };
        let mut frame = Context { rip, rsp: 0, rule, arguments: [0; 2] };
        let mut ask = |action| {
            let (exception, frame) =
                (&mut Exception { class: 0, cleanup: None }, (&raw mut frame).cast());
            // SAFETY: it gets what the ABI says.
            personality
                .map_or(Reason::CONTINUE_UNWIND, |it| unsafe { it(1, action, 0, exception, frame) })
        };
        let search = ask(Action::SEARCH_PHASE);
        let role =
            if search == Reason::HANDLER_FOUND { Action::HANDLER_FRAME } else { Action::empty() };
        let landing_pad = if ask(Action::CLEANUP_PHASE | role) == Reason::INSTALL_CONTEXT {
            frame.rip
        } else {
            0
        };
        Some(Self { rip, rule, search, landing_pad, selector: frame.arguments[1] })
    }
}

/// Shows `visit` each frame from the one that has these registers outward, until it has a result.
#[inline(always)]
fn walk<R>(
    mut registers: Registers,
    mut visit: impl FnMut(&Place, &Registers) -> Option<R>,
) -> Option<R> {
    static KNOWN: [SpinLock<Option<Place>>; 509] = [const { SpinLock::new(None) }; _];
    loop {
        let slot = &KNOWN[registers.rip % KNOWN.len()];
        let known = slot.lock().filter(|place| place.rip == registers.rip);
        let place = known
            .or_else(|| Place::find(registers.rip).inspect(|&place| *slot.lock() = Some(place)))?;
        if let Some(result) = visit(&place, &registers) {
            return Some(result);
        }
        // SAFETY: it is a frame of the caller's own stack, and this is the rule for its address.
        registers = unsafe { place.rule.caller(&registers) };
    }
}

/// Phase 1 makes sure that some frame will catch it, and changes nothing.
unsafe extern "C" fn raise(exception: *mut Exception, _: usize, caller: &Registers) -> Reason {
    match walk(*caller, |place, _| Some(place.search).filter(|&it| it != Reason::CONTINUE_UNWIND)) {
        // SAFETY: the thrower has given the exception up.
        Some(Reason::HANDLER_FOUND) => unsafe { resume(exception, 0, caller) },
        Some(_) => Reason::FATAL_PHASE1_ERROR,
        None => Reason::END_OF_STACK,
    }
}

/// Phase 2 goes to the next frame that has destructors, or catches it.
unsafe extern "C" fn resume(exception: *mut Exception, _: usize, caller: &Registers) -> ! {
    let land = |place: &Place, registers: &Registers| {
        let Registers { kept: [rbx, rbp, r12, r13, r14, r15], rsp, .. } = *registers;
        // SAFETY: this is how the pad expects to be entered. All is in registers before the stack pointer moves
        // up, since an interrupt may then overwrite what lies below.
        (place.landing_pad != 0).then(|| unsafe {
            asm!(
                "mov rbx, r8", "mov rbp, r9", "mov rsp, rsi", "jmp rcx",
                in("r8") rbx, in("r9") rbp, in("r12") r12, in("r13") r13, in("r14") r14, in("r15") r15,
                in("rsi") rsp + place.rule.pushed_arguments, in("rcx") place.landing_pad,
                in("rax") exception, in("rdx") place.selector,
                options(noreturn),
            )
        })
    };
    walk::<()>(*caller, land);
    crate::machine::crash::fatal!("cannot unwind the stack any further")
}

type Visitor = extern "C" fn(*mut c_void, *mut c_void) -> Reason;

extern "C" fn backtrace(visit: Visitor, argument: *mut c_void, caller: &Registers) -> Reason {
    let stopped = walk(*caller, |&Place { rule, .. }, &Registers { rip, rsp, .. }| {
        let mut frame = Context { rip, rsp, rule, arguments: [0; 2] };
        (visit((&raw mut frame).cast(), argument) != Reason::NO_REASON)
            .then_some(Reason::FATAL_PHASE1_ERROR)
    });
    stopped.unwrap_or(Reason::END_OF_STACK)
}

/// Exports functions that get their caller's [`Registers`] as a third argument.
macro_rules! with_registers {
    ($($name:ident = $function:ident,)*) => {$(
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            naked_asm!(
                "push rbp", "mov rbp, rsp",
                "lea rax, [rbp + 16]", "push [rbp + 8]", "push rax",
                "push r15", "push r14", "push r13", "push r12", "push [rbp]", "push rbx",
                "mov rdx, rsp", "call {}", "leave", "ret",
                sym $function,
            )
        }
    )*};
}
with_registers!(
    _Unwind_RaiseException = raise,
    _Unwind_Resume = resume,
    _Unwind_Backtrace = backtrace,
);

macro_rules! export {
    ($(fn $name:ident $arguments:tt $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $arguments $(-> $result)? $body
    )*};
}

export! {
    fn _Unwind_GetIP(frame: &Context) -> usize { frame.rip }
    fn _Unwind_GetIPInfo(frame: &Context, is_exact: &mut c_int) -> usize {
        *is_exact = 0;
        frame.rip
    }
    fn _Unwind_GetCFA(frame: &Context) -> usize { frame.rsp }
    fn _Unwind_GetLanguageSpecificData(frame: &Context) -> usize { frame.rule.landing_pads }
    fn _Unwind_GetRegionStart(frame: &Context) -> usize { frame.rule.function }
    fn _Unwind_FindEnclosingFunction(address: usize) -> usize {
        rules::at(address.wrapping_sub(1)).map_or(0, |rule| rule.function)
    }
    // x86_64 has no addresses that are relative to these.
    fn _Unwind_GetTextRelBase(_: &Context) -> usize { 0 }
    fn _Unwind_GetDataRelBase(_: &Context) -> usize { 0 }
    fn _Unwind_SetGR(frame: &mut Context, register: c_int, value: usize) {
        frame.arguments[register as usize] = value;
    }
    fn _Unwind_SetIP(frame: &mut Context, address: usize) { frame.rip = address }
    fn _Unwind_DeleteException(exception: *mut Exception) {
        // SAFETY: the caller owns it.
        unsafe { (*exception).cleanup.inspect(|free| free(Reason::FOREIGN_EXCEPTION_CAUGHT, exception)) };
    }
}
