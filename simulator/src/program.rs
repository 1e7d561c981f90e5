//! A parsed module, made ready to run.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use crate::decode::op::Action;
use crate::decode::{self, Code, SharedLayout};
use crate::device_c::DeviceC;
use crate::machine::MachineCode;
use crate::numeric::Type;
use crate::origin::{Origin, PackedLocation};
use crate::ptx::{Initial, Module, Operand, SourceLine};
use crate::report::Site;
use crate::shown_lines::lines_to_show;
use crate::symbols::{ModuleVariable, Symbols, is_device_data};

/// A module's code. Each kernel is decoded on its first launch; devices may share a program.
pub struct Program {
    symbols: Symbols,
    /// For each location, the file and line to show.
    shown: Vec<Option<(u32, u32)>>,
    code: Vec<OnceLock<Code>>,
    pub(crate) device_c: DeviceC,
    pub(crate) machine_code: MachineCode,
    launch_registers: HashMap<String, u32>,
}

impl Program {
    /// Prepares a module. `is_own_file` tells the author's files from headers, by their paths in
    /// the `.file` table, so that reports can point at a call instead of into a header.
    pub fn load(module: Module, is_own_file: impl Fn(&str) -> bool) -> Self {
        Self {
            shown: lines_to_show(&module, is_own_file),
            code: module.functions.iter().map(|_| OnceLock::new()).collect(),
            symbols: Symbols::new(module),
            device_c: DeviceC::default(),
            machine_code: MachineCode::default(),
            launch_registers: HashMap::new(),
        }
    }

    /// Lets messages say `tile[3][17]`, and not `byte 464 of tile`. `text` is the `.cudafe1.gpu` file
    /// that `nvcc --keep` leaves beside the PTX, which has the variables' types.
    pub fn with_device_c(self, text: &str) -> Self {
        let device_c = DeviceC::new(text);
        Self { device_c, ..self }
    }

    /// Lets the model of time count the instructions that the card runs. `ptx` is the module's text,
    /// and `cubin` what ptxas made of it with `-lineinfo`. Without them the model can only guess.
    pub fn with_machine_code(mut self, cubin: &[u8], ptx: &str) -> Self {
        self.machine_code = MachineCode::new(cubin, ptx);
        self
    }

    /// Makes `setmaxnreg` count in these kernels, each of whose threads starts with this many
    /// registers. Only the cubin tells that, and whether ptxas kept the instruction. In any other
    /// kernel it does nothing.
    pub fn with_launch_registers(self, kernels: impl IntoIterator<Item = (String, u32)>) -> Self {
        let launch_registers = kernels.into_iter().collect();
        Self {
            launch_registers,
            ..self
        }
    }

    pub(crate) fn launch_registers(&self, kernel: &str) -> Option<u32> {
        self.launch_registers.get(kernel).copied()
    }

    /// The module as parsed.
    pub fn module(&self) -> &Module {
        &self.symbols.module
    }

    /// A global or constant variable, by its mangled name. Every device has it at the same address.
    pub fn variable(&self, name: &str) -> Option<ModuleVariable> {
        self.symbols.variable(name)
    }

    /// Where ptxas puts a kernel's shared variables.
    pub fn shared_layout(&self, kernel: &str) -> Option<&SharedLayout> {
        self.code(kernel).map(|code| &code.shared)
    }

    /// What would stop a launch of this kernel as [`Limit::Unsupported`](crate::report::Limit::Unsupported),
    /// if a thread reached it.
    pub fn unsupported(&self, kernel: &str) -> BTreeSet<&str> {
        let ops = self.code(kernel).into_iter().flat_map(|code| &code.ops);
        let names = ops.filter_map(|op| match &op.action {
            Action::Unsupported(what) => Some(what.as_str()),
            _ => None,
        });
        names.collect()
    }

    pub(crate) fn code(&self, kernel: &str) -> Option<&Code> {
        let index = self.symbols.function_index(kernel)?;
        let function = &self.module().functions[index];
        (function.is_kernel && function.body.is_some())
            .then(|| self.code[index].get_or_init(|| decode::kernel(&self.symbols, function)))
    }

    pub(crate) fn variables_size(&self) -> u64 {
        self.symbols.variables_size()
    }

    /// The address and the leading bytes of each variable that has an initialiser.
    pub(crate) fn initial_data(&self) -> impl Iterator<Item = (u64, Vec<u8>)> {
        let data = self.module().variables.iter().filter(|v| is_device_data(v));
        data.filter_map(|variable| {
            let element = Type::named(&variable.element)?;
            let values = variable
                .initial
                .iter()
                .map(|i| self.initial_value(i, element));
            let bytes =
                values.flat_map(|value| value.to_le_bytes().into_iter().take(element.bytes()));
            let placed = self.variable(&variable.name)?;
            Some((placed.address, bytes.take(placed.size as usize).collect()))
        })
    }

    fn initial_value(&self, initial: &Initial, element: Type) -> u64 {
        let value = match &initial.value {
            Operand::Name(name, offset) => self
                .symbols
                .address_of(name)
                .map(|at| at.wrapping_add_signed(*offset)),
            literal => decode::literal(literal, element),
        };
        let mask = initial.mask.unwrap_or(u64::MAX);
        (value.unwrap_or(0) & mask).unbounded_shr(mask.trailing_zeros())
    }

    /// The file and line by which findings are told apart.
    pub(crate) fn line_key(&self, origin: Origin) -> Option<(u32, u32)> {
        *self.shown.get(origin?.id().0 as usize)?
    }

    pub(crate) fn site(&self, origin: Origin) -> Site {
        let line = self.line_key(origin).and_then(|(file, line)| {
            let file = self.module().files.get(&file)?.clone();
            Some(SourceLine { file, line })
        });
        let chain = self.module().source_chain(origin.map(PackedLocation::id));
        Site { line, chain }
    }

    /// Names a place for a message that is shown at `here`, such as "on line 12".
    pub(crate) fn mention(&self, origin: Origin, here: Origin) -> String {
        let Some((file, line)) = self.line_key(origin) else {
            return "elsewhere".to_owned();
        };
        let is_near = self.line_key(here).is_some_and(|here| here.0 == file);
        match self.module().files.get(&file).filter(|_| !is_near) {
            Some(path) => format!(
                "on line {line} of {}",
                path.rsplit('/').next().unwrap_or(path)
            ),
            None => format!("on line {line}"),
        }
    }
}
