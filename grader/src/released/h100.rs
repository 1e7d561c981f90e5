//! `record::h100`, from today's description of that GPU.

use warpgrade_reference::gpu::GpuModel;

use crate::model::image::Kernel;

const GPU: GpuModel = GpuModel::H100;

pub const NAME: &str = GPU.name;
pub const MEMORY_BYTES: u64 = GPU.memory_bytes;
pub const SMS: u64 = GPU.sms;
pub const SHARED_PER_BLOCK: u64 = GPU.shared_per_block;
pub const SHARED_PER_BLOCK_OPT_IN: u64 = GPU.shared_per_block_opt_in;
pub const SHARED_RESERVED: u64 = GPU.shared_reserved;
pub const THREADS_PER_BLOCK: u64 = GPU.threads_per_block;
pub const BLOCKS_PER_SM: u64 = GPU.blocks_per_sm;
pub const MAX_BLOCK: [u32; 3] = GPU.max_block;
pub const MAX_GRID: [u32; 3] = GPU.max_grid;
pub const PORTABLE_CLUSTER: u64 = GPU.portable_cluster;
pub const LARGEST_CLUSTER: u64 = GPU.largest_cluster;
pub const LIMITS: [u64; 7] = match GPU.limits.first_chunk() {
    Some(limits) => *limits,
    None => [0; 7],
};

pub fn attribute(id: u64) -> Option<i32> {
    GPU.attribute(id)
}

pub fn threads_by_registers(kernel: &Kernel) -> u64 {
    GPU.threads_by_registers(kernel.registers)
}

pub fn blocks_per_sm(
    kernel: &Kernel,
    threads: u64,
    dynamic_shared: u64,
    carveout: Option<u32>,
) -> u64 {
    GPU.active_blocks_per_sm(
        kernel.registers,
        kernel.static_shared,
        threads,
        dynamic_shared,
        carveout,
    )
}

pub fn active_clusters(size: u64, blocks_per_sm: u64) -> u64 {
    GPU.active_clusters(size, blocks_per_sm)
}
