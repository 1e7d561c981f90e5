//! The card that every launcher is told it has: an H100 SXM5, as its driver describes it.

use crate::build::Kernel;

/// What the driver calls it.
pub const NAME: &str = "NVIDIA H100 80GB HBM3";
/// Its memory.
pub const MEMORY_BYTES: u64 = 85_017_493_504;
/// Its SMs.
pub const SMS: u64 = 132;
/// The shared memory that a block gets without asking.
pub const SHARED_PER_BLOCK: u64 = 49_152;
/// The most that it can ask for: 227 KB.
pub const SHARED_PER_BLOCK_OPT_IN: u64 = 232_448;
/// The shared memory that the system keeps in each block.
pub const SHARED_RESERVED: u64 = 1024;
/// The most threads in a block.
pub const THREADS_PER_BLOCK: u64 = 1024;
/// The most blocks on an SM.
pub const BLOCKS_PER_SM: u64 = 32;
/// The longest sides of a block.
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
/// The longest sides of a grid.
pub const MAX_GRID: [u32; 3] = [0x7FFF_FFFF, 65_535, 65_535];
/// The most blocks in a portable cluster.
pub const PORTABLE_CLUSTER: u64 = 8;
/// The most in any cluster.
pub const LARGEST_CLUSTER: u64 = 16;
/// What `cudaDeviceGetLimit` gives, by `cudaLimit`.
pub const LIMITS: [u64; 7] = [1024, 8_650_752, 8_388_608, 0, 2048, 64, 9_830_400];

/// The sizes, in KB, that an SM's shared memory can be set to.
const CARVEOUTS: [u64; 10] = [0, 8, 16, 32, 64, 100, 132, 164, 196, 228];

/// The SMs that a cluster of three or more can use, in groups that it cannot span. This varies
/// from card to card.
const CLUSTER_GROUPS: [u64; 8] = [18, 18, 16, 16, 16, 16, 16, 8];

/// What `cudaDeviceGetAttribute` gives, from attribute 1 on, ten to a line.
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

/// A device attribute, by its number in either API.
pub fn attribute(id: u64) -> Option<i32> {
    ATTRIBUTES
        .get(usize::try_from(id).ok()?.checked_sub(1)?)
        .copied()
}

/// The warps of this kernel whose registers fit an SM, which has four banks of 16,384.
fn warps_by_registers(kernel: &Kernel) -> u64 {
    16_384 / (u64::from(kernel.registers.max(1)) * 32).next_multiple_of(256) * 4
}

/// The most threads in a block that this kernel's registers allow.
pub fn threads_by_registers(kernel: &Kernel) -> u64 {
    (warps_by_registers(kernel) * 32).min(THREADS_PER_BLOCK)
}

/// How many blocks of this kernel fit an SM at once.
pub fn blocks_per_sm(
    kernel: &Kernel,
    threads: u64,
    dynamic_shared: u64,
    carveout: Option<u32>,
) -> u64 {
    if !(1..=THREADS_PER_BLOCK).contains(&threads) || dynamic_shared > SHARED_PER_BLOCK_OPT_IN {
        return 0;
    }
    let shared = (kernel.static_shared + dynamic_shared + SHARED_RESERVED).next_multiple_of(128);
    let preferred = u64::from(carveout.unwrap_or(100)) * 228 * 1024 / 100;
    let available = CARVEOUTS
        .into_iter()
        .map(|kb| kb * 1024)
        .find(|&bytes| bytes >= preferred.max(shared));
    let by_warps = warps_by_registers(kernel).min(64) / threads.div_ceil(32);
    by_warps
        .min(available.unwrap_or(0) / shared)
        .min(BLOCKS_PER_SM)
}

/// How many clusters of `size` blocks run at once, where an SM holds `blocks_per_sm` blocks.
pub fn active_clusters(size: u64, blocks_per_sm: u64) -> u64 {
    let blocks = blocks_per_sm.min(8);
    match size {
        0..=2 => SMS * blocks / size.max(1),
        _ => CLUSTER_GROUPS
            .iter()
            .filter(|&&sms| sms >= size)
            .map(|sms| sms * blocks / size)
            .sum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cluster_counts_are_those_of_a_real_card() {
        let measured = [
            (1, [132, 66, 39, 30, 15, 7]),
            (2, [264, 132, 79, 62, 30, 14]),
            (16, [1056, 528, 327, 248, 124, 58]),
        ];
        for (blocks, clusters) in measured {
            assert_eq!(
                [1, 2, 3, 4, 8, 16].map(|size| active_clusters(size, blocks)),
                clusters
            );
        }
    }
}
