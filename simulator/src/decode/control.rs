//! Branches, calls and exits.

use super::names::Symbol;
use super::op::{Access, Action, Address, Guard, Pc, Slot, Source, Space};
use super::statement::{LONG, Statement, WORD};
use crate::ptx::Operand;

/// Each `brx` copies its table, so a bound keeps decoding linear.
const LONGEST_JUMP_TABLE: usize = 1024;

pub(super) fn decode(s: &mut Statement<'_, '_>) -> Option<()> {
    s.ignore(&["uni", "idx"]);
    let action = match (s.opcode, s.operands) {
        ("bra", [Operand::Name(label, 0)]) => branch(s, label)?,
        ("brx", [index, Operand::Name(table, 0)]) => {
            let (index, predicate) = (s.source(index, WORD)?, s.temporary());
            let labels = s.names.branch_targets(s.scope(), table)?;
            for (label, case) in labels.iter().zip(0..LONGEST_JUMP_TABLE as u32) {
                s.compute(predicate, &[index], move |index, _, _| {
                    (index as u32 == case).into()
                });
                let jump = branch(s, label)?;
                s.emit(jump);
                let negated = false;
                s.last_op()?.guard = Some(Guard { predicate, negated });
            }
            Action::Unsupported("a `brx` beyond its table".to_owned())
        }
        ("call", _) => return call(s),
        ("ret", _) => s.names.leave(),
        ("exit", _) => Action::Exit,
        ("trap", _) => Action::Trap,
        ("nanosleep", _) => Action::Sleep(s.input(0, WORD)?),
        _ => return None,
    };
    s.emit(action);
    Some(())
}

fn branch(s: &Statement<'_, '_>, label: &str) -> Option<Action> {
    let target = s.names.label(s.scope(), label)? as Pc;
    Some(Action::Branch { target, join: None })
}

fn slots<'a>(s: &mut Statement<'_, 'a>, list: Option<&'a Operand>) -> Option<Vec<Slot>> {
    let Some(Operand::List(items)) = list else {
        return Some(Vec::new());
    };
    let slot = |item: &'a Operand| match item {
        Operand::Name(name, 0) => match s.symbol(name)? {
            Symbol::Local(slot) => Some(slot),
            _ => None,
        },
        _ => None,
    };
    items.iter().map(slot).collect()
}

fn whole<T>(slot: Slot, element: T) -> Option<Box<Access<T>>> {
    matches!(slot.size, 4 | 8).then_some(Box::new(Access {
        address: Address {
            space: Space::Local,
            base: Source::Constant(slot.offset),
            offset: 0,
        },
        elements: vec![element],
        element_bytes: slot.size as usize,
        signed: false,
        signals: false,
    }))
}

fn fetch(s: &mut Statement<'_, '_>, slot: Option<&Slot>) -> Option<Source> {
    let to = s.temporary();
    s.emit(Action::Load(whole(*slot?, to)?));
    Some(Source::Register(to))
}

fn call(s: &mut Statement<'_, '_>) -> Option<()> {
    let at = usize::from(matches!(s.operands.first()?, Operand::List(_)));
    let results = slots(s, s.operands.first())?;
    let arguments = slots(s, s.operands.get(at + 1))?;
    let Operand::Name(name, 0) = s.operands.get(at)? else {
        return None;
    };
    match (name.as_str(), s.names.is_defined(name)) {
        ("vprintf", Some(false)) => {
            let format = fetch(s, arguments.first())?;
            let (arguments, to) = (fetch(s, arguments.get(1))?, s.temporary());
            s.emit(Action::Print {
                to,
                format,
                arguments,
            });
            if let Some(&result) = results.first() {
                s.emit(Action::Store(whole(result, Source::Register(to))?));
            }
        }
        ("__assertfail", Some(false)) => {
            let message = fetch(s, arguments.first())?;
            s.emit(Action::AssertFailed { message });
        }
        (_, Some(false)) => s.emit(Action::Unsupported(format!("the function `{name}`"))),
        _ => {
            let callee = s.input(at, LONG)?;
            s.emit(Action::Call { callee, arguments });
            s.emit(Action::TakeResults { callee, results });
        }
    }
    Some(())
}
