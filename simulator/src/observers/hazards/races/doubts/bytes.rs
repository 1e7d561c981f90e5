//! Which bytes of a shared or local memory hold a proper value.

use std::collections::HashMap;
use std::ops::Range;

use super::super::cells::{PAGE, mask, pages};
use super::registers::Cause;

#[derive(Default)]
pub(super) struct Bytes {
    /// A bit for each byte that does, by page. It grows as needed.
    written: Vec<u128>,
    /// For the bytes that have been given a value in doubt.
    causes: HashMap<usize, Cause>,
}

impl Bytes {
    fn page(&self, number: usize) -> u128 {
        self.written.get(number).map_or(0, |&bits| bits)
    }

    /// Returns the work.
    #[inline]
    pub fn write(&mut self, bytes: &Range<usize>) -> u64 {
        let growth = bytes.end.div_ceil(PAGE).saturating_sub(self.written.len());
        self.written.resize(self.written.len() + growth, 0);
        pages(bytes).for_each(|(number, part)| self.written[number] |= mask(&part));
        (growth + bytes.len() / 2048) as u64
    }

    pub fn spoil(&mut self, byte: usize, cause: Cause) {
        if let Some(page) = self.written.get_mut(byte / PAGE) {
            *page &= !(1 << (byte % PAGE));
        }
        self.causes.insert(byte, cause);
    }

    /// Whether some bytes of one page all hold a proper value.
    #[inline(always)]
    pub fn are_written(&self, number: usize, part: &Range<usize>) -> bool {
        let page = self.page(number);
        page == u128::MAX || mask(part) & !page == 0
    }

    #[inline]
    pub fn first_unwritten(&self, bytes: &Range<usize>) -> Option<usize> {
        pages(bytes).find_map(|(number, part)| {
            let missing = mask(&part) & !self.page(number);
            (missing != 0).then(|| number * PAGE + missing.trailing_zeros() as usize)
        })
    }

    /// A bit for each byte of an element, of at most 8, that is unwritten.
    #[inline]
    pub fn unwritten(&self, start: usize, size: usize) -> u32 {
        (!self.page(start / PAGE) >> (start % PAGE)) as u32 & ((1 << size.min(8)) - 1)
    }

    /// Why an unwritten byte is in doubt, if it is not simply untouched.
    pub fn cause(&self, byte: usize) -> Option<Cause> {
        self.causes.get(&byte).copied()
    }
}
