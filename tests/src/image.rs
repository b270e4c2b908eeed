use std::process::{Command, Stdio};

use tempfile::NamedTempFile;

use crate::{Outcome, burrow};

/// An image from `burrow build`.
pub struct Image(NamedTempFile);

impl Image {
    /// `words` are further options, and then `--` and the program's arguments.
    pub fn build<'a>(program: &str, words: impl IntoIterator<Item = &'a str>) -> Self {
        let file = NamedTempFile::new().unwrap();
        Outcome::of(burrow().args(["build", program, "-o"]).arg(file.path()).args(words))
            .succeeds();
        Self(file)
    }

    /// A plain QEMU that boots it, with the console on its standard streams.
    pub fn qemu(&self) -> Command {
        let options = "-nic none -display none -serial stdio -device isa-debug-exit,iobase=0xf4";
        let mut qemu = Command::new("timeout");
        qemu.args(["120", "qemu-system-x86_64"]).args(options.split(' ')).stdin(Stdio::null());
        qemu.arg("-drive").arg(format!("format=raw,file={}", self.0.path().display()));
        qemu
    }
}
