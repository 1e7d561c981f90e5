//! `warpgrade check`.

use std::path::PathBuf;

use warpgrade::grade::{self, Grader};
use warpgrade::intake::{Match, Submission};
use warpgrade::report::{Report, Status, junit, terminal};
use warpgrade::rubric::{Part, Rubric};
use warpgrade::{files, text};

use super::options::Grading;
use super::{Exit, Failure, console};

#[derive(clap::Args)]
pub struct Arguments {
    /// The submission: a folder, a zip or tar.gz, or one source file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Write report.json and junit.xml into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What to print; may be repeated
    #[arg(
        long = "format",
        value_name = "NAME",
        value_enum,
        default_value = "terminal"
    )]
    formats: Vec<Format>,
    #[command(flatten)]
    grading: Grading,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// The result for a person
    Terminal,
    /// The text of report.json
    Json,
    /// The text of junit.xml
    Junit,
}

impl Format {
    fn render(self, report: &Report) -> Result<String, Failure> {
        match self {
            Self::Terminal => Ok(terminal::render(report)),
            Self::Json => report.to_json().map_err(Failure::our_fault),
            Self::Junit => junit::render(report)
                .map(|xml| String::from_utf8_lossy(&xml).into_owned())
                .map_err(Failure::our_fault),
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let rubric = Rubric::load(arguments.grading.rubric.as_deref())?;
    let submission = Submission::read(&arguments.path)?;
    let parts = parts_to_grade(&rubric, &arguments.grading.parts, &submission)?;
    let options = arguments.grading.options()?;
    if let Some(folder) = &arguments.out {
        // A folder that cannot be written is found out before the work, not after it.
        files::create_folder(folder)
            .and_then(|()| files::scratch_folder(folder))
            .map_err(Failure::wrong_call)?;
    }
    let spinner = console::spinner();
    let progress = |doing: &str| spinner.set_message(doing.to_owned());
    let grader = match Grader::new(&rubric, &options, &progress) {
        Ok(grader) => grader,
        Err(error) => {
            // An older report must not be taken for this run's.
            Failure::if_interrupted()?;
            save(
                arguments,
                &grade::ungraded(
                    &rubric,
                    &parts,
                    &submission,
                    options.seed,
                    &error.to_string(),
                ),
            )?;
            return Err(error.into());
        }
    };
    grader
        .sandbox_gap()
        .into_iter()
        .for_each(|gap| spinner.suspend(|| console::warning(gap)));
    let report = grader.grade(submission, &parts, &progress);
    spinner.finish_and_clear();
    Failure::if_interrupted()?;
    for format in &arguments.formats {
        console::print(&format.render(&report)?);
    }
    save(arguments, &report)?;
    Ok(
        match (report.has(Status::Error), report.has(Status::Fail)) {
            (true, _) => Exit::OurFault,
            (false, true) => Exit::CheckFailed,
            (false, false) => Exit::Success,
        },
    )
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
                text::suggestion(file, rubric.parts.iter().map(|part| part.file.as_str()));
            return Err(Failure::wrong_call(format!(
                "{file} is not the file of any part. {suggestion}"
            )));
        }
    }
    Ok(parts)
}

fn save(arguments: &Arguments, report: &Report) -> Result<(), Failure> {
    let Some(folder) = &arguments.out else {
        return Ok(());
    };
    for (name, format) in [("report.json", Format::Json), ("junit.xml", Format::Junit)] {
        files::write_atomically(&folder.join(name), format.render(report)?)?;
    }
    Ok(())
}
