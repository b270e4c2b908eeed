//! Sockets. The first argument chooses the check.
#![no_std]
#![no_main]
extern crate alloc;

use alloc::{string::String, vec, vec::Vec};
use burrow::io::{self, ErrorKind, ErrorKind::*, Read, Write};
use burrow::net::{self, Shutdown, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use burrow::time::{Duration, Instant, sleep};
use burrow::{env, go, println, runtime, scope};

const MOMENT: Duration = Duration::from_millis(20);

#[burrow::main]
fn main() -> io::Result<()> {
    match env::args().nth(1).unwrap().as_str() {
        "loopback" => loopback(),
        "patience" => patience(),
        "idle" => idle(),
        "fits-and-starts" => fits_and_starts(),
        "far" => far(),
        "echo" => echo(),
        "echo-while-busy" => {
            for _ in 0..runtime::gomaxprocs(0) {
                go(|| -> () {
                    loop {
                        core::hint::black_box(());
                    }
                });
            }
            echo()
        }
        "last-words" => last_words(),
        "fenced" => fenced(),
        "lan" => lan(),
        "knock" => knock(),
        "unreachable" => unreachable(),
        "time-wait" => time_wait(),
        "stuck-card" => stuck_card(),
        "flood" => flood(),
        "visit" => visit(),
        "refused" => refused(),
        "crash" => {
            // Unwinding would close it.
            let mut stream = core::mem::ManuallyDrop::new(TcpStream::connect(peer())?);
            stream.write_all(b"half")?;
            stream.read(&mut [0]).map(|_| panic!("before the rest"))
        }
        "deadlock" => {
            let _open = pair()?;
            burrow::select! {}
        }
        other => panic!("no check {other}"),
    }
}

/// The test's own server.
fn peer() -> String {
    env::args().nth(2).unwrap()
}

#[track_caller]
fn fails<T: core::fmt::Debug>(result: io::Result<T>, kind: ErrorKind) {
    assert_eq!(result.unwrap_err().kind(), kind);
}

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

fn pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    Ok((TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0))
}

fn all_of(stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).map(|_| bytes)
}

fn loopback() -> io::Result<()> {
    drop(pair()?);
    let heap = || {
        runtime::gc();
        runtime::mem_stats().heap
    };
    let before = heap();
    let checks = [addresses, halves, resets, timeouts, shared, backlog, datagrams, closing];
    for _ in 0..2 {
        checks.iter().try_for_each(|check| check())?;
    }
    // Eight leaked connections would be more than this.
    let deadline = Instant::now() + Duration::from_secs(20);
    while heap() > before + (512 << 10) {
        assert!(Instant::now() < deadline, "{} bytes leaked", heap() - before);
        sleep(MOMENT);
    }
    assert_eq!(runtime::stats().syscalls, 0, "a socket never blocks an M");
    Ok(())
}

fn addresses() -> io::Result<()> {
    let listener = TcpListener::bind(":81")?;
    fails(TcpListener::bind("0.0.0.0:81"), AddrInUse);
    let has_device = net::local_ip().is_ok();
    for host in
        ["localhost", " 127.0.0.1", "0.0.0.0"].into_iter().chain(has_device.then_some("10.0.2.15"))
    {
        let client = TcpStream::connect((host, 81))?;
        let (server, peer) = listener.accept()?;
        assert_eq!([peer, server.peer_addr()?], [client.local_addr()?; 2]);
        assert_eq!(server.local_addr()?, client.peer_addr()?);
    }
    drop(listener);
    fails(TcpStream::connect("localhost:81"), ConnectionRefused);
    let _private = TcpListener::bind("127.0.0.1:81")?;
    fails(
        TcpStream::connect("10.0.2.15:81"),
        if has_device { ConnectionRefused } else { NotFound },
    );

    fails(TcpListener::bind("10.0.2.16:80"), if has_device { AddrNotAvailable } else { NotFound });
    fails(TcpListener::bind("[::1]:80"), Unsupported);
    for malformed in ["80", "localhost:65536", "a..b:80", "a b:80", "10.0.2.256:80", "localhost:0"]
    {
        fails(TcpStream::connect(malformed), InvalidInput);
    }
    Ok(())
}

fn halves() -> io::Result<()> {
    let (mut client, mut server) = pair()?;
    client.write_all(b"question")?;
    client.shutdown(Shutdown::Write)?;
    fails(client.write(b"more"), BrokenPipe);
    assert_eq!(server.peek(&mut [0; 3])?, 3);
    assert_eq!(all_of(&server)?, b"question");
    server.write_all(b"answer")?;
    drop(server);
    sleep(MOMENT);
    assert_eq!(all_of(&client)?, b"answer");

    let (client, _server) = pair()?;
    scope(|s| {
        let readers = [(); 3].map(|()| s.go(|| (&client).read(&mut [0])));
        sleep(MOMENT);
        client.shutdown(Shutdown::Read).unwrap();
        assert_eq!(readers.map(|reader| reader.join()), [Ok(0), Ok(0), Ok(0)]);
    });
    Ok(())
}

fn resets() -> io::Result<()> {
    // A writer learns that nobody reads, but still gets the other side's last words.
    let (mut client, mut server) = pair()?;
    server.write_all(b"enough")?;
    drop(server);
    fails(client.write_all(&pattern(1 << 20)), ConnectionReset);
    assert_eq!(client.read(&mut [0; 10])?, 6);

    let listener = TcpListener::bind(":0")?;
    let mut unaccepted = TcpStream::connect(listener.local_addr()?)?;
    let reader = go(move || unaccepted.read(&mut [0]));
    sleep(MOMENT);
    drop(listener);
    fails(reader.join(), ConnectionReset);
    Ok(())
}

fn timeouts() -> io::Result<()> {
    let (mut client, mut server) = pair()?;
    fails(client.set_read_timeout(Some(Duration::ZERO)), InvalidInput);
    client.set_read_timeout(Some(MOMENT))?;
    client.set_write_timeout(Some(MOMENT))?;
    let start = Instant::now();
    fails(client.read(&mut [0]), TimedOut);
    assert!(start.elapsed() >= MOMENT);

    let (bytes, mut sent) = (pattern(1 << 20), 0);
    let error = loop {
        match client.write(&bytes[sent..]) {
            Ok(count) => sent += count,
            Err(error) => break error,
        }
    };
    assert_eq!(error.kind(), TimedOut);
    client.set_read_timeout(Some(Duration::MAX))?;
    server.write_all(b"x")?;
    assert_eq!(client.read(&mut [0; 2])?, 1);
    drop(client);
    assert!(all_of(&server)? == bytes[..sent]);
    Ok(())
}

/// Each end is read by one goroutine while another writes it.
fn shared() -> io::Result<()> {
    let (ends, bytes) = (pair()?, &pattern(1 << 20));
    scope(|s| {
        for mut end in [&ends.0, &ends.1] {
            s.go(move || end.write_all(bytes).and(end.shutdown(Shutdown::Write)).unwrap());
            s.go(move || assert!(all_of(end).unwrap() == *bytes));
        }
    });
    Ok(())
}

fn backlog() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let connect = |number: u16| {
        let mut client = TcpStream::connect(address)?;
        client.write_all(&number.to_le_bytes()).map(|()| client)
    };
    let _clients = (0..1024).map(connect).collect::<io::Result<Vec<_>>>()?;
    fails(TcpStream::connect_timeout(&address, MOMENT), TimedOut);
    for (number, server) in (0..1024).zip(listener.incoming()) {
        let mut bytes = [0; 2];
        server?.read_exact(&mut bytes)?;
        assert_eq!(u16::from_le_bytes(bytes), number);
    }
    connect(0).map(drop)
}

fn datagrams() -> io::Result<()> {
    let (one, two) = (UdpSocket::bind("127.0.0.1:81")?, UdpSocket::bind("localhost:0")?);
    fails(UdpSocket::bind(":81"), AddrInUse);
    fails(two.send(b"x"), NotConnected);
    fails(two.send_to(&pattern(1473), "localhost:81"), InvalidInput);
    let mut buffer = vec![0; 2000];
    for length in [0, 1, 1472] {
        two.send_to(&pattern(length), "localhost:81")?;
        assert_eq!(one.recv_from(&mut buffer)?, (length, two.local_addr()?));
        assert_eq!(buffer[..length], pattern(length));
    }
    one.connect(two.local_addr()?)?;
    UdpSocket::bind(":0")?.send_to(b"stranger", "localhost:81")?;
    two.send_to(b"friend", "localhost:81")?;
    assert_eq!((one.recv(&mut buffer[..3])?, &buffer[..3]), (3, &b"fri"[..]));
    one.set_read_timeout(Some(MOMENT))?;
    fails(one.recv(&mut buffer), TimedOut);

    // An error comes back once, and only to a socket that is connected.
    let unconnected = UdpSocket::bind(":0")?;
    unconnected.set_read_timeout(Some(MOMENT))?;
    unconnected.send_to(b"x", "localhost:9")?;
    fails(unconnected.recv(&mut buffer), TimedOut);
    drop(two);
    one.set_read_timeout(None)?;
    one.send(b"x")?;
    fails(one.recv(&mut buffer), ConnectionRefused);
    one.send(b"x").map(drop)
}

fn closing() -> io::Result<()> {
    let (listener, socket) = (TcpListener::bind(":82")?, UdpSocket::bind(":82")?);
    let (mut client, mut server) = (TcpStream::connect("localhost:82")?, listener.accept()?.0);
    scope(|s| {
        s.go(|| fails(listener.accept(), Closed));
        s.go(|| assert_eq!(listener.incoming().count(), 0));
        s.go(|| fails(socket.recv(&mut [0]), Closed));
        sleep(MOMENT);
        listener.close();
        socket.close();
    });
    fails(TcpStream::connect("localhost:82"), ConnectionRefused);
    fails(socket.send_to(b"x", "localhost:82"), Closed);
    client.write_all(b"x")?;
    assert_eq!(server.read(&mut [0])?, 1);

    // The old handles leave the port to its new owners.
    let _new = (TcpListener::bind(":82")?, UdpSocket::bind(":82")?);
    drop((listener, socket));
    fails(UdpSocket::bind(":82"), AddrInUse);
    TcpStream::connect("localhost:82").map(drop)
}

/// Takes hours, and so runs on the virtual clock. Prints some of its random ports.
fn patience() -> io::Result<()> {
    const HOUR: Duration = Duration::from_secs(3600);
    let (idle, stalled, abandoned) = (pair()?, pair()?, pair()?);
    println!("{:?}", [&idle, &stalled, &abandoned].map(|pair| pair.0.local_addr()));
    let writer = go(move || (&stalled.0).write_all(&pattern(1 << 20)));
    drop(abandoned.0);
    sleep(HOUR);

    (&idle.0).write_all(b"still here")?;
    assert_eq!((&idle.1).read(&mut [0; 20])?, 10);
    assert!(all_of(&stalled.1)? == pattern(1 << 20));
    writer.join()?;
    // The dropped end did not wait for ever for this one to close.
    fails((&abandoned.1).write(b"x"), ConnectionReset);

    // What a closed connection had received stays until it is read.
    idle.0.shutdown(Shutdown::Write)?;
    sleep(MOMENT);
    (&idle.1).write_all(b"unread")?;
    drop(idle.1);
    sleep(HOUR);
    assert_eq!(all_of(&idle.0)?, b"unread");
    Ok(())
}

fn idle() -> io::Result<()> {
    const PAIRS: usize = 200;
    drop(pair()?);
    let in_use = || {
        runtime::gc();
        runtime::mem_stats().in_use
    };
    let before = in_use();
    let are_small = || assert!(in_use() < before + 2 * PAIRS * (8 << 10), "{}", in_use() - before);
    let mut pairs = (0..PAIRS).map(|_| pair()).collect::<io::Result<Vec<_>>>()?;
    are_small();
    for (client, server) in &mut pairs {
        client.write_all(&pattern(40_000))?;
        server.read_exact(&mut vec![0; 40_000])?;
    }
    sleep(Duration::from_secs(1));
    are_small();

    let unused = &mut pairs[0].0;
    let mut hoard = Vec::new();
    while runtime::mem_stats().free > 4 << 20 {
        hoard.push(Vec::<u8>::with_capacity(256 << 10));
    }
    core::hint::black_box(&hoard);
    fails(unused.write(b"x"), OutOfMemory);
    drop(hoard);
    unused.write_all(b"x")
}

/// Both ends write and read in bursts and pauses, and close their halves at any point. So buffers
/// grow and go with bytes in them and on their way, in each state of a connection.
fn fits_and_starts() -> io::Result<()> {
    let draw = |limit: usize| {
        let mut bytes = [0; 8];
        burrow::random::fill(&mut bytes);
        usize::from_le_bytes(bytes) % limit
    };
    let some = || 1 + draw(2 << draw(18));
    let pause =
        || sleep(Duration::from_millis([0, 0, 0, 0, 0, 0, 0, 0, 5, 195, 205, 900][draw(12)]));
    let all = &pattern(1 << 20);
    for _ in 0..30 {
        let (ends, lengths) =
            (pair()?, [(); 2].map(|()| draw(all.len()) >> [0, 0, 8, 20][draw(4)]));
        scope(|s| {
            for (mut from, mut to, length) in
                [(&ends.0, &ends.1, lengths[0]), (&ends.1, &ends.0, lengths[1])]
            {
                s.go(move || {
                    let mut left = &all[..length];
                    while !left.is_empty() {
                        pause();
                        from.write_all(left.split_off(..some().min(left.len())).unwrap()).unwrap();
                    }
                    pause();
                    from.shutdown(Shutdown::Write).unwrap();
                });
                s.go(move || {
                    let (mut buffer, mut left) = (vec![0; 1 << 18], &all[..length]);
                    while let count @ 1.. = to.read(&mut buffer[..some()]).unwrap() {
                        assert!(buffer[..count] == *left.split_off(..count).unwrap());
                        (draw(4) == 0).then(pause);
                    }
                    assert!(left.is_empty());
                });
            }
        });
    }
    Ok(())
}

fn far() -> io::Result<()> {
    echoes(&TcpStream::connect("192.0.2.7:7")?, &pattern(251).repeat(12_000));
    Ok(())
}

fn echoes(mut stream: &TcpStream, bytes: &[u8]) {
    scope(|s| {
        s.go(move || stream.write_all(bytes).and(stream.shutdown(Shutdown::Write)).unwrap());
        assert!(all_of(stream).unwrap() == bytes);
    });
}

fn echo() -> io::Result<()> {
    let listener = TcpListener::bind(":80")?;
    println!("listening on port 80");
    for stream in listener.incoming() {
        let mut stream = stream?;
        go(move || -> io::Result<()> {
            let mut buffer = vec![0; 16 << 10];
            while let count @ 1.. = stream.read(&mut buffer)? {
                stream.write_all(&buffer[..count])?;
            }
            Ok(())
        });
    }
    Ok(())
}

/// Ends before any of it has been acknowledged, on a network that will lose some.
fn last_words() -> io::Result<()> {
    TcpStream::connect("192.0.2.7:7")?.write_all(&pattern(30_000))
}

/// Tries to connect to each of the further arguments.
fn fenced() -> io::Result<()> {
    env::args().skip(2).for_each(|peer| println!("{}", TcpStream::connect(peer).unwrap_err()));
    Ok(())
}

/// The test plays every other machine on this network.
fn lan() -> io::Result<()> {
    println!("{}", net::local_ip()?);
    for name in ["two.test", "TWO.test.", "forged.test", "slow.test", "long.test", "missing.test"] {
        match (name, 7).to_socket_addrs() {
            Ok(addresses) => println!("{:?}", addresses.as_slice()),
            Err(error) => println!("{:?}: {error}", error.kind()),
        }
    }
    // The first of its addresses refuses.
    let stream = TcpStream::connect(String::from("two.test:7"))?;
    println!("{}", stream.peer_addr()?);
    echoes(&stream, &pattern(100_000));
    Ok(())
}

fn knock() -> io::Result<()> {
    (0..8).for_each(|_| _ = TcpStream::connect("192.168.7.1:9"));
    Ok(())
}

fn unreachable() -> io::Result<()> {
    // The router says that it cannot reach the first, and the second does not answer ARP.
    for peer in ["198.51.100.1:7", "192.168.7.9:7"] {
        let socket = UdpSocket::bind(":0")?;
        socket.connect(peer).and_then(|()| socket.send(b"x"))?;
        fails(TcpStream::connect(peer), HostUnreachable);
        fails(socket.recv(&mut [0]), HostUnreachable);
    }
    Ok(())
}

/// Closes first. The test loses the last ACK, and waits a while to see it come again.
fn time_wait() -> io::Result<()> {
    let stream = TcpStream::connect("192.0.2.7:7")?;
    stream.shutdown(Shutdown::Write).and_then(|()| all_of(&stream))?;
    let (socket, mut word) = (UdpSocket::bind(":7")?, [0; 10]);
    let length = socket.recv(&mut word)?;
    println!("{}", word[..length].escape_ascii());
    Ok(())
}

/// Nothing takes what the card sends. The datagrams are more than the host's buffers hold.
fn stuck_card() -> io::Result<()> {
    let socket = UdpSocket::bind(":0")?;
    socket.set_write_timeout(Some(Duration::from_secs(60)))?;
    for _ in 0..30_000 {
        socket.send_to(&[0; 1400], "192.168.7.255:9")?;
    }
    fails(TcpStream::connect("192.168.7.9:7"), HostUnreachable);
    let (client, server) = pair()?;
    (&client).write_all(b"here").and(client.shutdown(Shutdown::Write))?;
    assert_eq!(all_of(&server)?, b"here");
    Ok(())
}

/// Writes until the peer's buffers are full, says how much that was, and ends.
fn flood() -> io::Result<()> {
    let mut stream = match peer().as_str() {
        "accept" => {
            let listener = TcpListener::bind(":80")?;
            println!("listening on port 80");
            listener.accept()?.0
        }
        peer => TcpStream::connect(peer)?,
    };
    stream.set_write_timeout(Some(Duration::from_secs(1)))?;
    let written = core::iter::from_fn(|| stream.write(&[7; 4096]).ok());
    println!("{}", written.sum::<usize>());
    if env::args().any(|arg| arg == "and-wait") {
        drop(stream);
        io::stdin().read_line(&mut String::new())?;
    }
    Ok(())
}

/// Connects often enough to use ports again, to a server that closes first.
fn visit() -> io::Result<()> {
    for _ in 0..8000 {
        assert_eq!(all_of(&TcpStream::connect(peer())?)?, b"hi");
    }
    Ok(())
}

fn refused() -> io::Result<()> {
    let socket = UdpSocket::bind(":0")?;
    socket.connect(peer()).and_then(|()| socket.send(b"x"))?;
    fails(socket.recv(&mut [0]), ConnectionRefused);
    fails(TcpStream::connect(peer()), ConnectionRefused);
    Ok(())
}
