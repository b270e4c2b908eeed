//! Writes the boot record, which carries a program's arguments and environment.

use std::env;

use anyhow::Result;
use burrow_abi::boot::{Entry, MAX_BYTES};

use crate::{cli::ImageOptions, status::bail_usage};

/// The host's variables that a run passes on to the guest.
pub const INHERITED: [&str; 2] = ["GOMAXPROCS", "GODEBUG"];

/// The record of an image that boots with no `burrow` command listening.
pub fn standalone(name: &str, options: &ImageOptions) -> Result<String> {
    encode(name, options, &[], &[])
}

/// The record for `burrow run` and `burrow test`.
pub fn hosted(name: &str, options: &ImageOptions, seed: Option<u64>) -> Result<String> {
    let inherited: Vec<_> = INHERITED
        .iter()
        .filter_map(|key| Some(format!("{key}={}", env::var_os(key)?.display())))
        .collect();
    let mut settings = vec![Entry::Hosted];
    settings.extend(seed.map(Entry::Seed));
    encode(name, options, &inherited, &settings)
}

/// Like [`hosted`], with nothing from the host's environment. `args` begin with the program's name.
pub fn isolated(args: &[&str], variables: &[String], seed: u64) -> String {
    let variables = variables.iter().map(String::as_str);
    write([Entry::Hosted, Entry::Seed(seed)], args.iter().copied(), variables)
}

fn encode(
    name: &str,
    options: &ImageOptions,
    inherited: &[String],
    settings: &[Entry],
) -> Result<String> {
    let args = [name].into_iter().chain(options.args.iter().map(String::as_str));
    let variables = inherited.iter().chain(&options.env).map(String::as_str);

    // Each text counts with its NUL, so that empty ones are not free.
    let size: usize = args.clone().chain(variables.clone()).map(|text| text.len() + 1).sum();
    if size > MAX_BYTES {
        bail_usage!("the arguments and environment take {size} bytes; the limit is {MAX_BYTES}");
    }

    let verbose = options.verbose.then_some(Entry::Verbose);
    Ok(write(settings.iter().copied().chain(verbose), args, variables))
}

fn write<'a>(
    settings: impl IntoIterator<Item = Entry<'a>>,
    args: impl Iterator<Item = &'a str>,
    variables: impl Iterator<Item = &'a str>,
) -> String {
    let entries = settings.into_iter().chain(args.map(Entry::Arg)).chain(variables.map(Entry::Env));
    entries.map(|entry| entry.to_string()).collect()
}
