//! Finds the `try_wait`s after which a thread goes on, whatever they return.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::op::{Action, Mbarrier, Op, Patience, Register};

/// How many computations a result is followed through before it counts as used.
const DEPTH: u32 = 3;

/// For each register, the result of each operation that reads it; `None` if that is no computation.
type Readers = HashMap<Register, Vec<Option<Register>>>;

/// Marks each whose result nothing uses, or after which no wait can come.
pub(super) fn mark(ops: &mut [Op]) {
    let readers = LazyCell::new(|| readers(ops));
    // The lowest operation that a branch from here on leads to, and whether a wait may lie ahead.
    let (mut lowest, mut may_wait) = (usize::MAX, false);
    let mut singles = Vec::new();
    for (pc, op) in ops.iter().enumerate().rev() {
        if let Some((_, wait)) = op.wait()
            && wait.patience == Patience::Limited
            && (!may_wait && lowest > pc || is_unused(&readers, wait.to, DEPTH))
        {
            singles.push(pc);
        }
        match op.action {
            Action::Branch { target, .. } => lowest = lowest.min(target as usize),
            Action::Call { .. } | Action::Return { .. } => may_wait = true,
            _ => may_wait |= op.wait().is_some(),
        }
    }
    for pc in singles {
        if let Action::Mbarrier(_, operation) = &mut ops[pc].action
            && let Mbarrier::Wait(wait) = &mut **operation
        {
            wait.patience = Patience::Once;
        }
    }
}

fn readers(ops: &[Op]) -> Readers {
    let mut readers = Readers::new();
    for op in ops {
        let to = match op.action {
            Action::Compute { to, .. } => Some(to),
            _ => None,
        };
        op.visit_reads(|register| readers.entry(register).or_default().push(to));
    }
    readers
}

/// A value with several readers is taken to be used.
fn is_unused(readers: &Readers, register: Register, depth: u32) -> bool {
    match readers.get(&register).map(Vec::as_slice) {
        None => true,
        Some(&[Some(to)]) => depth > 0 && is_unused(readers, to, depth - 1),
        Some(_) => false,
    }
}
