//! Boots one guest and takes its figures.

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::Command,
    sync::mpsc::TryRecvError,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    catalog::{Method, Runtime},
    launch::Launcher,
    plan::Boot,
};
use crate::{
    qemu::{Ending, Guest, Output, Stop},
    toolchain,
};

const TIMEOUT: Duration = Duration::from_secs(20 * 60);
/// wrk counts an answer as an error after 2 s by default, which a busy host can take.
const WRK_OPTIONS: [&str; 4] = ["-t1", "-c32", "-d5s", "--timeout=10s"];
pub const RATE_UNIT: &str = "req/s";

/// One figure from one boot.
#[derive(Debug, PartialEq)]
pub struct Sample {
    pub name: String,
    pub value: f64,
    pub unit: String,
}

/// What a guest wrote, and when.
struct Transcript {
    text: String,
    first: Duration,
    end: Duration,
}

pub fn measure(launcher: &Launcher, boot: &Boot) -> Result<Vec<Sample>> {
    let one = |value, unit: &str| {
        Ok(vec![Sample { name: boot.workloads[0].into(), value, unit: unit.into() }])
    };
    if boot.method.uses_wrk() {
        return one(requests_per_second(launcher, boot)?, RATE_UNIT);
    }
    let output = run(launcher.command(boot, None)?)?;
    match boot.method {
        Method::Boot | Method::Million => one(output.end.as_secs_f64(), "s"),
        Method::Edit | Method::EditThreads => one(output.first.as_secs_f64(), "s"),
        _ => {
            let mut samples = parse(&output.text);
            for workload in &boot.workloads {
                let is_reported = samples.iter().any(|sample| sample.name.starts_with(workload));
                ensure!(is_reported, "{workload} gave no figure:\n{}", output.text);
            }
            if boot.runtime == Runtime::Icount {
                // On the virtual clock, an instruction takes a nanosecond.
                samples.retain(|sample| sample.unit == "ns/op");
                samples.iter_mut().for_each(|sample| sample.unit = "instructions/op".into());
            }
            Ok(samples)
        }
    }
}

fn parse(output: &str) -> Vec<Sample> {
    let sample = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["BENCH", name, value, unit] => {
            Some(Sample { name: name.into(), value: value.parse().ok()?, unit: unit.into() })
        }
        _ => None,
    };
    output.lines().filter_map(sample).collect()
}

fn run(command: Command) -> Result<Transcript> {
    let start = Instant::now();
    let ending = Guest::start(command)?.watch(
        || (start.elapsed() >= TIMEOUT).then_some(Stop::TimedOut),
        move |console| {
            let mut bytes = console.recv().unwrap_or_default();
            let first = start.elapsed();
            bytes.extend(console.iter().flatten());
            Ok(Transcript {
                text: String::from_utf8_lossy(&bytes).into(),
                first,
                end: start.elapsed(),
            })
        },
    )?;
    let Ending::Exited(status, output) = ending else {
        bail!("the guest timed out after {TIMEOUT:?}");
    };
    // When /init fails, Linux panics and resets the machine, and QEMU still exits with 0.
    ensure!(
        status.success() && !output.text.contains("Kernel panic"),
        "the guest failed ({status})\n{}",
        output.text
    );
    Ok(output)
}

fn requests_per_second(launcher: &Launcher, boot: &Boot) -> Result<f64> {
    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let server = Guest::start(launcher.command(boot, Some(port))?)?;
    let report = server.serve(move |console| {
        wait_until_serving(port, &console)?;
        let report = toolchain::run(
            Command::new("wrk").args(WRK_OPTIONS).arg(format!("http://127.0.0.1:{port}/")),
        )?;
        Ok(String::from_utf8(report)?)
    })?;
    ensure!(
        !report.contains("Non-2xx") && !report.contains("Socket errors"),
        "requests failed:\n{report}"
    );
    let rate =
        report.lines().find_map(|line| line.strip_prefix("Requests/sec:")?.trim().parse().ok());
    rate.with_context(|| format!("wrk gave no rate:\n{report}"))
}

/// QEMU accepts connections before the guest does, so only an answer shows that it is ready.
fn wait_until_serving(port: u16, console: &Output) -> Result<()> {
    const PATIENCE: Duration = Duration::from_secs(60);
    const RETRY: Duration = Duration::from_millis(250);
    let ask = || -> std::io::Result<bool> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_read_timeout(Some(RETRY))?;
        stream.write_all(b"GET / HTTP/1.1\r\nHost: bench\r\n\r\n")?;
        let mut status = [0; 12];
        stream.read_exact(&mut status)?;
        Ok(&status == b"HTTP/1.1 200")
    };
    let start = Instant::now();
    let mut said = Vec::new();
    while !ask().unwrap_or(false) {
        said.extend(console.try_iter().flatten());
        if start.elapsed() > PATIENCE || console.try_recv() == Err(TryRecvError::Disconnected) {
            bail!("the server did not answer\n{}", String::from_utf8_lossy(&said));
        }
        thread::sleep(RETRY);
    }
    Ok(())
}
