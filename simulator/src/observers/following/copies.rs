//! The marks of the bytes that the TMA moves.

use std::ops::Range;

use warpgrade_reference::swizzle::{CHUNK_BYTES, Swizzle};

use super::Marks;
use crate::event::{FarEnd, Transfer};
use crate::mark::Mark;
use crate::memory::GlobalMemory;
use crate::numeric::Operation;

/// Visits each stretch of global memory in a copy, with its range in the unswizzled buffer.
fn for_each_row(transfer: &Transfer, granule: u64, mut visit: impl FnMut(u64, Range<usize>)) {
    match &transfer.far {
        &FarEnd::Global(address) => visit(address, 0..transfer.range.len()),
        FarEnd::Shared { .. } => {}
        FarEnd::Tensor(map, corner) => {
            for mut rows in map.planes(*corner, granule) {
                // A swizzled load is judged by the length of each row.
                if map.swizzle == Swizzle::None {
                    rows = rows.joined();
                }
                rows.each().for_each(|(part, address)| visit(address, part));
            }
        }
    }
}

fn swizzle(transfer: &Transfer) -> Swizzle {
    match &transfer.far {
        FarEnd::Tensor(map, _) => map.swizzle,
        _ => Swizzle::None,
    }
}

/// Visits each chunk of a swizzled box: its shared address without the swizzle, and with it.
fn for_each_chunk(transfer: &Transfer, mut visit: impl FnMut(usize, usize)) {
    if let FarEnd::Tensor(map, _) = &transfer.far {
        for row in transfer.range.clone().step_by(map.row_pitch.max(1)) {
            for plain in (row..row + map.row_bytes).step_by(CHUNK_BYTES) {
                visit(plain, map.swizzle.apply(plain as u64) as usize);
            }
        }
    }
}

impl Marks {
    pub(super) fn land(&mut self, memory: &GlobalMemory, transfer: &Transfer) {
        let (staging, start, swizzle) =
            (&mut self.staging, transfer.range.start, swizzle(transfer));
        staging.clear();
        staging.resize(transfer.range.len(), Mark::NONE);
        if let FarEnd::Shared { block, offset } = transfer.far {
            self.shared[block].read(offset, staging);
        }
        let (loaded, mut shortest) = (&mut self.loaded[transfer.block], u64::MAX);
        for_each_row(transfer, 1, |address, row| {
            let (row, mut bytes) = (&mut staging[row], 0);
            memory.marks(address, row.len(), |run, mark| {
                bytes += run.len() as u64 * u64::from(mark.is_input_data());
                row[run].fill(mark.loaded_by_tma(swizzle))
            });
            *loaded += bytes;
            if (1..swizzle.span().unwrap_or(0)).contains(&bytes) {
                shortest = shortest.min(bytes);
            }
        });
        memory.note_load(*loaded, shortest);
        let shared = &mut self.shared[transfer.block];
        if swizzle != Swizzle::None {
            for_each_chunk(transfer, |plain, placed| {
                for (to, from) in shared
                    .at(placed, CHUNK_BYTES)
                    .iter_mut()
                    .zip(&staging[plain - start..])
                {
                    *to = from.moved(plain, placed);
                }
            });
        } else if transfer.reduction.is_some() {
            for (to, &from) in shared.at(start, staging.len()).iter_mut().zip(&*staging) {
                *to = to.join(from);
            }
        } else {
            shared.write(start, staging);
        }
    }

    /// Works out the marks that a store will leave, while a reduce's old ones are still there.
    pub(super) fn take_store(&mut self, memory: &GlobalMemory, transfer: &Transfer) {
        let (staging, start) = (&mut self.staging, transfer.range.start);
        let shared = &self.shared[transfer.block];
        staging.resize(transfer.range.len(), Mark::NONE);
        if swizzle(transfer) == Swizzle::None {
            shared.read(start, staging);
        } else {
            for_each_chunk(transfer, |plain, placed| {
                let chunk = &mut staging[plain - start..][..CHUNK_BYTES];
                shared.read(placed, chunk);
                chunk
                    .iter_mut()
                    .for_each(|mark| *mark = mark.moved(placed, plain));
            });
        }
        let Some(reduction) = transfer.reduction else {
            return staging
                .iter_mut()
                .for_each(|mark| *mark = mark.stored_by_tma());
        };
        let is_sum = reduction.operation == Operation::Add;
        for_each_row(transfer, CHUNK_BYTES as u64, |address, row| {
            let row = &mut staging[row];
            memory.marks(address, row.len(), |run, old| {
                row[run]
                    .iter_mut()
                    .for_each(|mark| *mark = old.reduced_by_tma(*mark, is_sum));
            });
        });
    }

    pub(super) fn deliver_store(&mut self, memory: &GlobalMemory, transfer: &Transfer) {
        for_each_row(transfer, CHUNK_BYTES as u64, |address, row| {
            memory.mark(address, &self.staging[row], true);
        });
    }
}
