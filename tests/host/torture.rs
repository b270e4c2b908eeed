//! A slice of the soak.

use burrow_tests::torture::Trial;

const ROUNDS: u64 = 80;

/// Every count of cores, every policy, and each kind of preemption twice.
#[test]
fn on_the_virtual_clock() {
    (0..12).map(Trial).filter(|trial| trial.is_repeatable()).for_each(passes);
}

/// Only real threads race.
#[test]
fn on_real_threads() {
    [3, 15, 27, 31, 41].map(Trial).into_iter().for_each(passes);
}

fn passes(trial: Trial) {
    let outcome = trial.run(ROUNDS, &[]);
    let replay = trial.replay(ROUNDS);
    outcome.check(outcome.status == 0, format_args!("{trial} to pass\n{replay}"));
}
