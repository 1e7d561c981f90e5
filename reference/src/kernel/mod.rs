//! The reference kernels: which buffers each takes, what it makes of them, and how much work that is.
//!
//! `docs/reference-kernels.md` says how to add one.

mod histogram;
mod matmul;

use serde::{Deserialize, Serialize};

use crate::buffer::{Buffer, Fill};
use crate::data::Data;
pub use crate::data::counts::Counts;
pub use crate::data::product::Product;
use crate::tolerance::Tolerance;

/// A reference kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kernel {
    /// `output = input`.
    Copy,
    /// `output += input`, bit for bit as a TMA reduce rounds it.
    ReduceAdd,
    /// The input, again and again until the output is full.
    Broadcast,
    /// `output[v]` is how many elements of the input are `v`.
    Histogram,
    /// `output[n][m]` is the sum over `k` of `a[m][k] * b[n][k]`.
    Matmul,
}

/// The first of these conditions that does not hold, as what the kernel needs.
pub(crate) fn first_unmet<const N: usize>(
    conditions: [(bool, &'static str); N],
) -> Option<&'static str> {
    let unmet = conditions.into_iter().find(|(holds, _)| !holds);
    unmet.map(|(_, need)| need)
}

impl Kernel {
    /// What it needs of its buffers and these lack, as the rest of "this kernel needs".
    pub(crate) fn unmet_need(self, inputs: &[&Buffer], output: &Buffer) -> Option<&'static str> {
        let alike = |input: &Buffer| {
            (
                (input.element, input.elements()) == (output.element, output.elements()),
                "an input and an output of the same type and number of elements",
            )
        };
        match (self, inputs) {
            (Self::Copy, [input]) => first_unmet([alike(input)]),
            (Self::ReduceAdd, [input]) => first_unmet([
                alike(input),
                (
                    input.fill == Fill::Random && matches!(output.fill, Fill::Random | Fill::Zero),
                    "a \"random\" input, and an output that is \"random\" or \"zero\"",
                ),
            ]),
            (Self::Broadcast, [input]) => first_unmet([(
                input.element == output.element && output.bytes().is_multiple_of(input.bytes()),
                "an output of the input's type, which holds a whole number of copies",
            )]),
            (Self::Histogram, [values]) => histogram::unmet_need(values, output),
            (Self::Matmul, [a, b]) => matmul::unmet_need(a, b, output),
            (Self::Matmul, _) => Some("exactly two inputs"),
            _ => Some("exactly one input"),
        }
    }

    /// The right output, from each buffer and its first contents. The buffers meet its needs.
    pub(crate) fn expected(self, inputs: &[(&Buffer, Data)], output: (&Buffer, Data)) -> Data {
        match (self, inputs, output) {
            (Self::Copy, [(_, input)], _) => input.clone(),
            (Self::ReduceAdd, [(_, Data::Words(input))], (output, Data::Words(old))) => {
                Data::Sum(output.element, *input, old)
            }
            (Self::Broadcast, [(buffer, input)], _) => {
                Data::Repeated(Box::new(input.clone()), buffer.bytes())
            }
            (Self::Histogram, [(buffer, Data::Words(values))], (bins, _)) => {
                Data::Counts(Counts::new(*values, buffer.elements(), bins.elements()))
            }
            (Self::Matmul, [(a, Data::Words(left)), (_, Data::Words(right))], (output, _)) => {
                Data::Product(Product::new([*left, *right], a, output))
            }
            (_, _, (_, unchanged)) => unchanged,
        }
    }

    /// The tolerance for a rubric that sets none.
    pub(crate) fn tolerance(self, input: &Buffer, output: &Buffer) -> Tolerance {
        match self {
            Self::Matmul => matmul::tolerance(input.row_length(), output.element),
            _ => Tolerance::default(),
        }
    }

    /// Its floating-point operations, given its first input; `None` if it does none.
    pub(crate) fn flops(self, input: &Buffer, output: &Buffer) -> Option<f64> {
        let elements = output.elements() as f64;
        match self {
            Self::Matmul => Some(2.0 * elements * input.row_length() as f64),
            Self::ReduceAdd if output.element.is_float() => Some(elements),
            _ => None,
        }
    }

    /// The most atomic updates that a reasonable kernel makes, given its first input.
    pub(crate) fn atomics(self, input: &Buffer, output: &Buffer, blocks: u64) -> u64 {
        match self {
            Self::Histogram => histogram::atomics(input, output, blocks),
            _ => 0,
        }
    }
}
