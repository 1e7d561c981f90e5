//! `warpgrade rubric check`.

use std::path::Path;

use warpgrade_reference::text::{counted, joined};

use crate::cli::options::Grading;
use crate::cli::{Exit, Failure, console};
use crate::grading::rubric::Origin;
use crate::grading::shipped::Shipped;
use crate::grading::{Grader, hollow};
use crate::model::points::Points;
use crate::model::report::{Report, Status};
use crate::model::rubric::{self, Part, Rubric};
use crate::model::submission::{Match, Submission};
use crate::strings::printable;
use crate::unpack;

/// What has been found against the rubric.
#[derive(Default)]
struct Doubts {
    objections: Vec<&'static str>,
    has_error: bool,
}

/// A submission that a rubric names, and whose grade is therefore known.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Example {
    Solution,
    Starter,
}

pub fn run(origin: &Origin, grading: &Grading) -> Result<Exit, Failure> {
    let rubric = &origin.load()?;
    let parts = rubric.select(&grading.parts)?;
    let named = [
        (Example::Solution, &rubric.solution),
        (Example::Starter, &rubric.starter),
    ];
    let (mut examples, lacks_solution) = (Vec::new(), is_bare_copy(rubric));
    for (example, folder) in named {
        if let Some(folder) = folder
            && !(lacks_solution && example == Example::Solution)
        {
            examples.push((example, example.read(folder, &parts)?));
        }
    }
    console::print(&printable(&summary(rubric)));
    if let Origin::Shipped(shipped) = origin {
        console::print("\nIts solution does not come with warpgrade, so none was graded.\n");
        examples.push((Example::Starter, shipped.starter()));
    } else if lacks_solution {
        console::print(
            "\nIts solution does not come with warpgrade, so none was graded. Put yours in solution/, beside the rubric.\n",
        );
    } else if examples.is_empty() {
        console::print("\nIt names no `solution` or `starter`, so nothing was graded.\n");
    }

    let options = grading.options()?;
    let mut cases = parts.iter().flat_map(|part| &part.cases);
    let grader = (!examples.is_empty() || cases.any(|case| case.answer.is_some()))
        .then(|| Grader::new(rubric, &options, &|_| ()))
        .transpose()?;
    let mut doubts = Doubts::default();
    if let Some(grader) = &grader {
        (grader.notes().iter()).for_each(|note| console::warning(note));
        for (example, submission) in examples {
            let spinner = console::spinner();
            let report = grader.grade(submission, &parts, &|doing| {
                spinner.set_message(format!("the {}: {doing}", example.key()))
            });
            drop(spinner);
            Failure::if_interrupted()?;
            console::print(&printable(&example.account(&report)));
            doubts.has_error |= report.has(Status::Error);
            doubts.objections.extend(example.objection(&report));
        }
    }
    doubts.try_hollow_outputs(&parts, grader.as_ref(), options.seed)?;
    doubts.verdict()
}

/// Whether this is what `rubric show --out` writes: a shipped rubric that has no solution yet.
fn is_bare_copy(rubric: &Rubric) -> bool {
    let is_absent =
        |folder: &Path| folder.ends_with("solution") && folder.symlink_metadata().is_err();
    let is_source = |it| {
        Origin::Shipped(it)
            .load()
            .is_ok_and(|it| it.name == rubric.name)
    };
    rubric.solution.as_deref().is_some_and(is_absent) && Shipped::all().into_iter().any(is_source)
}

impl Doubts {
    fn try_hollow_outputs(
        &mut self,
        parts: &[&Part],
        grader: Option<&Grader>,
        seed: u64,
    ) -> Result<(), Failure> {
        let (mut lines, mut has_hole, mut has_error) = (String::new(), false, false);
        for part in parts {
            let spinner = console::spinner().with_message(format!("constants for {}", part.id));
            let trial = hollow::trial(part, grader, seed);
            drop(spinner);
            Failure::if_interrupted()?;
            let mut say = |label, text: &str| lines += &format!("  {label} {}: {text}\n", part.id);
            match trial {
                Ok(trial) => {
                    has_hole |= !trial.holes.is_empty();
                    trial.holes.iter().for_each(|it| say("loose", it));
                    trial.remarks.iter().for_each(|it| say("note", it));
                }
                Err(problem) => {
                    has_error = true;
                    say("error", &problem.message);
                }
            }
        }
        let outcome = match (has_hole, has_error) {
            (true, _) => "passes",
            (_, true) => "could not be tried",
            _ => "fails",
        };
        let text = format!("\nA constant or empty output {outcome}.\n{lines}");
        console::print(&printable(&text));
        self.has_error |= has_error;
        let objection = "an output that takes no work passes. See the `loose` lines above.";
        self.objections.extend(has_hole.then_some(objection));
        Ok(())
    }

    fn verdict(self) -> Result<Exit, Failure> {
        if self.has_error {
            return Err(Failure::our_fault(
                "the grader, the machine or the rubric's reference failed, so the rubric is not proved. See the `error` lines above.",
            ));
        }
        if self.objections.is_empty() {
            return Ok(Exit::Success);
        }
        Err(Failure::check_failed(self.objections.join(" Also, ")))
    }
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
