//! `warpgrade batch`.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crate::class::{self, Machine, Regrade, Slurm, Watcher};
use crate::grading::BackendChoice;
use crate::grading::rubric::Origin;
use clap::ValueEnum;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::os::files;
use crate::strings;

use super::options::{Grading, own_path};
use super::{Exit, Failure, console};
use crate::grading;

/// The hidden subcommand that a Slurm task runs.
pub const TASK_COMMAND: &str = "batch-task";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    class: class::Options,
    /// Run every team again, as after an upgrade of warpgrade
    #[arg(long, conflicts_with = "regrade")]
    regrade_all: bool,
    /// The --out folder of an earlier term, whose code to compare the class's with; may be repeated
    #[arg(long, value_name = "DIR")]
    earlier: Vec<PathBuf>,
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
    /// Grade in a Slurm job array, and wait for it
    #[arg(long)]
    slurm: bool,
    /// An option for sbatch, such as --sbatch=--partition=gpu; may be repeated
    #[arg(
        long,
        value_name = "OPTION",
        allow_hyphen_values = true,
        requires = "slurm"
    )]
    sbatch: Vec<OsString>,
    /// How many tasks the array has [default: one for every 8 teams]
    #[arg(long, value_name = "N", requires = "slurm")]
    tasks: Option<NonZeroUsize>,
    /// How many of them may run at once
    #[arg(long, value_name = "N", requires = "slurm")]
    at_once: Option<NonZeroUsize>,
}

#[derive(clap::Args)]
pub struct TaskArguments {
    file: PathBuf,
    #[command(flatten)]
    grading: Grading,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// How the class stands
    Terminal,
    /// Each team's report, by the team's name
    Json,
    /// The text of junit.xml
    Junit,
    /// The text of grades.csv
    Csv,
    /// The text of index.html
    Html,
}

/// A bar on a terminal; in a log, a line for each tenth of the work.
#[derive(Default)]
struct Progress(OnceCell<ProgressBar>);

impl Watcher for Progress {
    fn say(&self, line: &str) {
        match self.0.get() {
            Some(bar) => bar.suspend(|| console::status(line)),
            None => console::status(line),
        }
    }

    fn start(&self, parts: usize) {
        let style =
            ProgressStyle::with_template("{wide_bar} {pos}/{len} parts, {elapsed} so far{msg}")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = || {
            ProgressBar::new(parts as u64)
                .with_style(style)
                .with_finish(ProgressFinish::AndClear)
        };
        console::keep_ticking(self.0.get_or_init(bar), Duration::from_millis(250));
    }

    fn advance(&self) {
        let Some(bar) = self.0.get() else { return };
        bar.inc(1);
        // Missing files are decided at once, and say nothing of how long the rest will take.
        if bar.elapsed() < Duration::from_secs(3) {
            return;
        }
        let (done, all) = (bar.position(), bar.length().unwrap_or(1).max(1));
        // Results come a team at a time, so the mean over the whole run is steadier than the recent rate.
        let left = HumanDuration(
            bar.elapsed()
                .mul_f64(all.saturating_sub(done) as f64 / done as f64),
        );
        bar.set_message(format!(", about {left} left"));
        if bar.is_hidden() && all >= 20 && done < all && 10 * done / all > 10 * (done - 1) / all {
            console::status(&format!("{done} of {all} parts, about {left} left"));
        }
    }
}

impl Arguments {
    fn slurm(&self) -> Result<Slurm, Failure> {
        let grading = &self.grading;
        // A task that gets no GPU must fail, not fall back on the simulator.
        let needs_gpu = matches!(grading.backend, BackendChoice::Auto | BackendChoice::Gpu);
        let backend = if needs_gpu {
            BackendChoice::Gpu
        } else {
            grading.backend
        };
        let mut command = vec![own_path()?.into(), TASK_COMMAND.into()];
        for (name, value) in [
            ("--backend", backend.to_possible_value()),
            ("--sandbox", grading.sandbox.to_possible_value()),
        ] {
            command.extend(
                value
                    .iter()
                    .flat_map(|value| [name.into(), value.get_name().into()]),
            );
        }
        let rubric = match Origin::of(grading.rubric.as_deref())? {
            Origin::BuiltIn => None,
            Origin::File(path) => Some(std::path::absolute(path).map_err(Failure::wrong_call)?),
            Origin::Shipped(shipped) => Some(shipped.name().into()),
        };
        command.extend(
            rubric
                .into_iter()
                .flat_map(|it| ["--rubric".into(), it.into()]),
        );
        command.extend(grading.jobs.map(|jobs| format!("--jobs={jobs}").into()));
        command.extend(grading.timings.then(|| "--timings".into()));
        command.extend(grading.fetch_nvcc.then(|| "--fetch-nvcc".into()));
        Ok(Slurm {
            options: self.sbatch.clone(),
            tasks: self.tasks.map(NonZeroUsize::get),
            at_once: self.at_once.map(NonZeroUsize::get),
            needs_gpu,
            command,
        })
    }
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let grading = &arguments.grading;
    let snapshot = grading::rubric::Snapshot::read(grading.rubric.as_deref())?;
    let rubric = snapshot.rubric()?;
    let slurm = arguments.slurm.then(|| arguments.slurm()).transpose()?;
    let machine = Machine {
        options: grading.options()?,
        seed_is_given: grading.seed.is_some(),
        slurm,
    };
    let summary = class::run(
        &arguments.class,
        (&rubric, Some(&snapshot)),
        rubric.select(&grading.parts)?,
        if arguments.regrade_all {
            Regrade::All
        } else {
            Regrade::Named
        },
        &arguments.earlier,
        machine,
        &Progress::default(),
    )?;
    let output = |name| {
        files::read(&summary.outputs.join(name))
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    for format in &arguments.formats {
        console::print(&match format {
            Format::Terminal => summary
                .lines
                .iter()
                .map(|line| strings::printable(line).replace('\n', " ") + "\n")
                .collect(),
            Format::Json => {
                let by_team: BTreeMap<_, _> = summary
                    .reports
                    .iter()
                    .map(|(team, report)| (team, report))
                    .collect();
                serde_json::to_string_pretty(&by_team).map_err(Failure::our_fault)? + "\n"
            }
            Format::Junit => output("junit.xml")?,
            Format::Csv => output("grades.csv")?,
            Format::Html => output("index.html")?,
        });
    }
    Ok(summary.ending.into())
}

pub fn run_task(arguments: &TaskArguments) -> Result<Exit, Failure> {
    let rubric = grading::rubric::load(arguments.grading.rubric.as_deref())?;
    class::run_task(
        &arguments.file,
        &rubric,
        &arguments.grading.options()?,
        &Progress::default(),
    )?;
    Ok(Exit::Success)
}
