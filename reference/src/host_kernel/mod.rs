//! The built-in references whose whole output the host computes and compares.
//!
//! `docs/reference-kernels.md` says how to add one, and justifies their inputs and tolerances.

mod matmul;
mod sums;

use std::num::NonZeroUsize;

use crate::item::Scalar;
use crate::kernel::first_unmet;

/// A built-in reference that the host computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostKernel {
    /// `output[m][n]` is the sum over `k` of `a[m][k] * b[k][n]`.
    MatmulF32,
    /// The sum of the whole input, or of each of its rows.
    Sum,
    /// The running sums along each row, each with the element at its own place.
    InclusiveScan,
    /// The same without that element, so that each row begins with 0.
    ExclusiveScan,
    /// `output[column][row] = input[row][column]`.
    Transpose,
}

/// The type and the extents of an input or an output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    scalar: Scalar,
    shape: Vec<u64>,
}

impl Array {
    /// `shape` has its outermost extent first, and none for a single value.
    pub fn new(scalar: Scalar, shape: Vec<u64>) -> Self {
        Self { scalar, shape }
    }

    fn elements(&self) -> u64 {
        self.shape.iter().copied().fold(1, u64::saturating_mul)
    }

    fn row_length(&self) -> u64 {
        self.shape.last().map_or(1, |&length| length.max(1))
    }
}

/// A kernel, with arrays that meet its needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Computation {
    kernel: HostKernel,
    inputs: Vec<Array>,
    output: Array,
}

impl HostKernel {
    /// Every kernel, with its name in a rubric.
    pub const NAMED: [(&str, Self); 5] = [
        ("matmul-f32", Self::MatmulF32),
        ("sum", Self::Sum),
        ("inclusive-scan", Self::InclusiveScan),
        ("exclusive-scan", Self::ExclusiveScan),
        ("transpose", Self::Transpose),
    ];

    /// Its name in a rubric.
    pub fn name(self) -> &'static str {
        let named = Self::NAMED.iter().find(|(_, kernel)| *kernel == self);
        named.map_or("", |(name, _)| name)
    }

    /// This kernel on these arrays, or else what they lack, as the rest of "this kernel needs".
    pub fn on(self, inputs: Vec<Array>, output: Array) -> Result<Computation, &'static str> {
        let unmet = match (self, inputs.as_slice()) {
            (Self::MatmulF32, [a, b]) => matmul::unmet_need(a, b, &output),
            (Self::MatmulF32, _) => Some("exactly two inputs"),
            (Self::Sum, [input]) => first_unmet([
                sums::types(input, &output),
                (
                    [1, input.elements() / input.row_length()].contains(&output.elements()),
                    "an output of one element, or of one for each row of the input",
                ),
            ]),
            (Self::InclusiveScan | Self::ExclusiveScan, [input]) => first_unmet([
                sums::types(input, &output),
                (
                    input.shape == output.shape,
                    "an input and an output of the same shape",
                ),
            ]),
            (Self::Transpose, [input]) => first_unmet([(
                matches!(input.shape[..], [rows, columns] if output.shape == [columns, rows])
                    && input.scalar == output.scalar,
                "an input of the shape [R, C], and an output of its type and of the shape [C, R]",
            )]),
            _ => Some("exactly one input"),
        };
        let computation = Computation {
            kernel: self,
            inputs,
            output,
        };
        unmet.map_or(Ok(computation), Err)
    }
}

impl Computation {
    /// Its kernel.
    pub fn kernel(&self) -> HostKernel {
        self.kernel
    }

    /// How many elements go into one sum, if that is what it computes.
    fn summed(&self) -> Option<u64> {
        let input = &self.inputs[0];
        match self.kernel {
            HostKernel::Sum => Some(input.elements() / self.output.elements()),
            HostKernel::InclusiveScan | HostKernel::ExclusiveScan => Some(input.row_length()),
            HostKernel::MatmulF32 | HostKernel::Transpose => None,
        }
    }

    /// The contents for its first input, if ordinary random ones would not do.
    pub fn special_input(&self, seed: u64) -> Option<Vec<u8>> {
        sums::exact_terms(&self.inputs[0], self.summed()?, seed)
    }

    /// The absolute and the relative term of its tolerance. With none, the output must be exact.
    pub fn tolerance(&self) -> Option<[f64; 2]> {
        (self.kernel == HostKernel::MatmulF32)
            .then(|| matmul::tolerance(self.inputs[0].row_length()))
    }

    /// Its floating-point operations, if it does any.
    pub fn flops(&self) -> Option<f64> {
        let input = &self.inputs[0];
        match self.kernel {
            HostKernel::MatmulF32 => {
                Some(2.0 * self.output.elements() as f64 * input.row_length() as f64)
            }
            _ if self.summed().is_some() && input.scalar.is_float() => {
                Some(input.elements() as f64)
            }
            _ => None,
        }
    }

    /// The right output for inputs with these contents; `None` unless they have the inputs' sizes.
    pub fn expected(&self, contents: &[&[u8]], threads: NonZeroUsize) -> Option<Vec<u8>> {
        let size = |array: &Array| array.elements().saturating_mul(array.scalar.bytes() as u64);
        let sizes = contents.iter().map(|bytes| bytes.len() as u64);
        if !sizes.eq(self.inputs.iter().map(size)) {
            return None;
        }
        let (input, first) = (&self.inputs[0], contents[0]);
        let types = [input.scalar, self.output.scalar];
        Some(match self.summed() {
            Some(length) => sums::expected(self.kernel, first, types, length as usize),
            None if self.kernel == HostKernel::Transpose => transposed(first, input),
            None => matmul::product(first, contents[1], input.row_length() as usize, threads),
        })
    }
}

fn transposed(bytes: &[u8], input: &Array) -> Vec<u8> {
    /// A band of this many rows stays in the cache while its columns are read.
    const BAND: usize = 32;
    let (size, columns) = (input.scalar.bytes(), input.row_length() as usize);
    let (rows, mut output) = (bytes.len() / size / columns, vec![0; bytes.len()]);
    for first in (0..rows).step_by(BAND) {
        for column in 0..columns {
            for row in first..rows.min(first + BAND) {
                let element = &bytes[(row * columns + column) * size..][..size];
                output[(column * rows + row) * size..][..size].copy_from_slice(element);
            }
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    fn computed(kernel: HostKernel, from: &[u64], to: &[u64], input: &[u8]) -> Option<Vec<u8>> {
        let [from, to] = [from, to].map(|shape| Array::new(Scalar::U8, shape.into()));
        let computation = kernel.on(vec![from], to).ok()?;
        computation.expected(&[input], NonZeroUsize::MIN)
    }

    #[test]
    fn each_kernel_works_along_rows_and_integers_wrap() {
        let of = |kernel, shape: &[u64]| computed(kernel, &[2, 3], shape, &[1, 2, 3, 4, 5, 250]);
        for (kernel, shape, expected) in [
            (HostKernel::Sum, &[][..], &[9][..]),
            (HostKernel::Sum, &[2], &[6, 3]),
            (HostKernel::InclusiveScan, &[2, 3], &[1, 3, 6, 4, 9, 3]),
            (HostKernel::ExclusiveScan, &[2, 3], &[0, 1, 3, 0, 4, 9]),
            (HostKernel::Transpose, &[3, 2], &[1, 4, 2, 5, 3, 250]),
        ] {
            assert_eq!(of(kernel, shape).as_deref(), Some(expected), "{kernel:?}");
            assert_eq!(of(kernel, &[5]), None, "{kernel:?}");
        }
        assert_eq!(computed(HostKernel::Sum, &[3], &[1], &[1, 2]), None);
    }
}
