//! Resolves the names in one function to registers, memory and labels.

use std::collections::{HashMap, HashSet};

use super::SharedLayout;
use super::op::{Action, RESERVED_REGISTERS, Register, Slot, Special};
use crate::address::PARAM_WINDOW;
use crate::ptx::{Body, Function, Parameter, Scope, Space, Variable};
use crate::symbols::Symbols;

/// What the functions of one kernel share.
pub(super) struct Storage {
    pub registers: u32,
    pub predicates: HashSet<Register>,
    pub local_bytes: u64,
    shared: HashMap<String, u64>,
    /// Scratch registers, which every instruction may use afresh.
    temporaries: Vec<Register>,
}

impl Storage {
    pub fn new(layout: &SharedLayout) -> Self {
        let shared = layout.variables.iter().map(|v| (v.name.clone(), v.address));
        Self {
            registers: RESERVED_REGISTERS,
            predicates: HashSet::new(),
            local_bytes: 0,
            shared: shared.collect(),
            temporaries: Vec::new(),
        }
    }

    fn register(&mut self) -> Register {
        self.registers += 1;
        self.registers - 1
    }

    fn slot(&mut self, size: u64, align: u64) -> Slot {
        // nvcc may access a parameter more widely than its declared alignment suggests.
        let offset = self
            .local_bytes
            .min(1 << 62)
            .next_multiple_of(align.max(16));
        self.local_bytes = offset + size;
        Slot { offset, size }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Symbol {
    Register(Register),
    Special(Special),
    /// A value that is known now, such as the address of a global variable.
    Constant(u64),
    Shared(u64),
    Local(Slot),
}

/// One scope's declarations. Storage is given out on first use: `%r<9999>` is mostly unused.
#[derive(Default)]
struct Declarations<'a> {
    single: HashMap<&'a str, &'a Variable>,
    families: HashMap<&'a str, &'a Variable>,
    resolved: HashMap<&'a str, Symbol>,
}

impl<'a> Declarations<'a> {
    fn of(scope: &'a Scope) -> Self {
        let mut declarations = Self::default();
        for variable in &scope.variables {
            match variable.family {
                Some(_) => declarations.families.insert(&variable.name, variable),
                None => declarations.single.insert(&variable.name, variable),
            };
        }
        declarations
    }

    fn find(&self, name: &str) -> Option<&'a Variable> {
        let in_family = || {
            let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
            let number: u64 = name[prefix.len()..].parse().ok()?;
            self.families
                .get(prefix)
                .filter(|v| Some(number) < v.family)
        };
        self.single.get(name).or_else(in_family).copied()
    }
}

pub(super) struct Names<'a> {
    symbols: &'a Symbols,
    body: &'a Body,
    storage: &'a mut Storage,
    scopes: Vec<Declarations<'a>>,
    parameters: HashMap<&'a str, Symbol>,
    /// `None` in the kernel itself.
    pub link: Option<Register>,
}

impl<'a> Names<'a> {
    pub fn new(
        symbols: &'a Symbols,
        function: &'a Function,
        body: &'a Body,
        storage: &'a mut Storage,
    ) -> Self {
        let declared = function.parameters.iter().chain(&function.results);
        let parameters = declared.filter(|p| p.space == Space::Param).map(|p| {
            let symbol = match function.is_kernel {
                true => Symbol::Constant(PARAM_WINDOW + p.offset),
                false => Symbol::Local(storage.slot(p.size, p.align)),
            };
            (p.name.as_str(), symbol)
        });
        Self {
            symbols,
            body,
            parameters: parameters.collect(),
            scopes: body.scopes.iter().map(Declarations::of).collect(),
            link: (!function.is_kernel).then(|| storage.register()),
            storage,
        }
    }

    /// What `ret` does here.
    pub fn leave(&self) -> Action {
        self.link
            .map_or(Action::Exit, |link| Action::Return { link })
    }

    pub fn slots(&self, parameters: &[Parameter]) -> Vec<Slot> {
        let slot = |p: &Parameter| match self.parameters.get(p.name.as_str())? {
            Symbol::Local(slot) => Some(*slot),
            _ => None,
        };
        parameters.iter().filter_map(slot).collect()
    }

    pub fn temporary(&mut self, index: usize) -> Register {
        while self.storage.temporaries.len() <= index {
            let fresh = self.storage.register();
            self.storage.temporaries.push(fresh);
        }
        self.storage.temporaries[index]
    }

    /// The scopes from this one outwards.
    fn outwards(&self, scope: usize) -> impl Iterator<Item = usize> + use<'a> {
        let scopes = &self.body.scopes;
        std::iter::successors(Some(scope), |&inner| scopes[inner].parent)
    }

    /// The index of the instruction after a label.
    pub fn label(&self, scope: usize, name: &str) -> Option<usize> {
        let mut scopes = self.outwards(scope);
        scopes.find_map(|scope| self.body.scopes[scope].labels.get(name).copied())
    }

    pub fn branch_targets(&self, scope: usize, name: &str) -> Option<&'a [String]> {
        let mut scopes = self.outwards(scope);
        let list = scopes.find_map(|scope| self.body.scopes[scope].branch_targets.get(name));
        list.map(Vec::as_slice)
    }

    /// Whether the module has code for a function of this name.
    pub fn is_defined(&self, function: &str) -> Option<bool> {
        self.symbols.function(function).map(|f| f.body.is_some())
    }

    pub fn is_predicate(&self, scope: usize, name: &str) -> bool {
        let declared = self
            .outwards(scope)
            .find_map(|scope| self.scopes[scope].find(name));
        declared.is_some_and(|variable| variable.element == "pred")
    }

    pub fn register(&mut self, scope: usize, name: &'a str) -> Option<Register> {
        match self.symbol(scope, name)? {
            Symbol::Register(register) => Some(register),
            _ => None,
        }
    }

    pub fn symbol(&mut self, scope: usize, name: &'a str) -> Option<Symbol> {
        for scope in self.outwards(scope) {
            let declarations = &mut self.scopes[scope];
            if let Some(&symbol) = declarations.resolved.get(name) {
                return Some(symbol);
            }
            let Some(variable) = declarations.find(name) else {
                continue;
            };
            let symbol = match variable.space {
                Space::Reg if variable.vector == 1 && variable.element_size <= 8 => {
                    let register = self.storage.register();
                    self.storage
                        .predicates
                        .extend((variable.element == "pred").then_some(register));
                    Symbol::Register(register)
                }
                Space::Local | Space::Param => {
                    Symbol::Local(self.storage.slot(variable.size, variable.align))
                }
                Space::Shared => Symbol::Shared(*self.storage.shared.get(name)?),
                _ => return None,
            };
            declarations.resolved.insert(name, symbol);
            return Some(symbol);
        }
        (self.parameters.get(name).copied())
            .or_else(|| self.storage.shared.get(name).map(|&at| Symbol::Shared(at)))
            .or_else(|| self.symbols.address_of(name).map(Symbol::Constant))
            .or_else(|| special(name))
    }
}

fn special(name: &str) -> Option<Symbol> {
    let (family, component) = name.split_once('.').unwrap_or((name, ""));
    let axis = ["x", "y", "z"].iter().position(|&axis| axis == component);
    Some(Symbol::Special(match family {
        "%tid" => Special::Thread(axis?),
        "%ntid" => Special::BlockShape(axis?),
        "%ctaid" => Special::Block(axis?),
        "%nctaid" => Special::GridShape(axis?),
        "%clusterid" => Special::Cluster(axis?),
        "%nclusterid" => Special::ClusterCount(axis?),
        "%cluster_ctaid" => Special::BlockInCluster(axis?),
        "%cluster_nctaid" => Special::ClusterShape(axis?),
        "%cluster_ctarank" => Special::ClusterRank,
        "%cluster_nctarank" => Special::ClusterSize,
        "%is_explicit_cluster" => Special::IsExplicitCluster,
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%smid" => Special::Multiprocessor,
        "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => Special::Clock,
        "%dynamic_smem_size" => Special::DynamicSharedBytes,
        "%reserved_smem_offset_1" => Special::LibraryShared,
        "%envreg1" => Special::GridBarrier(32),
        "%envreg2" => Special::GridBarrier(0),
        "%nsmid" => Special::MultiprocessorCount,
        "%nwarpid" => Special::WarpsPerMultiprocessor,
        _ => return None,
    }))
}
