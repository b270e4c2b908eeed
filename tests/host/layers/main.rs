//! The rules for the source's layout that the compiler cannot enforce.

mod imports;

use std::fs;

use burrow_tests::root;
use imports::{Crate, Path};
use regex::Regex;

const KERNEL: &str = "kernel/src";
/// From the bottom up. Every other module is above these.
const LAYERS: [&str; 8] = [
    "support",
    "machine",
    "memory",
    "sched::model",
    "sched::run",
    "sched::clients",
    "sched",
    "drivers",
];

fn height(module: &Path) -> usize {
    let name = module.join("::") + "::";
    LAYERS.iter().position(|layer| name.starts_with(&format!("{layer}::"))).unwrap_or(LAYERS.len())
}

#[track_caller]
fn assert_none(faults: impl Iterator<Item = String>) {
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn imports_point_downward() {
    assert_none(Crate::read(KERNEL).imports().0.iter().flat_map(|(module, imports)| {
        let upward = imports.iter().filter(|import| height(import) > height(module));
        upward.map(move |import| format!("{module:?} reaches up to {import:?}"))
    }));
}

#[test]
fn no_circle_in_the_kernel_has_more_than_ten_files() {
    let imports = Crate::read(KERNEL).imports();
    let circles = imports.circles();
    let is_the_loop =
        |circle: &&Vec<&Path>| circle.iter().any(|it| it.ends_with(&["schedule".into()]));
    assert!(circles.iter().any(|it| is_the_loop(&it)), "the scheduling loop is a circle");
    assert_none(circles.iter().filter(|it| it.len() > 10).map(|it| format!("{it:?}")));
}

#[test]
fn no_circle_in_the_command_leaves_a_folder() {
    let imports = Crate::read("boot/src").imports();
    let leaves = |circle: &&Vec<&Path>| circle.iter().any(|it| it.first() != circle[0].first());
    assert_none(imports.circles().iter().filter(leaves).map(|it| format!("{it:?}")));
}

#[test]
fn only_the_x86_folder_has_assembly_and_port_io() {
    let hardware = Regex::new(r"asm!|\b(arch|x86_64|uart_16550)::").unwrap();
    let kernel = Crate::read(KERNEL);
    let portable = kernel.code.iter().filter(|(module, _)| !module.contains(&"x86".into()));
    assert_none(portable.filter_map(|(module, code)| {
        Some(format!("{module:?} uses {}", hardware.find(code)?.as_str()))
    }));
}

#[test]
fn modules_that_need_no_unsafe_deny_it() {
    let (all, keyword) = (Crate::read(KERNEL).code, Regex::new(r"\bunsafe\b").unwrap());
    let needs_it = |module: &Path| {
        all.iter().any(|(inner, code)| inner.starts_with(module) && keyword.is_match(code))
    };
    let denies_it = |module: &Path| {
        all.iter().any(|(outer, code)| {
            module.starts_with(outer) && code.contains("#![deny(unsafe_code)]")
        })
    };
    let lacking = all.keys().filter(|module| !needs_it(module) && !denies_it(module));
    assert_none(lacking.map(|module| format!("{module:?} lacks #![deny(unsafe_code)]")));
}

#[test]
fn the_reading_path_has_at_most_1500_lines() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let section = page.split("\n## ").find(|it| it.starts_with("A reading path")).unwrap();
    let row = Regex::new(r"(?m)^\|.*?\]\(\.\./(\S+\.rs)\)").unwrap();
    let length = |file: &str| fs::read_to_string(root().join(file)).unwrap().lines().count();
    let total: usize = row.captures_iter(section).map(|row| length(&row[1])).sum();
    assert!((1..=1500).contains(&total), "it has {total}");
}
