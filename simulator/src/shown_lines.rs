//! Chooses the source line at which to show each instruction.

use std::collections::{HashMap, HashSet};

use crate::ptx::{Location, LocationId, Module};

/// The instructions that only inline assembly gives, and at which a finding can point.
const ASSEMBLY: [&str; 7] = [
    "cp", "fence", "ldmatrix", "mbarrier", "mma", "stmatrix", "wgmma",
];

/// The other instructions that make a function more than a wrapper.
const EFFECTS: [&str; 7] = ["atom", "bar", "barrier", "call", "ld", "red", "st"];

/// Bounds the work for one instruction.
const DEEPEST_WRAPPER: usize = 16;

/// A call's file, line and column. Unrolling repeats it under many ids.
fn call_of(module: &Module, location: &Location) -> Option<[u32; 3]> {
    let call = module.locations.get(location.inlined_at?.0 as usize)?;
    Some([call.file, call.line, call.column])
}

/// Each call of an inlined function that does nothing but one line of assembly, with that line.
fn wrapped_lines(module: &Module) -> HashSet<([u32; 3], u32)> {
    let (mut lines, mut others) = (HashMap::new(), HashSet::new());
    let location = |id: Option<LocationId>| module.locations.get(id?.0 as usize);
    for instruction in module.functions.iter().flat_map(|it| it.instructions()) {
        let opcode = instruction.opcode.as_str();
        let is_assembly = ASSEMBLY.contains(&opcode);
        let is_parameter = instruction.modifiers.iter().any(|it| it == "param");
        let own = location(instruction.location)
            .filter(|_| is_assembly || EFFECTS.contains(&opcode) && !is_parameter);
        let chain = std::iter::successors(own, |it| location(it.inlined_at));
        for (depth, it) in chain.take(DEEPEST_WRAPPER).enumerate() {
            let Some(call) = call_of(module, it) else {
                break;
            };
            if depth > 0 || !is_assembly || *lines.entry(call).or_insert(it.line) != it.line {
                others.insert(call);
            }
        }
    }
    lines
        .into_iter()
        .filter(|it| !others.contains(&it.0))
        .collect()
}

/// Picks for each location the innermost line in an own file, else the outermost line. A wrapper
/// around assembly counts as a header's, since the mistake is in how it is called.
pub(crate) fn lines_to_show(
    module: &Module,
    is_own_file: impl Fn(&str) -> bool,
) -> Vec<Option<(u32, u32)>> {
    let own: HashMap<u32, bool> = (module.files.iter())
        .map(|(&index, path)| (index, is_own_file(path)))
        .collect();
    let wrapped = wrapped_lines(module);
    let mut shown: Vec<Option<(u32, u32)>> = Vec::with_capacity(module.locations.len());
    for location in &module.locations {
        let caller = location
            .inlined_at
            .and_then(|id| *shown.get(id.0 as usize)?);
        let itself = (location.line != 0).then_some((location.file, location.line));
        let call = call_of(module, location);
        let is_wrapped = call.is_some_and(|call| wrapped.contains(&(call, location.line)));
        shown.push(match own.get(&location.file) {
            Some(true) if !is_wrapped => itself.or(caller),
            _ => caller.or(itself),
        });
    }
    shown
}
