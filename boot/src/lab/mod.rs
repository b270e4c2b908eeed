//! `burrow lab`: coursework on the real kernel.
//!
//! Labs and their tests always come from this binary's bundle, never from a folder nearby, which
//! could be a student's.

mod catalog;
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
    /// The folder that `lab start` wrote
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Grade this lab, whichever the folder says that it is
    #[arg(long, value_name = "NAME")]
    lab: Option<String>,
    /// Also write Gradescope's results.json
    // The folder's word is the student's, and no person reads this grade before it counts.
    #[arg(long, value_name = "FILE", requires = "lab")]
    gradescope: Option<PathBuf>,
    /// After this long, a boot counts as hung
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = parse_seconds)]
    timeout: Duration,
}

/// Returns the status to exit with.
pub fn run(command: &Command) -> Result<u8> {
    match command {
        Command::List => list().map(|()| 0),
        Command::Start { name, dir } => start::start(&Lab::find(name)?, dir).map(|()| 0),
        Command::Grade(options) => grade::grade(options),
    }
}

fn list() -> Result<()> {
    for Lab { number, name, title, .. } in Lab::all()? {
        writeln!(io::stdout(), "{number}  {name:<8}  {title}")?;
    }
    Ok(())
}
