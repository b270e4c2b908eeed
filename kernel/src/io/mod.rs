//! The console.

pub(crate) mod print;
