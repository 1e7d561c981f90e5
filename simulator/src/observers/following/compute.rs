//! The marks of computed values.

use super::Marks;
use crate::decode::op::{Action, Comparison, Op, Pc, Register, Source, Space};
use crate::event::Values;
use crate::lanes::{self, Lanes};
use crate::mark::Mark;

/// How many operations after a comparison are searched for a store of its operand.
const LONGEST_WALK: usize = 256;

impl Marks {
    /// A result takes the marks of the operands that it really depends on. So `x & 0`, `x - x` and
    /// the side that a `selp` leaves do not pass for `x`.
    pub(super) fn compute(
        &mut self,
        ops: &[Op],
        pc: Pc,
        warp: usize,
        lanes: Lanes,
        values: &dyn Values,
    ) {
        let op = &ops[pc as usize];
        let Action::Compute { to, from, formula } = &op.action else {
            return;
        };
        let registers = &mut self.warps[warp].registers;
        let marked = lanes & from.iter().fold(0, |all, &one| all | registers.marked(one));
        registers.unmark(*to, lanes & !marked);
        for lane in lanes::each(marked) {
            let marks = from.map(|source| registers.get(source, lane));
            let operands = from.map(|source| values.get(source, lane));
            if let Some(comparison) = op.comparison {
                for (own, other) in [(0, 1), (1, 0)] {
                    if let (Comparison::SameBits, Source::Register(register)) =
                        (comparison, from[own])
                        && marks[other].is_by_tma()
                        && !marks[own].is_by_tma()
                        && (operands[0] ^ operands[1]) as u8 == 0
                        && *(self.stand_ins.entry((pc, register)))
                            .or_insert_with(|| is_stand_in(ops, pc, *to, register))
                    {
                        registers.set(register, lane, marks[other]);
                    }
                }
                // Checking data, as an assertion does, takes nothing from it.
                registers.set(*to, lane, Mark::NONE);
                continue;
            }
            let with = |changed: Source, bits: u64| {
                let [a, b, c] =
                    [0, 1, 2].map(|n| operands[n] ^ (bits * u64::from(from[n] == changed)));
                formula.one(a, b, c)
            };
            let result = formula.one(operands[0], operands[1], operands[2]);
            let carriers = || (0..3).filter(|&n| marks[n] != Mark::NONE);
            let matters = |&n: &usize| {
                [u64::MAX, 1]
                    .iter()
                    .any(|&bits| with(from[n], bits) != result)
            };
            let mark = carriers()
                .filter(matters)
                .map(|n| marks[n])
                .reduce(Mark::join);
            // In `max(x, y)` of equal values neither may matter alone, and yet one of them does.
            let jointly = || match from[0] != from[1] && carriers().count() > 1 {
                true => super::joined(&marks),
                false => Mark::NONE,
            };
            registers.set(*to, lane, mark.unwrap_or_else(jointly));
        }
    }
}

/// What becomes of a compared register on one side of the branch that follows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Stored,
    LoadedAgainFromGlobal,
    Dropped,
}

/// Whether `register` is stored only when the comparison at `pc` found it equal to the other
/// operand. nvcc compiles `assert(src[i] == tile[i]); dest[i] = tile[i];` into a store of the
/// register that holds `src[i]`, which then stands in for the tile's value.
fn is_stand_in(ops: &[Op], pc: Pc, predicate: Register, register: Register) -> bool {
    let fates = [true, false].map(|is_taken| fate(ops, pc, (predicate, is_taken), register));
    fates.contains(&Fate::Stored) && fates.contains(&Fate::Dropped)
}

fn fate(
    ops: &[Op],
    start: Pc,
    (predicate, is_taken): (Register, bool),
    register: Register,
) -> Fate {
    let (mut pc, mut holders) = (start + 1, vec![Source::Register(register)]);
    for _ in 0..LONGEST_WALK {
        let Some(op) = ops.get(pc as usize).filter(|_| pc != start) else {
            break;
        };
        pc += 1;
        let holds = |source: &Source| holders.contains(source);
        match &op.action {
            Action::Store(store)
                if !matches!(store.address.space, Space::Local | Space::Param)
                    && store.elements.iter().any(holds) =>
            {
                return Fate::Stored;
            }
            Action::Compute { to, from, .. } => {
                let is_holder = op.comparison.is_none() && from.iter().any(holds);
                holders.retain(|&holder| holder != Source::Register(*to));
                holders.extend(is_holder.then_some(Source::Register(*to)));
            }
            Action::Load(load) => {
                let before = holders.len();
                holders.retain(|&holder| {
                    load.elements
                        .iter()
                        .all(|&to| holder != Source::Register(to))
                });
                if holders.len() < before && load.address.space == Space::Global {
                    return Fate::LoadedAgainFromGlobal;
                }
            }
            &Action::Branch { target, .. }
                if op
                    .guard
                    .is_none_or(|guard| guard.predicate == predicate && is_taken) =>
            {
                pc = target
            }
            Action::Exit | Action::Trap | Action::Return { .. } => break,
            _ => {}
        }
        if holders.is_empty() {
            break;
        }
    }
    Fate::Dropped
}
