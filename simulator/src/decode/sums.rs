//! Finds the few operations that can misuse the tensor cores' registers, so that the search for
//! such misuse need not watch the rest.

use std::collections::{HashMap, HashSet};

use super::matrix_op::{Fragment, MatrixOp, WgmmaA};
use super::op::{Action, NotedRegisters, Op, Register, SINK, Source, ZERO};
use super::primitive::Primitive;
use super::quick::Quick;

impl Fragment {
    pub fn named_registers(&self) -> impl Iterator<Item = Register> {
        self.registers.iter().filter_map(Source::register)
    }
}

impl Source {
    pub fn register(&self) -> Option<Register> {
        match *self {
            Self::Register(register) => Some(register),
            Self::Constant(_) => None,
        }
    }
}

impl Action {
    /// The target and the source of a `mov` between registers.
    pub fn as_move(&self) -> Option<(Register, Register)> {
        match self {
            Self::Compute {
                to,
                from: [from, ZERO, _],
                formula,
            } if matches!(formula.primitive(), Some(Primitive::Add)) => {
                Some((*to, from.register()?))
            }
            _ => None,
        }
    }

    /// The registers that it takes data from, and those that it puts data in. Addresses, predicates,
    /// barriers' tokens and the operands of a `wgmma` are left out.
    pub fn visit_data(&self, mut visit: impl FnMut(Register, bool)) {
        let mut sources = |sources: &[Source], is_written| {
            let registers = sources.iter().filter_map(Source::register);
            registers.for_each(|register| visit(register, is_written));
        };
        let (from, to): (&[Source], &[Register]) = match self {
            Self::Compute { to, from, .. } => (from, std::slice::from_ref(to)),
            Self::Special { to, .. } | Self::Print { to, .. } => (&[], std::slice::from_ref(to)),
            Self::Load(load) => (&[], &load.elements),
            Self::Store(store) => (&store.elements, &[]),
            Self::Atomic(atomic) => (&atomic.operands, std::slice::from_ref(&atomic.to)),
            Self::Collective(collective) => (&collective.from, &collective.to),
            Self::NamedBarrier(barrier) => match &barrier.vote {
                Some((_, _, to)) => (&[], std::slice::from_ref(to)),
                None => return,
            },
            Self::Matrix(op) => {
                let (from, to): (&[&Fragment], _) = match &**op {
                    MatrixOp::Mma(mma) => (&[&mma.a, &mma.b, &mma.c], &mma.d),
                    MatrixOp::Rearrange { from, to } => (&[from], to),
                    _ => return,
                };
                from.iter().for_each(|from| sources(&from.registers, false));
                return sources(&to.registers, true);
            }
            _ => return,
        };
        sources(from, false);
        to.iter().for_each(|&register| visit(register, true));
    }
}

/// `start`, and all that these edges lead to from there.
fn reachable(
    start: &[Register],
    edges: impl Iterator<Item = (Register, Register)>,
) -> HashSet<Register> {
    let mut next: HashMap<_, Vec<_>> = HashMap::new();
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let (mut found, mut pending) = (HashSet::new(), start.to_vec());
    while let Some(register) = pending.pop() {
        if register != SINK && found.insert(register) {
            pending.extend(next.remove(&register).unwrap_or_default());
        }
    }
    found
}

/// Numbers the `wgmma`s' sets of sums, and makes the operations on them [`Quick::Noted`]. nvcc puts
/// `mov`s around each `asm` statement, so the registers on the far side of those count too.
pub(super) fn note_uses(ops: &mut [Op], quick: &mut [Quick]) -> NotedRegisters {
    let (mut sets, mut products, mut operands) = (HashMap::new(), Vec::new(), Vec::new());
    for op in ops.iter_mut() {
        let Action::Matrix(op) = &mut op.action else {
            continue;
        };
        match &mut **op {
            MatrixOp::Wgmma(wgmma) => {
                let (sums, count): (Vec<_>, _) =
                    (wgmma.sums.named_registers().collect(), sets.len());
                wgmma.set = *sets.entry(sums).or_insert_with_key(|sums| {
                    products.extend(sums);
                    count
                });
                if let WgmmaA::Registers(a) = &wgmma.a {
                    operands.extend(a.named_registers());
                }
            }
            MatrixOp::Mma(mma) => operands.extend(mma.c.named_registers()),
            _ => {}
        }
    }
    operands.extend(&products);
    if operands.is_empty() {
        return NotedRegisters::default();
    }
    let moves = || ops.iter().filter_map(|op| op.action.as_move());
    let read = reachable(&products, moves().map(|(to, from)| (from, to)));
    let written = &reachable(&operands, moves()) | &read;
    for (op, quick) in ops.iter().zip(quick) {
        let mut is_noted =
            matches!(&op.action, Action::Matrix(op) if matches!(**op, MatrixOp::Mma(_)));
        op.action.visit_data(|register, is_written| {
            is_noted |= if is_written { &written } else { &read }.contains(&register);
        });
        if is_noted {
            *quick = Quick::Noted;
        }
    }
    NotedRegisters {
        registers: written.into_iter().collect(),
        sets: sets.len(),
    }
}
