//! Builds the Linux guests that run Go and Rust.

use std::{
    fs::{self, File},
    io::Cursor,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use cpio::NewcBuilder;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{
    cache::{Entry, Key, Shelf},
    sources::{self, Tree},
    toolchain::{self, Toolchain},
};

const LINUX_PACKAGE: &str = "linux-image-cloud-amd64";
pub const RUST_PEER: &str = "rust";
const PEERS: Shelf = Shelf::new("peer", 512);

/// In the order of loading. One that the kernel package lacks is built in.
const BUS_MODULES: [&str; 5] =
    ["virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci"];
pub const DISK_MODULES: &[&str] = &["virtio_blk"];
pub const NETWORK_MODULES: &[&str] = &["failover", "net_failover", "virtio_net"];

const EXECUTABLE: u32 = 0o100_755;
const FOLDER: u32 = 0o040_755;

/// An unpacked kernel package.
pub struct Linux {
    pub kernel: PathBuf,
    files: Vec<PathBuf>,
    _download: Option<Entry>,
}

impl Linux {
    /// The package in `folder`, or else Debian's, which is downloaded but not installed.
    pub fn get(folder: Option<&Path>) -> Result<Self> {
        let (folder, download) = match folder {
            Some(folder) => (folder.to_owned(), None),
            None => {
                let entry = PEERS.get(&Key::default().with(LINUX_PACKAGE), download).with_context(|| {
                    format!("cannot get {LINUX_PACKAGE}: run `apt-get update`, or unpack it by hand and pass --linux DIR")
                })?;
                (entry.path().to_owned(), Some(entry))
            }
        };
        let files: Vec<_> =
            WalkDir::new(&folder).into_iter().flatten().map(|entry| entry.into_path()).collect();
        let kernel = find(&files, "vmlinuz")
            .with_context(|| format!("{} holds no vmlinuz", folder.display()))?;
        Ok(Self { kernel: kernel.clone(), files, _download: download })
    }

    /// Writes an initial file system with these programs, and the modules of these devices.
    pub fn write_initramfs(
        &self,
        programs: &[(&str, PathBuf)],
        devices: &[&str],
        output: &File,
    ) -> Result<()> {
        let bus = if devices.is_empty() { &[][..] } else { &BUS_MODULES };
        let modules =
            bus.iter().chain(devices).filter_map(|name| find(&self.files, &format!("{name}.ko")));
        let modules = modules.enumerate().map(|(order, file)| {
            (format!("modules/{order:02}-{}", file.file_name().unwrap_or_default().display()), file)
        });

        let mut entries = vec![(NewcBuilder::new("modules").mode(FOLDER), Cursor::default())];
        for (name, file) in
            programs.iter().map(|(name, file)| (name.to_string(), file)).chain(modules)
        {
            entries.push((NewcBuilder::new(&name).mode(EXECUTABLE), Cursor::new(fs::read(file)?)));
        }
        cpio::write_cpio(entries.into_iter(), output)?;
        Ok(())
    }
}

fn find<'a>(files: &'a [PathBuf], prefix: &str) -> Option<&'a PathBuf> {
    files.iter().find(|file| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    })
}

fn download(entry: &Path) -> Result<()> {
    // That package is empty, and depends on the current release.
    let relations = toolchain::run(Command::new("apt-cache").args(["depends", LINUX_PACKAGE]))?;
    let relations = String::from_utf8(relations)?;
    let mut packages = relations.split_whitespace().skip(1);
    let package =
        packages.find(|word| word.starts_with("linux-image-")).context("apt does not know it")?;

    eprintln!("burrow: downloading {package}");
    let archives = TempDir::new()?;
    let mut apt = Command::new("apt-get");
    toolchain::run(apt.current_dir(&archives).args(["download", package]))?;
    for archive in fs::read_dir(&archives)? {
        toolchain::run(Command::new("dpkg-deb").arg("-x").arg(archive?.path()).arg(entry))?;
    }
    Ok(())
}

/// Go's version, such as `go1.26.3`.
pub fn go_version() -> Result<String> {
    let version = toolchain::run(Command::new("go").args(["env", "GOVERSION"]));
    Ok(String::from_utf8(version.context("the peers need Go 1.25 or later")?)?.trim().to_owned())
}

/// Builds `peer`, which has the workloads, and `empty`.
pub fn build_go(tree: &Tree) -> Result<Entry> {
    let source = tree.root.join("bench/go");
    PEERS.get(&sources::folder_key(&source)?.with(go_version()?), |entry| {
        eprintln!("burrow: building the Go peer");
        let mut go = Command::new("go");
        go.current_dir(source).envs([("CGO_ENABLED", "0"), ("GOOS", "linux"), ("GOARCH", "amd64")]);
        go.args(["build", "-buildvcs=false", "-ldflags=-s", "-o"]).arg(entry).arg("./...");
        toolchain::run(&mut go).map(drop)
    })
}

/// Builds the package in `folder` as a static program. The entry has it as [`RUST_PEER`].
pub fn build_rust(folder: &Path) -> Result<Entry> {
    const TARGET: &str = "x86_64-unknown-linux-gnu";
    let name = folder.file_name().unwrap_or_default().display();
    PEERS.get(&sources::folder_key(folder)?.with(toolchain::VERSION).with(RUST_PEER), |entry| {
        eprintln!("burrow: building the {name} peer");
        let target = TempDir::new_in(entry)?;
        let mut cargo = Toolchain::find()?.command("cargo")?;
        cargo.current_dir(folder).env("RUSTFLAGS", "-Ctarget-feature=+crt-static");
        cargo
            .args(["build", "--release", "--locked", "--target", TARGET, "--target-dir"])
            .arg(target.path());
        toolchain::run(&mut cargo)?;
        let built = target.path().join(format!("{TARGET}/release/{name}-bench"));
        Ok(fs::rename(built, entry.join(RUST_PEER))?)
    })
}
