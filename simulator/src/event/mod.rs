//! What the engine tells its observers as a cluster runs.
//!
//! Events come in the order in which they happen in one cluster. A `warp` is an index in the
//! cluster, and a `block` is a rank there.

mod matrix;
mod observer;
mod operands;
mod reporter;
mod signals;

pub(crate) use matrix::{Factor, Holder, IssuedWgmma, Product};
pub(crate) use observer::{Observer, Payload};
pub(crate) use operands::{At, BarrierId, Coalesced, FarEnd, Place, Transfer, Values};
pub(crate) use reporter::Reporter;
pub(crate) use signals::{Signal, Signals, Target};

use crate::decode::matrix_op::Fragment;
use crate::decode::op::{Action, Pc, Register, Source};
use crate::lanes::{Lanes, WARP_SIZE};

/// One thing that has happened.
#[rustfmt::skip]
#[expect(dead_code, reason = "an event says what happened, whether or not an observer reads it all")]
pub(crate) enum Event<'a> {
    /// A cluster starts. An observer is reused, and must forget the one before.
    ClusterStart,
    /// These lanes are about to run an operation. Any events that it causes follow.
    Instruction { at: At, lanes: Lanes, action: &'a Action },
    /// The computation at `pc` is about to be done on these values.
    Computing { warp: usize, lanes: Lanes, pc: Pc, values: &'a dyn Values },
    /// These lanes test the guard of the operation at `pc`.
    Testing { warp: usize, lanes: Lanes, pc: Pc, predicate: Register },
    /// These lanes are about to run the operation at `pc`, which is neither a computation nor a branch.
    /// The short paths for waits and `__syncthreads` do not send it.
    Performing { at: At, lanes: Lanes, pc: Pc },
    /// A shuffle or another collective, at `pc`, gives each lane a value, made from what some lanes hold.
    Exchange { warp: usize, lanes: Lanes, pc: Pc, to: &'a [Register; WARP_SIZE], from: &'a [(Source, Lanes); WARP_SIZE] },
    /// A call passes an argument or a result within a lane's local memory.
    LocalCopy { warp: usize, lane: usize, from: usize, to: usize, size: usize },
    /// These lanes exit.
    Exit { at: At, lanes: Lanes },

    /// An ordinary read or write, in any state space. An atomic is a read and then a write.
    /// `is_signal` is set for the volatile, atomic and other accesses that can serve as flags.
    Access { at: At, access: Coalesced, is_write: bool, is_signal: bool },
    /// The write that has just been told of is a store of these bytes, from these registers.
    Stored { at: At, access: Coalesced, bytes: &'a [u8], values: &'a dyn Values },
    /// A load, a store or a copy takes these bytes from one block's shared memory to another's.
    RemoteBytes { bytes: &'a [u8] },
    /// An atomic changes an element of this size in another block's shared memory.
    RemoteUpdate { size: usize },

    /// A lane issues a copy into shared memory. A `LoadSent` follows for each block that gets it.
    LoadIssued { at: At, lane: usize, transfer: &'a Transfer },
    /// A load sets out for one block, where it will be counted on `barrier`.
    LoadSent { at: At, lane: usize, transfer: &'a Transfer, barrier: BarrierId },
    /// The oldest load in flight to `barrier` has landed, and is about to be counted there.
    LoadLanded { transfer: &'a Transfer, barrier: BarrierId },
    /// A lane issues a copy out of shared memory, which reads its buffer at once.
    StoreIssued { at: At, lane: usize, transfer: &'a Transfer },
    /// That copy has written global memory.
    StoreWritten { transfer: &'a Transfer },
    /// `cp.async.bulk.commit_group`.
    CommitGroup { at: At, lanes: Lanes },
    /// `cp.async.bulk.wait_group`, which leaves the latest `pending` groups unawaited.
    WaitGroup { at: At, lanes: Lanes, pending: usize },
    /// `fence.proxy.async`.
    ProxyFence { at: At, lanes: Lanes },

    /// A warpgroup issues a `wgmma.mma_async`, which reads its tiles and writes its sums at once.
    /// `at` has the last of its warps to come.
    Wgmma { at: At, issued: &'a IssuedWgmma<'a> },
    /// A whole warp runs `wgmma.fence`.
    WgmmaFence { at: At },
    /// A whole warp runs `wgmma.commit_group`.
    WgmmaCommit { at: At },
    /// A whole warp runs `wgmma.wait_group`, which leaves the latest `pending` groups unawaited.
    WgmmaWait { at: At, pending: usize },
    /// A warp is about to get the sums of an `mma` or a `wgmma`. Sent only if instructions are watched.
    Product { warp: usize, product: &'a Product<'a> },
    /// An operation on [the tensor cores' registers](crate::decode::op::NotedRegisters) is about to run.
    Noted { at: At, action: &'a Action },
    /// A warp passes a matrix from one layout in its registers to another.
    Rearrange { warp: usize, from: &'a Fragment, to: &'a Fragment },

    /// `mbarrier.init` at a shared offset. A block's barriers are numbered from 0 as they appear,
    /// and one that is initialised again keeps its number.
    MbarrierInit { at: At, lanes: Lanes, barrier: BarrierId, offset: usize },
    /// An operation or a copy has found its mbarrier, and is about to use it.
    MbarrierUse { at: At, lanes: Lanes, barrier: BarrierId },
    /// Each lane arrives `count` times and expects `bytes` more. A bare `expect_tx` has no count.
    MbarrierArrive { at: At, lanes: Lanes, barrier: BarrierId, count: u32, bytes: u32 },
    /// Each lane counts `bytes` as delivered.
    MbarrierCompleteBytes { at: At, lanes: Lanes, barrier: BarrierId, bytes: u32 },
    /// The present phase ends.
    MbarrierPhaseEnd { barrier: BarrierId },
    /// These lanes test a phase. If it has not ended, they block or go round their loop.
    MbarrierWait { at: At, lanes: Lanes, barrier: BarrierId, has_ended: bool },
    /// The barrier's block has exited, and its loads have all landed. `last_issuer` is the warp
    /// that issued the latest of those that were still in flight.
    MbarrierRetired { exit: At, barrier: BarrierId, last_issuer: Option<usize> },

    /// These lanes have met at a `__syncwarp`.
    SyncWarp { warp: usize, lanes: Lanes },
    /// A whole warp arrives at a named barrier; `__syncthreads` is number 0.
    NamedBarrierArrive { warp: usize, id: u8 },
    /// All have arrived. A `NamedBarrierLeave` follows for each warp that waited.
    NamedBarrierOpen { block: usize, id: u8 },
    /// These lanes go on from the named barrier that has just opened.
    NamedBarrierLeave { warp: usize, lanes: Lanes, id: u8 },
    /// `barrier.cluster.arrive`.
    ClusterBarrierArrive { warp: usize, lanes: Lanes },
    /// Every living thread of the cluster has arrived.
    ClusterBarrierOpen,
    /// These lanes go on from `barrier.cluster.wait`.
    ClusterBarrierLeave { warp: usize, lanes: Lanes },
}
