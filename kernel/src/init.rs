//! Running the `#[burrow::init]` functions.

use crate::machine::crash::fatal;
use crate::machine::entry::section;
use alloc::vec::Vec;
use core::any::{Any, TypeId};

/// What the attribute leaves in the `burrow_init` section. Each function has a type of its own,
/// which tells it apart where its address, which the compiler may share, would not.
#[doc(hidden)]
pub struct Init {
    pub name: &'static str,
    pub module: &'static str,
    pub line: u32,
    pub run: fn(),
    pub function: &'static (dyn Any + Sync),
    /// The functions that must run first, and their names as written.
    pub after: &'static [(&'static (dyn Any + Sync), &'static str)],
}

/// Makes sure that the section exists.
#[used]
#[unsafe(link_section = "burrow_init")]
static NONE: [Init; 0] = [];

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Placed,
}

impl Init {
    fn crate_name(&self) -> Option<&str> {
        self.module.split("::").next()
    }
}

/// Runs a crate's after those of the crates that it uses, and then by module path and by line, but
/// each after those that it names. The order is settled before any runs, so a mistake in it is
/// reported first.
pub fn run_all() {
    // SAFETY: only the attribute puts anything in the section.
    let registered = unsafe { section!(burrow_init, Init) };
    let mut inits: Vec<_> = registered.iter().map(|init| (init, Mark::New)).collect();
    // The linker is given each crate before those that it uses, and fills the section in that order.
    let from_the_end =
        |init: &Init| registered.iter().rev().position(|it| it.crate_name() == init.crate_name());
    inits.sort_by_cached_key(|(init, _)| (from_the_end(init), init.module, init.line, init.name));
    let mut order = Vec::new();
    (0..inits.len()).for_each(|index| place(&mut inits, index, &mut order));
    order.into_iter().for_each(|run| run());
}

fn place(inits: &mut [(&Init, Mark)], index: usize, order: &mut Vec<fn()>) {
    let id = |function: &dyn Any| -> TypeId { function.type_id() };
    let (init, mark) = inits[index];
    match mark {
        Mark::Placed => return,
        Mark::Open => fatal!("initialization cycle: {} must run after itself", init.name),
        Mark::New => inits[index].1 = Mark::Open,
    }
    for &(function, name) in init.after {
        match inits.iter().position(|(other, _)| id(other.function) == id(function)) {
            Some(earlier) => place(inits, earlier, order),
            None => fatal!(
                "{} must run after {name}, which is not a #[burrow::init] function",
                init.name
            ),
        }
    }
    inits[index].1 = Mark::Placed;
    order.push(init.run);
}
