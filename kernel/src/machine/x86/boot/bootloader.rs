//! The way in from a disk image, by BIOS or UEFI. The `bootloader` crate has already entered long
//! mode, and mapped the program and all RAM.

use super::Handover;
use crate::machine::x86::entry::{CR0, CR4};
use crate::machine::x86::paging::{DIRECT_MAP, PAGE_SIZE};
use bootloader_api::config::Mapping;
use bootloader_api::info::MemoryRegionKind;
use bootloader_api::{BootInfo, BootloaderConfig};

#[unsafe(link_section = ".bootloader-config")]
static CONFIG: [u8; BootloaderConfig::SERIALIZED_LEN] = {
    let mut config = BootloaderConfig::new_default();
    config.mappings.physical_memory = Some(Mapping::FixedAddress(DIRECT_MAP as u64));
    // The lower half is left to stacks and large heap blocks.
    config.mappings.dynamic_range_start = Some(0xffff_c000_0000_0000);
    config.serialize()
};

/// Compiled code may use SSE anywhere, so assembly turns it on first.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    core::arch::naked_asm!(
        // The linker keeps only what this function leads to.
        "lea rax, [rip + {config}]", "lea rax, [rip + burrow_pvh_entry]",
        "mov eax, {cr0}", "mov cr0, rax",
        "mov eax, {cr4}", "mov cr4, rax",
        "and rsp, -16", "mov rsi, rsp", "xor ebp, ebp",
        "call {enter}",
        config = sym CONFIG, cr0 = const CR0, cr4 = const CR4, enter = sym enter,
    )
}

extern "C" fn enter(info: &BootInfo, stack_top: usize) -> ! {
    let rsdp = info.rsdp_addr.into_option().map(|address| address as usize);
    let mut handover = Handover::new(rsdp, stack_top);
    for region in &*info.memory_regions {
        let addresses = region.start as usize..region.end as usize;
        match region.kind {
            MemoryRegionKind::Usable => handover.add_free(addresses),
            MemoryRegionKind::Bootloader => handover.taken_frames += addresses.len() / PAGE_SIZE,
            _ => {}
        }
    }
    handover.start_kernel()
}
