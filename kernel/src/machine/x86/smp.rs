//! Starting the other cores.

use super::clock::{self, MICROSECOND, SECOND};
use super::cpu::{self, PreemptGuard};
use super::tables::{self, TrapStacks};
use super::{acpi, apic, entry, paging};
use burrow_abi::MAX_CORES;
use core::mem::offset_of;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicUsize};
use spin::Once;
use x86_64::registers::control::Cr3;
use x86_64::structures::gdt::DescriptorFlags;

/// What one core needs in order to run.
pub struct Launch {
    /// The top of the core's own stack.
    pub stack: usize,
    pub trap_stacks: TrapStacks,
    /// Gets the core's first guard and `stack`.
    pub main: fn(PreemptGuard, usize) -> !,
}

static LAUNCHES: [Once<Launch>; MAX_CORES] = [const { Once::new() }; _];
/// `Launch::stack` again, where assembly can find it.
static STACKS: [AtomicUsize; MAX_CORES] = [const { AtomicUsize::new(0) }; _];
/// Cores take their numbers in the order in which they arrive.
static NEXT_INDEX: AtomicU32 = AtomicU32::new(1);
static READY: AtomicUsize = AtomicUsize::new(1);

/// What the real-mode code reads, at [`PARAMETERS`] in its page.
#[repr(C, packed)]
struct Parameters {
    gdt: [u64; 2],
    gdt_limit: u16,
    gdt_base: u32,
    jump_offset: u32,
    jump_selector: u16,
    cr3: u32,
}

const PARAMETERS: usize = 0x100;

// A core starts in real mode, in a copy of this code below 1 MiB, and goes straight to long mode.
core::arch::global_asm!(
    ".section .rodata.burrow_trampoline, \"a\"",
    ".global burrow_trampoline, burrow_trampoline_64",
    ".code16",
    "burrow_trampoline:",
    "    cli; cld",
    "    mov %cs, %ax; mov %ax, %ds",
    "    lgdtl {gdt}",
    "    mov ${cr4}, %eax; mov %eax, %cr4",
    "    mov {cr3}, %eax; mov %eax, %cr3",
    "    mov $0xc0000080, %ecx; mov ${efer}, %eax; xor %edx, %edx; wrmsr",
    "    mov ${cr0}, %eax; mov %eax, %cr0",
    "    ljmpl *{jump}",
    ".code64",
    "burrow_trampoline_64:",
    "    mov $1, %edi; lock xadd %edi, {next_index}",
    "    mov {stacks}(,%rdi,8), %rsp; xor %ebp, %ebp",
    "    movabs ${arrive}, %rax; call *%rax",
    ".org burrow_trampoline + {size}",
    gdt = const PARAMETERS + offset_of!(Parameters, gdt_limit),
    jump = const PARAMETERS + offset_of!(Parameters, jump_offset),
    cr3 = const PARAMETERS + offset_of!(Parameters, cr3),
    cr0 = const entry::CR0,
    cr4 = const entry::CR4,
    efer = const entry::EFER,
    size = const PARAMETERS,
    next_index = sym NEXT_INDEX,
    stacks = sym STACKS,
    arrive = sym arrive,
    options(att_syntax),
);

unsafe extern "C" {
    static burrow_trampoline: [u8; PARAMETERS];
    static burrow_trampoline_64: u8;
}

extern "C" fn arrive(index: usize) -> ! {
    // SAFETY: this is the core's first Rust code, and the trampoline gave it a new index.
    let guard = unsafe { entry::init_core(index) };
    let launch = LAUNCHES[index].wait();
    tables::load(&guard, launch.trap_stacks);
    apic::init(&guard).expect("the firmware sets all cores up alike");
    READY.fetch_add(1, Release);
    x86_64::instructions::interrupts::enable();
    (launch.main)(guard, launch.stack)
}

fn other_cores(machine: &acpi::Machine) -> impl Iterator<Item = u8> {
    machine.cores.iter().copied().filter(|&id| id != apic::id())
}

/// Resets the other cores. They need 10 ms before [`start`].
pub fn reset(guard: &PreemptGuard, machine: &acpi::Machine) {
    other_cores(machine).for_each(|id| apic::send_init(guard, id));
}

/// Starts the other cores, each with a `launch` of its own, and then takes interrupts here too.
///
/// # Safety
/// `page` must be an unused page below 1 MiB, mapped executable at its physical address.
pub unsafe fn start(
    guard: &PreemptGuard,
    machine: &acpi::Machine,
    page: usize,
    launch: impl Fn() -> Launch,
) {
    let count = machine.cores.len();
    for index in 1..count {
        STACKS[index].store(LAUNCHES[index].call_once(&launch).stack, Relaxed);
    }
    let code = &raw const burrow_trampoline;
    let cr3 = Cr3::read().0.start_address().as_u64();
    let parameters = Parameters {
        gdt: [0, DescriptorFlags::KERNEL_CODE64.bits()],
        gdt_limit: size_of::<[u64; 2]>() as u16 - 1,
        gdt_base: (page + PARAMETERS + offset_of!(Parameters, gdt)) as u32,
        jump_offset: (page + (&raw const burrow_trampoline_64 as usize - code as usize)) as u32,
        jump_selector: size_of::<u64>() as u16,
        cr3: cr3.try_into().expect("the first page tables are below 4 GiB"),
    };
    // SAFETY: the page is ours, and holds both.
    unsafe {
        paging::direct(page).cast::<[u8; PARAMETERS]>().write(*code);
        paging::direct(page + PARAMETERS).cast::<Parameters>().write(parameters);
    }

    cpu::set_count(count);
    // Intel asks for the start-up message twice. A core that has started ignores the second.
    let all_ready = || READY.load(Acquire) == count;
    let started = [200 * MICROSECOND, 60 * SECOND].into_iter().any(|time_limit| {
        other_cores(machine).for_each(|id| apic::send_startup(guard, id, page));
        clock::spin_until(time_limit, all_ready)
    });
    if !started {
        crate::machine::crash::fatal!("only {} of {count} cores started", READY.load(Acquire));
    }
    x86_64::instructions::interrupts::enable();
}

/// How many cores can take an interrupt.
pub(crate) fn ready() -> usize {
    READY.load(Acquire)
}
