//! `burrow bench`: measures Burrow beside Go and tokio on Linux, in the same QEMU.

mod catalog;
mod launch;
mod measure;
mod mirror;
mod peers;
mod plan;
mod report;
mod results;
mod targets;

use std::{
    io::{self, Write},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{
    output::{self, Kind, Output},
    qemu::{self, Accelerator},
    status::{self, Signalled},
    toolchain,
};
use launch::Launcher;
pub use plan::Options;
use results::Results;

const JSON: Kind = Kind {
    name: "a result of `burrow bench`",
    recognises: |file| output::is_json_with(file, &["series", "geometric_means", "targets"]),
};

/// Runs the benchmark, and returns the status to exit with.
pub fn run(options: &Options) -> Result<u8> {
    let plan = options.plan()?;
    let json = options.json.as_deref().map(|path| Output::claim(path, JSON)).transpose()?;
    if plan.iter().any(|boot| boot.method.uses_wrk()) {
        which::which("wrk")
            .context("the HTTP workloads need wrk (Debian and Ubuntu: apt-get install wrk)")?;
    }
    let accelerator = options.accel.unwrap_or_else(Accelerator::best);
    let mut versions = vec![format!("{} with {}", qemu_version()?, accelerator.name())];
    let launcher = Launcher::prepare(&plan, accelerator, options.linux.as_deref())?;
    if let Some(linux) = launcher.linux_name() {
        versions.extend([linux, peers::go_version()?]);
    }

    let mut results = Results::default();
    for (index, boot) in plan.iter().enumerate() {
        eprintln!(
            "[{}/{}] {}, {}: {}",
            index + 1,
            plan.len(),
            boot.runtime,
            boot.setting,
            boot.workloads.join(" ")
        );
        match measure::measure(&launcher, boot) {
            Ok(samples) => samples
                .into_iter()
                .for_each(|sample| results.add(boot.runtime, boot.setting, sample)),
            Err(error) if error.is::<Signalled>() => return Err(error),
            Err(error) => {
                eprintln!("burrow: {error:#}");
                results.failed.extend(&boot.workloads);
            }
        }
    }

    if let Some(output) = json {
        output.write(format!("{:#}\n", report::json(&results, &versions)).as_bytes())?;
    }
    let mut stdout = io::stdout();
    writeln!(stdout, "{}", versions.join(", "))?;
    if accelerator == Accelerator::Tcg {
        writeln!(stdout, "Measured under emulation. Ratios on hardware will differ.")?;
    }
    write!(stdout, "{}", report::text(&results))?;
    if results.failed.is_empty() {
        return Ok(0);
    }
    eprintln!("burrow: some guests failed, so figures are missing");
    Ok(status::CHECK_FAILED)
}

fn qemu_version() -> Result<String> {
    let text = String::from_utf8(toolchain::run(Command::new(qemu::program()?).arg("--version"))?)?;
    let number = text.split_whitespace().skip_while(|word| *word != "version").nth(1);
    Ok(format!("QEMU {}", number.unwrap_or_default()))
}
