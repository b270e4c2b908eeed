//! The libraries that single-file programs link against: `core`, `alloc`, `burrow` and a few more.
//!
//! Cargo builds them in the workshop, and the result is linked into a cache entry. The next build
//! cannot disturb that, since rustc replaces files and never writes into them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::{Kind, Profile, cargo};
use crate::{
    cache::{Entry, Key, Shelf},
    scaffold,
    sources::{self, Tree},
    toolchain::{self, Toolchain},
};

/// The crates besides `burrow` that a single-file program can use, and how cargo gets them. The
/// kernel's lock file has their versions.
const EXTRA_CRATES: [(&str, &str); 2] = [
    ("embedded-io", r#"{ version = "0.7", features = ["alloc"] }"#),
    ("httparse", r#"{ version = "1", default-features = false }"#),
];

/// Whoever checks a kernel is often changing it. With these settings, an edit compiles in a fifth of
/// the time, to code with fewer calls inlined.
const INCREMENTAL: [&str; 3] =
    ["incremental=true", "codegen-units=256", r#"rustflags=["-Clto=off"]"#];

const RUNTIMES: Shelf = Shelf::new("kernel", 1024);
/// `std` and crates ask the linker for these. All that they would hold is in `burrow-libc`.
const C_LIBRARIES: [&str; 6] = ["c", "dl", "m", "pthread", "rt", "unwind"];

/// The folder of a package `burrow` that only passes on the built one.
const STAND_IN: &str = "stand-in";

/// The built libraries.
pub struct Runtime {
    entry: Entry,
    kind: Kind,
    profile: Profile,
}

/// The kernel's source changed while it was being compiled.
#[derive(Debug)]
pub struct Edited;

impl std::fmt::Display for Edited {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the kernel changed during the build")
    }
}

impl Runtime {
    /// The libraries for the kernel in `tree` as it is now, which are built if need be.
    pub fn get(tree: &Tree, kind: Kind, profile: Profile) -> Result<Self> {
        loop {
            let key = key(tree, kind, profile)?;
            match RUNTIMES.get_or_repair(&key, |entry, is_repair| {
                build(tree, kind, profile, &key, entry, is_repair)
            }) {
                Err(error) if error.is::<Edited>() => {}
                result => return result.map(|entry| Self { entry, kind, profile }),
            }
        }
    }

    /// Whether it is built from the sources that had this [`key`].
    pub fn is_for(&self, key: &Key) -> bool {
        self.entry.path().ends_with(key.name())
    }

    pub fn target_spec(&self) -> PathBuf {
        self.entry.path().join(self.kind.target()).with_extension("json")
    }

    /// The flags with which rustc finds `std` or `core`, and the kernel.
    pub fn libraries(&self) -> Vec<String> {
        let folder = format!("-L{}", self.entry.path().display());
        // No code names the C layer, so rustc must be told to link it all the same.
        let c_layer = (self.kind == Kind::Std).then_some("--extern=force:burrow_libc");
        // This function has no debug information, so a thread's body would lose its lines in there.
        let lines = "-Cllvm-args=-force-attribute=__rust_try:alwaysinline";
        ["-Zunstable-options", &folder, "--extern=burrow", lines]
            .into_iter()
            .chain(c_layer)
            .map(String::from)
            .collect()
    }

    /// Has cargo use the built kernel where a manifest names its source. The C layer is linked to that
    /// one, and a program cannot have two.
    pub fn replace_kernel(&self, cargo: &mut Command) {
        let stand_in = serde_json::json!([self.entry.path().join(STAND_IN)]);
        // Cargo would warn at length that the two have different dependencies.
        cargo.arg(format!("--config=paths={stand_in}")).arg("--quiet");
    }

    /// Gives a call of rustc the target, the profile and the libraries.
    pub fn link(&self, rustc: &mut Command) {
        rustc.arg("--target").arg(self.target_spec()).args(self.libraries());
        rustc.args(self.profile.checks().iter().map(|check| format!("-C{check}")));
        rustc.args(EXTRA_CRATES.map(|(name, _)| format!("--extern={}", name.replace('-', "_"))));
    }

    /// Like [`Self::link`], with the libraries that the kernel itself uses as well.
    pub fn link_all(&self, rustc: &mut Command) -> Result<()> {
        self.link(rustc);
        for file in fs::read_dir(self.entry.path())? {
            let file = file?.file_name();
            let library = file.to_str().and_then(|name| name.strip_prefix("lib")?.split_once('-'));
            rustc.args(library.map(|(name, _hash)| format!("--extern={name}")));
        }
        Ok(())
    }
}

/// A hash of all that the libraries are built from.
pub fn key(tree: &Tree, kind: Kind, profile: Profile) -> Result<Key> {
    let key = sources::folder_key(&tree.kernel())?.with(toolchain::VERSION);
    Ok(key
        .with(manifest(tree, kind)?)
        .with(cargo::FLAGS.concat() + &kind.build_std().concat())
        .with(kernel_flags(profile).concat()))
}

/// The profile applies to the crate `burrow` alone, so that both share `core` and the rest.
fn kernel_flags(profile: Profile) -> Vec<String> {
    if profile == Profile::Fast {
        return Vec::new();
    }
    let checks = profile.checks().iter().map(|check| format!("{check}=true"));
    let settings = checks.chain(INCREMENTAL.map(String::from));
    let flags =
        settings.map(|setting| format!("--config=profile.release.package.burrow.{setting}"));
    flags.chain(["-Zprofile-rustflags".into()]).collect()
}

/// A package that does nothing but depend on the libraries.
fn manifest(tree: &Tree, kind: Kind) -> Result<String> {
    // A JSON string is also a TOML string.
    let kernel = serde_json::to_string(&tree.kernel())?;
    let mut extras = EXTRA_CRATES.map(|(name, source)| format!("{name} = {source}\n")).concat();
    if kind == Kind::Std {
        extras += &format!(
            "burrow-libc = {{ path = {} }}\n",
            serde_json::to_string(&tree.kernel().join("libc"))?
        );
    }
    Ok(format!(
        "[workspace]\n\
         [package]\nname = \"burrow-libraries\"\nedition = \"2024\"\n\
         [lib]\npath = \"lib.rs\"\n\
         [dependencies]\nburrow = {{ path = {kernel} }}\n{extras}"
    ))
}

fn build(
    tree: &Tree,
    kind: Kind,
    profile: Profile,
    expected: &Key,
    entry: &Path,
    is_repair: bool,
) -> Result<()> {
    let toolchain = Toolchain::find()?;
    let workshop = cargo::workshop()?;
    if is_repair {
        // The damaged files were links to the workshop's.
        workshop.clear()?;
    }
    let package = &workshop.path;
    fs::write(package.join("Cargo.toml"), manifest(tree, kind)?)?;
    fs::write(package.join("lib.rs"), "#![no_std]\n")?;
    fs::write(package.join("Cargo.lock"), fs::read(tree.kernel().join("Cargo.lock"))?)?;
    let target_spec = kind.target_spec(tree);
    fs::copy(&target_spec, entry.join(target_spec.file_name().unwrap_or_default()))?;
    if kind == Kind::Std {
        for name in C_LIBRARIES {
            fs::write(entry.join(format!("lib{name}.a")), object::archive::MAGIC)?;
        }
        let manifest = "[workspace]\n[package]\nname = 'burrow'\nedition = '2024'\n";
        scaffold::write(&entry.join(STAND_IN), "Cargo.toml", manifest)?;
        scaffold::write(&entry.join(STAND_IN), "src/lib.rs", "pub use burrow::*;\n")?;
    }

    eprintln!("burrow: building the kernel in {}", tree.kernel().display());
    let mut command = cargo::command(&toolchain, "build", package, kind, &target_spec)?;
    command.args(kernel_flags(profile));
    for artifact in cargo::build(command, kind, Profile::Fast, &package.join("target"))? {
        let cargo::Artifact { target: Some(target), filenames, .. } = artifact else { continue };
        let is_macro = target.kind == ["proc-macro"];
        for file in filenames {
            let is_guest_library = file.extension().is_some_and(|extension| extension == "rlib")
                && file.iter().any(|part| part == kind.target());
            if (is_macro || is_guest_library) && target.name != "burrow_libraries" {
                fs::hard_link(&file, entry.join(file.file_name().unwrap_or_default()))?;
            }
        }
    }
    if key(tree, kind, profile)?.name() != expected.name() {
        anyhow::bail!(Edited);
    }
    Ok(())
}
