//! The latest accesses to each part of a block's shared memory.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use super::clock::Epoch;
use crate::origin::Origin;

/// Copies start and end on multiples of this, so no finer record is needed.
const GRANULE: usize = 16;
const GRANULES_PER_CHUNK: usize = 64;

/// A copy into shared memory.
pub(super) struct IssuedLoad {
    pub origin: Origin,
    pub warp: usize,
    /// The index of its barrier in the block.
    pub barrier: usize,
    /// How many phases the barrier had completed when the bytes landed.
    pub landed: Cell<Option<u64>>,
}

/// One thread's bulk group.
pub(super) struct Group {
    /// Its first copy.
    pub origin: Origin,
    pub state: Cell<GroupState>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GroupState {
    Open,
    Committed,
    Awaited(Epoch),
    /// So old that it is taken to be complete.
    Forgotten,
}

/// A copy out of shared memory.
#[derive(Clone)]
pub(super) struct IssuedStore {
    pub origin: Origin,
    pub group: Rc<Group>,
}

/// Disjoint ranges in order, each with the latest value put there.
pub(super) struct Spans<T> {
    spans: Vec<(Range<usize>, T)>,
    /// Where the latest search ended. Buffers are mostly used in turn, so the next ends nearby.
    latest: Cell<usize>,
}

impl<T> Default for Spans<T> {
    fn default() -> Self {
        Self {
            spans: Vec::new(),
            latest: Cell::new(0),
        }
    }
}

impl<T: Clone> Spans<T> {
    /// The index of the first span that ends after this offset.
    #[inline]
    fn first_after(&self, offset: usize) -> usize {
        let is_before = |span: &(Range<usize>, T)| span.0.end <= offset;
        let latest = self.latest.get();
        let first = match self.spans.get(latest..) {
            Some([span, ..]) if span.0.contains(&offset) => latest,
            Some([_, span, ..]) if span.0.contains(&offset) => latest + 1,
            _ if !self.spans.first().is_some_and(is_before) => 0,
            _ => self.spans.partition_point(is_before),
        };
        self.latest.set(first);
        first
    }

    #[inline]
    fn indices(&self, range: &Range<usize>) -> Range<usize> {
        let first = self.first_after(range.start);
        let count = self.spans[first..]
            .iter()
            .take_while(|span| span.0.start < range.end)
            .count();
        first..first + count
    }

    #[inline(always)]
    pub fn overlapping(&self, range: &Range<usize>) -> &[(Range<usize>, T)] {
        // Flags and other variables mostly lie before or after all the buffers.
        match (self.spans.first(), self.spans.last()) {
            (Some(first), Some(last)) if first.0.start < range.end && range.start < last.0.end => {
                &self.spans[self.indices(range)]
            }
            _ => &[],
        }
    }

    /// Returns the value of the very same range, if it had one.
    pub fn insert(&mut self, range: Range<usize>, value: T) -> Option<T> {
        let covered = self.indices(&range);
        match &mut self.spans[covered.clone()] {
            _ if range.is_empty() => {}
            [] => self.spans.insert(covered.start, (range, value)),
            [same] if same.0 == range => return Some(std::mem::replace(&mut same.1, value)),
            spans => {
                let head = spans.first().map(|s| (s.0.start..range.start, s.1.clone()));
                let tail = spans.last().map(|s| (range.end..s.0.end, s.1.clone()));
                let parts = [head, Some((range, value)), tail].into_iter().flatten();
                self.spans
                    .splice(covered, parts.filter(|part| !part.0.is_empty()));
            }
        }
        None
    }
}

/// An ordinary access. One with no lanes is no access.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct LastAccess {
    pub epoch: Epoch,
    pub origin: Origin,
}

#[derive(Default)]
pub(super) struct Shadow {
    pub loads: Spans<Rc<IssuedLoad>>,
    pub stores: Spans<IssuedStore>,
    /// The latest read and write of each granule. It grows as ordinary accesses need it.
    marks: Vec<[LastAccess; 2]>,
    /// For each chunk, a bit for each granule that has a mark. A copy's usually have none.
    marked: Vec<u64>,
}

fn granules(bytes: &Range<usize>) -> Range<usize> {
    bytes.start / GRANULE..bytes.end.div_ceil(GRANULE)
}

impl Shadow {
    pub fn reset(&mut self) {
        self.loads.spans.clear();
        self.stores.spans.clear();
        self.unmark(&(0..self.marks.len() * GRANULE));
    }

    #[inline(always)]
    pub fn mark(&mut self, bytes: Range<usize>, is_write: bool, mark: LastAccess) {
        for granule in granules(&bytes) {
            let chunk = granule / GRANULES_PER_CHUNK;
            if self.marked.len() <= chunk {
                self.marked.resize(chunk + 1, 0);
                self.marks
                    .resize((chunk + 1) * GRANULES_PER_CHUNK, [LastAccess::default(); 2]);
            }
            self.marked[chunk] |= 1 << (granule % GRANULES_PER_CHUNK);
            let old = &mut self.marks[granule][usize::from(is_write)];
            let is_same_moment =
                (old.epoch.warp, old.epoch.time) == (mark.epoch.warp, mark.epoch.time);
            let earlier_lanes = if is_same_moment { old.epoch.lanes } else { 0 };
            *old = mark;
            old.epoch.lanes |= earlier_lanes;
        }
    }

    /// The chunks that a range meets, each with the bits of the range's granules there.
    #[inline(always)]
    fn chunks(&self, bytes: &Range<usize>) -> impl Iterator<Item = (usize, u64)> + use<> {
        let Range { start, end } = granules(bytes);
        let last = end.div_ceil(GRANULES_PER_CHUNK).min(self.marked.len());
        (start / GRANULES_PER_CHUNK..last).map(move |chunk| {
            let origin = chunk * GRANULES_PER_CHUNK;
            let from = |bound: usize| u64::MAX.unbounded_shl(bound.saturating_sub(origin) as u32);
            (chunk, from(start) & !from(end))
        })
    }

    #[inline]
    pub fn has_marks(&self, bytes: &Range<usize>) -> bool {
        self.chunks(bytes)
            .any(|(chunk, bits)| self.marked[chunk] & bits != 0)
    }

    /// The bytes, the read and the write of each granule that has either.
    pub fn marks(
        &self,
        bytes: &Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, &[LastAccess; 2])> {
        let marked = |(chunk, bits): (usize, u64)| granules_in(chunk, self.marked[chunk] & bits);
        self.chunks(bytes).flat_map(marked).map(|granule| {
            (
                granule * GRANULE..(granule + 1) * GRANULE,
                &self.marks[granule],
            )
        })
    }

    #[inline]
    pub fn unmark(&mut self, bytes: &Range<usize>) {
        for (chunk, bits) in self.chunks(bytes) {
            for granule in granules_in(chunk, self.marked[chunk] & bits) {
                self.marks[granule] = [LastAccess::default(); 2];
            }
            self.marked[chunk] &= !bits;
        }
    }
}

/// The granules that some bits of a chunk stand for, lowest first.
fn granules_in(chunk: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(chunk * GRANULES_PER_CHUNK + bit)
    })
}
