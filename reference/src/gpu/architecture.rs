//! What every card of one compute capability has in common. The figures are those of NVIDIA's
//! `cuda_occupancy.h`, and of the CUDA Programming Guide's table of compute capabilities.

/// One compute capability.
#[derive(Clone, Copy, Debug)]
pub(super) struct Architecture {
    pub capability: (i32, i32),
    pub name: &'static str,
    /// nvcc's virtual and real targets. Those that end in `a` have instructions that no other has.
    pub targets: (&'static str, &'static str),
    /// The sizes that an SM's shared memory can be set to, in KB.
    pub carveouts_kb: &'static [u64],
    pub blocks_per_sm: u64,
    pub warps_per_sm: u64,
    /// 1 where there are no clusters.
    pub largest_cluster: u64,
    /// How many times faster it is in f32 than in f64.
    pub f64_ratio: u64,
}

const UP_TO_100: &[u64] = &[0, 8, 16, 32, 64, 100];
const UP_TO_164: &[u64] = &[0, 8, 16, 32, 64, 100, 132, 164];
const UP_TO_228: &[u64] = &[0, 8, 16, 32, 64, 100, 132, 164, 196, 228];

const fn row(
    capability: (i32, i32),
    name: &'static str,
    targets: (&'static str, &'static str),
    carveouts_kb: &'static [u64],
    [blocks_per_sm, warps_per_sm, largest_cluster, f64_ratio]: [u64; 4],
) -> Architecture {
    Architecture {
        capability,
        name,
        targets,
        carveouts_kb,
        blocks_per_sm,
        warps_per_sm,
        largest_cluster,
        f64_ratio,
    }
}

#[rustfmt::skip]
pub(super) const ARCHITECTURES: [Architecture; 11] = [
    row((7, 0),  "Volta",     ("compute_70", "sm_70"),     &[0, 8, 16, 32, 64, 96], [32, 64, 1, 2]),
    row((7, 5),  "Turing",    ("compute_75", "sm_75"),     &[32, 64], [16, 32, 1, 32]),
    row((8, 0),  "Ampere",    ("compute_80", "sm_80"),     UP_TO_164, [32, 64, 1, 2]),
    row((8, 6),  "Ampere",    ("compute_86", "sm_86"),     UP_TO_100, [16, 48, 1, 64]),
    row((8, 7),  "Ampere",    ("compute_87", "sm_87"),     UP_TO_164, [16, 48, 1, 64]),
    row((8, 9),  "Ada",       ("compute_89", "sm_89"),     UP_TO_100, [24, 48, 1, 64]),
    row((9, 0),  "Hopper",    ("compute_90a", "sm_90a"),   UP_TO_228, [32, 64, 16, 2]),
    row((10, 0), "Blackwell", ("compute_100a", "sm_100a"), UP_TO_228, [32, 64, 16, 2]),
    row((10, 3), "Blackwell", ("compute_103a", "sm_103a"), UP_TO_228, [32, 64, 16, 64]),
    row((12, 0), "Blackwell", ("compute_120a", "sm_120a"), UP_TO_100, [24, 48, 8, 64]),
    row((12, 1), "Blackwell", ("compute_121a", "sm_121a"), UP_TO_100, [24, 48, 8, 64]),
];

impl Architecture {
    pub fn of(capability: (i32, i32)) -> Option<&'static Self> {
        ARCHITECTURES.iter().find(|it| it.capability == capability)
    }

    pub fn shared_per_sm(&self) -> u64 {
        self.carveouts_kb.last().map_or(0, |kb| kb * 1024)
    }

    /// From Ampere on, the system keeps 1 KB of each block's shared memory.
    pub fn shared_reserved(&self) -> u64 {
        if self.capability.0 >= 8 { 1024 } else { 0 }
    }

    pub fn shared_granularity(&self) -> u64 {
        if self.capability.0 >= 8 { 128 } else { 256 }
    }

    pub fn shared_per_block_opt_in(&self) -> u64 {
        self.shared_per_sm() - self.shared_reserved()
    }
}
