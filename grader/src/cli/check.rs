//! `warpgrade check`.

use std::path::PathBuf;

use crate::grading::{self, Grader};
use crate::model::report::Report;
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::{Match, Submission};
use crate::render::prose;
use crate::strings;

use super::formats::{self, Outputs};
use super::options::Grading;
use super::{Exit, Failure, console, watch};
use crate::unpack;

#[derive(clap::Args)]
pub struct Arguments {
    /// The submission: a folder, a zip or tar.gz, or one source file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Keep running, and grade a part again whenever one of its files is saved
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    outputs: formats::Choice,
    #[command(flatten)]
    grading: Grading,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let rubric = grading::rubric::load(arguments.grading.rubric.as_deref())?;
    let mut submission = unpack::read(&arguments.path)?;
    let parts = parts_to_grade(&rubric, &arguments.grading.parts, &submission)?;
    let options = arguments.grading.options()?;
    let outputs = Outputs::prepare(&arguments.outputs, &rubric, &arguments.path)?;
    let spinner = console::spinner();
    let grader = Grader::new(&rubric, &options, &|doing| {
        spinner.set_message(doing.to_owned())
    });
    drop(spinner);
    let grader = match grader {
        Ok(grader) => grader,
        Err(error) => {
            // An older report must not be taken for this run's.
            Failure::if_interrupted()?;
            outputs.publish(&grading::ungraded(
                &rubric,
                &parts,
                &submission,
                options.seed,
                &error.to_string(),
            ))?;
            return Err(error.into());
        }
    };
    grader.sandbox_gap().into_iter().for_each(console::warning);
    let mut report = grade(&grader, &submission, &parts)?;
    outputs.print(&report, &report)?;
    outputs.publish(&report)?;
    if !arguments.watch {
        return Ok(Exit::from(&report));
    }
    loop {
        console::status(&format!(
            "\nIn all: {} Watching for saves; Ctrl-C stops.",
            prose::score(&report)
        ));
        let (saved, changed) = watch::next_save(&arguments.path, &submission, &parts)?;
        let ids: Vec<_> = changed.iter().map(|part| part.id.as_str()).collect();
        console::status(&format!("\nGrading again: {}\n", ids.join(", ")));
        let fresh = grade(&grader, &saved, &changed)?;
        (submission, report) = (saved, watch::merged(&rubric, report, &fresh));
        outputs.print(&report, &fresh)?;
        outputs.publish(&report)?;
    }
}

fn grade(grader: &Grader, submission: &Submission, parts: &[&Part]) -> Result<Report, Failure> {
    let spinner = console::spinner();
    let report = grader.grade(submission.clone(), parts, &|doing| {
        spinner.set_message(doing.to_owned())
    });
    Failure::if_interrupted().map(|()| report)
}

/// The parts that were asked for; for one file and no `--part`, the parts that it is the file of.
fn parts_to_grade<'r>(
    rubric: &'r Rubric,
    ids: &[String],
    submission: &Submission,
) -> Result<Vec<&'r Part>, Failure> {
    let mut parts = rubric.select(ids)?;
    if let Some(file) = submission.single_file().filter(|_| ids.is_empty()) {
        parts.retain(
            |part| matches!(submission.find(&part.file), Match::Found { path, .. } if path == file),
        );
        if parts.is_empty() {
            let suggestion =
                strings::suggestion(file, rubric.parts.iter().map(|part| part.file.as_str()));
            return Err(Failure::wrong_call(format!(
                "{file} is not the file of any part. {suggestion}"
            )));
        }
    }
    Ok(parts)
}
