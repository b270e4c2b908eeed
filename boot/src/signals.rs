//! Signals end this process at once, except while it has children to wind up first.

use std::{
    mem::MaybeUninit,
    os::unix::process::CommandExt,
    process::Command,
    ptr,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::{Result, bail};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    flag,
};

use crate::status::Signalled;

/// How often to look for a signal while waiting for something else.
pub const WATCH_INTERVAL: Duration = Duration::from_millis(20);

const CAUGHT: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

struct Signals {
    are_fatal: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { are_fatal: Arc::new(true.into()), received: Arc::default() };
    for signal in CAUGHT {
        flag::register_conditional_default(signal, signals.are_fatal.clone())
            .and_then(|_| flag::register_usize(signal, signals.received.clone(), signal as usize))
            .expect("these signals can be caught");
    }
    signals
});

/// While this lives, signals are only noted.
pub struct Deferral {
    /// One that begins during another's life must end during it too.
    is_outermost: bool,
}

impl Deferral {
    pub fn begin() -> Self {
        Self { is_outermost: SIGNALS.are_fatal.swap(false, SeqCst) }
    }

    /// The latest signal.
    pub fn received(&self) -> Option<i32> {
        Some(SIGNALS.received.load(SeqCst) as i32).filter(|&signal| signal != 0)
    }

    /// The signals so far have been dealt with.
    pub fn forget(&self) {
        SIGNALS.received.store(0, SeqCst);
    }

    /// Fails if there has been a signal.
    pub fn check(&self) -> Result<()> {
        self.received().map_or(Ok(()), |signal| bail!(Signalled(signal)))
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        SIGNALS.are_fatal.fetch_or(self.is_outermost, SeqCst);
    }
}

/// Keeps from the child the signals that a terminal or a supervisor sends to a whole group. This
/// process then decides what they mean for it.
pub fn shield(command: &mut Command) {
    let block = || {
        // SAFETY: the set is made empty before it is used, and the calls keep no pointer to it.
        unsafe {
            let mut set = MaybeUninit::uninit();
            libc::sigemptyset(set.as_mut_ptr());
            CAUGHT.iter().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
            libc::sigprocmask(libc::SIG_BLOCK, set.as_ptr(), ptr::null_mut());
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls and does not allocate, so it is safe after `fork`.
    unsafe { command.pre_exec(block) };
}
