//! Values that know whether they were lost or doubled.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicUsize};

static ISSUED: AtomicUsize = AtomicUsize::new(0);
static DROPS: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; _];

/// Must be dropped once in its round.
#[derive(Debug)]
pub struct Token(usize);

impl Token {
    pub fn new() -> Self {
        Self(ISSUED.fetch_add(1, Relaxed))
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        assert_eq!(DROPS[self.0].fetch_add(1, Relaxed), 0, "{self:?} was dropped twice");
    }
}

/// Must reach [`Duty::fulfil`] once: a goroutine that has to run, or a message that has to arrive.
#[derive(Debug)]
pub struct Duty(Option<Token>);

impl Duty {
    pub fn new() -> Self {
        Self(Some(Token::new()))
    }

    pub fn fulfil(mut self) {
        self.0 = None;
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        assert!(self.0.is_none(), "{self:?} was thrown away");
    }
}

/// Ends a round.
pub fn settle() {
    for (token, drops) in DROPS[..ISSUED.swap(0, Relaxed)].iter().enumerate() {
        assert_eq!(drops.swap(0, Relaxed), 1, "token {token} was never dropped");
    }
}
