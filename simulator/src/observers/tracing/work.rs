//! Counts the work that a warp does between two steps of a trace.

use std::collections::HashMap;

use super::path::{self, Stretch};
use super::trace::{FIRED, Signal, Work};
use crate::context::Context;
use crate::decode::op::{Action, Op, Pc, Register, Source};
use crate::lanes::Lanes;
use crate::machine::{Instruction, Issue, Unit};

/// Beyond this many different operations between two steps, the rest are only counted.
const MOST_OPERATIONS: usize = 400;

/// The most lines that are looked at between two operations.
const MOST_GAP: u32 = 16;

/// What a warp has done since its last step.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Since {
    /// That step's machine instruction.
    position: Option<usize>,
    /// The operations, sorted, and whether the warp came to each from the one before it.
    ran: Vec<(Pc, bool)>,
}

/// The instruction that makes a step.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct End {
    pub unit: Unit,
    pub pc: usize,
    /// Whether it made the last step too, for another lane.
    pub is_next_lane: bool,
}

/// The kernel's machine code, and the paths through it that have been found.
#[derive(Default)]
pub(super) struct Paths {
    listing: Vec<Instruction>,
    /// The line of each operation.
    lines: Vec<u32>,
    /// Each one's number in the trace, its last instruction, and whether it is only a guess.
    known: HashMap<(Since, End), (u32, Option<usize>, bool)>,
}

impl Paths {
    pub fn new(context: &Context<'_>) -> Self {
        let machine = &context.program.machine_code;
        let lines = context.code.offsets.iter().map(|&it| machine.line(it));
        Self {
            listing: machine.listing(context.launch.kernel).unwrap_or_default(),
            lines: lines.collect(),
            known: HashMap::new(),
        }
    }

    /// The named barriers that each block is given.
    pub fn barriers(&self) -> u64 {
        let each = self.listing.iter().map(|it| it.barriers);
        each.max().unwrap_or(0).into()
    }

    /// Also gives the path's last instruction, and whether it is only a guess.
    fn find(&self, since: &Since, end: End) -> (Vec<Issue>, Option<usize>, bool) {
        // A fence has no operation, so the lines between two operations count too.
        let span = |&(at, follows): &(Pc, bool)| {
            let line = self.lines[at as usize];
            let before = (at as usize).checked_sub(1).filter(|_| follows);
            let first = before.map_or(line, |at| self.lines[at].saturating_add(1));
            first.clamp(line.saturating_sub(MOST_GAP), line)..=line
        };
        let stretch = Stretch {
            from: since.position,
            lines: since.ran.iter().flat_map(span).collect(),
            unit: end.unit,
            line: self.lines[end.pc],
            is_next_lane: end.is_next_lane,
        };
        match path::find(&self.listing, &stretch) {
            Some((path, last)) => (path, Some(last), false),
            None if end.is_next_lane => (Vec::new(), since.position, false),
            None => {
                let mut path = vec![Issue::usual(Unit::Plain); since.ran.len()];
                path.push(Issue::usual(end.unit));
                (path, path::nearest(&self.listing, &stretch), true)
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Counter {
    pub work: Work,
    /// For each register, the load from global memory that it still needs.
    reads: Vec<Signal>,
    /// The operation that comes next if no guard is false.
    next: usize,
    has_jumped: bool,
    /// Those that ran the last operation.
    pub lanes: Lanes,
    since: Since,
}

impl Counter {
    /// These registers get their values when `read` fires.
    pub fn expect(&mut self, registers: &[Register], read: Signal) {
        for &register in registers {
            let index = register as usize;
            if self.reads.len() <= index {
                self.reads.resize(index + 1, FIRED);
            }
            self.reads[index] = read;
        }
    }

    fn latest(&self, sources: &[Source]) -> Signal {
        let read = |source: &Source| match *source {
            Source::Register(register) => self.reads.get(register as usize).copied(),
            Source::Constant(_) => None,
        };
        sources.iter().filter_map(read).max().unwrap_or(FIRED)
    }

    /// Counts the operation at `pc`. Returns the latest load from global memory that it must wait for.
    pub fn count(&mut self, ops: &[Op], pc: usize, lanes: Lanes) -> Signal {
        // An operation whose guard is false takes its time too, but is not announced.
        let is_skipped = |&at: &usize| ops[at].guard.is_some();
        let skipped = (self.next..pc).rev().take_while(is_skipped).count();
        for at in pc - skipped..=pc {
            let at = (at as Pc, !(self.has_jumped && at == self.next));
            match self.since.ran.binary_search(&at) {
                Err(place) if self.since.ran.len() < MOST_OPERATIONS => {
                    self.since.ran.insert(place, at)
                }
                _ => self.work.repeats = self.work.repeats.saturating_add(1),
            }
        }
        self.work.has_met |= self.lanes != 0 && lanes & !self.lanes != 0;
        self.lanes = lanes;
        (self.next, self.has_jumped) = (pc + 1, false);
        match &ops[pc].action {
            &Action::Branch { target, .. } => {
                (self.next, self.has_jumped) = (target as usize, true)
            }
            // A value that is only moved is not needed yet.
            Action::Compute { to, from, .. } => {
                let is_move = matches!(from[1..], [Source::Constant(0), Source::Constant(0)]);
                let read = self.latest(from);
                self.expect(&[*to], if is_move { read } else { FIRED });
                return if is_move { FIRED } else { read };
            }
            Action::Load(load) => {
                let read = self.latest(&[load.address.base]);
                self.expect(&load.elements, FIRED);
                return read;
            }
            Action::Store(store) => return self.latest(&store.elements),
            Action::Sleep(_)
            | Action::Print { .. }
            | Action::SmallCopy { .. }
            | Action::SmallGroup(_)
            | Action::Matrix(_) => self.work.is_unmeasured = true,
            _ => {}
        }
        FIRED
    }

    /// Drops the work since the last step, which was one more round of a spin.
    pub fn forget(&mut self) {
        self.since.ran.clear();
        self.work = Work::default();
    }

    /// Ends the work. `all` holds the trace's paths.
    pub fn finish(&mut self, end: End, paths: &mut Paths, all: &mut Vec<Vec<Issue>>) -> Work {
        let key = (std::mem::take(&mut self.since), end);
        let found = paths.known.get(&key).copied().unwrap_or_else(|| {
            let (path, last, is_guess) = paths.find(&key.0, end);
            let found = (all.len() as u32, last, is_guess);
            all.push(path);
            paths.known.insert(key, found);
            found
        });
        (self.work.path, self.since.position, self.work.is_guess) = found;
        std::mem::take(&mut self.work)
    }
}
