//! Finds the devices of a machine that has no bus to ask, such as QEMU's `microvm`.
//!
//! ACPI describes them in the DSDT, as a program in a language of its own. For these devices the
//! program only states constants, so they are picked out by their encodings (ACPI 6.5, 6.4 and 20.2).
#![deny(unsafe_code)]

use super::acpi::{self, Wire};

/// It starts each description: the name of the hardware id, and the prefix of a string.
const HARDWARE_ID: &[u8] = b"_HID\x0d";

/// Where a device is.
#[derive(Clone, Copy)]
pub struct Device {
    /// The physical address of its registers.
    pub registers: usize,
    pub wire: Wire,
}

/// The virtio devices.
pub fn virtio() -> impl Iterator<Item = Device> {
    // A fixed range of memory that can be written.
    find(b"LNRO0005", &[0x86, 9, 0, 1])
}

/// The generic event device, which stands in for the power button's wire.
pub(super) fn event_device() -> Option<Device> {
    // The region named EREG, in memory, at a 32-bit constant.
    find(b"ACPI0013", b"EREG\0\x0c").next()
}

/// The devices with this `id`. The address of each one's registers follows `before_address`.
fn find(id: &'static [u8], before_address: &'static [u8]) -> impl Iterator<Item = Device> {
    /// It is followed by a byte of flags, the count of wires, and the wire.
    const INTERRUPT: &[u8] = &[0x89, 6, 0];
    let number = |bytes: &[u8]| bytes.first_chunk().copied().map(u32::from_le_bytes);
    let first = after(acpi::dsdt().unwrap_or_default(), HARDWARE_ID);
    let descriptions = core::iter::successors(first, |rest| after(rest, HARDWARE_ID));
    descriptions.filter(move |it| it.starts_with(id)).filter_map(move |it| {
        Some(Device {
            registers: number(after(it, before_address)?)? as usize,
            wire: Wire::Global(number(after(it, INTERRUPT)?.get(2..)?)?),
        })
    })
}

fn after<'a>(bytes: &'a [u8], mark: &[u8]) -> Option<&'a [u8]> {
    (0..bytes.len())
        .filter(|&at| bytes[at] == mark[0])
        .find_map(|at| bytes[at..].strip_prefix(mark))
}
