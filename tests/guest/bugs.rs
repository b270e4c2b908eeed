//! Concurrency bugs for `--explore` to find. The first argument names one, and a second, `fixed`, mends it.
//!
//! Those named after a project have the synchronisation of a bug that it had, as listed in GoBench (Yuan
//! and others, CGO 2021). They are model-written. A report must show each line that ends in `// guilty`.

#[path = "bugs"]
mod kinds {
    pub mod channels;
    pub mod locks;
    pub mod mixed;
    pub mod races;
}

use burrow::chan::{self, Receiver, Sender};
use kinds::{channels::*, locks::*, mixed::*, races::*};

/// A channel as Go has it, which does not notice when one side has gone.
struct Pipe {
    tx: Sender<()>,
    rx: Receiver<()>,
}

fn pipe(capacity: usize) -> &'static Pipe {
    let (tx, rx) = chan::bounded(capacity);
    shared(Pipe { tx, rx })
}

impl Pipe {
    fn send(&self) {
        _ = self.tx.send(());
    }

    /// False once it is closed.
    fn recv(&self) -> bool {
        self.rx.recv().is_ok()
    }
}

fn shared<T>(value: T) -> &'static T {
    Box::leak(value.into())
}

macro_rules! bugs {
    ($($name:ident)*) => { [$((stringify!($name), $name as fn(bool))),*] };
}

fn main() {
    let all = bugs! {
        cockroach_10214 cockroach_3710 cockroach_6181 cockroach_7504 etcd_5509 hugo_3251 moby_4951
        syncthing_4829 cockroach_10790 cockroach_2448 cockroach_24808 cockroach_35931 etcd_6857 grpc_660
        istio_18454 kubernetes_5316 moby_25384 moby_33781 syncthing_5795 cockroach_1055 etcd_6873
        etcd_7492 etcd_7902 grpc_1460 istio_16224 kubernetes_10182 kubernetes_11298 kubernetes_1321
        kubernetes_58107 kubernetes_6632 moby_28462 serving_2137 lost_update flag_before_data
        overdrawn limit_exceeded set_up_twice late_in_a_run
    };
    let args: Vec<_> = std::env::args().collect();
    let (_, bug) = all.into_iter().find(|&(name, _)| name == args[1]).expect("such a bug");
    bug(args.len() > 2);
}
