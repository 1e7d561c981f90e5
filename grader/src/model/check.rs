//! What a kind of check is: what it may look at, what it may ask for, and what it answers.
//!
//! The kinds themselves are in `checks/`, one to a file.

use std::any::Any;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::time::Duration;

use warpgrade_reference::workload::Workload;

use super::alteration::Alteration;
use super::evidence::{Cause, Evidence, PlanSummary, Probe, Problem, Run, Timing};
use super::following::Followed;
use super::points::Points;
use super::report::{Facts, Finding, Scale};
use super::rubric::{Check, Device, Part};

/// One kind of check, with the values that a rubric gave its keys.
pub trait Kind: Any + Debug + Send + Sync + RefUnwindSafe {
    /// Decides the check, as a pure function of the evidence. Gates are weighed afterwards.
    fn verdict(&self, subject: &Subject<'_>, notes: &mut Notes) -> Verdict;

    /// What else it needs to know of a case. It is asked again whenever more is known.
    fn wants(&self, _so_far: &CaseSoFar<'_>) -> Vec<Want> {
        Vec::new()
    }

    /// The changes under which a case with a right output is to be simulated.
    fn alterations(&self, _part: &Part, _case: usize, _plan: &PlanSummary) -> Vec<Alteration> {
        Vec::new()
    }

    /// How its keys change what it wants. A stored result is found by this text, so a released
    /// kind must keep it to the letter. Thresholds stay out: they only change the verdict.
    fn evidence_key(&self) -> Option<String> {
        None
    }

    /// Whether it is about the shape of the launches that do the work. A warm-up, or a tail that is
    /// launched apart, then does not fail it.
    fn is_about_launch_shapes(&self) -> bool {
        false
    }

    /// Whether stored evidence, which was gathered under other thresholds, is too little for it.
    fn lacks_evidence(&self, _subject: &Subject<'_>) -> bool {
        false
    }

    /// Whether this finding is reason enough for it to fail.
    fn is_failed_by(&self, _finding: &Finding) -> bool {
        false
    }

    /// What to try when it fails, if the evidence says more than the rubric's hint can.
    fn advice(&self, _subject: &Subject<'_>) -> Option<String> {
        None
    }

    /// Whether it can be asked only of a part that compiled and launched.
    fn needs_launch(&self) -> bool {
        true
    }

    /// The cases whose output it checks, if it is a check on the output.
    fn output_cases(&self) -> Option<Cases> {
        None
    }

    /// The speed that earns all its points, if it is a check on speed.
    fn speed(&self) -> Option<SpeedGoal> {
        None
    }
}

/// All that a check may look at.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub device: &'a Device,
    pub part: &'a Part,
    pub check: &'a Check,
    pub evidence: &'a Evidence,
}

/// What checks add to a part's report beside their verdicts.
#[derive(Default)]
pub struct Notes {
    pub findings: Vec<Finding>,
    pub facts: Facts,
}

/// A case whose evidence is still being gathered.
#[derive(Clone, Copy)]
pub struct CaseSoFar<'a> {
    pub device: &'a Device,
    pub part: &'a Part,
    /// The case's index in the part.
    pub case: usize,
    pub plan: &'a PlanSummary,
    pub run: &'a Run,
    /// What the simulator has followed so far; `None` if the evidence has no room for that.
    pub followed: Option<&'a Followed>,
    /// The times of the staff's solution in this case, if it has been timed.
    pub solution: Option<&'a Timing>,
    /// How often its times have been thrown away and taken again.
    pub retimings: usize,
}

impl<'a> CaseSoFar<'a> {
    /// Its buffers and reference kernel.
    pub fn workload(&self) -> &'a Workload {
        &self.part.cases[self.case].workload
    }
}

/// Evidence that a check asks for. `grading/gather/` fetches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    /// This many checked replays on a card, each of them timed. The check is then asked again, and may want more.
    TimedReplays(u32),
    /// A control copy after each timed replay that takes this long, and so might miss a threshold.
    ControlAfter(Duration),
    /// New times in place of the old, after this pause.
    Retiming(Duration),
    /// This many times in all.
    Times(usize),
    /// A replay with one thing changed.
    Probe(Probe),
    /// The simulator's count of bytes, and its hazards.
    Simulation,
    /// Which launches move next to none of the data.
    MinorLaunches,
    /// In any simulation, a count of the clusters that read the inputs.
    ReaderCount,
    /// Where the output's bytes came from, as far as the input at this index is concerned.
    Origins(usize),
    /// What a typical block does.
    Work,
    /// How long the plan would take on the rubric's card, and why.
    Prediction,
}

impl Want {
    pub fn probe(self) -> Option<Probe> {
        match self {
            Self::Probe(probe) => Some(probe),
            _ => None,
        }
    }
}

/// The cases of a part that a check is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cases {
    All,
    /// The case at this index.
    One(usize),
}

impl Cases {
    pub fn cover(self, case: usize) -> bool {
        self == Self::All || self == Self::One(case)
    }

    /// The index, if it is one case.
    pub fn one(self) -> Option<usize> {
        match self {
            Self::All => None,
            Self::One(case) => Some(case),
        }
    }
}

/// The speed that earns all of a check's points.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpeedGoal {
    /// The case that is timed.
    pub case: usize,
    pub scale: Scale,
    pub threshold: f64,
}

/// What a check comes to by itself, before its gates are looked at.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// It holds, as this says.
    Holds(String),
    /// It does not hold, or cannot be decided; the problem's cause says which.
    Missed(Problem),
    /// It does not hold, and earns this much all the same.
    Partly(Points, String),
    /// It cannot be asked of this part: there is no launch, or the output is wrong.
    NotApplicable,
}

impl Verdict {
    /// It does not hold, through the team's fault.
    pub fn fails(message: impl Into<String>) -> Self {
        Self::Missed(Problem::team(message))
    }

    /// Whose doing it is that the check does not hold.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Missed(problem) => Some(problem.cause),
            Self::Partly(..) => Some(Cause::Team),
            Self::Holds(_) | Self::NotApplicable => None,
        }
    }

    /// The verdict over several cases: a failure, else a doubt, else a pass.
    pub fn worst(verdicts: impl IntoIterator<Item = Self>) -> Self {
        let rank = |verdict: &Self| match (verdict.cause(), verdict) {
            (Some(Cause::Team), _) => 0,
            (Some(Cause::Grader), _) => 1,
            (Some(Cause::Limit), _) => 2,
            (None, Self::Holds(_)) => 3,
            (None, _) => 4,
        };
        let worst = verdicts.into_iter().min_by_key(rank);
        worst.unwrap_or(Self::NotApplicable)
    }
}
