//! Checks on what a run produced: `correct`, `unswizzled` and `no-hazards`.

use super::{Judge, Verdict, covers};
use crate::evidence::{Cause, Probe, Probed, Run, Setback};
use crate::report::{Finding, Permutation};
use crate::rubric::Rule;

impl<'a> Judge<'a> {
    /// The run of a case whose output was right, else why there is none.
    fn right_run(&self, case: usize) -> Result<&'a Run, Setback> {
        let evidence = self
            .evidence
            .cases
            .get(case)
            .ok_or_else(|| Setback::grader("The case was not run."))?;
        let run = evidence.run.as_ref().map_err(Clone::clone).and_then(|run| {
            match (&run.flaw, run.replays) {
                (None, _) => Ok(run),
                (Some(flaw), 1) => Err(Setback::team(flaw)),
                (Some(flaw), replays) => Err(Setback::team(format!(
                    "Wrong in {} of {replays} replays. {flaw}",
                    run.wrong
                ))),
            }
        });
        run.map_err(|setback| match setback.cause {
            Cause::Team if evidence.plan.follows_placeholders => Setback::grader(format!(
                "{} But what the launcher does depends on device memory that it read back, where it got placeholders. Ask staff to grade it by hand.",
                setback.message
            )),
            _ => setback,
        })
    }

    /// `decide` on a case whose output was right. A fault is reported by the check on the output.
    pub(super) fn given_right(&self, case: usize, decide: impl FnOnce(&Run) -> Verdict) -> Verdict {
        match self.right_run(case) {
            Ok(run) => decide(run),
            Err(setback) if setback.cause == Cause::Team => Verdict::Moot,
            Err(setback) => Verdict::Missed(Setback {
                cause: Cause::Limit,
                ..setback
            }),
        }
    }

    fn output(&self, case: Option<usize>) -> Verdict {
        self.over_cases(case, |index, _| match self.right_run(index) {
            Ok(Run { device: None, .. }) => {
                Verdict::Holds("The output is right on the simulator.".into())
            }
            Ok(run) => Verdict::Holds(format!(
                "The output is right in {0} of {0} replays.",
                run.replays
            )),
            Err(setback) => Verdict::Missed(setback),
        })
    }

    /// Whether the output was right, for a rule that is about the output.
    pub(super) fn output_for(&self, rule: &Rule) -> Option<Verdict> {
        match *rule {
            _ if self.evidence.cases.len() != self.part.cases.len() => None,
            Rule::Correct { case } => Some(self.output(case)),
            Rule::Unswizzled { case } => Some(self.output(Some(case))),
            _ => None,
        }
    }

    pub(super) fn correct(&mut self, case: Option<usize>) -> Verdict {
        for (index, evidence) in self
            .evidence
            .cases
            .iter()
            .enumerate()
            .filter(|(index, _)| covers(case, *index))
        {
            if let Some(run) = evidence
                .run
                .as_ref()
                .ok()
                .filter(|run| (1..run.replays).contains(&run.wrong))
            {
                let message = format!(
                    "The output was right in {} of {} replays, which points to a race.",
                    run.replays - run.wrong,
                    run.replays
                );
                self.findings.push(
                    Finding::new("intermittent", self.part.cases[index].label(&message))
                        .for_staff(),
                );
            }
        }
        self.output(case)
    }

    fn without_swizzle(&self, case: usize) -> Result<&'a Probed, Setback> {
        match self.right_run(case)?.probe(Probe::SwizzleOff) {
            Some(Ok(probed)) => Ok(probed),
            Some(Err(setback)) => Err(Setback::limit(format!(
                "The output was right, but the replay with the swizzle off gave no answer. {}",
                setback.message
            ))),
            None => Err(Setback::grader(
                "The output was right, but it was not replayed with the swizzle off. Grade again.",
            )),
        }
    }

    /// Code that really undoes a swizzle permutes unswizzled data, differently at each offset.
    /// Cases are compared only with each other, because other shared variables can shift them all.
    pub(super) fn unswizzled(&mut self, case: usize) -> Verdict {
        let (output, cases) = (self.correct(Some(case)), &self.part.cases);
        let probed = match self.without_swizzle(case) {
            Ok(probed) => probed,
            Err(setback) => return Verdict::Missed(setback),
        };
        self.facts
            .permutations
            .extend(probed.chunks.clone().map(|chunks| Permutation {
                case: cases[case].id.clone(),
                chunks,
            }));
        match (0..case).find(|&earlier| {
            self.without_swizzle(earlier)
                .is_ok_and(|other| other.fingerprint == probed.fingerprint)
        }) {
            None => output,
            Some(earlier) => Verdict::fails(format!(
                "The output is right, but the code reads shared memory just as it does for {}, so it never met this offset's swizzle. A realigned buffer or a swizzled store does that.",
                cases[earlier].id
            )),
        }
    }

    pub(super) fn no_hazards(&self, kinds: &[String]) -> Verdict {
        if let Some(hazard) = self
            .evidence
            .findings
            .iter()
            .find(|finding| kinds.contains(&finding.kind))
        {
            return Verdict::Missed(
                Setback::team(format!("{}: {}", hazard.kind, hazard.message))
                    .at(hazard.place.clone()),
            );
        }
        Verdict::worst((0..self.part.cases.len()).map(|case| {
            self.given_right(case, |run| match &run.traffic {
                Some(Ok(_)) => Verdict::Holds("The simulator found none of these hazards.".into()),
                Some(Err(setback)) => Verdict::Missed(Setback {
                    cause: Cause::Limit,
                    ..setback.clone()
                }),
                None => Verdict::Missed(Setback::limit("The simulator was not run. Grade again.")),
            })
        }))
    }
}
