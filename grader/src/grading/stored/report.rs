//! A report from stored results, which may come from different runs.

use super::{Authority, Outcome};
use crate::checks;
use crate::model::evidence::{Evidence, Problem};
use crate::model::report::{Provenance, Report};
use crate::model::rubric::{Part, Rubric};

/// Judges each of `parts` from the outcome at its index. A part with none is an `error` that says
/// `why_missing`. The report names the weakest machine among the outcomes, or `seed` if there are none.
pub fn report(
    rubric: &Rubric,
    parts: &[&Part],
    outcomes: &[Option<&Outcome>],
    source_hash: String,
    seed: u64,
    why_missing: &str,
) -> Report {
    let paired = || {
        let outcomes = outcomes.iter().copied().chain(std::iter::repeat(None));
        parts.iter().zip(outcomes)
    };
    let graded = || paired().filter_map(|(part, outcome)| Some((part, outcome?)));
    let weakest = graded()
        .map(|(_, outcome)| &outcome.run)
        .min_by_key(|run| Authority::of(run, rubric));
    let run = Provenance {
        source_hash,
        rubric_hash: rubric.hash.clone(),
        ..weakest.cloned().unwrap_or_else(|| Provenance {
            version: env!("CARGO_PKG_VERSION").into(),
            seed,
            ..Provenance::default()
        })
    };
    let mut notes = Vec::new();
    for (part, outcome) in graded() {
        notes.extend(outcome.notes.iter().cloned());
        if outcome.run.seed != run.seed {
            let seed = outcome.run.seed;
            notes.push(format!(
                "The part `{}` was graded with seed {seed}.",
                part.id
            ));
        }
    }
    notes.sort();
    notes.dedup();
    let ungraded = Evidence {
        compile_problem: Some(Problem::grader(why_missing)),
        ..Evidence::default()
    };
    let judged = paired().map(|(part, outcome)| {
        let evidence = outcome.map_or(&ungraded, |outcome| &outcome.evidence);
        checks::judge(&rubric.device, rubric.gpu, part, evidence)
    });
    let on_rubric_device = Authority::of(&run, rubric) == Authority::RubricCard;
    Report::new(
        rubric.name.clone(),
        run,
        on_rubric_device,
        notes,
        judged.collect(),
    )
}
