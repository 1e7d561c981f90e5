//! GPU models as data: the limits that a launch is held to, and what the driver says of the card.
//!
//! The H100's model is written out as its driver gave it. Every other is made from that, a row of
//! `architecture.rs` and a card's [`Figures`].

mod architecture;
mod cards;
mod h100;
mod occupancy;
mod timing;
mod variants;

use std::sync::{Mutex, PoisonError};

pub use self::cards::{Card, Figures};
pub use self::timing::CopyTiming;
pub use self::variants::MOST_SMS;

/// The id of `cudaDevAttrMultiProcessorCount`.
const SM_COUNT: u64 = 16;

static NAMES: Mutex<Vec<&str>> = Mutex::new(Vec::new());
static ATTRIBUTES: Mutex<Vec<&[i32]>> = Mutex::new(Vec::new());
static MODELS: Mutex<Vec<&[GpuModel]>> = Mutex::new(Vec::new());

/// A copy of `value` that lasts as long as the program. Equal values share one.
fn kept<T: ?Sized + PartialEq>(pool: &Mutex<Vec<&'static T>>, value: &T) -> &'static T
where
    for<'a> Box<T>: From<&'a T>,
{
    let mut pool = pool.lock().unwrap_or_else(PoisonError::into_inner);
    let known = pool.iter().copied().find(|known| *known == value);
    known.unwrap_or_else(|| {
        let new = &*Box::leak(value.into());
        pool.push(new);
        new
    })
}

/// One model of GPU. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuModel {
    /// What the driver calls it.
    pub name: &'static str,
    /// The name of its architecture, such as `Hopper`.
    pub architecture: &'static str,
    /// Its compute capability: major, then minor.
    pub compute_capability: (i32, i32),
    /// The real architecture that nvcc compiles for, such as `sm_90a`.
    pub sm_target: &'static str,
    /// The virtual architecture that goes with it, such as `compute_90a`.
    pub ptx_target: &'static str,
    /// Its global memory.
    pub memory_bytes: u64,
    /// Its streaming multiprocessors (SMs).
    pub sms: u64,
    /// The shared memory of an SM.
    pub shared_per_sm: u64,
    /// The shared memory that a block gets without asking.
    pub shared_per_block: u64,
    /// The most shared memory that a block can ask for.
    pub shared_per_block_opt_in: u64,
    /// The shared memory that the system keeps in each block.
    pub shared_reserved: u64,
    /// A block's shared memory is allocated in multiples of this.
    pub shared_granularity: u64,
    /// The sizes that an SM's shared memory can be set to, in KB and in rising order.
    pub carveouts_kb: &'static [u64],
    /// The most threads in a block.
    pub threads_per_block: u64,
    /// The most blocks on an SM.
    pub blocks_per_sm: u64,
    /// The most warps on an SM.
    pub warps_per_sm: u64,
    /// The 32-bit registers of an SM.
    pub registers_per_sm: u64,
    /// The longest sides of a block.
    pub max_block: [u32; 3],
    /// The longest sides of a grid.
    pub max_grid: [u32; 3],
    /// The most blocks in a portable cluster.
    pub portable_cluster: u64,
    /// The most blocks in any cluster.
    pub largest_cluster: u64,
    /// The most blocks on an SM when they are launched in clusters.
    pub cluster_blocks_per_sm: u64,
    /// The SMs that a cluster of three or more blocks can use, in groups (GPCs) that it cannot
    /// span. This varies between cards of one model.
    pub cluster_groups: &'static [u64],
    /// What `cudaDeviceGetLimit` gives, by `cudaLimit`.
    pub limits: &'static [u64],
    /// What `cudaDeviceGetAttribute` gives, from attribute 1 on.
    pub attributes: &'static [i32],
}

impl GpuModel {
    /// The H100 SXM5, with 80 GB.
    pub const H100: Self = h100::H100;

    /// A device attribute, by its number in the runtime API or the driver API.
    pub fn attribute(&self, id: u64) -> Option<i32> {
        if id == SM_COUNT {
            return self.sms.try_into().ok();
        }
        let index = usize::try_from(id).ok()?.checked_sub(1)?;
        self.attributes.get(index).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_agree_with_the_drivers_attributes() {
        for card in Card::ALL {
            assert_agrees(card.figures.model(card.driver_name).unwrap());
        }
    }

    fn assert_agrees(gpu: &GpuModel) {
        let by_id = [
            (1, gpu.threads_per_block),
            (4, gpu.max_block[2].into()),
            (5, gpu.max_grid[0].into()),
            (8, gpu.shared_per_block),
            (16, gpu.sms),
            (39, gpu.warps_per_sm * 32),
            (75, gpu.compute_capability.0 as u64),
            (76, gpu.compute_capability.1 as u64),
            (81, gpu.shared_per_sm),
            (82, gpu.registers_per_sm),
            (97, gpu.shared_per_block_opt_in),
            (106, gpu.blocks_per_sm),
            (111, gpu.shared_reserved),
        ];
        for (id, value) in by_id {
            assert_eq!(gpu.attribute(id), Some(value as i32), "attribute {id}");
        }
        assert_eq!([0, 148].map(|id| gpu.attribute(id)), [None; 2]);
    }
}
