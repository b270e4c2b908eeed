//! The ways to boot.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::{Accelerator, Clock, Machine, Memory, drive};
use crate::status::bail_usage;

/// Where the common systems keep OVMF.
const OVMF_PATHS: [&str; 8] = [
    "/usr/share/OVMF/OVMF_CODE.fd",
    "/usr/share/OVMF/OVMF_CODE_4M.fd",
    "/usr/share/edk2/ovmf/OVMF_CODE.fd",
    "/usr/share/edk2/x64/OVMF_CODE.4m.fd",
    "/usr/share/qemu/ovmf-x86_64-code.bin",
    "/usr/share/qemu/edk2-x86_64-code.fd",
    "/usr/local/share/qemu/edk2-x86_64-code.fd",
    "/opt/homebrew/share/qemu/edk2-x86_64-code.fd",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Boot {
    /// QEMU loads an ELF file itself.
    Direct,
    /// A firmware loads the bootloader from a disk image.
    Disk(Firmware),
}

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
}

impl Boot {
    /// Checks that the firmware is installed.
    pub fn check(self) -> Result<()> {
        if self == Self::Disk(Firmware::Uefi) { ovmf().map(drop) } else { Ok(()) }
    }
}

impl Machine {
    /// With too little memory, the boot of a program that ends at this address may hang and say nothing.
    pub fn check_memory(&self, program_end: u64) -> Result<()> {
        let besides = match self.boot {
            Boot::Direct => 4,
            // The bootloader reads the kernel to address 16M without looking.
            Boot::Disk(Firmware::Bios) => 16,
            Boot::Disk(Firmware::Uefi) => 62,
        };
        // Under KVM the guest is of the host's make, which may be AMD: see `Clock::processor`.
        let may_be_amd =
            matches!((self.boot, self.clock), (Boot::Disk(_), Clock::Real(Accelerator::Kvm)));
        let least =
            Memory { mib: program_end.div_ceil(1 << 20) + besides + 4 * u64::from(may_be_amd) };
        if self.memory < least {
            bail_usage!("--memory {} is too little: booting alone takes {least}", self.memory);
        }
        Ok(())
    }

    /// Makes the machine boot `image`.
    pub fn attach_image(&self, qemu: &mut Command, image: &Path) -> Result<()> {
        // The user's arguments may need what we would leave out for speed.
        let is_ours_alone = self.extra.is_empty();
        match self.boot {
            Boot::Direct => {
                if is_ours_alone {
                    // qboot is the least firmware that makes ACPI tables. It sets up no bridges.
                    qemu.args([
                        "-bios",
                        "qboot.rom",
                        "-M",
                        "sata=off,smbus=off,vmport=off,smm=off",
                    ]);
                }
                qemu.arg("-kernel").arg(image);
                return Ok(());
            }
            Boot::Disk(Firmware::Bios) => {
                // The bootloader hangs without a display, and clears the largest screen that it can get.
                qemu.args(["-device", "VGA,vgamem_mb=1"]);
            }
            Boot::Disk(Firmware::Uefi) => {
                qemu.arg("-drive").arg(drive("if=pflash,readonly=on", &ovmf()?)?);
            }
        }
        qemu.arg("-drive").arg(drive("if=none,id=boot", image)?);
        qemu.args(["-device", "ide-hd,drive=boot,bootindex=0"]);
        Ok(())
    }
}

fn ovmf() -> Result<PathBuf> {
    env::var_os("BURROW_OVMF")
        .map(PathBuf::from)
        .or_else(|| OVMF_PATHS.iter().map(PathBuf::from).find(|path| path.is_file()))
        .context("--uefi needs OVMF: install it (Debian and Ubuntu: apt-get install ovmf), or name its file in BURROW_OVMF")
}
