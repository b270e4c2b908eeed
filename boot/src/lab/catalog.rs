//! What each `labs/NAME/lab.toml` says.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::{sources, status::bail_usage};

pub const MANIFEST: &str = "lab.toml";
/// The guest program that holds a lab's tests.
pub const TESTS: &str = "tests.rs";
/// The part of a lab's folder that is the student's work.
pub const SOURCE: &str = "kernel/src";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lab {
    /// Also the name of its folder.
    pub name: String,
    pub number: u32,
    pub title: String,
    #[serde(rename = "blank")]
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
    started_from: Option<String>,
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

    pub fn is_from_another_kernel(&self) -> bool {
        self.started_from.as_ref().is_some_and(|kernel| *kernel != shipped_kernel())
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

    pub fn heading(&self) -> String {
        format!("Lab {}: {}", self.number, self.title)
    }
}
