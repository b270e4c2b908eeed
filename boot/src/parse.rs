//! Reads the values of options that several commands have.

use std::time::Duration;

use burrow_abi::MAX_CORES;

pub fn parse_cores(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|cores| (1..=MAX_CORES).contains(cores))
        .ok_or(format!("Burrow runs on 1 to {MAX_CORES} cores"))
}

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a number of seconds above 0")
}

pub fn parse_variable(text: &str) -> Result<String, &'static str> {
    match text.split_once('=') {
        Some((key, _)) if !key.is_empty() => Ok(text.to_owned()),
        _ => Err("expected KEY=VALUE"),
    }
}
