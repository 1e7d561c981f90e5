//! Follows the values of [tentative loads](crate::decode::tentative), which race only in the lanes
//! that go on to use them.
//!
//! Such a read is recorded like any other, but its races are held back. When some lanes use the value,
//! their races are reported, and their read is recorded again as a plain one.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use super::super::clock::WarpClocks;
use super::cells::{PAGE, Record};
use super::conflicts::place_at;
use super::witness::line_of;
use super::{Gathered, Search};
use crate::context::Context;
use crate::decode::op::{Access, Action, Op, Pc, Register, Source};
use crate::decode::role::Role;
use crate::event::{Coalesced, Place, Values};
use crate::lanes::{self, Lanes};

/// For one warp. Past it, the oldest values count as dropped.
const MOST_VALUES: usize = 1024;

/// For one warp and one load.
const MOST_RACES: usize = 256;

/// One element of a load, in the lanes of one access.
struct Read {
    access: Coalesced,
    /// Where the access starts in its memory.
    start: usize,
    /// Where the element starts in each lane's part, and its size.
    element: (usize, usize),
    record: Record,
    unused: Cell<Lanes>,
}

/// Some lanes of a register hold what a read gave, or something computed from it.
#[derive(Clone)]
struct Value {
    register: Register,
    lanes: Lanes,
    read: Rc<Read>,
}

/// A read's race, with only the lanes that it concerns.
struct Race {
    place: Place,
    read: Record,
    write: Record,
}

#[derive(Default)]
pub(super) struct Tentative {
    /// The operation that is under way.
    pub user: Pc,
    /// By warp. It grows as needed.
    values: Vec<Vec<Value>>,
    /// How many warps have some.
    warps_with_values: usize,
    /// By the warp and the operation that read.
    races: HashMap<(u16, Pc), Vec<Race>>,
}

impl Tentative {
    /// Whether it needs to see computations.
    #[inline]
    pub fn is_watching(&self) -> bool {
        self.warps_with_values != 0
    }

    /// Holds back a race if one side is a tentative read, and says whether it did. `clocks` are those
    /// of the later side.
    pub fn holds_back(&mut self, pair: [Record; 2], place: Place, clocks: &WarpClocks) -> bool {
        let Some(side) = pair.iter().position(|it| it.is(Record::TENTATIVE)) else {
            return false;
        };
        let lanes = lanes::filter(pair[side].lanes, |lane| {
            let mut pair = pair;
            pair[side].lanes = 1 << lane;
            !pair[0].precedes(pair[1].lanes, clocks)
        });
        let (read, write) = (pair[side], pair[1 - side]);
        let races = self.races.entry((read.warp, read.pc)).or_default();
        let key = (place, read.time, write.warp, write.pc);
        let is_same = |it: &Race| (it.place, it.read.time, it.write.warp, it.write.pc) == key;
        if let Some(race) = races.iter_mut().find(|it| is_same(it)) {
            race.read.lanes |= lanes;
        } else if races.len() < MOST_RACES {
            races.push(Race {
                place,
                read: Record { lanes, ..read },
                write,
            });
        }
        true
    }

    /// These lanes run a load again, so they have dropped what it gave them before.
    pub fn forget_races(&mut self, warp: usize, lanes: Lanes, pc: Pc) {
        if let Some(races) = self.races.get_mut(&(warp as u16, pc)) {
            races.iter_mut().for_each(|race| race.read.lanes &= !lanes);
            races.retain(|race| race.read.lanes != 0);
        }
    }

    /// The values in these lanes of a register.
    fn held(&self, warp: usize, register: Register, lanes: Lanes) -> impl Iterator<Item = Value> {
        let all = self.values.get(warp).into_iter().flatten();
        all.filter(move |it| it.register == register && it.lanes & lanes != 0)
            .map(move |it| Value {
                lanes: it.lanes & lanes,
                ..it.clone()
            })
    }

    /// Changes a warp's values, and drops those that no longer matter. Returns the work.
    fn change(&mut self, warp: usize, change: impl FnOnce(&mut Vec<Value>)) -> u64 {
        if self.values.len() <= warp {
            self.values.resize(warp + 1, Vec::new());
        }
        let values = &mut self.values[warp];
        self.warps_with_values -= usize::from(!values.is_empty());
        change(values);
        values.retain(|value| value.lanes & value.read.unused.get() != 0);
        values.drain(..values.len().saturating_sub(MOST_VALUES));
        self.warps_with_values += usize::from(!values.is_empty());
        values.len() as u64 / 16
    }

    /// These lanes of a register now hold only these values. Returns the work.
    fn set(&mut self, warp: usize, register: Register, lanes: Lanes, new: Vec<Value>) -> u64 {
        self.change(warp, |values| {
            let old = values.iter_mut().filter(|it| it.register == register);
            old.for_each(|value| value.lanes &= !lanes);
            values.extend(new.into_iter().map(|value| Value { register, ..value }));
        })
    }

    /// The values that reach the result of a computation on `from`.
    fn passing(
        &self,
        (warp, lanes): (usize, Lanes),
        (op, from): (&Op, &[Source]),
        registers: &dyn Values,
        is_tentative: &[bool],
    ) -> Vec<Value> {
        let held = |source: Source| {
            let register = source.register().filter(|&it| is_tentative[it as usize]);
            (register.into_iter()).flat_map(move |register| self.held(warp, register, lanes))
        };
        let mut passing: Vec<Value> = Vec::new();
        for (index, &source) in from.iter().enumerate() {
            for mut value in held(source) {
                if let Some(mask) = op.mask(index) {
                    // In `a && b`, `b` does not mask `a`, or two false values would hide each other.
                    let later = held(mask.by)
                        .filter(|it| {
                            op.role != Role::Select && it.read.record.pc > value.read.record.pc
                        })
                        .fold(0, |all, it| all | it.lanes);
                    let is_masked = |lane| (registers.get(mask.by, lane) as u16 != 0) == mask.when;
                    value.lanes &= !lanes::filter(value.lanes & !later, is_masked);
                }
                match (passing.iter_mut()).find(|it| Rc::ptr_eq(&it.read, &value.read)) {
                    Some(same) => same.lanes |= value.lanes,
                    None => passing.push(value),
                }
            }
        }
        passing
    }
}

impl Search {
    /// A tentative load has made this access, at `start` in its memory. Returns the work.
    #[inline(never)]
    pub(super) fn hold_values(
        &mut self,
        load: &Access<Register>,
        (access, start, record): (Coalesced, usize, Record),
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        let (warp, lanes, mut work) = (record.warp.into(), access.lanes, 0);
        for (index, &register) in load.elements.iter().enumerate() {
            let read = Rc::new(Read {
                access,
                start,
                element: (index * load.element_bytes, load.element_bytes),
                record,
                unused: Cell::new(lanes),
            });
            let values = vec![Value {
                register,
                lanes,
                read,
            }];
            work += self.deliver((warp, lanes), register, values, gathered, context);
        }
        work
    }

    /// Follows a computation. Returns the work.
    #[inline(never)]
    pub(super) fn pass_values(
        &mut self,
        who: (usize, Lanes),
        op: &Op,
        registers: &dyn Values,
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        let Action::Compute { to, from, .. } = &op.action else {
            return 0;
        };
        let is_tentative = &context.code.is_tentative;
        let values = (self.tentative).passing(who, (op, from), registers, is_tentative);
        values.len() as u64 + self.deliver(who, *to, values, gathered, context)
    }

    /// Follows any other operation, which uses all that it reads. Returns the work.
    #[inline(never)]
    pub(super) fn use_operands(
        &mut self,
        who: (usize, Lanes),
        op: &Op,
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        let mut work = 0;
        (op.action).visit_sources(|from| work += self.use_register(who, from, gathered, context));
        for to in op.action.results().unwrap_or_default() {
            work += self.deliver(who, to, Vec::new(), gathered, context);
        }
        work
    }

    /// Returns the work.
    pub(super) fn use_register(
        &mut self,
        (warp, lanes): (usize, Lanes),
        register: Register,
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        if !context.code.is_tentative[register as usize] {
            return 0;
        }
        let values = self.tentative.held(warp, register, lanes).collect();
        self.use_values(warp, values, gathered, context)
    }

    /// Some values go into a register. That is a use, unless they may yet be dropped.
    fn deliver(
        &mut self,
        (warp, lanes): (usize, Lanes),
        to: Register,
        values: Vec<Value>,
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        match context.code.is_tentative[to as usize] {
            true => self.tentative.set(warp, to, lanes, values),
            false => self.use_values(warp, values, gathered, context),
        }
    }

    fn use_values(
        &mut self,
        warp: usize,
        values: Vec<Value>,
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        if values.is_empty() {
            return 0;
        }
        let mut work = 0;
        for Value { lanes, read, .. } in values {
            let lanes = lanes & read.unused.replace(read.unused.get() & !lanes);
            if read.access.stride == 0 && lanes != 0 {
                work += self.confirm(&read, lanes, 0, gathered, context);
                continue;
            }
            for (lane, within) in (read.access.offsets()).filter(|it| lanes >> it.0 & 1 != 0) {
                work += self.confirm(&read, 1 << lane, within, gathered, context);
            }
        }
        work + self.tentative.change(warp, |_| {})
    }

    /// These lanes have used the element of their part of a read, which is `within` its access.
    fn confirm(
        &mut self,
        read: &Read,
        lanes: Lanes,
        within: usize,
        Gathered { witnesses, global }: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        let (start, size) = (read.start + within + read.element.0, read.element.1);
        // A load that has been lifted out of a loop has lost its line, which was that of its use.
        let has_line = line_of(context, read.record.pc).is_some();
        let record = Record {
            lanes,
            pc: if has_line {
                read.record.pc
            } else {
                self.tentative.user
            },
            flags: read.record.flags & !Record::TENTATIVE,
            ..read.record
        };
        let place = |offset| place_at(read.access.place, offset);
        let mut report = |write: Record, place| {
            let pair = [record, write].map(|record| (self.cluster, record));
            witnesses.race(context, place, pair);
        };
        let held = self.tentative.races.get(&(record.warp, read.record.pc));
        for race in held.into_iter().flatten() {
            let is_here = (start..start + size).any(|byte| race.place == place(byte));
            if is_here && race.read.time == record.time && race.read.lanes & lanes != 0 {
                report(race.write, race.place);
            }
        }
        let page = match read.access.place {
            Place::Shared { block, .. } => self.shared[block].page(start / PAGE),
            _ => global[self.number].pages.page(start / PAGE),
        };
        // Its tentative record may have been crowded out. Until the warp tells others how far it has
        // come, no write can be after the read, except for a copy that it has started itself.
        let (warps, bytes) = (self.order.warps.len(), start % PAGE..start % PAGE + size);
        let clocks = &self.order.warps[usize::from(record.warp)].clocks;
        let on_race = &mut |[write, _]: [Record; 2], offset| {
            if clocks.now(0).time == record.time && usize::from(write.warp) < warps {
                report(write, place(start / PAGE * PAGE + offset));
            }
        };
        page.fit(size) + page.access((bytes, size), record, None, clocks, on_race)
    }
}
