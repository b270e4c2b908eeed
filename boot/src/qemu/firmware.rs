//! BIOS or UEFI.

use std::{env, ffi::OsString, path::PathBuf};

use anyhow::{Context, Result};

use super::Memory;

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

    /// With less memory, the boot of a kernel of this size may hang and say nothing.
    pub fn least_memory(self, kernel_bytes: u64) -> Memory {
        let kernel_mib = kernel_bytes.div_ceil(1 << 20);
        let mib = match self {
            // The bootloader reads the kernel to address 16M without looking.
            Self::Bios => 17 + kernel_mib,
            Self::Uefi => 63 + kernel_mib,
        };
        Memory { mib }
    }

    pub fn qemu_args(self) -> Result<Vec<OsString>> {
        Ok(match self {
            Self::Bios => vec![],
            Self::Uefi => vec!["-drive".into(), super::drive("if=pflash,readonly=on", &ovmf()?)?],
        })
    }
}

fn ovmf() -> Result<PathBuf> {
    env::var_os("BURROW_OVMF")
        .map(PathBuf::from)
        .or_else(|| OVMF_PATHS.iter().map(PathBuf::from).find(|path| path.is_file()))
        .context("--uefi needs OVMF: install it (Debian and Ubuntu: apt-get install ovmf), or name its file in BURROW_OVMF")
}
