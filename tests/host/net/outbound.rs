//! Peers on the host's loopback, and what they are left with when a guest ends.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, TcpListener, TcpStream, UdpSocket},
    process::Stdio,
    thread,
    time::Duration,
};

use burrow_tests::{Run, Session};

use crate::{Server, check, free_port};

/// A server, and a guest that is told its address.
fn outbound(name: &str) -> (TcpListener, Run) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("10.0.2.2:{}", listener.local_addr().unwrap().port());
    (listener, check(name).arg(address).cpus(2).flag("--outbound"))
}

fn count_to_the_end(mut stream: &TcpStream) -> Result<u64, ErrorKind> {
    io::copy(&mut stream, &mut io::sink()).map_err(|error| error.kind())
}

#[test]
fn a_port_that_the_peer_has_in_time_wait_is_used_again_at_once() {
    let (listener, run) = outbound("visit");
    thread::spawn(move || listener.incoming().try_for_each(|stream| stream?.write_all(b"hi")));
    // A few stalls of 15 s each would use up the timeout.
    run.timeout(60).run().succeeds();
}

#[test]
fn a_closed_port_refuses_datagrams_and_connections() {
    // This keeps the port from others, and takes nothing from the guest.
    let taken = UdpSocket::bind(("127.0.0.1", free_port())).unwrap();
    taken.connect(taken.local_addr().unwrap()).unwrap();
    let address = format!("10.0.2.2:{}", taken.local_addr().unwrap().port());
    check("refused").arg(address).flag("--outbound").run().succeeds();
}

#[test]
fn the_exit_waits_for_a_reader_that_is_slow() {
    let (listener, run) = outbound("flood");
    let mut session = Session::start(run.command());
    let (stream, _) = listener.accept().unwrap();
    let written: u64 = session.line().parse().unwrap();
    // QEMU has taken the guest's last bytes long before it can pass them on.
    let (mut piece, mut read) = (vec![0; 64 << 10], 0);
    while let count @ 1.. = (&stream).read(&mut piece).unwrap() {
        read += count as u64;
        thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(read, written);
    session.finish().succeeds();
}

#[test]
fn a_reader_that_goes_away_makes_the_exit_fail() {
    let (listener, run) = outbound("flood");
    let mut session = Session::start(run.command());
    let (stream, _) = listener.accept().unwrap();
    session.wait_for_stderr("to take what was written");
    drop(stream);
    session.finish().has_status(1).stderr_has("bytes have not reached");
}

/// On the virtual clock, a minute passes at once.
#[test]
fn a_reader_that_never_reads_gets_a_reset_and_the_exit_fails() {
    let (listener, run) = outbound("flood");
    let outcome = run.cpus(1).seed(1).run();
    outcome.has_status(1).stderr_has("has taken nothing for 60 s");
    assert_eq!(count_to_the_end(&listener.accept().unwrap().0), Err(ErrorKind::ConnectionReset));
}

#[test]
#[ignore = "slow: it waits for a minute"]
fn a_dropped_stream_that_is_given_up_ends_in_a_reset() {
    let (listener, run) = outbound("flood");
    let mut command = run.arg("and-wait").command();
    command.stdin(Stdio::piped());
    let mut session = Session::start(command);
    let (stream, _) = listener.accept().unwrap();
    session.wait_for_stderr(" bytes");
    thread::sleep(Duration::from_secs(2));
    assert_eq!(count_to_the_end(&stream), Err(ErrorKind::ConnectionReset));
}

#[test]
fn a_crash_resets_the_streams_that_were_open() {
    let (listener, run) = outbound("crash");
    let mut session = Session::start(run.command());
    let (mut stream, _) = listener.accept().unwrap();
    stream.write_all(b"x").unwrap();
    session.finish().has_status(2);
    assert_eq!(count_to_the_end(&stream), Err(ErrorKind::ConnectionReset));
}

#[test]
fn a_client_of_a_published_port_gets_every_byte_too() {
    let mut server = Server::start(check("flood").arg("accept"));
    let stream = server.connect();
    stream.shutdown(Shutdown::Write).unwrap();
    let written = server.session.line().parse().unwrap();
    thread::sleep(Duration::from_secs(2));
    assert_eq!(count_to_the_end(&stream), Ok(written));
    server.session.finish().succeeds();
}
