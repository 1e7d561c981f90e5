//! The latest accesses to each word of memory, and the rule for when a new one conflicts with them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::super::clock::{Clock, Epoch, WarpClocks};
use crate::decode::op::{Action, Op, Pc};
use crate::decode::role::Role;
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
#[inline]
pub(super) fn pages(bytes: &Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
    let Range { start, end } = *bytes;
    let within =
        move |page: usize| start.saturating_sub(page * PAGE)..(end - page * PAGE).min(PAGE);
    let parts = (start / PAGE..end.div_ceil(PAGE)).map(move |page| (page, within(page)));
    parts.filter(|part| !part.1.is_empty())
}

/// An access. One with no lanes is no access.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub(super) struct Record {
    pub time: u32,
    pub lanes: Lanes,
    pub pc: Pc,
    /// Past the cluster's warps for an asynchronous copy.
    pub warp: u16,
    /// Wide enough to leave no padding, so that a record is written all at once.
    pub flags: u16,
}

impl Record {
    pub const WRITE: u16 = 1;
    /// Volatile or atomic. Two such accesses never race.
    pub const STRONG: u16 = 2;
    pub const ATOMIC: u16 = 4;
    /// Another thread wrote the same value, so a reader need not come after this one.
    const REPEATED: u16 = 8;
    /// Made once its cluster may have been waiting for another.
    pub const LATE: u16 = 16;
    /// A read whose value its lanes may not use.
    pub const TENTATIVE: u16 = 32;

    /// The flags that follow from the operation alone.
    #[inline]
    pub fn flags_of(op: &Op, is_write: bool) -> u16 {
        let flag = |flag: u16, is_so: bool| flag * u16::from(is_so);
        flag(Self::WRITE, is_write)
            | flag(Self::STRONG, op.is_strong())
            | flag(Self::ATOMIC, matches!(op.action, Action::Atomic(_)))
            | flag(Self::TENTATIVE, op.role == Role::Tentative)
    }

    #[inline]
    pub fn is(self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    #[inline]
    fn is_plain_write(self) -> bool {
        self.flags & (Self::WRITE | Self::STRONG) == Self::WRITE
    }

    #[inline]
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
    pub fn precedes(self, lanes: Lanes, clocks: &WarpClocks) -> bool {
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
    /// Whether each of its accesses is known to `clock`, or is by the one lane `own` of `warp`. That
    /// is the warp which acts, and never the one that stands for its copies, whose order is not kept.
    #[inline(always)]
    fn is_plainly_before(&self, warp: u32, own: Lanes, clock: &Clock) -> bool {
        let is_before = |old: &Record| {
            old.lanes == 0
                || (old.lanes == own && u32::from(old.warp) == warp)
                || clock.covers(old.epoch())
        };
        let [write, first, second] = &self.0;
        is_before(write) && is_before(first) && is_before(second)
    }

    /// Passes on each access that races with `new`, and returns their number.
    #[inline(never)]
    fn check(
        &mut self,
        new: Record,
        changes_nothing: bool,
        clocks: &WarpClocks,
        mut on_race: impl FnMut(Record),
    ) -> u64 {
        let mut races = 0;
        for old in &mut self.0 {
            match old.conflicts_with(new) || changes_nothing && old.lanes != 0 {
                true if old.precedes(new.lanes, clocks) => {}
                true if changes_nothing => old.flags |= Record::REPEATED,
                true => {
                    on_race(*old);
                    races += 1;
                }
                false => {}
            }
        }
        races
    }

    /// `precedes` says whether an older access comes before this one.
    #[inline(always)]
    fn add(&mut self, new: Record, precedes: impl Fn(Record) -> bool) {
        if new.is_plain_write() {
            self.0 = [new, Record::default(), Record::default()];
            return;
        }
        let [_, first, second] = &mut self.0;
        let takes = |old: &Record| old.lanes == 0 || (old.warp, old.flags) == (new.warp, new.flags);
        let slot = match takes(first) || !takes(second) && precedes(*first) {
            true => first,
            false => second,
        };
        let is_firm = slot.lanes != 0 && !slot.is(Record::TENTATIVE);
        if new.is(Record::TENTATIVE) && is_firm && !precedes(*slot) {
            return;
        }
        let lanes = new.lanes | if slot.is_with(new) { slot.lanes } else { 0 };
        *slot = Record { lanes, ..new };
    }
}

/// Records a plain write of one cell by each of its lanes, until a cell needs a closer look. Returns
/// how many cells it has done, and the lanes that are left.
#[inline(never)]
fn overwrite(cells: &mut [Cell], new: Record, warp: u32, clock: &Clock) -> (usize, Lanes) {
    let mut left = new.lanes;
    for (index, cell) in cells.iter_mut().enumerate() {
        let lanes = left & left.wrapping_neg();
        if !cell.is_plainly_before(warp, lanes, clock) {
            return (index, left);
        }
        let [write, first, second] = &mut cell.0;
        if first.lanes | second.lanes != 0 {
            (*first, *second) = Default::default();
        }
        *write = new;
        write.lanes = lanes;
        left ^= lanes;
    }
    (cells.len(), left)
}

/// Whether the two are equal in some four bytes. Free of branches, so that it uses vectors.
#[inline]
fn share_a_word(a: &[u8], b: &[u8]) -> bool {
    let words = a.as_chunks::<4>().0.iter().zip(b.as_chunks::<4>().0);
    words.fold(false, |found, (a, b)| {
        found | (u32::from_ne_bytes(*a) == u32::from_ne_bytes(*b))
    })
}

pub(super) struct Page {
    /// As wide as the narrowest access so far. None if there has been no access, or only a row.
    cells: Vec<Cell>,
    /// A plain write of the whole page, a piece by each of its lanes, which stands for the cells until
    /// they are needed. Most pages of an output see nothing else. Only global memory has these.
    row: Record,
    /// What the latest stores wrote, for the bytes in `known`.
    values: [u8; PAGE],
    known: u128,
}

impl Default for Page {
    fn default() -> Self {
        Self {
            cells: Vec::new(),
            row: Record::default(),
            values: [0; PAGE],
            known: 0,
        }
    }
}

impl Page {
    /// The bytes of a cell, once they have been [fitted](Self::fit).
    #[inline(always)]
    fn width(&self) -> usize {
        PAGE >> self.cells.len().max(1).trailing_zeros()
    }

    /// The number of cells, or of the row's pieces.
    pub fn pieces(&self) -> usize {
        self.cells.len().max(self.row.lanes.count_ones() as usize)
    }

    #[inline]
    pub fn cell(&self, offset: usize) -> Cell {
        if let Some(lane) = lanes::each(self.row.lanes).nth(offset * self.pieces() / PAGE) {
            let lanes = 1 << lane;
            return Cell([
                Record { lanes, ..self.row },
                Record::default(),
                Record::default(),
            ]);
        }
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
        let room = self.cells.capacity().max(self.pieces());
        if self.cells.is_empty() {
            let (count, row) = (count.max(self.pieces()), std::mem::take(&mut self.row));
            self.cells.resize(count, Cell::default());
            let share = count / row.lanes.count_ones().max(1) as usize;
            for (cells, lane) in self.cells.chunks_mut(share).zip(lanes::each(row.lanes)) {
                let lanes = 1 << lane;
                (cells.iter_mut()).for_each(|cell| cell.0[0] = Record { lanes, ..row });
            }
        } else {
            self.cells = (0..count).map(|n| self.cell(n * PAGE / count)).collect();
        }
        WORK_PER_CELL * (self.cells.capacity() - room.min(self.cells.capacity())) as u64
    }

    /// Records a plain write of the whole page as [`Self::access`] would, if the page has seen nothing
    /// but such writes, and this one plainly replaces the last. Returns the work.
    #[inline(always)]
    pub fn write_row(&mut self, new: Record, value: &[u8; PAGE], clock: &Clock) -> Option<u64> {
        let (old, pieces) = (self.row, u64::from(new.lanes.count_ones()));
        let replaces = || {
            old.lanes == new.lanes
                && (old.warp == new.warp || clock.covers(old.epoch()))
                && !share_a_word(value, &self.values)
        };
        if !self.cells.is_empty() || old.lanes != 0 && !replaces() {
            return None;
        }
        (self.row, self.values, self.known) = (new, *value, u128::MAX);
        Some(pieces * (1 + WORK_PER_CELL * u64::from(old.lanes == 0)))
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

    /// Whether an access would race with the same records whichever of its warp's lanes made it, of
    /// those that know what `clock` does.
    pub fn is_same_for_all_lanes(&self, bytes: Range<usize>, new: Record, clock: &Clock) -> bool {
        let shift = self.width().trailing_zeros();
        let cells = &self.cells[bytes.start >> shift..bytes.end >> shift];
        (cells.iter().flat_map(|cell| &cell.0)).all(|old| {
            old.warp != new.warp || !old.conflicts_with(new) || clock.covers(old.epoch())
        })
    }

    /// Adds more lanes to an access that has just been recorded, and drops those that are not `kept`.
    pub fn add_lanes(&mut self, bytes: Range<usize>, more: Record, kept: Lanes) {
        let shift = self.width().trailing_zeros();
        for cell in &mut self.cells[bytes.start >> shift..bytes.end >> shift] {
            if let Some(slot) = cell.0.iter_mut().find(|slot| slot.is_with(more)) {
                slot.lanes = slot.lanes & kept | more.lanes;
            }
        }
    }

    /// Records one lane's access, with no value, as [`Self::access`] would, if it is to one cell and
    /// plainly comes after all of that cell's. Returns whether it did.
    #[inline(always)]
    pub fn add_one(&mut self, bytes: Range<usize>, new: Record, clocks: &WarpClocks) -> bool {
        let (width, warp) = (self.width(), clocks.now(0).warp);
        let Some(cell) = self.cells.get_mut(bytes.start >> width.trailing_zeros()) else {
            return false;
        };
        let is_plain = bytes.len() == width
            && (clocks.common(new.lanes))
                .is_some_and(|view| cell.is_plainly_before(warp, new.lanes, view.1));
        if is_plain {
            cell.add(new, |_| true);
            if new.is(Record::WRITE) && self.known != 0 {
                self.known &= !mask(&bytes);
            }
        }
        is_plain
    }

    /// Records one lane's access with no check. `value` is what it writes, if that is known.
    pub fn note(&mut self, bytes: Range<usize>, new: Record, value: Option<&[u8]>) {
        let shift = self.width().trailing_zeros();
        for cell in &mut self.cells[bytes.start >> shift..bytes.end >> shift] {
            cell.add(new, |_| false);
        }
        self.keep_value(bytes, new, value);
    }

    #[inline(always)]
    fn keep_value(&mut self, bytes: Range<usize>, new: Record, value: Option<&[u8]>) {
        match value {
            Some(value) => {
                self.known |= mask(&bytes);
                self.values[bytes].copy_from_slice(value);
            }
            None if new.is(Record::WRITE) => self.known &= !mask(&bytes),
            None => {}
        }
    }

    /// Records an access to some bytes, in which `new`'s lanes each take `size` bytes in turn, or all
    /// take the same. `value` is what it writes, if that is known. Each pair of accesses that race is
    /// passed on, with where. Returns the work.
    #[inline]
    pub fn access(
        &mut self,
        (bytes, size): (Range<usize>, usize),
        new: Record,
        value: Option<&[u8]>,
        clocks: &WarpClocks,
        on_race: &mut dyn FnMut([Record; 2], usize),
    ) -> u64 {
        let (width, is_together) = (self.width(), bytes.len() == size);
        let shift = width.trailing_zeros();
        let (nothing, warp) = (Clock::default(), clocks.now(0).warp);
        let clock = clocks.common(new.lanes).map_or(&nothing, |view| view.1);
        let (known, values) = (self.known, &self.values);
        let is_kept = |value: &[u8], start: usize| {
            let (value, part) = (&value[start - bytes.start..], start..start + width);
            value[0] == values[start] && mask(&part) & !known == 0 && value[..width] == values[part]
        };
        let compared = value.filter(|_| known & mask(&bytes) != 0);
        let cells = &mut self.cells[bytes.start >> shift..bytes.end >> shift];
        let (mut work, mut left, mut done) = (cells.len() as u64, new.lanes, 0);
        let changes_all = |value| width >= 4 && !share_a_word(value, &values[bytes.clone()]);
        if !is_together && size == width && new.is_plain_write() && compared.is_none_or(changes_all)
        {
            (done, left) = overwrite(cells, new, warp, clock);
        }
        let mut start = bytes.start + done * width;
        for cell in &mut cells[done..] {
            let lowest = left & left.wrapping_neg();
            let lanes = if is_together { new.lanes } else { lowest };
            let (new, own) = (
                Record { lanes, ..new },
                if lanes == lowest { lanes } else { 0 },
            );
            let changes_nothing = compared.is_some_and(|value| is_kept(value, start));
            if !cell.is_plainly_before(warp, own, clock) {
                work += cell.check(new, changes_nothing, clocks, |old| {
                    on_race([old, new], start)
                });
            }
            if !changes_nothing {
                cell.add(new, |old| old.precedes(lanes, clocks));
            }
            start += width;
            if !is_together && start & (size - 1) == 0 {
                left ^= lowest;
            }
        }
        self.keep_value(bytes, new, value);
        work
    }
}

/// By the page's number.
#[derive(Default)]
pub(super) struct GlobalPages(pub BTreeMap<usize, Box<Page>>);

impl GlobalPages {
    #[inline(never)]
    pub fn page(&mut self, number: usize) -> &mut Page {
        self.0.entry(number).or_default()
    }
}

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
