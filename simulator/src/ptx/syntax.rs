//! What a PTX module says, as data.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Range;

/// One PTX file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// The words of `.target`, such as `sm_90a`.
    pub target: Vec<String>,
    /// The `.file` table.
    pub files: BTreeMap<u32, String>,
    /// Module-scope variables, in declaration order.
    pub variables: Vec<Variable>,
    /// Kernels and device functions, each once, in the order of first mention.
    pub functions: Vec<Function>,
    /// Every `.loc`; a [`LocationId`] is an index here.
    pub locations: Vec<Location>,
}

/// A kernel or a device function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    /// The mangled name.
    pub name: String,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// The parameters, laid out as a launch packs them.
    pub parameters: Vec<Parameter>,
    /// A device function's results.
    pub results: Vec<Parameter>,
    /// Limits on how a kernel may be launched.
    pub tuning: Tuning,
    /// `None` for a function that is only declared, such as `vprintf`.
    pub body: Option<Body>,
}

/// A parameter or a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// [`Space::Param`], or [`Space::Reg`] in some hand-written device functions.
    pub space: Space,
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes, a power of two.
    pub align: u64,
    /// Where it starts among the packed parameter bytes.
    pub offset: u64,
}

/// A kernel's launch directives. Dimensions left out are 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// `.maxntid`: the product bounds the threads of a block.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`: the only block shape allowed.
    pub required_threads: Option<[u32; 3]>,
    /// `.reqnctapercluster`: the only cluster shape allowed.
    pub required_cluster: Option<[u32; 3]>,
    /// `.explicitcluster`: a launch needs a cluster shape.
    pub explicit_cluster: bool,
    /// `.maxclusterrank`: the most blocks in a cluster.
    pub max_cluster_blocks: Option<u32>,
}

/// A function's code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    /// The instructions of all scopes, in order.
    pub instructions: Vec<Instruction>,
    /// The outermost scope first; a scope comes after its parent.
    pub scopes: Vec<Scope>,
}

/// A pair of braces. Inline assembly repeats the same labels and registers in many of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// The enclosing scope's index.
    pub parent: Option<usize>,
    /// Registers and variables, in declaration order.
    pub variables: Vec<Variable>,
    /// Each label, with the index of the instruction that follows it.
    pub labels: HashMap<String, usize>,
    /// Each `.branchtargets` list, by its label.
    pub branch_targets: HashMap<String, Vec<String>>,
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants are PTX's names")]
pub enum Space {
    Reg,
    Param,
    Local,
    Shared,
    Global,
    Const,
}

/// A declared variable or register.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Its name, or the prefix of a numbered family.
    pub name: String,
    /// Where it lives.
    pub space: Space,
    /// The element type without its dot, such as `b8`.
    pub element: String,
    /// The size of one scalar element in bytes.
    pub element_size: u64,
    /// The width of a `.v2` or `.v4` type, else 1.
    pub vector: u64,
    /// The whole size in bytes; 0 for an array of unknown length.
    pub size: u64,
    /// Its alignment in bytes, a power of two.
    pub align: u64,
    /// `N` in `%r<N>`, which declares `%r0` to `%r(N-1)`.
    pub family: Option<u64>,
    /// Whether it is `.extern`, as dynamic shared memory is.
    pub is_extern: bool,
    /// Whether it is `.visible` or `.weak`.
    pub is_linkable: bool,
    /// The leading elements' values; the rest are zero.
    pub initial: Vec<Initial>,
}

/// One element of an initialiser.
#[derive(Clone, Debug, PartialEq)]
pub struct Initial {
    /// A number, or a name standing for an address.
    pub value: Operand,
    /// Whether the address is wrapped in `generic()`.
    pub generic: bool,
    /// The mask of `0xFF00(name)`, which picks one byte of an address.
    pub mask: Option<u64>,
}

/// One instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// The `@p` or `@!p` before it.
    pub guard: Option<Guard>,
    /// The word before the first dot, such as `cp`.
    pub opcode: String,
    /// The other words in written order and without dots, such as `async` and `shared::cta`.
    pub modifiers: Vec<String>,
    /// The operands, destinations first.
    pub operands: Vec<Operand>,
    /// The index of the innermost enclosing scope.
    pub scope: usize,
    /// The `.loc` in force.
    pub location: Option<LocationId>,
    /// Its bytes in the PTX text, from the guard through the semicolon.
    pub span: Range<usize>,
}

/// A predicate that guards an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guard {
    /// The predicate register.
    pub register: String,
    /// Whether the instruction runs where the predicate is false.
    pub negated: bool,
}

/// An operand, with constant expressions folded.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A register, variable, label, function or `_`, plus a constant. `%tid.x` is one name.
    Name(String, i64),
    /// `!p`.
    Not(String),
    /// An integer.
    Integer(i64),
    /// The bits of a `0f…` literal.
    Single(u32),
    /// The bits of a `0d…` or decimal literal.
    Double(u64),
    /// `a|b`, two destinations.
    Pair(Box<Operand>, Box<Operand>),
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `[a]`, or `[map, {x, y}]`.
    Address(Vec<Operand>),
    /// `(a, b)` in a call.
    List(Vec<Operand>),
    /// Text of a form that this parser does not know.
    Unknown,
}

/// An index into [`Module::locations`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocationId(pub u32);

/// One `.loc` directive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// A key of [`Module::files`].
    pub file: u32,
    /// The line, from 1; 0 marks code that the compiler made up.
    pub line: u32,
    /// The column.
    pub column: u32,
    /// The call that this code was inlined into, always an earlier location.
    pub inlined_at: Option<LocationId>,
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceLine {
    /// The path as nvcc saw it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Real inlining is a few dozen deep at most; a longer chain is cut.
const LONGEST_CHAIN: usize = 128;

impl Module {
    /// The kernels that have code.
    pub fn kernels(&self) -> impl Iterator<Item = &Function> {
        self.functions
            .iter()
            .filter(|function| function.is_kernel && function.body.is_some())
    }

    /// The kernel of this mangled name.
    pub fn kernel(&self, name: &str) -> Option<&Function> {
        self.kernels().find(|kernel| kernel.name == name)
    }

    /// The functions that are not kernels, declared or defined.
    pub fn device_functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| !function.is_kernel)
    }

    /// A kernel, then every device function that it may call.
    ///
    /// Where there is an indirect call, any function whose address is taken may be the target.
    pub fn reachable_functions<'a>(&'a self, kernel: &'a Function) -> Vec<&'a Function> {
        let mut unseen: HashMap<&str, &Function> = self
            .device_functions()
            .filter(|function| function.name != kernel.name)
            .map(|function| (function.name.as_str(), function))
            .collect();
        let mut reached = vec![kernel];
        let mut indirect_targets_added = false;
        let mut next = 0;
        while let Some(&function) = reached.get(next) {
            next += 1;
            for instruction in function.instructions() {
                instruction.for_each_name(&mut |name| reached.extend(unseen.remove(name)));
                if instruction.is_indirect_call() && !indirect_targets_added {
                    indirect_targets_added = true;
                    self.for_each_taken_address(&mut |name| reached.extend(unseen.remove(name)));
                }
            }
        }
        reached
    }

    /// Every instruction of a kernel and of the functions that it may call.
    pub fn reachable_instructions<'a>(
        &'a self,
        kernel: &'a Function,
    ) -> impl Iterator<Item = &'a Instruction> {
        self.reachable_functions(kernel)
            .into_iter()
            .flat_map(Function::instructions)
    }

    /// The source lines behind a location: the innermost first, then each call that inlined it.
    pub fn source_chain(&self, location: Option<LocationId>) -> Vec<SourceLine> {
        let at = |id: Option<LocationId>| self.locations.get(id?.0 as usize);
        std::iter::successors(at(location), |inner| at(inner.inlined_at))
            .take(LONGEST_CHAIN)
            .filter(|location| location.line != 0)
            .filter_map(|location| {
                Some(SourceLine {
                    file: self.files.get(&location.file)?.clone(),
                    line: location.line,
                })
            })
            .collect()
    }

    fn for_each_taken_address<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        for initial in self.variables.iter().flat_map(|variable| &variable.initial) {
            initial.value.for_each_name(visit);
        }
        let instructions = self.functions.iter().flat_map(Function::instructions);
        for instruction in instructions.filter(|instruction| instruction.opcode != "call") {
            instruction.for_each_name(visit);
        }
    }
}

impl Function {
    /// Its own instructions; none if it is only declared.
    pub fn instructions(&self) -> &[Instruction] {
        self.body.as_ref().map_or(&[], |body| &body.instructions)
    }

    /// The size of the packed parameters.
    pub fn parameter_bytes(&self) -> u64 {
        self.parameters
            .last()
            .map_or(0, |last| last.offset.saturating_add(last.size))
    }
}

impl Instruction {
    /// Whether this modifier, given without its dot, is present.
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|present| present == modifier)
    }

    /// The opcode and modifiers as written, such as `ld.global.u32`.
    pub fn mnemonic(&self) -> String {
        let words = std::iter::once(&self.opcode).chain(&self.modifiers);
        words.map(String::as_str).collect::<Vec<_>>().join(".")
    }

    /// Visits every name among the operands.
    pub fn for_each_name<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        for operand in &self.operands {
            operand.for_each_name(visit);
        }
    }

    /// An indirect call names a register and then a prototype or a list of targets.
    fn is_indirect_call(&self) -> bool {
        let is_name = |operand: &&Operand| matches!(operand, Operand::Name(..));
        self.opcode == "call" && self.operands.iter().filter(is_name).count() > 1
    }
}

impl Operand {
    /// Visits every name inside this operand.
    pub fn for_each_name<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        match self {
            Self::Name(name, _) | Self::Not(name) => visit(name),
            Self::Pair(first, second) => {
                first.for_each_name(visit);
                second.for_each_name(visit);
            }
            Self::Vector(items) | Self::Address(items) | Self::List(items) => {
                items.iter().for_each(|item| item.for_each_name(visit));
            }
            Self::Integer(_) | Self::Single(_) | Self::Double(_) | Self::Unknown => {}
        }
    }
}
