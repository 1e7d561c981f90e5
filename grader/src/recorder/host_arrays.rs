//! A rubric's host arrays lie in the arena, so that their bytes can be given and judged. To a launcher
//! they must still be what `malloc` gives, which the device cannot reach.

use super::calls::Runtime;
use super::errors::{Code, Refusal};
use super::wire::Call;
use crate::model::image::Kernel;
use crate::model::plan::{self, Launch};
use crate::model::report::FindingKind;

/// Added to an address in the arena, this gives one that no device has.
const OUT_OF_REACH: u64 = 5 * plan::ARENA_BYTES;

impl Runtime<'_> {
    /// The index of the host array that holds `address`.
    pub(super) fn host_array_at(&self, address: u64) -> Option<usize> {
        let holds = |&index: &usize| self.memory.buffers[index].contains(&address);
        self.host_arrays.iter().copied().find(holds)
    }

    /// Its name, unless the launcher may have pinned it.
    pub(super) fn host_array(&self, address: u64) -> Option<&str> {
        let index = self.host_array_at(address)?;
        (!self.has_registered).then_some(self.workload?.buffers()[index].name.as_str())
    }

    /// Refuses a host array as an `argument` that must be device memory.
    pub(super) fn check_not_host(&self, argument: &str, address: u64) -> Result<(), Refusal> {
        self.host_array(address).map_or(Ok(()), |name| {
            Code::InvalidValue.because(format!(
                "{argument} must be device memory here, but `{name}` is a host array. Check the order of the arguments, and a copy's direction"
            ))
        })
    }

    /// Has a kernel fault if it follows a pointer to a host array. One that only carries it is right.
    pub(super) fn hide_host_arrays(&mut self, kernel: &Kernel, launch: &mut Launch, call: &Call) {
        for place in &kernel.parameters {
            let place = place.start as usize..place.end as usize;
            let parameter = launch.parameters.get_mut(place).unwrap_or_default();
            let (words, []) = parameter.as_chunks_mut() else {
                continue;
            };
            let is_pointer = words.len() == 1;
            for word in words {
                let address = u64::from_le_bytes(*word);
                let Some(name) = self.host_array(address) else {
                    continue;
                };
                *word = (address + OUT_OF_REACH).to_le_bytes();
                let message = format!(
                    "{} is given `{name}`, which is a host array, and a kernel cannot reach one. Pass memory from cudaMalloc, and copy with cudaMemcpy.",
                    kernel.name
                );
                if is_pointer {
                    self.remark(FindingKind::Other("host-pointer".into()), message, call);
                }
            }
        }
    }
}
