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
            /// The TPCs, which are pairs of SMs, in each of its GPCs.
            pub gpcs: &'static [usize],
            /// Regression trees that correct the time which the other constants give, as text. It may be empty.
            pub correction: &'static str,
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
    /// The same for a special register.
    special_result,
    /// The same if it is read into a register that the lanes share.
    uniform_special_result,
    /// The same for a parameter or another constant.
    constant_result,
    /// The same for a read of shared memory.
    shared_result,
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
    /// The same if some of its lanes wait elsewhere. It cannot sleep then, and looks only every 150 cycles.
    divergent_waking,
    /// The same for a warp that polls with `test_wait`.
    polling_waking,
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
    /// For a copy or a commit.
    issue_copy,
    /// The share by which each warp that spins on a flag or on `test_wait` slows the SM's warps.
    spinning,
    /// The same for one that waits at an mbarrier without some of its lanes.
    spinning_divergent,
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
    /// The share by which all those grow when no mbarrier is found in the SM's cache of them.
    pipe_miss,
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
    /// The mbarriers in use on an SM at which a busy TMA is as likely to jam as not.
    jam_barriers,
    /// That holds for copies of 1 KB. Others count with this power of their size.
    jam_size_power,
    /// A jammed TMA's time for a byte, beside 32 warps that use those mbarriers.
    jam_byte,
    /// The power of those warps with which that goes.
    jam_power,
    /// The power of the mbarriers with which it does.
    jam_growth,
    /// The least time between two requests from an SM, when every SM has work.
    crossbar_request,
    /// The least time between two requests from a GPC.
    gpc_request,
    /// A request's time on the SM's own link to the cache, which loads and stores share.
    sm_request,
    /// There, more for 32 bytes to write.
    sm_sector,
    /// There, more for a write of part of those.
    sm_partial,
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
    /// The size of load that halves that.
    queue_spread_bytes,
    /// The factor on an ordinary load's wait.
    queue_read,
    /// The share by which a load of separate rows of up to 64 bytes waits longer, on an SM with one warp.
    queue_rows,
    /// The power of the SM's warps with which that grows.
    queue_rows_power,
    /// Memory's time for a byte of an orderly copy. The rest are shares by which that grows.
    byte,
    /// For blocks that live long, and so drift apart.
    drift,
    /// For blocks that each work in a region of their own.
    streams,
    /// More if those regions all start in the same stack of memory.
    same_stack,
    /// The number of regions in use that brings half of that.
    same_stack_blocks,
    /// For the same blocks, the share by which requests take longer to reach the cache.
    same_slices,
    /// And the share by which their lines crowd the cache more.
    same_sets,
    /// For the SM that gets least of a saturated memory, in a launch whose blocks live long.
    unfair,
    /// More for idle SMs, times a power of their share. The first blocks crowd into one group of SMs.
    unfair_few_sms,
    /// That power.
    unfair_power,
    /// The share that such a launch bears of what it would lose if each SM got an equal share of memory.
    rivalry,
    /// The wait in memory's queues that brings half of those three.
    rivalry_wait,
    /// The power of that wait with which they set in.
    rivalry_power,
    /// For rows of 32 bytes or less.
    one_sector,
    /// More for separate rows that fill only part of a sector.
    part_sector,
    /// More again if the rest of it is written late.
    part_sector_late,
    /// The bytes of lines in use that bring half of that.
    part_sector_bytes,
    /// For separate rows, the time to open pages if each burst of 64 bytes is read alone.
    read_visit,
    /// The same if each line is written once.
    write_visit,
    /// The time to open pages and the time to move data add up as their powers of this.
    visit_power,
    /// The bytes of lines in use at which half of the pages close between two reads.
    page_bytes,
    /// The power of those bytes with which the odds of that grow.
    page_power,
    /// The laps after which neighbouring warps are half as far out of step for that as they will be.
    page_laps,
    /// The share by which reads grow if L2 promotion fetches the next line in vain.
    promoted_line,
    /// The share by which writes grow each time that a line is written again.
    rewriting,
    /// The rounds of accesses by which the warps of a block drift apart.
    drift_shared,
    /// The same for neighbouring blocks.
    drift_next,
    /// The laps that bring half of those two.
    drift_laps,
    /// The power of their loads in flight with which they grow.
    drift_power,
    /// The rounds between two copies that a warp issues together.
    drift_batch,
    /// The laps by which blocks that are far apart drift in their first.
    drift_far,
    /// The power of their laps with which that grows.
    drift_far_power,
    /// The rows that an SM's warps have on their way when copies start to queue for the TMA.
    queued_rows,
    /// The same after the first wave.
    queued_later_rows,
    /// Those two hold for boxes of 2 KB, and grow with this power of a box's size.
    queued_size_power,
    /// The boxes at which that queue overflows, so that warps wait at their schedulers.
    queued_boxes,
    /// The share of its life by which a warp then falls behind a neighbour in a smaller CPC.
    gap_cpc,
    /// The pairs of neighbours that part for each pair whose CPCs or SMs differ.
    upset_pairs,
    /// The share of neighbouring blocks that part after the first wave.
    later_share,
    /// As `gap_cpc`, for those.
    gap_later,
    /// As `gap_cpc`, if its SM has e times as many blocks as its neighbour's.
    gap_sm,
    /// The same if its scheduler has e times as many warps.
    gap_scheduler,
    /// Such gaps count for more by this power of the rows that share a line.
    gap_power,
    /// Their sizes vary, so the odds of a loss grow by only this share of the usual power.
    stray_power,
    /// As `gap_cpc`, for one of 32 warps that are all alike.
    starving,
    /// The rows that an SM has on their way when half of that sets in.
    starving_requests,
    /// The power of the SM's warps with which it goes.
    starving_warps_power,
    /// The bytes of lines in use at which the cache loses half of them.
    cache_bytes,
    /// The power of those bytes with which the odds of a loss grow.
    cache_power,
    /// What a load that hits saves, besides the wait in memory's queues.
    hit_saving,
}

impl GpuModel {
    /// `None` for a model that has not been measured.
    pub fn copy_timing(&self) -> Option<&'static CopyTiming> {
        const H100: CopyTiming = include!("h100_timing.in");
        (*self == Self::H100).then_some(&H100)
    }
}
