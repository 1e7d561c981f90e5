//! A module with an address for each of its variables and functions.

use std::collections::HashMap;

use crate::address::{FUNCTION_WINDOW, VARIABLES};
use crate::ptx::{Function, Module, Space, Variable};

/// A `.global` or `.const` variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModuleVariable {
    /// Its address in the device's global memory.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
}

pub(crate) struct Symbols {
    pub module: Module,
    functions: HashMap<String, usize>,
    variables: HashMap<String, ModuleVariable>,
    variables_end: u64,
}

pub(crate) fn is_device_data(variable: &Variable) -> bool {
    matches!(variable.space, Space::Global | Space::Const) && !variable.is_extern
}

impl Symbols {
    pub fn new(module: Module) -> Self {
        let mut variables = HashMap::new();
        let mut variables_end = VARIABLES;
        for variable in module.variables.iter().filter(|v| is_device_data(v)) {
            // Sizes that no memory could hold are refused when a device maps them.
            let address = variables_end.min(1 << 62).next_multiple_of(variable.align);
            let size = variable.size;
            variables.insert(variable.name.clone(), ModuleVariable { address, size });
            variables_end = address + size;
        }
        let names = module
            .functions
            .iter()
            .map(|function| function.name.clone());
        Self {
            functions: names.zip(0..).collect(),
            variables,
            variables_end,
            module,
        }
    }

    pub fn variable(&self, name: &str) -> Option<ModuleVariable> {
        self.variables.get(name).copied()
    }

    /// A function's index in the module.
    pub fn function_index(&self, name: &str) -> Option<usize> {
        self.functions.get(name).copied()
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.module.functions.get(*self.functions.get(name)?)
    }

    /// The address of a module-scope variable or of a function.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        let function = || Some(FUNCTION_WINDOW + *self.functions.get(name)? as u64);
        self.variable(name).map(|v| v.address).or_else(function)
    }

    pub fn variables_size(&self) -> u64 {
        self.variables_end - VARIABLES
    }
}
