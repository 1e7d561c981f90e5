//! Finds the loads whose values some lanes may drop.
//!
//! nvcc lifts a load out of an `if` or a loop when it cannot fault. Every lane then reads, and those
//! that the source code kept out mask the value with a `selp`, an `and` or an `or`, or branch around
//! its uses. A value that may yet be dropped like that is *tentative*.

use super::op::{Action, Op, Register, SHARED_BASE, Source, Space};
use super::role::Role;

/// An operand has no part in a result where `by` is true, or else where it is false.
pub(crate) struct Mask {
    pub by: Source,
    pub when: bool,
}

impl Op {
    /// What can keep the operand with this index out of a computation's result.
    pub fn mask(&self, index: usize) -> Option<Mask> {
        let Action::Compute { from, .. } = &self.action else {
            return None;
        };
        let (by, when) = match (self.role, index) {
            (Role::Select, 0 | 1) => (from[2], index == 1),
            (Role::And | Role::Or, 0 | 1) => (from[1 - index], self.role == Role::Or),
            _ => return None,
        };
        by.register().map(|_| Mask { by, when })
    }
}

/// What is known of the operations that read a register.
#[derive(Clone, Copy)]
struct Readers {
    first: usize,
    /// Whether each of those seen so far can mask it, or passes it only to others that can.
    all_mask: bool,
    /// The earliest of them that, once it runs, has used the value for good.
    first_use: usize,
}

/// Gives such loads their role. Returns for each register whether its values are tentative.
pub(super) fn find(ops: &mut [Op], registers: u32) -> Vec<bool> {
    let unread = Readers {
        first: usize::MAX,
        all_mask: true,
        first_use: usize::MAX,
    };
    let mut readers = vec![unread; registers as usize];
    for (pc, op) in ops.iter().enumerate().rev() {
        op.visit_reads(|register| readers[register as usize].first = pc);
    }
    let (mut tentative, mut next_branch) = (vec![true; registers as usize], ops.len());
    for (pc, op) in ops.iter_mut().enumerate().rev() {
        if let Action::Branch { .. } = op.action {
            next_branch = pc;
        }
        // A value that goes round a loop counts as used.
        let later = |to: Register| Some(readers[to as usize]).filter(|it| it.first > pc);
        let is_masked = |&to: &Register| later(to).is_some_and(|it| it.all_mask);
        let is_tentative = |&to: &Register| later(to).is_some_and(|it| it.first_use > next_branch);
        for to in op.action.results().unwrap_or_default() {
            tentative[to as usize] &= is_tentative(&to);
        }
        let result = match &op.action {
            Action::Compute { to, .. } => [is_masked(to), is_tentative(to)],
            Action::Load(load) if op.role == Role::Plain && !load.signals => {
                // Only a load from a fixed address is sure not to fault, and so is lifted over a branch.
                let may_be_dropped = match load.address.base {
                    _ if matches!(load.address.space, Space::Local | Space::Param) => false,
                    Source::Constant(_) | Source::Register(SHARED_BASE) => {
                        load.elements.iter().any(is_tentative)
                    }
                    _ => load.elements.iter().all(is_masked),
                };
                if may_be_dropped {
                    op.role = Role::Tentative;
                }
                [false; 2]
            }
            _ => [false; 2],
        };
        let mut note = |register: Register, [is_masked, is_tentative]: [bool; 2]| {
            let readers = &mut readers[register as usize];
            readers.all_mask &= is_masked;
            if !is_tentative {
                readers.first_use = pc;
            }
        };
        let operand = |index| result.map(|is| is || op.guard.is_some() || op.mask(index).is_some());
        match &op.action {
            Action::Compute { from, .. } => (from.iter().enumerate())
                .filter_map(|(index, source)| Some((source.register()?, operand(index))))
                .for_each(|(register, fate)| note(register, fate)),
            action => action.visit_sources(|register| note(register, operand(0))),
        }
        (op.guard.iter()).for_each(|guard| note(guard.predicate, [false; 2]));
    }
    tentative
}
