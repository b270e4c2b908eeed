//! `runtime::stats`.
#![deny(unsafe_code)]

use crate::sched::model::times::{Kind, Times};
use crate::sched::model::{IDLE, counters, custom, global, pool, proc};

macro_rules! define {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What the scheduler has done since boot, and what it holds now. Other cores go on while
        /// it is read, so its numbers can be from slightly different moments.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Stats {
            $($(#[$doc])* pub $name: u64,)*
            /// Times that a P began to run a goroutine.
            pub switches: u64,
            /// The Ms that exist now.
            pub threads: usize,
            /// Those of them that sleep in the pool.
            pub idle_threads: usize,
            /// Those of them that are looking for work to steal.
            pub spinning_threads: usize,
            /// The Ps that no M holds.
            pub idle_procs: usize,
            /// The length of the global queue, or how many goroutines a [policy](crate::policy) holds.
            pub global_queue: usize,
            /// Each time that a goroutine was runnable, from then until it ran.
            pub waiting: Times,
            /// From each goroutine's creation until it first ran.
            pub response: Times,
            /// From each goroutine's creation until its end.
            pub turnaround: Times,
        }

        /// To name [`times::read`](crate::sched::times::read) costs every switch, so that is left to the caller.
        pub fn read(times: fn(Kind) -> Times) -> Stats {
            let (threads, idle_threads) = pool::counts();
            Stats {
                $($name: counters::total(|counters| &counters.$name),)*
                switches: proc::all().map(|p| p.switches.get()).sum(),
                threads,
                idle_threads,
                spinning_threads: IDLE.spinners(),
                idle_procs: IDLE.count(),
                global_queue: global::len() + custom::len(),
                waiting: times(Kind::Waiting),
                response: times(Kind::Response),
                turnaround: times(Kind::Turnaround),
            }
        }
    };
}
counters::with_counters!(define);
