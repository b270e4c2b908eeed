//! Finishes a program's ELF file for one boot or image, as [`burrow_abi::image`] describes.

use std::mem;

use anyhow::{Context, Result};
use burrow_abi::image::{OFFSET, TRACEPOINTS_SECTION};
use object::{
    LittleEndian as LE, Object, ObjectSection,
    elf::{FileHeader64, PF_R, PT_GNU_STACK, PT_LOAD, ProgramHeader64},
    pod,
    read::elf::{FileHeader, ProgramHeader},
};

type Segment = ProgramHeader64<LE>;

const PAGE_SIZE: u64 = 4096;

fn segments(file: &[u8]) -> Result<&[Segment]> {
    Ok(FileHeader64::parse(file)?.program_headers(LE, file)?)
}

fn last_loaded(file: &[u8]) -> Result<&Segment> {
    segments(file)?.iter().rfind(|it| it.p_type(LE) == PT_LOAD).context("it has no segment")
}

/// The physical address at which a direct boot's copy of the program ends.
pub fn end(file: &[u8]) -> Result<u64> {
    let last = last_loaded(file)?;
    Ok((last.p_vaddr(LE) + last.p_memsz(LE)).next_multiple_of(PAGE_SIZE).wrapping_sub(OFFSET))
}

/// Whether a file that begins so is one that [`finish`] has made.
pub fn is_one(start: &[u8]) -> bool {
    last_loaded(start).is_ok_and(|it| {
        it.p_paddr(LE).checked_add(OFFSET) == Some(it.p_vaddr(LE)) && it.p_flags(LE) == PF_R
    })
}

/// The boot record of a file that [`finish`] has made.
pub fn record(file: &[u8]) -> Result<&str> {
    Ok(str::from_utf8(last_loaded(file)?.data(LE, file).ok().context("it is cut short")?)?)
}

/// Turns the `nop` of each tracepoint into a jump.
pub fn enable_tracepoints(file: &mut [u8]) -> Result<()> {
    const JUMP: u8 = 0xe9;
    let elf = object::File::parse(&*file)?;
    let table =
        elf.section_by_name(TRACEPOINTS_SECTION).context("it has no tracepoints")?.data()?;
    let words: Vec<_> = table.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    let segments = segments(file)?.to_vec();
    for &[nop, target] in words.as_chunks().0 {
        let holds_it = |it: &&Segment| nop.wrapping_sub(it.p_vaddr(LE)) < it.p_filesz(LE);
        if let Some(segment) = segments.iter().find(holds_it) {
            let at = (segment.p_offset(LE) + (nop - segment.p_vaddr(LE))) as usize;
            file[at] = JUMP;
            file[at + 1..at + 5]
                .copy_from_slice(&(target.wrapping_sub(nop + 5) as u32).to_le_bytes());
        }
    }
    Ok(())
}

/// Gives each segment its physical address, and adds one that holds `record`.
pub fn finish(mut file: Vec<u8>, record: &str) -> Result<Vec<u8>> {
    let address = end(&file)? + OFFSET;
    let offset = (file.len() as u64).next_multiple_of(PAGE_SIZE);
    file.resize(offset as usize, 0);
    file.extend(record.as_bytes());
    // The bootloader refuses a segment that reaches the file's very end.
    file.push(0);

    let mut segments = segments(&file)?.to_vec();
    // There is no room for a further header. This one is only for an operating system.
    let added = segments.iter_mut().find(|it| it.p_type(LE) == PT_GNU_STACK);
    let added = added.context("the program has no spare segment")?;
    added.p_type.set(LE, PT_LOAD);
    added.p_flags.set(LE, PF_R);
    added.p_offset.set(LE, offset);
    added.p_vaddr.set(LE, address);
    added.p_filesz.set(LE, record.len() as u64);
    added.p_memsz.set(LE, record.len() as u64);
    added.p_align.set(LE, PAGE_SIZE);
    for segment in &mut segments {
        segment.p_paddr.set(LE, segment.p_vaddr(LE).saturating_sub(OFFSET));
    }
    let at = FileHeader64::<LE>::parse(&*file)?.e_phoff(LE) as usize;
    file[at..][..mem::size_of_val(&*segments)].copy_from_slice(pod::bytes_of_slice(&segments));
    Ok(file)
}
