//! `warpgrade check` on this machine.

use crate::cli::options::Grading;
use crate::cli::watch::Watched;
use crate::cli::{Failure, console};
use crate::grading::{self, Grader, SetupError};
use crate::model::report::{Report, Status};
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::Submission;
use crate::remote::Logins;

use super::{Graded, Ungraded, Venue};

struct Local {
    grader: Grader,
    /// Why a server did not do the grading, if one was asked to.
    fallback_note: Option<String>,
}

pub fn grade(
    grading: &Grading,
    submission: &Submission,
    fallback_note: Option<String>,
) -> Result<Graded, Ungraded> {
    let rubric = grading::rubric::load(grading.rubric.as_deref())?;
    let parts = rubric.parts_to_grade(&grading.parts, submission)?;
    let options = grading.options()?;
    let spinner = console::spinner();
    let grader = Grader::start(&rubric, &options, &|doing| {
        spinner.set_message(doing.to_owned())
    });
    drop(spinner);
    let refused = |error: SetupError| {
        let why = error.to_string();
        let mut report = grading::ungraded(&rubric, &parts, submission, options.seed, &why);
        report.notes.extend(fallback_note.clone());
        Ungraded {
            failure: error.into(),
            report: Some(report.into()),
        }
    };
    let grader = grader.map_err(refused)?;
    grader.sandbox_gap().into_iter().for_each(console::warning);
    let local = Local {
        grader,
        fallback_note: fallback_note.clone(),
    };
    let report = local.grade(submission, &parts)?;
    local.grader.confirm().map_err(refused)?;
    let server_could_help = local.fallback_note.is_none() && leaves_speed_open(&parts, &report);
    let watched = parts.iter().map(|part| Watched {
        id: part.id.clone(),
        file: part.file.clone(),
    });
    Ok(Graded {
        report,
        visibilities: (&rubric).into(),
        parts: watched.collect(),
        venue: Box::new(local),
        advice: server_could_help.then(how_to_ask_the_server),
    })
}

impl Local {
    fn grade(&self, submission: &Submission, parts: &[&Part]) -> Result<Report, Failure> {
        let spinner = console::spinner();
        let mut report = self.grader.grade(submission.clone(), parts, &|doing| {
            spinner.set_message(doing.to_owned())
        });
        report.notes.splice(..0, self.fallback_note.clone());
        let note = grading::starter::harness_note(self.grader.rubric(), submission, &report.parts);
        report.notes.extend(note);
        Failure::if_interrupted().map(|()| report.for_team())
    }
}

impl Venue for Local {
    fn regrade(
        &self,
        saved: &Submission,
        changed: &[&str],
        before: &Report,
    ) -> Result<Report, Ungraded> {
        let rubric = self.grader.rubric();
        let mut parts: Vec<_> = rubric.parts.iter().collect();
        parts.retain(|part| changed.contains(&part.id.as_str()));
        Ok(merged(rubric, before, self.grade(saved, &parts)?))
    }
}

/// `whole`, with the parts of `fresh` in place of its own.
fn merged(rubric: &Rubric, whole: &Report, fresh: Report) -> Report {
    let parts = whole.parts.iter().map(|old| {
        let new = fresh.parts.iter().find(|new| new.id == old.id);
        new.unwrap_or(old).clone()
    });
    let on_rubric_device = rubric.is_final_on(fresh.run.device.as_deref());
    Report::new(
        fresh.assignment,
        fresh.run,
        on_rubric_device,
        fresh.notes,
        parts.collect(),
    )
}

fn leaves_speed_open(parts: &[&Part], report: &Report) -> bool {
    parts.iter().zip(&report.parts).any(|(part, graded)| {
        let is_speed = |id: &str| part.speeds().any(|(check, _)| check.id == id);
        let mut checks = graded.checks.iter();
        checks
            .any(|check| check.undecided && check.status == Status::Skipped && is_speed(&check.id))
    })
}

fn how_to_ask_the_server() -> String {
    match Logins::load().unwrap_or_default().last() {
        Some(address) => format!(
            "\nThis machine cannot decide speed. To have {address} decide it, add --remote."
        ),
        None => "\nThis machine cannot decide speed. If your course has a grading server, run `warpgrade login URL` once, then add --remote.".into(),
    }
}
