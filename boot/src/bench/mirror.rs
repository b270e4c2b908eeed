//! A network with one machine on it. Whatever the guest sends to a neighbour comes back as if the
//! neighbour had sent it. So a guest can talk to itself through its card, over any distance.

use std::{
    io::{self, BufReader, BufWriter, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

/// The guest's address. It is the same in `bench/go/linux.go`.
pub const ADDRESS: &str = "10.0.2.15/24";
const NEIGHBOUR: [u8; 6] = [2, 0, 0, 0, 0, 1];

/// Returns QEMU's options for a card on such a network, which lasts as long as that QEMU.
pub fn start(round_trip: Duration) -> io::Result<[String; 4]> {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let backend = format!("socket,id=net,connect={}", socket.local_addr()?);
    thread::spawn(move || serve(socket.accept()?.0, round_trip / 2));
    Ok(["-netdev", &backend, "-device", "virtio-net-pci,netdev=net,romfile="].map(String::from))
}

fn serve(cable: TcpStream, delay: Duration) -> io::Result<()> {
    cable.set_nodelay(true)?;
    let (sender, frames) = mpsc::channel::<(Instant, Vec<u8>)>();
    let mut output = BufWriter::with_capacity(1 << 16, cable.try_clone()?);
    thread::spawn(move || -> io::Result<()> {
        while let Ok((due, frame)) = frames.try_recv().or_else(|_| {
            _ = output.flush();
            frames.recv()
        }) {
            if due > Instant::now() {
                output.flush()?;
                thread::sleep(due - Instant::now());
            }
            output.write_all(&[&(frame.len() as u32).to_be_bytes(), &frame[..]].concat())?;
        }
        Ok(())
    });
    // QEMU puts each frame after its length.
    let (mut input, mut length) = (BufReader::with_capacity(1 << 16, cable), [0; 4]);
    loop {
        input.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        input.read_exact(&mut frame)?;
        if reflect(&mut frame).is_some() {
            _ = sender.send((Instant::now() + delay, frame));
        }
    }
}

/// Checksums add the two addresses up, so swapping them spoils none.
fn reflect(frame: &mut [u8]) -> Option<()> {
    const IPV4: [u8; 2] = [8, 0];
    const ARP: [u8; 2] = [8, 6];
    let (header, packet) = frame.split_at_mut_checked(14)?;
    match header.last_chunk() {
        Some(&IPV4) => packet.get_mut(12..20)?.rotate_left(4),
        // A request becomes a reply. Each party is an Ethernet address and an IP address.
        Some(&ARP) if packet.get(7) == Some(&1) => {
            packet[7] = 2;
            packet.get_mut(8..28)?.rotate_left(10);
            packet[8..14].copy_from_slice(&NEIGHBOUR);
        }
        _ => return None,
    }
    header.copy_within(6..12, 0);
    header[6..12].copy_from_slice(&NEIGHBOUR);
    Some(())
}
