//! `uses-tma`: whether a right output was reached through the TMA.
//!
//! Three kinds of proof are tried, the cheapest first: the kernels' instructions, replays with the
//! maps changed, and the simulator's count of bytes.

use std::sync::Arc;

use warpgrade_reference::workload::Workload;

use super::common::{ENOUGH, STARVED, given_right};
use crate::model::check::{CaseSoFar, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::{PlanSummary, Probe, Problem, Run, Traffic};
use crate::model::routes::Route;
use crate::model::rubric::{Keys, Mistake, Registration, Transfer, position};

inventory::submit!(Registration {
    name: "uses-tma",
    keys: &["loads", "stores", "reduces"],
    read,
});

#[derive(Debug)]
pub struct UsesTma {
    /// What the TMA must do, each with the index of its buffer.
    pub transfers: Vec<(Transfer, usize)>,
}

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    let workload = keys.workload();
    let output = &[workload.output()][..];
    let mut transfers = Vec::new();
    for (transfer, key, role, indices) in [
        (Transfer::Load, "loads", "input", workload.inputs()),
        (Transfer::Store, "stores", "output", output),
        (Transfer::Reduce, "reduces", "output", output),
    ] {
        let choices = indices
            .iter()
            .map(|&index| workload.buffers()[index].name.as_str());
        for name in keys.names(key)? {
            transfers.push((transfer, indices[position(role, &name, choices.clone())?]));
        }
    }
    if transfers.is_empty() {
        return Err(keys.needs("a buffer in `loads`, `stores` or `reduces`"));
    }
    Ok(Arc::new(UsesTma { transfers }))
}

impl Kind for UsesTma {
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        let cases = subject
            .evidence
            .cases
            .iter()
            .zip(&subject.part.cases)
            .enumerate();
        Verdict::worst(cases.flat_map(|(index, (evidence, case))| {
            let questions = self.questions(&case.workload, &evidence.plan);
            questions.map(move |question| question.verdict(subject, index))
        }))
    }

    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        let (mut wants, mut has_failed) = (Vec::new(), false);
        for question in self.questions(so_far.workload(), so_far.plan) {
            let probes = [
                Probe::Decoy(question.buffer),
                Probe::Shrink(question.buffer, None),
            ];
            match question.answer(so_far.run) {
                None => wants.extend(probes.map(Want::Probe)),
                Some(answer) => has_failed |= answer.is_err(),
            }
        }
        wants.extend((!wants.is_empty() && !has_failed).then_some(Want::Simulation));
        wants
    }

    fn evidence_key(&self) -> Option<String> {
        let spelled = |(transfer, buffer): &(Transfer, usize)| match transfer {
            Transfer::Load => format!("(Load, {buffer})"),
            Transfer::Store => format!("(Store, {buffer})"),
            Transfer::Reduce => format!("(Reduce, {buffer})"),
        };
        let transfers: Vec<_> = self.transfers.iter().map(spelled).collect();
        Some(format!(
            "UsesTma {{ transfers: [{}] }}",
            transfers.join(", ")
        ))
    }
}

impl UsesTma {
    fn questions<'a>(
        &'a self,
        workload: &'a Workload,
        plan: &'a PlanSummary,
    ) -> impl Iterator<Item = Question<'a>> {
        self.transfers
            .iter()
            .map(move |&(transfer, buffer)| Question {
                transfer,
                buffer,
                name: &workload.buffers()[buffer].name,
                plan,
            })
    }
}

/// The question about one buffer in one case.
struct Question<'a> {
    transfer: Transfer,
    buffer: usize,
    name: &'a str,
    plan: &'a PlanSummary,
}

/// An answer, with the reason if it is no.
type Answer = Option<Result<(), String>>;

impl Question<'_> {
    fn verdict(&self, subject: &Subject<'_>, case: usize) -> Verdict {
        let verdict = given_right(subject, case, |run| match self.answer(run) {
            Some(Ok(())) => Verdict::Holds("The data goes through the TMA.".into()),
            Some(Err(reason)) => Verdict::fails(reason),
            None => Verdict::Missed(Problem::limit(format!(
                "The kernel reaches {} both through the TMA and in other ways, and the grader cannot tell which does the work. Ask staff to read it.",
                self.name
            ))),
        });
        // What the plan rules out is ruled out with no run at all.
        match (verdict, self.ruled_out()) {
            (Verdict::Missed(_), Some(reason)) => Verdict::fails(reason),
            (verdict, _) => verdict,
        }
    }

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::Example;

    const LOAD: Route = Route::Tensor(Transfer::Load);

    fn with_routes(routes: &[Route]) -> Example {
        let mut example = Example::copy("id = 'uses-tma'\nloads = ['src']");
        example.plan().routes = routes.iter().copied().collect();
        example
    }

    #[test]
    fn the_instructions_decide_where_there_is_one_way() {
        with_routes(&[Route::Read]).assert_fails("no kernel that is launched has a cp.async.bulk");
        with_routes(&[LOAD, Route::Write]).assert_holds();
        assert_eq!(with_routes(&[LOAD, Route::Write]).wants(), []);
        assert_eq!(
            with_routes(&[LOAD]).with_wrong_output().verdict(),
            Verdict::NotApplicable
        );
    }

    #[test]
    fn probes_decide_where_there_are_two() {
        let mut example = with_routes(&[LOAD, Route::Read]);
        let [decoy, shrink] = [Probe::Decoy(0), Probe::Shrink(0, None)];
        assert_eq!(
            example.wants(),
            [Want::Probe(decoy), Want::Probe(shrink), Want::Simulation]
        );
        example.assert_undecided("cannot tell");
        example.probed(decoy, 0.5);
        example.assert_fails("only 50.0%");
        example.probed(decoy, 1.0);
        example.probed(shrink, 1.0);
        example.assert_fails("stays right when its tensor maps are emptied");
        example.probed(shrink, 0.0);
        example.assert_holds();
        assert_eq!(example.wants(), []);
    }

    #[test]
    fn the_simulators_count_allows_a_tail_and_no_more() {
        let counted = |tma_loaded, loaded| {
            let mut example = with_routes(&[LOAD, Route::Read]);
            let traffic = Traffic {
                tma_loaded,
                loaded,
                tma_stored: 0.0,
                tma_reduced: 0.0,
            };
            example.run().traffic = Some(Ok(vec![traffic]));
            example
        };
        counted(0.995, 0.005).assert_holds();
        counted(0.9, 0.1).assert_fails("only 90.0%");
        counted(1.0, 1.0).assert_undecided("cannot tell");
    }
}
