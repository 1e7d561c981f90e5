//! What the checks will want of a case if a GPU finds its output right. The simulator's share of that
//! is fetched before the GPU is taken, which would otherwise stand idle meanwhile.

use super::{Gatherer, Probes};
use crate::checks;
use crate::model::check::{CaseSoFar, Want};
use crate::model::evidence::{Cause, PlanSummary, Probe, Problem, Run};
use crate::model::following::Followed;
use crate::model::rubric::{Device, Part};
use crate::replay::Job;

/// What the simulator has followed already.
#[derive(Debug, Default)]
pub struct Foreseen {
    wants: Vec<Want>,
    followed: Followed,
}

impl Foreseen {
    pub fn new(job: Job<'_>, plan: &PlanSummary) -> Self {
        let run = right_run(&job.rubric.device);
        let mut gatherer = Gatherer::new(job, plan, None, Ahead::NOTHING);
        let mut wants = super::wants(job, plan, &run, Some(&gatherer.followed), None, 0);
        wants.retain(|&want| {
            matches!(want, Want::Origins(_) | Want::Work | Want::MinorLaunches)
                && gatherer.round(want).is_some()
                && gatherer.fetch(want).is_ok()
        });
        Self {
            wants,
            followed: gatherer.followed,
        }
    }
}

/// All that was fetched ahead for one case.
#[derive(Clone, Copy)]
pub struct Ahead<'a> {
    pub probes: &'a Probes,
    pub foreseen: Option<&'a Foreseen>,
}

impl<'a> Ahead<'a> {
    pub const NOTHING: Self = Self {
        probes: &Vec::new(),
        foreseen: None,
    };

    /// What holds the answer to `want`, if that was foreseen.
    pub(super) fn followed(self, want: Want) -> Option<&'a Followed> {
        let foreseen = self.foreseen.filter(|it| it.wants.contains(&want))?;
        Some(&foreseen.followed)
    }
}

/// Whether a GPU would time this case.
pub fn is_timed(device: &Device, part: &Part, case: usize) -> bool {
    let wants = wants_on_gpu(device, part, case, &PlanSummary::default());
    wants
        .iter()
        .any(|want| matches!(want, Want::TimedReplays(_)))
}

/// The probes that the checks will want of a case if a GPU finds its output right.
pub fn probes_on_gpu(device: &Device, part: &Part, case: usize, plan: &PlanSummary) -> Vec<Probe> {
    let wants = wants_on_gpu(device, part, case, plan);
    wants.into_iter().filter_map(Want::probe).collect()
}

fn right_run(device: &Device) -> Run {
    Run {
        device: Some(device.name.clone()),
        ..Run::default()
    }
}

fn wants_on_gpu(device: &Device, part: &Part, case: usize, plan: &PlanSummary) -> Vec<Want> {
    let run = &right_run(device);
    checks::wants(&CaseSoFar {
        device,
        part,
        case,
        plan,
        run,
        followed: None,
        solution: None,
        retimings: 0,
    })
}

/// Makes those that only the simulator can make. They can take seconds, which a GPU would otherwise
/// spend waiting.
pub fn probe_ahead(job: Job<'_>, plan: &PlanSummary) -> Probes {
    let mut probes = probes_on_gpu(&job.rubric.device, job.part, job.case, plan);
    probes.retain(|probe| probe.needs_simulator());
    if probes.is_empty() {
        return Vec::new();
    }
    let mut gatherer = Gatherer::new(job, plan, None, Ahead::NOTHING);
    // An output that is wrong here anyway would seem to depend on whatever is tampered with.
    let control = match gatherer.check(job.request(0), &[]) {
        Ok(replay) if !replay.is_right() => Err(Problem::limit(
            "On the simulator the output is wrong, so the kernel has a race. Run with --backend sim to see it.",
        )),
        Err(problem) if problem.cause == Cause::Team => Err(Problem {
            cause: Cause::Limit,
            ..problem
        }),
        other => other.map(drop),
    };
    let mut make = |probe| {
        control
            .clone()
            .and_then(|()| job.probe(&mut gatherer.simulator, probe))
    };
    probes
        .into_iter()
        .map(|probe| (probe, make(probe)))
        .collect()
}
