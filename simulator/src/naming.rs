//! Names addresses in messages, by the variables that they lie in.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use warpgrade_reference::text::grouped;

use crate::address::{RESERVED_SHARED, VARIABLES};
use crate::context::Context;
use crate::program::Program;
use crate::ptx::{Space, Variable};

/// Some bytes of a block's shared memory, in a message.
#[derive(Clone, Copy)]
pub(crate) struct SharedAt<'a> {
    pub program: &'a Program,
    pub kernel: &'a str,
    pub start: usize,
    pub length: usize,
}

impl SharedAt<'_> {
    fn name(&self) -> Option<String> {
        let (module, start) = (self.program.module(), self.start as u64);
        let functions = module.reachable_functions(module.kernel(self.kernel)?);
        // Every extern array of the module is at the same address, whichever this kernel uses.
        let mut used = HashSet::new();
        for instruction in functions
            .iter()
            .flat_map(|function| function.instructions())
        {
            instruction.for_each_name(&mut |name| _ = used.insert(name));
        }
        let layout = self.program.shared_layout(self.kernel)?.variables.iter();
        let before = layout.filter(|it| it.address <= start && used.contains(it.name.as_str()));
        let placed = before.max_by_key(|it| it.address)?;
        let scopes = functions
            .iter()
            .flat_map(|it| &it.body)
            .flat_map(|body| &body.scopes);
        let mut declared = scopes
            .flat_map(|scope| &scope.variables)
            .chain(&module.variables);
        let variable = declared.find(|it| it.space == Space::Shared && it.name == placed.name)?;
        self.program
            .device_c
            .name(variable, start - placed.address, self.length as u64)
    }
}

impl fmt::Display for SharedAt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Addresses have 24 bits, so a huge one is really a negative index.
        let offset = ((self.start as i32) << 8 >> 8) - RESERVED_SHARED as i32;
        match self.name().filter(|_| offset >= 0) {
            Some(name) => f.write_str(&name),
            None => write!(
                f,
                "shared{}{:#x}",
                if offset < 0 { '-' } else { '+' },
                offset.unsigned_abs()
            ),
        }
    }
}

impl<'a> Context<'a> {
    /// The element at a shared address.
    pub fn shared_at(&self, offset: usize) -> SharedAt<'a> {
        self.shared_range(&(offset..offset))
    }

    /// The largest part of a variable that starts a range and fits in it.
    pub fn shared_range(&self, range: &Range<usize>) -> SharedAt<'a> {
        SharedAt {
            program: self.program,
            kernel: self.launch.kernel,
            start: range.start,
            length: range.len(),
        }
    }

    pub fn global_name(&self, address: u64) -> String {
        let in_variable = |variable: &Variable| {
            let offset = address.checked_sub(self.program.variable(&variable.name)?.address)?;
            self.program
                .device_c
                .name(variable, Some(offset).filter(|&it| it < variable.size)?, 0)
        };
        let in_output = || {
            Some(format!(
                "byte {} of the output",
                grouped(self.memory.offset_in_output(address)?)
            ))
        };
        let name = self.program.module().variables.iter().find_map(in_variable);
        let in_buffer = || Some(self.memory.buffer_near(address)?.element_at(address));
        let allocation = (self.memory).allocation_meant(address, self.launch.parameters);
        name.or_else(|| Some(allocation?.name(address)))
            .or_else(in_buffer)
            .or_else(in_output)
            .unwrap_or_else(|| format!("address {address:#x}"))
    }

    /// Whether no wrong index into a buffer, an allocation or a variable would give this address.
    pub fn is_far_from_memory(&self, address: u64) -> bool {
        let allocation = (self.memory).allocation_meant(address, self.launch.parameters);
        allocation.is_none()
            && self.memory.buffer_near(address).is_none()
            && address.abs_diff(VARIABLES) > 1 << 34
    }

    /// Ends a sentence about the use of a global address, which lies `where_to` buffer.
    pub fn stray(&self, address: u64, where_to: &str) -> String {
        if let Some(allocation) = (self.memory).allocation_meant(address, self.launch.parameters) {
            return allocation.stray(address);
        }
        match self.memory.buffer_near(address) {
            Some(buffer) => format!(
                "{} here, but {} has {}",
                buffer.element_at(address),
                buffer.name,
                buffer.size()
            ),
            None => format!("address {address:#x} here, which lies {where_to} buffer"),
        }
    }
}

impl Program {
    /// What a message calls these shared addresses of a kernel.
    pub fn name_shared(&self, kernel: &str, addresses: Range<usize>) -> String {
        let (start, length) = (addresses.start, addresses.len());
        SharedAt {
            program: self,
            kernel,
            start,
            length,
        }
        .to_string()
    }
}
