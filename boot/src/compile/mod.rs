//! Turns what the user calls PROGRAM into a kernel executable.

mod cargo;
mod diagnostics;
mod doc;
mod file;
mod kind;
mod package;
mod runtime;
mod selection;
mod survey;

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use burrow_abi::{
    harness,
    image::{TRACEPOINTS_SECTION, VERSION, VERSION_SECTION},
};
use clap::Args;
use object::{Object, ObjectSection};

use crate::{
    backtrace::Level,
    cache::{Entry, Key, Shelf},
    sources::{self, Tree},
    status::bail_usage,
    toolchain::{self, Toolchain},
};
pub use doc::{DocOptions, document};
pub use kind::Kind;
use package::Package;
pub use selection::Selection;
use survey::Survey;

const PROGRAMS: Shelf = Shelf::new("program", 1024);
const WITH_SYMBOLS: &str = "program.elf";
const WITH_LINES: &str = "lines.elf";
const STRIPPED: &str = "stripped.elf";

const OTHER_RELEASE: &str = "its kernel is from another release of Burrow. In a package, run \
                             `burrow upgrade`. For a lab, start it anew and carry your work over";

const FOR_TESTS: [&str; 3] = [
    // As under `cargo test`. The kernel stays as `--checked` says, so no second one is built.
    "-Cdebug-assertions",
    "-Coverflow-checks",
    // Tests are edited often, and this compiles them on every core.
    "-Ccodegen-units=16",
];
/// These turn each atomic operation into a call of the kernel's `sched/run/explore/atomics.rs`.
const FOR_CHAOS: [&str; 3] = [
    "-Cpasses=tsan",
    "-Cllvm-args=-tsan-instrument-memintrinsics=0",
    "-Cllvm-args=-tsan-handle-cxx-exceptions=0",
];
/// These stand in for the `test` crate, which needs `std`.
const OWN_HARNESS: [&str; 2] = [
    "-Zcrate-attr=feature(custom_test_frameworks)",
    "-Zcrate-attr=test_runner(::burrow::__private::unused_runner)",
];

/// What both building and linting tests add to rustc's flags.
fn test_flags(kind: Kind) -> Vec<&'static str> {
    match kind {
        Kind::NoStd => [&FOR_TESTS[..], &OWN_HARNESS].concat(),
        Kind::Std => FOR_TESTS.into(),
    }
}

/// How to compile. Both ways optimise.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    Fast,
    /// With debug assertions and overflow checks.
    Checked,
}

impl Profile {
    /// The settings to switch on. Cargo and rustc have the same names for them.
    fn checks(self) -> &'static [&'static str] {
        match self {
            Self::Fast => &[],
            Self::Checked => &["debug-assertions", "overflow-checks"],
        }
    }
}

/// A program's source, and the kernel to build it against.
pub struct Program {
    /// What the program sees as its first argument.
    pub name: String,
    /// Whether its own code is optimised. The libraries always are.
    pub is_optimised: bool,
    /// Whether `--chaos` can hold it back at its atomics.
    pub is_for_chaos: bool,
    pub kind: Kind,
    /// Whether it is a package with the kernel among its dependencies.
    names_kernel: bool,
    selection: Selection,
    source: Source,
    tree: Tree,
}

enum Source {
    File(PathBuf),
    Package(PathBuf),
}

impl Program {
    /// Finds a `.rs` file, a package folder or an example, in that order.
    pub fn find(path: &Path, selection: &Selection) -> Result<Self> {
        let mut tree = Tree::find(Some(path))?;
        let examples = tree.root.join("examples");
        let is_bare_name = path.file_stem() == Some(path.as_os_str());
        let example = examples.join(path).with_extension("rs");
        let source =
            if path.is_file() && path.extension().is_some_and(|extension| extension == "rs") {
                Source::File(path.to_owned())
            } else if path.join("Cargo.toml").is_file() {
                Source::Package(path.canonicalize()?)
            } else if is_bare_name && example.is_file() {
                Source::File(example)
            } else if path.is_dir() {
                bail_usage!("{} has no Cargo.toml", path.display());
            } else if path.exists() {
                bail_usage!("{} is not a .rs file", path.display());
            } else if is_bare_name {
                bail_usage!(
                    "{}: no such file or example (examples: {})",
                    path.display(),
                    names_in(&examples)
                );
            } else {
                bail_usage!("{}: no such file", path.display());
            };
        let name = match &source {
            Source::File(path) => path.file_stem(),
            Source::Package(folder) => folder.file_name(),
        };
        let name = name.unwrap_or_default().to_string_lossy().into_owned();
        let Survey { kind, kernel } = match (&source, &selection.arguments(None)[..]) {
            (Source::File(path), []) => Survey { kind: Kind::of_file(path)?, kernel: None },
            (Source::File(path), [option, ..]) => {
                bail_usage!("{option} needs a package, and {} is a single file", path.display())
            }
            (Source::Package(folder), _) => {
                Survey::of(folder, selection).with_context(|| format!("cannot build {name}"))?
            }
        };
        if let (Kind::Std, Some(kernel)) = (kind, &kernel) {
            tree = tree.with_kernel(kernel)?;
            ensure!(kind.target_spec(&tree).is_file(), OTHER_RELEASE);
        }
        let (names_kernel, selection) = (kernel.is_some(), selection.clone());
        Ok(Self {
            name,
            is_optimised: true,
            is_for_chaos: false,
            kind,
            names_kernel,
            selection,
            source,
            tree,
        })
    }

    /// Whether backtraces have the kernel's frames, given the `variables` of `--env`. In a lab they are the
    /// student's own.
    pub fn shows_runtime(&self, variables: &[String]) -> bool {
        Level::of(variables) == Level::System
            || self.tree.root.join(sources::LAB_MANIFEST).is_file()
    }

    /// Builds the program, unless the cache has it.
    pub fn compile(&self, profile: Profile) -> Result<Executable> {
        let flags = &self.flags(profile);
        let executable = match &self.source {
            Source::File(path) => file::compile(path, self.kind, &self.tree, profile, flags),
            Source::Package(folder) => Package::open(folder, self)?.compile(profile, flags),
        };
        executable.with_context(|| format!("cannot build {}", self.name))
    }

    /// Builds the program's tests, unless the cache has them.
    pub fn compile_tests(&self, profile: Profile) -> Result<Vec<TestSuite>> {
        let main = format!("-Clink-arg=--defsym=__burrow_main={}", harness::MAIN_SYMBOL);
        let mut flags = [self.flags(profile), test_flags(self.kind)].concat();
        if self.kind == Kind::NoStd {
            flags.push(&main);
        }
        let suites = match &self.source {
            Source::File(path) => {
                flags.push("--test");
                let executable = file::compile(path, self.kind, &self.tree, profile, &flags);
                executable.map(|executable| vec![TestSuite { source: path.clone(), executable }])
            }
            Source::Package(folder) => Package::open(folder, self)?.compile_tests(profile, &flags),
        };
        suites.with_context(|| format!("cannot build the tests of {}", self.name))
    }

    /// What rustc is told for the program's own crates. A later flag overrides an earlier one.
    fn flags(&self, profile: Profile) -> Vec<&'static str> {
        let optimisation: &[_] = match profile {
            _ if self.is_optimised => &[],
            // Without the second flag, the first would switch the checks on.
            Profile::Fast => &["-Copt-level=0", "-Cdebug-assertions=off"],
            Profile::Checked => &["-Copt-level=0"],
        };
        [optimisation, if self.is_for_chaos { &FOR_CHAOS } else { &[] }].concat()
    }
}

/// The tests of one crate, compiled.
pub struct TestSuite {
    /// The crate's root file.
    pub source: PathBuf,
    pub executable: Executable,
}

/// A compiled program.
pub struct Executable(Entry);

impl Executable {
    /// The file to boot. The one with symbols would load far more slowly.
    pub fn stripped(&self) -> Result<Vec<u8>> {
        let file = fs::read(self.0.path().join(STRIPPED))?;
        check_version(&file).context("cannot use the program")?;
        Ok(file)
    }

    /// The same code, with only what a backtrace needs of the debug information, compressed.
    pub fn with_lines(&self) -> Result<Vec<u8>> {
        let key = Key::default().with(fs::read(self.with_symbols())?).with(WITH_LINES);
        let entry = PROGRAMS.get(&key, |entry| {
            let mut objcopy = Toolchain::find()?.objcopy();
            objcopy.args(["--remove-section=.debug_loc*", "--compress-debug-sections=zlib"]);
            toolchain::run(objcopy.arg(self.with_symbols()).arg(entry.join(WITH_LINES))).map(drop)
        })?;
        Ok(fs::read(entry.path().join(WITH_LINES))?)
    }

    /// The same code, with its debug information.
    pub fn with_symbols(&self) -> PathBuf {
        self.0.path().join(WITH_SYMBOLS)
    }
}

/// Fails unless the kernel in `file` speaks this command's formats.
fn check_version(file: &[u8]) -> Result<()> {
    let elf = object::File::parse(file)?;
    let version = elf.section_by_name(VERSION_SECTION).and_then(|it| it.data().ok());
    ensure!(version == Some(&VERSION.to_le_bytes()), OTHER_RELEASE);
    Ok(())
}

#[derive(Args)]
pub struct ClippyOptions {
    /// .rs files, package folders, or examples' names
    #[arg(required = true)]
    pub programs: Vec<PathBuf>,
    /// Check the tests of a file, and not its `main`
    #[arg(long)]
    tests: bool,
    /// Clippy's own arguments, such as `-D warnings`
    #[arg(last = true)]
    pub args: Vec<OsString>,
}

/// `burrow clippy`.
pub fn lint(options: &ClippyOptions) -> Result<()> {
    let toolchain = Toolchain::find()?;
    for path in &options.programs {
        let program = Program::find(path, &Selection::default())?;
        let result = match &program.source {
            Source::File(path) => {
                let flags = if options.tests {
                    [test_flags(program.kind), vec!["--test"]].concat()
                } else {
                    Vec::new()
                };
                file::lint(&toolchain, path, program.kind, &program.tree, &flags, &options.args)
            }
            Source::Package(folder) => Package::open(folder, &program)?.lint(&options.args),
        };
        result.with_context(|| path.display().to_string())?;
    }
    Ok(())
}

fn strip(toolchain: &Toolchain, entry: &Path) -> Result<()> {
    toolchain::run(toolchain.objcopy().current_dir(entry).args([
        "--strip-all",
        "--keep-section",
        TRACEPOINTS_SECTION,
        WITH_SYMBOLS,
        STRIPPED,
    ]))?;
    Ok(())
}

fn names_in(examples: &Path) -> String {
    let files = fs::read_dir(examples).into_iter().flatten().flatten();
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".rs")?.to_owned()))
        .collect();
    names.sort();
    names.join(", ")
}
