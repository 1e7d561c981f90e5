//! What a launcher can ask of the device while it is being recorded.

use std::ops::Range;

use super::evidence::Problem;
use super::plan::Plan;

/// Which call of the launcher is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// The only one.
    Only,
    /// The first of two, which has an input of its own.
    First,
    /// The second, which begins at this step of the plan.
    Second(usize),
}

/// A point in a launcher's run.
#[derive(Clone, Copy, Debug)]
pub struct Moment<'a> {
    /// All that the launcher has asked for, which may go on past this point.
    pub plan: &'a Plan,
    /// How many of those steps had been asked for.
    pub steps: usize,
    pub turn: Turn,
}

impl Moment<'_> {
    /// The plan up to here.
    pub fn plan_so_far(&self) -> Plan {
        let mut plan = self.plan.clone();
        plan.steps.truncate(self.steps);
        plan
    }

    /// Equal for moments at which the device holds the same.
    pub fn state(&self) -> State {
        let mut steps = self.plan.steps.iter().take(self.steps);
        let last_work = steps.rposition(|step| !step.action.is_sync());
        State(last_work, self.plan.heap_bytes, self.turn)
    }
}

/// See [`Moment::state`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State(Option<usize>, u64, Turn);

impl State {
    /// Whether the work at this step of the plan was still to come.
    pub fn is_before(self, step: usize) -> bool {
        self.0.is_none_or(|last| last < step)
    }
}

/// Something that runs a plan so far, and looks at what it left.
pub trait Readings {
    /// What these recorded addresses hold.
    fn read(&mut self, moment: Moment<'_>, addresses: Range<u64>) -> Result<Vec<u8>, Problem>;

    /// The seconds between two of the plan's events, if they can be measured.
    fn elapsed(&mut self, moment: Moment<'_>, events: [usize; 2]) -> Result<Option<f64>, Problem>;
}
