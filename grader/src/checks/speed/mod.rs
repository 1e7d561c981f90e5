//! `rate`, `bandwidth`, `time` and `relative-speed`: the output is right, and fast enough.
//!
//! 1. [`Speed::wants`] says how many samples to take. A sample is the time of one replay. After
//!    the first few and after every slow one, a plain copy is timed too: the control.
//! 2. [`Measured`] takes the median of each, and holds it against the thresholds if the card can be trusted.
//! 3. [`Credit::earned`] gives the points, which `gates.rs` awards if the part's gates hold.
//!
//! With no card, or after a miss, the simulator's estimate adds words and never points.

mod credit;
mod estimate;
mod measured;

use std::sync::Arc;
use std::time::Duration;

use toml::Spanned;

pub use self::credit::{Credit, tidy};
use self::measured::{FAR_BELOW, FEW_SAMPLES, MANY_SAMPLES, NEAR_SHARE, SAMPLES};
pub use self::measured::{IDLE_SHARE, Measured};
use super::common::{given_right, is_left_out, is_unfinished, right_run};
use crate::model::check::{CaseSoFar, Kind, Notes, SpeedGoal, Subject, Verdict, Want};
use crate::model::evidence::{Problem, Run, Timing};
use crate::model::report::{Estimate, Finding, FindingKind, Scale, Unit};
use crate::model::rubric::{Device, Keys, Mistake, Registration};

inventory::submit!(Registration {
    name: "bandwidth",
    keys: &[
        "min_tb_per_s",
        "case",
        "tolerance",
        "steps",
        "proportional_from"
    ],
    read: |keys| {
        let min = keys.required("min_tb_per_s")?;
        read_rate(keys, &Spanned::new(min.span(), Unit::TbPerS), &min)
    },
});

inventory::submit!(Registration {
    name: "rate",
    keys: &[
        "unit",
        "min",
        "case",
        "tolerance",
        "steps",
        "proportional_from"
    ],
    read: |keys| read_rate(keys, &keys.required("unit")?, &keys.required("min")?),
});

inventory::submit!(Registration {
    name: "time",
    keys: &["max_ms", "case", "tolerance", "steps", "proportional_from"],
    read: |keys| read_time(keys, Scale::Time, "max_ms"),
});

inventory::submit!(Registration {
    name: "relative-speed",
    keys: &["min", "case", "tolerance", "steps", "proportional_from"],
    read: |keys| read_time(keys, Scale::Relative, "min"),
});

/// A miss on a busy card is timed again, after each of these in turn.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(500),
    Duration::from_secs(2),
    Duration::from_secs(5),
];

const MILLISECOND: f64 = 1e-3;

/// What a check on speed asks.
#[derive(Clone, Debug, PartialEq)]
pub struct Speed {
    /// The case that is timed.
    pub case: usize,
    /// A speed is this, divided by a replay's seconds. A relative one has the solution's seconds instead.
    pub work: f64,
    pub credit: Credit,
}

impl Speed {
    /// A check that has a case timed, and asks nothing of it.
    pub fn only_timing(case: usize) -> Self {
        Self {
            case,
            work: MILLISECOND,
            credit: Credit::unconditional(),
        }
    }

    fn is_relative(&self) -> bool {
        self.credit.scale == Scale::Relative
    }

    fn measure<'a>(
        &'a self,
        run: &Run,
        solution: Option<&Timing>,
        device: &'a Device,
    ) -> Option<Measured<'a>> {
        let timing = run.timing.as_ref()?;
        match self.is_relative() {
            true => Measured::beside(timing, solution?, &self.credit, device),
            false => Measured::new(timing, self.work, &self.credit, device),
        }
    }

    /// What was measured of a right output.
    fn measured<'a>(&'a self, subject: &Subject<'a>) -> Option<Measured<'a>> {
        let run = right_run(subject, self.case).ok()?;
        self.measure(run, subject.evidence.solution_in(self.case), subject.device)
    }

    fn estimate(&self, subject: &Subject<'_>) -> Option<Estimate> {
        let median = self.measured(subject).map(Measured::median);
        estimate::for_check(&self.credit, (self.case, self.work), subject, median)
    }

    /// Whether this machine has a solution that the evidence was not timed beside. Where it has
    /// none, the evidence stands.
    fn has_other_solution(&self, subject: &Subject<'_>) -> bool {
        let timed = subject.evidence.solution.as_ref().map(|it| &it.hash);
        let present = subject.part.solution_hash.as_ref();
        self.is_relative() && present.is_some() && present != timed
    }

    /// Why a run on a card has no times of the staff's solution to be held against.
    fn solution_problem(&self, subject: &Subject<'_>) -> Option<Problem> {
        match &subject.evidence.solution {
            _ if !self.is_relative() => None,
            _ if self.has_other_solution(subject) => Some(Problem::limit(
                "It was not timed beside the staff's present solution. Grade it again on a GPU.",
            )),
            Some(solution) => solution.cases.as_ref().err().cloned(),
            None => Some(Problem::limit(
                "This speed is relative to the staff's solution, which is not on this machine. The course's own grading decides it.",
            )),
        }
    }
}

impl Kind for Speed {
    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        let CaseSoFar { device, run, .. } = *so_far;
        if so_far.case != self.case {
            return Vec::new();
        }
        let prediction = matches!(self.credit.scale, Scale::Rate(_)).then_some(Want::Prediction);
        let Some(card) = &run.device else {
            return Vec::from_iter(prediction);
        };
        let Some(measured) = self.measure(run, so_far.solution, device) else {
            return vec![Want::TimedReplays(match run.timing.as_ref() {
                Some(timing) if timing.plan.len() >= FEW_SAMPLES as usize => SAMPLES,
                _ => FEW_SAMPLES,
            })];
        };
        let is_hopeless = measured.replays == FEW_SAMPLES && measured.is_under(FAR_BELOW);
        let mut wants = vec![Want::TimedReplays(if is_hopeless {
            FEW_SAMPLES
        } else {
            SAMPLES
        })];
        if measured.counts_on(card) {
            let is_worth_retiming = measured.is_unfair() && measured.replays <= SAMPLES;
            let pause = PAUSES.get(so_far.retimings).filter(|_| is_worth_retiming);
            wants.extend(pause.copied().map(Want::Retiming));
            wants.extend(measured.near_threshold().map(|_| Want::Times(MANY_SAMPLES)));
            let is_too_slow = measured.median() < self.credit.full() && !measured.is_unfair();
            wants.extend(prediction.filter(|_| is_too_slow));
        }
        // A replay that passes easily has no need of an excuse.
        if measured.replays >= FEW_SAMPLES {
            let seconds = measured.work / (self.credit.full() * (1.0 + NEAR_SHARE));
            let slowest = Duration::try_from_secs_f64(seconds);
            wants.push(Want::ControlAfter(slowest.unwrap_or_default()));
        }
        wants
    }

    fn verdict(&self, subject: &Subject<'_>, notes: &mut Notes) -> Verdict {
        let Subject { device, check, .. } = *subject;
        let estimate = self.estimate(subject);
        let without_card = || {
            let words = estimate::without_card(&self.credit, device, estimate.as_ref());
            Verdict::Missed(Problem::limit(words))
        };
        let is_only_estimated = estimate.is_some() && is_unfinished(subject, self.case);
        if is_only_estimated || is_left_out(subject, self.case) {
            notes.facts.estimates.extend(estimate.clone());
            return without_card();
        }
        given_right(subject, self.case, |run| {
            notes.facts.estimates.extend(estimate.clone());
            let Some(card) = &run.device else {
                return without_card();
            };
            if let Some(problem) = self.solution_problem(subject) {
                return Verdict::Missed(problem);
            }
            let Some(measured) = self.measured(subject) else {
                return without_card();
            };
            if let Some(threshold) = measured
                .near_threshold()
                .filter(|_| measured.counts_on(card))
            {
                let message = format!(
                    "{0:.4} {1}, the median of {2} replays, is within 2% of {3} {1}.",
                    self.credit.scale.figure(measured.median()),
                    self.credit.scale,
                    measured.replays,
                    self.credit.figure(threshold)
                );
                notes
                    .findings
                    .push(Finding::new(FindingKind::NearThreshold, message).for_staff());
            }
            measured.add_to(&mut notes.facts, &check.id);
            let cause = (estimate.as_ref()).map(|it| format!(" The likely cause: {}.", it.limit));
            measured.verdict(card, check.points, &cause.unwrap_or_default())
        })
    }

    fn advice(&self, subject: &Subject<'_>) -> Option<String> {
        self.estimate(subject)?.advice
    }

    fn lacks_evidence(&self, subject: &Subject<'_>) -> bool {
        let run = right_run(subject, self.case).ok();
        run.and_then(|run| run.device.as_ref()).is_some_and(|card| {
            let is_short =
                |it: Measured<'_>| it.counts_on(card) && it.replays < it.samples_needed();
            self.has_other_solution(subject) || self.measured(subject).is_some_and(is_short)
        })
    }

    fn evidence_key(&self) -> Option<String> {
        let beside = if self.is_relative() {
            " beside the solution"
        } else {
            ""
        };
        Some(format!("timed {}{beside}", self.case))
    }

    fn speed(&self) -> Option<SpeedGoal> {
        let Self { case, credit, .. } = self;
        Some(SpeedGoal {
            case: *case,
            scale: credit.scale,
            threshold: credit.scale.figure(credit.figure(credit.full())),
        })
    }
}

/// `min` is the speed that earns all the points.
fn read_rate(
    keys: &Keys<'_>,
    unit: &Spanned<Unit>,
    min: &Spanned<f64>,
) -> Result<Arc<dyn Kind>, Mistake> {
    let case = keys.one_case()?;
    let workload = &keys.cases[case].workload;
    let work = match unit.get_ref() {
        Unit::TbPerS => workload.bytes_moved() as f64 / 1e12,
        Unit::GitemsPerS => workload.first_input().elements() as f64 / 1e9,
        Unit::TflopPerS => {
            let problem = "this part's kernel does no floating-point arithmetic. Use \"TB/s\" or \"Gitems/s\".";
            workload.flops().ok_or_else(|| Mistake::at(unit, problem))? / 1e12
        }
    };
    let most = if *unit.get_ref() == Unit::TbPerS {
        100.0
    } else {
        1e6
    };
    let credit = Credit::read(keys, Scale::Rate(*unit.get_ref()), min, 0.0..=most)?;
    Ok(Arc::new(Speed { case, work, credit }))
}

/// `key` has the figure that earns all the points.
fn read_time(keys: &Keys<'_>, scale: Scale, key: &str) -> Result<Arc<dyn Kind>, Mistake> {
    Ok(Arc::new(Speed {
        case: keys.one_case()?,
        work: MILLISECOND,
        credit: Credit::read(keys, scale, &keys.required(key)?, 0.001..=1e6)?,
    }))
}

#[cfg(test)]
mod tests;
