//! The program's arguments and environment, as given to `burrow run` or `burrow build`.
#![deny(unsafe_code)]

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::{self, Vec};
use burrow_abi::boot::{self, Entry};

static RECORD: spin::Once<&str> = spin::Once::new();

pub(crate) fn init(record: &'static str) {
    RECORD.call_once(|| record);
}

pub(crate) fn entries() -> impl Iterator<Item = Entry<'static>> {
    boot::entries(RECORD.wait())
}

pub(crate) fn has(flag: Entry) -> bool {
    entries().any(|entry| entry == flag)
}

/// The number given to `--seed`.
pub(crate) fn seed() -> Option<u64> {
    entries().find_map(|entry| if let Entry::Seed(seed) = entry { Some(seed) } else { None })
}

pub(crate) fn image_id() -> Option<&'static str> {
    entries().find_map(|entry| if let Entry::Image(id) = entry { Some(id) } else { None })
}

/// The paths of the tests that this boot is to run.
pub(crate) fn tests() -> impl Iterator<Item = &'static str> {
    entries().filter_map(|entry| if let Entry::Test(path) = entry { Some(path) } else { None })
}

fn pairs() -> impl Iterator<Item = (&'static str, &'static str)> {
    entries()
        .filter_map(|entry| if let Entry::Env(pair) = entry { pair.split_once('=') } else { None })
}

pub(crate) fn find(name: &str) -> Option<&'static str> {
    pairs().filter(|&(key, _)| key == name).last().map(|(_, value)| value)
}

/// The program's name, and then its arguments. Go: `os.Args`.
pub fn args() -> vec::IntoIter<String> {
    let args = entries()
        .filter_map(|entry| if let Entry::Arg(arg) = entry { Some(arg.into()) } else { None });
    args.collect::<Vec<_>>().into_iter()
}

/// The value of an environment variable. Go: `os.LookupEnv`.
pub fn var(name: &str) -> Option<String> {
    find(name).map(String::from)
}

/// Every environment variable with its value, in the order of their names.
pub fn vars() -> impl Iterator<Item = (String, String)> {
    pairs().collect::<BTreeMap<_, _>>().into_iter().map(|(key, value)| (key.into(), value.into()))
}
