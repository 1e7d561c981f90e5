//! A finished job's two reports: the whole one, and the one that the team may see.

use warpgrade_reference::text::joined;

use crate::grading::{self, stored::Outcome};
use crate::model::report::{self, Provenance, Report};
use crate::model::rubric::{Check, Part, Rubric, Visibility};

const SOME_ARE_HIDDEN: &str =
    "Staff have hidden some checks. This score leaves them out, and they may change the final one.";

pub struct Reports {
    pub whole: Report,
    /// There is none if the rubric hides nothing in these parts.
    pub for_team: Option<Report>,
    /// Whether a fault of ours spoilt every part that was run.
    pub is_free: bool,
}

/// One part of a job, and its result.
pub struct Graded<'a> {
    pub part: &'a Part,
    /// What the result is stored under.
    pub key: String,
    pub outcome: Outcome,
    /// Whether the result is an earlier job's.
    pub is_reused: bool,
}

impl Reports {
    /// `notes` hold for every report of this server.
    pub fn new(
        rubric: &Rubric,
        graded: &[Graded<'_>],
        source_hash: String,
        notes: &[String],
    ) -> Self {
        let newest = graded
            .iter()
            .min_by_key(|graded| graded.is_reused)
            .map(|graded| &graded.outcome);
        let run = Provenance {
            source_hash,
            rubric_hash: rubric.hash.clone(),
            ..newest
                .map(|outcome| outcome.run.clone())
                .unwrap_or_default()
        };
        let mut notes = [notes, newest.map_or(&[], |outcome| &outcome.notes)].concat();
        notes.extend(reuse_note(graded, run.seed));
        let evidence: Vec<_> = graded
            .iter()
            .map(|graded| graded.outcome.evidence.clone())
            .collect();
        let score =
            |parts: &[&Part]| grading::score(rubric, parts, &evidence, run.clone(), notes.clone());

        let parts: Vec<_> = graded.iter().map(|graded| graded.part).collect();
        let for_team = parts
            .iter()
            .any(|part| part.checks.iter().any(is_hidden))
            .then(|| {
                let visible: Vec<_> = parts.iter().copied().map(without_hidden_checks).collect();
                let Report {
                    assignment,
                    run,
                    mut notes,
                    parts: mut shown,
                    ..
                } = score(&Vec::from_iter(&visible));
                shown
                    .iter_mut()
                    .zip(&parts)
                    .for_each(|(shown, part)| withhold(shown, part));
                notes.push(SOME_ARE_HIDDEN.into());
                Report::new(assignment, run, false, notes, shown)
            });
        let whole = score(&parts);
        let for_team = (for_team.as_ref())
            .or(whole.has_secrets().then_some(&whole))
            .map(Report::for_team);
        let run = whole
            .parts
            .iter()
            .zip(graded)
            .filter(|(_, graded)| !graded.is_reused);
        let is_free = run.map(|(part, _)| part.has_passing_error()).min() == Some(true);
        Self {
            whole,
            for_team,
            is_free,
        }
    }
}

/// Names the parts that were not run again, each with its seed if that is not the report's.
fn reuse_note(graded: &[Graded<'_>], seed: u64) -> Option<String> {
    let reused: Vec<_> = graded.iter().filter(|graded| graded.is_reused).collect();
    let seed_of = |graded: &Graded<'_>| graded.outcome.run.seed;
    let groups = reused
        .chunk_by(|a, b| seed_of(a) == seed_of(b))
        .map(|group| {
            let ids = joined(group.iter().map(|graded| &graded.part.id), ", ");
            match seed_of(group[0]) {
                own if own == seed => ids,
                own => format!("{ids} (seed {own})"),
            }
        });
    (!reused.is_empty()).then(|| {
        format!(
            "These parts are unchanged, so their results are from an earlier job: {}.",
            joined(groups, "; ")
        )
    })
}

fn is_hidden(check: &Check) -> bool {
    check.visibility != Visibility::Visible
}

/// A hidden gate would show through the checks that it skips, so the part is judged without it.
fn without_hidden_checks(part: &Part) -> Part {
    part.without(is_hidden)
}

/// Takes out all else that could give a hidden check's result away.
fn withhold(shown: &mut report::Part, part: &Part) {
    for hidden in part.checks.iter().filter(|check| is_hidden(check)) {
        shown.checks.retain(|check| check.id != hidden.id);
        shown.findings.clear();
        shown.output.clear();
        shown.facts = report::Facts {
            rates: shown.facts.rates.clone(),
            times: shown.facts.times.clone(),
            bandwidth: shown.facts.bandwidth,
            ..report::Facts::default()
        };
        if !hidden.kind.needs_launch() {
            shown.compiler_output.clear();
            for check in shown.checks.iter_mut().filter(|check| check.blocked) {
                check.message = "Needs another check, which staff may have hidden.".into();
            }
        }
    }
}
