//! The rules for the kernel's layout that the compiler cannot enforce.

use std::{fs, path::PathBuf};

use burrow_tests::{files, root};
use regex::Regex;

const KERNEL: &str = "kernel/src";
/// From the bottom up. Every other module is above these.
const LAYERS: [&str; 5] = ["support", "machine", "memory", "sched", "drivers"];

struct Module {
    file: PathBuf,
    /// Its path from the crate's root.
    path: Vec<String>,
    /// Its source, without comments.
    code: String,
}

fn modules() -> Vec<Module> {
    let comment = Regex::new("//.*").unwrap();
    let read = |file: PathBuf| {
        let name = file.strip_prefix(KERNEL).unwrap().with_extension("");
        let parts = name.iter().filter(|&part| part != "mod" && part != "lib");
        let path = parts.map(|part| part.to_str().unwrap().to_owned()).collect();
        let source = fs::read_to_string(root().join(&file)).unwrap();
        Module { file, path, code: comment.replace_all(&source, "").into() }
    };
    files(KERNEL, "rs").into_iter().map(read).collect()
}

fn height(top_module: &str) -> usize {
    LAYERS.iter().position(|&layer| layer == top_module).unwrap_or(LAYERS.len())
}

#[track_caller]
fn assert_none(faults: impl Iterator<Item = String>) {
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn imports_point_downward() {
    assert_none(modules().iter().filter(|module| !module.path.is_empty()).flat_map(|module| {
        // A group in braces has no one name, and so counts as the top layer.
        let from_root = format!(r"\b(?:crate::|(?:super::){{{}}})(\w*)", module.path.len());
        let from_root = Regex::new(&from_root).unwrap();
        let imports = from_root.captures_iter(&module.code);
        imports
            .filter(|import| height(&import[1]) > height(&module.path[0]))
            .map(|import| format!("{} reaches up to {}", module.file.display(), &import[0]))
            .collect::<Vec<_>>()
    }));
}

#[test]
fn only_the_machine_has_assembly_and_port_io() {
    let hardware = Regex::new(r"asm!|\b(arch|x86_64|uart_16550)::").unwrap();
    let is_machine = |module: &Module| module.path.first().is_some_and(|top| top == "machine");
    assert_none(modules().iter().filter(|module| !is_machine(module)).filter_map(|module| {
        Some(format!("{} uses {}", module.file.display(), hardware.find(&module.code)?.as_str()))
    }));
}

#[test]
fn modules_that_need_no_unsafe_deny_it() {
    let (all, keyword) = (modules(), Regex::new(r"\bunsafe\b").unwrap());
    let needs_it = |module: &Module| {
        all.iter()
            .any(|inner| inner.path.starts_with(&module.path) && keyword.is_match(&inner.code))
    };
    let denies_it = |module: &Module| {
        all.iter().any(|outer| {
            module.path.starts_with(&outer.path) && outer.code.contains("#![deny(unsafe_code)]")
        })
    };
    assert_none(
        all.iter()
            .filter(|module| !needs_it(module) && !denies_it(module))
            .map(|module| format!("{} lacks #![deny(unsafe_code)]", module.file.display())),
    );
}
