//! The mistakes of `mutants.toml`. A kernel takes long to build, so one holds them all, and the seed of a
//! run says which is made.

use std::fs;

use burrow_tests::Outcome;

use crate::Work;

/// A lab's own seeds are below this.
const SEEDS_EACH: usize = 1000;

pub struct Mutant {
    number: usize,
    lab: String,
    file: String,
    pub text: String,
}

pub fn of(lab: &str) -> impl Iterator<Item = Mutant> {
    all().into_iter().filter(move |mutant| mutant.lab == lab)
}

fn all() -> Vec<Mutant> {
    let mut mutants = Vec::new();
    for (lab, files) in include_str!("mutants.toml").parse::<toml::Table>().unwrap() {
        for (file, texts) in files.as_table().unwrap() {
            for text in texts.as_array().unwrap() {
                let (lab, file, text) = (lab.clone(), file.clone(), text.as_str().unwrap().into());
                mutants.push(Mutant { number: mutants.len() + 1, lab, file, text });
            }
        }
    }
    mutants
}

/// Solves the lab, with every mutant at the ready.
pub fn plant(work: &Work) {
    work.solve();
    // Each is put first in its function, where the later ones do not look.
    for mutant in all() {
        let path = work.folder.join("kernel/src").join(&mutant.file);
        fs::write(&path, mutant.planted_in(fs::read_to_string(&path).unwrap())).unwrap();
    }
    let choose = format!(
        "crate::MUTANT.store(env::seed().unwrap() as usize / {SEEDS_EACH}, crate::Relaxed);"
    );
    work.edit("kernel/src/start.rs", "times::init();", &format!("times::init(); {choose}"));
    work.edit("kernel/src/lib.rs", "#![no_std]\n", "#![no_std]\n#![allow(warnings)]\n");
    let choice = "use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
                  static MUTANT: AtomicUsize = AtomicUsize::new(0);
                  mod start;";
    work.edit("kernel/src/lib.rs", "mod start;", choice);
}

impl Mutant {
    pub fn seed(&self) -> usize {
        self.number * SEEDS_EACH
    }

    pub fn grade(&self, work: &Work) -> Outcome {
        work.grade(&["--timeout=10", &format!("--seed={}", self.seed())])
    }

    fn planted_in(&self, mut source: String) -> String {
        let (function, change) = self.text.split_once(": ").unwrap();
        let (right, wrong) = change.split_once(" => ").unwrap();
        let heading =
            regex::Regex::new(&format!(r"(?m)^( *).*fn {function}\b[^{{]*\{{\n")).unwrap();
        let bodies = heading.captures_iter(&source).map(|found| {
            let (start, end) = (found.get(0).unwrap().end(), format!("\n{}}}\n", &found[1]));
            let lines = source[start..].split(&end).next().unwrap().lines().map(str::trim);
            let code = lines.filter(|line| !line.starts_with("//") && !line.contains("MUTANT"));
            (start, code.collect::<Vec<_>>().join(" "))
        });
        let bodies: Vec<_> = bodies.filter(|(_, body)| body.matches(right).count() == 1).collect();
        let [(start, body)] = &bodies[..] else {
            panic!("{} fits {} places", self.text, bodies.len())
        };
        let (number, body) = (self.number, body.replace(right, wrong));
        let branch = format!(
            "if crate::MUTANT.load(crate::Relaxed) == {number} {{ return {{ {body} }}; }}\n"
        );
        source.insert_str(*start, &branch);
        source
    }
}

#[test]
#[ignore = "it grades over a hundred kernels"]
fn no_mutant_gets_full_marks() {
    let mut survivors = Vec::new();
    for lab in crate::LABS {
        let work = Work::start(lab);
        plant(&work);
        for mutant in of(lab) {
            let report = mutant.grade(&work);
            report.stdout_has("Score: ").never_says("not build");
            println!("{lab}, {}: {:?}", mutant.text, crate::failed(&report));
            survivors.extend((report.status == 0).then_some(mutant.text));
        }
    }
    assert!(survivors.is_empty(), "{survivors:#?}");
}
