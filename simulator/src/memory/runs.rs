//! The history of each byte of a page, as runs of bytes that share one.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::page::PAGE_BYTES;
use crate::mark::Mark;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reader {
    Host,
    /// The first half of a TMA reduce, which the write that follows accounts for.
    Update,
    /// An atomic, which is an update too, but by an ordinary instruction.
    Atomic,
    /// The TMA, fetching a tensor map.
    Descriptor,
    Tma,
    Ordinary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writer {
    Host,
    TmaStore,
    TmaReduce,
    Store,
    Atomic,
}

/// Where a byte's present value comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Value {
    /// The page's fill, else the region's initial bytes.
    #[default]
    Base,
    Expected,
    Held,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct History {
    pub value: Value,
    pub writer: Option<Writer>,
    /// Where the written value came from, if an input is being followed.
    pub mark: Mark,
    flags: u8,
}

impl History {
    pub const READ_BY_TMA: u8 = 1;
    pub const READ_BY_LOAD: u8 = 2;
    pub const WRITTEN_IN_THIS_LAUNCH: u8 = 4;
    /// The value was computed from memory that nothing had written.
    pub const SPOILT: u8 = 8;

    pub fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn with(self, flag: u8, set: bool) -> Self {
        let flags = if set {
            self.flags | flag
        } else {
            self.flags & !flag
        };
        Self { flags, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
struct Run {
    end: u16,
    history: History,
}

/// The runs that a page keeps in place, which spares a cache miss and an allocation. It is enough
/// for a page through which two threads are working.
const FEW: usize = 4;

/// Neighbouring runs differ, and the last ends the page.
#[derive(Clone, Debug)]
pub(super) struct Runs(SmallVec<[Run; FEW]>);

impl Default for Runs {
    fn default() -> Self {
        let (end, history) = (PAGE_BYTES as u16, History::default());
        Self(smallvec![Run { end, history }])
    }
}

impl Runs {
    pub fn held_bytes(&self) -> usize {
        usize::from(self.0.spilled()) * size_of_val(&self.0[..])
    }

    /// The runs that meet a range, cut to it.
    #[inline]
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, History)> {
        let runs = &*self.0;
        let first = runs.partition_point(|run| usize::from(run.end) <= range.start);
        let mut start = range.start;
        runs[first..].iter().map_while(move |run| {
            let part = start..range.end.min(run.end.into());
            start = part.end;
            (!part.is_empty()).then_some((part, run.history))
        })
    }

    /// The run that holds all of a range that is not empty, if one does.
    #[inline(always)]
    fn holder(&self, range: &Range<usize>) -> Option<usize> {
        let index = self
            .0
            .partition_point(|run| usize::from(run.end) <= range.start);
        (range.end <= self.0.get(index)?.end.into()).then_some(index)
    }

    /// Changes the history of a range that is not empty. `change` sees each run, cut to the range.
    #[inline(always)]
    pub fn update(
        &mut self,
        range: Range<usize>,
        mut change: impl FnMut(Range<usize>, History) -> History,
    ) {
        let Some(index) = self.holder(&range) else {
            return self.update_several(range, &mut change);
        };
        let old = self.0[index].history;
        let new = change(range.clone(), old);
        // Repeated atomics, for one, mostly leave a run as it is.
        if new == old {
            return;
        }
        // Work that goes on from where it was only moves the end of the run before.
        if let [.., before, holder] = &mut self.0[..=index]
            && usize::from(before.end) == range.start
            && range.end < holder.end.into()
            && before.history == new
        {
            before.end = range.end as u16;
            return;
        }
        self.update_several(range, &mut |_, _| new);
    }

    #[inline(never)]
    fn update_several(
        &mut self,
        range: Range<usize>,
        change: &mut dyn FnMut(Range<usize>, History) -> History,
    ) {
        let first = self.split_at(range.start);
        let after = self.split_at(range.end);
        let mut start = range.start;
        for run in &mut self.0[first..after] {
            run.history = change(start..run.end.into(), run.history);
            start = run.end.into();
        }
        let stop = (after + 1).min(self.0.len());
        let mut kept = first.saturating_sub(1);
        for next in kept + 1..stop {
            if self.0[next].history != self.0[kept].history {
                kept += 1;
            }
            self.0[kept] = self.0[next];
        }
        self.0.drain(kept + 1..stop);
        // With room to spare, so that the next split does not allocate again.
        let count = self.0.len();
        if count < FEW {
            self.0.shrink_to_fit();
        } else if self.0.capacity() > 4 * count + 16 {
            self.0.grow(2 * count);
        }
    }

    /// Makes a run start at this offset, and returns its index.
    fn split_at(&mut self, offset: usize) -> usize {
        let index = self.0.partition_point(|run| usize::from(run.end) <= offset);
        let start = index.checked_sub(1).map_or(0, |before| self.0[before].end);
        if usize::from(start) == offset {
            return index;
        }
        let (end, history) = (offset as u16, self.0[index].history);
        self.0.insert(index, Run { end, history });
        index + 1
    }
}
