//! Waiting for a stream, with a time limit.

use std::{io, os::fd::AsFd, time::Duration};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
};

pub fn is_ready(stream: impl AsFd, direction: PollFlags, limit: Duration) -> io::Result<bool> {
    let limit = Timespec::try_from(limit).map_err(io::Error::other)?;
    Ok(retry_on_intr(|| poll(&mut [PollFd::new(&stream, direction)], Some(&limit)))? > 0)
}
