//! A package's copy of the kernel: writing it, and `burrow upgrade`.
//!
//! The copy comes with the checksum of each file. So an upgrade knows which files are its own to
//! replace, and which the user has edited or added.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result};

use super::VENDORED;
use crate::{scaffold, shell, sources, status::bail_usage, toolchain};

/// On each line, a [`checksum`], a space and a path.
const SUMS: &str = "checksums.txt";
/// Packages of format 1 have no such file, and all have the same kernel.
const FORMAT_1_SUMS: &str = include_str!("format-1.sums");

fn bundled() -> BTreeMap<PathBuf, &'static [u8]> {
    let kernel =
        sources::unpacked("kernel").map(|(path, file)| (Path::new("kernel").join(path), file));
    kernel.chain(sources::unpacked("licences")).collect()
}

/// Git may have changed the line endings, which is no edit.
fn checksum(contents: &[u8]) -> String {
    let contents: Vec<_> = contents.iter().copied().filter(|&byte| byte != b'\r').collect();
    blake3::hash(&contents).to_hex()[..16].to_owned()
}

/// Writes the kernel. The checksums come last, so an upgrade that was cut short can be run again.
pub fn install(vendored: &Path) -> Result<()> {
    let mut sums = String::new();
    for (path, contents) in bundled() {
        scaffold::write(vendored, &path, contents)?;
        sums += &format!("{} {}\n", checksum(contents), path.display());
    }
    scaffold::write(vendored, SUMS, sums)
}

/// Gives the package around `folder` this command's kernel, unless that would discard an edit.
pub fn upgrade(folder: &Path) -> Result<()> {
    let package = package_around(folder)?;
    let vendored = package.join(VENDORED);
    let sums = read(&vendored.join(SUMS))?.map(String::from_utf8).transpose()?;
    let lines = sums.as_deref().unwrap_or(FORMAT_1_SUMS).lines();
    // A path that leads out of the folder is none of ours, whatever the list says.
    let is_inside =
        |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
    let old: BTreeMap<_, _> = lines
        .filter_map(|line| line.split_once(' ').map(|(sum, path)| (PathBuf::from(path), sum)))
        .filter(|(path, _)| is_inside(path))
        .collect();
    let new = bundled();

    let (mut edited, mut is_current) = (Vec::new(), true);
    for path in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let sum = read(&vendored.join(path))?.map(|contents| checksum(&contents));
        if sum != new.get(path).map(|contents| checksum(contents)) {
            is_current = false;
            if sum.is_some_and(|sum| old.get(path) != Some(&&*sum)) {
                edited.push(format!("\n    {}", Path::new(VENDORED).join(path).display()));
            }
        }
    }
    if !edited.is_empty() {
        bail_usage!(
            "the package's kernel has been edited, so it is left as it is:{}\nTo upgrade, move it aside \
             with `{}`, run this again, and then carry your edits over",
            edited.concat(),
            shell::join([Path::new("mv"), &vendored, &vendored.with_extension("old")]),
        );
    }

    for gone in old.keys().filter(|&path| !new.contains_key(path)) {
        let _ = fs::remove_file(vendored.join(gone));
        // This removes only the folders that are now empty.
        gone.ancestors().skip(1).for_each(|folder| _ = fs::remove_dir(vendored.join(folder)));
    }
    install(&vendored)?;
    pin_toolchain(&package.join("rust-toolchain.toml"))?;
    let news = if is_current { "already has" } else { "now has" };
    eprintln!("burrow: {} {news} this command's kernel", package.display());
    Ok(())
}

/// `None` if there is no such file.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        contents => contents.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn package_around(folder: &Path) -> Result<PathBuf> {
    let Ok(start) = folder.canonicalize() else {
        bail_usage!("{}: no such folder", folder.display())
    };
    let kernel = format!("{VENDORED}/kernel");
    let has_own_kernel = |folder: &&Path| {
        fs::read_to_string(folder.join("Cargo.toml"))
            .is_ok_and(|manifest| manifest.contains(&kernel))
    };
    match start.ancestors().find(has_own_kernel) {
        Some(package) => Ok(package.into()),
        None => bail_usage!("{} is in no package that has a kernel in {kernel}", start.display()),
    }
}

/// Changes the release of Rust that the file names, and nothing else in it.
fn pin_toolchain(file: &Path) -> Result<()> {
    let Ok(text) = fs::read_to_string(file) else { return Ok(()) };
    let settings: toml::Table =
        text.parse().with_context(|| format!("cannot read {}", file.display()))?;
    let channel = settings.get("toolchain").and_then(|it| it.get("channel")?.as_str());
    if let Some(old) = channel.filter(|&old| old != toolchain::VERSION) {
        fs::write(file, text.replace(&format!("{old:?}"), &format!("{:?}", toolchain::VERSION)))?;
    }
    Ok(())
}
