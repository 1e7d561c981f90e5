//! The part of a trace that moves data.

use super::Tracer;
use super::trace::{Deed, FIRED, Route, Traffic};
use crate::decode::op::{Action, Op, SINK, Source};
use crate::descriptor::Rows;
use crate::event::{At, Coalesced, Event, FarEnd, Place, Transfer};
use crate::machine::Unit;
use crate::numeric::Operation;

/// What a box has outside its tensor is no traffic.
fn global_bytes(transfer: &Transfer) -> usize {
    match &transfer.far {
        FarEnd::Tensor(map, corner) => map.planes(*corner, 1).map(Rows::bytes).sum(),
        FarEnd::Global(_) => transfer.range.len(),
        FarEnd::Shared { .. } => 0,
    }
}

fn traffic_of(route: Route, transfer: &Transfer) -> Traffic {
    let Transfer { block, range, .. } = transfer;
    let buffer = (*block as u16, range.start as u32, range.end as u32);
    let mut traffic = Traffic::new(route, Some(buffer));
    if let (Route::TmaLoad, FarEnd::Tensor(map, _)) = (route, &transfer.far) {
        traffic.promotion = map.promotion_bytes;
    }
    let mut add = |start: u64, length: usize| traffic.add(start..start.wrapping_add(length as u64));
    match &transfer.far {
        FarEnd::Tensor(map, corner) => (map.planes(*corner, 1).flat_map(Rows::each))
            .for_each(|(row, address)| add(address, row.len())),
        &FarEnd::Global(address) => add(address, range.len()),
        FarEnd::Shared { .. } => {}
    }
    traffic
}

/// Whether it is an atomic that steps a count. Unlike one that polls, that waits for no other warp.
fn counts(op: &Op) -> bool {
    use Operation::{Add, Decrement, Increment};
    matches!(&op.action, Action::Atomic(it)
        if matches!(it.reduction.operation, Add | Increment | Decrement)
            && !matches!(it.operands[0], Source::Constant(0)))
}

impl Tracer {
    #[inline(always)]
    pub(super) fn count(&mut self, event: &Event<'_>) {
        let (bytes, is_write) = match *event {
            Event::Access {
                access,
                is_signal,
                is_write,
                ..
            } if matches!(access.place, Place::Global(_)) && !is_signal => {
                (access.length(), is_write)
            }
            Event::LoadIssued { transfer, .. } | Event::StoreIssued { transfer, .. } => {
                self.is_more_than_a_copy |= transfer.reduction.is_some();
                (
                    global_bytes(transfer),
                    matches!(event, Event::StoreIssued { .. }),
                )
            }
            Event::RemoteBytes { .. } | Event::RemoteUpdate { .. } => {
                return self.is_more_than_a_copy = true;
            }
            _ => return,
        };
        self.bytes += bytes as u64;
        self.written += if is_write { bytes as u64 } else { 0 };
        if self.trace.is_cut && self.has_counted_enough() {
            self.should_pause.set(true);
        }
    }

    pub(super) fn record_traffic(&mut self, event: &Event<'_>, ops: &[Op]) {
        match *event {
            Event::LoadSent {
                at,
                transfer,
                barrier,
                ..
            } => {
                self.is_more_than_a_copy |= transfer.block != at.warp / self.trace.warps_per_block;
                let step = (at.warp, self.trace.warps[at.warp].len());
                let known = self.mbarriers.entry(barrier).or_default();
                known.loads.push_back(step);
                let traffic = traffic_of(Route::TmaLoad, transfer);
                self.step(at.warp, Unit::Copy, Deed::Move(traffic), FIRED);
            }
            // Only now is it known which phase the load counts on.
            Event::LoadLanded { barrier, .. } => {
                let phase = self.phase(barrier);
                let known = self.mbarriers.entry(barrier).or_default();
                if let Some((warp, step)) = known.loads.pop_front() {
                    self.trace.warps[warp][step].signal = phase;
                    self.trace.signals[phase as usize] += 1;
                    self.trace.load_signals.insert(phase);
                }
            }
            Event::StoreIssued { at, lane, transfer } => {
                let (end, traffic) = (self.open_signal(), traffic_of(Route::TmaStore, transfer));
                self.warps[at.warp].groups[lane].0 = end;
                self.count_write((true, transfer.block, transfer.range.start));
                self.step(at.warp, Unit::Copy, Deed::Move(traffic), end);
            }
            Event::Access {
                at,
                access,
                is_write,
                is_signal,
            } => match access.place {
                Place::Global(address) => self.access(at, address, access, is_write, ops),
                Place::Shared { block, offset } if is_signal && is_write => {
                    let write = self.open_signal();
                    self.flags.insert((block, offset), write);
                    self.step(at.warp, Unit::Shared, Deed::Arrive, write);
                }
                Place::Shared { .. } if counts(&ops[self.warps[at.warp].pc]) => {}
                Place::Shared { block, offset } if is_signal => self.read_flag(at, (block, offset)),
                _ => {}
            },
            _ => {}
        }
    }

    fn count_write(&mut self, writer: (bool, usize, usize)) {
        self.writes += 1;
        self.writers.insert(writer);
        self.trace.writes_per_lap = self.writers.len();
    }

    /// All the lanes of one instruction make one step.
    fn access(&mut self, at: At, address: u64, access: Coalesced, is_write: bool, ops: &[Op]) {
        let (pc, has_stepped) = (self.warps[at.warp].pc, self.warps[at.warp].has_stepped);
        let (route, results) = match &ops[pc].action {
            Action::Atomic(_) if is_write => return,
            Action::Atomic(atomic) => (Route::Atomic, std::slice::from_ref(&atomic.to)),
            Action::Load(load) => (Route::Read, &load.elements[..]),
            _ if is_write => (Route::Write, &[][..]),
            _ => (Route::Read, &[][..]),
        };
        self.has_atomics |= route == Route::Atomic && results != [SINK];
        if !has_stepped {
            let end = self.open_signal();
            if is_write {
                self.count_write((false, at.warp, pc));
            }
            self.warps[at.warp].counter.expect(results, end);
            self.step(
                at.warp,
                Unit::Global,
                Deed::Move(Traffic::new(route, None)),
                end,
            );
        }
        if let Some(Deed::Move(traffic)) =
            self.trace.warps[at.warp].last_mut().map(|it| &mut it.deed)
        {
            traffic.add(address..address.wrapping_add(access.length() as u64));
        }
    }
}
