//! Turns a kernel's instructions into operations, once, before any thread runs.
//!
//! An instruction that is not understood becomes an operation that stops the launch with its name,
//! so it costs nothing unless a thread reaches it.

mod control;
mod convert;
mod copy;
mod float;
mod flow;
mod fragment;
mod integer;
mod layout;
pub(crate) mod matrix_op;
mod memory;
mod mma;
mod names;
pub(crate) mod op;
mod primitive;
mod quarter;
pub(crate) mod quick;
pub(crate) mod role;
mod single_tries;
mod sources;
mod statement;
mod sums;
mod sync;
mod tentative;
mod undefined;
pub(crate) mod updates;
mod wgmma;
mod wmma;

use std::collections::HashMap;

pub use layout::{SharedLayout, SharedVariable};
use names::{Names, Storage};
pub(crate) use op::Code;
use op::{Action, Callee, Comparison, Guard, Op, Pc};
use role::{Role, Roles};
use statement::Statement;
pub(crate) use statement::literal;

use crate::origin::PackedLocation;
use crate::ptx::{Body, Function, Instruction, Operand};
use crate::symbols::Symbols;

/// Bounds on what hostile text can make the decoder do. Real kernels are far below both.
const MOST_OPS: usize = 1 << 21;
const MOST_MODIFIERS: usize = 32;

pub(crate) fn kernel(symbols: &Symbols, kernel: &Function) -> Code {
    let functions = symbols.module.reachable_functions(kernel);
    let shared = SharedLayout::of(&symbols.module, &functions);
    let mut storage = Storage::new(&shared);
    let (mut ops, mut offsets) = (Vec::new(), Vec::new());
    let mut callees = HashMap::new();
    for function in functions {
        let Some(body) = &function.body else { continue };
        let entry = ops.len();
        let mut names = Names::new(symbols, function, body, &mut storage);
        decode_body(body, &mut names, &mut ops, &mut offsets);
        flow::find_joins(&mut ops, entry);
        if let (Some(link), Some(address)) = (names.link, symbols.address_of(&function.name)) {
            let callee = Callee {
                entry: entry as Pc,
                link,
                parameters: names.slots(&function.parameters),
                results: names.slots(&function.results),
            };
            callees.insert(address, callee);
        }
    }
    flow::find_endless_waits(&mut ops);
    single_tries::mark(&mut ops);
    let is_asynchronous = |op: &Op| match &op.action {
        Action::Matrix(op) => matches!(**op, matrix_op::MatrixOp::Wgmma(_)),
        action => matches!(action, Action::Mbarrier(..) | Action::Copy(_)),
    };
    let mut quick: Vec<_> = ops.iter().map(quick::Quick::of).collect();
    Code {
        noted: sums::note_uses(&mut ops, &mut quick),
        is_tentative: tentative::find(&mut ops, storage.registers),
        undefined: undefined::registers(&ops, &storage.predicates),
        is_asynchronous: ops.iter().any(is_asynchronous),
        quick,
        offsets,
        ops,
        registers: storage.registers,
        local_bytes: storage.local_bytes,
        parameter_bytes: kernel.parameter_bytes(),
        required_cluster: kernel.tuning.required_cluster,
        shared,
        callees,
        updates: Default::default(),
    }
}

fn decode_body<'a>(
    body: &'a Body,
    names: &mut Names<'a>,
    ops: &mut Vec<Op>,
    offsets: &mut Vec<usize>,
) {
    let entry = ops.len();
    let mut starts = Vec::with_capacity(body.instructions.len() + 1);
    let roles = Roles::new(&body.instructions);
    for (index, instruction) in body.instructions.iter().enumerate() {
        starts.push(ops.len() as Pc);
        let guard = instruction.guard.as_ref().map(|guard| {
            let predicate = names.register(instruction.scope, &guard.register)?;
            let negated = guard.negated;
            Some(Guard { predicate, negated })
        });
        let mut decoded = match guard {
            Some(None) => None,
            _ if ops.len() > MOST_OPS || instruction.modifiers.len() > MOST_MODIFIERS => None,
            _ => decode_instruction(instruction, names),
        }
        .unwrap_or_else(|| {
            let unknown = instruction
                .operands
                .iter()
                .find_map(|operand| match operand {
                    Operand::Name(name, _)
                        if name.starts_with('%') && !name.starts_with("%lanemask_") =>
                    {
                        names
                            .symbol(instruction.scope, name)
                            .is_none()
                            .then(|| name.clone())
                    }
                    _ => None,
                });
            let what = format!("`{}`", unknown.unwrap_or_else(|| instruction.mnemonic()));
            vec![plain(Action::Unsupported(what), instruction)]
        });
        // The operations that work out an instruction's operands come first, and have no part in it.
        let own = decoded
            .iter_mut()
            .rev()
            .enumerate()
            .filter(|(from_end, op)| {
                *from_end == 0 || !matches!(op.action, Action::Compute { .. })
            });
        own.for_each(|(_, op)| op.role = roles.of(index));
        if let Some(guard) = guard.flatten() {
            apply_guard(&mut decoded, guard, instruction, index + 1);
        }
        ops.append(&mut decoded);
        offsets.resize(ops.len(), instruction.span.start);
    }
    starts.push(ops.len() as Pc);
    ops.push(Op {
        action: names.leave(),
        guard: None,
        is_join: false,
        comparison: None,
        role: Role::Plain,
        origin: body
            .instructions
            .last()
            .and_then(|last| PackedLocation::of(last.location?)),
    });
    offsets.resize(ops.len(), offsets.last().copied().unwrap_or(0));
    // Until now, a branch's target has been the index of an instruction.
    for op in &mut ops[entry..] {
        if let Action::Branch { target, .. } = &mut op.action {
            *target = starts[*target as usize];
        }
    }
}

fn plain(action: Action, instruction: &Instruction) -> Op {
    Op {
        action,
        guard: None,
        is_join: false,
        comparison: comparison(instruction),
        role: Role::Plain,
        origin: instruction.location.and_then(PackedLocation::of),
    }
}

fn comparison(instruction: &Instruction) -> Option<Comparison> {
    let is_same_bits = || {
        let is_integer =
            |word: &String| ["s", "u", "b"].contains(&word.trim_end_matches(char::is_numeric));
        (instruction.has("eq") || instruction.has("ne"))
            && instruction.modifiers.last().is_some_and(is_integer)
    };
    matches!(instruction.opcode.as_str(), "setp" | "set").then(|| match is_same_bits() {
        true => Comparison::SameBits,
        false => Comparison::Other,
    })
}

fn apply_guard(decoded: &mut Vec<Op>, guard: Guard, instruction: &Instruction, next: usize) {
    use Action::{Branch, Compute, Load, Store};
    match decoded.as_mut_slice() {
        [] => {}
        [only]
            if matches!(
                only.action,
                Compute { .. } | Load(_) | Store(_) | Branch { .. }
            ) =>
        {
            only.guard = Some(guard);
        }
        _ => {
            let (target, negated) = (next as Pc, !guard.negated);
            let mut skip = plain(Branch { target, join: None }, instruction);
            skip.guard = Some(Guard { negated, ..guard });
            decoded.insert(0, skip);
        }
    }
}

fn decode_instruction<'a>(instruction: &'a Instruction, names: &mut Names<'a>) -> Option<Vec<Op>> {
    let mut statement = Statement::new(instruction, names);
    let s = &mut statement;
    let opcode = instruction.opcode.as_str();
    match opcode {
        "mov" => convert::mov(s),
        "cvt" => match quarter::take_pair(s) {
            Some(pair) => quarter::convert(s, pair),
            None => convert::convert(s),
        },
        "setp" | "set" => convert::compare(s),
        "selp" | "slct" => convert::select(s),
        "ld" | "ldu" => memory::load(s),
        "st" => memory::store(s),
        "atom" | "red" => memory::atomic(s),
        "cvta" | "isspacep" | "mapa" | "getctarank" => memory::address_arithmetic(s),
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "nanosleep" => control::decode(s),
        "bar" | "barrier" => sync::barrier(s),
        "shfl" | "vote" | "elect" | "match" | "redux" | "activemask" => sync::collective(s),
        "mbarrier" => sync::mbarrier(s),
        "fence" | "membar" => sync::fence(s),
        "cp" => copy::decode(s),
        "wgmma" => wgmma::decode(s),
        "setmaxnreg" => wgmma::set_registers(s),
        "wmma" => wmma::decode(s),
        "mma" => mma::multiply(s),
        "ldmatrix" | "stmatrix" => mma::load_or_store(s),
        "movmatrix" => mma::transpose(s),
        // These affect speed alone.
        "prefetch" | "prefetchu" | "applypriority" | "discard" | "pmevent" | "griddepcontrol"
        | "createpolicy" => return Some(Vec::new()),
        _ if s.has_float_type() => float::decode(s),
        _ => integer::decode(s),
    }?;
    statement.finish()
}
