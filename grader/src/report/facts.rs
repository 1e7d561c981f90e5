//! What was measured about a part: the figures that a write-up asks for.

use serde::{Deserialize, Serialize};
use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::text::{counted, grouped, joined};

use crate::plan::volume;

/// What was measured about a part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// The speed of a correct output, if it was timed.
    pub bandwidth: Option<Bandwidth>,
    /// The differently shaped launches.
    pub launches: Vec<LaunchFacts>,
    /// The differently shaped boxes of the tensor maps.
    pub tiles: Vec<Tile>,
    /// How each case's code undoes the swizzle.
    pub permutations: Vec<Permutation>,
}

/// Bytes read plus bytes written, in 10^12 bytes a second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bandwidth {
    /// The median of the timed replays.
    pub tb_per_s: f64,
    /// The slowest of them.
    pub slowest_tb_per_s: f64,
    /// The fastest.
    pub fastest_tb_per_s: f64,
    /// How many there were.
    pub replays: u32,
    /// The median of the control copies that ran between them.
    pub control_tb_per_s: f64,
}

/// Launches of one kernel with one shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchFacts {
    /// The kernel, as it is written in the source.
    pub kernel: String,
    /// How many such launches there were.
    pub count: u64,
    /// Blocks.
    pub grid: [u32; 3],
    /// Threads in a block.
    pub block: [u32; 3],
    /// Blocks in a cluster.
    pub cluster: Option<[u32; 3]>,
    /// Warps in a block.
    pub warps: u64,
    /// Registers for each thread.
    pub registers: u32,
    /// Static shared memory in a block.
    pub static_shared_bytes: u64,
    /// Dynamic shared memory in a block.
    pub dynamic_shared_bytes: u64,
    /// How many of these blocks fit an SM at once.
    pub blocks_per_sm: u64,
}

/// The box of a tensor map.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tile {
    /// The rubric's buffer that the map points at.
    pub buffer: String,
    /// The box's sides in elements, the contiguous one first.
    pub sides: Vec<u32>,
    /// Its size.
    pub bytes: u64,
    /// Its layout in shared memory.
    pub swizzle: Swizzle,
}

/// The permutation that a case's code applies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permutation {
    /// The case's id.
    pub case: String,
    /// For each 16-byte chunk of the output, the chunk of shared memory that it is read from.
    pub chunks: Vec<usize>,
}

fn shape(sides: [u32; 3]) -> String {
    let rank = sides
        .iter()
        .rposition(|&side| side != 1)
        .map_or(1, |last| last + 1);
    joined(sides[..rank].iter().map(|&side| grouped(side.into())), "x")
}

fn shaped(sides: [u32; 3], noun: &str) -> String {
    format!(
        "{} {noun}{}",
        shape(sides),
        if volume(sides) == 1 { "" } else { "s" }
    )
}

impl Facts {
    /// A line of plain text for each fact.
    pub fn lines(&self) -> Vec<String> {
        let bandwidth = self.bandwidth.iter().map(|speed| {
            format!(
                "bandwidth {:.3} TB/s (median of {}, {:.3} to {:.3}; control copy {:.3})",
                speed.tb_per_s,
                speed.replays,
                speed.slowest_tb_per_s,
                speed.fastest_tb_per_s,
                speed.control_tb_per_s
            )
        });
        let launches = self.launches.iter().map(|launch| {
            let times = if launch.count > 1 {
                format!(", {}", counted(launch.count, "launch"))
            } else {
                String::new()
            };
            let clusters = launch
                .cluster
                .map(|cluster| format!(" in clusters of {}", shape(cluster)))
                .unwrap_or_default();
            format!(
                "{}{times}: {}{clusters}, {} ({}), {} bytes shared, {} per SM",
                launch.kernel,
                shaped(launch.grid, "block"),
                shaped(launch.block, "thread"),
                counted(launch.warps, "warp"),
                grouped(launch.static_shared_bytes + launch.dynamic_shared_bytes),
                counted(launch.blocks_per_sm, "block"),
            )
        });
        let tiles = self.tiles.iter().map(|tile| {
            let swizzle = tile
                .swizzle
                .span()
                .map(|span| format!(", {span}-byte swizzle"))
                .unwrap_or_default();
            format!(
                "{} tile {} ({} bytes{swizzle})",
                tile.buffer,
                joined(&tile.sides, "x"),
                grouped(tile.bytes)
            )
        });
        let permutations = self
            .permutations
            .iter()
            .map(|seen| format!("{} reads chunks {}", seen.case, joined(&seen.chunks, " ")));
        let lists = [joined(tiles, "; "), joined(permutations, "; ")];
        bandwidth
            .chain(launches)
            .chain(lists.into_iter().filter(|line| !line.is_empty()))
            .collect()
    }
}
