//! Calls on a folder of the host, which the `burrow` command answers. Each is a blocking call.

use super::serial::{self, SHARED_INPUT};
use crate::machine::console;
use crate::sched::handoff;
use burrow_abi::files::{self, Reply, Request, SEEDED_RINGS};

/// Makes a call. `data` goes with a write, and what a call gives comes back in `answer`.
///
/// # Safety
/// There must be only one call at a time. `is_seeded` must be true in a seeded run, and in no other.
pub unsafe fn call(
    folder: usize,
    request: Request,
    data: &[u8],
    answer: &mut [u8],
    is_seeded: bool,
) -> Reply {
    let place = SHARED_INPUT.get().expect("a run with folders has shared memory").call();
    // SAFETY: the place is ours until the doorbell.
    let call = unsafe { &mut *place };
    files::encode(folder, request, &mut call.request);
    call.data[..data.len()].copy_from_slice(data);
    match is_seeded {
        true => handoff::syscall(|| (0..SEEDED_RINGS).for_each(|_| console::ring_doorbell())),
        false => serial::ring_and_wait(),
    }
    // SAFETY: it is ours again.
    let call = unsafe { &*place };
    let len = answer.len().min(call.reply.number as usize);
    answer[..len].copy_from_slice(&call.data[..len]);
    call.reply
}
