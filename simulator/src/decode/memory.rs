//! Loads, stores, atomics and conversions between address spaces.

use super::op::{Access, Action, Address, Atomic, SHARED_BASE, SINK, Source, Space, ZERO};
use super::statement::{LONG, Statement, elements};
use crate::address::{LOCAL_WINDOW, PARAM_WINDOW, RANK_SHIFT, SHARED_WINDOW, WINDOWS, window_of};
use crate::numeric::{Float, Operation, Reduction, Type};

/// The widest access: four 64-bit elements.
const WIDEST: usize = 32;

fn access<T>(s: &mut Statement<'_, '_>, at: usize, elements: Vec<T>) -> Option<Box<Access<T>>> {
    let element = s.only_type()?;
    s.ignore(&["v2", "v4", "v8", "nc", "ca", "cg", "cs", "lu", "wb", "wt"]);
    s.ignore_cache_hints();
    let signals = s.take_ordering() | s.take("cv");
    let space = s.take_space();
    let size = elements.len() * element.bytes();
    (size.is_power_of_two() && size <= WIDEST).then_some(Box::new(Access {
        address: s.address(at, space)?,
        elements,
        element_bytes: element.bytes(),
        signed: matches!(element, Type::Integer(int) if int.signed),
        signals,
    }))
}

pub(super) fn load(s: &mut Statement<'_, '_>) -> Option<()> {
    let targets = elements(s.operands.first()?).iter();
    let targets = targets.map(|to| s.destination(to)).collect::<Option<_>>()?;
    let load = access(s, 1, targets)?;
    s.emit(Action::Load(load));
    Some(())
}

pub(super) fn store(s: &mut Statement<'_, '_>) -> Option<()> {
    let element = s.only_type()?;
    let values = elements(s.operands.get(1)?).iter();
    let values = values
        .map(|from| s.source(from, element))
        .collect::<Option<_>>()?;
    let is_async = s.take("async") && s.take("mbarrier::complete_tx::bytes");
    let store = access(s, 0, values)?;
    let (space, size) = (
        store.address.space,
        store.elements.len() * store.element_bytes,
    );
    s.emit(Action::Store(store));
    if is_async {
        super::sync::complete_bytes(s, 2, space, size)?;
    }
    Some(())
}

pub(super) fn atomic(s: &mut Statement<'_, '_>) -> Option<()> {
    let element = s.only_type()?;
    let operation = s.take_with(Operation::named)?;
    s.take_ordering();
    s.ignore_cache_hints();
    s.ignore(&["noftz", "v2", "v4", "v8"]);
    let is_async = s.take("async") && s.take("mbarrier::complete_tx::bytes");
    let space = s.take_space();
    let at = usize::from(s.opcode == "atom");
    let address = s.address(at, space)?;
    let reduction = Reduction {
        operation,
        element,
        flushes: element == Type::Float(Float::F32)
            && matches!(space, Space::Global | Space::Generic),
    };
    let swap = match operation {
        Operation::CompareAndSwap => s.input(at + 2, element)?,
        _ => ZERO,
    };
    // A vector is one atomic for each element.
    for (index, operand) in elements(s.operands.get(at + 1)?).iter().enumerate() {
        let to = match at {
            0 => SINK,
            _ => s.destination(elements(&s.operands[0]).get(index)?)?,
        };
        let offset = address
            .offset
            .wrapping_add((index * element.bytes()) as i64);
        let operands = [s.source(operand, element)?, swap];
        s.emit(Action::Atomic(Box::new(Atomic {
            to,
            address: Address { offset, ..address },
            operands,
            reduction,
        })));
    }
    if is_async {
        super::sync::complete_bytes(s, 2, space, element.bytes())?;
    }
    Some(())
}

pub(super) fn address_arithmetic(s: &mut Statement<'_, '_>) -> Option<()> {
    const RANK: u64 = 0xff << RANK_SHIFT;
    let leaves_generic = s.take("to");
    let space = s.take_space();
    let window = match space {
        Space::Shared | Space::Cluster => SHARED_WINDOW,
        Space::Local => LOCAL_WINDOW,
        Space::Param => PARAM_WINDOW,
        Space::Global | Space::Generic => 0,
    };
    match (s.opcode, space) {
        ("cvta", Space::Global) => s.apply(LONG, |a, _, _| a),
        ("cvta", _) if leaves_generic && space != Space::Param => {
            s.apply(LONG, |a, _, _| a & 0xffff_ffff)
        }
        ("cvta", _) => s.apply(LONG, move |a, _, _| window | a & 0xffff_ffff),
        ("mapa", _) => s.apply(LONG, |a, rank, _| a & !RANK | rank << RANK_SHIFT & RANK),
        ("getctarank", _) => s.apply(LONG, |a, _, _| (a & RANK) >> RANK_SHIFT),
        (_, Space::Global) => s.apply(LONG, |a, _, _| {
            (!WINDOWS.contains(&a) || window_of(a) == PARAM_WINDOW).into()
        }),
        (_, Space::Shared) => {
            let (to, from) = (
                s.output(0)?,
                [s.input(1, LONG)?, Source::Register(SHARED_BASE)],
            );
            s.compute(to, &from, |a, own, _| {
                (window_of(a) == SHARED_WINDOW && a & RANK == own).into()
            });
            Some(())
        }
        _ => s.apply(LONG, move |a, _, _| (window_of(a) == window).into()),
    }
}
