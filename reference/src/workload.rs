//! A part's buffers and reference kernel, and what they hold before and after one replay.

use serde::{Deserialize, Serialize};

pub use crate::buffer::{Buffer, Fill};
use crate::data::{Data, POISON, Words, derive_seed};
use crate::kernel::Kernel;
use crate::tolerance::Tolerance;

/// Why a kernel cannot run on the buffers that it was given.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum WorkloadError {
    /// An index names no buffer, or the same one as another.
    #[error("each input and the output must be a buffer of its own")]
    Roles,
    /// An input that is the same in every replay proves nothing.
    #[error(
        "the input `{0}` must have fill = \"random\", \"skewed\" or \"distinct\", or a constant answer would pass"
    )]
    ConstantInput(String),
    /// The buffers are not what the kernel takes.
    #[error("this kernel needs {0}")]
    Needs(&'static str),
    /// Integers are right or wrong.
    #[error("a tolerance needs an output of type f16, bf16 or f32")]
    InexactIntegers,
}

/// The buffers of one case, and how its output follows from them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    buffers: Vec<Buffer>,
    kernel: Kernel,
    inputs: Vec<usize>,
    output: usize,
    tolerance: Tolerance,
}

impl Workload {
    /// Checks that `kernel` can run from the buffers at `inputs` into the one at `output`. With no
    /// `tolerance` the kernel's own holds.
    pub fn new(
        buffers: Vec<Buffer>,
        kernel: Kernel,
        inputs: &[usize],
        output: usize,
        tolerance: Option<Tolerance>,
    ) -> Result<Self, WorkloadError> {
        let roles = [inputs, &[output]].concat();
        let is_own =
            |(at, index): (usize, &usize)| *index < buffers.len() && !roles[..at].contains(index);
        if !roles.iter().enumerate().all(is_own) {
            return Err(WorkloadError::Roles);
        }
        let (from, to): (Vec<_>, _) = (
            inputs.iter().map(|&index| &buffers[index]).collect(),
            &buffers[output],
        );
        if let Some(constant) = from
            .iter()
            .find(|input| matches!(input.fill, Fill::Poison | Fill::Zero))
        {
            return Err(WorkloadError::ConstantInput(constant.name.clone()));
        }
        if let Some(need) = kernel.unmet_need(&from, to) {
            return Err(WorkloadError::Needs(need));
        }
        if tolerance.is_some() && !to.element.is_float() {
            return Err(WorkloadError::InexactIntegers);
        }
        Ok(Self {
            tolerance: tolerance.unwrap_or_else(|| kernel.tolerance(from[0], to)),
            buffers,
            kernel,
            inputs: inputs.to_vec(),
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

    /// The indices of the input buffers. Never empty.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// The first input buffer.
    pub fn first_input(&self) -> &Buffer {
        &self.buffers[self.inputs[0]]
    }

    /// The index of the output buffer.
    pub fn output(&self) -> usize {
        self.output
    }

    /// The output buffer.
    pub fn output_buffer(&self) -> &Buffer {
        &self.buffers[self.output]
    }

    /// How far an element of the output may lie from the reference.
    pub fn tolerance(&self) -> Tolerance {
        self.tolerance
    }

    /// The bytes of the inputs.
    pub fn bytes_read(&self) -> u64 {
        self.inputs
            .iter()
            .map(|&index| self.buffers[index].bytes())
            .sum()
    }

    /// The bytes read plus the bytes written, which is what a bandwidth counts.
    pub fn bytes_moved(&self) -> u64 {
        self.bytes_read() + self.output_buffer().bytes()
    }

    /// The floating-point operations, if there are any.
    pub fn flops(&self) -> Option<f64> {
        self.kernel.flops(self.first_input(), self.output_buffer())
    }

    /// The most atomic updates that a reasonable kernel of this many blocks makes.
    pub fn atomics(&self, blocks: u64) -> u64 {
        self.kernel
            .atomics(self.first_input(), self.output_buffer(), blocks)
    }

    /// What the buffer at `index` holds before the replay with this seed.
    pub fn initial(&self, index: usize, seed: u64) -> Data {
        let (buffer, seed) = (&self.buffers[index], derive_seed(seed, index as u64));
        match (buffer.fill, buffer.below) {
            (Fill::Distinct, _) => Data::distinct(buffer.bytes() as usize, seed),
            (Fill::Poison, _) => Data::Words(Words::constant(POISON)),
            (Fill::Zero, _) => Data::Words(Words::constant(0)),
            (fill, Some(limit)) => Data::Words(Words::below(limit, fill == Fill::Skewed, seed)),
            (_, None) => Data::Words(Words::random(buffer.element, seed)),
        }
    }

    /// What the output must hold after it.
    pub fn expected(&self, seed: u64) -> Data {
        let filled = |&index: &usize| (&self.buffers[index], self.initial(index, seed));
        let inputs: Vec<_> = self.inputs.iter().map(filled).collect();
        self.kernel.expected(&inputs, filled(&self.output))
    }
}
