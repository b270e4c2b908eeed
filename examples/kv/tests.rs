//! The tests reach the server over loopback, and share one disk.

use super::log::Log;
use super::protocol::Reply;
use super::store::Store;
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use burrow::context::Context;
use burrow::disk::Disk;
use burrow::io::{ErrorKind, Read, Result, Write};
use burrow::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use burrow::scope;
use burrow::time::{Duration, sleep};

/// A disk with no log. Its last bytes mark it as the tests' own, so a real store is never wiped.
fn blank_disk() -> Result<Disk> {
    const MARK: &[u8; 8] = b"kv tests";
    let (disk, mut first, mut last) = (Disk::open(0)?, [0; 512], [0; 8]);
    disk.read_at(&mut first, 0)?;
    disk.read_at(&mut last, disk.len() - 8)?;
    assert!(first == [0; _] || last == *MARK, "the tests need a blank disk, and this one has data");
    disk.write_at(MARK, disk.len() - 8)?;
    disk.write_at(&[0; 512], 0).map(|()| disk)
}

fn execute(store: &Store, line: &str) -> Reply {
    store.execute(line.split(' ').map(|word| word.into()).collect())
}

fn value(text: &str) -> Reply {
    Reply::Value(Some(text.into()))
}

/// Runs `client` beside a server, which it may stop early.
fn with_server(client: impl FnOnce(SocketAddr, &dyn Fn()) -> Result<()>) -> Result<()> {
    let (store, listener) = (Store::open(blank_disk()?)?, TcpListener::bind("127.0.0.1:0")?);
    let (running, stop) = Context::background().with_cancel();
    scope(|s| {
        s.go(|| crate::serve(&listener, &store, &running));
        burrow::defer!(stop.cancel());
        client(listener.local_addr()?, &|| stop.cancel())
    })
}

/// Sends `requests` in pieces of `size` bytes, and returns all the replies.
fn ask(server: SocketAddr, requests: &str, size: usize) -> Result<String> {
    let (mut stream, mut replies) = (TcpStream::connect(server)?, String::new());
    requests.as_bytes().chunks(size).try_for_each(|piece| stream.write_all(piece))?;
    stream.shutdown(Shutdown::Write)?;
    stream.read_to_string(&mut replies).map(|_| replies)
}

#[burrow::test]
fn requests_are_answered_however_they_are_cut() -> Result<()> {
    let requests =
        "*3\r\n$3\r\nset\r\n$1\r\nk\r\n$4\r\na\r\nb\r\nGET k\r\n\nDEL k x\nget k\nGET\nFLY\n";
    let replies = "+OK\r\n$4\r\na\r\nb\r\n:1\r\n$-1\r\n-ERR wrong arguments\r\n-ERR unknown command 'FLY'\r\n";
    with_server(|server, _| {
        [1, 7, 1000].into_iter().try_for_each(|size| {
            assert_eq!(ask(server, requests, size)?, replies);
            Ok(())
        })
    })
}

#[burrow::test]
fn a_malformed_request_gets_its_cause() -> Result<()> {
    with_server(|server, _| {
        assert_eq!(ask(server, "*1\r\n$9999999\r\n", 99)?, "-ERR the request is too long\r\n");
        assert_eq!(ask(server, "*1\r\nPING\r\n", 99)?, "-ERR expected '$'\r\n");
        Ok(())
    })
}

#[burrow::test]
fn stopping_closes_idle_clients_and_refuses_new_ones() -> Result<()> {
    with_server(|server, stop| {
        let (mut idle, mut reply) = (TcpStream::connect(server)?, [0; 7]);
        idle.write_all(b"PING\r\n")?;
        idle.read_exact(&mut reply)?;
        stop();
        assert_eq!(idle.read(&mut reply)?, 0);
        let refusal = core::iter::repeat_with(|| TcpStream::connect(server)).find_map(Result::err);
        assert_eq!(refusal.unwrap().kind(), ErrorKind::ConnectionRefused);
        Ok(())
    })
}

#[burrow::test]
fn changes_and_expiries_outlive_a_restart() -> Result<()> {
    let disk = blank_disk()?;
    let store = Store::open(disk.clone())?;
    for line in ["SET a 1", "SET b 2", "SET c 3 PX 1", "SET d 4", "DEL b", "EXPIRE d 1000"] {
        assert!(!matches!(execute(&store, line), Reply::Error(_)), "{line}");
    }
    sleep(Duration::from_millis(5));
    assert_eq!(execute(&store, "EXPIRE c 1000"), Reply::Count(0));
    let store = Store::open(disk)?;
    let values = ["a", "b", "c", "d"].map(|key| execute(&store, &format!("GET {key}")));
    assert_eq!(values, [value("1"), Reply::Value(None), Reply::Value(None), value("4")]);
    Ok(())
}

#[burrow::test]
fn the_log_makes_room_and_a_full_store_can_be_emptied() -> Result<()> {
    let disk = blank_disk()?;
    let (store, large) = (Store::open(disk.clone())?, "x".repeat(disk.len() as usize / 16));
    for round in 0..40 {
        assert_eq!(execute(&store, &format!("SET same {round}{large}")), Reply::Status("OK"));
    }
    let mut replies = (0..).map(|key| execute(&store, &format!("SET {key} {large}")));
    assert_eq!(
        replies.find(|it| *it != Reply::Status("OK")),
        Some(Reply::Error("the disk is full".into()))
    );
    assert_eq!(execute(&store, "DEL 0 1"), Reply::Count(2));
    assert_eq!(execute(&store, &format!("SET last {large}")), Reply::Status("OK"));
    assert_eq!(execute(&Store::open(disk)?, "GET same"), value(&format!("39{large}")));
    Ok(())
}

#[burrow::test]
fn the_log_ends_at_a_torn_record() -> Result<()> {
    let disk = blank_disk()?;
    let mut log = Log::open(disk.clone(), |_| {})?;
    log.append(b"whole")?;
    log.append(b"torn")?;
    disk.write_at(b"?", log.place() - 1)?;
    log.append(b"after")?;
    let mut records = Vec::new();
    Log::open(disk, |record| records.push(record.to_vec()))?;
    assert_eq!(records, [vec![], b"whole".to_vec()]);
    Ok(())
}
