//! Ordinary loads and stores, in every state space.

use warpgrade_reference::text::grouped;

use super::Step;
use super::cluster::Cluster;
use super::warp::{LaneGroup, Poll};
use crate::address::{
    LOCAL_WINDOW, PARAM_WINDOW, RANK_SHIFT, RESERVED_SHARED, SHARED_WINDOW, SharedAt, window_of,
};
use crate::decode::op::{Access, Address, Register, Source, Space};
use crate::event::{At, Coalesced, Event, Observer, Payload, Place};
use crate::lanes::{self, Lanes, WARP_SIZE};
use crate::memory::{MemoryError, Reader, Touched, Writer};
use crate::numeric::{Integer, from_bytes, to_bytes};
use crate::report::{FaultKind, HazardKind, Limit, Outcome};

/// Room for the widest access by every lane.
const WARP_BYTES: usize = 32 * WARP_SIZE;

impl<O: Observer> Cluster<'_, O> {
    pub fn address_in(&self, at: At, address: Address, lane: usize) -> u64 {
        let base = self.warps[at.warp].registers.get(address.base, lane);
        base.wrapping_add_signed(address.offset)
    }

    /// Says which memory an address is in, without checking it.
    pub fn place(&self, at: At, space: Space, address: u64) -> Place {
        let low = address as u32 as usize;
        let offset = low % (1 << RANK_SHIFT);
        match (space, window_of(address)) {
            (Space::Shared, _) => {
                let block = self.warps[at.warp].block;
                Place::Shared { block, offset }
            }
            (Space::Cluster, _) | (Space::Generic, SHARED_WINDOW) => {
                let block = low >> RANK_SHIFT;
                Place::Shared { block, offset }
            }
            (Space::Local, _) | (Space::Generic | Space::Param, LOCAL_WINDOW) => Place::Local(low),
            (Space::Param, _) | (_, PARAM_WINDOW) => Place::Param(low),
            _ => Place::Global(address),
        }
    }

    /// Places an access and checks it. Global memory checks its own bounds when it is used.
    pub fn locate(
        &mut self,
        at: At,
        space: Space,
        address: u64,
        length: usize,
        align: usize,
    ) -> Step<Place> {
        let place = self.place(at, space, address);
        if address & (align as u64 - 1) != 0 {
            let shown = match place {
                Place::Shared { offset, .. } => SharedAt(offset).to_string(),
                Place::Global(address) => format!("address {address:#x}"),
                Place::Local(offset) => format!("local+{offset:#x}"),
                Place::Param(offset) => format!("byte {offset} of the parameters"),
            };
            let what = format!("uses {shown} here, which must be a multiple of {align} bytes");
            return Err(self.fault(
                at,
                FaultKind::MisalignedAddress,
                Some(HazardKind::Misaligned),
                &what,
            ));
        }
        match place {
            Place::Shared { block, offset } => self.check_shared(at, block, offset, length)?,
            Place::Local(offset) if (offset + length) as u64 > self.context.code.local_bytes => {
                let what = "indexes past the end of a local array";
                self.report(HazardKind::OutOfBounds, at, None, |who, _| {
                    format!("{who} {what} here")
                });
                return Err(self.undefined(at, what));
            }
            Place::Param(offset) if offset + length > self.context.launch.parameters.len() => {
                return Err(self.undefined(at, "reads past the kernel's parameters"));
            }
            _ => {}
        }
        Ok(place)
    }

    pub fn check_shared(&mut self, at: At, block: usize, offset: usize, length: usize) -> Step {
        let (context, hazard) = (self.context, HazardKind::OutOfBounds);
        let Some(target) = self.blocks.get(block) else {
            let size = self.blocks.len();
            let what =
                format!("uses the shared memory of rank {block} here, in a cluster of {size}");
            return Err(self.fault(at, FaultKind::IllegalAddress, Some(hazard), &what));
        };
        if target.live_warps == 0 {
            self.report(hazard, at, None, |who, _| {
                format!("{who} uses the shared memory of rank {block} here, after that block has exited; synchronise the cluster before any block ends")
            });
        }
        if offset < RESERVED_SHARED as usize || offset + length > context.shared_end {
            let what = || {
                let owned = grouped((context.shared_end - RESERVED_SHARED as usize) as u64);
                let (length, start) = (grouped(length as u64), SharedAt(offset));
                format!(
                    "uses {length} bytes at {start} here, but the block has {owned} bytes of shared memory"
                )
            };
            if offset + length > context.shared_allocated {
                return Err(self.fault(at, FaultKind::IllegalAddress, Some(hazard), &what()));
            }
            self.report(hazard, at, None, |who, _| format!("{who} {}", what()));
        }
        Ok(())
    }

    pub fn read_global(&mut self, at: At, address: u64, bytes: &mut [u8], reader: Reader) -> Step {
        self.progress.touch(address);
        let result = self.context.memory.load(address, bytes, reader);
        self.judge_global(at, "reads", bytes.len(), result)
    }

    pub fn write_global(&mut self, at: At, address: u64, bytes: &[u8], writer: Writer) -> Step {
        self.changes += 1;
        self.progress.touch(address);
        let result = self.context.memory.store(address, bytes, writer);
        self.judge_global(at, "writes", bytes.len(), result)
    }

    fn judge_global(
        &mut self,
        at: At,
        verb: &str,
        length: usize,
        result: Result<Touched, MemoryError>,
    ) -> Step {
        self.charge(12 + length as u64 / 32);
        let hazard = HazardKind::OutOfBounds;
        let what = match result {
            Ok(Touched::Allocations) => return Ok(()),
            Ok(Touched::Guard { address }) => {
                self.report(hazard, at, None, |who, _| {
                    format!(
                        "{who} {verb} address {address:#x} here, which lies just outside a buffer"
                    )
                });
                return Ok(());
            }
            Err(MemoryError::Unmapped { address }) => {
                let what =
                    format!("{verb} address {address:#x} here, which lies outside every buffer");
                return Err(self.fault(at, FaultKind::IllegalAddress, Some(hazard), &what));
            }
            Err(MemoryError::NotKept { .. }) => {
                "the intermediate values that this kernel reads back"
            }
            Err(_) => "all that this kernel writes to global memory",
        };
        Err(Box::new(Outcome::Limit(Limit::Memory { what })))
    }

    /// Finds the longest coalesced access that starts with the lowest of `lanes`.
    pub fn next_coalesced(
        &mut self,
        at: At,
        address: Address,
        lanes: Lanes,
        size: usize,
    ) -> Step<Coalesced> {
        let first = lanes::first(lanes);
        let start = self.address_in(at, address, first);
        let registers = &self.warps[at.warp].registers;
        let mut access = Coalesced {
            place: self.place(at, address.space, start),
            lanes: 1 << first,
            size,
            stride: 0,
        };
        // Each lane has its own local memory, so those accesses never combine.
        let may_combine = !matches!(access.place, Place::Local(_));
        if may_combine && registers.uniform(address.base, lanes).is_some() {
            access.lanes = lanes;
        } else if may_combine {
            access.stride = size;
            let spare = &mut [0; WARP_SIZE];
            let bases = registers.gather(address.base, lanes, spare);
            let mut next = bases[first];
            for lane in lanes::each(lanes).skip(1) {
                next = next.wrapping_add(size as u64);
                if bases[lane] != next {
                    break;
                }
                access.lanes |= 1 << lane;
            }
        }
        self.charge(2 + u64::from(access.lanes.count_ones()) / 2);
        self.locate(at, address.space, start, access.length(), size)?;
        Ok(access)
    }

    /// `bytes` pass from one block's shared memory to another's.
    pub fn cross(&mut self, bytes: &mut [u8]) {
        self.emit(Event::RemoteBytes { bytes });
        self.observer.alter(&mut Payload::RemoteBytes(bytes));
    }

    #[inline(always)]
    pub fn emit_read(&mut self, at: At, access: Coalesced, is_signal: bool) {
        self.emit(Event::Access {
            at,
            access,
            is_write: false,
            is_signal,
        });
    }

    #[inline(always)]
    pub fn emit_write(&mut self, at: At, access: Coalesced, is_signal: bool) {
        self.emit(Event::Access {
            at,
            access,
            is_write: true,
            is_signal,
        });
    }

    /// Whether `place` is in another block's shared memory.
    #[inline]
    pub fn is_remote(&self, at: At, place: Place) -> bool {
        matches!(place, Place::Shared { block, .. } if block != self.warps[at.warp].block)
    }

    fn cross_if_remote(&mut self, at: At, place: Place, bytes: &mut [u8]) {
        if self.is_remote(at, place) {
            self.cross(bytes);
        }
    }

    /// One lane's local memory.
    pub fn local(&mut self, warp: usize, lane: usize) -> &mut [u8] {
        let size = self.context.code.local_bytes as usize;
        if self.warps[warp].local.is_empty() {
            self.warps[warp].local.resize(size * WARP_SIZE, 0);
            self.charge(size as u64 / 8);
        }
        &mut self.warps[warp].local[lane * size..][..size]
    }

    pub fn read(&mut self, at: At, access: Coalesced, bytes: &mut [u8], reader: Reader) -> Step {
        let length = bytes.len();
        match access.place {
            Place::Global(address) => self.read_global(at, address, bytes, reader)?,
            Place::Shared { block, offset } => {
                bytes.copy_from_slice(self.blocks[block].bytes(offset..offset + length));
            }
            Place::Local(offset) => {
                bytes.copy_from_slice(
                    &self.local(at.warp, lanes::first(access.lanes))[offset..][..length],
                );
            }
            Place::Param(offset) => {
                bytes.copy_from_slice(&self.context.launch.parameters[offset..][..length])
            }
        }
        Ok(())
    }

    pub fn write(&mut self, at: At, access: Coalesced, bytes: &[u8], writer: Writer) -> Step {
        let target = match access.place {
            Place::Global(address) => return self.write_global(at, address, bytes, writer),
            Place::Shared { block, offset } => {
                self.blocks[block].bytes_mut(offset..offset + bytes.len())
            }
            Place::Local(offset) => {
                &mut self.local(at.warp, lanes::first(access.lanes))[offset..][..bytes.len()]
            }
            Place::Param(_) => return Err(self.undefined(at, "writes to a kernel parameter")),
        };
        if target != bytes {
            target.copy_from_slice(bytes);
            self.changes += 1;
        }
        Ok(())
    }

    pub fn note_poll(&mut self, at: At, group: &mut LaneGroup, place: Place) {
        let (origin, barrier) = (at.origin, None);
        (group.poll, group.has_polled) = (Some(Poll { origin, barrier }), true);
        if let Place::Global(_) = place {
            self.polled_global_at = Some(self.changes);
        }
    }

    pub fn load(
        &mut self,
        at: At,
        group: &mut LaneGroup,
        mut lanes: Lanes,
        load: &Access<Register>,
    ) -> Step {
        let width = load.element_bytes;
        let element = Integer {
            bits: 8 * width as u32,
            signed: load.signed,
        };
        let mut buffer = [0; WARP_BYTES];
        while lanes != 0 {
            let access =
                self.next_coalesced(at, load.address, lanes, width * load.elements.len())?;
            lanes &= !access.lanes;
            self.read(at, access, &mut buffer[..access.length()], Reader::Ordinary)?;
            self.emit_read(at, access, load.signals);
            self.cross_if_remote(at, access.place, &mut buffer[..access.length()]);
            if load.signals {
                self.note_poll(at, group, access.place);
            }
            let registers = &mut self.warps[at.warp].registers;
            for (&to, within) in load.elements.iter().zip((0..).step_by(width)) {
                let value =
                    |offset: usize| element.extend(from_bytes(&buffer[offset + within..][..width]));
                if access.length() == access.size {
                    registers.set(to, access.lanes, value(0));
                } else {
                    let mut values = [0; WARP_SIZE];
                    access
                        .offsets()
                        .for_each(|(lane, offset)| values[lane] = value(offset));
                    registers.scatter(to, access.lanes, &values);
                }
            }
        }
        Ok(())
    }

    pub fn store(&mut self, at: At, mut lanes: Lanes, store: &Access<Source>) -> Step {
        let width = store.element_bytes;
        let mut buffer = [0; WARP_BYTES];
        while lanes != 0 {
            let access =
                self.next_coalesced(at, store.address, lanes, width * store.elements.len())?;
            lanes &= !access.lanes;
            let registers = &self.warps[at.warp].registers;
            for (&from, within) in store.elements.iter().zip((0..).step_by(width)) {
                let spare = &mut [0; WARP_SIZE];
                let values = registers.gather(from, access.lanes, spare);
                for (lane, offset) in access.offsets() {
                    to_bytes(values[lane], &mut buffer[offset + within..][..width]);
                }
            }
            self.cross_if_remote(at, access.place, &mut buffer[..access.length()]);
            self.write(at, access, &buffer[..access.length()], Writer::Store)?;
            self.emit_write(at, access, store.signals);
        }
        Ok(())
    }

    pub fn small_copy(
        &mut self,
        at: At,
        lanes: Lanes,
        [to, from]: &[Address; 2],
        size: usize,
        read: Source,
    ) -> Step {
        for lane in lanes::each(lanes) {
            let bytes = &mut [0; 16][..size];
            let read = (self.warps[at.warp].registers.get(read, lane) as u32 as usize).min(size);
            if read > 0 {
                let source = self.next_coalesced(at, *from, 1 << lane, size)?;
                self.read(at, source, &mut bytes[..read], Reader::Ordinary)?;
                self.emit_read(at, source, false);
            }
            let target = self.next_coalesced(at, *to, 1 << lane, size)?;
            self.write(at, target, bytes, Writer::Store)?;
            self.emit_write(at, target, false);
        }
        Ok(())
    }
}
