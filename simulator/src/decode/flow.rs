//! Control-flow facts: where a warp's lanes meet again, and which waits can only repeat.

use super::op::{Action, Mbarrier, Op, Patience, Pc, Register, Source};

/// Marks the join of each conditional branch in the function that fills `ops[entry..]`.
///
/// The card brings a warp's lanes together again after an `if`, and working code relies on it.
/// Like ptxas, we use the nearest post-dominator, not counting lanes that exit on the way.
pub(super) fn find_joins(ops: &mut [Op], entry: usize) {
    let function = &mut ops[entry..];
    let strict = post_dominators(function, entry, false);
    let without_early_exits = post_dominators(function, entry, true);
    for index in 0..function.len() {
        let is_useful = |join: &usize| function.get(*join).is_some_and(|op| !is_exit(op));
        let found =
            (strict[index].filter(is_useful)).or(without_early_exits[index].filter(is_useful));
        let op = &mut function[index];
        let meeting = match &mut op.action {
            Action::Branch { join, .. } if op.guard.is_some() => {
                *join = found.map(|found| (entry + found) as Pc);
                found
            }
            Action::Mbarrier(..) | Action::Copy(_) | Action::Call { .. } => Some(index + 1),
            _ => None,
        };
        if let Some(op) = meeting.and_then(|meeting| function.get_mut(meeting)) {
            op.is_join = true;
        }
    }
}

fn is_exit(op: &Op) -> bool {
    matches!(op.action, Action::Exit)
}

/// The index `ops.len()` stands for leaving the function.
fn successors(ops: &[Op], entry: usize, index: usize, prunes_exits: bool) -> [Option<usize>; 2] {
    match ops[index].action {
        Action::Exit | Action::Return { .. } => [Some(ops.len()), None],
        Action::Trap | Action::AssertFailed { .. } => [None, None],
        Action::Branch { target, .. } => {
            let target = target as usize - entry;
            match ops[index].guard {
                None => [Some(target), None],
                Some(_) if prunes_exits && is_exit(&ops[target]) => [Some(index + 1), None],
                Some(_) => [Some(target), Some(index + 1)],
            }
        }
        _ => [Some(index + 1), None],
    }
}

/// The algorithm of Cooper, Harvey and Kennedy on the reversed graph. Joins are only a preference,
/// so on a graph that is built to be slow it gives up and finds none.
fn post_dominators(ops: &[Op], entry: usize, prunes_exits: bool) -> Vec<Option<usize>> {
    let exit = ops.len();
    let after = |index| {
        successors(ops, entry, index, prunes_exits)
            .into_iter()
            .flatten()
    };
    let mut before = vec![Vec::new(); exit + 1];
    for index in 0..exit {
        after(index).for_each(|next| before[next].push(index));
    }
    let mut postorder = Vec::new();
    let mut rank = vec![None; exit + 1];
    let mut stack = vec![exit];
    while let Some(&node) = stack.last() {
        rank[node] = Some(postorder.len());
        match before[node].pop() {
            Some(earlier) if rank[earlier].is_none() => stack.push(earlier),
            Some(_) => {}
            None => postorder.extend(stack.pop()),
        }
    }

    let mut parent = vec![None; exit + 1];
    parent[exit] = Some(exit);
    let mut work = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &node in postorder.iter().rev().skip(1) {
            let known = after(node).filter(|&next| parent[next].is_some());
            let meet = known.reduce(|mut a, mut b| {
                while a != b {
                    let lower = if rank[a] < rank[b] { &mut a } else { &mut b };
                    *lower = parent[*lower].unwrap_or(exit);
                    work += 1;
                }
                a
            });
            changed |= std::mem::replace(&mut parent[node], meet) != meet;
            work += 1;
            if work > 200 * exit + 10_000_000 {
                return vec![None; exit + 1];
            }
        }
    }
    parent
}

/// Marks the waits whose failure leads only back to themselves. Such a thread can sleep until the
/// phase ends, even if its loop counts attempts or reads a timer, as libcu++'s does.
pub(super) fn find_endless_waits(ops: &mut [Op]) {
    for pc in 0..ops.len() {
        if can_only_retry(ops, pc)
            && let Action::Mbarrier(_, operation) = &mut ops[pc].action
            && let Mbarrier::Wait(wait) = &mut **operation
        {
            wait.patience = Patience::Endless;
        }
    }
}

/// Registers whose values are known on one path.
#[derive(Clone)]
struct Known(Vec<(Register, u64)>);

impl Known {
    fn get(&self, source: Source) -> Option<u64> {
        match source {
            Source::Constant(value) => Some(value),
            Source::Register(register) => self.0.iter().find(|k| k.0 == register).map(|k| k.1),
        }
    }

    fn set(&mut self, register: Register, value: Option<u64>) {
        self.0.retain(|known| known.0 != register);
        self.0.extend(value.map(|value| (register, value)));
    }
}

fn can_only_retry(ops: &[Op], wait_pc: usize) -> bool {
    let Some((address, wait)) = ops[wait_pc].wait() else {
        return false;
    };
    let mut paths = vec![(wait_pc + 1, Known(vec![(wait.to, 0)]))];
    for _ in 0..400 {
        let Some((pc, mut known)) = paths.pop() else {
            return true;
        };
        if pc == wait_pc {
            continue;
        }
        let op = &ops[pc];
        let runs = op.guard.map_or(Some(true), |guard| {
            let value = known.get(Source::Register(guard.predicate));
            value.map(|value| (value != 0) != guard.negated)
        });
        if runs != Some(true) {
            paths.push((pc + 1, known.clone()));
        }
        let (to, value) = match &op.action {
            _ if runs == Some(false) => continue,
            Action::Branch { target, .. } => {
                paths.push((*target as usize, known));
                continue;
            }
            Action::Sleep(_) => (super::op::SINK, None),
            Action::Special { to, .. } => (*to, None),
            Action::Compute { to, from, formula } => match from.map(|source| known.get(source)) {
                [Some(a), Some(b), Some(c)] => (*to, Some(formula.one(a, b, c))),
                _ => (*to, None),
            },
            _ => return false,
        };
        if [address.base, wait.phase].contains(&Source::Register(to)) {
            return false;
        }
        known.set(to, value);
        paths.push((pc + 1, known));
    }
    false
}
