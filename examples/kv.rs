//! A key-value server that speaks Redis's protocol: GET, SET, DEL and EXPIRE. A change is on the
//! disk before it is acknowledged, and Ctrl-C or SIGTERM lets the requests in hand finish.
//!
//!     truncate -s 64M kv.img
//!     burrow run kv --disk kv.img --publish 6379:6379
//!     redis-cli set greeting hello
//!
//! Its tests write all over their disk, so they need one that is blank or that they have had before:
//!
//!     truncate -s 1M scratch.img
//!     burrow test examples/kv.rs --disk scratch.img
#![no_std]
#![no_main]
extern crate alloc;

mod kv {
    pub mod log;
    pub mod protocol;
    pub mod store;
    #[cfg(test)]
    mod tests;
}

use alloc::vec::Vec;
use burrow::context::Context;
use burrow::disk::Disk;
use burrow::io::{self, Read, Write};
use burrow::net::{Shutdown, TcpListener, TcpStream};
use burrow::time::Duration;
use burrow::{eprintln, go, println, scope, signal};
use kv::protocol::{Parser, Reply};
use kv::store::Store;

const MAX_REQUEST: usize = 1 << 20;
/// How long a client may leave a reply unread.
const PATIENCE: Duration = Duration::from_secs(10);

#[burrow::main]
fn main() -> io::Result<()> {
    let store = Store::open(Disk::open(0)?)?;
    let listener = TcpListener::bind(":6379")?;
    let (signals, (running, stop)) = (signal::notify(), Context::background().with_cancel());
    go(move || signals.recv().map(|signal| stop.cancel_with(alloc::format!("{signal}"))));
    println!("listening on port 6379, with {} keys", store.len());
    serve(&listener, &store, &running);
    println!("stopped ({}), with {} keys", running.cause().unwrap(), store.len());
    Ok(())
}

/// Serves clients until `running` is done, and returns once each has had its last reply.
fn serve(listener: &TcpListener, store: &Store, running: &Context) {
    scope(|s| {
        s.go(|| {
            _ = running.done().recv();
            listener.close();
        });
        for stream in listener.incoming().flatten() {
            s.go(move || {
                if let Err(error) = converse_while(&stream, store, running) {
                    eprintln!("{stream:?}: {error}");
                }
            });
        }
    });
}

fn converse_while(stream: &TcpStream, store: &Store, running: &Context) -> io::Result<()> {
    let (talking, hang_up) = running.with_cancel();
    scope(|s| {
        // This ends the client's input, so the conversation stops after the request in hand.
        s.go(|| talking.done().recv().or_else(|_| stream.shutdown(Shutdown::Read)));
        burrow::defer!(hang_up.cancel());
        converse(stream, store)
    })
}

fn converse(mut stream: &TcpStream, store: &Store) -> io::Result<()> {
    stream.set_write_timeout(Some(PATIENCE))?;
    let (mut input, mut output, mut chunk) = (Vec::new(), Vec::new(), [0; 1024]);
    let mut requests = Parser::new(MAX_REQUEST);
    while let count @ 1.. = stream.read(&mut chunk)? {
        input.extend_from_slice(&chunk[..count]);
        let mut rest = &input[..];
        while let Some(request) = requests.next(&mut rest).transpose() {
            match request {
                Ok(request) => store.execute(request).write(&mut output),
                Err(malformed) => {
                    Reply::Error(malformed.into()).write(&mut output);
                    return stream.write_all(&output);
                }
            }
            stream.write_all(&output)?;
            output.clear();
        }
        input.drain(..input.len() - rest.len());
    }
    Ok(())
}
