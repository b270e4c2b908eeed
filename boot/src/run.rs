//! `burrow run` and `burrow build`.

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use anyhow::{Result, bail};
use clap::{Args, Parser};

use crate::{
    compile::{Executable, Program},
    console::{Streams, Terminal},
    explore::{self, Replay},
    folders::Folder,
    guest_options::GuestOptions,
    image,
    image_options::ImageOptions,
    launch::{Finish, Launch},
    output::Output,
    parse::parse_seconds,
    qemu::{Boot, Firmware, Machine, Stop},
    record::{self, FixedAddress},
    status,
    trace::{Capture, Destination},
};

#[derive(Parser)]
pub struct RunOptions {
    #[command(flatten)]
    pub image: ImageOptions,
    #[command(flatten)]
    pub guest: GuestOptions,
    /// After this long, show every goroutine and exit with 124
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct BuildOptions {
    #[command(flatten)]
    pub image: ImageOptions,
    /// Where to write the image
    #[arg(short, long, value_name = "IMAGE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub address: FixedAddress,
    /// Write a disk image for UEFI, not BIOS
    #[arg(long)]
    uefi: bool,
    /// Write an ELF file for `qemu -kernel`, not a disk image
    #[arg(long, conflicts_with = "uefi")]
    elf: bool,
}

impl BuildOptions {
    pub fn boot(&self) -> Boot {
        match self {
            Self { elf: true, .. } => Boot::Direct,
            Self { uefi: true, .. } => Boot::Disk(Firmware::Uefi),
            _ => Boot::Disk(Firmware::Bios),
        }
    }
}

/// Builds and boots a program, and returns the status to exit with.
pub fn run(options: &RunOptions) -> Result<u8> {
    // Whatever can be refused is refused before the build.
    let RunOptions { image, guest, timeout } = options;
    let mut program = Program::find(&image.program, &image.selection)?;
    program.is_optimised = !guest.gdb;
    program.is_for_chaos = guest.has_chaos();
    record::hosted(&program.name, image, guest.seed)?;
    guest.check_folders(program.kind)?;
    let (machine, recordings) = (guest.machine()?, guest.recordings()?);

    let executable = program.compile(image.profile())?;
    let (name, recordings) = (&program.name, &recordings);
    Run {
        shows_runtime: program.shows_runtime(&image.env),
        name,
        image,
        guest,
        folders: &guest.dir,
        timeout: *timeout,
        machine: &machine,
        recordings,
    }
    .execute::<RunOptions>(&executable)
}

/// All that a run needs but its program.
pub struct Run<'a> {
    pub name: &'a str,
    pub image: &'a ImageOptions,
    pub guest: &'a GuestOptions,
    pub folders: &'a [Folder],
    pub timeout: Option<Duration>,
    pub machine: &'a Machine,
    pub recordings: &'a [Destination],
    pub shows_runtime: bool,
}

impl Run<'_> {
    /// Boots it once, or for each seed of `--explore`. `Options` are those that the user has given.
    pub fn execute<Options: Args>(&self, executable: &Executable) -> Result<u8> {
        let Self { name, image, guest, folders, timeout, machine, recordings, shows_runtime } =
            *self;
        let record_for = |seed| anyhow::Ok(record::hosted(name, image, seed)? + &guest.entries()?);
        let capture_for = |seed| Capture::new(recordings, executable, name, seed);
        let (record, has_leaked) = (record_for(guest.seed)?, AtomicBool::new(false));
        machine.check_memory(image::elf::end(&executable.stripped()?)?)?;
        image::prepare(machine.boot)?;
        let launch = Launch {
            shows_runtime,
            folders,
            timeout: timeout.or(guest.explore.map(|_| explore::DEFAULT_TIMEOUT)),
            verbose: image.verbose,
            waits_for_gdb: guest.gdb,
            has_leaked: Some(&has_leaked),
            ..Launch::new(executable, machine, &record)
        };
        let Some(count) = guest.explore else {
            let (capture, terminal) = (capture_for(guest.seed)?, Arc::new(Terminal::new(timeout)));
            let _key = terminal.keyboard.claim();
            let finish = Launch { capture: capture.as_ref(), ..launch }
                .run(Streams::Inherited(terminal.clone()));
            return conclude(&launch, finish, capture, &terminal);
        };

        let failure = explore::first_failure(count, |seed, is_moot| {
            let (record, capture) = (&record_for(Some(seed))?, capture_for(Some(seed))?);
            let (finish, output) =
                Launch { record, capture: capture.as_ref(), is_moot, ..launch }.transcribe()?;
            Ok((!matches!(finish, Finish::Status(0))).then_some((finish, output, capture)))
        })?;
        let Some((seed, (finish, output, capture))) = failure else {
            eprintln!("burrow: no seed from 1 to {count} failed");
            if has_leaked.into_inner() {
                eprintln!("{}", explore::LEFT_BEHIND);
            }
            return Ok(0);
        };
        let terminal = Terminal::new(None);
        output.replay(&terminal)?;
        let status = conclude(&launch, Ok(finish), capture, &terminal)
            .unwrap_or_else(|error| status::report(&error));
        let mut replay = Replay::of_run::<Options>();
        if timeout.is_none() {
            replay.options.extend([
                "--timeout".into(),
                explore::DEFAULT_TIMEOUT.as_secs().to_string().into(),
            ]);
        }
        eprintln!(
            "burrow: seed {seed} failed with status {status}. To replay it, run:\n{}",
            replay.with_seed(seed)
        );
        Ok(status)
    }
}

/// Writes any trace, says how the run ended, and returns the status to exit with.
fn conclude(
    launch: &Launch,
    finish: Result<Finish>,
    capture: Option<Capture>,
    terminal: &Terminal,
) -> Result<u8> {
    let traced = capture.map_or(Ok(()), Capture::finish);
    let status = finish.and_then(|finish| match finish {
        Finish::Status(status) if !terminal.has_dropped_output() => Ok(status),
        Finish::Stopped(Stop::Quit | Stop::Moot) => Ok(status::QUIT),
        Finish::Status(_) | Finish::Stopped(Stop::TimedOut) => {
            let limit = launch.timeout.unwrap_or_default();
            let loss =
                if terminal.has_dropped_output() { ", with output that nobody read" } else { "" };
            terminal.eprint(format!("burrow: timed out after {limit:?}{loss}\n").as_bytes())?;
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

/// Writes a program's image.
pub fn build(options: &BuildOptions) -> Result<()> {
    let program = Program::find(&options.image.program, &options.image.selection)?;
    let record = record::standalone(&program.name, &options.image, &options.address)?;
    let output = Output::claim(&options.output, image::KIND)?;
    let executable = program.compile(options.image.profile())?;
    output.write(&image::deployed(options.boot(), &executable, &record)?)
}
