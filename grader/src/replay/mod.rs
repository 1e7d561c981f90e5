//! Replaying a launch plan on a backend: a GPU, or the simulator.
//!
//! This stage makes the replays that it is asked for. `grading/gather/` decides which.

mod compare;
pub mod gpu;
mod in_bulk;
mod layout;
mod outputs;
mod partial;
mod picture;
mod rewrite;
mod sim;

use std::num::NonZeroUsize;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use warpgrade_reference::data::derive_seed;
use warpgrade_reference::matmul::Cause;
use warpgrade_reference::mismatch::{Mismatch, Tally};
use warpgrade_reference::workload::Workload;

pub use self::partial::{OnGpu, OnSimulator};
pub use self::sim::{LiveSimulator, Simulator, decode};
use crate::model::answer::{self, References};
use crate::model::evidence::{Crossing, Probe, Problem};
use crate::model::heap::HeapCall;
use crate::model::image::Image;
use crate::model::plan::Plan;
use crate::model::report::Place;
use crate::model::rubric::{Part, Rubric};
use crate::model::sources::Sources;
use crate::os::process::Output;

/// The index of an input that no replay gets.
pub const SPARE_INPUT: u64 = u64::MAX;

/// Something that can replay the plan of one [`Job`].
pub trait Backend {
    /// The GPU's name. The simulator has none.
    fn device(&self) -> Option<&str>;

    /// Fills the inputs, runs the plan, and holds the output against the reference.
    fn replay(&mut self, request: ReplayRequest) -> Result<Replay, Problem>;

    /// The same, where the `later` replays will be asked for next and in that order, unless one fails.
    /// A backend may go straight on to them.
    fn replay_before(
        &mut self,
        request: ReplayRequest,
        _later: &[ReplayRequest],
    ) -> Result<Replay, Problem> {
        self.replay(request)
    }

    /// What the kernels have printed.
    fn take_output(&mut self) -> Output;

    /// Lets other graders have the hardware until the next replay.
    fn step_aside(&mut self) {}
}

/// One case of a recorded part, ready to replay.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub rubric: &'a Rubric,
    pub part: &'a Part,
    /// The case's index in the part.
    pub case: usize,
    /// The submission, for naming its lines.
    pub sources: &'a Sources,
    /// The part's device code.
    pub image: &'a Image,
    /// What the launcher asked for.
    pub plan: &'a Plan,
    /// What it did with memory of its own. Without this, no hazard is found there.
    pub heap: &'a [HeapCall],
    /// Where it asked for the first of its steps, if it made any streams.
    pub step_places: &'a [Option<Place>],
    /// The step at which the launcher's second call begins, if the plan holds two. The buffers are
    /// then filled afresh, other memory stays, and only the second call is timed.
    pub second_call: Option<usize>,
    /// The seed of the part's inputs.
    pub seed: u64,
    /// How many cores the simulator may use.
    pub threads: NonZeroUsize,
    /// Whether checks may ask the simulator to follow an unaltered run, in place of altered replays.
    pub follows_bytes: bool,
    /// What gives the examples of a case that the host judges.
    pub references: Option<&'a dyn References>,
}

impl Job<'_> {
    pub fn workload(&self) -> &Workload {
        &self.part.cases[self.case].workload
    }

    /// The replay with the `index`-th input, untimed and unchanged.
    pub fn request(&self, index: u64) -> ReplayRequest {
        let takes_turns = self.part.cases[self.case].answer.is_some() && index != SPARE_INPUT;
        let index = if takes_turns {
            index % answer::INPUTS
        } else {
            index
        };
        ReplayRequest {
            seed: derive_seed(self.seed, index),
            probe: None,
            control: None,
        }
    }
}

/// One replay to make.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplayRequest {
    pub seed: u64,
    pub probe: Option<Probe>,
    /// Given if this replay is timed.
    pub control: Option<Control>,
}

/// The plain copy that shows whether the card was busy during a timed replay.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Control {
    pub bytes: u64,
    /// It is made only after a plan that took at least this long.
    pub after: Duration,
}

impl ReplayRequest {
    /// For the first of two calls: another input, and no timing.
    fn for_first_call(self) -> Self {
        Self {
            seed: derive_seed(self.seed, u64::MAX),
            control: None,
            ..self
        }
    }
}

/// What one replay left behind.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Replay {
    /// The output against the reference.
    pub tally: Tally,
    /// The output's bytes in [`Tally::window`]. A GPU leaves them out of a large, unaltered replay that is right.
    #[serde(with = "in_bulk")]
    pub window: Vec<u8>,
    /// What they should be, if the backend has computed the reference itself.
    pub expected: Option<Vec<u8>>,
    /// The first memory that changed and should not have, described.
    pub damage: Option<String>,
    /// Seconds for the plan, if it was timed.
    pub seconds: Option<f64>,
    /// Seconds for the control copy, if one was made.
    pub control_seconds: Option<f64>,
    /// What the simulator saw cross between blocks' shared memory.
    pub crossing: Crossing,
    /// For [`Probe::ZeroRemote`], the share of the output's magnitude that is right.
    pub magnitude_right: Option<f64>,
    /// What the simulator made of the wrong elements of a product.
    #[serde(skip)]
    pub cause: Option<Cause>,
    /// What the host has against the outputs, if it judges them. The tally then has only a count.
    #[serde(skip)]
    pub mismatch: Option<Mismatch>,
    /// Each of those outputs that could be found, if one is wrong and the reference has no judge.
    #[serde(skip)]
    pub found: Vec<Option<Vec<u8>>>,
}
