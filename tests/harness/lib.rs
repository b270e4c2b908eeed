//! Runs guest programs through the real `burrow` command.
//!
//! ```no_run
//! burrow_tests::guest("command")
//!     .args(["exit", "3"])
//!     .cpus(2)
//!     .run()
//!     .has_status(3)
//!     .stdout_is("");
//! ```
#![warn(missing_docs)]

mod image;
mod outcome;
mod run;
mod session;
pub mod torture;

use std::{
    env, fs,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

pub use image::Image;
pub use outcome::Outcome;
pub use run::Run;
pub use session::{Session, wait_until_gone};

/// A run of `tests/guest/NAME.rs`.
pub fn guest(name: &str) -> Run {
    program(format!("tests/guest/{name}.rs"))
}

/// A run of the `#[burrow::test]` functions in `tests/guest/NAME.rs`. Its arguments are filters.
pub fn guest_tests(name: &str) -> Run {
    guest(name).of_tests()
}

/// A run of `examples/NAME.rs`.
pub fn example(name: &str) -> Run {
    program(format!("examples/{name}.rs"))
}

/// A run of any program. A relative path starts at [`root`].
pub fn program(path: impl Into<PathBuf>) -> Run {
    Run::new(path.into())
}

/// The release of Rust that builds guests.
pub fn guest_rust() -> &'static str {
    include_str!("../../kernel/rust-toolchain.toml").split('"').nth(1).unwrap()
}

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The checkout's files below `folder` that have this extension, from [`root`] and in order.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(root().join(folder)).min_depth(1).sort_by_file_name();
    let is_source = |entry: &walkdir::DirEntry| {
        entry.file_name() != "target" && !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    walk.into_iter()
        .filter_entry(is_source)
        .map(|entry| entry.unwrap().path().strip_prefix(root()).unwrap().to_owned())
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect()
}

/// The block of shell commands in `docs/PAGE` that holds `text`.
pub fn documented(page: &str, text: &str) -> String {
    let page = fs::read_to_string(root().join("docs").join(page)).unwrap();
    let mut blocks = page.split("```").filter_map(|part| part.strip_prefix("sh\n"));
    blocks.find(|block| block.contains(text)).expect("the docs have such a block").into()
}

/// A port that was free just now. It is below the ports that the host hands out, where another
/// test's client could take it first.
pub fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || (std::process::id() % 200 * 100 + TRIED.fetch_add(1, Relaxed)) as u16 + 10_000;
    std::iter::repeat_with(next)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .unwrap()
}

/// The `burrow` command with no arguments yet, in [`root`], with empty standard input.
pub fn burrow() -> Command {
    let mut command = Command::new(&*BINARY);
    command.current_dir(root()).stdin(Stdio::null());
    command.env_remove("GOMAXPROCS").env_remove("GODEBUG").env_remove("RUST_BACKTRACE");
    command
}

/// Cargo builds a package's binaries only for that package's own tests, so we ask for it.
static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).args([
        "build",
        "--bin=burrow",
        "--message-format=json-render-diagnostics",
    ]);
    let built = Outcome::of(&mut cargo);
    built
        .succeeds()
        .stdout
        .lines()
        .find_map(|line| {
            let message: serde_json::Value = serde_json::from_str(line).ok()?;
            Some(message["executable"].as_str()?.into())
        })
        .expect("cargo names the binary")
});

/// A folder with a name that breaks careless quoting.
pub fn awkward_folder() -> tempfile::TempDir {
    tempfile::TempDir::with_prefix("burrow, it's: a=b ").unwrap()
}

/// Runs a script that can call `burrow`, up to the first command that fails.
pub fn shell(folder: &Path, script: &str) -> Outcome {
    let bin = Path::new(burrow().get_program()).parent().unwrap().to_owned();
    let inherited = env::var_os("PATH").unwrap();
    let path = env::join_paths([bin].into_iter().chain(env::split_paths(&inherited))).unwrap();
    // The time is enough to wait for the builds of a first run.
    let mut shell = Command::new("timeout");
    Outcome::of(shell.args(["600", "sh", "-ec", script]).env("PATH", path).current_dir(folder))
}
