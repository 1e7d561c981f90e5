//! Finds the stores that end an *update*: a load, a computation and a store, as in `x += y`.

use std::collections::{BTreeMap, HashSet};

use super::op::{Action, Code, Op, Pc, Source, Update};

/// How many times a value is followed through a kernel's operations.
const LAPS: usize = 3;

/// Bounds the operations that are looked at for all of a kernel's stores together.
const MOST_WORK: usize = 1 << 22;

impl Code {
    /// The stores of its updates, if it also has an access that the race search takes for a flag's.
    pub fn trusted_updates(&self) -> &BTreeMap<Pc, Update> {
        let ops = &self.ops[..];
        let is_flag = |op: &Op| match op.action {
            Action::Atomic(_) => op.returns_old_value(),
            _ => op.is_strong(),
        };
        (self.updates).get_or_init(|| match ops.iter().any(is_flag) {
            true => find(ops),
            false => BTreeMap::new(),
        })
    }
}

fn find(ops: &[Op]) -> BTreeMap<Pc, Update> {
    let loads = ops.iter().filter_map(|op| match &op.action {
        Action::Load(load) => Some((load.address.base, load.address.offset)),
        _ => None,
    });
    let loaded: HashSet<_> = loads.collect();
    let is_candidate = |&pc: &Pc| matches!(&ops[pc as usize].action, Action::Store(it) if loaded.contains(&(it.address.base, it.address.offset)));
    let sort = |pc| match is_idempotent(ops, pc) || spans_barrier(ops, pc) {
        true => (pc, Update::Repeatable),
        false => (pc, Update::Other),
    };
    // A kernel's last updates are the likeliest to be of what others update too.
    let candidates = (0..ops.len() as Pc).rev().filter(is_candidate);
    let tried = candidates.take(MOST_WORK / (LAPS * ops.len()));
    tried
        .filter(|&pc| stores_an_update(ops, pc))
        .map(sort)
        .collect()
}

/// Whether a barrier comes between this store and its load. All threads then mean to start from one
/// value, as when each of them advances a block's running total.
fn spans_barrier(ops: &[Op], pc: Pc) -> bool {
    let Action::Store(store) = &ops[pc as usize].action else {
        return false;
    };
    let target = (store.address.base, store.address.offset);
    let mut earlier = ops[..pc as usize].iter().rev();
    let barrier_first = earlier.find_map(|op| match &op.action {
        Action::Load(load) if (load.address.base, load.address.offset) == target => Some(false),
        Action::NamedBarrier(_) | Action::ClusterWait => Some(true),
        _ => op.wait().map(|_| true),
    });
    barrier_first == Some(true)
}

/// Whether this stores the result of an `or`, an `and`, a `min` or a `max`.
fn is_idempotent(ops: &[Op], pc: Pc) -> bool {
    let Action::Store(store) = &ops[pc as usize].action else {
        return false;
    };
    let formula = ops[..pc as usize]
        .iter()
        .rev()
        .find_map(|op| match &op.action {
            Action::Compute { to, formula, .. } if store.elements == [Source::Register(*to)] => {
                Some(formula)
            }
            _ => None,
        });
    // Only those four give back what they are given twice, and treat their operands alike.
    formula.is_some_and(|it| {
        it.one(1, 1, 0) == 1 && it.one(2, 2, 0) == 2 && it.one(1, 2, 0) == it.one(2, 1, 0)
    })
}

/// Whether this stores a value that was computed, however long before, from what its address held.
pub(crate) fn stores_an_update(ops: &[Op], pc: Pc) -> bool {
    let Action::Store(store) = &ops[pc as usize].action else {
        return false;
    };
    let target = (store.address.base, store.address.offset);
    let loaded = ops.iter().filter_map(|op| match &op.action {
        Action::Load(load) if (load.address.base, load.address.offset) == target => {
            Some(&load.elements)
        }
        _ => None,
    });
    let mut derived: HashSet<_> = loaded.flatten().copied().collect();
    let has_any = |derived: &HashSet<_>, sources: &[Source]| {
        (sources.iter()).any(|it| matches!(it, Source::Register(it) if derived.contains(it)))
    };
    // A value can go round a loop, and so reach an earlier operation.
    for _ in 0..LAPS {
        for op in ops {
            if let Action::Compute { to, from, .. } = &op.action
                && has_any(&derived, from)
            {
                derived.insert(*to);
            }
        }
    }
    has_any(&derived, &store.elements)
}
