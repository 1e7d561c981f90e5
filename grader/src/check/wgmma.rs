//! `uses-wgmma` and `wgmma-swizzle`, each proved by a replay with every `wgmma` changed.

use warpgrade_reference::swizzle::Swizzle;

use super::tma::ENOUGH;
use super::{Judge, Verdict, percent};
use crate::evidence::{Cause, PlanSummary, Probe, Run, Setback};
use crate::rubric::{Part, Rule};

/// The replay with changed code that `rule` needs of `plan` on a card.
pub(super) fn code_probe(rule: &Rule, plan: &PlanSummary) -> Option<Probe> {
    match *rule {
        _ if !plan.has_modifier("mma_async") => None,
        Rule::UsesWgmma => Some(Probe::NegateWgmma),
        Rule::WgmmaSwizzle { swizzle } => Some(Probe::TrapWgmmaWithout(swizzle)),
        _ => None,
    }
}

/// Those that `part` needs of any of these plans, so that they can be built before a card is taken.
pub fn code_probes<'a>(
    part: &Part,
    plans: impl Iterator<Item = &'a PlanSummary> + Clone,
) -> Vec<Probe> {
    let wanted = |rule| plans.clone().find_map(|plan| code_probe(rule, plan));
    part.checks
        .iter()
        .filter_map(|check| wanted(&check.rule))
        .collect()
}

impl Judge<'_> {
    /// `decide` on each right output that a card gave.
    fn with_wgmma(&self, decide: impl Fn(&Run) -> Result<Verdict, Setback>) -> Verdict {
        self.over_cases(None, |index, case| {
            let ruled_out = (!case.plan.has_modifier("mma_async"))
                .then(|| "No kernel that is launched has a wgmma.mma_async.".into());
            self.proof(index, ruled_out, |run| match run.device {
                Some(_) => decide(run),
                // The simulator stops at the first wgmma, so a kernel that it ran to the end met none.
                None => Ok(Verdict::fails(
                    "The kernel has a wgmma.mma_async, but no thread reaches it.",
                )),
            })
        })
    }

    pub(super) fn uses_wgmma(&self) -> Verdict {
        self.with_wgmma(|run| {
            let share = run.probed(Probe::NegateWgmma)?.right;
            Ok(if share >= ENOUGH {
                Verdict::Holds("The products are made by wgmma.".into())
            } else {
                Verdict::fails(format!(
                    "Some or all of the products are not made by wgmma: with the sign of every wgmma flipped, only {} of the output flips with it, and {} must.",
                    percent(share),
                    percent(ENOUGH)
                ))
            })
        })
    }

    pub(super) fn wgmma_swizzle(&self, swizzle: Swizzle) -> Verdict {
        let probe = Probe::TrapWgmmaWithout(swizzle);
        self.with_wgmma(|run| match run.probe(probe) {
            Some(Err(setback)) if setback.cause == Cause::Team => Ok(Verdict::fails(format!(
                "A wgmma runs with no descriptor that names {swizzle}."
            ))),
            _ => run
                .probed(probe)
                .map(|_| Verdict::Holds(format!("Each wgmma reads a tile with {swizzle}."))),
        })
    }
}
