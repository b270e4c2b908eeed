//! The allocator. For a guest with little memory, since some checks fill it.

use super::support::*;
use alloc::alloc::{Layout, alloc, dealloc};
use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;
use burrow::runtime::{MemStats, gc, mem_stats};
use burrow::{Builder, SpawnError, chan};
use core::hint::black_box;

#[burrow::test]
fn blocks_are_aligned_and_apart() {
    let sizes = [1, 16, 17, 256, 257, 513, 2016, 2017, 4095, 4096, 4097, 32 * KIB, 32 * KIB + 1];
    let aligns = (0..=21).map(|power| 1 << power);
    let layouts = aligns.flat_map(|align| sizes.map(|size| Layout::from_size_align(size, align)));
    // SAFETY: no size is 0.
    let allocate = |layout| (black_box(unsafe { alloc(layout) }), layout);
    for layouts in layouts.flatten().collect::<Vec<_>>().chunks(sizes.len()) {
        let mut blocks: Vec<_> = layouts.repeat(2).into_iter().map(allocate).collect();
        blocks.sort_by_key(|&(block, _)| block);
        let mut end = 1;
        for (block, layout) in blocks {
            assert!(block.addr() >= end && block.addr() % layout.align() == 0, "{layout:?}");
            end = block.addr() + layout.size();
            // SAFETY: it was allocated so.
            unsafe {
                block.write_bytes(0xff, layout.size());
                dealloc(black_box(block), layout);
            }
        }
    }
}

#[burrow::test]
fn blocks_survive_preemption_and_change_cores() {
    let (sender, receiver) = chan::bounded::<Vec<usize>>(64);
    let check = |block: Vec<usize>| assert!(block.iter().all(|&word| word == block[0]));
    in_parallel(8, |me| {
        let mut kept = VecDeque::new();
        for round in 0..3000 {
            let words = 1 + round * 7919 % [8, 250, 8, 40, 250, 6000][round % 61 % 6] / (1 + me);
            let mut block = vec![me << 32 | round; words];
            block.resize(words + round % 3 * 5, block[0]);
            kept.push_back(block);
            if kept.len() > 20 {
                _ = sender.try_send(kept.pop_front().unwrap());
                receiver.try_iter().take(round % 3).for_each(check);
            }
        }
        kept.into_iter().for_each(check);
    });
}

fn fill_and_check(size: usize) {
    let mut block = Vec::<usize>::with_capacity(size / size_of::<usize>());
    let pages = black_box(block.spare_capacity_mut()).iter_mut().step_by(4096 / size_of::<usize>());
    let written: Vec<_> = pages.zip(0..).map(|(word, page)| &*word.write(page)).collect();
    assert!(black_box(written).into_iter().copied().eq(0..size.div_ceil(4096)));
}

#[burrow::test]
fn one_block_can_be_most_of_ram() {
    // More than once, since each must give back its addresses and page tables too.
    (0..3).for_each(|_| fill_and_check(mem_stats().total / 10 * 8));
}

#[burrow::test]
fn also_when_free_memory_is_in_pieces() {
    gc();
    let mut pages: Vec<Vec<u8>> = Vec::with_capacity(mem_stats().free / 4096 * 95 / 100);
    pages.resize_with(pages.capacity(), || black_box(Vec::with_capacity(4096)));
    let kept: Vec<_> = pages.into_iter().step_by(16).collect();
    fill_and_check(mem_stats().total / 10 * 7);
    // The other two sources need more than a page in a row, too.
    let medium: Vec<_> = (0..100).map(|index| vec![index; 20_000]).collect();
    assert!(medium.iter().zip(0_u8..).all(|(block, index)| block[19_999] == index));
    black_box(kept);
}

#[burrow::test]
fn a_block_grows_and_shrinks_with_no_room_for_a_copy() {
    let words = mem_stats().total / size_of::<usize>() / 10;
    let mut block = Vec::from_iter(0..words);
    for tenths in [3, 6, 8, 7, 8, 1] {
        block.reserve_exact((tenths * words).saturating_sub(block.len()));
        block.extend(block.len()..tenths * words);
        block.truncate(tenths * words);
        black_box(&mut block).shrink_to_fit();
        assert!(block.iter().copied().step_by(97).eq((0..tenths * words).step_by(97)));
    }
    fill_and_check(mem_stats().total / 10 * 7);
}

/// A page that another core still had in its TLB would show old words.
#[burrow::test]
fn resized_blocks_keep_their_contents_on_every_core() {
    in_parallel(4, |me| {
        let mut block = Vec::new();
        for round in 0..60 {
            let len = 20_000 + (round * 7919 + me * 3571) % 50_000;
            block.reserve_exact(len.saturating_sub(block.len()));
            block.resize(len, 0);
            block.shrink_to_fit();
            block.iter_mut().step_by(256).for_each(|word| *word = round);
            burrow::runtime::gosched();
            assert!(black_box(&block).iter().step_by(256).all(|&word| word == round));
        }
    });
}

#[burrow::test]
fn a_panic_may_use_the_reserve() {
    let outcome = burrow::recover(|| {
        let mut all = Vec::with_capacity(mem_stats().total / 1000);
        loop {
            let mut block = Vec::<u8>::new();
            black_box(&mut block).try_reserve_exact(2000).expect("no room");
            all.push(block);
        }
    });
    assert!(outcome.unwrap_err().message().starts_with("no room"));
}

#[burrow::test]
fn a_block_too_large_is_refused() {
    for size in [mem_stats().total, 1 << 44, isize::MAX as usize] {
        let mut block = Vec::<u8>::new();
        assert!(black_box(&mut block).try_reserve_exact(size).is_err(), "{size} bytes");
    }
}

#[burrow::test]
fn running_short_scavenges_first() {
    let half = mem_stats().total / 2;
    let deep = move || Builder::new().stack_limit(2 * half);
    let run = move || {
        // This stack keeps these pages, and the heap needs them.
        descend(half, &mut || {});
        fill_and_check(half);
        // Now a stack needs the pages of another.
        descend(half, &mut || {});
        deep().go(move || descend(half, &mut || {})).unwrap().join();
    };
    deep().go(run).unwrap().join();
}

#[burrow::test]
fn builder_reports_the_end_of_memory() {
    gc();
    let ballast = black_box(Vec::<u8>::with_capacity(mem_stats().free - 12 * MIB));
    let (gate, opened) = chan::bounded::<()>(0);
    let errors = in_parallel(4, |_| {
        loop {
            let opened = opened.clone();
            if let Err(error) = Builder::new().go(move || opened.recv()) {
                break error;
            }
        }
    });
    assert_eq!(errors, [SpawnError::OutOfMemory; 4]);
    drop((ballast, gate));
    assert_eq!(Builder::new().go(|| 7).unwrap().join(), 7);
}

#[burrow::test]
fn mem_stats_adds_up() {
    let read = || {
        let stats @ MemStats { total, in_use, free, heap, stacks, page_tables, kernel, .. } =
            mem_stats();
        assert_eq!((in_use + free, heap + stacks + page_tables + kernel), (total, in_use));
        stats
    };
    let about = |grown: usize, size: usize| (size..size + size / 4).contains(&grown);
    gc();
    let before = read();
    let block = black_box(Vec::<u8>::with_capacity(8 * MIB));
    let mut during = before;
    descend(4 * MIB, &mut || during = read());
    drop(block);
    assert!(about(during.heap - before.heap, 8 * MIB), "{before:?}\n{during:?}");
    assert!(about(during.stacks - before.stacks, 4 * MIB), "{before:?}\n{during:?}");
    assert!(during.page_tables > before.page_tables, "{before:?}\n{during:?}");
    // `kernel` is what the others leave, so a page that none of them counted would show here.
    assert_eq!((during.total, during.kernel), (before.total, before.kernel));
}

/// They are checked a byte at a time, in ways that the compiler cannot turn into calls of themselves.
#[burrow::test]
fn the_memory_functions_are_right_at_every_length_and_overlap() {
    use core::{array, cmp::Ordering, hint::black_box};
    let numbered: [u8; 1200] = array::from_fn(|at| (at % 251) as u8);
    let is = |bytes: &[u8], expected: &dyn Fn(usize) -> u8| {
        bytes.iter().enumerate().all(|(at, &byte)| byte == black_box(expected(at)))
    };
    for len in (0..140).chain([255, 256, 257, 511, 600]).map(black_box) {
        for (from, to) in [(3, 4), (4, 3), (5, 5), (1, 70), (70, 1), (0, 600)] {
            let mut bytes = numbered;
            bytes.copy_within(from..from + len, black_box(to));
            let source = |at| if (to..to + len).contains(&at) { at - to + from } else { at };
            assert!(is(&bytes, &|at| numbered[source(at)]), "{len} bytes from {from} to {to}");
        }
        let mut bytes = [0; 1200];
        bytes[3..3 + len].copy_from_slice(&numbered[..len]);
        bytes[603..603 + len.min(590)].fill(black_box(0xfe));
        assert!(is(&bytes, &|at| match at {
            _ if (3..3 + len).contains(&at) => numbered[at - 3],
            _ if (603..603 + len.min(590)).contains(&at) => 0xfe,
            _ => 0,
        }));

        let (same, mut other) = (&numbered[..len], numbered);
        other[len] ^= 1;
        assert!(same == black_box(&other[..len]) && same.cmp(&other[..len]) == Ordering::Equal);
        for at in 0..len {
            // A later byte that is lower must not count.
            (other[at], other[at + 1]) = (255, 0);
            assert!(
                [same != &other[..len], same < &other[..len], black_box(&other[..len]) > same]
                    == [true; 3],
                "{at} of {len}"
            );
            other = numbered;
        }
    }
}
