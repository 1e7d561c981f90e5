//! Cases whose outputs the host judges: what their inputs are, where the launcher leaves each output,
//! and what says which outputs are right.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpgrade_reference::host_kernel::Computation;
use warpgrade_reference::item::Item;
use warpgrade_reference::output::Output;
use warpgrade_reference::workload::Workload;

use super::evidence::Problem;
use super::rubric::Case;

/// How many different inputs the replays of such a case take in turn. Each costs a run of its reference.
pub const INPUTS: u64 = 2;

/// How one case is judged.
#[derive(Debug)]
pub struct Answer {
    pub source: Source,
    /// One for each of the case's buffers.
    pub buffers: Vec<Input>,
    /// Never empty.
    pub outputs: Vec<Wanted>,
    /// The case's values, as text.
    pub values: BTreeMap<String, String>,
}

/// What computes the expected outputs.
#[derive(Debug)]
pub enum Source {
    /// The instructor's own code.
    File(ReferenceFile),
    /// The built-in kernel of this workload.
    Kernel(Workload),
    /// A built-in kernel that only the host has, on the buffers at these indices.
    Host(Computation, Vec<usize>),
}

/// A reference of the instructor's own.
#[derive(Clone, Debug)]
pub struct ReferenceFile {
    pub file: GivenFile,
    pub language: Language,
    /// The function that makes inputs and expected outputs.
    pub function: String,
    /// The function that judges outputs, in place of the comparison.
    pub judge: Option<String>,
    /// Processor time for one run.
    pub seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Cpp,
    Rust,
}

/// A file that a rubric names.
#[derive(Clone)]
pub struct GivenFile {
    /// Its path, as the rubric has it.
    pub path: String,
    pub bytes: Arc<[u8]>,
    /// A hash of those bytes.
    pub hash: String,
}

impl std::fmt::Debug for GivenFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.path, self.hash)
    }
}

/// One buffer, as a reference sees it.
#[derive(Clone, Debug)]
pub struct Input {
    pub item: Item,
    pub start: Start,
}

/// Where a buffer's first contents come from.
#[derive(Clone, Debug)]
pub enum Start {
    /// Its fill, which the reference may alter.
    Filled,
    /// The reference must make them.
    Made,
    File(GivenFile),
    /// Its fill. It is there only to be written, so the reference is not shown it.
    Blank,
}

/// One output, and where it is found.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub output: Output,
    pub location: Location,
    /// The C++ expression for its number of elements, if that varies.
    pub count: Option<String>,
}

impl Wanted {
    /// The index of its buffer, if it is always the whole of that.
    pub fn filled_buffer(&self, workload: &Workload) -> Option<usize> {
        let (&Location::Buffer(index), None) = (&self.location, &self.count) else {
            return None;
        };
        (workload.buffers().get(index)?.bytes() == self.output.bytes()).then_some(index)
    }

    /// The C++ that finds it.
    pub fn expressions(&self) -> impl Iterator<Item = &str> {
        let location = match &self.location {
            Location::Buffer(_) => None,
            Location::At(code) | Location::Value(code) => Some(code),
        };
        location.into_iter().chain(&self.count).map(String::as_str)
    }
}

/// Where an output lies. In a C++ expression, `result` is what the launcher returned.
#[derive(Clone, Debug)]
pub enum Location {
    /// At the start of the buffer with this index.
    Buffer(usize),
    /// At the device address that this expression gives.
    At(String),
    /// It is this expression's value, on the host.
    Value(String),
}

/// One input of a case, with its right outputs.
#[derive(Debug, Default)]
pub struct Example {
    /// By index, the buffers whose first contents are not what their fill generates.
    pub buffers: BTreeMap<usize, Vec<u8>>,
    /// One for each output.
    pub expected: Vec<Vec<u8>>,
    /// Whether every seed gives this example.
    pub is_fixed: bool,
}

/// Something that runs references. A failure is never the team's.
pub trait References: Sync {
    /// The example of `case` for this seed.
    fn example(&self, case: &Case, seed: u64) -> Result<Arc<Example>, Problem>;

    /// What the reference's own judge has against `found`, the outputs for that example.
    fn judge(&self, case: &Case, seed: u64, found: &[Vec<u8>]) -> Result<Option<String>, Problem>;
}

impl Answer {
    /// Whether the reference judges outputs itself.
    pub fn has_judge(&self) -> bool {
        matches!(&self.source, Source::File(file) if file.judge.is_some())
    }
}
