//! `warpgrade doctor`.

use std::path::PathBuf;

use crate::grading::doctor::{self, Health};
use anstyle::AnsiColor;

use crate::strings::printable;

use super::{Exit, Failure, console, options};
use crate::grading;

#[derive(clap::Args)]
pub struct Arguments {
    /// The rubric, which names the card [default: the built-in one]
    #[arg(long, value_name = "FILE|NAME")]
    rubric: Option<PathBuf>,
    /// Install NVIDIA's compiler into the cache if no nvcc is found
    #[arg(long)]
    fetch_nvcc: bool,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let rubric = grading::rubric::load(arguments.rubric.as_deref())?;
    let spinner = console::spinner().with_message("examining this machine");
    let announce = || spinner.set_message("fetching nvcc (270 MB)");
    let diagnoses = doctor::examine(
        &rubric,
        &options::own_path()?,
        arguments.fetch_nvcc.then_some(&announce),
    );
    spinner.finish_and_clear();
    for diagnosis in &diagnoses {
        let (colour, word) = match diagnosis.health {
            Health::Good => (AnsiColor::Green, "ok"),
            Health::Limited => (AnsiColor::Yellow, "limited"),
            Health::Broken => (AnsiColor::Red, "broken"),
        };
        let style = colour.on_default().bold();
        console::print(&format!(
            "{style}{word:8}{style:#} {:9} {}\n",
            diagnosis.subject,
            printable(&diagnosis.detail)
        ));
    }
    let exits = diagnoses
        .iter()
        .map(|diagnosis| Exit::from(diagnosis.health));
    Ok(exits.max().unwrap_or_default())
}
