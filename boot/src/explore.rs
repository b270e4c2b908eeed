//! `--explore`: tries seeds until one fails. Each try is the very command that replays it.

use std::{
    collections::VecDeque,
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, Seek},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

use anyhow::{Context, Result};
use signal_hook::consts::SIGTERM;
use tempfile::TempDir;

use crate::{
    cli::RunOptions,
    launch, record, shell,
    signals::{self, Deferral, WATCH_INTERVAL},
    status,
};

/// The seconds after which a run counts as hung, unless `--timeout` says otherwise.
const DEFAULT_TIMEOUT: &str = "30";

/// Tries the seeds from 1 to `count` on a program that is built. Returns the status to exit with.
pub fn run(options: &RunOptions, count: u64) -> Result<u8> {
    let deferral = Deferral::begin();
    let parallel = launch::host_cores();
    let mut seeds = 1..=count;
    let mut attempts = VecDeque::new();
    loop {
        for seed in seeds.by_ref().take(parallel - attempts.len()) {
            attempts.push_back(Attempt::start(options, seed)?);
        }
        // Judging them in order finds the lowest seed that fails, whichever ends first.
        let Some(mut attempt) = attempts.pop_front() else {
            eprintln!("burrow: no seed from 1 to {count} failed");
            return Ok(0);
        };
        let status = attempt.wait(&deferral)?;
        if !status.success() {
            drop(attempts);
            return attempt.report(options, status);
        }
    }
}

/// A `burrow run` with one seed. Dropping it stops it.
struct Attempt {
    seed: u64,
    child: Child,
    stdout: File,
    stderr: File,
    /// Where the run writes its trace, and the folder of that.
    trace: Option<(PathBuf, TempDir)>,
}

impl Attempt {
    fn start(options: &RunOptions, seed: u64) -> Result<Self> {
        let mut trace = None;
        let mut extra = Vec::new();
        if let Some(wanted) = &options.trace {
            let folder = TempDir::with_prefix("burrow-")?;
            let path = folder.path().join(wanted.file_name().unwrap_or_default());
            extra.extend(["--trace".into(), path.clone().into()]);
            trace = Some((path, folder));
        }
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = Command::new(env::current_exe()?);
        command
            .args(&replay(options, seed, extra)[1..])
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        signals::tie_to_parent(&mut command, SIGTERM);
        Ok(Self {
            seed,
            child: command.spawn().context("cannot start a run")?,
            stdout,
            stderr,
            trace,
        })
    }

    fn wait(&mut self, deferral: &Deferral) -> Result<ExitStatus> {
        loop {
            let status = self.child.try_wait()?;
            // Ctrl-C reaches the runs too, and is no failure of theirs.
            deferral.check()?;
            match status {
                Some(status) => return Ok(status),
                None => thread::sleep(WATCH_INTERVAL),
            }
        }
    }

    /// Passes on what the run wrote, and says how to repeat it.
    fn report(&mut self, options: &RunOptions, status: ExitStatus) -> Result<u8> {
        self.stdout.rewind()?;
        self.stderr.rewind()?;
        io::copy(&mut self.stdout, &mut io::stdout())?;
        io::Write::flush(&mut io::stdout())?;
        let mut stderr = Vec::new();
        io::copy(&mut self.stderr, &mut stderr)?;
        let mut stderr = String::from_utf8_lossy(&stderr).into_owned();
        let traces = self.trace.as_ref().zip(options.trace.as_ref());
        if let Some(((written, _), wanted)) = traces.filter(|((path, _), _)| path.exists()) {
            fs::write(wanted, fs::read(written)?)
                .with_context(|| format!("cannot write {}", wanted.display()))?;
            stderr = stderr.replace(&*written.to_string_lossy(), &wanted.to_string_lossy());
        }

        let status = status.code().map_or(status::FAILED, |code| code as u8);
        let variables: String = record::INHERITED
            .iter()
            .filter_map(|key| Some(format!("{key}={} ", shell::join([env::var_os(key)?]))))
            .collect();
        eprintln!(
            "{stderr}burrow: seed {} failed with status {status}. To replay it, run:\n{variables}{}",
            self.seed,
            shell::join(replay(options, self.seed, Vec::new())),
        );
        Ok(status)
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            // SAFETY: the child has not been reaped, so the id is still its own.
            unsafe { libc::kill(self.child.id() as i32, SIGTERM) };
            let _ = self.child.wait();
        }
    }
}

/// This process's command line, with `--seed` in place of `--explore`, and `extra` as last options.
fn replay(options: &RunOptions, seed: u64, extra: Vec<OsString>) -> Vec<OsString> {
    let mut given = env::args_os().peekable();
    let mut words = Vec::new();
    while let Some(word) = given.next_if(|word| word != "--") {
        if word == "--explore" {
            given.next();
        } else if !word.as_encoded_bytes().starts_with(b"--explore=") {
            words.push(word);
        }
    }
    words.extend(["--seed".into(), seed.to_string().into()]);
    if options.timeout.is_none() {
        words.extend(["--timeout".into(), DEFAULT_TIMEOUT.into()]);
    }
    words.into_iter().chain(extra).chain(given).collect()
}
