//! The descriptor tables: a GDT and TSS for each core, and one IDT for all.

use super::cpu::{Interrupt, PerCore, PreemptGuard, per_core};
use super::{apic, trap};
use spin::Once;
use x86_64::VirtAddr;
use x86_64::instructions::segmentation::{CS, DS, ES, SS, Segment};
use x86_64::instructions::tables::{lidt, load_tss};
use x86_64::structures::DescriptorTablePointer;
use x86_64::structures::gdt::{Descriptor, GlobalDescriptorTable};
use x86_64::structures::idt::{Entry, ExceptionVector};
use x86_64::structures::tss::TaskStateSegment;

/// The tops of the stacks that the CPU switches to on a trap. It must never push a trap onto a
/// goroutine's stack, where the next page may be missing.
#[derive(Clone, Copy)]
pub struct TrapStacks([usize; 3]);

const INTERRUPT_STACK: u16 = 0;
const EXCEPTION_STACK: u16 = 1;
/// For what can strike while the other two are in use.
const EMERGENCY_STACK: u16 = 2;

impl TrapStacks {
    /// `allocate` returns the top of a new, fully mapped stack of the given size.
    pub fn new(allocate: fn(usize) -> usize) -> Self {
        Self([4 << 10, 16 << 10, 8 << 10].map(allocate))
    }
}

static TSS: PerCore<Once<TaskStateSegment>> = per_core!(Once::new());
static GDT: PerCore<Once<GlobalDescriptorTable>> = per_core!(Once::new());
static IDT: Once<[Entry<()>; 256]> = Once::new();

/// Loads this core's tables.
pub fn load(_: &PreemptGuard, stacks: TrapStacks) {
    let core = super::cpu::index();
    let tss = TSS.of(core).call_once(|| {
        let mut tss = TaskStateSegment::new();
        for (index, top) in stacks.0.into_iter().enumerate() {
            tss.interrupt_stack_table[index] = VirtAddr::new(top as u64);
        }
        tss
    });
    let mut gdt = GlobalDescriptorTable::new();
    let code = gdt.append(Descriptor::kernel_code_segment());
    let data = gdt.append(Descriptor::kernel_data_segment());
    let task = gdt.append(Descriptor::tss_segment(tss));
    GDT.of(core).call_once(|| gdt).load();
    // SAFETY: the selectors are those of the table just loaded, and all tables are static.
    unsafe {
        CS::set_reg(code);
        SS::set_reg(data);
        DS::set_reg(data);
        ES::set_reg(data);
        load_tss(task);
        let idt = IDT.call_once(interrupt_table);
        lidt(&DescriptorTablePointer {
            limit: size_of_val(idt) as u16 - 1,
            base: VirtAddr::from_ptr(idt),
        });
    }
}

/// The top of the stack on which this core takes interrupts.
pub(super) fn interrupt_stack(guard: &PreemptGuard) -> usize {
    let stacks = TSS.get(guard).wait().interrupt_stack_table;
    stacks[usize::from(INTERRUPT_STACK)].as_u64() as usize
}

fn interrupt_table() -> [Entry<()>; 256] {
    let mut table = [Entry::missing(); 256];
    let mut set = |vector: u8, handler: usize, stack| {
        // SAFETY: the handlers are `trap`'s stubs, and every core's TSS has the three stacks.
        unsafe {
            table[usize::from(vector)]
                .set_handler_addr(VirtAddr::new(handler as u64))
                .set_stack_index(stack);
        }
    };
    for vector in 0..trap::EXCEPTIONS {
        use ExceptionVector::{Double, MachineCheck, NonMaskableInterrupt};
        let stack = match vector.try_into() {
            Ok(NonMaskableInterrupt | Double | MachineCheck) => EMERGENCY_STACK,
            _ => EXCEPTION_STACK,
        };
        set(vector, trap::exception_stub(vector), stack);
    }
    // The firmware may have left any vector pending. An IPI acknowledges it, and does no harm.
    for vector in trap::EXCEPTIONS..=u8::MAX {
        set(vector, trap::interrupt_stub(Interrupt::Ipi.number()), INTERRUPT_STACK);
    }
    for number in 0..Interrupt::COUNT {
        set(Interrupt::FIRST_VECTOR + number, trap::interrupt_stub(number), INTERRUPT_STACK);
    }
    for vector in apic::SPURIOUS_VECTORS {
        set(vector, trap::spurious_stub(), INTERRUPT_STACK);
    }
    table
}
