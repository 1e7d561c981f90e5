//! Reads from a cubin what the model of time needs of Hopper's machine code: each instruction's
//! kind, its delays, its branch, and the PTX that it was made from. Nothing here runs that code.

mod instruction;
mod lines;

use object::{Object, ObjectSection};

pub(crate) use instruction::{Flow, Instruction, Issue, SCOREBOARDS, Unit};

const INSTRUCTION_BYTES: usize = 16;

/// What ptxas made of a module.
#[derive(Default)]
pub(crate) struct MachineCode {
    cubin: Vec<u8>,
    /// Where each line of the PTX starts.
    line_starts: Vec<usize>,
}

impl MachineCode {
    pub fn new(cubin: &[u8], ptx: &str) -> Self {
        let breaks = ptx.match_indices('\n').map(|(at, _)| at + 1);
        Self {
            cubin: cubin.to_vec(),
            line_starts: std::iter::once(0).chain(breaks).collect(),
        }
    }

    /// The line of the PTX that holds this byte, counted from 1.
    pub fn line(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// A kernel's instructions. `None` if the cubin lacks the kernel, or was built without `-lineinfo`.
    pub fn listing(&self, kernel: &str) -> Option<Vec<Instruction>> {
        let elf = object::File::parse(self.cubin.as_slice()).ok()?;
        let text = elf.section_by_name(&format!(".text.{kernel}"))?;
        let (words, _) = text.data().ok()?.as_chunks::<INSTRUCTION_BYTES>();
        let rows = lines::rows(&elf, text.index()).filter(|rows| !rows.is_empty())?;
        let line = |index: usize| {
            let address = (index * INSTRUCTION_BYTES) as u64;
            let row = rows.partition_point(|row| row.0 <= address);
            row.checked_sub(1).map_or(0, |row| rows[row].1)
        };
        let decode = |(index, word): (usize, &[u8; INSTRUCTION_BYTES])| {
            Instruction::new(u128::from_le_bytes(*word), index, line(index))
        };
        Some(words.iter().enumerate().map(decode).collect())
    }
}
