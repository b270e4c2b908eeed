//! Sizes of guest memory.

use std::{fmt, str::FromStr};

/// An amount of memory, in whole mebibytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Memory {
    pub mib: u64,
}

impl Memory {
    /// What a guest gets unasked.
    pub const DEFAULT: Self = Self { mib: 2048 };
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}M", self.mib)
    }
}

impl FromStr for Memory {
    type Err = &'static str;

    /// As for QEMU, units are powers of 1,024 however they are spelt, and the default is M.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a size such as 512M or 2G";
        let text = text.trim().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let mib_per_unit = match unit {
            "k" | "kb" | "kib" => 1.0 / 1024.0,
            "" | "m" | "mb" | "mib" => 1.0,
            "g" | "gb" | "gib" => 1024.0,
            "t" | "tb" | "tib" => 1024.0 * 1024.0,
            _ => return Err(EXPECTED),
        };
        let number: f64 = number.trim_end().parse().map_err(|_| EXPECTED)?;
        if number < 0.0 {
            return Err(EXPECTED);
        }
        Ok(Self { mib: (number * mib_per_unit) as u64 })
    }
}

#[cfg(test)]
mod tests {
    use super::Memory;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for text in ["512", "512m", "512M", "512 MB", "512MiB", "0.5g", "524288K"] {
            assert_eq!(text.parse(), Ok(Memory { mib: 512 }), "{text}");
        }
        for text in ["", "M", "-1G", "lots", "1X", "inf", "1G2"] {
            assert!(text.parse::<Memory>().is_err(), "{text}");
        }
    }
}
