//! Writes the boot record, which carries a program's arguments and environment.

use std::{env, net::Ipv4Addr};

use anyhow::Result;
use burrow_abi::boot::{ALL_GOROUTINES, Entry, MAX_BYTES, MAX_NAME_SERVERS};
use clap::Args;

use crate::{backtrace::Level, image_options::ImageOptions, status::bail_usage};

/// The host's variables that a run passes on to the guest.
pub const INHERITED: [&str; 2] = ["GOMAXPROCS", "GODEBUG"];

/// The network settings of a guest that does not use DHCP.
#[derive(Args)]
pub struct FixedAddress {
    /// Give the guest this address, such as 192.168.1.5/24, in place of one from DHCP
    #[arg(long, value_name = "ADDRESS/PREFIX", value_parser = parse_address)]
    ip: Option<(Ipv4Addr, u8)>,
    /// The router that goes with --ip
    #[arg(long, value_name = "ADDRESS", requires = "ip")]
    router: Option<Ipv4Addr>,
    /// A name server that goes with --ip (up to three)
    #[arg(long, value_name = "ADDRESS", requires = "ip")]
    dns: Vec<Ipv4Addr>,
}

fn parse_address(text: &str) -> Result<(Ipv4Addr, u8), &'static str> {
    let parts = text.trim().split_once('/');
    let parts =
        parts.and_then(|(address, prefix)| Some((address.parse().ok()?, prefix.parse().ok()?)));
    let is_host = |it: Ipv4Addr| {
        !(it.is_unspecified() || it.is_loopback() || it.is_multicast() || it.is_broadcast())
    };
    parts
        .filter(|&(address, prefix)| is_host(address) && (1..=32).contains(&prefix))
        .ok_or("expected a host's IPv4 address and its network's prefix, such as 192.168.1.5/24")
}

impl FixedAddress {
    pub fn entries(&self) -> Result<Vec<Entry<'static>>> {
        let Self { ip, router, dns } = self;
        if dns.len() > MAX_NAME_SERVERS {
            bail_usage!("there are {} name servers; the limit is {MAX_NAME_SERVERS}", dns.len());
        }
        let mut entries =
            Vec::from_iter(ip.map(|(address, prefix)| Entry::Address(address, prefix)));
        entries.extend(router.map(Entry::Router));
        entries.extend(dns.iter().copied().map(Entry::NameServer));
        Ok(entries)
    }
}

/// The record of an image that boots with no `burrow` command listening.
pub fn standalone(name: &str, options: &ImageOptions, address: &FixedAddress) -> Result<String> {
    let mut settings = address.entries()?;
    settings.push(traceback(Level::given(&options.env).unwrap_or_default()));
    encode(name, options, &[], &settings)
}

/// The record for `burrow run` and `burrow test`.
pub fn hosted(name: &str, options: &ImageOptions, seed: Option<u64>) -> Result<String> {
    // Many shells have this one set, and a seed must give the same run in each of them.
    let unseeded = seed.is_none().then_some("RUST_BACKTRACE");
    let inherited: Vec<_> = INHERITED
        .into_iter()
        .chain(unseeded)
        .filter_map(|key| Some(format!("{key}={}", env::var_os(key)?.display())))
        .collect();
    let mut settings = vec![Entry::Hosted, traceback(Level::of(&options.env))];
    settings.extend(seed.map(Entry::Seed));
    encode(name, options, &inherited, &settings)
}

/// Like [`hosted`], with nothing from the host's environment. `args` begin with the program's name.
pub fn isolated(args: &[&str], variables: &[String], seed: u64) -> String {
    let variables = variables.iter().map(String::as_str);
    write(
        [Entry::Hosted, traceback(Level::Single), Entry::Seed(seed)],
        args.iter().copied(),
        variables,
    )
}

fn traceback(level: Level) -> Entry<'static> {
    Entry::Traceback(if level == Level::Single { b's' } else { ALL_GOROUTINES })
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
