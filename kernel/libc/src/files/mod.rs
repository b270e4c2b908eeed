//! Files. The guest's tree has `/tmp` in memory, and the host's folders that `--dir` has given it. All
//! the rest is a few empty folders that lead to those, and cannot be written.

mod by_path;
mod listing;
mod memory;
mod open_file;
mod tree;

pub use tree::mention_what_was_missed;
