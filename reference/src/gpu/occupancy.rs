//! How many threads, blocks and clusters of a kernel a GPU holds at once.

use super::GpuModel;

const WARP_SIZE: u64 = 32;

/// An SM's registers are split evenly between its warp schedulers.
const SCHEDULERS_PER_SM: u64 = 4;

/// A warp's registers are allocated in multiples of this.
const REGISTER_GRANULARITY: u64 = 256;

impl GpuModel {
    /// The warps whose registers fit an SM.
    fn warps_by_registers(&self, registers: u32) -> u64 {
        let per_warp =
            (u64::from(registers.max(1)) * WARP_SIZE).next_multiple_of(REGISTER_GRANULARITY);
        self.registers_per_sm / SCHEDULERS_PER_SM / per_warp * SCHEDULERS_PER_SM
    }

    /// The most threads in a block, when each needs this many registers.
    pub fn threads_by_registers(&self, registers: u32) -> u64 {
        (self.warps_by_registers(registers).saturating_mul(WARP_SIZE)).min(self.threads_per_block)
    }

    /// How many blocks of a kernel fit an SM at once.
    ///
    /// `registers` are each thread's. `carveout` is the percentage of the SM's shared memory that
    /// the kernel prefers, if it has said.
    pub fn active_blocks_per_sm(
        &self,
        registers: u32,
        static_shared: u64,
        threads: u64,
        dynamic_shared: u64,
        carveout: Option<u32>,
    ) -> u64 {
        if !(1..=self.threads_per_block).contains(&threads)
            || dynamic_shared > self.shared_per_block_opt_in
        {
            return 0;
        }
        let shared = (static_shared.saturating_add(dynamic_shared))
            .saturating_add(self.shared_reserved)
            .checked_next_multiple_of(self.shared_granularity)
            .unwrap_or(u64::MAX);
        let preferred = u64::from(carveout.unwrap_or(100)).saturating_mul(self.shared_per_sm) / 100;
        let available = (self.carveouts_kb.iter())
            .map(|kb| kb.saturating_mul(1024))
            .find(|&bytes| bytes >= preferred.max(shared));
        let by_shared = available.unwrap_or(0).checked_div(shared);
        let warps = self.warps_by_registers(registers).min(self.warps_per_sm);
        (warps / threads.div_ceil(WARP_SIZE))
            .min(by_shared.unwrap_or(u64::MAX))
            .min(self.blocks_per_sm)
    }

    /// How many clusters of `size` blocks run at once, where an SM holds `blocks_per_sm` blocks.
    pub fn active_clusters(&self, size: u64, blocks_per_sm: u64) -> u64 {
        let blocks = blocks_per_sm.min(self.cluster_blocks_per_sm);
        match size {
            0..=2 => self.sms * blocks / size.max(1),
            _ => (self.cluster_groups.iter())
                .filter(|&&sms| sms >= size)
                .map(|sms| sms * blocks / size)
                .sum(),
        }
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
                [1, 2, 3, 4, 8, 16].map(|size| GpuModel::H100.active_clusters(size, blocks)),
                clusters
            );
        }
    }

    #[test]
    fn the_scarcest_resource_limits_the_blocks_on_an_sm() {
        let blocks = |registers, shared, threads| {
            GpuModel::H100.active_blocks_per_sm(registers, shared, threads, 0, None)
        };
        assert_eq!(blocks(16, 0, 32), 32);
        assert_eq!(blocks(16, 0, 1024), 2);
        assert_eq!(blocks(128, 0, 256), 2);
        assert_eq!(blocks(16, 49_152, 32), 4);
        assert_eq!(blocks(16, u64::MAX, 32), 0);
    }
}
