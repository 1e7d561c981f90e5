//! Where ptxas puts shared variables.
//!
//! A swizzle depends on the absolute shared address, so a wrong layout would fail right code.
//! The cubin has no symbols for these variables; the rules here are read off the machine code of
//! ptxas 12.4 and 13.0, and a test holds them against the installed compiler.

use std::collections::HashSet;

use crate::address::RESERVED_SHARED;
use crate::ptx::{Function, Module, Space, Variable};

/// A shared variable's place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedVariable {
    /// Its mangled name.
    pub name: String,
    /// Its address in its block. The first variable is at 1,024.
    pub address: u64,
}

/// The shared memory of one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedLayout {
    /// The static variables that it uses, by address, then the `extern` arrays.
    pub variables: Vec<SharedVariable>,
    /// The static size as ptxas reports it, with the padding before dynamic memory.
    pub static_bytes: u64,
}

fn is_static(variable: &&Variable) -> bool {
    variable.space == Space::Shared && !variable.is_extern
}

fn declared_in(function: &Function) -> impl Iterator<Item = &Variable> + Clone {
    let scopes = function.body.iter().flat_map(|body| &body.scopes);
    scopes.flat_map(|scope| &scope.variables)
}

impl SharedLayout {
    /// `functions` are a kernel and then what it calls.
    pub(super) fn of(module: &Module, functions: &[&Function]) -> Self {
        let mut named = HashSet::new();
        for instruction in functions
            .iter()
            .flat_map(|function| function.instructions())
        {
            instruction.for_each_name(&mut |name| _ = named.insert(name));
        }
        let is_used = |variable: &&Variable| named.contains(variable.name.as_str());
        let is_called = |function: &&Function| named.contains(function.name.as_str());
        let in_module = module.variables.iter().filter(is_static).filter(is_used);
        let in_kernel = functions
            .iter()
            .take(1)
            .flat_map(|kernel| declared_in(kernel));
        let in_callees = || {
            module
                .device_functions()
                .filter(is_called)
                .flat_map(declared_in)
        };
        let unused = in_kernel
            .clone()
            .chain(in_callees())
            .filter(|v| !is_used(v));

        let used = (in_module.clone().filter(|v| v.is_linkable))
            .chain(in_kernel.filter(is_used))
            .chain(in_module.filter(|v| !v.is_linkable))
            .chain(in_callees().filter(is_used));
        // Every extern array of the module adds its padding, whichever kernel uses it.
        let dynamic = (module.variables.iter()).filter(|v| v.space == Space::Shared && v.is_extern);

        let (mut variables, used_end) = place(used.filter(is_static), 0);
        variables.extend(place(dynamic.clone(), used_end).0);
        // Unused variables move nothing, dynamic memory included, but they count in the size.
        let (_, static_bytes) = place(unused.filter(is_static).chain(dynamic), used_end);
        Self {
            variables,
            static_bytes,
        }
    }
}

/// Lays variables out one after another from an offset, and returns where they end.
fn place<'a>(
    variables: impl Iterator<Item = &'a Variable>,
    mut end: u64,
) -> (Vec<SharedVariable>, u64) {
    let placed = variables.map(|variable| {
        let (align, size) = match variable.is_extern {
            true => (variable.align.max(16), 0),
            false => (variable.align, variable.size),
        };
        let offset = end.min(1 << 62).next_multiple_of(align);
        end = offset + size;
        SharedVariable {
            name: variable.name.clone(),
            address: offset + u64::from(RESERVED_SHARED),
        }
    });
    (placed.collect(), end)
}
