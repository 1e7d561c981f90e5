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
    /// The static variables by address, then the `extern` arrays.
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

        let statics = (in_module.clone().filter(|v| v.is_linkable))
            .chain(in_kernel.filter(is_used))
            .chain(in_module.filter(|v| !v.is_linkable))
            .chain(in_callees().filter(is_used))
            .chain(unused)
            .filter(is_static);
        // Every extern array of the module adds its padding, whichever kernel uses it.
        let dynamics =
            (module.variables.iter()).filter(|v| v.space == Space::Shared && v.is_extern);

        let mut variables = Vec::new();
        let mut end = 0u64;
        for variable in statics.chain(dynamics) {
            let (align, size) = match variable.is_extern {
                true => (variable.align.max(16), 0),
                false => (variable.align, variable.size),
            };
            let offset = end.min(1 << 62).next_multiple_of(align);
            end = offset + size;
            variables.push(SharedVariable {
                name: variable.name.clone(),
                address: offset + u64::from(RESERVED_SHARED),
            });
        }
        Self {
            variables,
            static_bytes: end,
        }
    }
}
