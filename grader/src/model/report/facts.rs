//! What was measured about a part: the figures that a write-up asks for.

use serde::{Deserialize, Serialize};
use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::text::{counted, grouped, joined};

use super::timeline::Timeline;
use super::{Bandwidth, EncodedMap, Estimate, Picture, Rate, Reading, Time};
use crate::model::plan::volume;

/// What was measured about a part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// The speed behind each check on a rate, if the output was right and was timed.
    pub rates: Vec<Rate>,
    /// The last of those that is in TB/s.
    pub bandwidth: Option<Bandwidth>,
    /// The same as `rates`, for each check on time or on relative speed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub times: Vec<Time>,
    /// What the simulator expects of each check on speed that no card has decided in its favour.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub estimates: Vec<Estimate>,
    /// The differently shaped launches.
    pub launches: Vec<LaunchFacts>,
    /// The differently shaped boxes of the tensor maps.
    pub tiles: Vec<Tile>,
    /// The tensor maps, as they were encoded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maps: Vec<EncodedMap>,
    /// How each case's code undoes the swizzle.
    pub permutations: Vec<Permutation>,
    /// What a block was seen to do, if a check asks for warps or shared memory.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub work: Vec<Work>,
    /// What one block does over time, if its copies or its hang are worth a picture.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
    /// The first wrong outputs that have rows and columns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
}

/// What a typical block of one launch does on the simulator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// The kernel, as it is written in the source.
    pub kernel: String,
    /// The block's warps.
    pub warps: u64,
    /// Those that move data, as against only waiting or signalling.
    pub working_warps: u64,
    /// The bytes of its shared memory that the TMA fills or that anything reads.
    pub shared_bytes_touched: u64,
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

impl LaunchFacts {
    /// The blocks in a cluster; 1 where there is none.
    pub fn cluster_blocks(&self) -> u64 {
        self.cluster.map_or(1, volume).max(1)
    }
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
    /// The measured rates, also of a stored report that has only its `bandwidth`.
    pub fn speeds(&self) -> Vec<Rate> {
        match self.bandwidth {
            Some(bandwidth) if self.rates.is_empty() => vec![bandwidth.into()],
            _ => self.rates.clone(),
        }
    }

    /// The speed behind the check with this id.
    pub fn speed(&self, check: &str) -> Option<Rate> {
        self.speeds().into_iter().find(|rate| rate.check == check)
    }

    /// The median behind each check on speed, of any scale.
    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        let rates = self.speeds().into_iter().map(Reading::from);
        rates.chain(self.times.iter().map(Reading::from))
    }

    /// That of the check with this id.
    pub fn reading(&self, check: &str) -> Option<Reading> {
        self.readings()
            .find(|it| it.check == check && it.speed.is_finite())
    }

    /// A line of plain text for each fact.
    pub fn lines(&self) -> Vec<String> {
        let speeds = self.speeds().into_iter().map(|speed| speed.line());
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
        let work = self.work.iter().map(|work| {
            format!(
                "{}: data is moved by {} of {} in a block, through {} bytes of shared memory",
                work.kernel,
                work.working_warps,
                counted(work.warps, "warp"),
                grouped(work.shared_bytes_touched)
            )
        });
        let maps = self.maps.iter().map(EncodedMap::to_string);
        // A result that an earlier release stored has only the boxes.
        let tiles = self
            .tiles
            .iter()
            .filter(|_| self.maps.is_empty())
            .map(|tile| {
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
        speeds
            .chain(self.times.iter().map(Time::line))
            .chain(launches)
            .chain(work)
            .chain(maps)
            .chain(lists.into_iter().filter(|line| !line.is_empty()))
            .collect()
    }
}
