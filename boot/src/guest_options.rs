//! The options that `run` and `test` share: the machine, its devices, and how a run is watched.

use std::{ffi::OsString, path::PathBuf};

use anyhow::Result;
use burrow_abi::boot::Entry;
use clap::Args;

use crate::{
    compile::Kind,
    disk,
    folders::Folder,
    host,
    parse::parse_cores,
    qemu::{self, Accelerator, Boot, Clock, Firmware, Machine, Memory, Network},
    record::FixedAddress,
    status::bail_usage,
    trace::Destination,
};

#[derive(Args)]
pub struct GuestOptions {
    /// The number of cores
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = parse_cores)]
    cpus: usize,
    /// The guest's memory, such as 512M or 2G
    #[arg(long, value_name = "SIZE", default_value_t = Memory::DEFAULT)]
    memory: Memory,
    /// How QEMU runs the guest [default: kvm where it works, else tcg]
    #[arg(long)]
    accel: Option<Accelerator>,
    /// Boot through the bootloader by BIOS, not directly
    #[arg(long)]
    bios: bool,
    /// Boot through the bootloader by UEFI, not directly
    #[arg(long, conflicts_with = "bios")]
    uefi: bool,
    /// Run repeatably, on virtual time, with all randomness taken from N
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Have the seed also hold goroutines back, as --explore does
    #[arg(long, requires = "seed")]
    chaos: bool,
    /// Try the seeds from 1 to N with --chaos, and show the first that fails
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    #[arg(conflicts_with_all = ["seed", "gdb", "disk", "publish"])]
    pub explore: Option<u64>,
    /// Fail if goroutines outlive `main`, or a test
    #[arg(long)]
    pub leaks: bool,
    /// Build the program unoptimised, and wait for gdb to attach
    #[arg(long)]
    pub gdb: bool,
    /// Attach a raw disk image (repeatable)
    #[arg(long, value_name = "FILE")]
    disk: Vec<PathBuf>,
    /// Let a program with `std` use a folder (repeatable). The first is its current folder
    #[arg(long, value_name = "HOST[:GUEST][:ro]")]
    pub dir: Vec<Folder>,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    address: FixedAddress,
    /// Record the scheduler's events, as a page (.html) or for `go tool trace` (.trace)
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Sample where the time goes, as a flame graph (.svg) or for `go tool pprof` (.pprof)
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Pass one more argument to QEMU (repeatable)
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    qemu_arg: Vec<OsString>,
}

impl GuestOptions {
    /// The machine. Whatever can be refused is refused here, before any build.
    pub fn machine(&self) -> Result<Machine> {
        let boot = match self {
            Self { bios: true, .. } => Boot::Disk(Firmware::Bios),
            Self { uefi: true, .. } => Boot::Disk(Firmware::Uefi),
            _ => Boot::Direct,
        };
        let seeded_by = self.seed.map(|_| "--seed").or(self.explore.map(|_| "--explore"));
        let clock = match (seeded_by, self.accel) {
            (Some(option), Some(Accelerator::Kvm)) => {
                bail_usage!("{option} needs emulation, not --accel kvm")
            }
            // OVMF waits by polling, which on virtual time takes minutes.
            (Some(option), _) if self.uefi => {
                bail_usage!("{option} cannot be used with --uefi")
            }
            (Some(_), _) => Clock::Virtual,
            (None, accelerator) => Clock::Real(accelerator.unwrap_or_else(Accelerator::best)),
        };
        let machine = Machine {
            boot,
            disks: self.disk.clone(),
            network: self.network.clone(),
            extra: self.qemu_arg.clone(),
            ..Machine::new(self.cpus, self.memory, clock)
        };
        machine.check_memory(2 << 20)?;
        if !host::SHARES_MEMORY
            && (self.trace.is_some() || self.profile.is_some() || !self.dir.is_empty())
        {
            bail_usage!(
                "--trace, --profile and --dir need a device that QEMU has only on Linux: use the dev container"
            );
        }
        qemu::program()?;
        boot.check()?;
        self.disk.iter().try_for_each(|path| disk::check(path))?;
        self.network.check()?;
        self.address.entries()?;
        Ok(machine)
    }

    pub fn check_folders(&self, kind: Kind) -> Result<()> {
        if kind == Kind::NoStd && !self.dir.is_empty() {
            bail_usage!("--dir needs a program with `std`, and this one is `no_std`");
        }
        if self.explore.is_some() && self.dir.iter().any(|folder| !folder.is_read_only) {
            bail_usage!(
                "--explore needs each --dir to end in :ro, or one seed would change what the next finds"
            );
        }
        Ok(())
    }

    pub fn has_chaos(&self) -> bool {
        self.chaos || self.explore.is_some()
    }

    /// What these options add to the boot record, apart from the seed.
    pub fn entries(&self) -> Result<String> {
        let entries =
            [self.has_chaos().then_some(Entry::Chaos), self.leaks.then_some(Entry::Leaks)];
        Ok(entries.iter().flatten().chain(&self.address.entries()?).map(Entry::to_string).collect())
    }

    /// Where `--trace` and `--profile` write.
    pub fn recordings(&self) -> Result<Vec<Destination>> {
        let trace = self.trace.iter().map(|path| Destination::for_trace(path));
        let profile = self.profile.iter().map(|path| Destination::for_profile(path));
        let destinations: Vec<_> = trace.chain(profile).collect::<Result<_>>()?;
        for Destination { output, .. } in &destinations {
            if self.disk.iter().any(|disk| output.is_at(disk)) {
                bail_usage!("{} cannot be both the trace and a disk", output.name.display());
            }
        }
        Ok(destinations)
    }

    /// Whether a guest takes something of the host that another could not have at the same time.
    pub fn is_exclusive(&self) -> bool {
        self.gdb
            || self.trace.is_some()
            || self.profile.is_some()
            || !self.disk.is_empty()
            || !self.network.publish.is_empty()
    }
}
