//! Launches that move next to none of the data, such as a warm-up or a tail, which the checks on a
//! launch's shape forgive.

use crate::model::check::{CaseSoFar, Notes, Subject, Verdict, Want};
use crate::model::evidence::Cause;
use crate::model::report::{Finding, FindingKind};

pub(super) fn want(so_far: &CaseSoFar<'_>) -> Option<Want> {
    let mut kinds = so_far.part.checks.iter().map(|check| &check.kind);
    let could_matter =
        so_far.plan.working().nth(1).is_some() && kinds.any(|kind| kind.is_about_launch_shapes());
    could_matter.then_some(Want::MinorLaunches)
}

/// A check that fails is asked again without the minor launches. Those were found by sampling,
/// which code can cheat, so staff hear of a pass that rests on it.
pub(super) fn forgiving(subject: &Subject<'_>, notes: &mut Notes) -> Verdict {
    let kind = &subject.check.kind;
    let strict = kind.verdict(subject, notes);
    let Verdict::Missed(problem) = &strict else {
        return strict;
    };
    if problem.cause != Cause::Team || !kind.is_about_launch_shapes() {
        return strict;
    }
    let mut evidence = subject.evidence.clone();
    for (index, case) in evidence.cases.iter_mut().enumerate() {
        let minor = evidence
            .followed
            .get(&index)
            .map_or(&[][..], |followed| &followed.minor_launches);
        let launches = std::mem::take(&mut case.plan.launches)
            .into_iter()
            .enumerate();
        case.plan.launches.extend(
            launches
                .filter(|(index, _)| !minor.contains(index))
                .map(|(_, launch)| launch),
        );
    }
    let mut more = Notes::default();
    let holds @ Verdict::Holds(_) = kind.verdict(
        &Subject {
            evidence: &evidence,
            ..*subject
        },
        &mut more,
    ) else {
        return strict;
    };
    let message = format!(
        "{} That launch seems to move under 1% of the data, so this costs no points.",
        problem.message
    );
    more.findings.push(
        Finding::new(FindingKind::MinorLaunch, message)
            .at(problem.place.clone())
            .for_staff(),
    );
    more.findings
        .retain(|finding| !notes.findings.contains(finding));
    notes.findings.append(&mut more.findings);
    holds
}

#[cfg(test)]
mod tests {
    use crate::checks::example::Example;
    use crate::model::report::Status;

    #[test]
    fn only_a_minor_launch_is_forgiven_and_staff_are_told() {
        for (minor, status) in [
            (vec![], Status::Fail),
            (vec![0], Status::Pass),
            (vec![1], Status::Fail),
            (vec![0, 1], Status::Fail),
        ] {
            let mut example = Example::copy("id = 'warps'\nmin_warps = 2");
            let mut wide = example.launch().clone();
            wide.facts.warps = 2;
            example.plan().launches.push(wide);
            example
                .evidence
                .followed
                .entry(0)
                .or_default()
                .minor_launches = minor;
            let part = example.report();
            assert_eq!(
                (
                    part.checks[2].status,
                    part.findings.iter().any(|finding| finding.for_staff)
                ),
                (status, status == Status::Pass)
            );
        }
    }
}
