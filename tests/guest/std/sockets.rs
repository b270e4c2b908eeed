use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

fn pattern() -> Vec<u8> {
    (0..300_000).map(|index| (index % 251) as u8).collect()
}

fn carries_it_all(mut from: impl Write + Send, mut to: impl Read) {
    let mut received = Vec::new();
    thread::scope(|scope| {
        scope.spawn(move || from.write_all(&pattern()).unwrap());
        to.read_to_end(&mut received).unwrap();
    });
    assert!(received == pattern());
}

#[test]
fn streams_carry_every_byte() -> io::Result<()> {
    let listener = TcpListener::bind("localhost:0")?;
    let address = listener.local_addr()?;
    carries_it_all(TcpStream::connect(address)?, listener.accept()?.0);
    carries_it_all(burrow::net::TcpStream::connect(address)?, listener.accept()?.0);
    let client = TcpStream::connect_timeout(&address, Duration::from_secs(60))?;
    carries_it_all(listener.accept()?.0, client);
    let ((reader, writer), (one, other)) = (io::pipe()?, UnixStream::pair()?);
    carries_it_all(writer, reader);
    carries_it_all(one, other);
    Ok(())
}

#[test]
fn calls_that_must_not_wait_do_not() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    listener.set_nonblocking(true)?;
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(TcpListener::bind(address).unwrap_err().kind(), ErrorKind::AddrInUse);

    let mut client = TcpStream::connect(address)?;
    client.set_read_timeout(Some(Duration::from_millis(5)))?;
    assert_eq!(client.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    client.set_nonblocking(true)?;
    let full = std::iter::repeat_with(|| client.write(&[0; 4096])).find_map(Result::err);
    assert_eq!(full.unwrap().kind(), ErrorKind::WouldBlock);
    client.shutdown(Shutdown::Both)?;

    drop(listener);
    let refused = TcpStream::connect_timeout(&address, Duration::from_secs(60));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    Ok(())
}

#[test]
fn datagrams_name_their_sender() -> io::Result<()> {
    let (one, other) = (UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?);
    one.send_to(b"hello", other.local_addr()?)?;
    let mut buffer = [0; 9];
    assert_eq!(other.recv_from(&mut buffer)?, (5, one.local_addr()?));
    assert_eq!(one.set_broadcast(true).unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}

#[test]
fn parts_of_any_size_pass_through_a_pipe_in_order() {
    let bytes = pattern();
    let (mut reader, mut writer) = io::pipe().unwrap();
    let received = thread::spawn(move || {
        let mut all = Vec::new();
        reader.read_to_end(&mut all).map(|_| all)
    });
    let cuts = [0, 3, 20_000, 50_000, 50_000, 250_000, bytes.len()];
    let mut parts =
        Vec::from_iter(cuts.array_windows().map(|&[a, b]| io::IoSlice::new(&bytes[a..b])));
    let mut left = &mut parts[..];
    while !left.is_empty() {
        let count = writer.write_vectored(left).unwrap();
        io::IoSlice::advance_slices(&mut left, count);
    }
    drop(writer);
    assert!(received.join().unwrap().unwrap() == bytes);
}
