//! `burrow lab start`: derives a student's kernel from the shipped one.

use std::{fs, path::Path};

use anyhow::{Context, Result};

use super::blanks;
use super::catalog::{Lab, MANIFEST, SOURCE, STAMP, Started};
use crate::{new, scaffold, shell, sources};

const HANDOUT: &str = "README.md";
/// The end of every handout.
const HOW_TO_WORK: &str = include_str!("../../bundle/labs/how-to-work.md");
const LINTS: &str = "[lints.rust]\n";
const ALLOW_UNUSED: &str = r#"# Some code is unused until the lab's functions are written.
dead_code = "allow"
unused_imports = "allow"
unused_variables = "allow"
"#;

pub fn start(lab: &Lab, folder: &Path) -> Result<()> {
    scaffold::create(folder, |stage| {
        write_solved(lab, stage)?;
        edit(&stage.join(HANDOUT), |text| {
            Ok(text.replace("](../../docs/", "](docs/")
                + "\n"
                + &HOW_TO_WORK.replace("](../docs/", "](docs/"))
        })?;
        edit(&stage.join(MANIFEST), |text| Ok(Started::stamp() + &text))?;
        fs::write(stage.join(STAMP), Started::stamp())?;
        sources::unpack("docs", &stage.join("docs"))?;
        sources::unpack("examples", &stage.join("examples"))?;
        sources::unpack("licences", stage)?;
        new::write_tool_settings(stage)?;
        for blank in &lab.blanks {
            edit(&stage.join(SOURCE).join(&blank.file), |text| blanks::empty(text, blank))
                .with_context(|| format!("cannot empty {}", blank.file.display()))?;
        }
        lab.outlines
            .iter()
            .try_for_each(|file| edit(&stage.join(SOURCE).join(file), blanks::outline))
    })?;
    eprintln!(
        "burrow: started {}\nRead {}. To see your points, run: burrow lab grade {}",
        lab.heading(),
        folder.join(HANDOUT).display(),
        shell::join([folder]),
    );
    Ok(())
}

/// Writes all that a lab's tests need, with the kernel still whole.
pub fn write_solved(lab: &Lab, folder: &Path) -> Result<()> {
    sources::unpack(&format!("labs/{}", lab.name), folder)?;
    sources::unpack("kernel", &folder.join("kernel"))?;
    let allow_unused = |text: String| Ok(text.replace(LINTS, &[LINTS, ALLOW_UNUSED].concat()));
    edit(&folder.join("kernel/Cargo.toml"), allow_unused)
}

fn edit(path: &Path, change: impl FnOnce(String) -> Result<String>) -> Result<()> {
    Ok(fs::write(path, change(fs::read_to_string(path)?)?)?)
}
