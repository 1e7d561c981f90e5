//! Follows values that nothing has written, to see whether they matter.
//!
//! Honest code reads such values all the time, and then masks them or drops them. So a register in
//! doubt holds two guesses at its value, and each computation is done on both. If the results agree
//! the doubt ends. If they still differ in a store to global memory, that is a finding.
//! So is a branch on what an atomic returned, since nobody takes a ticket only to drop it.
//! Values from the heap go further: see `heap.rs`.

mod bytes;
mod heap;
mod registers;

use std::ops::Range;

use self::bytes::Bytes;
use self::registers::{Cause, Doubt, Registers};
use super::witness::{Party, Sort, Witness, Witnesses};
use crate::address::RESERVED_SHARED;
use crate::context::Context;
use crate::decode::op::{Access, Action, Atomic, Op, Pc, Register, Source};
use crate::decode::role::Role;
use crate::event::{At, Coalesced, Event, FarEnd, Place, Transfer, Values};
use crate::lanes::{self, Lanes, WARP_SIZE};
use crate::numeric::Operation;
use crate::origin::Origin;

pub(super) struct Doubts {
    cluster: [u32; 3],
    warps_per_block: usize,
    registers: Registers,
    /// By rank.
    shared: Vec<Bytes>,
    /// By warp, with each lane's memory in turn.
    local: Vec<Bytes>,
    /// Whether a computation can raise a doubt by itself.
    has_folded_values: bool,
    /// The doubts about the operands of the atomic that is under way, each with its lane.
    operands: Vec<(usize, Doubt)>,
    /// Whether the latest lane of an atomic got a value in doubt.
    is_result_doubted: bool,
}

/// The other atomics can serve to give bytes or bits their first value.
fn builds_on_old_value(operation: Operation) -> bool {
    use Operation::{And, CompareAndSwap, Exchange};
    !matches!(operation, Exchange | CompareAndSwap | And)
}

/// The operation that is under way, and where findings go.
struct Step<'a> {
    pc: Pc,
    op: &'a Op,
    context: &'a Context<'a>,
    witnesses: &'a mut Witnesses,
}

impl<'a> Step<'a> {
    #[inline]
    fn new(pc: Pc, context: &'a Context<'a>, witnesses: &'a mut Witnesses) -> Self {
        let op = &context.code.ops[pc as usize];
        Self {
            pc,
            op,
            context,
            witnesses,
        }
    }

    fn origin_of(&self, party: Party) -> Origin {
        self.context.code.ops[party.pc as usize].origin
    }

    fn report(&mut self, cause: Cause, there: Party) {
        self.witness(cause, there, false);
    }

    /// `there` stores a value in doubt at this global address.
    fn report_store(&mut self, cause: Cause, there: Party, address: u64) {
        // Padding is copied to scratch memory along with its struct.
        let memory = self.context.memory;
        if cause.is_computed || memory.offset_in_output(address).is_some() {
            let may_be_padding = !cause.is_computed && memory.is_scratch(address);
            self.witness(cause, there, may_be_padding);
        }
    }

    fn witness(&mut self, cause: Cause, there: Party, may_be_padding: bool) {
        let sort = match self.context.code.ops[there.pc as usize].action {
            Action::Load(_) => Sort::UninitialisedIndex,
            _ => Sort::Uninitialised,
        };
        let (place, here) = (cause.place, cause.party);
        // A spoilt byte has been written, and the read that is at fault may be another kernel's.
        if (cause.heap_read).is_some_and(|read| read.origin != self.origin_of(here)) {
            return;
        }
        self.witnesses.add(
            self.context,
            Witness {
                sort,
                place,
                here,
                there,
                may_be_padding,
                follows_flag: false,
            },
        );
    }
}

impl Doubts {
    pub fn new(context: &Context<'_>, cluster: [u32; 3]) -> Self {
        let (blocks, code) = (context.blocks_per_cluster, context.code);
        let warps = blocks * context.warps_per_block;
        let shared = |_| {
            let mut bytes = Bytes::default();
            bytes.write(&(0..RESERVED_SHARED as usize));
            bytes
        };
        Self {
            cluster,
            warps_per_block: context.warps_per_block,
            registers: Registers::new(warps, code),
            shared: (0..blocks).map(shared).collect(),
            local: (0..warps).map(|_| Bytes::default()).collect(),
            has_folded_values: code.ops.iter().any(|op| op.role == Role::FoldedUndefined),
            operands: Vec::new(),
            is_result_doubted: false,
        }
    }

    /// Whether it needs to see computations.
    #[inline]
    pub fn is_watching(&self) -> bool {
        self.has_folded_values || !self.registers.is_empty()
    }

    /// Whether the atomic that is under way has yet to bring a value in doubt, or returns one.
    pub fn is_atomic_in_doubt(&self) -> bool {
        self.is_result_doubted || !self.operands.is_empty()
    }

    #[inline]
    fn take_operand(&mut self, lane: usize) -> Option<Doubt> {
        let index = self.operands.iter().position(|it| it.0 == lane)?;
        Some(self.operands.swap_remove(index).1)
    }

    /// Whether a read of some bytes of one page of a block's shared memory raises no doubt.
    #[inline(always)]
    pub fn are_written(&self, block: usize, page: usize, part: &Range<usize>) -> bool {
        self.shared[block].are_written(page, part)
    }

    #[inline]
    fn party(&self, warp: usize, lane: usize, pc: Pc) -> Party {
        Party {
            block: warp / self.warps_per_block,
            cluster: self.cluster,
            warp,
            lane,
            pc,
        }
    }

    /// `pc` is the latest operation to be performed. Returns the work.
    #[inline]
    pub fn follow(
        &mut self,
        event: &Event<'_>,
        pc: Pc,
        context: &Context<'_>,
        witnesses: &mut Witnesses,
    ) -> u64 {
        let step = &mut Step::new(pc, context, witnesses);
        let is_watching = self.is_watching();
        match *event {
            Event::Computing {
                warp,
                lanes,
                pc,
                values,
            } if is_watching => {
                return self.compute(warp, lanes, pc, &context.code.ops[pc as usize], values);
            }
            Event::Testing {
                warp,
                lanes,
                pc,
                predicate,
            } => {
                let predicate = Source::Register(predicate);
                for lane in lanes::each(lanes & self.registers.lanes(warp, predicate)) {
                    let party = self.party(warp, lane, pc);
                    if let Some(doubt) = self
                        .registers
                        .get(predicate, party)
                        .filter(|it| it.cause.is_ticket)
                    {
                        step.report(doubt.cause, party);
                        return 4;
                    }
                }
            }
            Event::Exchange {
                warp,
                lanes,
                pc,
                to,
                from,
            } if is_watching || lanes != Lanes::MAX => self.exchange(warp, lanes, to, from, pc),
            Event::LocalCopy {
                warp,
                lane,
                to,
                size,
                ..
            } => {
                let start = lane * context.code.local_bytes as usize + to;
                return self.local[warp].write(&(start..start + size));
            }
            Event::MbarrierInit {
                barrier, offset, ..
            } => {
                return self.shared[usize::from(barrier.0)].write(&(offset..offset + 8));
            }
            Event::LoadSent { transfer, .. } => {
                return self.shared[transfer.block].write(&transfer.range);
            }
            Event::StoreIssued { at, lane, transfer } => {
                return self.store_by_tma(at, lane, transfer, step);
            }
            _ => {}
        }
        0
    }

    fn compute(&mut self, warp: usize, lanes: Lanes, pc: Pc, op: &Op, values: &dyn Values) -> u64 {
        let Action::Compute { to, from, formula } = &op.action else {
            return 0;
        };
        let doubted = match op.role {
            Role::FoldedUndefined => lanes,
            _ => {
                from.iter()
                    .fold(0, |all, &one| all | self.registers.lanes(warp, one))
                    & lanes
            }
        };
        self.registers.clear(warp, *to, lanes & !doubted);
        let is_comparison = op.comparison.is_some();
        for lane in lanes::each(doubted) {
            let party = self.party(warp, lane, pc);
            let (mut cause, mut operands) = (None, [[0; 2]; 3]);
            for (guesses, &source) in operands.iter_mut().zip(from) {
                *guesses = match self.registers.get(source, party) {
                    Some(doubt) => {
                        cause.get_or_insert(doubt.cause);
                        doubt.guesses
                    }
                    None => [values.get(source, lane); 2],
                };
            }
            let [a, b, c] = operands;
            let result = match cause {
                None => Doubt::about_variable(party),
                // Neither guess need be the one number that a ticket is compared with.
                Some(cause)
                    if cause.is_ticket && is_comparison && (a[0] == a[1] || b[0] == b[1]) =>
                {
                    Doubt {
                        guesses: [0, 1],
                        cause,
                    }
                }
                Some(cause) => Doubt {
                    guesses: [formula.one(a[0], b[0], c[0]), formula.one(a[1], b[1], c[1])],
                    cause,
                },
            };
            self.registers.set(warp, *to, lane, Some(result.computed()));
        }
        1 + 4 * u64::from(doubted.count_ones())
    }

    /// Settles what an operation that is no computation does to registers.
    #[inline(never)]
    pub fn begin(
        &mut self,
        warp: usize,
        lanes: Lanes,
        pc: Pc,
        context: &Context<'_>,
        witnesses: &mut Witnesses,
    ) {
        let step = &mut Step::new(pc, context, witnesses);
        let (address, operand) = match &step.op.action {
            Action::Load(load) => (Some(load.address.base), None),
            Action::Store(store) => (Some(store.address.base), None),
            Action::Atomic(atomic) => (Some(atomic.address.base), Some(atomic.operands[0])),
            _ => (None, None),
        };
        let doubts = |source: Option<Source>| -> Vec<(usize, Doubt)> {
            let doubted = source.map_or(0, |source| self.registers.lanes(warp, source));
            let doubt = |lane| {
                Some((
                    lane,
                    self.registers
                        .get(source?, self.party(warp, lane, step.pc))?,
                ))
            };
            lanes::each(lanes & doubted).filter_map(doubt).collect()
        };
        let (addresses, operands) = (doubts(address), doubts(operand));
        self.operands = operands;
        match &step.op.action {
            // Its value is settled when the lanes have met.
            Action::Collective(collective) => self.registers.clear(warp, collective.to[1], lanes),
            action => match action.results() {
                Some(results) => results
                    .into_iter()
                    .for_each(|to| self.registers.clear(warp, to, lanes)),
                None => self.registers.clear_all(warp),
            },
        }
        for (lane, doubt) in addresses
            .into_iter()
            .filter(|(_, doubt)| doubt.differing_bytes(4) != 0)
        {
            step.report(doubt.cause, self.party(warp, lane, step.pc));
            if let Action::Load(load) = &step.op.action {
                let wild = Some(Doubt::in_bytes(u32::MAX, doubt.cause));
                (load.elements.iter()).for_each(|&to| self.registers.set(warp, to, lane, wild));
            }
        }
    }

    fn exchange(
        &mut self,
        warp: usize,
        lanes: Lanes,
        to: &[Register; WARP_SIZE],
        from: &[(Source, Lanes); WARP_SIZE],
        pc: Pc,
    ) {
        let doubts: [_; WARP_SIZE] = std::array::from_fn(|lane| {
            let (source, givers) = from[lane];
            if givers & !lanes != 0 {
                return Some(Doubt::about_variable(self.party(warp, lane, pc)));
            }
            let giver = lanes::each(givers & self.registers.lanes(warp, source)).next()?;
            let mut doubt = self.registers.get(source, self.party(warp, giver, pc))?;
            doubt.cause.is_computed |= !givers.is_power_of_two();
            Some(doubt)
        });
        lanes::each(lanes).for_each(|lane| self.registers.set(warp, to[lane], lane, doubts[lane]));
    }

    /// The bytes that an access is to, and its start there. Global memory keeps its own record.
    #[inline]
    fn bytes(
        &mut self,
        at: At,
        access: Coalesced,
        context: &Context<'_>,
    ) -> Option<(&mut Bytes, usize)> {
        match access.place {
            Place::Shared { block, offset } => Some((&mut self.shared[block], offset)),
            Place::Local(offset) => {
                let start = lanes::first(access.lanes) * context.code.local_bytes as usize;
                Some((&mut self.local[at.warp], start + offset))
            }
            Place::Global(_) | Place::Param(_) => None,
        }
    }

    /// Follows an access by the operation at `pc`. Returns the work.
    #[inline]
    pub fn follow_access(
        &mut self,
        at: At,
        access: Coalesced,
        is_write: bool,
        pc: Pc,
        context: &Context<'_>,
        witnesses: &mut Witnesses,
    ) -> u64 {
        let step = &mut Step::new(pc, context, witnesses);
        match &step.op.action {
            Action::Load(load) => return self.load(at, access, load, step),
            Action::Atomic(atomic) if !is_write => {
                let party = self.party(at.warp, lanes::first(access.lanes), step.pc);
                step.check_atomic(access, atomic.reduction.operation, party);
                return self.take_result(at, access, atomic, party, step);
            }
            Action::Atomic(atomic) if atomic.reduction.operation != Operation::Exchange => {
                self.update(at, access, step);
                return 0;
            }
            _ if !is_write => return 0,
            _ => {}
        }
        let bytes = self.bytes(at, access, step.context);
        let mut work = bytes.map_or(0, |(bytes, start)| {
            bytes.write(&(start..start + access.length()))
        });
        self.take_operand(lanes::first(access.lanes));
        if let Action::Store(store) = &step.op.action
            && !self.registers.is_empty()
        {
            for (index, &from) in store.elements.iter().enumerate() {
                let doubted = self.registers.lanes(at.warp, from);
                for (lane, within) in access
                    .offsets()
                    .filter(|(lane, _)| doubted >> lane & 1 != 0)
                {
                    let (party, size) = (self.party(at.warp, lane, step.pc), store.element_bytes);
                    if let Some(doubt) = self.registers.get(from, party) {
                        self.put(
                            at,
                            access,
                            (within + index * size, size),
                            doubt,
                            party,
                            step,
                        );
                    }
                    work += 4;
                }
            }
        }
        work
    }

    /// A value in doubt is written to some bytes of an access.
    fn put(
        &mut self,
        at: At,
        access: Coalesced,
        (within, size): (usize, usize),
        doubt: Doubt,
        party: Party,
        step: &mut Step<'_>,
    ) {
        let differing = doubt.differing_bytes(size);
        if let Some((bytes, start)) = self.bytes(at, access, step.context) {
            lanes::each(differing).for_each(|byte| bytes.spoil(start + within + byte, doubt.cause));
        } else if let (Place::Global(address), Some(read)) = (access.place, doubt.cause.heap_read) {
            let (memory, start) = (step.context.memory, address + within as u64);
            for byte in lanes::each(differing).filter(|_| doubt.cause.is_computed) {
                memory.spoil(start + byte as u64, read);
            }
        } else if let Place::Global(address) = access.place
            && differing != 0
        {
            step.report_store(doubt.cause, party, address);
        }
    }

    /// Which of some bytes of an access are in doubt, and why.
    fn doubt_at(
        &mut self,
        at: At,
        access: Coalesced,
        (within, size): (usize, usize),
        party: Party,
        context: &Context<'_>,
    ) -> Option<Doubt> {
        if let Place::Global(address) = access.place {
            return heap::doubt_at(context, address + within as u64, size, party);
        }
        let (bytes, start) = self.bytes(at, access, context)?;
        let unwritten = bytes.unwritten(start + within, size);
        let first = within + (unwritten != 0).then(|| lanes::first(unwritten))?;
        let place = Some(match access.place {
            Place::Shared { block, offset } => Place::Shared {
                block,
                offset: offset + first,
            },
            place => place,
        });
        let cause = bytes
            .cause(start + first)
            .unwrap_or(Cause::new(party, place));
        Some(Doubt::in_bytes(unwritten, cause))
    }

    fn load(&mut self, at: At, access: Coalesced, load: &Access<Register>, step: &Step<'_>) -> u64 {
        let mut is_in_doubt = false;
        if let Place::Global(address) = access.place {
            (step.context.memory).unset(address, access.length(), |_, _| is_in_doubt = true);
        } else if let Some((bytes, start)) = self.bytes(at, access, step.context) {
            is_in_doubt = (bytes.first_unwritten(&(start..start + access.length()))).is_some();
        }
        if !is_in_doubt {
            return 0;
        }
        for (lane, within) in access.offsets() {
            let (party, size) = (self.party(at.warp, lane, step.pc), load.element_bytes);
            for (index, &to) in load.elements.iter().enumerate() {
                let doubt = self.doubt_at(
                    at,
                    access,
                    (within + index * size, size),
                    party,
                    step.context,
                );
                self.registers.set(at.warp, to, lane, doubt);
            }
        }
        4 * u64::from(access.lanes.count_ones()) * load.elements.len() as u64
    }

    /// One lane's atomic returns what it finds in shared memory. Returns the work.
    #[inline]
    fn take_result(
        &mut self,
        at: At,
        access: Coalesced,
        atomic: &Atomic,
        party: Party,
        step: &Step<'_>,
    ) -> u64 {
        let is_wanted = step.op.returns_old_value() && matches!(access.place, Place::Shared { .. });
        let doubt =
            is_wanted.then(|| self.doubt_at(at, access, (0, access.size), party, step.context));
        self.is_result_doubted = doubt.flatten().is_some();
        let Some(mut doubt) = doubt.flatten() else {
            return 0;
        };
        doubt.cause.is_ticket = builds_on_old_value(atomic.reduction.operation);
        self.registers
            .set(at.warp, atomic.to, party.lane, Some(doubt));
        4
    }

    /// One lane's atomic leaves a value in doubt if it finds one, or brings one.
    fn update(&mut self, at: At, access: Coalesced, step: &mut Step<'_>) {
        let lane = lanes::first(access.lanes);
        let (party, all) = (self.party(at.warp, lane, step.pc), (0, access.size));
        let operand = self.take_operand(lane);
        if let Some(mut doubt) = self
            .doubt_at(at, access, all, party, step.context)
            .or(operand)
        {
            doubt.cause.is_computed = true;
            self.put(at, access, all, doubt, party, step);
        }
    }

    /// Only a store that takes all of its buffer is checked.
    fn store_by_tma(
        &mut self,
        at: At,
        lane: usize,
        transfer: &Transfer,
        step: &mut Step<'_>,
    ) -> u64 {
        let address = match &transfer.far {
            &FarEnd::Global(address) => address,
            FarEnd::Tensor(map, corner)
                if map.row_bytes == map.row_pitch && map.whole_box(corner).is_some() =>
            {
                map.address
            }
            _ => return 0,
        };
        let (block, party) = (transfer.block, self.party(at.warp, lane, step.pc));
        if let Some(offset) = self.shared[block].first_unwritten(&transfer.range) {
            let place = Some(Place::Shared { block, offset });
            let cause = self.shared[block]
                .cause(offset)
                .unwrap_or(Cause::new(party, place));
            if cause.heap_read.is_none() {
                step.report_store(cause, party, address);
            }
        }
        (transfer.range.len() / 2048) as u64
    }
}
