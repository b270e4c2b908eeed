//! The benchmark's workloads on tokio, in a Linux guest.
//!
//! The arguments are the size, which is usually 200,000, and then the workloads to run.

mod features;

use std::{
    env,
    fs::File,
    os::unix::fs::{FileExt, OpenOptionsExt},
    pin::Pin,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{
    sync::{Mutex, mpsc},
    task, time,
};

const MILLISECOND: Duration = Duration::from_millis(1);

#[tokio::main]
async fn main() {
    // Spawned, so that it runs on a worker like any other task.
    tokio::spawn(suite(env::args().skip(1).collect())).await.unwrap();
}

async fn suite(args: Vec<String>) {
    let n: usize = args[0].parse().expect("a size");
    for name in &args[1..] {
        match name.as_str() {
            "spawn" => per_op(name, n, || spawn(n)).await,
            "yield" => per_op(name, n, || take_turns(n)).await,
            "pingpong" => per_op(name, n, || pingpong(n)).await,
            "mpmc" => per_op(name, n, || mpmc(n)).await,
            "select" => per_op(name, n, || select_among_four(n)).await,
            "mutex" => per_op(name, 5 * n, || mutex(n)).await,
            "skynet" => per_op(name, (5 * n - 1) / 9, || skynet(n)).await,
            "timers" => per_op(name, n / 4, || timers(n)).await,
            "alloc" => per_op(name, n, || allocate(n)).await,
            "cpu" => per_op(name, 25 * n, || integrate(n)).await,
            "disk" => per_op(name, n / 100, || read_disk(n)).await,
            "rwlock" => per_op(name, n, || features::rwlock(n)).await,
            "alloc_medium" => per_op(name, n / 20, || features::blocks(n / 20, 2 << 10)).await,
            "alloc_large" => per_op(name, n / 500, || features::blocks(n / 500, 64 << 10)).await,
            "tcp" => per_op(name, n / 10, || features::tcp(n / 10, "127.0.0.1")).await,
            "tcp_card" => per_op(name, n / 25, || features::tcp(n / 25, "10.0.2.2")).await,
            "udp" => per_op(name, n / 100, || features::udp(n / 100)).await,
            _ => panic!("no workload is called {name}"),
        }
    }
}

/// Reports the median of three passes.
async fn per_op<F: Future>(name: &str, ops: usize, workload: impl Fn() -> F) {
    let mut passes = Vec::new();
    for _ in 0..3 {
        let start = Instant::now();
        workload().await;
        passes.push(start.elapsed());
    }
    passes.sort();
    println!("BENCH {name} {:.2} ns/op", passes[1].as_nanos() as f64 / ops as f64);
}

/// Runs `body` on `count` tasks, and adds up what they return.
async fn together<F>(count: usize, body: impl Fn(usize) -> F) -> usize
where
    F: Future<Output = usize> + Send + 'static,
{
    let tasks: Vec<_> = (0..count).map(|i| tokio::spawn(body(i))).collect();
    let mut total = 0;
    for task in tasks {
        total += task.await.unwrap();
    }
    total
}

fn sum_below(n: usize) -> usize {
    n * (n - 1) / 2
}

async fn spawn(n: usize) {
    assert_eq!(together(n, |i| async move { i }).await, sum_below(n));
}

async fn take_turns(n: usize) {
    let turns = together(100, |_| async move {
        let mut turns = 0;
        for _ in 0..n / 100 {
            task::yield_now().await;
            turns += 1;
        }
        turns
    });
    assert_eq!(turns.await, n);
}

async fn pingpong(n: usize) {
    // tokio has no rendezvous channel.
    let ((ping, mut pinged), (pong, mut ponged)) = (mpsc::channel(1), mpsc::channel(1));
    tokio::spawn(async move {
        while let Some(value) = pinged.recv().await {
            pong.send(value).await.unwrap();
        }
    });
    for i in 0..n {
        ping.send(i).await.unwrap();
        assert_eq!(ponged.recv().await, Some(i));
    }
}

async fn mpmc(n: usize) {
    let channel = async_channel::bounded(128);
    let total = together(8, |i| {
        let (sender, receiver) = channel.clone();
        async move {
            let mut total = 0;
            for value in 0..n / 4 {
                if i < 4 {
                    sender.send(value).await.unwrap();
                } else {
                    total += receiver.recv().await.unwrap();
                }
            }
            total
        }
    });
    assert_eq!(total.await, 4 * sum_below(n / 4));
}

async fn select_among_four(n: usize) {
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| {
        let (sender, receiver) = mpsc::channel(16);
        tokio::spawn(async move {
            for value in 0..n / 4 {
                sender.send(value).await.unwrap();
            }
        });
        receiver
    });
    let mut total = 0;
    for _ in 0..n {
        total += tokio::select! {
            Some(value) = a.recv() => value,
            Some(value) = b.recv() => value,
            Some(value) = c.recv() => value,
            Some(value) = d.recv() => value,
        };
    }
    assert_eq!(total, 4 * sum_below(n / 4));
}

async fn mutex(n: usize) {
    let count = Arc::new(Mutex::new(0));
    let contenders = together(100, |_| {
        let count = count.clone();
        async move {
            for _ in 0..5 * n / 100 {
                *count.lock().await += 1;
            }
            0
        }
    });
    contenders.await;
    assert_eq!(*count.lock().await, 5 * n);
}

async fn skynet(n: usize) {
    fn node(
        parent: mpsc::Sender<usize>,
        first: usize,
        size: usize,
    ) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(async move {
            if size == 1 {
                return parent.send(first).await.unwrap();
            }
            let (sender, mut children) = mpsc::channel(10);
            for i in 0..10 {
                tokio::spawn(node(sender.clone(), first + i * size / 10, size / 10));
            }
            let mut sum = 0;
            for _ in 0..10 {
                sum += children.recv().await.unwrap();
            }
            parent.send(sum).await.unwrap();
        })
    }
    let (sender, mut root) = mpsc::channel(1);
    tokio::spawn(node(sender, 0, n / 2));
    assert_eq!(root.recv().await, Some(sum_below(n / 2)));
}

async fn timers(n: usize) {
    let slept_in_full = together(n / 20, |_| async {
        let start = Instant::now();
        for _ in 0..5 {
            time::sleep(MILLISECOND).await;
        }
        usize::from(start.elapsed() >= 5 * MILLISECOND)
    });
    assert_eq!(slept_in_full.await, n / 20);
}

/// Four tasks allocate blocks of 16 to 800 bytes, and four others read and free them.
async fn allocate(n: usize) {
    const BATCH: usize = 50;
    let channel = async_channel::bounded::<Vec<Vec<u8>>>(16);
    let total = together(8, |i| {
        let (sender, receiver) = channel.clone();
        async move {
            let mut total = 0;
            for _ in 0..n / 4 / BATCH {
                if i < 4 {
                    let block = |j| {
                        let mut block = vec![0; 16 * (j + 1)];
                        block[0] = 1;
                        block
                    };
                    sender.send((0..BATCH).map(block).collect()).await.unwrap();
                } else {
                    for block in receiver.recv().await.unwrap() {
                        total += usize::from(block[0]);
                    }
                }
            }
            total
        }
    });
    assert_eq!(total.await, n);
}

/// Finds pi as the area under 4 / (1 + x²), in units of 10⁻¹².
async fn integrate(n: usize) {
    let steps = 25 * n;
    let pi = together(100, |part| async move {
        let width = 1.0 / steps as f64;
        let mut heights = 0.0;
        for step in part * steps / 100..(part + 1) * steps / 100 {
            let x = (step as i64 as f64 + 0.5) * width;
            heights += 4.0 / (1.0 + x * x);
        }
        (heights * width * 1e12) as usize
    });
    assert_eq!(pi.await / 1_000_000, 3_141_592);
}

/// Four tasks read scattered blocks, each of which begins with its own number.
async fn read_disk(n: usize) {
    const BLOCKS: usize = 4096;
    #[repr(align(4096))]
    struct Block([u8; 4096]);

    // Burrow has no page cache, so Linux must not use its own.
    let disk = File::options().read(true).custom_flags(libc::O_DIRECT).open("/dev/vda");
    let disk = Arc::new(disk.unwrap());
    let readers = together(4, |i| {
        let disk = disk.clone();
        async move {
            let mut buffer = Box::new(Block([0; _]));
            for j in 0..n / 400 {
                let block = (4 * j + i) * 61 % BLOCKS;
                let offset = (block * size_of::<Block>()) as u64;
                task::block_in_place(|| disk.read_exact_at(&mut buffer.0, offset)).unwrap();
                assert_eq!(buffer.0[..8], block.to_le_bytes());
            }
            0
        }
    });
    readers.await;
}
