//! The three standard streams.

use crate::descriptor::File;
use crate::errno::{Errno, Result};
use burrow::for_libc::{self, Stream};
use burrow::io::Read;

pub enum Standard {
    Input,
    Output(Stream),
}

impl Standard {
    /// By their descriptors.
    pub const ALL: [Self; 3] =
        [Self::Input, Self::Output(Stream::Stdout), Self::Output(Stream::Stderr)];
}

impl File for Standard {
    fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        let Self::Input = self else { return Err(Errno(libc::EBADF)) };
        Ok(burrow::io::stdin().read(buffer)?)
    }

    fn write(&self, bytes: &[u8]) -> Result<usize> {
        let &Self::Output(stream) = self else { return Err(Errno(libc::EBADF)) };
        for_libc::write_bytes(stream, bytes);
        Ok(bytes.len())
    }
}
