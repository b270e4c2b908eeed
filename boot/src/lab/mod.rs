//! `burrow lab`: coursework on the real kernel.
//!
//! Labs and their tests always come from this binary's bundle, never from a folder nearby, which
//! could be a student's.

mod blanks;
mod catalog;
mod class;
mod grade;
mod report;
mod start;
mod submission;

use std::{
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::parse::parse_seconds;
use catalog::Lab;

#[derive(Subcommand)]
pub enum Command {
    /// Name the labs
    List,
    /// Write a copy of the kernel with a lab's functions emptied, and its handout
    Start {
        /// The lab's name or number
        name: String,
        /// A new or empty folder
        dir: PathBuf,
    },
    /// Run the teacher's tests on a lab's kernel
    Grade(GradeOptions),
}

#[derive(Args)]
pub struct GradeOptions {
    /// The folders that `lab start` wrote
    #[arg(value_name = "DIR", default_value = ".")]
    dirs: Vec<PathBuf>,
    /// Grade this lab, whichever the folder says that it is
    #[arg(long, value_name = "NAME")]
    lab: Option<String>,
    /// Also write Gradescope's results.json
    // The folder's word is the student's, and no person reads this grade before it counts.
    #[arg(long, value_name = "FILE", requires = "lab")]
    gradescope: Option<PathBuf>,
    /// Write a table with a row for each folder
    #[arg(long, value_name = "FILE", conflicts_with = "gradescope")]
    csv: Option<PathBuf>,
    /// Add this to the seeds of the tests, to get workloads and interleavings that students have not seen
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// After this long, a boot counts as hung
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = parse_seconds)]
    timeout: Duration,
}

/// Returns the status to exit with.
pub fn run(command: &Command) -> Result<u8> {
    match command {
        Command::List => list().map(|()| 0),
        Command::Start { name, dir } => start::start(&Lab::find(name)?, dir).map(|()| 0),
        Command::Grade(options) => match &options.dirs[..] {
            [folder] if options.csv.is_none() => grade::one(folder, options),
            _ => class::grade(options),
        },
    }
}

fn list() -> Result<()> {
    for Lab { number, name, title, .. } in Lab::all()? {
        writeln!(io::stdout(), "{number}  {name:<8}  {title}")?;
    }
    Ok(())
}
