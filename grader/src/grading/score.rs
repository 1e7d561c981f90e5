//! From evidence to a report.

use crate::checks;
use crate::model::evidence::{Evidence, Problem};
use crate::model::report::{Provenance, Report};
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::Submission;

pub(super) fn provenance(rubric: &Rubric, submission: &Submission, seed: u64) -> Provenance {
    let version = env!("CARGO_PKG_VERSION").into();
    Provenance {
        version,
        seed,
        source_hash: submission.hash(),
        rubric_hash: rubric.hash.clone(),
        ..Provenance::default()
    }
}

/// The report for `parts`, given the evidence for each. This runs nothing.
pub fn score(
    rubric: &Rubric,
    parts: &[&Part],
    evidence: &[Evidence],
    run: Provenance,
    notes: Vec<String>,
) -> Report {
    let judged = parts
        .iter()
        .zip(evidence)
        .map(|(part, evidence)| checks::judge(&rubric.device, rubric.gpu, part, evidence))
        .collect();
    let on_rubric_device = rubric.is_final_on(run.device.as_deref());
    Report::new(rubric.name.clone(), run, on_rubric_device, notes, judged)
}

/// The report of a submission that could not be graded at all: every point is undecided.
pub fn ungraded(
    rubric: &Rubric,
    parts: &[&Part],
    submission: &Submission,
    seed: u64,
    why: &str,
) -> Report {
    let evidence = Evidence {
        compile_problem: Some(Problem::grader(why)),
        ..Evidence::default()
    };
    score(
        rubric,
        parts,
        &vec![evidence; parts.len()],
        provenance(rubric, submission, seed),
        Vec::new(),
    )
}
