//! The H100 SXM5, as its driver describes it.

use super::GpuModel;

pub(super) const H100: GpuModel = GpuModel {
    name: "NVIDIA H100 80GB HBM3",
    architecture: "Hopper",
    compute_capability: (9, 0),
    sm_target: "sm_90a",
    ptx_target: "compute_90a",
    memory_bytes: 85_017_493_504,
    sms: 132,
    shared_per_sm: 233_472,
    shared_per_block: 49_152,
    shared_per_block_opt_in: 232_448,
    shared_reserved: 1024,
    shared_granularity: 128,
    carveouts_kb: &[0, 8, 16, 32, 64, 100, 132, 164, 196, 228],
    threads_per_block: 1024,
    blocks_per_sm: 32,
    warps_per_sm: 64,
    registers_per_sm: 65_536,
    max_block: [1024, 1024, 64],
    max_grid: [0x7FFF_FFFF, 65_535, 65_535],
    portable_cluster: 8,
    largest_cluster: 16,
    cluster_blocks_per_sm: 8,
    cluster_groups: &[18, 18, 16, 16, 16, 16, 16, 8],
    limits: &[1024, 8_650_752, 8_388_608, 0, 2048, 64, 9_830_400],
    attributes: &ATTRIBUTES,
};

/// Ten to a line.
#[rustfmt::skip]
const ATTRIBUTES: [i32; 147] = [
    1024, 1024, 1024, 64, 2147483647, 65535, 65535, 49152, 65536, 32,
    2147483647, 65536, 1980000, 512, 1, 132, 0, 0, 1, 0,
    131072, 131072, 65536, 16384, 16384, 16384, 32768, 32768, 2048, 512,
    1, 1, 0, 6, 0, 2619000, 5120, 52428800, 2048, 3,
    1, 32768, 2048, 1, 32768, 32768, 8192, 8192, 32768, 0,
    32, 32768, 32768, 2046, 32768, 131072, 65536, 16384, 16384, 16384,
    32768, 2048, 32768, 32768, 2048, 32768, 32768, 2046, 268435456, 131072,
    65000, 2097120, 32768, 32768, 9, 0, 32768, 1, 1, 1,
    233472, 65536, 1, 0, 0, 0, 2, 0, 1, 1,
    1, 0, 0, 0, 1, 1, 232448, 0, 1, 0,
    0, 1, 1, 0, 0, 32, 1, 32768000, 134217728, 1,
    1024, 1, 1, 1, 1, 1, 1, 100, 9, 1,
    1, 1, 1, 1, 1, 4, 1, 1, 1, 0,
    -1, 0, 0, 0, 0, 0, 0, 0, 590352606, 381685982,
    1, 1, 0, 1, 1, 0, 0,
];
