//! What an access is for, as the operations around it show.

use crate::decode::op::{Action, Op, Pc, Space};
use crate::numeric::Operation;

/// How many operations may lie between a load and the update that it begins.
const REACH: usize = 32;

/// Whether a thread can learn from this operation how far another has come.
#[inline]
pub(super) fn reads_flag(op: &Op) -> bool {
    match &op.action {
        Action::Load(_) => op.is_strong(),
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
