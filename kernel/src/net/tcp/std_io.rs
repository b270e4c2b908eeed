//! The traits of `std::io`. An editor, which checks a program for the host, sees them too.

use super::TcpStream;
use std::io;

macro_rules! std_traits {
    ($($stream:ty),*) => {$(
        impl io::Read for $stream {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                Ok(self.receive(buffer, true)?)
            }
        }

        impl io::Write for $stream {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                Ok(self.send(bytes)?)
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
    )*};
}

std_traits!(TcpStream, &TcpStream);
