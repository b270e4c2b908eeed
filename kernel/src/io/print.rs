//! `print!` and its kin. What one call prints is never mixed with another's.

use crate::machine::console::{CONSOLE, Stream};
use crate::sched::observe;
use crate::sync::{Mutex, MutexGuard};
use core::fmt::{self, Write};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use smallvec::SmallVec;

/// The most that is written with preemption off.
const CHUNK: usize = 256;

/// Longer text goes out in chunks, under this lock, so that its writer can be preempted.
static LONG_WRITE: Mutex<()> = Mutex::new(());
/// Some text is only partly out. It changes under the console's lock.
static UNFINISHED: AtomicBool = AtomicBool::new(false);

/// Short text stays off the heap, so that a program that is out of memory can say so.
struct Text(SmallVec<[u8; CHUNK]>);

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

fn write(stream: Stream, arguments: fmt::Arguments) {
    // Formatting runs the program's code, which may block, print or panic. So it holds no lock.
    let mut text = Text(SmallVec::new());
    text.write_fmt(arguments).expect("a formatting trait returned an error");
    write_whole(stream, &text.0);
}

/// Like a `print!`, for bytes that need not be text.
#[cfg(feature = "std")]
pub fn write_bytes(stream: Stream, bytes: &[u8]) {
    use burrow_abi::wire::ESCAPE;
    if !bytes.contains(&ESCAPE) || !CONSOLE.lock().is_hosted() {
        return write_whole(stream, bytes);
    }
    let _turn = LONG_WRITE.lock();
    for chunk in bytes.chunks(CHUNK) {
        // Both bytes of an escape go out under one hold of the lock.
        let mut console = CONSOLE.lock();
        for piece in chunk.split_inclusive(|&byte| byte == ESCAPE) {
            console.select(stream).write(piece);
            console.write(if piece.ends_with(&[ESCAPE]) { &[ESCAPE] } else { &[] });
        }
    }
}

#[inline]
fn write_whole(stream: Stream, text: &[u8]) {
    observe::before_print(text);
    if text.len() <= CHUNK {
        let mut console = CONSOLE.lock();
        if !UNFINISHED.load(Relaxed) {
            return console.select(stream).write(text);
        }
    }
    let _turn = LONG_WRITE.lock();
    let mut chunks = text.chunks(CHUNK);
    while let Some(chunk) = chunks.next() {
        let mut console = CONSOLE.lock();
        console.select(stream).write(chunk);
        UNFINISHED.store(chunks.len() > 0, Relaxed);
    }
}

/// Lets text that is partly out finish, and keeps more from starting.
pub fn wait_for_long_writes() -> MutexGuard<'static, ()> {
    LONG_WRITE.lock()
}

#[doc(hidden)]
pub fn print(arguments: fmt::Arguments) {
    write(Stream::Stdout, arguments);
}

#[doc(hidden)]
pub fn eprint(arguments: fmt::Arguments) {
    write(Stream::Stderr, arguments);
}

/// Prints to standard output.
#[macro_export]
macro_rules! print {
    ($($argument:tt)*) => { $crate::__private::print(::core::format_args!($($argument)*)) };
}

/// Prints a line to standard output.
#[macro_export]
macro_rules! println {
    () => { $crate::print!("\n") };
    ($($argument:tt)*) => { $crate::print!("{}\n", ::core::format_args!($($argument)*)) };
}

/// Prints to standard error.
#[macro_export]
macro_rules! eprint {
    ($($argument:tt)*) => { $crate::__private::eprint(::core::format_args!($($argument)*)) };
}

/// Prints a line to standard error.
#[macro_export]
macro_rules! eprintln {
    () => { $crate::eprint!("\n") };
    ($($argument:tt)*) => { $crate::eprint!("{}\n", ::core::format_args!($($argument)*)) };
}
