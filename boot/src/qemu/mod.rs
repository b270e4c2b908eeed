//! The virtual machine, and the QEMU command line that describes it.

mod boot;
mod console_memory;
mod control;
mod memory;
mod monitor;
mod network;
mod output;
mod process;
mod shared_memory;
mod sockets;

use std::{
    ffi::{OsStr, OsString},
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{ffi::OsStringExt, process::CommandExt},
    },
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use burrow_abi::wire::EXIT_PORT;
use clap::ValueEnum;

pub use boot::{Boot, Firmware};
pub use console_memory::ConsoleMemory;
pub use control::Control;
pub use memory::Memory;
pub use monitor::attach_monitor;
pub use network::Network;
pub use output::Output;
pub use process::{Ending, Guest, Stop};
pub use shared_memory::SharedMemory;

use crate::{host, signals};

const QEMU: &str = "qemu-system-x86_64";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Accelerator {
    /// Emulation, which works everywhere
    Tcg,
    /// The host's own processor
    Kvm,
}

impl Accelerator {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcg => "tcg",
            Self::Kvm => "kvm",
        }
    }

    /// KVM where it is known to work.
    pub fn best() -> Self {
        if host::has_kvm() { Self::Kvm } else { Self::Tcg }
    }
}

/// How the guest's time passes.
#[derive(Clone, Copy)]
pub enum Clock {
    Real(Accelerator),
    /// One instruction takes one nanosecond and the cores take turns, so a run is repeatable.
    Virtual,
}

impl Clock {
    fn processor(self) -> &'static str {
        match self {
            Self::Real(Accelerator::Kvm) => "max",
            // The emulator is an AMD by default, with a reserved range just below 1 TiB. The
            // bootloader would spend 4 MiB of page tables on mapping everything up to there.
            _ => "max,vendor=GenuineIntel",
        }
    }
}

/// A machine with a console on standard input and output, and nothing to boot yet.
pub struct Machine {
    pub cpus: usize,
    pub memory: Memory,
    pub clock: Clock,
    pub boot: Boot,
    /// The guest knows each by a serial number that holds its place here.
    pub disks: Vec<PathBuf>,
    pub network: Network,
    /// The user's own arguments, which win over ours.
    pub extra: Vec<OsString>,
}

impl Machine {
    /// One that boots directly, and has no devices but the console and the exit port.
    pub fn new(cpus: usize, memory: Memory, clock: Clock) -> Self {
        let (disks, network, extra) = Default::default();
        Self { cpus, memory, clock, boot: Boot::Direct, disks, network, extra }
    }

    pub fn command(&self) -> Result<Command> {
        let mut qemu = Command::new(program()?);
        signals::shield(&mut qemu);
        qemu.args(["-nodefaults", "-no-user-config", "-no-reboot", "-M", "q35"]);

        // QEMU merges or chains repeated options, so ours are left out where the user has one.
        let mut default = |option: &str, value: &str| {
            let is_option = |arg: &OsString| arg == option || *arg == *format!("-{option}");
            if !self.extra.iter().any(is_option) {
                qemu.args([option, value]);
            }
        };
        default("-smp", &self.cpus.to_string());
        default("-m", &self.memory.to_string());
        default("-cpu", self.clock.processor());
        default("-display", "none");
        match self.clock {
            Clock::Real(accelerator) => default("-accel", accelerator.name()),
            Clock::Virtual => {
                default("-accel", "tcg,thread=single");
                default("-icount", "shift=0,sleep=off");
                default("-rtc", "clock=vm,base=2000-01-01");
            }
        }

        qemu.args(["-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console"]);
        qemu.arg("-device").arg(format!("isa-debug-exit,iobase={EXIT_PORT:#x},iosize=4"));
        qemu.args(&self.extra);
        for (index, file) in self.disks.iter().enumerate() {
            attach_disk(&mut qemu, index, file)?;
        }
        self.network.attach(&mut qemu)?;
        Ok(qemu)
    }
}

/// Where QEMU is.
pub fn program() -> Result<PathBuf> {
    which::which(QEMU).ok().with_context(|| {
        format!("{QEMU} is not on the PATH: install QEMU (Debian and Ubuntu: apt-get install qemu-system-x86)")
    })
}

fn attach_disk(qemu: &mut Command, index: usize, file: &Path) -> Result<()> {
    qemu.arg("-drive")
        .arg(drive(&format!("if=none,id=disk{index},cache=writeback,werror=report"), file)?);
    qemu.arg("-device")
        .arg(format!("virtio-blk-pci,drive=disk{index},serial=burrow{index},disable-legacy=on"));
    Ok(())
}

/// Hands `socket` to QEMU as a character device with these `options`.
pub fn attach_socket(qemu: &mut Command, options: &str, socket: OwnedFd) {
    qemu.args(["-chardev", &format!("socket,{options},fd={}", socket.as_raw_fd())]);
    hand_over(qemu, socket);
}

/// Lets QEMU inherit `file`, under the number that it has here.
fn hand_over(qemu: &mut Command, file: OwnedFd) {
    // SAFETY: the closure owns the descriptor, and only clears its close-on-exec flag.
    let keep_open = move || match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    };
    // SAFETY: the closure makes one system call and does not allocate, so it is safe after `fork`.
    unsafe { qemu.pre_exec(keep_open) };
}

/// The value of `-drive` for a raw file.
fn drive(options: &str, file: &Path) -> Result<OsString> {
    let mut value = OsString::from(format!("{options},format=raw,file="));
    // In a relative path, QEMU would take `name:` for a protocol.
    value.push(escape(path::absolute(file)?.as_os_str()));
    Ok(value)
}

/// Makes `text` one value in a list of QEMU options, by doubling its commas.
pub fn escape(text: &OsStr) -> OsString {
    let parts: Vec<_> = text.as_encoded_bytes().split(|&byte| byte == b',').collect();
    OsString::from_vec(parts.join(&b",,"[..]))
}
