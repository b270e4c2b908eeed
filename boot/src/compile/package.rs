//! Compiles a package with cargo.
//!
//! Each package has a build folder in the cache. An ordinary package is built there against the same
//! libraries as a single file.
//!
//! The folder of a `no_std` package begins as a copy of what cargo built for the
//! package that `burrow new` makes, so `core` and the kernel are compiled once for all packages.
//! Cargo still checks each of those crates, and rebuilds any that differs.
//!
//! That takes knowing which of cargo's files are whose, and keeping their dates. Both plainer ways cost
//! more. Cargo has no cache across build folders, so with no copy each new package would build `core`
//! and the kernel again, for over half a minute. And in one shared folder, cargo would take two packages
//! of one name for the same, and give one the other's paths in its backtraces. If cargo changes its
//! file names, less is copied and it builds the rest itself.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use walkdir::WalkDir;

use super::{
    Executable, Kind, PROGRAMS, Profile, Program, TestSuite, WITH_SYMBOLS,
    cargo::{self, Artifact},
    runtime::Runtime,
    strip,
};
use crate::{
    cache::{Entry, Key, Shelf, Workshop},
    new::{self, VENDORED},
    sources::{self, TARGET_SPEC},
    status::bail_usage,
    toolchain::{self, Toolchain},
};

const BUILD_FOLDERS: Shelf = Shelf::of_workshops("package", 2048);

const EMPTY_PROGRAM: &str = "#![no_std]\n#![no_main]\n#[burrow::main]\nfn main() {}\n";

/// A package that is ready for cargo.
pub struct Package<'a> {
    folder: &'a Path,
    program: &'a Program,
    toolchain: Toolchain,
    target_spec: PathBuf,
}

impl<'a> Package<'a> {
    /// The program's tree gives the target, unless the package has a kernel of its own.
    pub fn open(folder: &'a Path, program: &'a Program) -> Result<Self> {
        let own = folder.join(VENDORED).join(TARGET_SPEC);
        let target_spec = if own.is_file() { own } else { program.tree.target_spec() };
        Ok(Self { folder, program, toolchain: Toolchain::find()?, target_spec })
    }

    /// Builds the package's one binary. `flags` are for its own crates.
    pub fn compile(&self, profile: Profile, flags: &[&str]) -> Result<Executable> {
        let mut built = self.build(profile, flags, "build", "--bins", |_| true)?;
        if built.len() != 1 {
            bail_usage!(
                "the package must have one binary, and has {}: name one with --bin or --example",
                built.len()
            );
        }
        Ok(built.remove(0).1)
    }

    /// Builds each target that can hold tests, and returns them in the order that cargo runs them.
    pub fn compile_tests(&self, profile: Profile, flags: &[&str]) -> Result<Vec<TestSuite>> {
        let mut built =
            self.build(profile, flags, "test", "--tests", |artifact| artifact.profile.test)?;
        built.sort_by_key(|(target, _)| {
            (target.kind == ["test"], target.kind == ["bin"], target.src_path.clone())
        });
        let suite = |(target, executable): (cargo::Target, _)| TestSuite {
            source: target.src_path.strip_prefix(self.folder).unwrap_or(&target.src_path).into(),
            executable,
        };
        Ok(built.into_iter().map(suite).collect())
    }

    pub fn lint(&self, args: &[OsString]) -> Result<()> {
        let runtime = self.std_runtime(Profile::Fast)?;
        toolchain::run(self.cargo_for("clippy", runtime.as_ref())?.arg("--").args(args)).map(drop)
    }

    fn cargo(&self, subcommand: &str, folder: &Path) -> Result<Command> {
        cargo::command(&self.toolchain, subcommand, folder, Kind::NoStd, &self.target_spec)
    }

    fn std_runtime(&self, profile: Profile) -> Result<Option<Runtime>> {
        let Program { kind, tree, .. } = self.program;
        (*kind == Kind::Std).then(|| Runtime::get(tree, Kind::Std, profile)).transpose()
    }

    fn cargo_for(&self, subcommand: &str, runtime: Option<&Runtime>) -> Result<Command> {
        let Some(runtime) = runtime else { return self.cargo(subcommand, self.folder) };
        let (mut cargo, target) = (self.toolchain.command("cargo")?, Kind::Std.target());
        cargo.current_dir(self.folder).args([subcommand, "--release", "-Zjson-target-spec"]);
        cargo.arg("--config=profile.release.debug=true").arg("--target").arg(runtime.target_spec());
        if self.program.names_kernel {
            runtime.replace_kernel(&mut cargo);
        }
        // Without the last, the crate `rustix` would make raw system calls.
        let flags = [runtime.libraries(), vec!["--cfg=rustix_use_libc".into()]].concat();
        // With `--target`, these flags do not reach build scripts.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        // C code must not use the segment register that Linux keeps for a thread.
        cargo.env(format!("CC_{target}"), "cc");
        cargo.env(
            format!("CFLAGS_{target}"),
            "-fPIC -fno-stack-protector -U_FORTIFY_SOURCE -fno-omit-frame-pointer",
        );
        Ok(cargo)
    }

    fn build(
        &self,
        profile: Profile,
        flags: &[&str],
        subcommand: &str,
        targets: &str,
        is_wanted: impl Fn(&Artifact) -> bool,
    ) -> Result<Vec<(cargo::Target, Executable)>> {
        // The kernel's debug information points into this, so it must stay in the cache.
        let starter =
            sources::UNPACKED.get(&sources::bundle_key("kernel").with("starter"), |entry| {
                new::write(entry, "starter")?;
                fs::write(entry.join("src/main.rs"), EMPTY_PROGRAM)?;
                // A build would add the package to its lock file, and an entry must not change.
                let mut cargo = self.toolchain.command("cargo")?;
                toolchain::run(cargo.current_dir(entry).args(["update", "--workspace", "--quiet"]))
                    .map(drop)
            })?;
        // Debug information holds absolute paths, so a package that has moved starts afresh.
        let key = Key::default().with_path(self.folder).with_path(starter.path());
        let key = key
            .with(self.program.kind.target())
            .with(cargo::FLAGS.concat())
            .with(profile.checks().concat());
        let entry = BUILD_FOLDERS.get(&key, |_| Ok(()))?;
        // It is held until the executables have been read, or another build could replace them.
        let build_folder = Workshop::at(entry.path().join("target"))?;
        let runtime = self.std_runtime(profile)?;
        if runtime.is_none() && fs::read_dir(&build_folder.path)?.next().is_none() {
            self.seed(&starter, profile, &build_folder.path)?;
        }

        let mut command = self.cargo_for(subcommand, runtime.as_ref())?;
        command.args((subcommand == "test").then_some("--no-run"));
        command
            .args(self.program.selection.arguments(Some(targets)))
            .args(cargo::for_own_crates(flags));
        let artifacts = cargo::build(command, self.program.kind, profile, &build_folder.path)?;
        let wanted = artifacts.into_iter().filter(is_wanted);
        wanted
            .filter_map(|artifact| artifact.target.zip(artifact.executable))
            .map(|(target, file)| Ok((target, self.store(&file)?)))
            .collect()
    }

    /// Fills a new build folder with the libraries of the starter package.
    fn seed(&self, starter: &Entry, profile: Profile, build_folder: &Path) -> Result<()> {
        let workshop = cargo::workshop()?;
        let shared = workshop.path.join("target");
        eprintln!("burrow: preparing the kernel for this package");
        let artifacts =
            cargo::build(self.cargo("build", starter.path())?, Kind::NoStd, profile, &shared)?;
        let libraries = artifacts.into_iter().filter(|artifact| artifact.executable.is_none());
        let outputs: Vec<PathBuf> = libraries
            .flat_map(|artifact| artifact.filenames.into_iter().chain(artifact.out_dir))
            .collect();
        let units: HashSet<_> =
            outputs.iter().filter_map(|output| unit(output.strip_prefix(&shared).ok()?)).collect();

        for file in WalkDir::new(&shared) {
            let file = file?;
            let path = file.path().strip_prefix(&shared)?;
            if file.file_type().is_file() && unit(path).is_some_and(|unit| units.contains(unit)) {
                duplicate(file.path(), &build_folder.join(path))?;
            }
        }
        Ok(())
    }

    fn store(&self, executable: &Path) -> Result<Executable> {
        let contents = fs::read(executable)?;
        let entry = PROGRAMS.get(&Key::default().with(&contents), |entry| {
            fs::write(entry.join(WITH_SYMBOLS), &contents)?;
            strip(&self.toolchain, entry)
        });
        entry.map(Executable)
    }
}

/// Libraries and executables are large, and rustc never writes into old ones, so they are linked.
fn duplicate(original: &Path, copy: &Path) -> Result<()> {
    fs::create_dir_all(copy.parent().unwrap_or(copy))?;
    let metadata = fs::metadata(original)?;
    let is_library = original.extension().is_some_and(|end| end == "rlib" || end == "rmeta");
    if is_library || metadata.mode() & 0o100 != 0 {
        return Ok(fs::hard_link(original, copy)?);
    }
    fs::copy(original, copy)?;
    // Cargo rebuilds what is older than its dependencies.
    Ok(File::open(copy)?.set_modified(metadata.modified()?)?)
}

/// The hash by which cargo tells whose a file in its build folder is, as in
/// `deps/libNAME-HASH.rlib` or `build/NAME-HASH/out`.
fn unit(path: &Path) -> Option<&str> {
    let stems = path.iter().filter_map(|part| Path::new(part).file_stem().and_then(OsStr::to_str));
    stems
        .filter_map(|stem| Some(stem.rsplit_once('-')?.1))
        .find(|hash| hash.len() == 16 && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
}
