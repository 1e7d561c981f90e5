//! `warpgrade rubric`.

use std::path::PathBuf;

use warpgrade::report::Points;
use warpgrade::rubric::{self, Rubric};
use warpgrade::text::printable;
use warpgrade_reference::text::{counted, joined};

use super::{Exit, Failure, console};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Validate a rubric, and list its parts and points
    Check {
        /// The rubric [default: the built-in one]
        file: Option<PathBuf>,
    },
    /// Print the built-in rubric, to start a copy from
    Show,
}

pub fn run(command: &Command) -> Result<Exit, Failure> {
    match command {
        Command::Check { file } => {
            console::print(&printable(&summary(&Rubric::load(file.as_deref())?)))
        }
        Command::Show => console::print(rubric::DEFAULT),
    }
    Ok(Exit::Success)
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
    format!(
        "{}: valid, {}, {total} points\n{}",
        rubric.name,
        counted(rubric.parts.len() as u64, "part"),
        rows.collect::<String>()
    )
}
