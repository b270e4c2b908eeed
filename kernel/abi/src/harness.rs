//! How `burrow test` finds the tests in an executable, and follows their progress.
//!
//! One boot runs the tests that its boot record names, in order, until one fails or leaves
//! something running. It marks its standard output with bytes that UTF-8 never holds, so no test
//! can print them. A test has passed when the next one begins, or when the program exits with 0
//! after [`END`].

/// The section in which `#[burrow::test]` describes each test to the host: see [`listed`].
pub const LIST_SECTION: &str = "burrow_test_list";
/// The kernel's function that runs tests. The linker puts it in the place of `main`.
pub const MAIN_SYMBOL: &str = "__burrow_test_main";

/// The next test begins.
pub const BEGIN: u8 = 0xfc;
/// The test returned as it should, and this boot runs no more.
pub const END: u8 = 0xfd;
/// The test has failed, and the output so far says why.
pub const FAILED: u8 = 0xfe;

/// A test, as its attributes describe it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listed<'a> {
    /// The function's path, from the name of its crate.
    pub path: &'a str,
    /// Whether it has `#[should_panic]`.
    pub should_panic: bool,
    /// The reason given to `#[ignore]`, which may be empty.
    pub ignored: Option<&'a str>,
}

/// Reads [`LIST_SECTION`]. Each test there is its path, a space, `p` or `-` for whether it should
/// panic, `i` or `-` for whether it is ignored, the reason for that, and a NUL.
pub fn listed(section: &str) -> impl Iterator<Item = Listed<'_>> {
    section.split_terminator('\0').filter_map(|test| {
        let (path, rest) = test.split_once(' ')?;
        let (panics, rest) = rest.split_at_checked(1)?;
        Some(Listed { path, should_panic: panics == "p", ignored: rest.strip_prefix('i') })
    })
}
