//! What copies cost on a GPU: the constants of the simulator's model of time.

use super::GpuModel;

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Constants that were fitted to measurements of one model of GPU. Times are in nanoseconds.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct CopyTiming {
            /// The stacks of its memory, which take stretches of addresses in turn.
            pub stacks: u64,
            $($(#[$doc])* pub $name: f64,)*
        }

        impl CopyTiming {
            /// Each fitted constant, with its name.
            pub fn fitted(&mut self) -> Vec<(&'static str, &mut f64)> {
                vec![$((stringify!($name), &mut self.$name)),*]
            }
        }
    };
}

constants! {
    /// One cycle of an SM.
    cycle,
    /// More than its stated cycles for a branch that is not taken.
    branch,
    /// The same for one that is.
    jump,
    /// The same for the instruction at which lanes meet again.
    meeting,
    /// More again if they had really parted.
    parting,
    /// From an instruction's issue until it has read its operands, where that time is not fixed.
    operands,
    /// And until it has its result.
    result,
    /// The same for a parameter or another constant.
    constant_result,
    /// Until a bulk or tensor copy has read its operands.
    copy_operands,
    /// Until an mbarrier's initialisation has.
    initialisation_operands,
    /// Until that is over.
    initialisation_result,
    /// Until an arrival has read its operands.
    arrival_operands,
    /// Until a test of an mbarrier has its answer.
    test_result,
    /// Until a proxy fence is over.
    proxy_fence_result,
    /// More than its stated cycles for the commit of a group of stores.
    commit,
    /// The same for the wait for a group.
    wait_group,
    /// The same for a named barrier.
    barrier,
    /// For a fence within the block.
    block_fence,
    /// For the one in a proxy fence on all state spaces.
    release_fence,
    /// For one on the whole device.
    device_fence,
    /// From the end of an mbarrier's phase until a warp that waits for it goes on.
    mbarrier_waking,
    /// The same for a write to a flag.
    flag_waking,
    /// The same for the last arrival at a named barrier.
    barrier_waking,
    /// An instruction's time on one of the SM's four schedulers.
    issue,
    /// The same for one on the registers that a warp's lanes share.
    issue_uniform,
    /// For a conversion or a reciprocal.
    issue_slow,
    /// For a branch.
    issue_branch,
    /// The share by which each warp that spins on a flag or on `test_wait` slows the SM's warps.
    spinning,
    /// A copy's time in the pipe to the barriers and the TMA, which the SM's warps share.
    pipe_copy,
    /// A commit's.
    pipe_commit,
    /// That of a wait for a group without `.read`.
    pipe_invalidation,
    /// An initialisation's.
    pipe_initialisation,
    /// An arrival's.
    pipe_arrival,
    /// A test's.
    pipe_test,
    /// A proxy fence's.
    pipe_proxy_fence,
    /// That of a fence within the block.
    pipe_fence,
    /// That of a wider one.
    pipe_wide_fence,
    /// A copy's own time at the SM's port, through which all its requests leave in turn.
    port_copy,
    /// The least that a load takes there.
    port_least_load,
    /// The least that a store does.
    port_least_store,
    /// There, a request to read from one 128-byte line.
    port_request,
    /// There, 32 bytes to write.
    port_sector,
    /// There, the least for a request to write to one line.
    port_write_request,
    /// There, more for a write of part of those 32 bytes.
    port_partial,
    /// The most bytes that the TMA has on their way in.
    tma_window,
    /// The bytes that each request takes of those, besides its own.
    tma_window_request,
    /// The least time between two partial writes from an SM, when every SM has work.
    crossbar_partial,
    /// The same between any two requests.
    crossbar_request,
    /// The power of the share of busy SMs with which that goes.
    crossbar_power,
    /// From the port to the landing of a small TMA load, on an idle card.
    load_latency,
    /// The same for an ordinary load.
    read_latency,
    /// The same for an atomic.
    atomic_latency,
    /// From the port until a TMA store has freed its buffer.
    store_latency,
    /// From the port until an ordinary store lets its block end.
    write_latency,
    /// More for a load, each time that its size grows by a factor of e past 1 KB.
    size_latency,
    /// More for a load of many separate rows, which waits for the slowest.
    scatter_latency,
    /// The number of rows that brings most of that.
    scatter_rows,
    /// How much sooner or later than that a load may land.
    latency_spread,
    /// The least time between the starts of two blocks on an SM.
    block_interval,
    /// From a block's exit to the start of the next in its place.
    block_start,
    /// More for each of its warps.
    warp_start,
    /// What a launch takes besides its blocks.
    launch,
    /// A load's wait in memory's queues grows by this much from idle to the ceiling.
    queue_linear,
    /// And by this much times u²/(1 − u), at a share u of the ceiling.
    queue_steep,
    /// The wait goes with this power of a load's size, and is as above at 4 KB.
    queue_size_power,
    /// And with this power of the number of loads that a warp takes in order.
    queue_depth_power,
    /// The share by which one load's wait may be shorter or longer.
    queue_spread,
    /// The factor on an ordinary load's wait.
    queue_read,
    /// Memory's time for a byte of an orderly copy. The rest are shares by which that grows.
    byte,
    /// For blocks that live long, and so drift apart.
    drift,
    /// For blocks that each work in a region of their own.
    streams,
    /// More if those regions all start in the same stack of memory.
    same_stack,
    /// The number of running blocks that brings half of that.
    same_stack_blocks,
    /// For the same blocks, the share by which requests take longer to reach the cache.
    same_slices,
    /// For the SM that gets least of a saturated memory, in a launch whose blocks live long.
    unfair,
    /// More for idle SMs, times their share.
    unfair_few_sms,
    /// The wait in memory's queues that brings half of those two.
    rivalry_wait,
    /// For rows of 32 bytes or less.
    one_sector,
    /// More for separate rows that fill only part of a sector.
    part_sector,
    /// More again if another block writes the rest of it.
    part_sector_shared,
    /// The bytes in one round of all blocks' writes that bring half of that.
    part_sector_bytes,
    /// For separate rows of 64 bytes, when the next block takes the bytes beside them.
    gaps_next,
    /// The same, when the same warp takes them next.
    gaps_own,
    /// The same, when another of its warps takes them.
    gaps_shared,
    /// The same, when they are left until later.
    gaps_far,
    /// The power of their length by which longer rows cost less.
    gaps_power,
    /// More for any of them, if the cache loses the bytes beside a row before they are wanted.
    evicted,
    /// The power of their length by which longer rows suffer less from that.
    evicted_power,
    /// The factor on the lines that drift keeps in use, when the bytes beside a row are left until later.
    drift_far,
    /// The bytes of lines in use at which it loses half of them.
    cache_bytes,
    /// The power of those bytes with which the odds of a loss grow.
    cache_power,
}

impl GpuModel {
    /// `None` for a model that has not been measured.
    pub fn copy_timing(&self) -> Option<&'static CopyTiming> {
        const H100: CopyTiming = include!("h100_timing.in");
        (*self == Self::H100).then_some(&H100)
    }
}
