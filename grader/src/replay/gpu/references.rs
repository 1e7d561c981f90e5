//! The GPU's references of the reference kernels that would take the host too long for every replay.
//!
//! A GPU reference runs after the team's kernels have ended, so they never share the card with their answer.

use warpgrade_reference::data::Data;
use warpgrade_reference::tolerance::Tolerance;

use super::checker::launch;
use super::driver::{Allocation, Function, GpuError, Module, Stream};
use crate::replay::layout::Region;

/// The side of the square of a product that one warp computes.
const WARP_TILE: u64 = 64;

pub struct References {
    histogram: Function,
    matmul: Function,
    /// The size of the latest output, and the output.
    output: Option<(u64, Allocation)>,
}

/// How far a GPU reference may lie from the Rust reference; `None` if `data` has no GPU reference.
pub fn leeway(data: &Data) -> Option<Tolerance> {
    match data {
        Data::Counts(_) => Some(Tolerance::default()),
        Data::Product(product) => Some(product.rounding()),
        _ => None,
    }
}

impl References {
    pub fn new(module: &Module) -> Result<Self, GpuError> {
        Ok(Self {
            histogram: module.function("histogram")?,
            matmul: module.function("matmul")?,
            output: None,
        })
    }

    /// Where [`Self::compute`] has put `data`, if it has a GPU reference.
    pub fn address_of(&self, data: &Data) -> Option<u64> {
        leeway(data)
            .and(self.output.as_ref())
            .map(|(_, memory)| memory.address)
    }

    /// Queues the computing of what `output` should hold, if that has a GPU reference.
    pub fn compute(&mut self, output: &Region, inputs: &[u64]) -> Result<(), GpuError> {
        if leeway(&output.expected).is_none() {
            return Ok(());
        }
        let bytes = output.bytes();
        let kept = self.output.take().filter(|(size, _)| *size == bytes);
        let held = kept.map_or_else(|| Allocation::new(bytes).map(|memory| (bytes, memory)), Ok)?;
        let to = self.output.insert(held).1.address;
        match &output.expected {
            // The values are generated again, since a kernel may have left any number in the input.
            Data::Counts(counts) => {
                Stream::legacy().fill(to, 0, bytes)?;
                launch(
                    self.histogram,
                    counts.count,
                    &[&[to], &[counts.count], &counts.values.fields()],
                )
            }
            Data::Product(product) => {
                let [m, n, _] = product.extents.map(|extent| extent.div_ceil(WARP_TILE));
                let how = [product.element as u64, product.is_negated.into()];
                launch(
                    self.matmul,
                    32 * m * n,
                    &[&[&[to], inputs, &product.extents, &how].concat()],
                )
            }
            _ => Ok(()),
        }
    }
}
