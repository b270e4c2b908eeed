//! Ctrl-T, which shows every goroutine and lets the program go on.
//!
//! A terminal has no signal to spare for it. But it has a second key that ends a line, and this sets that
//! to Ctrl-T. Input that waits for the program, or for the shell after it, is left alone: only a line of
//! one byte is taken unasked.

use std::{
    io::{self, IsTerminal},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use rustix::{
    io::{ioctl_fionread, read},
    process::getpgrp,
    termios::{self, LocalModes, OptionalActions, SpecialCodeIndex},
};

const CONTROL_T: u8 = 0x14;

#[derive(Default)]
pub struct Keyboard {
    is_claimed: AtomicBool,
    was_pressed: AtomicBool,
    /// Empty lines that were taken for the key. Whoever reads the terminal holds this.
    taken: Mutex<Vec<u8>>,
}

/// Gives the terminal its old key back when it is dropped.
pub struct Claim(u8);

impl Keyboard {
    /// Watches for the key, if a person is at the terminal and no pager is.
    pub fn claim(&self) -> Option<Claim> {
        let old = io::stdout().is_terminal().then(|| set_line_end(CONTROL_T))??;
        self.is_claimed.store(true, Relaxed);
        Some(Claim(old))
    }

    /// Whether the key has been pressed since the last call.
    pub fn was_pressed(&self) -> bool {
        let is_waiting = || is_ours() && ioctl_fionread(io::stdin()) == Ok(1);
        if self.is_claimed.load(Relaxed)
            && let Ok(mut taken) = self.taken.try_lock()
            && is_waiting()
        {
            let mut byte = [0];
            let count = read(io::stdin(), &mut byte).unwrap_or(0);
            taken.extend(self.without_key(&byte[..count]));
        }
        self.was_pressed.swap(false, Relaxed)
    }

    /// Has `read` fill `buffer` with the program's input, of which the key is no part.
    pub fn read(
        &self,
        buffer: &mut [u8],
        read: impl Fn(&mut [u8]) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let mut taken = self.taken.lock().expect("no holder panics");
        if !taken.is_empty() {
            buffer[0] = taken.remove(0);
            return Ok(1);
        }
        loop {
            let count = read(buffer)?;
            let kept = self.without_key(&buffer[..count]).len();
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }

    fn without_key<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        let rest = line.strip_suffix(&[CONTROL_T]).filter(|_| self.is_claimed.load(Relaxed));
        self.was_pressed.fetch_or(rest.is_some(), Relaxed);
        rest.unwrap_or(line)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        set_line_end(self.0);
    }
}

/// A job in the background would be stopped for touching the terminal.
fn is_ours() -> bool {
    termios::tcgetpgrp(io::stdin()) == Ok(getpgrp())
}

/// Returns the key that it replaces.
fn set_line_end(key: u8) -> Option<u8> {
    let mut modes = termios::tcgetattr(io::stdin()).ok();
    let modes =
        modes.as_mut().filter(|it| is_ours() && it.local_modes.contains(LocalModes::ICANON))?;
    let old = std::mem::replace(&mut modes.special_codes[SpecialCodeIndex::VEOL], key);
    termios::tcsetattr(io::stdin(), OptionalActions::Now, modes).ok().map(|()| old)
}
