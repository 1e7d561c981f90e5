//! Timing the staff's solution, for the checks on speed that are relative to it.
//!
//! The solution goes through the same stages as a submission, in a workspace of its own. Only its
//! times are kept, so no report can show its code, its messages or what it prints.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::gather::Engine;
use super::prepare::PreparedPart;
use super::run::Turn;
use super::{Grader, Prepared, Progress};
use crate::checks::speed::Speed;
use crate::model::evidence::{Cause, Evidence, Problem, SolutionTimes, Timing};
use crate::model::report::Backend;
use crate::model::rubric::{Check, Part};
use crate::model::submission::Submission;

/// The solution to some of a submission's parts, compiled and recorded.
#[derive(Debug)]
pub(super) struct Solution {
    /// For each of its parts, the index of the submission's.
    indices: Vec<usize>,
    prepared: Box<Prepared>,
}

/// `part` with only its relative cases, which are timed and nothing more.
fn only_timed(part: &Part) -> Part {
    let cases = part.relative_cases();
    // The first two are `compiles` and `launch`.
    let gates = part.checks.iter().take(2).cloned();
    let timing = (0..cases.len()).map(|case| Check {
        kind: Arc::new(Speed::only_timing(case)),
        ..part.checks[1].clone()
    });
    Part {
        checks: gates.chain(timing).collect(),
        cases: cases.iter().map(|&case| part.cases[case].clone()).collect(),
        forbidden_calls: Vec::new(),
        ..part.clone()
    }
}

/// Teams read this, so it does not repeat the solution's own problem.
fn failure(what: &str, cause: Cause) -> Problem {
    let what = match cause {
        Cause::Team => what,
        Cause::Grader | Cause::Limit => "could not be timed on this machine",
    };
    Problem::grader(format!(
        "The staff's solution {what}, so there is no speed to compare with. This is no fault of the submission: staff should run `warpgrade rubric check`, and grade again."
    ))
}

/// The times in the solution's `evidence`, by the indices of the cases in `part`.
fn times(part: &Part, evidence: Evidence) -> Result<BTreeMap<usize, Timing>, Problem> {
    if let Some(problem) = evidence.compile_problem {
        return Err(failure("does not compile", problem.cause));
    }
    if let Some(problem) = evidence.launch_problem {
        return Err(failure("fails in its launcher", problem.cause));
    }
    let mut times = BTreeMap::new();
    for (index, case) in part.relative_cases().into_iter().zip(evidence.cases) {
        let run = (case.run).map_err(|problem| failure("hangs or faults", problem.cause))?;
        let timing = run.timing.filter(|_| run.wrong == 0);
        let wrong = || failure("gives a wrong output", Cause::Team);
        times.insert(index, timing.ok_or_else(wrong)?);
    }
    Ok(times)
}

impl Grader {
    /// The solution to those of `parts` that a GPU will time beside it. `recorded` is the team's work on each.
    pub(super) fn prepare_solution(
        &self,
        parts: &[&Part],
        recorded: &[PreparedPart],
        threads: NonZeroUsize,
    ) -> Option<Solution> {
        let files = self.rubric.solution_files.as_deref()?;
        let is_wanted = |&index: &usize| {
            let part = parts[index];
            let has_every_case = |(_, cases): &(_, Vec<_>)| cases.len() == part.cases.len();
            part.solution_hash.is_some()
                && !part.relative_cases().is_empty()
                && self.backend() == Backend::Gpu
                && recorded[index]
                    .recorded
                    .as_ref()
                    .is_some_and(has_every_case)
        };
        let indices: Vec<_> = (0..parts.len()).filter(is_wanted).collect();
        let timed: Vec<_> = indices.iter().map(|&it| only_timed(parts[it])).collect();
        (!timed.is_empty()).then(|| {
            let (files, timed) = (Submission::clone(files), Vec::from_iter(&timed));
            let prepared = self.prepare(files, &timed, threads, &|_| ()).into();
            Solution { indices, prepared }
        })
    }

    /// Times the solution in the team's own turn at the GPU, and adds that to the evidence of `parts`.
    pub(super) fn time_solution<'a>(
        &'a self,
        Solution { indices, prepared }: Solution,
        parts: &mut [PreparedPart],
        turn: &mut Turn<'a>,
        progress: Progress<'_>,
    ) {
        progress("timing the staff's solution");
        let settings = (prepared.threads, false);
        let evidence = match &prepared.workspace {
            Ok(it) => self.run_parts(it, prepared.parts, settings, turn, &drop, &|_| ()),
            Err(_) => prepared.parts.into_iter().map(|it| it.evidence).collect(),
        };
        // The team's kernels must find nothing that the solution left behind.
        if let Some(Engine::Gpu(session)) = &mut turn.engine {
            session.start_afresh();
        }
        for (index, evidence) in indices.into_iter().zip(evidence) {
            let team = &mut parts[index];
            team.evidence.solution = Some(SolutionTimes {
                hash: team.part.solution_hash.clone().unwrap_or_default(),
                cases: times(&team.part, evidence),
            });
        }
    }
}
