//! What each `labs/NAME/lab.toml` says.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::{sources, status::bail_usage};

pub const MANIFEST: &str = sources::LAB_MANIFEST;
/// The guest program that holds a lab's tests.
pub const TESTS: &str = "tests.rs";
/// The part of a lab's folder that is the student's work, unless the lab names another.
pub const SOURCE: &str = "kernel/src";
/// Repeats the manifest's stamp, for a submission that is only [`SOURCE`].
pub const STAMP: &str = "kernel/src/release.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lab {
    /// Also the name of its folder.
    pub name: String,
    pub number: u32,
    pub title: String,
    /// A file that is the student's work, in place of [`SOURCE`].
    source: Option<PathBuf>,
    /// The files, from [`SOURCE`], of which the student gets only what is `pub`.
    #[serde(default)]
    pub outlines: Vec<PathBuf>,
    #[serde(default, rename = "blank")]
    pub blanks: Vec<Blank>,
    #[serde(rename = "test")]
    pub tests: Vec<Test>,
}

/// A function for the student to write.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blank {
    /// From [`SOURCE`].
    pub file: PathBuf,
    /// `function`, or `Type::method`.
    pub function: String,
    /// A body that does nothing, for a function where `todo!()` would stop every program.
    pub placeholder: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Test {
    /// Its function in [`TESTS`].
    pub name: String,
    pub points: u32,
    pub hint: String,
    pub cpus: usize,
    /// It must pass on each.
    pub seeds: Vec<u64>,
    /// `KEY=VALUE`.
    #[serde(default)]
    pub env: Vec<String>,
}

/// All that is read from a student's copy of the manifest.
#[derive(Deserialize)]
pub struct Started {
    name: String,
}

impl Started {
    /// The line that `lab start` adds to the manifest.
    pub fn stamp() -> String {
        format!("started_from = \"{}\"\n", shipped_kernel())
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        match fs::read(&path)
            .map_err(anyhow::Error::from)
            .and_then(|text| Ok(toml::from_slice(&text)?))
        {
            Ok(started) => Ok(started),
            Err(error) => bail_usage!(
                "cannot tell the lab from {}, so name it with --lab: {error}",
                path.display()
            ),
        }
    }

    pub fn lab(&self) -> Result<Lab> {
        Lab::find(&self.name)
    }

    pub fn is_from_another_release(folder: &Path) -> bool {
        [MANIFEST, STAMP].iter().any(|file| {
            let table = fs::read(folder.join(file))
                .ok()
                .and_then(|it| toml::from_slice::<toml::Table>(&it).ok());
            let stamp = table.as_ref().and_then(|table| table.get("started_from")?.as_str());
            stamp.is_some_and(|kernel| kernel != shipped_kernel())
        })
    }
}

fn shipped_kernel() -> String {
    sources::bundle_key("kernel").name()
}

impl Lab {
    pub fn all() -> Result<Vec<Self>> {
        let mut labs = Vec::<Self>::new();
        for file in sources::bundled_files("labs") {
            if file.path().ends_with(MANIFEST) {
                let lab = toml::from_slice(file.contents());
                labs.push(lab.with_context(|| file.path().display().to_string())?);
            }
        }
        labs.sort_by_key(|lab| lab.number);
        Ok(labs)
    }

    /// By its name or number.
    pub fn find(wanted: &str) -> Result<Self> {
        let mut labs = Self::all()?;
        let is_wanted =
            |lab: &Self| lab.name.eq_ignore_ascii_case(wanted) || wanted.parse() == Ok(lab.number);
        let Some(index) = labs.iter().position(is_wanted) else {
            let names: Vec<_> = labs.into_iter().map(|lab| lab.name).collect();
            bail_usage!("there is no lab {wanted:?} (labs: {})", names.join(", "));
        };
        Ok(labs.swap_remove(index))
    }

    /// What a student hands in.
    pub fn source(&self) -> &Path {
        self.source.as_deref().unwrap_or(Path::new(SOURCE))
    }

    pub fn points(&self) -> u32 {
        self.tests.iter().map(|test| test.points).sum()
    }

    pub fn heading(&self) -> String {
        format!("Lab {}: {}", self.number, self.title)
    }
}
