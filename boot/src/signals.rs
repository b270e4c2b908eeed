//! Signals end this process at once, except while it has children to wind up first.

use std::{
    io,
    os::unix::process::{CommandExt, parent_id},
    process::Command,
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

struct Signals {
    are_fatal: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { are_fatal: Arc::new(true.into()), received: Arc::default() };
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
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

/// Has the child get `signal` when the thread that spawns it ends. The child also ignores Ctrl-\,
/// which a terminal sends to both of us.
pub fn tie_to_parent(command: &mut Command, signal: i32) {
    let parent = std::process::id();
    let ask_for_signal = move || {
        // SAFETY: both calls take only numbers and touch no memory.
        let refused = unsafe {
            libc::signal(SIGQUIT, libc::SIG_IGN);
            libc::prctl(libc::PR_SET_PDEATHSIG, signal) != 0
        };
        // The parent may have died before the request.
        if refused || parent_id() != parent {
            return Err(io::ErrorKind::Other.into());
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls and does not allocate, so it is safe after `fork`.
    unsafe { command.pre_exec(ask_for_signal) };
}
