//! Builds the teacher's tests against a student's work, which is usually `kernel/src`.
//!
//! Everything else comes from the bundle: manifests, macros and tests. So no code of the student's
//! runs on the host.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use signal_hook::consts::SIGTERM;
use tempfile::NamedTempFile;
use wait_timeout::ChildExt;
use walkdir::WalkDir;

use super::{
    catalog::{Lab, STAMP, TESTS},
    start,
};
use crate::{
    cache::{Key, Workshop},
    compile::{Executable, Profile, Program},
    host, scaffold,
};

/// With the kernel's own assertions, a mistake shows nearer to its cause.
const PROFILE: Profile = Profile::Checked;
/// A source can keep the compiler busy for ever. A first build on a slow machine must fit.
const BUILD_LIMIT: Duration = Duration::from_secs(600);
const WORKSHOP_BUDGET_MIB: u64 = 64;

/// The lab's tests, on the student's kernel.
pub struct Submission {
    pub executable: Executable,
    /// What the tests print after the name of one that has passed. It holds a hash of the
    /// student's source, so it cannot be in that source.
    pub receipt: String,
    pub paths: Paths,
}

/// What the compiler said about a kernel that does not build.
pub struct BuildErrors(pub String);

/// Where the build was done, and the folder that it stands for.
pub struct Paths {
    workshop: PathBuf,
    student: PathBuf,
}

impl Paths {
    /// Makes a message name the student's files, and leaves it nothing to steer a terminal with.
    pub fn for_student(&self, message: &str) -> String {
        let folder = |path: &Path| path.join("").to_string_lossy().into_owned();
        let message = message.replace(&folder(&self.workshop), &folder(&self.student));
        strip_ansi_escapes::strip_str(message.replace('\t', "    "))
    }
}

impl Submission {
    pub fn build(lab: &Lab, folder: &Path) -> Result<Result<Self, BuildErrors>> {
        // One place for all students, so that cargo compiles nothing but the kernel's own crate.
        let workshop = Workshop::enter("lab", WORKSHOP_BUDGET_MIB)?;
        let root = &workshop.path;
        let paths = Paths { workshop: root.clone(), student: folder.to_owned() };

        fs::remove_dir_all(root)?;
        start::write_solved(lab, root)?;
        let source = lab.source();
        if root.join(source).is_dir() {
            fs::remove_dir_all(root.join(source))?;
        }
        let receipt = format!("passed {}", copy(folder, source, root)?.name());
        let support = fs::read_to_string(root.join("support.rs"))?;
        fs::write(root.join("support.rs"), support.replace("\"passed\"", &format!("{receipt:?}")))?;

        eprintln!("burrow: building {}", folder.join(source).display());
        let (built, messages) = compile(root)?;
        let messages = paths.for_student(&messages);
        if built {
            eprint!("{messages}");
            let executable =
                Program::find(&root.join(TESTS), &Default::default())?.compile(PROFILE)?;
            return Ok(Ok(Self { executable, receipt, paths }));
        }
        // Without rustc's count of errors in the source, it is this machine that has failed.
        if !messages.contains(" previous error") {
            bail!(
                "the build has failed, but not for an error in the source, so there is no grade:\n{}",
                messages.trim_end()
            );
        }
        Ok(Err(BuildErrors(messages)))
    }
}

/// Copies the files of `source`, and returns their hash. A submission may hold links to nowhere, as editors leave.
fn copy(from: &Path, source: &Path, to: &Path) -> Result<Key> {
    let mut key = Key::default();
    for entry in WalkDir::new(from.join(source)).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() && !path.ends_with(STAMP) {
            let contents =
                fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            key = key.with(&contents);
            scaffold::write(to, path.strip_prefix(from)?, contents)?;
        }
    }
    Ok(key)
}

/// Fills the cache in a child process, to have the compiler's messages. Returns whether it worked.
fn compile(root: &Path) -> Result<(bool, String)> {
    let mut burrow = Command::new(env::current_exe()?);
    burrow.arg("build").arg(root.join(TESTS)).args(["--checked", "--elf", "-o", "/dev/null"]);
    burrow.env("CARGO_TERM_QUIET", "true").stdin(Stdio::null());
    host::tie_to_parent(&mut burrow, SIGTERM);
    let log = NamedTempFile::new()?;
    let mut build = burrow
        .stdout(Stdio::null())
        .stderr(log.reopen()?)
        .spawn()
        .context("cannot start a build")?;
    let Some(status) = build.wait_timeout(BUILD_LIMIT)? else {
        build.kill().and_then(|()| build.wait())?;
        bail!("the build was stopped after {BUILD_LIMIT:?}, so there is no grade");
    };
    let messages = fs::read(log)?;
    let messages = String::from_utf8_lossy(&messages);
    let is_progress = |line: &&str| line.starts_with("burrow: building");
    let messages = messages.split_inclusive('\n').filter(|line| !is_progress(line)).collect();
    Ok((status.success(), messages))
}
