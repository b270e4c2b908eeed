//! `burrow new`: a package with its own copy of the kernel, so that it needs no checkout or cache.

mod upgrade;

use std::{
    fs,
    path::{self, Path},
};

use anyhow::Result;

use crate::{scaffold, shell, toolchain};
pub use upgrade::upgrade;

/// The folder of a package that holds `kernel/`, as a checkout does.
pub const VENDORED: &str = "burrow";

/// Names that cargo or rustc refuses, or that one of the program's libraries has.
const TAKEN: &str = "alloc build burrow burrow-abi burrow-macros compiler-builtins core crate deps \
                     examples incremental proc-macro self std super test";

/// Makes a package in `folder`, and says how to go on.
pub fn run(folder: &Path) -> Result<()> {
    // `.` and `..` have a name only once they are resolved.
    let resolved = folder.canonicalize().or_else(|_| path::absolute(folder))?;
    let name = package_name(&resolved.file_name().unwrap_or_default().to_string_lossy());
    scaffold::create(folder, |stage| write(stage, &name))?;
    let folder = shell::join([folder]);
    eprintln!(
        "burrow: created the package `{name}`. Try:\nburrow run {folder}\nburrow test {folder}"
    );
    Ok(())
}

/// Writes the files of a package into an empty folder.
pub fn write(folder: &Path, name: &str) -> Result<()> {
    scaffold::write(folder, "Cargo.toml", include_str!("Cargo.toml.in").replace("NAME", name))?;
    scaffold::write(folder, "src/main.rs", include_str!("main.rs.in"))?;
    write_tool_settings(folder)?;
    let vendored = folder.join(VENDORED);
    upgrade::install(&vendored)?;
    // The package starts from the versions that the kernel is tested with.
    fs::copy(vendored.join("kernel/Cargo.lock"), folder.join("Cargo.lock"))?;
    Ok(())
}

/// Sets up git, rustup and cargo for a folder that has the kernel somewhere inside it.
pub fn write_tool_settings(folder: &Path) -> Result<()> {
    let pin = include_str!("rust-toolchain.toml.in").replace("VERSION", toolchain::VERSION);
    scaffold::write(folder, "rust-toolchain.toml", pin)?;
    scaffold::write(folder, ".cargo/config.toml", include_str!("config.toml.in"))?;
    scaffold::write(folder, ".gitignore", "target/\n")
}

/// The valid name that is closest to a folder's.
fn package_name(folder: &str) -> String {
    let words = folder.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let name = name.trim_matches(['_', '-']).to_lowercase();
    let is_taken = TAKEN.split(' ').any(|taken| taken == name.replace('_', "-"));
    match name.chars().next() {
        None => "app".into(),
        Some(first) if first.is_ascii_digit() || is_taken => format!("my-{name}"),
        Some(_) => name,
    }
}

#[test]
fn any_folder_gives_a_valid_name() {
    for (folder, name) in [
        ("my_app-2", "my_app-2"),
        ("My App, v1.0", "my-app-v1-0"),
        ("2048", "my-2048"),
        ("Burrow", "my-burrow"),
        ("burrow_abi", "my-burrow_abi"),
        ("core", "my-core"),
        ("test", "my-test"),
        ("naïve", "na-ve"),
        ("巣穴", "app"),
        ("_", "app"),
    ] {
        assert_eq!(package_name(folder), name);
    }
}
