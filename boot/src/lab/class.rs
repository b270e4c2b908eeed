//! `burrow lab grade DIR... --csv FILE`: grades a whole class.

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::Result;
use serde::Serialize;

use super::{GradeOptions, catalog::Lab, grade};
use crate::{
    output::{Kind, Output},
    qemu,
    status::{self, Signalled, bail_usage},
};

const TABLE: Kind = Kind {
    name: "a table from `burrow lab grade`",
    recognises: |file| file.buffer().starts_with(b"folder,lab,score,"),
};

#[derive(Default, Serialize)]
struct Row {
    folder: String,
    lab: String,
    /// `None` is no grade, which is not 0.
    score: Option<u32>,
    out_of: Option<u32>,
    note: String,
}

/// Returns the status to exit with.
pub fn grade(options: &GradeOptions) -> Result<u8> {
    if options.gradescope.is_some() {
        bail_usage!("--gradescope takes one folder: for a class, use --csv");
    }
    options.lab.as_deref().map(Lab::find).transpose()?;
    let output = options.csv.as_deref().map(|path| Output::claim(path, TABLE)).transpose()?;
    qemu::program()?;

    let (mut table, mut status) = (csv::Writer::from_writer(Vec::new()), 0);
    for (number, folder) in (1..).zip(&options.dirs) {
        let mut row = Row { folder: as_text(folder), ..Row::default() };
        match fill(&mut row, folder, options) {
            Err(error) if error.is::<Signalled>() => return Err(error),
            Err(error) => row.note = format!("no grade: {error:#}"),
            Ok(()) => {}
        }
        let result = match row.score.zip(row.out_of) {
            Some((score, most)) => format!("{score}/{most}"),
            None => row.note.clone(),
        };
        let line = format!("[{number}/{}] {}: {result}", options.dirs.len(), folder.display());
        writeln!(io::stdout(), "{}", strip_ansi_escapes::strip_str(line))?;
        if row.score.is_none() || row.score != row.out_of {
            status = status::CHECK_FAILED;
        }
        table.serialize(row)?;
    }
    let table = table.into_inner()?;
    output.map_or(Ok(()), |output| output.write(&table)).map(|()| status)
}

fn fill(row: &mut Row, folder: &Path, options: &GradeOptions) -> Result<()> {
    let lab = grade::lab_of(folder, options)?;
    (row.lab, row.out_of) = (lab.name.clone(), Some(lab.points()));
    let report = grade::run_tests(&lab, folder, options, Box::new(io::sink()))?;
    let report = report.ok_or(anyhow::Error::msg(grade::OTHER_RELEASE))?;
    (row.score, row.note) = (Some(report.score()), report.summary());
    Ok(())
}

/// A spreadsheet would take `=1+1` for a formula and `007` for a number. `./` changes no path's meaning.
fn as_text(folder: &Path) -> String {
    let name = folder.to_string_lossy();
    let is_plain =
        name.starts_with(char::is_alphabetic) || name.starts_with('/') || name.starts_with("./");
    if is_plain { name.into() } else { format!("./{name}") }
}
