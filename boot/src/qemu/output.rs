//! Gathers what a guest writes, from its serial line and from the ring in shared memory.

use std::{
    io::Read,
    process::ChildStdout,
    sync::{
        Arc,
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
    time::Duration,
};

use anyhow::Result;
use rustix::event::PollFlags;

use super::{ConsoleMemory, Control};
use crate::{poll::is_ready, signals::WATCH_INTERVAL};

/// What the guest writes, in pieces of any size.
pub type Output = Receiver<Vec<u8>>;

const PIECE: usize = 64 * 1024;
/// How many pieces may wait for a slow consumer before the guest has to wait too.
const BACKLOG: usize = 1024;
/// Waking up for every few bytes would take a core from the guest.
const SHORTEST_WAIT: Duration = Duration::from_micros(100);

/// Keeps the pipe and the ring empty, so that how fast the output is consumed does not steer a
/// seeded run.
pub fn read_ahead(pipe: ChildStdout, control: Option<Arc<Control>>) -> Output {
    let (sender, receiver) = mpsc::sync_channel(BACKLOG);
    thread::spawn(move || {
        gather(pipe, control.as_ref().and_then(|it| it.shared.as_ref()), &sender)
    });
    receiver
}

/// The guest does not say when it has added to the ring. We look less often the longer it is silent.
fn gather(
    mut pipe: ChildStdout,
    ring: Option<&ConsoleMemory>,
    sender: &SyncSender<Vec<u8>>,
) -> Result<()> {
    let (mut buffer, mut wait) = (vec![0; PIECE], SHORTEST_WAIT);
    let mut has_ended = false;
    while !has_ended {
        is_ready(&pipe, PollFlags::IN, wait)?;
        // The serial line is used before the ring, so all that precedes `end` is in the pipe by now.
        let mut end = ring.map_or(0, ConsoleMemory::written);
        if is_ready(&pipe, PollFlags::IN, Duration::ZERO)? {
            if let count @ 1.. = pipe.read(&mut buffer)? {
                sender.send(buffer[..count].to_vec())?;
                thread::sleep(SHORTEST_WAIT);
                wait = SHORTEST_WAIT;
                continue;
            }
            (has_ended, end) = (true, ring.map_or(0, ConsoleMemory::written));
        }
        wait = WATCH_INTERVAL.min(wait * 5 / 4);
        while let Some(piece) = ring.and_then(|ring| ring.take(end, PIECE)) {
            sender.send(piece)?;
            wait = SHORTEST_WAIT;
        }
    }
    Ok(())
}
