//! Turns what the user calls PROGRAM into a kernel executable.

mod cargo;
mod doc;
mod file;
mod runtime;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{
    cache::{Entry, Key, Shelf},
    cli::ClippyOptions,
    sources::Tree,
    status::bail_usage,
    toolchain::{self, Toolchain},
};
pub use doc::{DocOptions, document};

const PROGRAMS: Shelf = Shelf { name: "program", budget_mib: 1024 };
const WITH_SYMBOLS: &str = "program.elf";
const STRIPPED: &str = "stripped.elf";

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
    source: Source,
    tree: Tree,
}

enum Source {
    File(PathBuf),
    Package(PathBuf),
}

impl Program {
    /// Finds a `.rs` file, a package folder or an example, in that order.
    pub fn find(path: &Path) -> Result<Self> {
        let tree = Tree::find(Some(path))?;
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
        let (Source::File(path) | Source::Package(path)) = &source;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, is_optimised: true, source, tree })
    }

    /// Builds the program, unless the cache has it.
    pub fn compile(&self, profile: Profile) -> Result<Executable> {
        let entry = match &self.source {
            Source::File(path) => file::compile(path, &self.tree, profile, self.is_optimised),
            Source::Package(folder) => {
                compile_package(folder, &self.tree, profile, self.is_optimised)
            }
        };
        Ok(Executable(entry.with_context(|| format!("cannot build {}", self.name))?))
    }
}

/// A compiled program.
pub struct Executable(Entry);

impl Executable {
    /// The file to boot. The one with symbols would load far more slowly.
    pub fn stripped(&self) -> PathBuf {
        self.0.path().join(STRIPPED)
    }

    /// The same code, with its debug information.
    pub fn with_symbols(&self) -> PathBuf {
        self.0.path().join(WITH_SYMBOLS)
    }
}

/// `burrow clippy`.
pub fn lint(options: &ClippyOptions) -> Result<()> {
    let toolchain = Toolchain::find()?;
    for path in &options.programs {
        let Program { source, tree, .. } = Program::find(path)?;
        let result = match source {
            Source::File(path) => file::lint(&toolchain, &path, &tree, &options.args),
            Source::Package(folder) => {
                let mut clippy =
                    cargo::command(&toolchain, "clippy", &folder, &tree.target_spec())?;
                toolchain::run(clippy.arg("--").args(&options.args)).map(drop)
            }
        };
        result.with_context(|| path.display().to_string())?;
    }
    Ok(())
}

fn compile_package(
    folder: &Path,
    tree: &Tree,
    profile: Profile,
    is_optimised: bool,
) -> Result<Entry> {
    let toolchain = Toolchain::find()?;
    let mut command = cargo::command(&toolchain, "build", folder, &tree.target_spec())?;
    if !is_optimised {
        command.args(cargo::UNOPTIMISED);
    }
    let artifacts = cargo::build(command, profile)?;
    let executables: Vec<_> =
        artifacts.into_iter().filter_map(|artifact| artifact.executable).collect();
    let [executable] = &executables[..] else {
        bail_usage!("the package must have one binary, and has {}", executables.len());
    };
    let contents = fs::read(executable)?;
    PROGRAMS.get(&Key::default().with(&contents), |entry| {
        fs::write(entry.join(WITH_SYMBOLS), &contents)?;
        strip(&toolchain, entry)
    })
}

fn strip(toolchain: &Toolchain, entry: &Path) -> Result<()> {
    toolchain::run(toolchain.objcopy().current_dir(entry).args([
        "--strip-all",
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
