//! The marks of global memory's bytes, which say where each came from.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{GlobalMemory, MemoryError};
use crate::mark::{Journey, Mark};

impl GlobalMemory {
    /// From now on, follows the bytes of the region that holds `input`, through launches and
    /// through [`GlobalMemory::copy`], to the region that holds `output`. No kernel can notice.
    pub fn follow(&mut self, input: u64, output: u64) -> Result<(), MemoryError> {
        for (address, mark) in [(input, Mark::INPUT), (output, Mark::OLD_OUTPUT)] {
            let index = self.index_of(address)?;
            self.regions[index].first_mark = mark;
        }
        self.is_following = true;
        Ok(())
    }

    /// Visits the region that holds this address in order, in runs of bytes that travelled alike.
    /// The ranges are offsets. A byte that got its expected value twice has the better journey.
    pub fn journeys(
        &self,
        address: u64,
        mut visit: impl FnMut(Range<u64>, Journey),
    ) -> Result<(), MemoryError> {
        let region = &self.regions[self.index_of(address)?];
        region.marks(0, region.size, |run, mark| {
            visit(run.start as u64..run.end as u64, mark.into());
        });
        Ok(())
    }

    /// The most bytes of the followed input, or of copies of it, that the TMA loaded into one block.
    pub fn most_loaded_by_a_block(&self) -> u64 {
        self.most_loaded.load(Relaxed)
    }

    /// Whether a swizzled load took a row of those bytes that was shorter than both the swizzle's span
    /// and `whole_row`.
    pub fn has_short_rows(&self, whole_row: u64) -> bool {
        self.shortest_row.load(Relaxed) < whole_row
    }

    pub(crate) fn note_load(&self, loaded_by_block: u64, shortest_row: u64) {
        self.most_loaded.fetch_max(loaded_by_block, Relaxed);
        self.shortest_row.fetch_min(shortest_row, Relaxed);
    }

    pub(crate) fn is_following(&self) -> bool {
        self.is_following
    }

    /// Visits runs of bytes with one mark. The ranges count from `address`. An unmapped address is
    /// left out, since the access itself reports it.
    pub(crate) fn marks(
        &self,
        address: u64,
        length: usize,
        mut visit: impl FnMut(Range<usize>, Mark),
    ) {
        _ = self.for_each_part(address, length as u64, |region, offset, part| {
            let start = part.start as usize;
            region.marks(offset, part.end - part.start, |run, mark| {
                visit(start + run.start..start + run.end, mark);
            });
            Ok(())
        });
    }

    /// Marks bytes that have just been written. If memory runs out, the next write reports it.
    pub(crate) fn mark(&self, address: u64, marks: &[Mark], is_by_tma: bool) {
        let mut at = address;
        for run in marks.chunk_by(|a, b| a == b) {
            _ = self.for_each_part(at, run.len() as u64, |region, offset, part| {
                let mark = match region.first_mark == Mark::OLD_OUTPUT && !is_by_tma {
                    true => run[0].delivered_by_hand(),
                    false => run[0],
                };
                region.mark(&self.state, offset, part.end - part.start, mark)
            });
            at = at.wrapping_add(run.len() as u64);
        }
    }

    /// Marks the bytes that a runtime copy has just written.
    pub(super) fn copy_marks(&self, to: u64, from: u64, length: usize) {
        let mut marks = vec![Mark::NONE; length];
        self.marks(from, length, |run, mark| marks[run].fill(mark.loaded()));
        self.mark(to, &marks, false);
    }
}
