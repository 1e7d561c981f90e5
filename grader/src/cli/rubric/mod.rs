//! `warpgrade rubric`.

mod check;
mod init;

use std::path::PathBuf;

use super::init::write_new;
use super::options::Grading;
use super::{Exit, Failure, console};
use crate::grading::rubric::Origin;
use crate::grading::shipped::Shipped;
use crate::strings::printable;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Draft a rubric, and a reference if it needs one, from a starter and a solution
    Init(init::Arguments),
    /// Validate a rubric, and try it on its solution, its starter and outputs that take no work
    #[command(mut_arg("rubric", |option| option.hide(true)))]
    Check {
        /// The rubric: a file, or a name from `rubric list` [default: the built-in one]
        #[arg(conflicts_with = "rubric")]
        file: Option<PathBuf>,
        #[command(flatten)]
        grading: Grading,
    },
    /// List the assignments that come with warpgrade
    List,
    /// Print the rubric of one of those, to start a copy from
    Show {
        /// The assignment [default: the built-in one]
        name: Option<PathBuf>,
        /// Write it into this folder instead, with its reference and its starter; overwrite nothing
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

pub fn run(command: &Command) -> Result<Exit, Failure> {
    match command {
        Command::Init(arguments) => return init::run(arguments),
        Command::Check { file, grading } => {
            let word = file.as_deref().or(grading.rubric.as_deref());
            return check::run(&Origin::of(word)?, grading);
        }
        Command::List => list()?,
        Command::Show { name, out: None } => {
            console::print(&printable(&Origin::of(name.as_deref())?.source()?));
        }
        Command::Show {
            name,
            out: Some(folder),
        } => {
            let files = super::init::shipped(name.as_deref())?.files().into_iter();
            write_new(files.map(|(path, bytes)| (folder.join(path), bytes)))?;
        }
    }
    Ok(Exit::Success)
}

fn list() -> Result<(), Failure> {
    let (all, built_in) = (Shipped::all(), super::init::shipped(None)?);
    let width = all.iter().map(|it| it.name().len()).max().unwrap_or(0);
    for shipped in &all {
        let rubric = Origin::Shipped(shipped.clone()).load()?;
        let mark = if *shipped == built_in {
            " (the default)"
        } else {
            ""
        };
        let name = shipped.name();
        console::print(&format!("{name:width$}  {}{mark}\n", rubric.name));
    }
    Ok(())
}
