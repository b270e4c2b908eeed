//! Disks and standard input. The first argument chooses the check.
#![no_std]
#![no_main]
extern crate alloc;

use alloc::{string::String, vec, vec::Vec};
use burrow::disk::Disk;
use burrow::io::{self, ErrorKind, Read};
use burrow::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use burrow::{chan, env, go, println, runtime, scope};

/// What the tests expect at `offset` of a disk.
fn pattern(offset: usize) -> u8 {
    (offset % 251) as u8
}

#[burrow::main]
fn main() -> io::Result<()> {
    match env::args().nth(1).unwrap().as_str() {
        "crowd" => crowd(),
        "whole-and-part" => whole_and_part(),
        "anywhere" => anywhere(),
        "flush" => flush(),
        "limits" => limits(),
        "faults" => faults(),
        "open" => open(),
        "hand-off" => hand_off(),
        "lines" => lines(),
        "bytes" => bytes(),
        "meanwhile" => meanwhile(),
        "deadlock" => deadlock(),
        other => panic!("no check {other}"),
    }
}

/// Fills the disk in pieces of odd sizes, all at once, so that neighbours share sectors.
fn crowd() -> io::Result<()> {
    let disk = &Disk::open(0)?;
    let expected: &Vec<u8> = &(0..disk.len() as usize).map(pattern).collect();
    let mut sizes = [1, 7, 100, 511, 3, 512, 513, 30, 2000].into_iter().cycle();
    let large = expected.len() / 4 + 1;
    scope(|s| {
        let mut start = 0;
        while start < expected.len() {
            let size = if start < large { sizes.next().unwrap() } else { expected.len() - start };
            s.go(move || disk.write_at(&expected[start..][..size], start as u64).unwrap());
            start += size;
        }
    });
    let mut actual = vec![0; expected.len() - 3];
    disk.read_at(&mut actual, 1)?;
    assert!(actual == expected[1..expected.len() - 2]);
    assert!(runtime::stats().threads_created < 100, "only requests in flight hold an M");
    disk.flush()
}

/// A device is lent a plain heap block, but gets a copy of a stack, and of a block that has grown.
fn anywhere() -> io::Result<()> {
    let disk = Disk::open(0)?;
    let (mut plain, mut grown) = (vec![0; 3 << 20], vec![0; 1 << 20]);
    grown.resize(plain.len(), 0);
    let mut places = [&mut plain[..], &mut grown[..], &mut [0; 8192][..]];
    for (round, (from, to)) in [(0, 1), (1, 0), (0, 2), (2, 0)].into_iter().enumerate() {
        let [from, to] = places.get_disjoint_mut([from, to]).unwrap();
        let length = from.len().min(to.len());
        from.iter_mut().zip(round..).for_each(|(byte, offset)| *byte = pattern(offset));
        disk.write_at(&from[..length], 512)?;
        disk.read_at(&mut to[..length], 512)?;
        assert!(from[..length] == to[..length]);
    }
    Ok(())
}

/// A write to part of a sector must not undo a write to all of it.
fn whole_and_part() -> io::Result<()> {
    let disk = Disk::open(0)?;
    for round in 1..=200 {
        scope(|s| {
            s.go(|| disk.write_at(&[0], 0).unwrap());
            s.go(|| disk.write_at(&[round; 512], 0).unwrap());
        });
        let mut rest = [0; 511];
        disk.read_at(&mut rest, 1)?;
        assert_eq!(rest, [round; 511]);
    }
    Ok(())
}

fn flush() -> io::Result<()> {
    let disk = Disk::open(0)?;
    disk.write_at(b"kept", 510)?;
    disk.flush()?;
    println!("flushed");
    loop {
        burrow::time::sleep(burrow::time::Duration::from_secs(1));
    }
}

fn limits() -> io::Result<()> {
    let disk = Disk::open(0)?;
    let end = disk.len();
    disk.write_at(b"z", end - 1)?;
    disk.write_at(b"", end)?;
    disk.read_at(&mut [], end)?;
    for offset in [end - 1, end, end + 1, u64::MAX - 1, u64::MAX] {
        assert_eq!(disk.write_at(b"no", offset).unwrap_err().kind(), ErrorKind::InvalidInput);
        assert_eq!(disk.read_at(&mut [0; 2], offset).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
    println!("{}", disk.write_at(b"no", end - 1).unwrap_err());
    Ok(())
}

fn faults() -> io::Result<()> {
    let disk = Disk::open(0)?;
    let show = |result: io::Result<()>| match result {
        Ok(()) => println!("ok"),
        Err(error) => println!("{:?}: {error}", error.kind()),
    };
    // More failures than there is room for requests, in case one keeps its place.
    (0..40).for_each(|_| _ = disk.write_at(b"x", 4096));
    show(disk.read_at(&mut [0; 10], 4096));
    show(disk.write_at(&[1; 512], 4096));
    show(disk.write_at(b"x", 0));
    show(disk.read_at(&mut [0; 10], 0));
    Ok(())
}

fn open() -> io::Result<()> {
    let opened = [0, 1, 2].map(|index| go(move || Disk::open(index)));
    for disk in opened {
        match disk.join() {
            Ok(disk) => println!("{}", disk.len()),
            Err(error) => println!("{:?}: {error}", error.kind()),
        }
    }
    Ok(())
}

/// With one P and no preemption, the other goroutine can run only by hand-off.
fn hand_off() -> io::Result<()> {
    static TURNS: AtomicUsize = AtomicUsize::new(0);
    let disk = Disk::open(0)?;
    go(|| {
        loop {
            TURNS.fetch_add(1, Relaxed);
            runtime::gosched();
        }
    });
    let before = runtime::stats();
    (0..20).try_for_each(|_| disk.read_at(&mut [0; 512], 0))?;
    let after = runtime::stats();
    assert_eq!(after.syscalls - before.syscalls, 20);
    assert_eq!(after.handoffs - before.handoffs, 20);
    assert!(TURNS.load(Relaxed) > 0);
    Ok(())
}

fn lines() -> io::Result<()> {
    println!("ready");
    for line in io::stdin().lines() {
        match line {
            Ok(line) => println!("{line:?}"),
            Err(error) => println!("{:?}", error.kind()),
        }
    }
    println!("end");
    Ok(())
}

/// The ways to read share one buffer.
fn bytes() -> io::Result<()> {
    let (mut line, mut two, mut rest) = (String::new(), [0; 2], Vec::new());
    io::stdin().read_line(&mut line)?;
    io::stdin().read_exact(&mut two)?;
    io::stdin().read_to_end(&mut rest)?;
    assert!(rest.iter().enumerate().all(|(index, &byte)| byte == index as u8));
    println!("{line:?} {two:?} {}", rest.len());
    assert_eq!(io::stdin().read_line(&mut line)?, 0);
    Ok(())
}

/// The test gives input only after it has seen the other goroutine's line.
fn meanwhile() -> io::Result<()> {
    static READING: AtomicBool = AtomicBool::new(false);
    go(|| {
        while !READING.load(Relaxed) {
            runtime::gosched();
        }
        println!("ready");
    });
    READING.store(true, Relaxed);
    println!("{}", io::stdin().lines().next().unwrap()?);
    Ok(())
}

fn deadlock() -> io::Result<()> {
    Disk::open(0)?.flush()?;
    io::stdin().read_line(&mut String::new())?;
    _ = chan::never::<()>().recv();
    Ok(())
}
