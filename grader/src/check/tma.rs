//! `uses-tma`: whether a right output was reached through the TMA.
//!
//! Three kinds of proof are tried, the cheapest first: the kernels' instructions, replays with the
//! maps changed, and the simulator's count of bytes.

use warpgrade_reference::workload::Workload;

use super::{Judge, Verdict};
use crate::build::Route;
use crate::evidence::{PlanSummary, Probe, Run, Setback, Traffic};
use crate::rubric::Transfer;

/// The share of a buffer that must go through the TMA. The rest allows for a hand-copied tail.
pub(super) const ENOUGH: f64 = 0.99;

/// With its maps shrunk, no more than this share of an output can still be right.
pub(super) const STARVED: f64 = 0.5;

/// The question about one buffer in one case.
struct Question<'a> {
    transfer: Transfer,
    buffer: usize,
    name: &'a str,
    plan: &'a PlanSummary,
}

/// An answer, with the reason if it is no.
type Answer = Option<Result<(), String>>;

fn questions<'a>(
    workload: &'a Workload,
    transfers: &'a [(Transfer, usize)],
    plan: &'a PlanSummary,
) -> impl Iterator<Item = Question<'a>> {
    transfers.iter().map(move |&(transfer, buffer)| Question {
        transfer,
        buffer,
        name: &workload.buffers()[buffer].name,
        plan,
    })
}

pub(super) fn wanted_probes(
    workload: &Workload,
    transfers: &[(Transfer, usize)],
    plan: &PlanSummary,
    run: &Run,
) -> Vec<Probe> {
    let open =
        questions(workload, transfers, plan).filter(|question| question.answer(run).is_none());
    open.flat_map(|question| {
        [
            Probe::Decoy(question.buffer),
            Probe::Shrink(question.buffer, None),
        ]
    })
    .collect()
}

/// Whether what is known so far leaves the check undecided.
pub(super) fn is_open(
    workload: &Workload,
    transfers: &[(Transfer, usize)],
    plan: &PlanSummary,
    run: &Run,
) -> bool {
    let answers: Vec<_> = questions(workload, transfers, plan)
        .map(|question| question.answer(run))
        .collect();
    answers.contains(&None) && !answers.iter().any(|answer| matches!(answer, Some(Err(_))))
}

impl Judge<'_> {
    pub(super) fn uses_tma(&self, transfers: &[(Transfer, usize)]) -> Verdict {
        Verdict::worst(self.evidence.cases.iter().enumerate().flat_map(|(index, case)| {
            questions(&self.part.cases[index].workload, transfers, &case.plan).map(move |question| {
                let verdict = self.given_right(index, |run| match question.answer(run) {
                    Some(Ok(())) => Verdict::Holds("The data goes through the TMA.".into()),
                    Some(Err(reason)) => Verdict::fails(reason),
                    None => Verdict::Missed(Setback::limit(format!(
                        "The kernel reaches {} both through the TMA and in other ways, and the grader cannot tell which does the work. Ask staff to read it.",
                        question.name
                    ))),
                });
                // What the plan rules out is ruled out with no run at all.
                match (verdict, question.ruled_out()) {
                    (Verdict::Missed(_), Some(reason)) => Verdict::fails(reason),
                    (verdict, _) => verdict,
                }
            })
        }))
    }
}

impl Question<'_> {
    fn answer(&self, run: &Run) -> Answer {
        let traffic = run
            .traffic
            .as_ref()
            .and_then(|traffic| traffic.as_ref().ok()?.get(self.buffer));
        let by_instructions = self
            .ruled_out()
            .map(Err)
            .or((!self.has_other_route()).then_some(Ok(())));
        by_instructions
            .or_else(|| self.by_count(traffic?))
            .or_else(|| self.by_probes(run))
    }

    /// A reduce into a cleared buffer is a store by the TMA too.
    fn accepted(&self) -> &'static [Transfer] {
        match self.transfer {
            Transfer::Load => &[Transfer::Load],
            Transfer::Store => &[Transfer::Store, Transfer::Reduce],
            Transfer::Reduce => &[Transfer::Reduce],
        }
    }

    fn action(&self) -> String {
        let verb = match self.transfer {
            Transfer::Load => "read",
            Transfer::Store => "written",
            Transfer::Reduce => "added to",
        };
        format!("{} must be {verb} by the TMA", self.name)
    }

    fn ruled_out(&self) -> Option<String> {
        let instruction = match self.transfer {
            Transfer::Load => "cp.async.bulk from global memory",
            Transfer::Store => "cp.async.bulk to global memory",
            Transfer::Reduce => "cp.reduce.async.bulk",
        };
        if self.transfer != Transfer::Load && self.plan.copied_into.contains(&self.buffer) {
            Some(format!(
                "{}, but the launcher copies into it with a runtime call such as cudaMemcpy.",
                self.action()
            ))
        } else if !self
            .accepted()
            .iter()
            .any(|&transfer| self.plan.routes.has_tma(transfer))
        {
            Some(format!(
                "{}, but no kernel that is launched has a {instruction}.",
                self.action()
            ))
        } else {
            None
        }
    }

    /// Whether a right output could have come about in any other way.
    fn has_other_route(&self) -> bool {
        let routes = &self.plan.routes;
        match self.transfer {
            Transfer::Load => routes.has(Route::Read) || !self.plan.copied_from.is_empty(),
            Transfer::Store => routes.has(Route::Write),
            Transfer::Reduce => routes.has(Route::Write) || routes.has_tma(Transfer::Store),
        }
    }

    fn by_count(&self, traffic: &Traffic) -> Answer {
        // Bytes that also went another way may have gone through the TMA only for show.
        let (share, also) = match self.transfer {
            Transfer::Load if !self.plan.copied_from.is_empty() => (traffic.tma_loaded, 1.0),
            Transfer::Load => (traffic.tma_loaded, traffic.loaded),
            Transfer::Store => (traffic.tma_stored + traffic.tma_reduced, 0.0),
            Transfer::Reduce => (traffic.tma_reduced, traffic.loaded + traffic.tma_loaded),
        };
        if share < ENOUGH {
            Some(Err(self.too_little(share)))
        } else {
            (also <= 1.0 - ENOUGH).then_some(Ok(()))
        }
    }

    fn by_probes(&self, run: &Run) -> Answer {
        let right = |probe| Some(run.probe(probe)?.as_ref().ok()?.right);
        let decoyed = right(Probe::Decoy(self.buffer))?;
        if decoyed < ENOUGH {
            // The TMA's non-tensor copies take raw pointers, so the decoy misleads them too.
            let has_raw = self
                .accepted()
                .iter()
                .any(|&transfer| self.plan.routes.has(Route::Bulk(transfer)));
            return (!has_raw).then(|| Err(self.too_little(decoyed)));
        }
        // A kernel can dig the address out of a map, and so follow it past the decoy.
        if right(Probe::Shrink(self.buffer, None))? > STARVED {
            return Some(Err(format!(
                "{}, but the output stays right when its tensor maps are emptied.",
                self.action()
            )));
        }
        // A map does not show whether it was stored or reduced through.
        (self.transfer != Transfer::Reduce || !self.plan.routes.has_tma(Transfer::Store))
            .then_some(Ok(()))
    }

    fn too_little(&self, share: f64) -> String {
        format!(
            "{}, but only {:.1}% of it is, and {}% is needed.",
            self.action(),
            (share * 1000.0).floor() / 10.0,
            ENOUGH * 100.0
        )
    }
}
