//! Room for the marks of registers, and of shared and local memory.

use crate::decode::op::{Register, Source};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::mark::Mark;

/// One mark for each lane of each register.
pub(super) struct Registers {
    /// The lanes that have a mark. Most registers hold indices, and have none.
    marked: Vec<Lanes>,
    rows: Vec<[Mark; WARP_SIZE]>,
}

impl Registers {
    pub fn new(count: usize) -> Self {
        Self {
            marked: vec![0; count],
            rows: vec![[Mark::NONE; WARP_SIZE]; count],
        }
    }

    pub fn clear(&mut self) {
        self.marked.fill(0);
    }

    pub fn marked(&self, source: Source) -> Lanes {
        match source {
            Source::Register(register) => self.marked[register as usize],
            Source::Constant(_) => 0,
        }
    }

    pub fn get(&self, source: Source, lane: usize) -> Mark {
        match source {
            Source::Register(register) if self.marked(source) >> lane & 1 != 0 => {
                self.rows[register as usize][lane]
            }
            _ => Mark::NONE,
        }
    }

    pub fn set(&mut self, register: Register, lane: usize, mark: Mark) {
        self.unmark(register, 1 << lane);
        self.marked[register as usize] |= Lanes::from(mark != Mark::NONE) << lane;
        self.rows[register as usize][lane] = mark;
    }

    pub fn unmark(&mut self, register: Register, lanes: Lanes) {
        self.marked[register as usize] &= !lanes;
    }
}

/// One mark for each byte, kept only as far as anything has been written.
#[derive(Default)]
pub(super) struct Bytes(Vec<Mark>);

impl Bytes {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn read(&self, offset: usize, marks: &mut [Mark]) {
        let kept = self.0.get(offset..).unwrap_or_default();
        let (known, rest) = marks.split_at_mut(kept.len().min(marks.len()));
        known.copy_from_slice(&kept[..known.len()]);
        rest.fill(Mark::NONE);
    }

    pub fn write(&mut self, offset: usize, marks: &[Mark]) {
        self.at(offset, marks.len()).copy_from_slice(marks);
    }

    pub fn at(&mut self, offset: usize, length: usize) -> &mut [Mark] {
        if self.0.len() < offset + length {
            self.0.resize(offset + length, Mark::NONE);
        }
        &mut self.0[offset..][..length]
    }
}
