//! The downloader among the examples.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    sync::{Arc, Barrier},
    thread,
};

use burrow_tests::{Outcome, example};
use tempfile::NamedTempFile;

use crate::pattern;

fn cksum(bytes: &[u8]) -> String {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let outcome = Outcome::of(Command::new("cksum").stdin(file.reopen().unwrap()));
    outcome.succeeds().stdout.trim().into()
}

#[test]
fn files_are_fetched_at_once_and_a_failure_costs_only_its_own() {
    let files = [0, 1, 70_000, 2_000_001].map(pattern);
    let ok = |file: &Vec<u8>| {
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", file.len());
        [head.as_bytes(), file].concat()
    };
    let mut responses: Vec<_> = files.iter().map(ok).collect();
    responses.push(b"HTTP/1.1 404 Not Found\r\n\r\n".into());
    let url = |index| format!("http://10.0.2.100:{}/file", 8000 + index);

    // No server answers until all have been asked.
    let all_asked = Arc::new(Barrier::new(responses.len()));
    let mut backend = String::from("user,id=fenced,restrict=on");
    for (index, response) in responses.into_iter().enumerate() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        backend += &format!(",guestfwd=tcp:10.0.2.100:{}-tcp:{address}", 8000 + index);
        let all_asked = all_asked.clone();
        thread::spawn(move || {
            let (stream, _) = listener.accept().unwrap();
            let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
            assert_eq!(lines.next().unwrap(), "GET /file HTTP/1.0");
            all_asked.wait();
            (&stream).write_all(&response).unwrap();
            lines.count();
        });
    }

    let line = |(index, file): (usize, &Vec<u8>)| format!("{} {}\n", cksum(file), url(index));
    example("download")
        .qemu_args(["-netdev", &backend, "-device", "virtio-net-pci,netdev=fenced"])
        .args((0..=5).map(url))
        .run()
        .has_status(1)
        .stdout_is(&files.iter().enumerate().map(line).collect::<String>())
        .stderr_has("8004/file: the server says 404 Not Found\n")
        .stderr_has("8005/file: cannot connect to 10.0.2.100:8005: connection refused\n");
}
