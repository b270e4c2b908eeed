//! The console protocol: several streams on one serial line (COM1), in the order written.
//!
//! Whatever comes before [`HELLO`] is the firmware's. After it, [`ESCAPE`] and a tag switch the
//! stream or carry a message. Escapes, unlike lengths, survive a core that is stopped mid-write.

/// The kernel's first bytes. The stream is [`STDOUT`] after them.
pub const HELLO: &[u8] = b"\xffburrow\xff";

/// Starts a tag, in both directions. UTF-8 never holds it; twice in a row it stands for itself.
pub const ESCAPE: u8 = 0xff;

/// What follows is standard output.
pub const STDOUT: u8 = b'o';
/// What follows is standard error.
pub const STDERR: u8 = b'e';
/// What follows is a backtrace for standard error: a code address on each line, as `\t0x1234`.
/// A line of text may mark a gap. The last two may be `created by WHO` and `\tFILE:LINE:COLUMN`.
/// For a thread of `std`, the addresses of its creator's calls follow on that line, each after ` 0x`.
pub const BACKTRACE: u8 = b'b';
/// The program has ended. The next byte is its exit status, unescaped.
pub const EXIT: u8 = b'x';
/// The program waits for standard input. The host answers each request once: with at most
/// [`MAX_INPUT`] bytes and then [`INPUT_DONE`]. An answer with no bytes is the end of input.
pub const WANT_INPUT: u8 = b'i';
/// From the host: this answer to [`WANT_INPUT`] is complete.
pub const INPUT_DONE: u8 = b'd';
/// From the host, in place of [`INPUT_DONE`]: reading failed, and the bytes of this answer say why.
pub const INPUT_FAILED: u8 = b'f';
/// From the host, in place of [`INPUT_DONE`]: the answer is in [shared memory](crate::shared_console).
pub const INPUT_SHARED: u8 = b'm';
/// The most bytes, before escaping, in one answer on the serial line.
pub const MAX_INPUT: usize = 4096;
/// The program takes signals. The host passes on the first, and no longer stops the guest for it.
pub const WANT_SIGNALS: u8 = b's';
/// From the host, between answers: SIGINT.
pub const INTERRUPT: u8 = b'I';
/// From the host, between answers: SIGTERM.
pub const TERMINATE: u8 = b'T';
/// From the host, between answers: show every goroutine, and go on.
pub const DUMP: u8 = b'D';
/// The kernel is working on a report, which has nothing to show yet.
pub const BUSY: u8 = b'B';
/// `main` or a test has returned, and has left goroutines behind.
pub const LEAK: u8 = b'l';
/// From the host, between answers: a [call on a folder](crate::files) has been answered.
pub const CALL_DONE: u8 = b'c';
/// The guest is about to reset a TCP connection that it has given up on. Its own port and then the
/// peer's follow, as two big-endian bytes each, unescaped. See [`Held`](crate::boot::Entry::Held).
pub const ABANDON: u8 = b'a';

/// In plain text, a report's last line: the image's [id](crate::boot::Entry::Image) follows this.
pub const SIGNATURE: &str = "for functions and lines, run `burrow symbolize` on image ";

/// The port of QEMU's `isa-debug-exit` device. Writing `v` makes QEMU exit with `2 * v + 1`.
pub const EXIT_PORT: u16 = 0xf4;
/// Written to [`EXIT_PORT`] for status 0. QEMU exits with 33, which it never does by itself.
pub const EXIT_SUCCESS: u8 = 0x10;
/// Written to [`EXIT_PORT`] for any other status. QEMU exits with 35.
pub const EXIT_FAILURE: u8 = 0x11;
