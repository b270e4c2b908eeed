//! How to get from a frame to its caller's. `gimli` reads that from the tables which the linker has made.

use crate::machine::image;
use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, Pointer, RegisterRule};
use gimli::{Register, UnwindContext, UnwindSection, UnwindTableRow, X86_64};

/// The registers that a call keeps, in the order of [`Registers::kept`].
const KEPT: [Register; 6] =
    [X86_64::RBX, X86_64::RBP, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

/// What a frame has in the processor when a call returns to it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Registers {
    pub kept: [usize; 6],
    pub rsp: usize,
    pub rip: usize,
}

/// All that the tables say of one address.
#[derive(Clone, Copy)]
pub struct Rule {
    pub function: usize,
    /// These two are 0 for a function with no destructors.
    pub personality: usize,
    pub landing_pads: usize,
    pub pushed_arguments: usize,
    /// The caller's stack pointer is `offset` above `rbp`, or else above `rsp`.
    has_frame_pointer: bool,
    offset: i32,
    /// Where each of [`KEPT`] is saved, from there. 0 if it is not.
    saved: [i16; 6],
}

impl Rule {
    /// # Safety
    /// `frame` must be on a live stack, at this rule's address.
    pub unsafe fn caller(&self, frame: &Registers) -> Registers {
        let base = if self.has_frame_pointer { frame.kept[1] } else { frame.rsp };
        let rsp = base.wrapping_add_signed(self.offset as isize);
        // SAFETY: the caller's promise.
        let word =
            |offset: i16| unsafe { *(rsp.wrapping_add_signed(offset.into()) as *const usize) };
        let kept = core::array::from_fn(|at| {
            if self.saved[at] == 0 { frame.kept[at] } else { word(self.saved[at]) }
        });
        Registers { kept, rsp, rip: word(-8) }
    }
}

/// Room for gimli to work in, so that it allocates nothing.
struct OnStack;

impl gimli::UnwindContextStorage<usize> for OnStack {
    type Rules = [(Register, RegisterRule<usize>); 16];
    type Stack = [UnwindTableRow<usize, Self>; 3];
}

/// `None` outside any function, and in one whose frame takes a DWARF expression to describe. rustc makes no such.
pub fn at(address: usize) -> Option<Rule> {
    let index_at = image::unwind_index()?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index_at as u64);
    let index =
        EhFrameHdr::new(image::rest_of_segment(index_at)?, LittleEndian).parse(&bases, 8).ok()?;
    let tables_at = follow(index.eh_frame_ptr());
    let tables = EhFrame::new(image::rest_of_segment(tables_at)?, LittleEndian);
    let bases = bases.set_eh_frame(tables_at as u64);
    let entry = index
        .table()?
        .fde_for_address(&tables, &bases, address as u64, EhFrame::cie_from_offset)
        .ok()?;
    let mut room = UnwindContext::<_, OnStack>::new_in();
    let row = entry.unwind_info_for_address(&tables, &bases, &mut room, address as u64).ok()?;

    let &CfaRule::RegisterAndOffset { register: base @ (X86_64::RBP | X86_64::RSP), offset } =
        row.cfa()
    else {
        return None;
    };
    let mut saved = [0; 6];
    for (saved, register) in saved.iter_mut().zip(KEPT) {
        *saved = match row.register(register) {
            RegisterRule::Undefined | RegisterRule::SameValue => 0,
            RegisterRule::Offset(offset) => offset.try_into().ok()?,
            _ => return None,
        };
    }
    Some(Rule {
        function: entry.initial_address() as usize,
        personality: entry.personality().map_or(0, follow),
        landing_pads: entry.lsda().map_or(0, follow),
        pushed_arguments: row.saved_args_size() as usize,
        has_frame_pointer: base == X86_64::RBP,
        offset: offset.try_into().ok()?,
        saved,
    })
}

fn follow(pointer: Pointer) -> usize {
    match pointer {
        Pointer::Direct(address) => address as usize,
        // SAFETY: the linker has put an address there.
        Pointer::Indirect(address) => unsafe { (address as *const usize).read_unaligned() },
    }
}
