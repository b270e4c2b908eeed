//! The way in by a direct boot, with Xen's PVH protocol. QEMU copies the program into RAM, and
//! jumps to it in 32-bit mode with paging off and no stack.
//!
//! Assembly does the least that lets Rust run: it maps the first 2 GiB and enters long mode. Rust
//! then builds the real page tables.

use super::Handover;
use crate::machine::image;
use crate::machine::x86::entry::{CR0, CR4, EFER};
use crate::machine::x86::paging::{self, DIRECT_MAP, PAGE_SIZE};
use burrow_abi::image::{OFFSET, VERSION};
use core::ops::Range;
use core::slice;
use x86_64::registers::control::{Cr3, Cr3Flags};
use x86_64::structures::gdt::DescriptorFlags;
use x86_64::structures::paging::{
    FrameAllocator, Mapper, OffsetPageTable, Page, PageSize, PageTable, PageTableFlags as Flags,
    PhysFrame, Size2MiB, Size4KiB,
};
use x86_64::{PhysAddr, VirtAddr};

/// With its lowest page, which stays unmapped to catch an overflow.
const STACK_SIZE: usize = 84 << 10;
/// Devices' registers are below this, so the direct map reaches at least so far.
const DEVICES_END: usize = 4 << 30;

core::arch::global_asm!(
    r#"
.section .note.Xen, "a", @note
.balign 4
    .long 4, 8, 18 // The sizes of the name and the value, and the type: the 32-bit entry.
    .asciz "Xen"
    .quad burrow_pvh_entry - {OFFSET}
.section .burrow.version, "aR"
    .long {VERSION}

.section .bss.burrow_pvh, "aw", @nobits
.balign 4096
.Llevel_4: .skip 4096
.Llevel_3: .skip 4096
.Llevel_2: .skip 2 * 4096
.Lstack:   .skip {STACK_SIZE}

.section .text.burrow_pvh, "ax"
.code32
.global burrow_pvh_entry
burrow_pvh_entry:
    cld
    // An entry is an address and flags: 3 for present and writable, and 0x80 for a 2 MiB page.
    mov $.Llevel_2 - {OFFSET}, %edi
    mov $0x83, %eax
2:  mov %eax, (%edi)
    add $8, %edi
    add $2 << 20, %eax
    jns 2b
    // The same 2 GiB appear at 0, where we run now, in the direct map, and at the very top.
    .irp index, 0, 510
        movl $.Llevel_2 - {OFFSET} + 3, .Llevel_3 - {OFFSET} + 8 * \index
        movl $.Llevel_2 - {OFFSET} + 4096 + 3, .Llevel_3 - {OFFSET} + 8 * \index + 8
    .endr
    .irp index, 0, 256, 511
        movl $.Llevel_3 - {OFFSET} + 3, .Llevel_4 - {OFFSET} + 8 * \index
    .endr

    mov ${CR4}, %eax; mov %eax, %cr4
    mov $.Llevel_4 - {OFFSET}, %eax; mov %eax, %cr3
    mov $0xc0000080, %ecx; mov ${EFER}, %eax; xor %edx, %edx; wrmsr
    mov ${CR0}, %eax; mov %eax, %cr0
    lgdt .Lgdt_pointer - {OFFSET}
    ljmp $8, $.Llong_mode - {OFFSET}
.code64
.Llong_mode:
    mov %ebx, %edi
    mov $.Lstack, %rsi
    lea {STACK_SIZE}(%rsi), %rsp
    xor %ebp, %ebp
    mov ${enter}, %rax; call *%rax

.balign 8
.Lgdt: .quad 0, {CODE_SEGMENT}
.Lgdt_pointer: .word 15
    .long .Lgdt - {OFFSET}
"#,
    OFFSET = const OFFSET,
    VERSION = const VERSION,
    STACK_SIZE = const STACK_SIZE,
    CR0 = const CR0,
    CR4 = const CR4,
    EFER = const EFER,
    CODE_SEGMENT = const DescriptorFlags::KERNEL_CODE64.bits(),
    enter = sym enter,
    options(att_syntax),
);

/// Xen's `hvm_start_info`. Its addresses are physical.
#[repr(C)]
struct StartInfo {
    _magic_to_command_line: [u64; 4],
    rsdp: usize,
    memory_map: usize,
    memory_map_len: u32,
}

/// An entry of the memory map, which does not show that the program is in RAM.
#[repr(C)]
struct Region {
    start: usize,
    len: usize,
    kind: u32,
}

const RAM: u32 = 1;

extern "C" fn enter(start_info: usize, stack: usize) -> ! {
    // SAFETY: the firmware passes both, in low memory that nothing has been given yet.
    let (info, regions) = unsafe {
        let info = &*paging::direct(start_info).cast::<StartInfo>();
        let first = paging::direct(info.memory_map).cast::<Region>();
        (info, slice::from_raw_parts(first, info.memory_map_len as usize))
    };
    let ram = || regions.iter().filter(|it| it.kind == RAM).map(|it| it.start..it.start + it.len);

    let program = image::addresses();
    let mut taken = Taken(physical(program.start)..physical(program.end));
    map_everything(ram().map(|it| it.end).fold(DEVICES_END, usize::max), stack, &mut taken);

    let Taken(taken) = taken;
    let mut handover = Handover::new((info.rsdp != 0).then_some(info.rsdp), stack + STACK_SIZE);
    handover.taken_frames = taken.len() / PAGE_SIZE;
    for piece in ram() {
        handover.add_free(piece.start..piece.end.min(taken.start));
        handover.add_free(piece.start.max(taken.end)..piece.end);
    }
    handover.start_kernel()
}

/// Switches to tables with the direct map up to `end`, and the program without its `guard` page.
fn map_everything(end: usize, guard: usize, taken: &mut Taken) {
    let root = taken.allocate_frame().expect("it always gives one");
    // SAFETY: the frame is new, and the first tables have it in the direct map.
    let mut tables = unsafe {
        let root = &mut *paging::direct(root.start_address().as_u64() as usize).cast();
        PageTable::zero(root);
        OffsetPageTable::new(root, VirtAddr::new(DIRECT_MAP as u64))
    };
    for at in (0..end).step_by(Size2MiB::SIZE as usize) {
        let flags = Flags::WRITABLE | Flags::NO_EXECUTE;
        map::<Size2MiB>(&mut tables, DIRECT_MAP + at, at, flags, taken);
    }
    for segment in image::loaded_segments() {
        let mut flags = Flags::empty();
        flags.set(Flags::WRITABLE, segment.is_writable());
        flags.set(Flags::NO_EXECUTE, !segment.is_code());
        for page in segment.pages().step_by(PAGE_SIZE).filter(|&page| page != guard) {
            map::<Size4KiB>(&mut tables, page, physical(page), flags, taken);
        }
    }
    // SAFETY: the code, its stack and the direct map all stay where they are.
    unsafe { Cr3::write(root, Cr3Flags::empty()) };
}

fn map<S: PageSize>(
    tables: &mut impl Mapper<S>,
    address: usize,
    physical: usize,
    flags: Flags,
    taken: &mut Taken,
) {
    let page = Page::containing_address(VirtAddr::new(address as u64));
    let frame = PhysFrame::containing_address(PhysAddr::new(physical as u64));
    let flags = flags | Flags::PRESENT | Flags::ACCESSED;
    // SAFETY: the tables are not in use yet.
    let mapped = unsafe { tables.map_to(page, frame, flags, taken) };
    mapped.ok().expect("no two segments share a page").ignore();
}

fn physical(address: usize) -> usize {
    address - OFFSET as usize
}

/// The physical addresses of the program, and of the page tables that are put right after it.
struct Taken(Range<usize>);

// SAFETY: the RAM after the program is unused, and each frame is given once.
unsafe impl FrameAllocator<Size4KiB> for Taken {
    fn allocate_frame(&mut self) -> Option<PhysFrame> {
        let frame = PhysFrame::containing_address(PhysAddr::new(self.0.end as u64));
        self.0.end += PAGE_SIZE;
        Some(frame)
    }
}
