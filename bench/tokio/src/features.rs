//! The twins of `bench/burrow/features.rs` that tokio has something of its own for.

use std::{hint::black_box, sync::Arc};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UdpSocket},
    sync::RwLock,
};

use crate::together;

pub async fn rwlock(ops: usize) {
    let count = Arc::new(RwLock::new(0));
    let users = together(4, |_| {
        let count = count.clone();
        async move {
            for step in 0..ops / 4 {
                match step % 100 {
                    0 => *count.write().await += 1,
                    _ => _ = black_box(*count.read().await),
                }
            }
            0
        }
    });
    users.await;
    assert_eq!(*count.read().await, ops / 100);
}

pub async fn blocks(ops: usize, least: usize) {
    let zeros = together(2, |_| async move {
        let (mut kept, mut zeros) = (vec![Vec::new(); 16], 0);
        for step in 0..ops / 2 {
            kept[step % 16] = black_box(vec![0_u8; least + step * 7919 % (15 * least)]);
            zeros += usize::from(std::mem::replace(&mut kept[step % 16][0], 1) == 0);
        }
        zeros
    });
    assert_eq!(zeros.await, ops);
}

pub async fn tcp(kib: usize, host: &str) {
    let listener = TcpListener::bind("0.0.0.0:0").await.unwrap();
    let mut sender =
        TcpStream::connect((host, listener.local_addr().unwrap().port())).await.unwrap();
    let (mut receiver, _) = listener.accept().await.unwrap();
    let (mut buffer, mut total) = (vec![0; 32 << 10], 0);
    let chunk = buffer.clone();
    tokio::spawn(async move {
        for _ in 0..kib / 32 {
            sender.write_all(&chunk).await.unwrap();
        }
    });
    while let count @ 1.. = receiver.read(&mut buffer).await.unwrap() {
        total += count;
    }
    assert_eq!(total, kib / 32 * buffer.len());
}

pub async fn udp(trips: usize) {
    let bind = async || UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (near, far) = (bind().await, bind().await);
    near.connect(far.local_addr().unwrap()).await.unwrap();
    tokio::spawn(async move {
        let mut datagram = [0; 64];
        for _ in 0..trips {
            let (_, peer) = far.recv_from(&mut datagram).await.unwrap();
            far.send_to(&datagram, peer).await.unwrap();
        }
    });
    for _ in 0..trips {
        near.send(&[7; 64]).await.unwrap();
        assert_eq!(near.recv(&mut [0; 64]).await.unwrap(), 64);
    }
}
