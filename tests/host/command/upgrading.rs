//! `burrow upgrade`.

use std::{fs, path::Path};

use burrow_tests::{Outcome, burrow, root};
use tempfile::TempDir;

use crate::{HELLO, awkward_folder, shell};

/// The release that made packages of format 1.
const FORMAT_1: &str = "6173282";

fn upgrade(folder: &Path) -> Outcome {
    Outcome::of(burrow().arg("upgrade").current_dir(folder))
}

/// A folder with the packages `fresh`, and `old` as that release's `burrow new` wrote it.
fn packages() -> TempDir {
    let folder = awkward_folder();
    let script = format!(
        r#"burrow new fresh; mkdir release old old/src old/burrow; cd release
        git -C '{}' archive {FORMAT_1} kernel boot/src/new LICENSE-APACHE LICENSE-MIT | tar -x
        sed s/NAME/old/ boot/src/new/Cargo.toml.in > ../old/Cargo.toml
        sed s/VERSION/1.95.0/ boot/src/new/rust-toolchain.toml.in > ../old/rust-toolchain.toml
        cp boot/src/new/main.rs.in ../old/src/main.rs; cp kernel/Cargo.lock ../old
        mv kernel LICENSE-* ../old/burrow"#,
        root().display()
    );
    shell(folder.path(), &script).succeeds();
    folder
}

#[test]
#[ignore = "slow: it builds the released kernel. CI runs it"]
fn a_package_of_format_1_gets_this_kernel_and_keeps_the_users_files() {
    let folder = packages();
    let old = folder.path().join("old");
    // As git checks it out on Windows.
    shell(&old, r"sed -i 's/$/\r/' burrow/kernel/src/lib.rs; echo mine > burrow/kernel/notes.txt")
        .succeeds();
    shell(folder.path(), "burrow run old").has_status(125).stderr_has("run `burrow upgrade`");
    upgrade(&old.join("src")).succeeds().stderr_has("now has");
    upgrade(&old).succeeds().stderr_has("already has");
    shell(folder.path(), "diff -r fresh/burrow old/burrow")
        .stdout_is("Only in old/burrow/kernel: notes.txt\n");
    shell(folder.path(), "burrow run old --timeout 120").succeeds().stdout_is(HELLO);
}

#[test]
fn an_edited_kernel_is_left_alone_and_the_remedy_works() {
    let folder = packages();
    // In the second, the user has made a file of a name that the new kernel has too.
    for (package, file) in
        [("fresh", "kernel/src/sched/run/steal.rs"), ("old", "kernel/src/signal.rs")]
    {
        let package = folder.path().join(package);
        fs::write(package.join("burrow").join(file), "// my work").unwrap();
        shell(&package, "cp -r burrow before").succeeds();
        let refusal = upgrade(&package);
        refusal.has_status(2).stderr_has(&format!("is:\n    burrow/{file}\nTo upgrade"));
        shell(&package, "diff -r burrow before").succeeds();
        shell(&package, refusal.stderr.split('`').nth(1).unwrap()).succeeds();
        upgrade(&package).succeeds();
        shell(&package, "diff -r burrow.old before; test -f burrow/kernel/src/lib.rs").succeeds();
    }
    upgrade(folder.path()).has_status(2).stderr_has("in no package");
}
