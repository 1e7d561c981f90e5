//! From verdicts to points.
//!
//! A gate is a check with no points. A check earns its points only when the part's gates hold, and
//! the checks that it `needs`. One mistake then shows as one failure, with what follows from it
//! skipped.

use super::common;
use crate::model::check::{Subject, Verdict};
use crate::model::evidence::Cause;
use crate::model::points::Points;
use crate::model::report::{self, Status};

/// Each check's own verdict, weighed with those of its prerequisites.
pub(super) fn settle(subjects: &[Subject<'_>], verdicts: &[Verdict]) -> Vec<report::Check> {
    let settled = |(index, subject)| settle_one(subject, index, verdicts);
    subjects.iter().enumerate().map(settled).collect()
}

fn settle_one(subject: &Subject<'_>, index: usize, verdicts: &[Verdict]) -> report::Check {
    let (checks, check, own) = (&subject.part.checks, subject.check, &verdicts[index]);
    let prerequisites = subject.part.prerequisites(index);
    let first = |causes: &[Cause]| {
        let has_cause = |other: &usize| {
            verdicts[*other]
                .cause()
                .is_some_and(|cause| causes.contains(&cause))
        };
        prerequisites.iter().copied().find(has_cause)
    };
    let (failed, open) = (first(&[Cause::Team]), first(&[Cause::Grader, Cause::Limit]));

    // A prerequisite that a wrong output kept from being judged has not held. If it let points
    // through, a wrong output could outscore a right one that fails it.
    let has_launched = verdicts
        .iter()
        .take(2)
        .all(|verdict| matches!(verdict, Verdict::Holds(_)));
    let unjudged = prerequisites
        .iter()
        .find(|&&other| has_launched && verdicts[other] == Verdict::NotApplicable);

    let was_run =
        *own != Verdict::NotApplicable && subject.evidence.cases.len() == subject.part.cases.len();
    let output_cases = check.kind.output_cases().filter(|_| was_run);
    let output = output_cases.map(|cases| common::output(subject, cases));
    // A wrong output is a mistake of its own, whatever else has failed.
    let was_wrong = output.as_ref().and_then(Verdict::cause) == Some(Cause::Team);
    let was_right = matches!(output, Some(Verdict::Holds(_)));

    let result = |status, message: &str| report::Check {
        id: check.id.clone(),
        status,
        points: Points::ZERO,
        max_points: check.points,
        undecided: false,
        blocked: false,
        message: message.into(),
        hint: check.hint.clone().filter(|_| status == Status::Fail),
        place: None,
    };
    let behind = |other: usize, undecided: bool| {
        let (id, state) = (
            &checks[other].id,
            if undecided { "is undecided" } else { "failed" },
        );
        let message = if was_right {
            format!("The output was right, but `{id}` {state}.")
        } else {
            format!("Needs `{id}`, which {state}.")
        };
        report::Check {
            undecided,
            blocked: !was_right,
            ..result(Status::Skipped, &message)
        }
    };
    if let Some(&gate) = unjudged.filter(|_| {
        failed.is_none()
            && *own != Verdict::NotApplicable
            && !matches!(own, Verdict::Missed(problem) if problem.cause == Cause::Team)
    }) {
        let message = format!(
            "Needs `{}`, which needs a correct output first.",
            checks[gate].id
        );
        return report::Check {
            blocked: true,
            ..result(Status::Skipped, &message)
        };
    }
    match (own, failed, open) {
        (Verdict::Missed(problem), ..)
            if problem.cause == Cause::Team && (was_wrong || failed.is_none()) =>
        {
            report::Check {
                place: problem.place.clone(),
                ..result(Status::Fail, &problem.message)
            }
        }
        (_, Some(failed), _) => behind(failed, false),

        (Verdict::Missed(problem), ..) => {
            let status = if problem.cause == Cause::Grader {
                Status::Error
            } else {
                Status::Skipped
            };
            report::Check {
                undecided: true,
                place: problem.place.clone(),
                ..result(status, &problem.message)
            }
        }
        (_, _, Some(open)) => behind(open, true),
        (Verdict::NotApplicable, ..) => report::Check {
            blocked: true,
            ..result(Status::Skipped, "Needs a correct output first.")
        },
        (Verdict::Holds(message), ..) => report::Check {
            points: check.points,
            ..result(Status::Pass, message)
        },
        (&Verdict::Partly(points, ref message), ..) => report::Check {
            points,
            ..result(Status::Fail, message)
        },
    }
}

#[cfg(test)]
mod tests {
    use crate::checks::example::Example;
    use crate::model::evidence::Problem;
    use crate::model::report::Status::{self, Error, Fail, Pass, Skipped};
    use crate::model::rubric::Visibility::{AfterPublished, Visible};

    /// Each check's status after `compiles` and `launch`, the points won, and those undecided.
    fn settled(example: &Example) -> (Vec<Status>, f64, f64) {
        let part = example.report();
        let statuses = part.checks[2..].iter().map(|check| check.status);
        (
            statuses.collect(),
            part.score().value(),
            part.undecided().value(),
        )
    }

    const GATE: &str = "id = 'warps'\nmin_warps = 2\nhint = 'Use more threads.'";

    #[test]
    fn a_failed_gate_takes_the_points_of_a_right_output_and_is_the_only_failure() {
        let mut example = Example::copy(GATE);
        assert_eq!(settled(&example), (vec![Fail, Skipped], 0.0, 0.0));
        let checks = example.report().checks;
        assert_eq!(checks[2].hint.as_deref(), Some("Use more threads."));
        assert_eq!(
            checks[3].message,
            "The output was right, but `warps` failed."
        );
        assert!(!checks[3].blocked);

        example.launch().facts.warps = 2;
        assert_eq!(settled(&example), (vec![Pass, Pass], 10.0, 0.0));
        assert_eq!(example.report().checks[2].hint, None);
    }

    #[test]
    fn a_check_with_points_gates_nothing() {
        let example = Example::copy(&format!("{GATE}\npoints = 3"));
        assert_eq!(settled(&example), (vec![Fail, Pass], 10.0, 0.0));
    }

    #[test]
    fn needs_are_followed_through_other_checks() {
        let example = Example::copy(&format!(
            "{GATE}\npoints = 3\n[[part.check]]\nid = 'whole-warps'\npoints = 2\nneeds = ['warps']\n\
             [[part.check]]\nid = 'single-block'\npoints = 1\nneeds = ['whole-warps']"
        ));
        assert_eq!(
            settled(&example),
            (vec![Fail, Skipped, Skipped, Pass], 10.0, 0.0)
        );
        let last = &example.report().checks[4];
        assert_eq!(
            (last.blocked, last.message.as_str()),
            (true, "Needs `warps`, which failed.")
        );
    }

    #[test]
    fn a_wrong_output_fails_beside_a_failed_gate() {
        let example = Example::copy(GATE).with_wrong_output();
        assert_eq!(settled(&example), (vec![Fail, Fail], 0.0, 0.0));
    }

    #[test]
    fn a_gate_that_a_wrong_output_skips_lets_no_points_through() {
        let example =
            Example::copy("id = 'no-hazards'\n[[part.check]]\nid = 'whole-warps'\npoints = 3")
                .with_wrong_output();
        assert_eq!(settled(&example), (vec![Skipped, Skipped, Fail], 0.0, 0.0));
        let needed = "id = 'no-hazards'\npoints = 1\n[[part.check]]\nid = 'whole-warps'\npoints = 3\nneeds = ['no-hazards']";
        assert_eq!(settled(&Example::copy(needed).with_wrong_output()).1, 0.0);
        let alone = Example::copy("id = 'whole-warps'\npoints = 3").with_wrong_output();
        assert_eq!(settled(&alone), (vec![Pass, Fail], 3.0, 0.0));
    }

    #[test]
    fn a_check_is_as_hidden_as_any_that_it_needs() {
        let hidden_gate =
            format!("{GATE}\nvisibility = 'after_published'\n[[part.check]]\nid = 'whole-warps'");
        let part = &Example::copy(&hidden_gate).rubric.parts[0];
        assert_eq!(
            [1, 2, 3, 4].map(|check| part.visibility(check)),
            [Visible, AfterPublished, Visible, AfterPublished]
        );
    }

    #[test]
    fn an_undecided_gate_leaves_the_points_neither_won_nor_lost() {
        let example = Example::copy("id = 'no-hazards'");
        assert_eq!(settled(&example), (vec![Skipped, Skipped], 0.0, 10.0));
    }

    #[test]
    fn a_fault_of_the_grader_is_never_a_zero_and_a_teams_is() {
        let mut example = Example::copy(GATE);
        example.evidence.cases.clear();
        assert_eq!(settled(&example), (vec![Error, Error], 0.0, 10.0));
        example.evidence.compile_problem = Some(Problem::grader("The disk is full."));
        assert_eq!(settled(&example), (vec![Skipped, Skipped], 0.0, 10.0));
        example.evidence.compile_problem = Some(Problem::team("It does not compile."));
        assert_eq!(settled(&example), (vec![Skipped, Skipped], 0.0, 0.0));
    }
}
