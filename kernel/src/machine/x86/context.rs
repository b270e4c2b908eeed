//! Switching stacks.
//!
//! There is one way to switch: save the caller, run a function on the scheduler's stack, and
//! resume whatever that function picks. The scheduler's stack starts empty each time, so it has
//! no context of its own to save, and going from one goroutine to the next costs a single switch.

use super::cpu::PreemptGuard;
use super::frame::Frame;
use core::arch::asm;
use core::cell::Cell;
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::Relaxed;

/// Where something that is not running left off: a stack pointer, with a [`Saved`] at it.
/// Go: `gobuf`.
#[repr(transparent)]
pub struct Context(Cell<usize>);

/// All that a switch pushes. The compiler saves any other register that is live.
#[repr(C)]
struct Saved {
    rip: usize,
    rbx: usize,
    rbp: usize,
}

/// A context that has been picked to run.
#[must_use]
#[repr(transparent)]
pub struct Resume(usize);

impl Resume {
    /// Resumes the context, for a caller that has nothing to come back to.
    pub fn jump(self) -> ! {
        // SAFETY: a `Resume` points at a `Saved`.
        unsafe { asm!("mov rsp, {}", "pop rax", "jmp rax", in(reg) self.0, options(noreturn)) }
    }
}

impl Context {
    pub const fn new() -> Self {
        Self(Cell::new(0))
    }

    /// Makes this context call `entry` on an empty stack. `entry` starts with one guard, which
    /// [`Context::first_guard`] gives it.
    ///
    /// # Safety
    /// `top` must be the 16-byte aligned end of a stack that nothing else uses.
    #[inline]
    pub unsafe fn prepare(&self, top: usize, entry: extern "C" fn() -> !) {
        // The extra word aligns the stack as a call would. `rbx` falls where `entry` expects its
        // return address, and 0 there ends a backtrace.
        let sp = top - size_of::<Saved>() - size_of::<usize>();
        // SAFETY: the caller owns the stack.
        unsafe { (sp as *mut Saved).write(Saved { rip: entry as usize, rbx: 0, rbp: 0 }) };
        self.0.set(sp);
    }

    /// # Safety
    /// Only an `entry` of [`Context::prepare`] may call this, once.
    #[inline]
    pub unsafe fn first_guard() -> PreemptGuard {
        // SAFETY: whoever resumed the context left its guard behind.
        ManuallyDrop::into_inner(unsafe { PreemptGuard::inherited() })
    }

    pub fn stack_pointer(&self) -> usize {
        self.0.get()
    }

    /// Where the context stopped. `read` fetches a word of its stack.
    pub fn frame(&self, read: impl Fn(usize) -> Option<usize>) -> Option<Frame> {
        let field = |offset| read(self.0.get() + offset);
        let pc = field(core::mem::offset_of!(Saved, rip))?.checked_sub(1)?;
        Some(Frame { pc, fp: field(core::mem::offset_of!(Saved, rbp))?, trapped_sp: None })
    }

    /// # Safety
    /// The context must have been prepared or saved, and not resumed since.
    #[inline(always)]
    pub unsafe fn resume(&self) -> Resume {
        Resume(self.0.get())
    }

    /// Saves the caller here, runs `pick` on the stack that ends at `top`, and resumes its choice.
    /// Returns when this context is resumed, perhaps on another core. Go: `mcall`, then `gogo`.
    ///
    /// # Safety
    /// Nothing else may be using that stack, and `pick` must not use what it borrows from the
    /// caller's stack after letting anyone resume the caller.
    #[inline(always)]
    pub unsafe fn switch<F: FnOnce(&mut PreemptGuard) -> Resume>(
        &self,
        guard: &mut PreemptGuard,
        top: usize,
        pick: F,
    ) {
        super::guard_sites::check_switch(guard);
        let mut pick = ManuallyDrop::new(pick);
        // SAFETY: the caller's promise. `call_pick` takes the closure over.
        unsafe { self.save_and_pick::<F>(top, &raw mut *pick) }
    }

    /// Saves the caller here, calls `call_pick::<F>(pick)` on the stack that ends at `top`, and resumes the
    /// context that this returns.
    ///
    /// # Safety
    /// As for [`Self::switch`].
    #[inline(always)]
    unsafe fn save_and_pick<F: FnOnce(&mut PreemptGuard) -> Resume>(
        &self,
        top: usize,
        pick: *mut F,
    ) {
        // SAFETY: the pushes match `Saved`, and every other register is declared clobbered.
        unsafe {
            asm!(
                "push rbp",
                "push rbx",
                "lea rax, [rip + 2f]",
                "push rax",
                "mov [rsi], rsp",
                "mov rsp, rdx",
                "call {call}",
                "mov rsp, rax",
                "pop rax",
                "jmp rax",
                "2:",
                "pop rbx",
                "pop rbp",
                call = sym call_pick::<F>,
                in("rdi") pick,
                in("rsi") self.0.as_ptr(),
                in("rdx") top,
                out("r12") _, out("r13") _, out("r14") _, out("r15") _,
                clobber_abi("C"),
            );
        }
    }
}

extern "C" fn call_pick<F: FnOnce(&mut PreemptGuard) -> Resume>(pick: *mut F) -> Resume {
    // SAFETY: `switch` gave up the closure, and its guard passes to the resumed context.
    unsafe { pick.read()(&mut PreemptGuard::inherited()) }
}

/// Calls `f` on the stack that ends at `top`.
///
/// # Safety
/// Nothing else may be using that stack.
pub(crate) unsafe fn call_on<R, F: FnOnce() -> R>(top: usize, f: F) -> R {
    extern "C" fn call<R, F: FnOnce() -> R>(job: &mut (Option<F>, Option<R>)) {
        job.1 = job.0.take().map(|f| f());
    }
    let mut job = (Some(f), None::<R>);
    // SAFETY: the old stack pointer survives the call in `rbx`. The push also makes sure that
    // the caller's frame, where the result goes, is paged in.
    unsafe {
        asm!(
            "push rbx",
            "mov rbx, rsp",
            "mov rsp, rsi",
            "call {call}",
            "mov rsp, rbx",
            "pop rbx",
            call = sym call::<R, F>,
            in("rdi") &raw mut job,
            in("rsi") top,
            clobber_abi("C"),
        );
    }
    job.1.expect("the job has run")
}

/// Runs `f` on a stack that never needs a new page. Code that holds a lock which the page fault
/// handler takes must run here. Go: `systemstack`.
pub fn on_fixed_stack<R>(f: impl FnOnce() -> R) -> R {
    let guard = PreemptGuard::new();
    let spare = &guard.core().spare_stack;
    match spare.load(Relaxed) {
        0 => f(),
        top => {
            spare.store(0, Relaxed);
            // SAFETY: the stack was spare, and the guard keeps everything else off this core.
            let result = unsafe { call_on(top, f) };
            spare.store(top, Relaxed);
            result
        }
    }
}

/// Says whether [`on_fixed_stack`] may borrow this core's own stack, which ends at `top`.
///
/// # Safety
/// With `Some`, the core must leave that stack before the next `on_fixed_stack`.
pub unsafe fn lend_stack(guard: &PreemptGuard, top: Option<usize>) {
    guard.core().spare_stack.store(top.unwrap_or(0), Relaxed);
}
