//! `disk::Disk`, judged by the files that the host sees.

use std::{fs, process::Command};

use burrow_tests::{Outcome, Run, Session, example, guest};
use tempfile::NamedTempFile;

fn disk_of(bytes: u64) -> NamedTempFile {
    let file = NamedTempFile::with_prefix("a disk, ").unwrap();
    file.as_file().set_len(bytes).unwrap();
    file
}

fn check(name: &str) -> Run {
    guest("io").arg(name)
}

/// Attaches disk 0 by hand, to give it options that `--disk` has not.
fn with_drive(run: Run, options: &str) -> Run {
    run.qemu_args([
        "-drive",
        &format!("if=none,id=own,werror=report,{options}"),
        "-device",
        "virtio-blk-pci,drive=own,serial=burrow0",
    ])
}

/// A disk on which `event` fails with EIO.
fn with_fault(run: Run, disk: &NamedTempFile, event: &str) -> Run {
    let path = disk.path().to_str().unwrap().replace(',', ",,");
    let options = format!(
        "format=raw,file.driver=blkdebug,file.image.filename={path},\
         file.inject-error.0.errno=5,file.inject-error.0.event={event}"
    );
    with_drive(run, &options)
}

/// See `pci::init`. A program that uses no device shows what happens before other cores start.
#[test]
fn starting_a_disk_moves_no_registers() {
    let moves = |run: Run| {
        let disk = disk_of(4 << 20);
        let outcome = run.disk(&disk).qemu_args(["-trace", "pci_update_mappings_*"]).run();
        outcome.succeeds().stderr.matches("pci_update_mappings_").count()
    };
    let at_boot = moves(example("hello"));
    assert_ne!(at_boot, 0);
    assert_eq!(moves(check("anywhere")), at_boot);
}

#[test]
fn a_transfer_may_use_any_kind_of_memory() {
    let disk = disk_of(4 << 20);
    check("anywhere").disk(&disk).run().succeeds();
}

#[test]
fn a_disk_written_by_many_goroutines_reads_back_the_same_on_the_host() {
    for run in [check("crowd").cpus(1), check("crowd").uefi()] {
        let disk = disk_of(1 << 20);
        run.disk(&disk).run().succeeds();
        let expected = (0..1 << 20).map(|offset| (offset % 251) as u8);
        assert!(fs::read(&disk).unwrap().into_iter().eq(expected));
    }
}

#[test]
fn a_write_to_part_of_a_sector_undoes_no_other() {
    check("whole-and-part").disk(disk_of(512).path()).run().succeeds();
}

#[test]
fn flushed_data_survives_a_killed_qemu() {
    let disk = disk_of(4096);
    let mut session = Session::start(check("flush").disk(&disk).command());
    session.wait_for("flushed");
    session.signal_qemu(libc::SIGKILL);
    session.finish().has_status(125);
    assert_eq!(&fs::read(&disk).unwrap()[510..514], b"kept");
}

/// A kill leaves the host's page cache whole, so the test above would pass with no flush at all.
#[test]
fn a_flush_reaches_the_hosts_disk() {
    with_fault(check("flush"), &disk_of(4096), "flush_to_disk,file.inject-error.0.iotype=flush")
        .run()
        .has_status(1)
        .stderr_has("cannot flush the disk: the device reported an I/O error");
}

#[test]
fn access_past_the_end_is_refused_whole() {
    let disk = disk_of(1024);
    check("limits")
        .disk(&disk)
        .run()
        .succeeds()
        .stdout_is("cannot write 2 bytes at 1023: the disk has 1024 bytes\n");
    assert_eq!(fs::read(&disk).unwrap(), [&[0; 1023][..], b"z"].concat());
}

#[test]
fn disks_are_numbered_as_given_and_no_other_is_taken_for_one() {
    let (first, second) = (disk_of(1024), disk_of(512));
    check("open")
        .qemu_args(["-drive", "if=none,id=other,driver=null-co"])
        .qemu_args(["-device", "virtio-blk-pci,drive=other"])
        .disk(&first)
        .disk(&second)
        .run()
        .succeeds()
        .stdout_is("1024\n512\nNotFound: there is no disk 2: attach one with --disk FILE\n");
    check("open").run().stdout_has("NotFound: there is no disk 0");
}

fn behind_a_root_port() -> Run {
    check("open")
        .qemu_args(["-device", "pcie-root-port,id=bridge"])
        .qemu_args(["-drive", "if=none,id=own,driver=null-co,size=1024"])
        .qemu_args(["-device", "virtio-blk-pci,drive=own,serial=burrow0,bus=bridge"])
}

#[test]
fn a_disk_works_behind_a_root_port() {
    behind_a_root_port().run().succeeds().stdout_has("1024\n");
}

#[test]
fn a_disk_that_can_get_no_address_says_why() {
    // This firmware numbers the buses, and gives out no addresses.
    let outcome = behind_a_root_port().qemu_args(["-bios", "qboot.rom"]).run();
    outcome.succeeds().stdout_has("the firmware has given it no address");
}

#[test]
fn what_is_not_a_raw_disk_is_refused_and_the_remedy_works() {
    let qcow2 = [&b"QFI\xfb"[..], &[0; 1020]].concat();
    let text = "a line of 16 by\n".repeat(64).into_bytes();
    for (contents, cause, mended_size) in [
        (qcow2, "is a qcow2 image", None),
        (text, "is a text file", Some(1536)),
        (vec![1; 1000], "has 1000 bytes", Some(1024)),
    ] {
        let disk = disk_of(0);
        fs::write(&disk, &contents).unwrap();
        let refusal = check("open").disk(&disk).run();
        refusal.has_status(2).stderr_has(cause);
        if let Some(size) = mended_size {
            let remedy = refusal.stderr.rsplit('`').nth(1).unwrap();
            Outcome::of(Command::new("sh").args(["-c", remedy])).succeeds();
            check("open").disk(&disk).run().stdout_has(&format!("{size}\n"));
        }
        assert!(fs::read(&disk).unwrap().starts_with(&contents));
    }
}

#[test]
fn a_device_error_fails_only_that_request() {
    with_fault(check("faults"), &disk_of(8192), "read_aio,file.inject-error.0.sector=8")
        .run()
        .succeeds()
        .stdout_is(
            "Other: cannot read 10 bytes at 4096: the device reported an I/O error\n\
             Other: cannot write 512 bytes at 4096: the device reported an I/O error\nok\nok\n",
        );
}

#[test]
fn a_read_only_disk_refuses_writes() {
    with_drive(check("faults"), "driver=null-co,readonly=on")
        .run()
        .succeeds()
        .stdout_has("PermissionDenied: cannot write 1 bytes at 0: the disk is read-only\nok\n");
}

#[test]
fn a_request_hands_off_its_p() {
    check("hand-off")
        .cpus(1)
        .env("GODEBUG", "asyncpreemptoff=1")
        .disk(disk_of(512).path())
        .run()
        .succeeds();
}
