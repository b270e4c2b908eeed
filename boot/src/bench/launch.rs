//! Makes the command that starts each guest.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    time::SystemTime,
};

use anyhow::Result;
use tempfile::TempDir;

use super::{
    catalog::{Method, Runtime, Size},
    mirror,
    peers::{self, Linux},
    plan::Boot,
};
use crate::{
    cache::Entry,
    compile::{Profile, Program},
    qemu::{Accelerator, Clock, Machine, Memory},
    record,
    sources::Tree,
};

const WORKLOADS: &str = "bench/burrow/workloads.rs";
const EMPTY: &str = "bench/burrow/empty.rs";
const HTTP_SERVER: &str = "examples/http.rs";
const TOKIO: &str = "bench/tokio";
const THREADS: &str = "bench/threads";
const AXUM: &str = "bench/axum";

const LINUX_OPTIONS: &str = "console=ttyS0 quiet mitigations=off tsc=reliable panic=-1";
const DISK_BLOCKS: u64 = 4096;
const BLOCK_BYTES: usize = 4096;

/// Everything that the boots of a plan need, built ahead so that no figure includes a build.
pub struct Launcher {
    tree: Tree,
    accelerator: Accelerator,
    scratch: TempDir,
    peers: Option<Peers>,
}

struct Peers {
    linux: Linux,
    go: Entry,
    /// By their packages' folders.
    rust: BTreeMap<&'static str, Entry>,
}

impl Launcher {
    pub fn prepare(plan: &[Boot], accelerator: Accelerator, linux: Option<&Path>) -> Result<Self> {
        let tree = Tree::find(None)?;
        let mut peers = None;
        if plan.iter().any(|boot| Runtime::PEERS.contains(&boot.runtime)) {
            let go = peers::build_go(&tree)?;
            let build = |folder| Ok((folder, peers::build_rust(&tree.root.join(folder))?));
            let rust = plan.iter().filter_map(rust_peer).map(build).collect::<Result<_>>()?;
            peers = Some(Peers { linux: Linux::get(linux)?, go, rust });
        }
        let launcher =
            Self { tree, accelerator, scratch: TempDir::with_prefix("burrow-bench-")?, peers };

        for boot in
            plan.iter().filter(|boot| matches!(boot.runtime, Runtime::Burrow | Runtime::Icount))
        {
            Program::find(&launcher.program(boot.method)?, &Default::default())?
                .compile(Profile::Fast)?;
        }
        // Each block begins with its number, so that a read can be checked.
        let block = |number: u64| [&number.to_le_bytes()[..], &[0; BLOCK_BYTES - 8]].concat();
        fs::write(launcher.disk(), (0..DISK_BLOCKS).map(block).collect::<Vec<_>>().concat())?;
        Ok(launcher)
    }

    /// The file name of the peers' kernel, which holds its version.
    pub fn linux_name(&self) -> Option<String> {
        Some(self.peers.as_ref()?.linux.kernel.file_name()?.display().to_string())
    }

    /// The command for `boot`. If there is a `port`, it leads from the host to the guest's port 80.
    pub fn command(&self, boot: &Boot, port: Option<u16>) -> Result<Command> {
        match (&self.peers, boot.runtime) {
            (Some(peers), peer) if Runtime::PEERS.contains(&peer) => self.linux(peers, boot, port),
            _ => self.burrow(boot, port),
        }
    }

    /// The very command that a user would type.
    fn burrow(&self, boot: &Boot, port: Option<u16>) -> Result<Command> {
        let mut burrow = Command::new(env::current_exe()?);
        for variable in record::INHERITED {
            burrow.env_remove(variable);
        }
        burrow
            .current_dir(&self.tree.root)
            .arg("run")
            .arg(self.program(boot.method)?)
            .arg(format!("--cpus={}", boot.setting.cores));
        burrow.arg(format!("--memory={}", memory(boot)));
        match boot.runtime {
            Runtime::Icount => burrow.arg("--seed=1"),
            _ => burrow.arg(format!("--accel={}", self.accelerator.name())),
        };
        if needs_disk(boot) {
            burrow.arg("--disk").arg(self.disk());
        }
        burrow.args(backing(boot).map(|argument| format!("--qemu-arg={argument}")));
        burrow.args(port.map(|port| format!("--publish={port}:80")));
        if let Method::Mirrored(round_trip) = boot.method {
            burrow.args(["--ip", mirror::ADDRESS]);
            burrow
                .args(mirror::start(round_trip)?.map(|argument| format!("--qemu-arg={argument}")));
        }
        match boot.method {
            method if method.times_itself() => {
                burrow.arg("--").arg(boot.setting.size.argument()).args(&boot.workloads)
            }
            Method::Million => burrow.arg("--").arg(Size::Tenfold.argument()).arg("park"),
            Method::EditThreads => burrow.args(["--", "100", "std_spawn"]),
            _ => &mut burrow,
        };
        Ok(burrow)
    }

    fn linux(&self, peers: &Peers, boot: &Boot, port: Option<u16>) -> Result<Command> {
        let mut machine =
            Machine::new(boot.setting.cores, memory(boot), Clock::Real(self.accelerator));
        let mut modules = Vec::new();
        if needs_disk(boot) {
            machine.disks.push(self.disk());
            modules.extend(peers::DISK_MODULES);
        }
        let mut qemu = machine.command()?;
        qemu.args(backing(boot));
        if let Some(port) = port {
            qemu.arg("-netdev")
                .arg(format!("user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:80"));
            qemu.args(["-device", "virtio-net-pci,netdev=net,romfile="]);
            modules.extend(peers::NETWORK_MODULES);
        } else if let Method::Mirrored(round_trip) = boot.method {
            qemu.args(mirror::start(round_trip)?);
            modules.extend(peers::NETWORK_MODULES);
        }

        let init = if boot.method == Method::Boot { "empty" } else { "peer" };
        let mut programs = vec![("init", peers.go.path().join(init))];
        let mut line = format!("{LINUX_OPTIONS} --");
        if let Some(folder) = rust_peer(boot) {
            programs.push((peers::RUST_PEER, peers.rust[folder].path().join(peers::RUST_PEER)));
            line += " rust";
        }
        line += &format!(" {} {}", boot.setting.size.argument(), boot.workloads.join(" "));

        let initramfs = self.scratch.path().join("initramfs");
        peers.linux.write_initramfs(&programs, &modules, &File::create(&initramfs)?)?;
        qemu.arg("-kernel")
            .arg(&peers.linux.kernel)
            .arg("-initrd")
            .arg(initramfs)
            .args(["-append", &line]);
        Ok(qemu)
    }

    /// The program for a boot. For an edit, it is a new version each time.
    fn program(&self, method: Method) -> Result<PathBuf> {
        let edited = |name, source: &str| {
            let (file, mark) = (self.scratch.path().join(name), SystemTime::UNIX_EPOCH.elapsed()?);
            fs::write(&file, source.replace("BENCH", &mark.as_nanos().to_string()))?;
            Ok(file)
        };
        Ok(self.tree.root.join(match method {
            Method::InGuest | Method::Mirrored(_) | Method::Million => WORKLOADS,
            Method::Threads => THREADS,
            Method::Boot => EMPTY,
            Method::Http => HTTP_SERVER,
            Method::Axum => AXUM,
            Method::Edit => {
                let main = r#"#[burrow::main] fn main() { burrow::println!("BENCH") }"#;
                return edited("edited.rs", &format!("#![no_std]\n#![no_main]\n{main}\n"));
            }
            Method::EditThreads => {
                let source = fs::read_to_string(self.tree.root.join(THREADS).join("src/main.rs"))?;
                return edited("threads.rs", &source);
            }
        }))
    }

    fn disk(&self) -> PathBuf {
        self.scratch.path().join("disk")
    }
}

/// The package that Linux runs in place of the Go program.
fn rust_peer(boot: &Boot) -> Option<&'static str> {
    match (boot.runtime, boot.method) {
        (Runtime::Tokio, _) => Some(TOKIO),
        (Runtime::Linux, Method::Axum) => Some(AXUM),
        (Runtime::Linux, _) => Some(THREADS),
        _ => None,
    }
}

fn needs_disk(boot: &Boot) -> bool {
    boot.workloads.iter().any(|name| name.starts_with("disk"))
}

/// The host takes far longer to back a page than a guest to use it, and how long depends on what the host has
/// just done. So a guest that times itself gets all its memory first.
fn backing(boot: &Boot) -> Option<&'static str> {
    (boot.method.times_itself() && boot.runtime != Runtime::Icount).then_some("-mem-prealloc")
}

fn memory(boot: &Boot) -> Memory {
    // Go needs about 3G to park a million goroutines.
    let is_large = boot.method == Method::InGuest && boot.setting.size == Size::Tenfold;
    Memory { mib: if is_large { 8 * 1024 } else { 2 * 1024 } }
}
