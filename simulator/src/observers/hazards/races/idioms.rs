//! What an access is for, as the operations around it show.

use std::collections::HashSet;

use crate::decode::op::{Action, Op, Pc, Source, Space};
use crate::decode::role::Role;
use crate::numeric::Operation;

/// How many operations may lie between a load and the update that it begins.
const REACH: usize = 32;

/// How many times a value is followed through a kernel's operations.
const LAPS: usize = 3;

/// Whether an access is made so that it may meet others of its sort: volatile, atomic or fenced.
#[inline]
pub(super) fn is_strong(op: &Op) -> bool {
    match &op.action {
        _ if op.role == Role::Flag => true,
        Action::Load(load) => load.signals,
        Action::Store(store) => store.signals,
        action => matches!(action, Action::Atomic(_)),
    }
}

/// Whether a thread can learn from this operation how far another has come.
#[inline]
pub(super) fn reads_flag(op: &Op) -> bool {
    match &op.action {
        Action::Load(_) => is_strong(op),
        _ => op.returns_old_value(),
    }
}

/// Whether a load only takes a first look, for an atomic that checks again: it opens a loop of
/// `atomicCAS`, or spares an `atomicMax` that would change nothing.
pub(super) fn is_first_look(ops: &[Op], pc: Pc) -> bool {
    let Action::Load(load) = &ops[pc as usize].action else {
        return false;
    };
    ops[pc as usize..]
        .iter()
        .take(REACH)
        .any(|op| match &op.action {
            Action::Atomic(atomic) => {
                let spaces = [load.address.space, atomic.address.space];
                atomic.reduction.operation != Operation::Add
                    && (spaces[0] == spaces[1] || spaces.contains(&Space::Generic))
            }
            _ => false,
        })
}

/// Whether a load or a store is one half of `x += y`.
pub(super) fn is_half_of_update(ops: &[Op], pc: Pc) -> bool {
    let access = |op: &Op| match &op.action {
        Action::Load(load) => Some((false, load.address.base, load.address.offset)),
        Action::Store(store) => Some((true, store.address.base, store.address.offset)),
        _ => None,
    };
    let (before, rest) = ops.split_at(pc as usize);
    access(&rest[0]).is_some_and(|(is_store, base, offset)| {
        let is_other_half = |op| access(op) == Some((!is_store, base, offset));
        match is_store {
            true => before.iter().rev().take(REACH).any(is_other_half),
            false => rest.iter().take(REACH).any(is_other_half),
        }
    })
}

/// Whether this stores a value that was computed, however long before, from what its address held.
pub(super) fn stores_an_update(ops: &[Op], pc: Pc) -> bool {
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
