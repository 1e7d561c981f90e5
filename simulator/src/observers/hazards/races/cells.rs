//! The latest accesses to each word of memory, and the rule for when a new one conflicts with them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::super::clock::{Clock, Epoch, WarpClocks};
use crate::decode::op::Pc;
use crate::lanes::{self, Lanes};

/// As many bytes as a `u128` has bits.
pub(super) const PAGE: usize = 128;

/// Copies start and end on multiples of this, so they never split a cell.
const WIDEST_CELL: usize = 16;

/// The work that a cell's memory is counted as. It bounds that memory at 12 bytes a unit.
const WORK_PER_CELL: u64 = 4;

/// A bit for each of some bytes of a page, which are not none.
#[inline(always)]
pub(super) fn mask(bytes: &Range<usize>) -> u128 {
    u128::MAX >> (PAGE - bytes.len()) << bytes.start
}

/// Cuts a range into pages: each one's number, and the range in it.
pub(super) fn pages(bytes: &Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
    let Range { start, end } = *bytes;
    let within =
        move |page: usize| start.saturating_sub(page * PAGE)..(end - page * PAGE).min(PAGE);
    let parts = (start / PAGE..end.div_ceil(PAGE)).map(move |page| (page, within(page)));
    parts.filter(|part| !part.1.is_empty())
}

/// An access. One with no lanes is no access.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    pub time: u32,
    pub lanes: Lanes,
    pub pc: Pc,
    /// Past the cluster's warps for an asynchronous copy.
    pub warp: u16,
    pub flags: u8,
}

impl Record {
    pub const WRITE: u8 = 1;
    /// Volatile or atomic. Two such accesses never race.
    pub const STRONG: u8 = 2;
    pub const ATOMIC: u8 = 4;
    /// Another thread wrote the same value, so a reader need not come after this one.
    const REPEATED: u8 = 8;
    /// Made once its cluster may have been waiting for another.
    pub const LATE: u8 = 16;

    pub fn is(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn epoch(self) -> Epoch {
        let Self {
            warp, lanes, time, ..
        } = self;
        Epoch {
            warp: warp.into(),
            lanes,
            time,
        }
    }

    /// Whether the two differ only in their lanes.
    #[inline(always)]
    fn is_with(self, other: Self) -> bool {
        (self.warp, self.time, self.pc, self.flags)
            == (other.warp, other.time, other.pc, other.flags)
    }

    /// Whether the two race unless something orders them.
    #[inline]
    pub fn conflicts_with(self, later: Self) -> bool {
        let is_write = self.is(Self::WRITE) && !self.is(Self::REPEATED);
        self.lanes != 0
            && (is_write || later.is(Self::WRITE))
            && self.flags & later.flags & Self::STRONG == 0
    }

    /// Lanes that store together store one value, so it is enough to come after one of them.
    #[inline]
    fn precedes(self, lanes: Lanes, clocks: &WarpClocks) -> bool {
        if self.is(Self::WRITE) && !self.is(Self::ATOMIC) {
            return clocks.unaware(lanes, self.epoch()) == 0;
        }
        let knows = |lane: usize| clocks.order_after(1 << lane, self.epoch()).0;
        knows(lanes::first(lanes)) && (lanes.is_power_of_two() || knows(lanes::last(lanes)))
    }
}

/// The latest ordinary write, and then two of the accesses since. Two are enough for one of them to
/// be another warp's.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell(pub [Record; 3]);

impl Cell {
    /// `precedes` says whether an older access comes before this one.
    #[inline(always)]
    fn add(&mut self, new: Record, precedes: impl Fn(Record) -> bool) {
        if new.is(Record::WRITE) && !new.is(Record::STRONG) {
            self.0 = [new, Record::default(), Record::default()];
            return;
        }
        let [_, first, second] = &mut self.0;
        let takes = |old: &Record| old.lanes == 0 || (old.warp, old.flags) == (new.warp, new.flags);
        let slot = match takes(first) || !takes(second) && precedes(*first) {
            true => first,
            false => second,
        };
        let lanes = new.lanes | if slot.is_with(new) { slot.lanes } else { 0 };
        *slot = Record { lanes, ..new };
    }
}

pub(super) struct Page {
    /// As wide as the narrowest access so far. None if there has been no access.
    cells: Vec<Cell>,
    /// What the latest stores wrote, for the bytes in `known`.
    values: [u8; PAGE],
    known: u128,
}

impl Default for Page {
    fn default() -> Self {
        Self {
            cells: Vec::new(),
            values: [0; PAGE],
            known: 0,
        }
    }
}

impl Page {
    /// The bytes of a cell.
    #[inline(always)]
    pub fn width(&self) -> usize {
        PAGE >> self.cells.len().max(1).trailing_zeros()
    }

    pub fn cell(&self, offset: usize) -> Cell {
        self.cells
            .get(offset * self.cells.len() / PAGE)
            .copied()
            .unwrap_or_default()
    }

    pub fn value(&self, bytes: Range<usize>) -> Option<&[u8]> {
        (mask(&bytes) & !self.known == 0).then(|| &self.values[bytes])
    }

    /// Makes the cells narrow enough for accesses of this size. Returns the work.
    #[inline(always)]
    pub fn fit(&mut self, size: usize) -> u64 {
        let count = PAGE >> size.min(WIDEST_CELL).trailing_zeros();
        match self.cells.len() < count {
            true => self.split(count),
            false => 0,
        }
    }

    #[inline(never)]
    fn split(&mut self, count: usize) -> u64 {
        let room = self.cells.capacity();
        if self.cells.is_empty() {
            self.cells.resize(count, Cell::default());
        } else {
            self.cells = (0..count).map(|n| self.cell(n * PAGE / count)).collect();
        }
        WORK_PER_CELL * (self.cells.capacity() - room.min(self.cells.capacity())) as u64
    }

    /// Records a plain read by lanes that know what `clock` does, as [`Self::access`] would, if every
    /// write plainly comes before it. Returns the work.
    #[inline(always)]
    pub fn read(&mut self, bytes: Range<usize>, new: Record, clock: &Clock) -> Option<u64> {
        let shift = self.width().trailing_zeros();
        let cells = (self.cells).get_mut(bytes.start >> shift..bytes.end >> shift)?;
        let own = |old: Record| match old.warp == new.warp && new.lanes.is_power_of_two() {
            true => new.lanes,
            false => 0,
        };
        let precedes = |old: Record| clock.unknown_lanes(old.epoch()) & !own(old) == 0;
        for cell in &mut *cells {
            let [write, first, second] = &cell.0;
            if (first.flags | second.flags) & Record::WRITE != 0 || !clock.covers(write.epoch()) {
                return None;
            }
            cell.add(new, precedes);
        }
        Some(cells.len() as u64)
    }

    /// Adds more lanes to a read that has just been recorded.
    pub fn add_lanes(&mut self, bytes: Range<usize>, more: Record) {
        let shift = self.width().trailing_zeros();
        for cell in &mut self.cells[bytes.start >> shift..bytes.end >> shift] {
            if let Some(slot) = cell.0.iter_mut().find(|slot| slot.is_with(more)) {
                slot.lanes |= more.lanes;
            }
        }
    }

    /// Records an access to some bytes, and passes on each access that it races with, and where.
    /// `value` is what it writes, if that is known. Returns the work.
    #[inline]
    pub fn access(
        &mut self,
        bytes: Range<usize>,
        new: Record,
        value: Option<&[u8]>,
        clocks: &WarpClocks,
        mut on_race: impl FnMut(Record, usize),
    ) -> u64 {
        let width = self.width();
        let mut work = 0;
        let mut start = bytes.start;
        while start < bytes.end {
            let part = start..start + width;
            let value = value.map(|value| &value[start - bytes.start..][..width]);
            let changes_nothing = value.is_some() && value == self.value(part.clone());
            let cell = &mut self.cells[start >> width.ilog2()];
            for old in &mut cell.0 {
                match old.conflicts_with(new) || changes_nothing && old.lanes != 0 {
                    true if old.precedes(new.lanes, clocks) => {}
                    true if changes_nothing => old.flags |= Record::REPEATED,
                    true => on_race(*old, start),
                    false => {}
                }
            }
            if !changes_nothing {
                cell.add(new, |old| old.precedes(new.lanes, clocks));
            }
            (start, work) = (part.end, work + 1);
        }
        match value {
            Some(value) => {
                self.known |= mask(&bytes);
                self.values[bytes].copy_from_slice(value);
            }
            None if new.is(Record::WRITE) => self.known &= !mask(&bytes),
            None => {}
        }
        work
    }
}

/// By the page's number.
pub(super) type GlobalPages = BTreeMap<usize, Box<Page>>;

/// One block's. It grows as ordinary accesses need it.
#[derive(Default)]
pub(super) struct SharedPages(Vec<Option<Box<Page>>>);

impl SharedPages {
    #[inline]
    pub fn page(&mut self, number: usize) -> &mut Page {
        if self.0.len() <= number {
            self.0.resize_with(number + 1, || None);
        }
        self.0[number].get_or_insert_default()
    }

    /// Returns the work.
    pub fn forget(&mut self, bytes: &Range<usize>) -> u64 {
        let kept = bytes.start..bytes.end.min(self.0.len() * PAGE).max(bytes.start);
        for (number, part) in pages(&kept) {
            let Some(page) = &mut self.0[number] else {
                continue;
            };
            let (count, width) = (page.cells.len(), page.width());
            page.known &= !mask(&part);
            match part.len() {
                PAGE => page.cells.clear(),
                _ => page.cells
                    [(part.start / width).min(count)..part.end.div_ceil(width).min(count)]
                    .fill(Cell::default()),
            }
        }
        (kept.len() / PAGE / 8) as u64
    }
}
