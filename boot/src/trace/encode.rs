//! What the formats are built from: LEB128 numbers, gzip, and tables that store each value once.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::Write;

use flate2::{Compression, write::GzEncoder};

/// Appends `numbers` as unsigned LEB128.
pub fn put(bytes: &mut Vec<u8>, numbers: &[u64]) {
    for &number in numbers {
        leb128::write::unsigned(bytes, number).expect("a Vec takes any write");
    }
}

pub fn gzip(parts: &[&[u8]]) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(3));
    let written = parts.iter().try_for_each(|part| gzip.write_all(part));
    written.and_then(|()| gzip.finish()).expect("a Vec takes any write")
}

/// Numbers distinct values from 1, in the order first seen. 0 is left to mean none.
pub struct Table<T>(HashMap<T, u64>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Eq + Hash> Table<T> {
    /// The number of `value`.
    pub fn id(&mut self, value: T) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(value).or_insert(next)
    }

    /// The values, in the order of their numbers.
    pub fn into_values(self) -> Vec<T> {
        let mut entries: Vec<_> = self.0.into_iter().collect();
        entries.sort_unstable_by_key(|&(_, id)| id);
        entries.into_iter().map(|(value, _)| value).collect()
    }
}
