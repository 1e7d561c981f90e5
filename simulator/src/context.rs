//! What is fixed for a launch: its code, its memory and the shape of its grid.

use std::fmt;
use std::sync::Mutex;

use warpgrade_reference::gpu::GpuModel;

use crate::address::{LIBRARY_SHARED, RESERVED_SHARED};
use crate::boxes::SparseBoxes;
use crate::decode::Code;
use crate::decode::op::{Action, Op, Space, Special};
use crate::lanes::{Lanes, WARP_SIZE};
use crate::launch::Launch;
use crate::memory::GlobalMemory;
use crate::program::Program;
use crate::turns::{NEIGHBOURS, Turns};
use crate::wgmma::{SeenWgmma, WgmmaMode};

/// Which clusters the race search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RaceScope {
    Nothing,
    /// Those that it chooses.
    Some,
    Everything,
}

pub(crate) struct Context<'a> {
    pub gpu: &'a GpuModel,
    pub program: &'a Program,
    pub code: &'a Code,
    pub launch: &'a Launch<'a>,
    pub memory: &'a GlobalMemory,
    /// The shape of a cluster, in blocks, and of the grid, in clusters.
    pub cluster: [u32; 3],
    pub clusters: [u32; 3],
    pub blocks_per_cluster: usize,
    pub warps_per_block: usize,
    /// The position of each thread of a block.
    pub threads: Vec<[u32; 3]>,
    /// Where the shared memory that the kernel may use starts.
    pub shared_start: usize,
    /// Where the block's variables end, and where the card would raise a fault.
    pub shared_end: usize,
    pub shared_allocated: usize,
    /// The steps that a cluster may take without reaching anything new in global memory.
    pub patience: u64,
    pub wgmma: WgmmaMode,
    /// Whether its blocks may wait for each other with `this_grid().sync()`.
    pub is_cooperative: bool,
    /// Whether it [goes on](crate::Device::set_guessing) where timing decides what a card does.
    pub guesses: bool,
    pub boxes: SparseBoxes,
    /// Where to keep each `wgmma`, if the caller wants to see them.
    pub seen_wgmmas: Option<Mutex<Vec<SeenWgmma>>>,
    /// Whether one cluster is being run alone, to see what its blocks do.
    pub is_sample: bool,
    /// Whether every kind of flaw is searched for, and not only the first eight.
    pub is_examined: bool,
    pub race_scope: RaceScope,
    /// Whether work that comes before this launch has been left out.
    pub is_memory_stale: bool,
    /// Whether a thread can learn from an atomic how many others came first.
    pub sees_order: bool,
    /// Whether a thread may read a flag that another cluster sets, with a load or an atomic.
    pub reads_flags: bool,
    pub turns: Turns,
}

impl<'a> Context<'a> {
    pub fn new(
        gpu: &'a GpuModel,
        program: &'a Program,
        code: &'a Code,
        launch: &'a Launch<'a>,
        cluster: [u32; 3],
        memory: &'a GlobalMemory,
    ) -> Self {
        let threads: u32 = launch.block.iter().product();
        let shared_end = code.shared.static_bytes as usize
            + (RESERVED_SHARED + launch.dynamic_shared_bytes) as usize;
        let asks_for_more = |op: &Op| {
            matches!(
                op.action,
                Action::Special {
                    which: Special::LibraryShared,
                    ..
                }
            )
        };
        let reads_flag = |op: &Op| {
            op.returns_old_value()
                || matches!(&op.action, Action::Load(load) if load.address.space != Space::Shared)
                    && op.is_strong()
        };
        let shared_start = match code.ops.iter().any(asks_for_more) {
            true => LIBRARY_SHARED,
            false => RESERVED_SHARED,
        };
        Self {
            gpu,
            program,
            code,
            launch,
            memory,
            cluster,
            clusters: [0, 1, 2].map(|axis| launch.grid[axis] / cluster[axis]),
            blocks_per_cluster: cluster.iter().product::<u32>() as usize,
            warps_per_block: (threads as usize).div_ceil(WARP_SIZE),
            threads: (0..threads)
                .map(|n| coordinates(n.into(), launch.block))
                .collect(),
            shared_start: shared_start as usize,
            shared_end,
            shared_allocated: shared_end.next_multiple_of(gpu.shared_granularity.max(1) as usize),
            patience: u64::MAX,
            wgmma: WgmmaMode::default(),
            is_cooperative: false,
            guesses: false,
            boxes: SparseBoxes::default(),
            seen_wgmmas: None,
            is_sample: false,
            is_examined: false,
            race_scope: RaceScope::Nothing,
            is_memory_stale: false,
            sees_order: code.ops.iter().any(Op::returns_old_value),
            reads_flags: code.ops.iter().any(reads_flag),
            turns: Turns::Usual,
        }
    }

    /// What each byte of shared memory holds until it is written. It is neither zero nor all ones,
    /// which flags and outputs tend to start as.
    pub fn poison(&self) -> u8 {
        0x21 + (self.launch.seed % 0x5d) as u8
    }

    /// Which of `count` warps has this turn. An output that counts on atomics coming in
    /// order must go wrong, so the second and the third change places. The first stays, since code
    /// that counts on it starting first works on a card.
    pub fn in_turn(&self, turn: u64, count: u64) -> u64 {
        match turn {
            _ if self.turns == Turns::ThreadsReversed => count - 1 - turn,
            1 | 2 if self.sees_order && count > 2 => 3 - turn,
            _ => turn,
        }
    }

    /// The same for clusters, where a flag that should make one wait for another must be put to the
    /// test too. The last two also change places, since only the first few flags may have been cleared.
    pub fn cluster_in_turn(&self, turn: u64) -> u64 {
        match (turn, self.cluster_count()) {
            (_, count) if self.turns == Turns::BlocksReversed => count - 1 - turn,
            (_, count) if self.reverses_neighbours_of(turn) => {
                count.min((turn + 1).next_multiple_of(NEIGHBOURS)) - 1 - turn % NEIGHBOURS
            }
            _ if self.turns == Turns::NeighboursReversed => turn,
            _ if !self.reads_flags => turn,
            (1 | 2, 3..) => 3 - turn,
            (_, count @ 5..) if turn + 2 == count => turn + 1,
            (_, count @ 5..) if turn + 1 == count => turn - 1,
            _ => turn,
        }
    }

    /// Waits are dear, so only the clusters at the grid's two ends are turned round.
    pub fn reverses_neighbours_of(&self, cluster: u64) -> bool {
        let group = cluster / NEIGHBOURS;
        self.turns == Turns::NeighboursReversed
            && (group < 2 || group + 2 >= self.cluster_count().div_ceil(NEIGHBOURS))
    }

    pub fn cluster_count(&self) -> u64 {
        self.clusters.map(u64::from).iter().product()
    }

    /// What a cluster costs before it runs an instruction.
    pub fn steps_to_start(&self) -> u64 {
        let warps = (self.blocks_per_cluster * self.warps_per_block) as u64;
        warps * (8 + u64::from(self.code.registers) / 16)
            + (self.blocks_per_cluster * self.shared_allocated / 8192) as u64
    }

    /// The lanes that have a thread, in the warp with this number in its block.
    pub fn lanes_of(&self, number: usize) -> Lanes {
        let threads = (self.threads.len() - number * WARP_SIZE).min(WARP_SIZE);
        Lanes::MAX >> (WARP_SIZE - threads)
    }

    /// The position in the grid of a cluster's block.
    pub fn block_index(&self, cluster: [u32; 3], rank: usize) -> [u32; 3] {
        let within = coordinates(rank as u64, self.cluster);
        [0, 1, 2].map(|axis| cluster[axis] * self.cluster[axis] + within[axis])
    }

    /// Names the warp with this index in a cluster.
    pub fn warp_name(&self, cluster: [u32; 3], warp: usize) -> WarpName {
        let block = self.block_index(cluster, warp / self.warps_per_block);
        WarpName {
            warp: warp % self.warps_per_block,
            block,
            axes: (self.launch.grid.iter().rposition(|&side| side > 1)).map_or(0, |last| last + 1),
        }
    }
}

/// Splits a number into coordinates, x fastest.
pub(crate) fn coordinates(number: u64, shape: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = shape.map(u64::from);
    [number % x, number / x % y, number / x / y].map(|n| n as u32)
}

/// A warp's name in a message.
#[derive(Clone, Copy)]
pub(crate) struct WarpName {
    warp: usize,
    block: [u32; 3],
    /// How many coordinates it takes to tell the grid's blocks apart.
    axes: usize,
}

impl fmt::Display for WarpName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "warp {}", self.warp)?;
        let [x, y, z] = self.block;
        match self.axes {
            0 => Ok(()),
            1 => write!(f, " of block {x}"),
            2 => write!(f, " of block ({x}, {y})"),
            _ => write!(f, " of block ({x}, {y}, {z})"),
        }
    }
}
