use std::{
    path::Path,
    process::{Command, Stdio},
};

use tempfile::NamedTempFile;

use crate::{Outcome, burrow};

/// An image from `burrow build`.
pub struct Image {
    file: NamedTempFile,
    is_elf: bool,
}

impl Image {
    /// `words` are further options, and then `--` and the program's arguments.
    pub fn build<'a>(program: &str, words: impl IntoIterator<Item = &'a str>) -> Self {
        let (file, words) = (NamedTempFile::new().unwrap(), Vec::from_iter(words));
        let is_elf = words.contains(&"--elf");
        Outcome::of(burrow().args(["build", program, "-o"]).arg(file.path()).args(words))
            .succeeds();
        Self { file, is_elf }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// A plain QEMU that boots it, with the console on its standard streams.
    pub fn qemu(&self) -> Command {
        let options = "-nic none -display none -serial stdio -device isa-debug-exit,iobase=0xf4";
        let mut qemu = Command::new("timeout");
        qemu.args(["120", "qemu-system-x86_64"]).args(options.split(' ')).stdin(Stdio::null());
        match self.is_elf {
            true => qemu.arg("-kernel").arg(self.path()),
            false => qemu.arg("-drive").arg(format!("format=raw,file={}", self.path().display())),
        };
        qemu
    }
}
