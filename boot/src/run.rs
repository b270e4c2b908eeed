//! `burrow run` and `burrow build`.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Result, bail};

use crate::{
    cli::{BuildOptions, RunOptions},
    compile::Program,
    console::Streams,
    explore, gdb, image,
    launch::{Finish, Launch},
    qemu::{self, Accelerator, Clock, Machine, Stop},
    record,
    status::{self, UsageError, bail_usage},
    trace::Capture,
};

/// Builds and boots a program, and returns the status to exit with.
pub fn run(options: &RunOptions) -> Result<u8> {
    // Whatever can be refused is refused before the build.
    let mut program = Program::find(&options.image.program)?;
    program.is_optimised = !options.gdb;
    let record = record::hosted(&program.name, &options.image, options.seed)?;
    let machine = machine(options)?;
    check_memory(&machine, 1)?;
    let mut qemu = machine.command()?;
    for (index, disk) in options.disk.iter().enumerate() {
        if let Err(error) = fs::File::options().read(true).write(true).open(disk) {
            bail_usage!("cannot open the disk {}: {error}", disk.display());
        }
        qemu::attach_disk(&mut qemu, index, disk)?;
    }
    options.network.attach(&mut qemu)?;
    let capture = options.trace.as_deref().map(Capture::new).transpose();
    let capture = capture.map_err(|error| UsageError(format!("{error:#}")))?;
    qemu.args(capture.iter().flat_map(Capture::qemu_args));

    let executable = program.compile(options.image.profile())?;
    check_memory(&machine, fs::metadata(executable.stripped())?.len())?;
    image::prepare(machine.firmware)?;
    if let Some(count) = options.explore {
        return explore::run(options, count);
    }
    let symbols = executable.with_symbols();
    let _debugger = options.gdb.then(|| gdb::attach(&mut qemu, &symbols)).transpose()?;
    let launch = Launch {
        executable: &executable,
        machine: &machine,
        record: &record,
        variables: &options.image.env,
        timeout: options.timeout,
        verbose: options.image.verbose,
    };
    let finish = launch.run(&mut qemu, Streams::Inherited);
    let traced = capture.map_or(Ok(()), Capture::finish);
    let status = finish.and_then(|finish| match finish {
        Finish::Status(status) => Ok(status),
        Finish::Stopped(Stop::Quit) => Ok(status::QUIT),
        Finish::Stopped(Stop::TimedOut) => {
            eprintln!("burrow: timed out after {:?}", options.timeout.unwrap_or_default());
            Ok(status::TIMED_OUT)
        }
        Finish::Died(how) => bail!(how),
    });
    match (status, traced) {
        (Err(error), Err(trace_error)) => {
            eprintln!("burrow: {trace_error:#}");
            Err(error)
        }
        (status, traced) => traced.and(status),
    }
}

/// Writes a program's disk image.
pub fn build(options: &BuildOptions) -> Result<()> {
    let program = Program::find(&options.image.program)?;
    let record = record::standalone(&program.name, &options.image)?;
    let output = &options.output;
    if output.extension().is_some_and(|extension| extension == "rs") {
        bail_usage!("-o names the image to write, and {} is a source file", output.display());
    }
    if output.exists() && !output.is_file() {
        bail_usage!("-o names the image to write, and {} is not a regular file", output.display());
    }
    let executable = program.compile(options.image.profile())?;

    // The old image stays until the new one is whole.
    let image = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(output.parent().unwrap_or(Path::new(".")))
        .with_context(|| format!("cannot write {}", output.display()))?;
    image::write(options.image.firmware(), &executable.stripped(), &record, image.path())?;
    image.persist(output)?;
    Ok(())
}

fn machine(options: &RunOptions) -> Result<Machine> {
    let seeded_by = options.seed.map(|_| "--seed").or(options.explore.map(|_| "--explore"));
    let clock = match (seeded_by, options.accel) {
        (Some(option), Some(Accelerator::Kvm)) => {
            bail_usage!("{option} needs emulation, not --accel kvm")
        }
        // OVMF waits by polling, which on virtual time takes minutes.
        (Some(option), _) if options.image.uefi => bail_usage!("{option} needs BIOS, not --uefi"),
        (Some(_), _) => Clock::Virtual,
        (None, accelerator) => Clock::Real(accelerator.unwrap_or_else(Accelerator::best)),
    };
    Ok(Machine {
        cpus: options.cpus,
        memory: options.memory,
        clock,
        firmware: options.image.firmware(),
        extra: options.qemu_arg.clone(),
    })
}

pub fn check_memory(machine: &Machine, kernel_bytes: u64) -> Result<()> {
    let least = machine.firmware.least_memory(kernel_bytes);
    if machine.memory < least {
        bail_usage!("--memory {} is too little: booting alone takes {least}", machine.memory);
    }
    Ok(())
}
