//! `burrow symbolize`: gives a deployed image's report the functions and lines that `run` shows.

use std::{
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use burrow_abi::{
    boot::{self, Entry},
    image::OFFSET,
    wire::SIGNATURE,
};
use clap::Args;
use tempfile::NamedTempFile;

use crate::{
    backtrace::{Level, Printer},
    image,
    status::{self, bail_usage},
};

#[derive(Args)]
pub struct Options {
    /// The file from `burrow build` that made the report
    image: PathBuf,
    /// What it printed [default: standard input]
    log: Option<PathBuf>,
}

/// Copies the log with its backtraces decoded, and returns the status to exit with.
pub fn run(options: &Options) -> Result<u8> {
    let image = read(&options.image)?;
    let name = options.image.display();
    let elf = match image::debuggable(&image) {
        Ok(elf) => elf,
        Err(error) => bail_usage!("{name}: {error}"),
    };
    let record = image::elf::record(elf).with_context(|| format!("cannot read {name}"))?;
    let mut file = NamedTempFile::with_prefix("burrow-")?;
    file.write_all(elf)?;
    let mut printer = Printer::new(file.path().into(), Level::of(&[]) == Level::System);

    let mut log = Vec::new();
    match &options.log {
        Some(path) => log = read(path)?,
        None => _ = io::stdin().read_to_end(&mut log)?,
    }
    let log = String::from_utf8_lossy(&log);
    let lines: Vec<_> = log.lines().collect();

    let (mut output, mut status) = (io::stdout().lock(), 0);
    // A log may span several boots. Each report ends by naming its image.
    for report in lines.split_inclusive(|line| line.contains(SIGNATURE)) {
        let id = report.last().and_then(|line| Some(line.split_once(SIGNATURE)?.1.trim()));
        if let Some(id) = id.filter(|&id| !boot::entries(record).any(|it| it == Entry::Image(id))) {
            writeln!(output, "{}", report.join("\n"))?;
            eprintln!(
                "burrow: a report is from image {id}, which is not {name}, so it is left as it is"
            );
            status = status::CHECK_FAILED;
        } else {
            let report = &report[..report.len() - usize::from(id.is_some())];
            output.write_all(decode(report, &mut printer).as_bytes())?;
        }
    }
    Ok(status)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    match fs::read(path) {
        Ok(contents) => Ok(contents),
        Err(error) => bail_usage!("cannot read {}: {error}", path.display()),
    }
}

/// A logger may have put words before each line, and a terminal may have made spaces of its tabs.
fn decode(lines: &[&str], printer: &mut Printer) -> String {
    let mut text = String::new();
    let mut lines = lines.iter().copied();
    let mut is_in_backtrace = false;
    while let Some(line) = lines.next() {
        let from = |words| line.find(words).map(|at| &line[at..]).filter(|_| is_in_backtrace);
        if is_frame(indented(line)) {
            printer.push(format!("\t{}\n", indented(line)).as_bytes());
            is_in_backtrace = true;
        } else if let Some(gap) = from("...").filter(|rest| rest.ends_with(" frames elided...")) {
            printer.push(format!("{gap}\n").as_bytes());
        } else if let Some((creator, site)) =
            from("created by ").and_then(|it| Some((it, lines.next()?)))
        {
            printer.push(format!("{creator}\n\t{}\n", indented(site)).as_bytes());
        } else {
            text.extend([&printer.take(), line, "\n"]);
            is_in_backtrace = false;
        }
    }
    text + &printer.take()
}

/// What follows the line's indentation.
fn indented(line: &str) -> &str {
    line.split_once('\t').or_else(|| line.split_once("  ")).map_or(line, |(_, rest)| rest).trim()
}

fn is_frame(text: &str) -> bool {
    let address = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    address.is_some_and(|address| address >= OFFSET)
}
