//! `warpgrade rubric`.

use std::path::{Path, PathBuf};

use crate::grading::Grader;
use crate::model::points::Points;
use crate::model::report::{Report, Status};
use crate::model::rubric::{self, Part, Rubric};
use crate::model::submission::{Match, Submission};
use crate::strings::printable;
use warpgrade_reference::text::{counted, joined};

use super::options::Grading;
use super::{Exit, Failure, console};
use crate::grading;
use crate::unpack;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Validate a rubric, and grade the solution and the starter that it names
    #[command(mut_arg("rubric", |option| option.hide(true)))]
    Check {
        /// The rubric [default: the built-in one]
        #[arg(conflicts_with = "rubric")]
        file: Option<PathBuf>,
        #[command(flatten)]
        grading: Grading,
    },
    /// Print the built-in rubric, to start a copy from
    Show,
}

/// A submission that a rubric names, and whose grade is therefore known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Example {
    Solution,
    Starter,
}

pub fn run(command: &Command) -> Result<Exit, Failure> {
    match command {
        Command::Check { file, grading } => {
            let file = file.as_deref().or(grading.rubric.as_deref());
            check(&grading::rubric::load(file)?, grading)
        }
        Command::Show => {
            console::print(rubric::DEFAULT);
            Ok(Exit::Success)
        }
    }
}

fn check(rubric: &Rubric, grading: &Grading) -> Result<Exit, Failure> {
    let parts = rubric.select(&grading.parts)?;
    let named = [
        (Example::Solution, &rubric.solution),
        (Example::Starter, &rubric.starter),
    ];
    let mut examples = Vec::new();
    for (example, folder) in named {
        if let Some(folder) = folder {
            examples.push((example, example.read(folder, &parts)?));
        }
    }
    console::print(&printable(&summary(rubric)));
    if examples.is_empty() {
        console::print("\nIt names no `solution` or `starter`, so nothing was graded.\n");
        return Ok(Exit::Success);
    }

    let grader = Grader::new(rubric, &grading.options()?, &|_| ())?;
    grader
        .notes()
        .iter()
        .for_each(|note| console::warning(note));
    let mut reports = Vec::new();
    for (example, submission) in examples {
        let spinner = console::spinner();
        let report = grader.grade(submission, &parts, &|doing| {
            spinner.set_message(format!("the {}: {doing}", example.key()))
        });
        drop(spinner);
        Failure::if_interrupted()?;
        console::print(&printable(&example.account(&report)));
        reports.push((example, report));
    }
    verdict(&reports)
}

fn verdict(reports: &[(Example, Report)]) -> Result<Exit, Failure> {
    if reports.iter().any(|(_, report)| report.has(Status::Error)) {
        return Err(Failure::our_fault(
            "the grader or the machine failed, so the rubric is not proved. See the `error` lines above.",
        ));
    }
    let objections: Vec<_> = reports
        .iter()
        .filter_map(|(example, report)| example.objection(report))
        .collect();
    if objections.is_empty() {
        return Ok(Exit::Success);
    }
    Err(Failure::check_failed(objections.join(" Also, ")))
}

impl Example {
    /// The rubric's key for it.
    fn key(self) -> &'static str {
        match self {
            Self::Solution => "solution",
            Self::Starter => "starter",
        }
    }

    /// A folder with none of the parts' files is refused: as a starter it would prove nothing.
    fn read(self, folder: &Path, parts: &[&Part]) -> Result<Submission, Failure> {
        let wrong = |why: String| {
            Failure::wrong_call(format!(
                "the rubric's `{}`, which is relative to the rubric, is wrong: {why}",
                self.key()
            ))
        };
        let submission = unpack::read(folder).map_err(|error| wrong(error.to_string()))?;
        let is_missing = |part: &&Part| matches!(submission.find(&part.file), Match::Missing(_));
        if parts.iter().all(is_missing) {
            let files = joined(parts.iter().map(|part| &part.file), " or ");
            return Err(wrong(format!("{} has no {files}.", folder.display())));
        }
        Ok(submission)
    }

    /// Its score, and each check that explains it.
    fn account(self, report: &Report) -> String {
        let mut text = format!(
            "\nThe {} earns {} of {} points",
            self.key(),
            report.score,
            report.max_score
        );
        text += &match report.undecided {
            Points::ZERO => ".\n".to_owned(),
            points => format!("; this machine cannot decide {points}.\n"),
        };
        for part in &report.parts {
            for check in &part.checks {
                let label = match check.status {
                    Status::Error => "error",
                    Status::Fail => "fails",
                    Status::Pass if self == Self::Starter && check.points > Points::ZERO => "earns",
                    Status::Skipped if check.undecided && check.max_points > Points::ZERO => {
                        "undecided"
                    }
                    Status::Pass | Status::Skipped => continue,
                };
                let place = check.place.as_ref().map(|place| format!(" ({place})"));
                text += &format!(
                    "  {label} {}/{}{}: {}\n",
                    part.id,
                    check.id,
                    place.unwrap_or_default(),
                    check.message
                );
            }
        }
        text
    }

    /// What is wrong with this grade, if anything.
    fn objection(self, report: &Report) -> Option<&'static str> {
        match self {
            Self::Solution => report.has(Status::Fail).then_some(
                "the solution fails a check. Mend the solution, or the check that asks too much of it.",
            ),
            Self::Starter => (report.score > Points::ZERO).then_some(
                "the starter earns points. Take the answer out of it, or add a gate that it fails.",
            ),
        }
    }
}

fn summary(rubric: &Rubric) -> String {
    let total: Points = rubric.parts.iter().map(rubric::Part::points).sum();
    let width = rubric
        .parts
        .iter()
        .map(|part| part.id.len())
        .max()
        .unwrap_or(0);
    let rows = rubric.parts.iter().map(|part| {
        let checks = part.checks.iter().map(|check| match check.points {
            Points::ZERO => check.id.clone(),
            points => format!("{} ({points})", check.id),
        });
        format!(
            "  {:width$} {:>4}  {}: {}\n",
            part.id,
            part.points(),
            part.file,
            joined(checks, ", ")
        )
    });
    let questions = match rubric.questions.len() {
        0 => String::new(),
        count => {
            let points: Points = rubric
                .questions
                .iter()
                .map(|question| question.points)
                .sum();
            format!(
                ", and {points} more for {}",
                counted(count as u64, "question")
            )
        }
    };
    format!(
        "{}: valid, {}, {total} points{questions}\n{}",
        rubric.name,
        counted(rubric.parts.len() as u64, "part"),
        rows.collect::<String>()
    )
}
