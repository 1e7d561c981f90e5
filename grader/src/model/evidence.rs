//! All that building, recording and running found out about one part. Checks see nothing else, so
//! stored evidence can be scored again under other points and thresholds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use warpgrade_reference::swizzle::Swizzle;

use crate::model::following::Followed;
use crate::model::libraries::LibraryUse;
use crate::model::plan::Plan;
use crate::model::report::timeline::Timeline;
use crate::model::report::{EncodedMap, Finding, LaunchFacts, Picture, Place, Tile};
use crate::model::routes::Routes;
use crate::model::sweep::Sweep;
use crate::model::symptom::Symptom;
use crate::os::process::Output;

/// What is known about one part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The file that was graded.
    pub file: Option<String>,
    /// Why there is no program, if there is none.
    #[serde(rename = "build_setback")]
    pub compile_problem: Option<Problem>,
    /// Why there is no launch plan, if there is a program and no plan.
    #[serde(rename = "launch_setback")]
    pub launch_problem: Option<Problem>,
    /// One entry for each of the rubric's cases; none after a problem.
    pub cases: Vec<CaseEvidence>,
    /// What the simulator saw of unaltered runs, by the index of the case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub followed: BTreeMap<usize, Followed>,
    /// The tensor maps that were used or refused, by the index of the case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub maps: BTreeMap<usize, Vec<EncodedMap>>,
    /// The uses of Thrust and CUB, by the index of the case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub libraries: BTreeMap<usize, Vec<LibraryUse>>,
    /// How each case that went wrong did so, by its index.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub symptoms: BTreeMap<usize, Symptom>,
    /// Where the tensor copies of each case with a wrong output went, by its index.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sweeps: BTreeMap<usize, Vec<Sweep>>,
    /// One block of the first case that hangs, or else of the first that is worth a picture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeline: Option<Timeline>,
    /// What came of timing the staff's solution, just before this part's replays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub solution: Option<SolutionTimes>,
    /// The SMs that the launcher was told of, if they were the card's own and not the rubric's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sms: Option<u64>,
    /// The first wrong outputs that can be drawn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
    /// What was noticed on the way.
    pub findings: Vec<Finding>,
    /// What the launcher and its kernels printed.
    pub output: Output,
    /// What the compiler printed, if it failed.
    pub compiler_output: String,
}

impl Evidence {
    /// The times of the staff's solution in the case at this index.
    pub fn solution_in(&self, case: usize) -> Option<&Timing> {
        self.solution.as_ref()?.cases.as_ref().ok()?.get(&case)
    }
}

/// All that is kept of the staff's solution. Teams read it, so it has none of its code or output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SolutionTimes {
    /// See [`Part::solution_hash`](super::rubric::Part::solution_hash).
    pub hash: String,
    /// Its times, by the index of the case.
    pub cases: Result<BTreeMap<usize, Timing>, Problem>,
}

/// Why a stage gave no result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// Whose fault it is.
    pub cause: Cause,
    /// What happened, and what to try.
    pub message: String,
    /// Where, if a line is to blame.
    pub place: Option<Place>,
}

/// Whose fault a problem is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The submission is wrong.
    Team,
    /// The grader or the machine failed.
    Grader,
    /// Nothing failed, but this machine cannot tell.
    Limit,
}

impl Problem {
    /// The submission is wrong.
    pub fn team(message: impl Into<String>) -> Self {
        Self {
            cause: Cause::Team,
            message: message.into(),
            place: None,
        }
    }

    /// The grader or the machine failed.
    pub fn grader(message: impl ToString) -> Self {
        Self {
            cause: Cause::Grader,
            message: message.to_string(),
            place: None,
        }
    }

    /// This machine cannot tell.
    pub fn limit(message: impl Into<String>) -> Self {
        Self {
            cause: Cause::Limit,
            message: message.into(),
            place: None,
        }
    }

    /// What the simulator says of a case that is only for a GPU.
    pub(crate) fn gpu_only() -> Self {
        Self::limit("This case is too large for the simulator. Grade it on a GPU.")
    }

    /// The same, said of the launcher's first or second call.
    pub(crate) fn in_call(self, which: &str) -> Self {
        let message = format!("In the {which} of two calls: {}", self.message);
        Self { message, ..self }
    }

    /// The same, at `place`.
    pub fn at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }
}

impl From<crate::os::files::FileError> for Problem {
    fn from(error: crate::os::files::FileError) -> Self {
        Self::grader(format!(
            "The grader {error}. Check the disk, and grade again."
        ))
    }
}

/// One recorded call of a launcher.
#[derive(Debug)]
pub struct Recording {
    /// What it asked for.
    pub plan: Plan,
    /// What the checks need to know of that.
    pub summary: PlanSummary,
    /// The probes that have been made ahead of its run.
    pub probes: Vec<(Probe, Result<Probed, Problem>)>,
}

/// What is known about one call of a launcher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseEvidence {
    /// What the launch plan says.
    pub plan: PlanSummary,
    /// What running it gave.
    pub run: Result<Run, Problem>,
}

/// What the checks need to know of a launch plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanSummary {
    /// The differently shaped launches.
    pub launches: Vec<LaunchGroup>,
    /// The differently shaped boxes of the maps that reach the device.
    pub tiles: Vec<Tile>,
    /// The ways in which the launched kernels can reach global memory.
    pub routes: Routes,
    /// The mnemonics of their instructions, each with a line that has it.
    pub instructions: BTreeMap<String, Option<Place>>,
    /// The rubric's buffers that a runtime copy writes.
    pub copied_into: Vec<usize>,
    /// Those that a runtime copy within the device reads.
    pub copied_from: Vec<usize>,
    /// Whether the plan changes with the placeholders that the launcher read back.
    pub follows_placeholders: bool,
}

/// Whether `word` is the opcode or one of the modifiers in `mnemonic`.
pub fn has_word(mnemonic: &str, word: &str) -> bool {
    mnemonic.split('.').any(|present| present == word)
}

impl PlanSummary {
    /// Whether a launched kernel has an instruction with this modifier.
    pub fn has_modifier(&self, modifier: &str) -> bool {
        self.instructions
            .keys()
            .any(|mnemonic| has_word(mnemonic, modifier))
    }

    /// The launches that do the work: those whose kernel uses the TMA, `wgmma` or other blocks of
    /// its cluster, or all if none does. An extra, empty launch thus changes nothing.
    pub fn working(&self) -> impl Iterator<Item = &LaunchGroup> {
        let works = |group: &LaunchGroup| group.has_tma || group.has_wgmma || group.spans_cluster;
        let any = self.launches.iter().any(works);
        self.launches
            .iter()
            .filter(move |group| works(group) == any)
    }
}

/// Launches of one kernel with one shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchGroup {
    /// The kernel and the shape.
    pub facts: LaunchFacts,
    /// Whether the kernel has TMA instructions.
    pub has_tma: bool,
    /// Whether it has a `wgmma`.
    pub has_wgmma: bool,
    /// Whether it multicasts, or takes the address of another block's shared memory.
    pub spans_cluster: bool,
    /// About how much of each thread's stack holds spilled registers.
    pub spilled_bytes: u64,
    /// The line of the first launch.
    pub place: Option<Place>,
}

/// The replays of a plan that ran to its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The GPU's name; `None` for the simulator.
    pub device: Option<String>,
    /// How many replays were checked.
    pub replays: u32,
    /// How many of them were wrong.
    pub wrong: u32,
    /// What was wrong with the first of those.
    pub flaw: Option<String>,
    /// Their times, if they were timed.
    pub timing: Option<Timing>,
    /// Replays with one thing changed.
    pub probes: Vec<(Probe, Result<Probed, Problem>)>,
    /// How each buffer's bytes travelled, if the simulator was asked.
    pub traffic: Option<Result<Vec<Traffic>, Problem>>,
    /// What it then saw cross between blocks' shared memory.
    pub crossing: Crossing,
}

impl Run {
    /// The output of a probe that a check asked for.
    pub fn probed(&self, probe: Probe) -> Result<&Probed, Problem> {
        let absent = || Problem::grader("The replay was not made. Grade again.");
        self.probe(probe)
            .ok_or_else(absent)?
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The result of `probe`, if it was made.
    pub fn probe(&self, probe: Probe) -> Option<&Result<Probed, Problem>> {
        self.probes
            .iter()
            .find(|(made, _)| *made == probe)
            .map(|(_, result)| result)
    }
}

/// Times on the card, in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    /// Each replay of the plan.
    pub plan: Vec<f64>,
    /// The control copies, which followed the first few and every slow one.
    pub control: Vec<f64>,
}

/// A replay with one thing changed, which shows how an output was reached. Buffers are named by their index in the rubric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Probe {
    /// The buffer moves, its maps follow, and raw pointers are left pointing at a decoy.
    Decoy(usize),
    /// The buffer's maps shrink to one element, so that nearly nothing passes through them. Maps
    /// with the swizzle, if one is given, are spared.
    Shrink(usize, Option<Swizzle>),
    /// No map swizzles.
    SwizzleOff,
    /// Every `wgmma` has the other sign, and so must the output.
    NegateWgmma,
    /// A `wgmma` traps unless one of its descriptors names this swizzle.
    TrapWgmmaWithout(Swizzle),
    /// On the simulator, only zeros cross between blocks' shared memory.
    ZeroRemote,
    /// On the simulator, the bytes of a multicast arrive spoiled.
    SpoilMulticast {
        /// A multicast to fewer blocks than this is spared.
        min_blocks: u32,
        /// The one rank whose copy is spoiled, instead of all.
        rank: Option<u32>,
    },
}

impl Probe {
    /// Whether it needs the kernel compiled again.
    pub(crate) fn changes_code(self) -> bool {
        matches!(self, Self::NegateWgmma | Self::TrapWgmmaWithout(_))
    }

    /// Whether no card can make it.
    pub(crate) fn needs_simulator(self) -> bool {
        matches!(self, Self::ZeroRemote | Self::SpoilMulticast { .. })
    }
}

/// The output of a probe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probed {
    /// The share of it that was right, from 0 to 1: of its elements, or for [`Probe::ZeroRemote`] of
    /// their magnitude.
    pub right: f64,
    /// What crossed between blocks' shared memory, if the simulator counted it.
    pub crossing: Crossing,
    /// For each of its 16-byte chunks, the chunk of the input that it holds, if it is a permutation.
    pub chunks: Option<Vec<usize>>,
    /// A hash of its first bytes. Every case of a part is probed with the same input.
    pub fingerprint: String,
}

/// The data that passed between blocks' shared memory in one replay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crossing {
    /// How much there was.
    pub bytes: u64,
    /// The clusters of the launches that read the inputs. A block in no cluster counts as one.
    pub readers: u64,
}

/// Shares of one buffer's bytes, each from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    /// Read by the TMA.
    pub tma_loaded: f64,
    /// Read by ordinary loads.
    pub loaded: f64,
    /// Last written by a TMA store.
    pub tma_stored: f64,
    /// Last written by a TMA reduce.
    pub tma_reduced: f64,
}
