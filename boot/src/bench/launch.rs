//! Makes the command that starts each guest.

use std::{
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
    tokio: Option<Entry>,
}

impl Launcher {
    pub fn prepare(plan: &[Boot], accelerator: Accelerator, linux: Option<&Path>) -> Result<Self> {
        let tree = Tree::find(None)?;
        let uses = |runtime| plan.iter().any(|boot| boot.runtime == runtime);
        let mut peers = None;
        if uses(Runtime::Go) || uses(Runtime::Tokio) {
            let go = peers::build_go(&tree)?;
            let tokio = uses(Runtime::Tokio).then(|| peers::build_tokio(&tree)).transpose()?;
            peers = Some(Peers { linux: Linux::get(linux)?, go, tokio });
        }
        let launcher =
            Self { tree, accelerator, scratch: TempDir::with_prefix("burrow-bench-")?, peers };

        for boot in
            plan.iter().filter(|boot| matches!(boot.runtime, Runtime::Burrow | Runtime::Icount))
        {
            Program::find(&launcher.program(boot.method))?.compile(Profile::Fast)?;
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
            (Some(peers), Runtime::Go | Runtime::Tokio) => self.linux(peers, boot, port),
            _ => self.burrow(boot, port),
        }
    }

    /// The very command that a user would type.
    fn burrow(&self, boot: &Boot, port: Option<u16>) -> Result<Command> {
        let mut program = self.program(boot.method);
        if boot.method == Method::Edit {
            program = self.scratch.path().join("edited.rs");
            let edit = format!(
                "fn main() {{ burrow::println!(\"{}\") }}",
                SystemTime::UNIX_EPOCH.elapsed()?.as_nanos()
            );
            fs::write(&program, format!("#![no_std]\n#![no_main]\n#[burrow::main]\n{edit}\n"))?;
        }
        let mut burrow = Command::new(env::current_exe()?);
        for variable in record::INHERITED {
            burrow.env_remove(variable);
        }
        burrow
            .current_dir(&self.tree.root)
            .arg("run")
            .arg(program)
            .arg(format!("--cpus={}", boot.setting.cores));
        burrow.arg(format!("--memory={}", memory(boot)));
        match boot.runtime {
            Runtime::Icount => burrow.arg("--seed=1"),
            _ => burrow.arg(format!("--accel={}", self.accelerator.name())),
        };
        if boot.workloads.contains(&"disk") {
            burrow.arg("--disk").arg(self.disk());
        }
        burrow.args(port.map(|port| format!("--publish={port}:80")));
        match boot.method {
            Method::InGuest => {
                burrow.arg("--").arg(boot.setting.size.argument()).args(&boot.workloads)
            }
            Method::Million => burrow.arg("--").arg(Size::Tenfold.argument()).arg("park"),
            Method::Boot | Method::Edit | Method::Http => &mut burrow,
        };
        Ok(burrow)
    }

    fn linux(&self, peers: &Peers, boot: &Boot, port: Option<u16>) -> Result<Command> {
        let mut machine =
            Machine::new(boot.setting.cores, memory(boot), Clock::Real(self.accelerator));
        let mut modules = Vec::new();
        if boot.workloads.contains(&"disk") {
            machine.disks.push(self.disk());
            modules.extend(peers::DISK_MODULES);
        }
        let mut qemu = machine.command()?;
        if let Some(port) = port {
            qemu.arg("-netdev")
                .arg(format!("user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:80"));
            qemu.args(["-device", "virtio-net-pci,netdev=net,romfile="]);
            modules.extend(peers::NETWORK_MODULES);
        }

        let init = if boot.method == Method::Boot { "empty" } else { "peer" };
        let mut programs = vec![("init", peers.go.path().join(init))];
        let mut line = format!("{LINUX_OPTIONS} --");
        if let (Runtime::Tokio, Some(tokio)) = (boot.runtime, &peers.tokio) {
            programs.push(("tokio", tokio.path().join("tokio-peer")));
            line += " tokio";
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

    fn program(&self, method: Method) -> PathBuf {
        self.tree.root.join(match method {
            Method::InGuest | Method::Million => WORKLOADS,
            Method::Boot | Method::Edit => EMPTY,
            Method::Http => HTTP_SERVER,
        })
    }

    fn disk(&self) -> PathBuf {
        self.scratch.path().join("disk")
    }
}

fn memory(boot: &Boot) -> Memory {
    // Go needs about 3G to park a million goroutines.
    let is_large = boot.method == Method::InGuest && boot.setting.size == Size::Tenfold;
    Memory { mib: if is_large { 8 * 1024 } else { 2 * 1024 } }
}
