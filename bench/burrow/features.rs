//! The workloads on what lies beside the scheduler: locks, contexts, panics, memory, disks and sockets.

use alloc::{format, sync::Arc, vec, vec::Vec};
use core::hint::black_box;

use burrow::io::{Read, Write};
use burrow::net::{TcpListener, TcpStream, UdpSocket};
use burrow::{
    context::Context,
    disk::Disk,
    go,
    sync::RwLock,
    time::{Duration, sleep},
};

use crate::{memory_in_use, together};

pub const LOOPBACK: &str = "127.0.0.1";
/// `burrow bench` sends back whatever goes there.
pub const MIRROR: &str = "10.0.2.2";

/// Four goroutines read a number, and add to it one time in a hundred.
pub fn rwlock(ops: usize) {
    let count = Arc::new(RwLock::new(0));
    let shared = count.clone();
    together(4, move |_| {
        for step in 0..ops / 4 {
            if step % 100 == 0 { *shared.write() += 1 } else { _ = black_box(*shared.read()) }
        }
        0
    });
    assert_eq!(*count.read(), ops / 100);
}

/// Four goroutines make children of one parent, with timeouts that never come, and cancel them.
pub fn contexts(ops: usize) {
    let (parent, _cancel) = Context::background().with_cancel();
    let is_cancelled = move |_: &usize| {
        let (child, cancel) = parent.with_timeout(Duration::from_secs(60));
        cancel.cancel();
        child.err().is_some()
    };
    assert_eq!(together(4, move |_| (0..ops / 4).filter(&is_cancelled).count()), ops);
}

pub fn recover(ops: usize) {
    #[inline(never)]
    fn descend(depth: usize) -> usize {
        if depth == 0 { panic!("planned") } else { black_box(descend(depth - 1)) + 1 }
    }
    assert_eq!(
        (0..ops).filter(|_| burrow::recover(|| descend(black_box(3))).is_err()).count(),
        ops
    );
}

/// Formats numbers in a scattered order, and sorts the texts.
pub fn strings(ops: usize) {
    let mut texts = Vec::from_iter((0..ops).map(|i| format!("item {} of {ops}", i * 7919 % ops)));
    texts.sort_unstable();
    assert!(texts[0].starts_with("item 0 "));
}

pub fn compare(ops: usize) {
    let (a, b) = (vec![7_u8; 4096], vec![7_u8; 4096]);
    assert_eq!((0..ops).filter(|_| black_box(&a) == black_box(&b)).count(), ops);
}

/// Lengths from 1 byte to 4 KiB, each power of two as often as the next.
fn length(step: usize) -> usize {
    let most = 1 << (step % 13);
    most - step % (most / 2 + 1)
}

pub fn copy(ops: usize) {
    let (from, mut to) = (vec![7_u8; 4096], vec![0; 4096]);
    (0..ops)
        .map(length)
        .for_each(|length| black_box(&mut to)[..length].copy_from_slice(&from[..length]));
    assert_eq!(to[2047], 7);
}

pub fn clear(ops: usize) {
    let mut bytes = vec![7_u8; 4096];
    (0..ops).map(length).for_each(|length| black_box(&mut bytes)[..length].fill(0));
    assert_eq!(bytes[2047], 0);
}

/// Two goroutines each keep their latest 16 blocks of zeros, of `least` to 16 times as many bytes.
pub fn blocks(ops: usize, least: usize) {
    let zeros = together(2, move |_| {
        let mut kept = vec![Vec::new(); 16];
        let is_zero = |&step: &usize| {
            let block = &mut kept[step % 16];
            *block = black_box(vec![0_u8; least + step * 7919 % (15 * least)]);
            core::mem::replace(&mut block[0], 1) == 0
        };
        (0..ops / 2).filter(is_zero).count()
    });
    assert_eq!(zeros, ops);
}

/// Reads so many blocks of 4 KiB in order, 64 at a time.
pub fn stream_disk(blocks: usize) {
    let (disk, mut buffer) = (Disk::open(0).unwrap(), vec![0; 64 * 4096]);
    for block in (0..blocks).step_by(64).map(|block| block % 4096) {
        disk.read_at(&mut buffer, block as u64 * 4096).unwrap();
        assert_eq!(buffer[..8], block.to_le_bytes());
    }
}

fn connect(host: &str) -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("0.0.0.0:0").unwrap();
    let client = TcpStream::connect((host, listener.local_addr().unwrap().port())).unwrap();
    (client, listener.accept().unwrap().0)
}

/// The memory of one end of a connection that has been used, and has then been idle for a second.
pub fn idle_connection_bytes() -> f64 {
    const PAIRS: usize = 1000;
    let before = memory_in_use();
    let _pairs = [(); PAIRS].map(|()| {
        let (mut client, mut server) = connect(LOOPBACK);
        client.write_all(b"hello").unwrap();
        server.read_exact(&mut [0; 5]).unwrap();
        (client, server)
    });
    sleep(Duration::from_secs(1));
    (memory_in_use() - before) / (2 * PAIRS) as f64
}

/// Sends so many KiB to itself by way of `host`, 32 at a time.
pub fn tcp(kib: usize, host: &str) {
    let (mut sender, mut receiver) = connect(host);
    let (mut buffer, mut total) = (vec![0; 32 << 10], 0);
    let chunk = buffer.clone();
    go(move || (0..kib / 32).for_each(|_| sender.write_all(&chunk).unwrap()));
    while let count @ 1.. = receiver.read(&mut buffer).unwrap() {
        total += count;
    }
    assert_eq!(total, kib / 32 * buffer.len());
}

/// A datagram goes over loopback and comes back.
pub fn udp(trips: usize) {
    let [near, far] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    near.connect(far.local_addr().unwrap()).unwrap();
    go(move || {
        let mut datagram = [0; 64];
        for _ in 0..trips {
            let (_, peer) = far.recv_from(&mut datagram).unwrap();
            far.send_to(&datagram, peer).unwrap();
        }
    });
    for _ in 0..trips {
        near.send(&[7; 64]).unwrap();
        assert_eq!(near.recv(&mut [0; 64]).unwrap(), 64);
    }
}
