//! Each model is two tests: it holds for the kernel's code, and it fails with a [`Fault`] planted.

use crate::stand_in::atomic::{self, Fault};
use loom::cell::Cell;
use std::env;
use std::process::Command;

/// Declares the tests of models. Each has its bound on preemptions, and what it must catch.
macro_rules! models {
    ($($model:ident: $preemptions:literal preemptions, catches $($fault:ident)and+;)*) => {$(
        mod $model {
            use crate::models::{catches, explore};

            #[test]
            fn holds() {
                explore(super::$model, $preemptions, None);
            }

            #[test]
            fn catches_planted_faults() {
                $(catches(super::$model, $preemptions, crate::stand_in::atomic::Fault::$fault);)+
            }
        }
    )*};
}

mod channel;
mod idle;
mod mutex;
mod runq;
mod select;
mod world;

fn explore(model: fn(), preemptions: usize, fault: Option<Fault>) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(move || {
        atomic::begin_execution(fault);
        model();
        atomic::end_execution();
    });
}

/// A failing model can abort as it unwinds, so the test runs itself again in another process.
fn catches(model: fn(), preemptions: usize, fault: Fault) {
    const PLANTED: &str = "BURROW_PLANTED_FAULT";
    /// An assertion of the model, or one of loom's own findings.
    const FINDINGS: [&str; 3] = ["assertion", "Causality violation", "deadlock"];
    let name = format!("{fault:?}");
    match env::var(PLANTED) {
        Ok(planted) if planted == name => explore(model, preemptions, Some(fault)),
        Ok(_) => {}
        Err(_) => {
            let output = Command::new(env::current_exe().unwrap())
                .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
                .env(PLANTED, &name)
                .env("RUST_BACKTRACE", "0")
                .output()
                .unwrap();
            let stderr = String::from_utf8_lossy(&output.stderr);
            let first = stderr.lines().skip_while(|line| !line.contains("panicked at")).nth(1);
            let is_finding = |line: &str| FINDINGS.iter().any(|finding| line.contains(finding));
            assert!(first.is_some_and(is_finding), "{name} went unnoticed\n{stderr}");
            println!("{name}: {}", first.unwrap());
        }
    }
}

/// A number in plain memory. Loom objects to a read that its write does not happen before.
struct Payload(Cell<usize>);

impl Payload {
    fn new(number: usize) -> Self {
        Self(Cell::new(number))
    }

    fn get(&self) -> usize {
        self.0.get()
    }

    fn increment(&self) {
        self.0.set(self.get() + 1);
    }
}

fn sorted(numbers: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut numbers: Vec<_> = numbers.into_iter().collect();
    numbers.sort();
    numbers
}
