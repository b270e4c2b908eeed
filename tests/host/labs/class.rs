//! Grading a class.

use std::fs;

use burrow_tests::{Outcome, awkward_folder, burrow, root};

#[test]
fn each_folder_gets_a_row_whatever_is_wrong_with_the_others() {
    let class = awkward_folder();
    let lab = |args: &[&str]| Outcome::of(burrow().current_dir(&class).arg("lab").args(args));
    let folders = ["=1+1", "007", "missing", "old", "a, \"b\""];
    for folder in folders.into_iter().filter(|&folder| folder != "missing") {
        lab(&["start", "policy", folder]).succeeds();
    }
    let file = |name: &str| class.path().join(name);
    fs::write(file("=1+1/policy.rs"), "not Rust").unwrap();
    fs::write(file("old/lab.toml"), "name = 'policy'\nstarted_from = 'another'").unwrap();
    fs::copy(root().join("tests/guest/labs/policy.rs"), file("a, \"b\"/policy.rs")).unwrap();

    fs::write(file("names.csv"), "name,address\n").unwrap();
    lab(&["grade", "007", "--csv", "names.csv"]).has_status(2).stderr_has("left as it is");

    let graded = lab(&[&["grade", "--csv", "marks.csv"], &folders[..]].concat());
    graded.has_status(1).stdout_has("[1/5] =1+1: 0/100\n").stdout_has("[5/5] a, \"b\": 100/100\n");
    let table = fs::read_to_string(file("marks.csv")).unwrap();
    let rows = [
        "folder,lab,score,out_of,note",
        "./=1+1,policy,0,100,the submission does not build",
        "./007,policy,0,100,failed: every_job_ends ",
        "missing,,,,no grade: missing: no such folder",
        "old,policy,,100,\"no grade: this lab was started by another release",
        "\"a, \"\"b\"\"\",policy,100,100,",
    ];
    assert_eq!(table.lines().count(), rows.len(), "{table}");
    assert!(table.lines().zip(rows).all(|(line, row)| line.starts_with(row)), "{table}");

    // An earlier table may be replaced.
    lab(&["grade", "a, \"b\"", "--csv", "marks.csv"]).succeeds();
}
