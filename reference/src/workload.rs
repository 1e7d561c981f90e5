//! A part's buffers and reference kernel, and what they hold before and after one replay.

use serde::{Deserialize, Serialize};

use crate::data::{Data, POISON, Words, derive_seed};
use crate::element::Element;

/// What a buffer holds before the launcher runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fill {
    /// New random values for each replay.
    Random,
    /// Up to 255 bytes that all differ.
    Distinct,
    /// All bits set, so that an element that was never written shows.
    Poison,
    /// All bits clear.
    Zero,
}

/// A device buffer that the grader hands to the launcher.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer {
    /// Its name in the rubric and in messages.
    pub name: String,
    /// Its element type.
    pub element: Element,
    /// Its extents, outermost first.
    pub shape: Vec<u64>,
    /// What it starts with.
    pub fill: Fill,
}

impl Buffer {
    /// The number of elements.
    pub fn elements(&self) -> u64 {
        self.shape.iter().copied().fold(1, u64::saturating_mul)
    }

    /// The size in bytes.
    pub fn bytes(&self) -> u64 {
        self.elements().saturating_mul(self.element.bytes() as u64)
    }

    /// An element as a subscript, such as `dest[3][17]`.
    pub fn subscript(&self, mut index: u64) -> String {
        let mut subscripts = String::new();
        for &extent in self.shape.iter().rev() {
            subscripts.insert_str(0, &format!("[{}]", index % extent.max(1)));
            index /= extent.max(1);
        }
        format!("{}{subscripts}", self.name)
    }
}

/// A reference kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kernel {
    /// `output = input`.
    Copy,
    /// `output += input`, bit for bit as a TMA reduce rounds it.
    ReduceAdd,
}

/// Why a kernel cannot run on the buffers that it was given.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WorkloadError {
    /// The wrong number of inputs.
    #[error("this kernel takes exactly one input, which is not also its output")]
    Inputs,
    /// An input and the output differ.
    #[error("the input and the output must have the same type and number of elements")]
    Mismatched,
    /// An input that is the same in every replay proves nothing.
    #[error(
        "the input `{0}` must have fill = \"random\" or \"distinct\", or a constant answer would pass"
    )]
    ConstantInput(String),
    /// A sum needs generated numbers on both sides.
    #[error("reduce-add needs a \"random\" input, and an output that is \"random\" or \"zero\"")]
    Summands,
}

/// The buffers of a part, and how its output follows from them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    buffers: Vec<Buffer>,
    kernel: Kernel,
    input: usize,
    output: usize,
}

impl Workload {
    /// Checks that `kernel` can run from the buffers at `inputs` into the one at `output`.
    pub fn new(
        buffers: Vec<Buffer>,
        kernel: Kernel,
        inputs: &[usize],
        output: usize,
    ) -> Result<Self, WorkloadError> {
        let &[input] = inputs else {
            return Err(WorkloadError::Inputs);
        };
        let (Some(from), Some(to), true) =
            (buffers.get(input), buffers.get(output), input != output)
        else {
            return Err(WorkloadError::Inputs);
        };
        if (from.element, from.elements()) != (to.element, to.elements()) {
            return Err(WorkloadError::Mismatched);
        }
        if matches!(from.fill, Fill::Poison | Fill::Zero) {
            return Err(WorkloadError::ConstantInput(from.name.clone()));
        }
        if kernel == Kernel::ReduceAdd
            && !matches!(
                (from.fill, to.fill),
                (Fill::Random, Fill::Random | Fill::Zero)
            )
        {
            return Err(WorkloadError::Summands);
        }
        Ok(Self {
            buffers,
            kernel,
            input,
            output,
        })
    }

    /// Every buffer, in the rubric's order.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// The reference kernel.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// The index of the input buffer.
    pub fn input(&self) -> usize {
        self.input
    }

    /// The index of the output buffer.
    pub fn output(&self) -> usize {
        self.output
    }

    /// The output buffer.
    pub fn output_buffer(&self) -> &Buffer {
        &self.buffers[self.output]
    }

    /// The bytes read plus the bytes written, which is what a bandwidth counts.
    pub fn bytes_moved(&self) -> u64 {
        self.buffers[self.input].bytes() + self.output_buffer().bytes()
    }

    /// What the buffer at `index` holds before the replay with this seed.
    pub fn initial(&self, index: usize, seed: u64) -> Data {
        let (buffer, seed) = (&self.buffers[index], derive_seed(seed, index as u64));
        match buffer.fill {
            Fill::Random => Data::Words(Words::random(buffer.element, seed)),
            Fill::Distinct => Data::distinct(buffer.bytes() as usize, seed),
            Fill::Poison => Data::Words(Words::constant(POISON)),
            Fill::Zero => Data::Words(Words::constant(0)),
        }
    }

    /// What the output must hold after it.
    pub fn expected(&self, seed: u64) -> Data {
        match (
            self.kernel,
            self.initial(self.input, seed),
            self.initial(self.output, seed),
        ) {
            (Kernel::ReduceAdd, Data::Words(input), Data::Words(output)) => {
                Data::Sum(self.output_buffer().element, input, output)
            }
            // `new` lets a sum have generated operands only, so this is a copy.
            (_, input, _) => input,
        }
    }
}
