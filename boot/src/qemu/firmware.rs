//! BIOS or UEFI.

use std::{env, ffi::OsString, path::PathBuf};

use anyhow::{Context, Result};

/// Where the common systems keep OVMF.
const OVMF_PATHS: [&str; 7] = [
    "/usr/share/OVMF/OVMF_CODE.fd",
    "/usr/share/OVMF/OVMF_CODE_4M.fd",
    "/usr/share/edk2/ovmf/OVMF_CODE.fd",
    "/usr/share/edk2/x64/OVMF_CODE.4m.fd",
    "/usr/share/qemu/ovmf-x86_64-code.bin",
    "/usr/share/qemu/edk2-x86_64-code.fd",
    "/usr/local/share/qemu/edk2-x86_64-code.fd",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Firmware {
    Bios,
    Uefi,
}

impl Firmware {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bios => "bios",
            Self::Uefi => "uefi",
        }
    }

    pub(super) fn qemu_args(self) -> Result<Vec<OsString>> {
        Ok(match self {
            Self::Bios => vec![],
            Self::Uefi => vec![
                "-drive".into(),
                super::drive("if=pflash,readonly=on", &ovmf()?)?,
            ],
        })
    }
}

fn ovmf() -> Result<PathBuf> {
    env::var_os("BURROW_OVMF")
        .map(PathBuf::from)
        .or_else(|| OVMF_PATHS.iter().map(PathBuf::from).find(|path| path.is_file()))
        .context("--uefi needs OVMF: install it (Debian and Ubuntu: apt-get install ovmf), or name its file in BURROW_OVMF")
}
