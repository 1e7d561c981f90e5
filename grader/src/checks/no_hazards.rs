//! `no-hazards`: the simulator finds none of these kinds of hazard.

use std::sync::Arc;

use warpgrade_simulator::FlawKind;

use super::common::given_right;
use crate::model::check::{CaseSoFar, Kind, Notes, Subject, Verdict, Want};
use crate::model::evidence::{Cause, Problem};
use crate::model::report::{self, Finding, FindingKind};
use crate::model::rubric::{Keys, Mistake, Registration, Text, position};

inventory::submit!(Registration {
    name: "no-hazards",
    keys: &["hazards"],
    read,
});

/// What a rubric that lists no hazards means. A kind that the simulator learns later must not join
/// these, or it would take points under a rubric that was written without it.
const BY_DEFAULT: [FlawKind; 8] = [
    FlawKind::Deadlock,
    FlawKind::ReadBeforeArrival,
    FlawKind::OverwriteBeforeStoreRead,
    FlawKind::MissingProxyFence,
    FlawKind::ExitWithCopiesInFlight,
    FlawKind::UninitialisedBarrier,
    FlawKind::Misaligned,
    FlawKind::OutOfBounds,
];

#[derive(Debug)]
pub struct NoHazards(pub Vec<FlawKind>);

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    let known = |name: &Text| {
        let names = FlawKind::ALL.iter().map(|kind| kind.name());
        Ok(FlawKind::ALL[position("hazard", name, names)?])
    };
    let kinds = match keys.optional::<Vec<Text>>("hazards")? {
        Some(names) if names.get_ref().is_empty() => {
            return Err(Mistake::at(
                &names,
                "with no hazards listed, this check could never fail. List some, or remove the key to mean the default ones.",
            ));
        }
        Some(names) => names
            .get_ref()
            .iter()
            .map(known)
            .collect::<Result<_, Mistake>>()?,
        None => BY_DEFAULT.into(),
    };
    Ok(Arc::new(NoHazards(kinds)))
}

impl Kind for NoHazards {
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        let is_listed = |finding: &&Finding| self.is_failed_by(finding);
        if let Some(hazard) = subject.evidence.findings.iter().find(is_listed) {
            let problem = Problem::team(format!("{}: {}", hazard.kind, hazard.message));
            return Verdict::Missed(problem.at(hazard.place.clone()));
        }
        Verdict::worst((0..subject.part.cases.len()).map(|case| {
            given_right(subject, case, |run| match &run.traffic {
                Some(Ok(_)) => Verdict::Holds("The simulator found none of these hazards.".into()),
                Some(Err(problem)) => Verdict::Missed(Problem {
                    cause: Cause::Limit,
                    ..problem.clone()
                }),
                None => Verdict::Missed(Problem::limit("The simulator was not run. Grade again.")),
            })
        }))
    }

    fn is_failed_by(&self, finding: &Finding) -> bool {
        // Streams are searched only where there is no GPU, and a grade must not depend on that.
        use report::Mistake::{StreamOrder, UnsetCopy};
        matches!(&finding.kind, FindingKind::Hazard(kind) if self.0.contains(kind))
            && !matches!(finding.mistake, Some(UnsetCopy | StreamOrder))
    }

    fn wants(&self, _: &CaseSoFar<'_>) -> Vec<Want> {
        vec![Want::Simulation]
    }

    fn evidence_key(&self) -> Option<String> {
        let names: Vec<_> = self.0.iter().map(|kind| kind.name()).collect();
        Some(format!("NoHazards {{ kinds: {names:?} }}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::{Example, refusal};

    #[test]
    fn an_empty_list_is_refused() {
        assert!(refusal("id = 'no-hazards'\nhazards = []").contains("could never fail"));
    }

    #[test]
    fn it_passes_only_after_a_whole_simulation_with_no_listed_hazard() {
        let mut example = Example::copy("id = 'no-hazards'\nhazards = ['misaligned']");
        let found = |kind| Finding::new(FindingKind::Hazard(kind), "Here.");
        assert_eq!(example.wants(), [Want::Simulation]);
        example.assert_undecided("was not run");
        example.run().traffic = Some(Err(Problem::team("It hangs here.")));
        example.assert_undecided("It hangs here.");
        example.run().traffic = Some(Ok(Vec::new()));
        example
            .evidence
            .findings
            .push(found(FlawKind::MissingProxyFence));
        example.assert_holds();
        example.evidence.findings.push(found(FlawKind::Misaligned));
        example.assert_fails("misaligned: Here.");
    }

    #[test]
    fn a_race_between_streams_does_not_fail_it() {
        let mut example = Example::copy("id = 'no-hazards'\nhazards = ['data-race']");
        example.run().traffic = Some(Ok(Vec::new()));
        example.run().device = None;
        example.evidence.findings.push(Finding {
            mistake: Some(report::Mistake::StreamOrder),
            ..Finding::new(FindingKind::Hazard(FlawKind::DataRace), "Here.")
        });
        example.assert_undecided("Two streams race");
    }
}
