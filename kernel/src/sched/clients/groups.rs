//! Goroutines that a dump would show alike. They are gathered on the stack, since a report cannot allocate.
#![deny(unsafe_code)]

use crate::sched::model::goroutine::Goroutine;
use smallvec::SmallVec;

const MOST_GROUPS: usize = 1024;
/// How many members of a group are named.
const NAMED: usize = 4;

pub struct Group<'a> {
    /// A hash of what its members share.
    likeness: u64,
    pub count: usize,
    /// The members with the lowest ids, in order. The first is always there.
    pub lowest: [Option<&'a Goroutine>; NAMED],
    /// They do not wait for different locks or goroutines.
    pub has_one_obstacle: bool,
}

#[derive(Default)]
pub struct Groups<'a> {
    sorted: SmallVec<[Group<'a>; MOST_GROUPS]>,
    /// Goroutines that there was no room for.
    pub elided: usize,
}

impl<'a> Groups<'a> {
    pub fn add(&mut self, g: &'a Goroutine, likeness: u64) {
        let index = match self.sorted.binary_search_by_key(&likeness, |group| group.likeness) {
            Ok(index) => index,
            Err(_) if self.sorted.len() == MOST_GROUPS => return self.elided += 1,
            Err(index) => {
                let group = Group { likeness, count: 0, lowest: [None; _], has_one_obstacle: true };
                self.sorted.insert(index, group);
                index
            }
        };
        let group = &mut self.sorted[index];
        group.count += 1;
        group.has_one_obstacle &= group.lowest[0].is_none_or(|it| it.waits_for == g.waits_for);
        if let Some(at) = group.lowest.iter().position(|it| it.is_none_or(|it| it.id() > g.id())) {
            group.lowest[at..].rotate_right(1);
            group.lowest[at] = Some(g);
        }
    }

    /// Nothing may be added after this.
    pub fn by_id(&mut self) -> &[Group<'a>] {
        self.sorted.sort_unstable_by_key(|group| group.lowest[0].map(Goroutine::id));
        &self.sorted
    }
}
