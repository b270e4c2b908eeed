//! Images from `burrow build`, in a plain QEMU.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    path::Path,
    process::Command,
};

use burrow_tests::{Image, Outcome, Session, burrow, free_port, root};

use crate::{awkward_folder, case, documented, shell};

const PROGRAM: &str = "tests/guest/command.rs";

#[test]
fn plain_qemu_boots_a_bios_image() {
    boot_in_plain_qemu(&documented("deploying.md", "-o bios.img"));
}

#[test]
fn plain_qemu_boots_a_uefi_image() {
    let files = [
        "/usr/share/ovmf/OVMF.fd",
        "/usr/share/edk2/ovmf/OVMF_CODE.fd",
        "/usr/share/edk2/x64/OVMF.4m.fd",
    ];
    let ovmf = files.into_iter().find(|file| Path::new(file).exists()).expect("OVMF is installed");
    boot_in_plain_qemu(&documented("deploying.md", "-o uefi.img").replace(files[0], ovmf));
}

fn boot_in_plain_qemu(script: &str) {
    let folder = awkward_folder();
    fs::copy(root().join("tests/guest/command.rs"), folder.path().join("hello.rs")).unwrap();
    shell(folder.path(), script)
        .has_status(33)
        .stdout_has(r#"["hello", "echo"]"#)
        .stdout_has("NAME=world")
        .never_says("\u{fffd}");
}

#[test]
fn the_documented_service_keeps_its_data_from_one_board_to_the_other() {
    let folder = awkward_folder();
    shell(folder.path(), &documented("deploying.md", "-o kv.elf")).succeeds();
    let boards = [
        ("-M q35", "", "SET word kept", "+OK"),
        ("-M microvm", "", "GET word", "$4"),
        ("-M microvm", "-global virtio-mmio.force-legacy=off", "DEL word", ":1"),
    ];
    for (board, extra, request, reply) in boards {
        let port = free_port();
        let line = documented("deploying.md", board).replace(":6379-", &format!(":{port}-"));
        let mut qemu = Command::new("sh");
        qemu.arg("-c").arg(format!("exec timeout 120 {} {extra}", line.trim()));
        qemu.current_dir(&folder);
        let mut service = Session::start(qemu);
        service.wait_for(" keys");
        let mut client = TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(client, "{request}\r\n").unwrap();
        assert_eq!(BufReader::new(client).lines().next().unwrap().unwrap(), reply);
        service.signal(libc::SIGTERM);
        service.finish();
    }
}

#[test]
fn microvm_is_switched_off_and_names_a_missing_device() {
    let image = Image::build("tests/guest/kernel_cases.rs", ["--elf", "--", "reports::date"]);
    let mut plain = Command::new("timeout");
    plain.args("120 qemu-system-x86_64 -M microvm -display none -serial none -kernel".split(' '));
    Outcome::of(plain.arg(image.path())).succeeds();
    for (option, missing) in [("pit=off", "nor a PIT"), ("rtc=off", "no calendar")] {
        let outcome = Outcome::of(image.qemu().args(["-M", &format!("microvm,{option}")]));
        outcome.has_status(35).stdout_has(missing);
    }
}

fn symbolize(image: &Path, log: &str) -> Outcome {
    let folder = awkward_folder();
    fs::write(folder.path().join("log"), log).unwrap();
    Outcome::of(burrow().arg("symbolize").arg(image).arg(folder.path().join("log")))
}

#[test]
fn a_deployed_report_decodes_to_what_run_shows() {
    let shown = case("panic").run().stderr;
    let (expected, _) = shown.split_once("cpu time").unwrap();
    assert!(expected.contains("main::main(...)"), "{expected}");
    for words in [&["--elf", "--", "panic"][..], &["--", "panic"]] {
        let image = Image::build(PROGRAM, words.iter().copied());
        let log = Outcome::of(&mut image.qemu()).stdout;
        assert!(!log.contains("main::main"), "{log}");
        // As saved, as pasted from a terminal, and as a logger keeps it.
        for log in [log.clone(), log.replace('\t', "        ").replace('\n', "\r\n")] {
            let decoded = symbolize(image.path(), &log);
            decoded.succeeds().stdout_has(expected.split_once("main::main").unwrap().1);
        }
        symbolize(image.path(), &log).stdout_has(expected).never_says("burrow symbolize");
        let logged = log.replace('\n', "\nJan 02 host kv[7]: ");
        symbolize(image.path(), &logged).succeeds().stdout_has("main::main(...)");
    }
}

#[test]
fn a_report_from_other_code_is_not_decoded() {
    let log = Outcome::of(&mut Image::build(PROGRAM, ["--elf", "--", "panic"]).qemu()).stdout;
    let other = Image::build("hello", ["--elf"]);
    symbolize(other.path(), &log).has_status(1).stdout_is(&log).stderr_has("which is not");
    symbolize(&root().join("README.md"), &log).has_status(2).stderr_has("no whole image");
}
