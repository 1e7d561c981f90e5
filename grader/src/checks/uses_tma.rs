//! `uses-tma`: whether a right output was reached through the TMA.
//!
//! The kernels' instructions usually settle it. Otherwise the simulator follows the output's bytes
//! back to where they came from. Replays with the maps changed, and a count of bytes, are left for
//! kernels that it cannot follow.

use std::sync::Arc;

use warpgrade_reference::workload::Workload;

use super::common::{
    ENOUGH, STARVED, given_right, is_left_out, note_unfollowed, note_unproved, origins, percent,
    want_origins,
};
use crate::model::alteration::suits_the_simulator;
use crate::model::check::{CaseSoFar, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::{PlanSummary, Probe, Problem, Run, Traffic, has_word};
use crate::model::following::{Followed, Origins};
use crate::model::routes::Route;
use crate::model::rubric::{Case, Keys, Mistake, Registration, Transfer, position};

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
    // Of listed outputs, only one that fills its own buffer has a known number of bytes to store.
    let outputs: Vec<_> = match &keys.cases[0].answer {
        Some(answer) => (answer.outputs.iter())
            .filter_map(|it| it.filled_buffer(workload))
            .collect(),
        None => vec![workload.output()],
    };
    let output = outputs.as_slice();
    if !workload.has_kernel() && !keys.names("reduces")?.is_empty() {
        return Err(keys.needs(
            "a part with no `outputs` for `reduces`. Here, use `stores`, which a reduce also meets",
        ));
    }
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

/// With `outputs`, a count of bytes is the only proof beyond the instructions, and needs a small case.
fn can_count(case: &Case) -> bool {
    case.workload.has_kernel() || suits_the_simulator(case)
}

impl Kind for UsesTma {
    fn verdict(&self, subject: &Subject<'_>, notes: &mut Notes) -> Verdict {
        let mut verdicts = Vec::new();
        let has_small_case = (subject.part.cases.iter()).any(can_count);
        let cases = subject.evidence.cases.iter().zip(&subject.part.cases);
        for (index, (evidence, case)) in cases
            .enumerate()
            .filter(|(at, _)| !is_left_out(subject, *at))
        {
            let followed = subject.evidence.followed.get(&index);
            for question in self.questions(&case.workload, &evidence.plan, followed) {
                // A small case speaks for one whose bytes cannot be counted.
                if has_small_case && !can_count(case) && question.is_in_doubt() {
                    continue;
                }
                verdicts.push(question.verdict(subject, index, notes));
            }
        }
        let verdict = Verdict::worst(verdicts);
        if matches!(verdict, Verdict::Holds(_)) {
            note_unfollowed(subject, notes);
        }
        verdict
    }

    fn wants(&self, so_far: &CaseSoFar<'_>) -> Vec<Want> {
        let questions = || self.questions(so_far.workload(), so_far.plan, so_far.followed);
        if !so_far.workload().has_kernel() {
            let is_open = questions().any(|question| question.answer(so_far.run).is_none());
            let counts = is_open && can_count(&so_far.part.cases[so_far.case]);
            return Vec::from_iter(counts.then_some(Want::Simulation));
        }
        let in_doubt = questions().filter(Question::is_in_doubt);
        let mut wants: Vec<_> = in_doubt
            .filter_map(|question| want_origins(so_far, question.input))
            .collect();
        if !wants.is_empty() {
            return wants;
        }
        let mut has_failed = false;
        for question in questions() {
            match question.answer(so_far.run) {
                None => {
                    let decoy = question
                        .origins()
                        .is_none()
                        .then_some(Probe::Decoy(question.buffer));
                    let probes = decoy
                        .into_iter()
                        .chain([Probe::Shrink(question.buffer, None)]);
                    wants.extend(probes.map(Want::Probe));
                }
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
        followed: Option<&'a Followed>,
    ) -> impl Iterator<Item = Question<'a>> {
        self.transfers
            .iter()
            .map(move |&(transfer, buffer)| Question {
                transfer,
                buffer,
                input: match (transfer, workload.inputs()) {
                    (Transfer::Load, _) | (_, []) => buffer,
                    (_, [first, ..]) => *first,
                },
                is_all_needed: workload.has_kernel(),
                name: &workload.buffers()[buffer].name,
                bytes: workload.buffers()[buffer].bytes(),
                plan,
                followed,
            })
    }
}

/// The question about one buffer in one case.
struct Question<'a> {
    transfer: Transfer,
    buffer: usize,
    /// The input to follow for an answer.
    input: usize,
    /// Whether a right output takes every byte of an input.
    is_all_needed: bool,
    name: &'a str,
    bytes: u64,
    plan: &'a PlanSummary,
    followed: Option<&'a Followed>,
}

/// An answer, with the reason if it is no.
type Answer = Option<Result<(), String>>;

impl Question<'_> {
    fn verdict(&self, subject: &Subject<'_>, case: usize, notes: &mut Notes) -> Verdict {
        let verdict = given_right(subject, case, |run| match self.answer(run) {
            Some(Ok(())) => Verdict::Holds("The data goes through the TMA.".into()),
            Some(Err(reason)) => Verdict::fails(reason),
            None => {
                let message = format!(
                    "The kernel reaches {} both through the TMA and in other ways, and the grader cannot tell which does the work. Ask staff to read it.",
                    self.name
                );
                if let Some(origins) = self.origins() {
                    note_unproved(
                        notes,
                        format!(
                            "{} of the output is computed from both the TMA's copy of {} and other data, or is only chosen by comparing or looking up. Staff should read the code, and decide `{}`.",
                            percent(origins.unclear),
                            self.name,
                            subject.check.id
                        ),
                    );
                }
                Verdict::Missed(Problem::limit(message))
            }
        });
        // What the plan rules out is ruled out with no run at all.
        match (verdict, self.ruled_out()) {
            (Verdict::Missed(_), Some(reason)) if self.origins().is_none() => {
                Verdict::fails(reason)
            }
            (verdict, _) => verdict,
        }
    }

    fn answer(&self, run: &Run) -> Answer {
        let traffic = run
            .traffic
            .as_ref()
            .and_then(|traffic| traffic.as_ref().ok()?.get(self.buffer));
        if let Some(origins) = self.origins().filter(|_| self.is_in_doubt()) {
            return self
                .by_origins(origins)
                .or_else(|| self.despite_mixing(run, traffic));
        }
        let by_instructions = self
            .ruled_out()
            .map(Err)
            .or((!self.has_other_route()).then_some(Ok(())));
        by_instructions
            .or_else(|| self.by_count(traffic?))
            .or_else(|| self.by_probes(run))
    }

    fn origins(&self) -> Option<&Origins> {
        origins(self.followed, self.input)
    }

    /// Whether the kernels have the instruction, and the output could yet owe nothing to it.
    fn is_in_doubt(&self) -> bool {
        let has_other_way = match self.transfer {
            Transfer::Load => self.is_fed_by_host(),
            Transfer::Store => false,
            // The sum can be made elsewhere, and then be reduced into zeros.
            Transfer::Reduce => !self.plan.copied_from.is_empty() || self.can_change_tiles(),
        };
        self.has_instruction() && (has_other_way || self.has_other_route())
    }

    fn is_fed_by_host(&self) -> bool {
        let allowed = (1.0 - ENOUGH) * self.bytes as f64;
        self.followed
            .is_some_and(|followed| followed.host_bytes as f64 > allowed)
    }

    /// Whether anything but a load from global memory can write a tile in shared memory.
    fn can_change_tiles(&self) -> bool {
        self.plan.instructions.keys().any(|mnemonic| {
            let has = |word| has_word(mnemonic, word);
            let writes = ["st", "stmatrix", "atom", "red", "reduce"]
                .into_iter()
                .any(has);
            writes && !["param", "local", "global"].into_iter().any(has)
        })
    }

    fn has_instruction(&self) -> bool {
        let mut accepted = self.accepted().iter();
        accepted.any(|&transfer| self.plan.routes.has_tma(transfer))
    }

    fn by_origins(&self, origins: &Origins) -> Answer {
        let (share, unclear, how) = match self.transfer {
            Transfer::Load => (
                origins.loaded_with(|_| true),
                origins.unclear,
                "comes from what the TMA read there",
            ),
            Transfer::Store => (origins.stored, 0.0, "is put there by a TMA store"),
            Transfer::Reduce => (
                origins.reduced,
                0.0,
                "is a sum that a TMA reduce made of the input and the old contents",
            ),
        };
        if share >= ENOUGH {
            // A few of the TMA's bytes can stand in for all, as a table in which the others are looked up.
            let has_others = origins.is_also_loaded || !self.plan.copied_from.is_empty();
            let unread = origins
                .unread
                .filter(|_| self.transfer == Transfer::Load && has_others);
            return Some(match 1.0 - unread.unwrap_or(0.0) {
                read if read < ENOUGH => Err(self.too_little(read)),
                _ => Ok(()),
            });
        }
        (share + unclear < ENOUGH).then(|| {
            Err(format!(
                "{}, but only {} of the output {how}, and {} is needed.",
                self.action(),
                percent(share + unclear),
                percent(ENOUGH)
            ))
        })
    }

    /// What is still certain when the output mixes the TMA's data with other data. Going wrong in
    /// an altered replay is not, since code that has both can notice the change.
    fn despite_mixing(&self, run: &Run, traffic: Option<&Traffic>) -> Answer {
        let counted = traffic.and_then(|traffic| self.by_count(traffic));
        let counted = counted.filter(|answer| answer.is_err() || !self.is_fed_by_host());
        let shrunk = run.probed(Probe::Shrink(self.buffer, None));
        let is_needless = shrunk.is_ok_and(|probed| probed.right > STARVED)
            && !self.plan.routes.has(Route::Bulk(self.transfer));
        counted.or_else(|| is_needless.then(|| Err(self.needless())))
    }

    fn needless(&self) -> String {
        format!(
            "{}, but most of the output stays right when its tensor maps are emptied.",
            self.action()
        )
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
        (!self.has_instruction()).then(|| {
            format!(
                "{}, but no kernel that is launched has a {instruction}.",
                self.action()
            )
        })
    }

    /// Such a copy may only clear the buffer, so it proves nothing by itself.
    fn is_copied_into(&self) -> bool {
        self.plan.copied_into.contains(&self.buffer)
    }

    /// Whether a right output could have come about in any other way.
    fn has_other_route(&self) -> bool {
        let routes = &self.plan.routes;
        match self.transfer {
            Transfer::Load => routes.has(Route::Read) || !self.plan.copied_from.is_empty(),
            _ if self.is_copied_into() => true,
            Transfer::Store => routes.has(Route::Write),
            Transfer::Reduce => routes.has(Route::Write) || routes.has_tma(Transfer::Store),
        }
    }

    fn by_count(&self, traffic: &Traffic) -> Answer {
        let needed = match traffic.tma_loaded + traffic.loaded {
            read if self.is_all_needed || read == 0.0 => 1.0,
            read => read.min(1.0),
        };
        // Bytes that also went another way may have gone through the TMA only for show.
        let (share, also) = match self.transfer {
            Transfer::Load if !self.plan.copied_from.is_empty() => {
                (traffic.tma_loaded / needed, 1.0)
            }
            Transfer::Load => (traffic.tma_loaded / needed, traffic.loaded / needed),
            Transfer::Store => (
                traffic.tma_stored + traffic.tma_reduced,
                self.is_copied_into().into(),
            ),
            Transfer::Reduce if self.is_copied_into() => (traffic.tma_reduced, 1.0),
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
            return Some(Err(self.needless()));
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

    fn loaded(share: f64, unclear: f64) -> Origins {
        Origins {
            loaded: vec![(None, share)],
            unclear,
            ..Origins::default()
        }
    }

    #[test]
    fn the_outputs_origins_decide_with_no_altered_replay() {
        let mut example = with_routes(&[LOAD, Route::Read]);
        example.followed(0);
        assert_eq!(example.wants(), [Want::Origins(0)]);
        example.follow(0, loaded(0.995, 0.0));
        example.assert_holds();
        assert_eq!((example.wants(), example.flags()), (vec![], vec![]));
        example.follow(0, loaded(0.5, 0.25));
        example.assert_fails("only 75% of the output");
    }

    #[test]
    fn bytes_from_the_host_are_a_way_round_the_tma() {
        let mut example = with_routes(&[LOAD]);
        example.followed(0);
        assert_eq!(example.wants(), []);
        example.followed(0).host_bytes = 64;
        assert_eq!(example.wants(), [Want::Origins(0)]);
        example.follow(0, loaded(0.0, 0.0));
        example.assert_fails("only 0%");
    }

    #[test]
    fn an_altered_replay_can_fail_mixed_bytes_but_not_pass_them() {
        let mut example = with_routes(&[LOAD, Route::Read]);
        example.follow(0, loaded(0.0, 1.0));
        example.probed(Probe::Shrink(0, None), 0.0);
        example.assert_undecided("cannot tell");
        assert_eq!(example.flags(), ["unproved-technique"]);
        example.probed(Probe::Shrink(0, None), 1.0);
        example.assert_fails("stays right");
    }

    #[test]
    fn a_kernel_that_cannot_be_followed_is_probed_and_flagged() {
        let mut example = with_routes(&[LOAD, Route::Read]);
        example.followed(0).origins = vec![(0, Err(Problem::limit("No ldmatrix.")))];
        assert!(example.wants().contains(&Want::Probe(Probe::Decoy(0))));
        example.probed(Probe::Decoy(0), 1.0);
        example.probed(Probe::Shrink(0, None), 0.0);
        example.assert_holds();
        assert_eq!(example.flags(), ["unproved-technique"]);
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
