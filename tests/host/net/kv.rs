//! The key-value server among the examples.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::Command,
    sync::mpsc,
    thread,
};

use burrow_tests::{Outcome, Session, burrow, example};
use tempfile::NamedTempFile;

use crate::free_port;

fn disk() -> NamedTempFile {
    let disk = NamedTempFile::new().unwrap();
    disk.as_file().set_len(1 << 20).unwrap();
    disk
}

fn start(disk: &NamedTempFile) -> (Session, u16) {
    let port = free_port();
    let run = example("kv").cpus(2).disk(disk).option("--publish", format!("{port}:6379"));
    let mut session = Session::start(run.timeout(600).command());
    session.wait_for(" keys");
    (session, port)
}

/// The first line of the reply, unless the connection has ended.
fn ask(client: &mut BufReader<TcpStream>, request: &str) -> Option<String> {
    client.get_ref().write_all(format!("{request}\r\n").as_bytes()).ok()?;
    client.lines().next()?.ok()
}

fn connect(port: u16) -> BufReader<TcpStream> {
    BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap())
}

#[test]
fn its_own_tests_pass() {
    let disk = disk();
    let mut test = burrow();
    Outcome::of(test.args(["test", "examples/kv.rs", "--disk"]).arg(disk.path()))
        .succeeds()
        .stdout_has("ok. 6 passed");
}

#[test]
fn redis_benchmark_finishes_ten_times_in_a_row() {
    let disk = disk();
    let (_session, port) = start(&disk);
    for _ in 0..10 {
        let mut benchmark = Command::new("timeout");
        benchmark.args("100 redis-benchmark -t set,get -n 2000 --csv -p".split(' '));
        let outcome = Outcome::of(benchmark.arg(port.to_string()));
        outcome.succeeds().stdout_has("\"SET\",").stdout_has("\"GET\",");
    }
}

#[test]
fn every_acknowledged_key_outlives_sigterm_and_sigkill() {
    for (signal, status) in [(libc::SIGTERM, 0), (libc::SIGKILL, 128 + libc::SIGKILL)] {
        let disk = disk();
        let (mut session, port) = start(&disk);
        let (sender, acknowledged) = mpsc::channel();
        let mut keys = Vec::new();
        thread::scope(|scope| {
            for (client, sender) in std::iter::repeat_n(sender, 20).enumerate() {
                let mut connection = connect(port);
                let is_set = move |key: &String| {
                    ask(&mut connection, &format!("SET {key} {key}")).is_some_and(|it| it == "+OK")
                };
                let keys = (0..).map(move |number| format!("{client}-{number}"));
                scope.spawn(move || keys.take_while(is_set).try_for_each(|key| sender.send(key)));
            }
            keys.extend(acknowledged.iter().take(1000));
            let qemu = session.qemu();
            session.signal(signal);
            session.finish().has_status(status);
            burrow_tests::wait_until_gone(qemu);
        });
        keys.extend(acknowledged);

        let (_session, port) = start(&disk);
        let mut client = connect(port);
        for key in keys {
            assert_eq!(ask(&mut client, &format!("DEL {key}")).unwrap(), ":1", "{key}");
        }
    }
}
