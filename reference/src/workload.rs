//! A part's buffers and reference kernel, and what they hold before and after one replay.

use serde::{Deserialize, Serialize};

pub use crate::buffer::{Buffer, Fill};
use crate::data::{Data, POISON, Words, derive_seed};
use crate::element::Element;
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
    /// The buffers, other than the kernel's output, that may be changed.
    #[serde(default)]
    open: Vec<usize>,
    /// Given if no kernel says what the output is.
    #[serde(default)]
    stated: Option<Stated>,
}

/// The work of a case that has no reference kernel.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Stated {
    bytes_written: u64,
    flops: Option<f64>,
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
            open: Vec::new(),
            stated: None,
        })
    }

    /// Buffers whose outputs something else judges. Its kernel, output and tolerance mean nothing.
    pub fn without_kernel(
        mut buffers: Vec<Buffer>,
        mut inputs: Vec<usize>,
        bytes_written: u64,
        flops: Option<f64>,
    ) -> Self {
        inputs.retain(|&index| index < buffers.len());
        if buffers.is_empty() {
            buffers.push(Buffer {
                name: "nothing".into(),
                element: Element::U8,
                shape: vec![1],
                fill: Fill::Zero,
                below: None,
            });
        }
        Self {
            buffers,
            kernel: Kernel::Copy,
            inputs,
            output: 0,
            tolerance: Tolerance::default(),
            open: Vec::new(),
            stated: Some(Stated {
                bytes_written,
                flops,
            }),
        }
    }

    /// The same, where the buffers at these indices may be left holding anything.
    pub fn with_open(self, open: Vec<usize>) -> Self {
        // Without a kernel, the largest buffer that is written is the best stand-in for the output.
        let written = open.iter().filter(|&&index| index < self.buffers.len());
        let largest = written.max_by_key(|&&index| self.buffers[index].bytes());
        let output = largest.filter(|_| !self.has_kernel());
        Self {
            output: output.copied().unwrap_or(self.output),
            open,
            ..self
        }
    }

    /// Gives the buffer at `index` this many bytes, if it is a workspace that has no size yet.
    pub fn size_workspace(&mut self, index: usize, bytes: u64) {
        if let Some(buffer) = self.buffers.get_mut(index).filter(|it| it.shape.is_empty()) {
            buffer.shape = vec![bytes.max(1)];
        }
    }

    /// Whether its reference kernel says what its output is.
    pub fn has_kernel(&self) -> bool {
        self.stated.is_none()
    }

    /// The indices of the buffers that may be left holding anything.
    pub fn open(&self) -> &[usize] {
        &self.open
    }

    /// Every buffer, in the rubric's order.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// The reference kernel.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// The indices of the input buffers. With a kernel, never empty.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// The first input buffer, or with none the output.
    pub fn first_input(&self) -> &Buffer {
        &self.buffers[self.inputs.first().copied().unwrap_or(self.output)]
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
        let written = self.stated.map(|stated| stated.bytes_written);
        self.bytes_read() + written.unwrap_or_else(|| self.output_buffer().bytes())
    }

    /// The floating-point operations, if there are any.
    pub fn flops(&self) -> Option<f64> {
        match self.stated {
            Some(stated) => stated.flops,
            None => self.kernel.flops(self.first_input(), self.output_buffer()),
        }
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

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// The bf16 matmul with these extents.
    pub fn product([m, n, k]: [u64; 3], output: Element) -> Workload {
        let buffer = |name: &str, element, shape: [u64; 2], fill| Buffer {
            name: name.into(),
            element,
            shape: shape.into(),
            fill,
            below: None,
        };
        let buffers = vec![
            buffer("a", Element::Bf16, [m, k], Fill::Random),
            buffer("b", Element::Bf16, [n, k], Fill::Random),
            buffer("c", output, [n, m], Fill::Zero),
        ];
        Workload::new(buffers, Kernel::Matmul, &[0, 1], 2, None).unwrap()
    }
}
