//! Simulating a case with a technique taken away from its kernels.

use std::cell::OnceCell;

use super::read_back::Launcher;
use crate::model::alteration::Alteration;
use crate::model::evidence::{Cause, Evidence, Problem};
use crate::recorder::Recorded;
use crate::replay::{Backend, Job, OnSimulator, ReplayRequest, Simulator};

/// Adds what the checks want of the case that has just been replayed, if its output was right.
pub fn add(launcher: &Launcher<'_>, recorded: &Recorded, evidence: &mut Evidence) {
    let Job { part, case, .. } = launcher.job;
    let Some((plan, Ok(run))) = evidence.cases.get(case).map(|it| (&it.plan, &it.run)) else {
        return;
    };
    let checks = part.checks.iter().filter(|_| run.wrong == 0);
    let wanted = checks.flat_map(|check| check.kind.alterations(part, case, plan));
    let (is_on_gpu, control) = (run.device.is_some(), OnceCell::new());
    // An output that is wrong here anyway would seem to depend on whatever is taken away.
    let unaltered = || match is_on_gpu.then(|| wrong_share(launcher, recorded, None)) {
        None | Some(Ok(0.0)) => Ok(()),
        Some(Ok(_)) => Err(Problem::limit(
            "On the simulator the output is wrong. Run with --backend sim to see why.",
        )),
        Some(Err(problem)) => Err(problem),
    };
    for alteration in wanted {
        let altered = || match wrong_share(launcher, recorded, Some(&alteration)) {
            // Without their indices or counts, kernels may fault or never end.
            Err(problem) if problem.cause != Cause::Grader => Ok(1.0),
            share => share,
        };
        let known = &mut evidence.followed.entry(case).or_default().altered;
        (known.entry(alteration.to_string())).or_insert_with(|| {
            control
                .get_or_init(unaltered)
                .clone()
                .and_then(|()| altered())
        });
    }
}

/// What the launcher returns or launches may follow from what it reads, so one that reads runs again.
fn wrong_share(
    launcher: &Launcher<'_>,
    recorded: &Recorded,
    alteration: Option<&Alteration>,
) -> Result<f64, Problem> {
    let image = alteration.map(|it| it.applied_to(launcher.job.image));
    let job = Job {
        image: image.as_deref().unwrap_or(launcher.job.image),
        ..launcher.job
    };
    let request = ReplayRequest {
        probe: alteration.and_then(Alteration::probe),
        ..job.request(0)
    };
    let again = recorded.has_read.then(|| {
        let program = OnceCell::new();
        let mut device = OnSimulator::new(job, request, &program);
        launcher.recorder.record(launcher.calls, Some(&mut device))
    });
    let recorded = again.as_ref().unwrap_or(recorded);
    let job = Job {
        plan: &recorded.recording.as_ref().map_err(Clone::clone)?.plan,
        second_call: recorded.second_call,
        ..job
    };
    job.wrong_share(request, &Simulator::unjudged(job).replay(request)?)
}
