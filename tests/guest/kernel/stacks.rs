//! Stacks grow, and what the scavenger does to them cannot be seen.

use super::support::*;
use alloc::vec::Vec;
use burrow::runtime::{gc, mem_stats, syscall};
use burrow::sync::WaitGroup;
use burrow::time::sleep;
use burrow::{Builder, SpawnError, chan, go, scope, select};
use core::hint::black_box;
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};

#[burrow::test]
fn a_stack_grows_to_its_limit() {
    go(|| descend(230 * KIB, &mut || {})).join();
    for limit in [16 * KIB, 300 * KIB + 1, 5 * MIB] {
        let builder = Builder::new().stack_limit(limit);
        builder.go(move || descend(limit * 3 / 4, &mut || {})).unwrap().join();
    }
}

#[burrow::test]
fn a_large_frame_is_paged_in() {
    let sum = go(|| {
        let mut frame = [1_u8; 200 * KIB];
        black_box(&mut frame).iter().map(|&byte| usize::from(byte)).sum::<usize>()
    });
    assert_eq!(sum.join(), 200 * KIB);
}

#[burrow::test]
fn a_stack_limit_must_be_in_range() {
    let start = |limit| Builder::new().stack_limit(limit).go(|| 7).map(|started| started.join());
    for limit in [0, (1 << 30) + 1, usize::MAX] {
        assert_eq!(start(limit), Err(SpawnError::InvalidStackLimit(limit)));
    }
    for limit in [1, 4096, 1 << 30] {
        assert_eq!(start(limit), Ok(7));
    }
}

#[burrow::test]
fn trimming_keeps_live_frames() {
    in_parallel(8, |me| {
        descend(200 * KIB, &mut || {});
        descend(me * 5 * KIB, &mut || {
            if me % 2 == 0 {
                gc()
            } else {
                syscall(|| sleep(ms(2)))
            }
            descend(100 * KIB, &mut gc);
        });
    });
}

/// Runs the scavenger until `count` goroutines have lost the last page of their stacks.
fn freeze(count: usize, stacks_before: usize) {
    sleep_until(|| {
        gc();
        mem_stats().stacks < stacks_before + count * 4096 / 4
    });
}

#[burrow::test]
fn frozen_stacks_can_be_borrowed_from() {
    const LENDERS: usize = 64;
    gc();
    let stacks = mem_stats().stacks;
    let lent = WaitGroup::new();
    let gates = [(); 3].map(|()| chan::bounded::<()>(0));
    lent.add(LENDERS);
    let lend = |lender: usize| {
        let mut numbers = [lender; 16];
        scope(|s| {
            s.go(|| {
                lent.done();
                for (round, (_, opened)) in gates.iter().enumerate() {
                    opened.recv().unwrap_err();
                    assert_eq!(*black_box(&numbers), [lender + round; 16]);
                    numbers.iter_mut().for_each(|number| *number += 1);
                    lent.done();
                }
            });
        });
        assert_eq!(numbers, [lender + 3; 16]);
    };
    scope(|s| {
        s.go(|| in_parallel(LENDERS, lend));
        lent.wait();
        for (gate, _) in &gates {
            freeze(2 * LENDERS, stacks);
            lent.add(LENDERS);
            gate.close();
            lent.wait();
        }
    });
}

/// What a goroutine waits with is on its stack, where the other side reads and writes it.
#[burrow::test]
fn frozen_goroutines_get_their_messages() {
    const EACH: usize = 32;
    gc();
    let stacks = mem_stats().stacks;
    let ((to_them, from_us), (to_us, from_them)) = (chan::bounded(0), chan::bounded(0));
    let (started, (_idle, never)) = (WaitGroup::new(), chan::bounded::<()>(0));
    started.add(3 * EACH);
    let wait = |me: usize| {
        started.done();
        match me % 3 {
            0 => to_us.send([me; 8]).map(|()| [0; 8]).unwrap(),
            1 => from_us.recv_timeout(FOR_EVER).unwrap(),
            _ => select! {
                recv(never) -> _ => unreachable!(),
                recv(from_us) -> message => message.unwrap(),
            },
        }
    };
    scope(|s| {
        let waiters = s.go(|| in_parallel(3 * EACH, wait));
        started.wait();
        freeze(3 * EACH, stacks);
        let mut heard: Vec<_> = from_them.iter().take(EACH).collect();
        heard.sort();
        assert!(heard.into_iter().eq((0..EACH).map(|index| [3 * index; 8])));
        (1..=2 * EACH).for_each(|index| to_them.send([index; 8]).unwrap());
        let mut told = waiters.join();
        told.sort();
        assert!(told.into_iter().skip(EACH).eq((1..=2 * EACH).map(|index| [index; 8])));
    });
}

/// A write through a stale TLB entry, or to a page that has been copied, would be lost.
#[burrow::test]
fn borrowers_race_with_freezing() {
    let lender = go(|| {
        let (count, passes) = (AtomicU64::new(0), AtomicU64::new(0));
        let added = in_parallel(3, |me| {
            let mut added = 0;
            while passes.load(SeqCst) < 30 {
                count.fetch_add(1, SeqCst);
                added += 1;
                if me == 0 {
                    gc();
                    passes.fetch_add(1, SeqCst);
                } else if added % 1000 == 0 {
                    burrow::runtime::gosched();
                }
            }
            added
        });
        assert_eq!(count.into_inner(), added.iter().sum());
    });
    lender.join();
}
