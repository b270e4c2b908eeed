//! `cargo install`, from each kind of source, which is then deleted.

use std::{fs, path::Path, process::Command};

use burrow_tests::{Outcome, root};

use crate::{HELLO, awkward_folder, git};

/// Cargo, with one build folder for all installs, so that the dependencies are compiled once.
fn cargo(folder: &Path, arguments: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).args(arguments).env("CARGO_PROFILE_DEV_DEBUG", "0");
    cargo.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/install"));
    cargo
}

/// Installs into `folder/bin`.
fn install(folder: &Path, source: &[&str]) {
    let arguments = [&["install", "--locked", "--debug", "--force", "--root=."], source].concat();
    Outcome::of(&mut cargo(folder, &arguments)).succeeds();
}

fn installed(folder: &Path, arguments: &[&str]) -> Outcome {
    Outcome::of(Command::new(folder.join("bin/burrow")).current_dir(folder).args(arguments))
}

/// Copies the checkout as it is now, with its links as links, to `folder/clone`.
fn copy_checkout(folder: &Path) {
    let files = git(root(), &["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    let files = files.stdout.split_terminator('\0').filter(|file| root().join(file).exists());
    let clone = folder.join("clone");
    fs::create_dir(&clone).unwrap();
    let mut copy = Command::new("cp");
    Outcome::of(copy.current_dir(root()).args(["-P", "--parents"]).args(files).arg(clone))
        .succeeds();
}

/// Checks that the installed command carries the whole kernel, and makes a package that runs.
fn works_alone(folder: &Path) {
    installed(folder, &["new", "hello"]).succeeds();
    let mut diff = Command::new("diff");
    diff.args(["-r", "-x", "target"]).arg(root().join("kernel"));
    Outcome::of(diff.arg(folder.join("hello/burrow/kernel"))).succeeds();
    installed(folder, &["run", "hello", "--timeout=120"]).succeeds().stdout_is(HELLO);
    installed(folder, &["run", "missing"]).has_status(2).stderr_has("tour");
}

/// They take turns in the build folder, so as separate tests they would only hold up others.
#[test]
#[ignore = "slow: it builds the command. CI runs it"]
fn the_command_installs_from_every_source() {
    from_a_git_url();
    from_a_crate();
    from_a_clone_whose_files_come_and_change();
}

fn from_a_git_url() {
    let folder = awkward_folder();
    let clone = folder.path().join("clone");
    copy_checkout(folder.path());
    crate::commit_all(&clone);
    install(folder.path(), &["--git", &format!("file://{}", clone.display()), "burrow-cli"]);
    fs::remove_dir_all(clone).unwrap();
    works_alone(folder.path());
    installed(folder.path(), &["test", "hello"]).succeeds().stdout_has("ok. 1 passed");
    installed(folder.path(), &["run", "hello/src/main.rs", "--timeout=120"]).stdout_is(HELLO);
}

fn from_a_crate() {
    let folder = awkward_folder();
    let name = concat!("burrow-cli-", env!("CARGO_PKG_VERSION"));
    let mut package = cargo(root(), &["package", "-pburrow-cli", "--allow-dirty", "--no-verify"]);
    Outcome::of(package.arg("--target-dir").arg(folder.path())).succeeds();
    // Without new dates, cargo would take an earlier run's build for this one's.
    let mut tar = Command::new("tar");
    Outcome::of(tar.current_dir(&folder).args(["-xmf", &format!("package/{name}.crate")]))
        .succeeds();
    install(folder.path(), &["--path", name]);
    fs::remove_dir_all(folder.path().join(name)).unwrap();
    works_alone(folder.path());
}

fn from_a_clone_whose_files_come_and_change() {
    let folder = awkward_folder();
    copy_checkout(folder.path());
    let install = || install(folder.path(), &["--path", "clone/boot"]);
    install();
    for text in ["new", "changed"] {
        fs::write(folder.path().join("clone/kernel/src/sched/notes.txt"), text).unwrap();
        install();
        installed(folder.path(), &["new", text]).succeeds();
        let copy = folder.path().join(text).join("burrow/kernel/src/sched/notes.txt");
        assert_eq!(fs::read_to_string(copy).unwrap(), text);
    }
}

#[test]
fn the_script_asks_homebrew_for_qemu_where_there_is_no_other_manager() {
    let bin = awkward_folder();
    let tools = "for tool in bash cc dirname env id sed; do ln -s $(command -v $tool); done";
    let brew = r"printf '#!/bin/sh\necho brew got $*; exit 1' >brew; chmod +x brew";
    crate::shell(bin.path(), &format!("{tools}; {brew}")).succeeds();
    let mut script = Command::new(root().join("run-qemu.sh"));
    Outcome::of(script.current_dir(&bin).env("PATH", "."))
        .has_status(125)
        .stderr_has("brew got install qemu\n");
}
