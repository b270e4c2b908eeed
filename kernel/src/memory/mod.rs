//! Layer 3: memory. Frames at the bottom; the heap and goroutine stacks on top.
//!
//! # The address space
//! | From | Holds |
//! |---|---|
//! | 0 | Nothing, but for the page that other cores start in |
//! | [`SLOT_TABLES`] | What is known about each stack |
//! | [`WINDOWS`] | Large heap blocks made of scattered frames, and devices |
//! | [`STACKS`] | Stacks |
//! | [`DIRECT`] | All RAM, and so most of the heap |
//! | The last 2 GiB | The program |

mod buddy;
pub mod frames;
pub mod heap;
mod pages;
pub mod stack;
pub mod stack_pool;
pub mod touched;

use crate::machine::crash::{self, Detail};
use crate::machine::paging::DIRECT_MAP;
use core::ops::Range;
pub use pages::{map_device, prune_windows};

const TERABYTE: usize = 1 << 40;
const SLOT_TABLES: usize = 8 * TERABYTE;
const WINDOWS: Range<usize> = 16 * TERABYTE..32 * TERABYTE;
const STACKS: Range<usize> = 32 * TERABYTE..128 * TERABYTE;
pub const DIRECT: Range<usize> = DIRECT_MAP..DIRECT_MAP + 64 * TERABYTE;

#[cold]
pub fn out_of_memory(what: core::fmt::Arguments) -> ! {
    crash::report(&|report| {
        report.line(format_args!("runtime: cannot allocate {what}"));
        report.headline(format_args!("fatal error: out of memory"));
        report.describe(Detail::Current);
    })
}
