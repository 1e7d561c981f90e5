//! Moves the bytes of bulk and tensor copies.

use std::ops::Range;

use warpgrade_reference::swizzle::{CHUNK_BYTES, Swizzle};
use warpgrade_reference::tensor_map::{DataType, MAX_RANK};

use super::Step;
use super::cluster::Cluster;
use crate::descriptor::Descriptor;
use crate::event::{At, BarrierId, Event, FarEnd, Observer, Payload, Transfer};
use crate::memory::{Reader, Writer};
use crate::numeric::{Float, Reduction, Rounding, from_bytes, to_bytes};

/// Repeated through an out-of-range element, these bytes make a NaN of every floating type.
const NAN_FILL: [u8; 2] = 0x7ff7_u16.to_le_bytes();

/// A load that has been issued and has not landed.
pub(super) struct PendingLoad {
    pub at: At,
    pub transfer: Transfer,
    /// How many blocks the same instruction loads into.
    pub receivers: u32,
    /// The bytes that have landed, and ended a phase, before the rest.
    pub landed: u64,
}

impl PendingLoad {
    /// The bytes that its barrier has yet to count.
    #[inline(always)]
    pub fn bytes_to_come(&self) -> u64 {
        let all = match &self.transfer.far {
            FarEnd::Tensor(map, _) => map.box_bytes(),
            _ => self.transfer.range.len() as u64,
        };
        all - self.landed
    }
}

/// Visits the parts of a box that lie inside the tensor: the range in the unswizzled box, and the
/// global address. Rows that follow each other in both are one part.
#[inline(always)]
fn for_each_part(
    map: &Descriptor,
    corner: [i32; MAX_RANK],
    granule: u64,
    mut visit: impl FnMut(Range<usize>, u64) -> Step,
) -> Step {
    if let Some(rows) = map.whole_box(&corner) {
        return rows
            .joined()
            .each()
            .try_for_each(|(part, address)| visit(part, address));
    }
    let (mut part, mut address) = (0..0, 0u64);
    for rows in map.planes(corner, granule) {
        for (inside, start) in rows.joined().each() {
            if inside.start == part.end && start == address.wrapping_add(part.len() as u64) {
                part.end = inside.end;
                continue;
            }
            if !part.is_empty() {
                visit(part, address)?;
            }
            (part, address) = (inside, start);
        }
    }
    if part.is_empty() {
        Ok(())
    } else {
        visit(part, address)
    }
}

/// Pairs each chunk of the unswizzled box with its place in a buffer that starts at `start`.
fn swizzled_chunks(map: &Descriptor, start: usize) -> impl Iterator<Item = (usize, usize)> {
    let rows = (0..map.row_count).map(|row| row * map.row_pitch);
    let chunks = rows.flat_map(|row| (row..row + map.row_bytes).step_by(CHUNK_BYTES));
    chunks.map(move |plain| {
        (
            plain,
            map.swizzle.apply((start + plain) as u64) as usize - start,
        )
    })
}

/// The global address of a copy that moves one unbroken stretch of bytes and leaves them as they
/// are. Such a copy needs no staging.
#[inline(always)]
pub(super) fn unbroken_address(transfer: &Transfer) -> Option<u64> {
    match &transfer.far {
        _ if transfer.reduction.is_some() => None,
        &FarEnd::Global(address) => Some(address),
        FarEnd::Shared { .. } => None,
        FarEnd::Tensor(map, corner) => {
            let is_plain = map.swizzle == Swizzle::None
                && !matches!(map.data_type, DataType::Tf32 | DataType::Tf32Ftz);
            map.whole_box(corner)
                .filter(|_| is_plain)?
                .joined()
                .only_address()
        }
    }
}

fn steps_to_copy(transfer: &Transfer) -> u64 {
    let rows = match &transfer.far {
        FarEnd::Tensor(map, _) => map.row_count,
        _ => 0,
    };
    (transfer.range.len() / 256 + rows) as u64
}

fn round_to_tf32(bytes: &mut [u8]) {
    for element in bytes.chunks_mut(4) {
        let value = Float::F32.decode(from_bytes(element));
        to_bytes(Float::Tf32.encode(value, Rounding::NearestEven), element);
    }
}

impl<O: Observer> Cluster<'_, O> {
    /// Lands a barrier's oldest load. Returns whether there was one.
    pub fn land_next(&mut self, id: BarrierId) -> Step<bool> {
        let guesses = self.context.guesses;
        let barrier = self.barrier_mut(id);
        let Some(mut load) = barrier.in_flight.pop_front() else {
            return Ok(false);
        };
        let lacking = barrier.bytes_expected.saturating_sub(barrier.bytes_sent);
        // A card counts a copy in pieces, so a phase that expects too little can end before the last.
        if (1..load.bytes_to_come()).contains(&lacking)
            && barrier.pending == 0
            && barrier.is_wanted
            && guesses
        {
            self.land_part(
                &load,
                load.landed as usize..(load.landed + lacking) as usize,
            )?;
            load.landed += lacking;
            self.barrier_mut(id).in_flight.push_front(load);
            self.complete_bytes(id, lacking);
            return Ok(true);
        }
        self.loads_in_flight -= 1;
        let length = load.transfer.range.len();
        let bytes = match unbroken_address(&load.transfer) {
            _ if load.landed > 0 => {
                self.land_part(&load, load.landed as usize..length)?;
                load.bytes_to_come()
            }
            Some(address) => self.copy_straight_in(&load, address)?,
            None if self.context.wgmma.is_sparse => self.copy_sparse_box_in(&load)?,
            None => self.with_staging(length, |this, staging| this.copy_in(&load, staging))?,
        };
        self.emit(Event::LoadLanded {
            transfer: &load.transfer,
            barrier: id,
        });
        self.complete_bytes(id, bytes);
        Ok(true)
    }

    /// Lands a load in this part of its buffer, and leaves the rest as it is.
    #[cold]
    fn land_part(&mut self, load: &PendingLoad, part: Range<usize>) -> Step {
        let (block, range) = (load.transfer.block, &load.transfer.range);
        let before = self.blocks[block].bytes(range.clone()).to_vec();
        self.with_staging(range.len(), |this, staging| this.copy_in(load, staging))?;
        let buffer = self.blocks[block].bytes_mut(range.clone());
        buffer[..part.start].copy_from_slice(&before[..part.start]);
        buffer[part.end..].copy_from_slice(&before[part.end..]);
        Ok(())
    }

    /// Lands no more than a waiter needs. Returns whether it landed any.
    pub fn land_until_phase_ends(&mut self, id: BarrierId) -> Step<bool> {
        let phase = self.barrier_mut(id).completed;
        let mut any = false;
        while self.barrier_mut(id).completed == phase && self.land_next(id)? {
            any = true;
        }
        Ok(any)
    }

    /// Blocks go through their tiles at a steady stride.
    #[inline(always)]
    fn expect_next_copy(&mut self, address: u64, is_store: bool) {
        let latest = std::mem::replace(&mut self.latest_copies[usize::from(is_store)], address);
        (self.context.memory).prefetch(address.wrapping_add(address.wrapping_sub(latest)));
    }

    /// Returns the bytes to count on the barrier.
    #[inline(always)]
    fn copy_straight_in(&mut self, load: &PendingLoad, address: u64) -> Step<u64> {
        let Transfer {
            block, ref range, ..
        } = load.transfer;
        self.expect_next_copy(address, false);
        let bytes = self.blocks[block].bytes_mut(range.clone());
        let result = self.context.memory.load(address, bytes, Reader::Tma);
        self.observer.alter(&mut Payload::Load {
            receivers: load.receivers,
            block,
            bytes,
        });
        self.charge(steps_to_copy(&load.transfer));
        self.progress.touch(address);
        self.judge_global(load.at, "reads", range.len(), result)?;
        Ok(range.len() as u64)
    }

    #[inline(always)]
    pub fn copy_straight_out(&mut self, at: At, transfer: &Transfer, address: u64) -> Step {
        self.expect_next_copy(address, true);
        let bytes = self.blocks[transfer.block].bytes(transfer.range.clone());
        let result = self.context.memory.store(address, bytes, Writer::TmaStore);
        self.charge(steps_to_copy(transfer));
        self.changes += 1;
        self.progress.touch(address);
        self.judge_global(at, "writes", transfer.range.len(), result)
    }

    /// Like [`Self::copy_in`], but a box that has been loaded before is not read again.
    #[inline(never)]
    fn copy_sparse_box_in(&mut self, load: &PendingLoad) -> Step<u64> {
        let (context, block, range) = (self.context, load.transfer.block, &load.transfer.range);
        let copy_in =
            |this: &mut Self| this.with_staging(range.len(), |this, to| this.copy_in(load, to));
        let FarEnd::Tensor(map, corner) = &load.transfer.far else {
            return copy_in(self);
        };
        let is_repeatable = map.row_pitch == map.row_bytes
            && context.launch.tamper.is_none()
            && context.memory.is_unwritten(map.address, map.span());
        if !is_repeatable {
            return copy_in(self);
        }
        // Which load is the first depends on the host's threads, and the steps must not.
        let steps = self.output.steps + (range.len() / 256) as u64;
        if let Some(known) = context.boxes.get(map, *corner, range.start) {
            known.write_to(self.blocks[block].bytes_mut(range.clone()));
            let first = map.planes(*corner, 1).flat_map(|rows| rows.each()).next();
            first.inspect(|&(_, address)| self.progress.touch(address));
        } else {
            copy_in(self)?;
            let buffer = self.blocks[block].bytes(range.clone());
            context.boxes.keep(map, *corner, range.start, buffer);
        }
        self.output.steps = steps;
        Ok(map.box_bytes())
    }

    /// Returns the bytes to count on the barrier.
    #[inline(never)]
    fn copy_in(&mut self, load: &PendingLoad, staging: &mut [u8]) -> Step<u64> {
        let (at, transfer) = (load.at, &load.transfer);
        self.charge(steps_to_copy(transfer));
        let mut counted = staging.len() as u64;
        match &transfer.far {
            &FarEnd::Global(address) => self.read_global(at, address, staging, Reader::Tma)?,
            &FarEnd::Shared { block, offset } => {
                staging.copy_from_slice(
                    self.blocks[block].bytes(offset..offset + transfer.range.len()),
                );
                if block != transfer.block {
                    self.cross(staging);
                }
            }
            FarEnd::Tensor(map, corner) => {
                counted = map.box_bytes();
                match map.nan_fill {
                    _ if map.whole_box(corner).is_some() => {}
                    true => staging.as_chunks_mut().0.fill(NAN_FILL),
                    false => staging.fill(0),
                }
                for_each_part(map, *corner, 1, |part, address| {
                    self.read_global(at, address, &mut staging[part.clone()], Reader::Tma)?;
                    if matches!(map.data_type, DataType::Tf32 | DataType::Tf32Ftz) {
                        round_to_tf32(&mut staging[part]);
                    }
                    Ok(())
                })?;
            }
        }
        self.observer.alter(&mut Payload::Load {
            receivers: load.receivers,
            block: transfer.block,
            bytes: staging,
        });
        let buffer = self.blocks[transfer.block].bytes_mut(transfer.range.clone());
        match (&transfer.far, transfer.reduction) {
            (FarEnd::Tensor(map, _), _) if map.swizzle != Swizzle::None => {
                for (plain, placed) in swizzled_chunks(map, transfer.range.start) {
                    buffer[placed..][..CHUNK_BYTES]
                        .copy_from_slice(&staging[plain..][..CHUNK_BYTES]);
                }
            }
            (_, Some(reduction)) => reduction.apply_to_all(buffer, staging),
            _ => buffer.copy_from_slice(staging),
        }
        Ok(counted)
    }

    #[inline(never)]
    pub fn copy_out(&mut self, at: At, transfer: &Transfer, staging: &mut [u8]) -> Step {
        self.charge(steps_to_copy(transfer));
        let buffer = self.blocks[transfer.block].bytes(transfer.range.clone());
        match &transfer.far {
            FarEnd::Tensor(map, _) if map.swizzle != Swizzle::None => {
                for (plain, placed) in swizzled_chunks(map, transfer.range.start) {
                    staging[plain..][..CHUNK_BYTES]
                        .copy_from_slice(&buffer[placed..][..CHUNK_BYTES]);
                }
            }
            _ => staging.copy_from_slice(buffer),
        }
        match &transfer.far {
            &FarEnd::Global(address) => self.deliver(at, address, staging, transfer.reduction)?,
            FarEnd::Shared { .. } => {
                return Err(self.unsupported(at, "a bulk store into shared memory"));
            }
            // A store is clipped to whole chunks, so it may write a little past the end of a row.
            FarEnd::Tensor(map, corner) => {
                for_each_part(map, *corner, CHUNK_BYTES as u64, |part, address| {
                    self.deliver(at, address, &staging[part], transfer.reduction)
                })?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn deliver(
        &mut self,
        at: At,
        address: u64,
        bytes: &[u8],
        reduction: Option<Reduction>,
    ) -> Step {
        match reduction {
            None => self.write_global(at, address, bytes, Writer::TmaStore),
            Some(reduction) => self.reduce(at, address, bytes, reduction),
        }
    }

    fn reduce(&mut self, at: At, address: u64, bytes: &[u8], reduction: Reduction) -> Step {
        let mut values = vec![0; bytes.len()];
        self.read_global(at, address, &mut values, Reader::Update)?;
        reduction.apply_to_all(&mut values, bytes);
        self.charge((bytes.len() / reduction.element.bytes()) as u64);
        self.write_global(at, address, &values, Writer::TmaReduce)
    }
}
