//! Getting a task run: as a child process, or as a Slurm job.

mod local;
mod slurm;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::task::{self, Finished, Folder, Task};
use super::{ServeError, Settings};
use crate::grading::stored::Authority;
use crate::grading::{self, BackendChoice, Grader, SetupError};
use crate::model::report::Backend;
use crate::model::rubric::Rubric;
use crate::model::submission::Submission;
use crate::os::files::{self, FileError};
use crate::os::parallel;
use crate::os::sandbox::{Mode, Sandbox};
use crate::strings;

/// The jobs that are handed to Slurm at once, unless staff say otherwise.
const SLURM_AT_ONCE: usize = 8;

/// Where, and how, to grade.
pub struct Machine {
    /// The options that `check` has too. The sandbox is required, whatever they say.
    pub options: grading::Options,
    /// Whether their seed was asked for, and so holds for every job.
    pub seed_is_given: bool,
    /// Whether their number of cores was, and so holds on a Slurm node too.
    pub cores_are_given: bool,
    /// Whether to log where each task's time went.
    pub timings: bool,
    /// How many jobs run at once.
    pub at_once: Option<NonZeroUsize>,
    /// With this, tasks go to Slurm, and it holds the site's options for sbatch.
    pub slurm: Option<Vec<OsString>>,
}

pub(super) struct Runner {
    /// How many jobs run at once.
    pub at_once: usize,
    /// How much a task can decide.
    pub authority: Authority,
    /// What holds for every report, such as that there is no GPU.
    pub notes: Vec<String>,
    /// Holds each task's folder, and uploads that are under way.
    pub scratch: PathBuf,
    backend: Backend,
    gpus: Vec<String>,
    /// The folder and the GPU of each task, by its job's id.
    running: Mutex<HashMap<String, (PathBuf, usize)>>,
}

impl Runner {
    /// Makes sure that tasks can run. The grader that is given back keeps the driver loaded.
    pub fn new(settings: &Settings, rubric: &Rubric) -> Result<(Self, Option<Grader>), ServeError> {
        let machine = &settings.machine;
        let options = grading::Options {
            sandbox: Mode::Require,
            ..machine.options.clone()
        };
        let scratch = settings.data.join("scratch");
        let scratch = std::path::absolute(&scratch).map_err(FileError::on("open", &scratch))?;
        slurm::cancel_leftovers(&scratch);
        // A killed server's tasks may still be tidying up in there.
        let _ = fs::remove_dir_all(&scratch);
        files::create_folder(&scratch)?;

        // A task is told its backend, so that one which loses its GPU fails instead of simulating.
        let (backend, authority) = match options.backend {
            BackendChoice::Auto | BackendChoice::Gpu => (Backend::Gpu, Authority::RubricCard),
            BackendChoice::Sim => (Backend::Sim, Authority::Simulator),
            BackendChoice::None => (Backend::None, Authority::Nothing),
        };
        let mut runner = Self {
            at_once: SLURM_AT_ONCE,
            authority,
            notes: Vec::new(),
            scratch,
            backend,
            gpus: Vec::new(),
            running: Mutex::default(),
        };
        let mut local = None;
        if let Some(sbatch) = &machine.slurm {
            if let Some(gap) = Sandbox::detect(&options.helper, options.sandbox).gap() {
                return Err(SetupError::Sandbox(gap.into()).into());
            }
            slurm::try_out(&runner.scratch, sbatch, backend == Backend::Gpu)?;
        } else {
            let grader = local.insert(Grader::new(rubric, &options, &|doing| {
                (settings.log)(doing)
            })?);
            grader
                .warm_up()
                .map_err(|problem| ServeError::CannotGrade(problem.message))?;
            let run = grader.provenance(&Submission::default(), 0);
            (runner.backend, runner.authority) = (run.backend, Authority::of(&run, rubric));
            runner.notes = grader.notes().to_vec();
            runner.gpus = (0..grader.gpus().len().max(1))
                .map(|gpu| task::place(grader, gpu))
                .collect();
            // Two for each GPU, so that one compiles while the other runs.
            runner.at_once = (options.jobs.get() / 2).max(2 * runner.gpus.len());
        }
        runner.at_once = machine.at_once.map_or(runner.at_once, NonZeroUsize::get);
        runner.notes.iter().for_each(|note| (settings.log)(note));
        Ok((runner, local))
    }

    /// The places where tasks run, as far as they are known before any has.
    pub fn gpus(&self) -> &[String] {
        &self.gpus
    }

    fn running(&self) -> MutexGuard<'_, HashMap<String, (PathBuf, usize)>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the task of this job is doing, in a few words.
    pub fn progress(&self, job: &str) -> Option<String> {
        let (folder, _) = self.running().get(job)?.clone();
        Folder(folder).progress()
    }

    /// Runs `task` for the job with this id, on the GPU that has the fewest others.
    pub fn run(
        &self,
        settings: &Settings,
        job: &str,
        seed: u64,
        mut task: Task,
    ) -> Result<Finished, ServeError> {
        let (machine, scratch) = (&settings.machine, files::scratch_folder(&self.scratch)?);
        let folder = Folder(scratch.path().into());
        let tasks = {
            let mut running = self.running();
            let load = |gpu: &usize| running.values().filter(|(_, used)| used == gpu).count();
            task.gpu = (0..self.gpus.len()).min_by_key(load).unwrap_or(0);
            running.insert(job.into(), (folder.0.clone(), task.gpu));
            running.len()
        };
        let ran = folder.write(&task).and_then(|()| {
            drop(task);
            let mut command = self.command(machine, &folder, seed);
            match &machine.slurm {
                Some(options) => {
                    command.extend(
                        machine
                            .cores_are_given
                            .then(|| format!("--jobs={}", machine.options.jobs).into()),
                    );
                    slurm::run(&command, &folder, options, self.backend == Backend::Gpu)
                }
                None => {
                    command.push(
                        format!("--jobs={}", parallel::share(machine.options.jobs, tasks)).into(),
                    );
                    local::run(&command, &folder)
                }
            }
        });
        self.running().remove(job);
        let log = logs(&folder.0);
        if machine.timings {
            (settings.log)(&log);
        }
        match ran? {
            _ if folder.has_result() => folder.result(),
            ending => {
                let said = format!("{ending}. {}", strings::clipped(log.trim(), 1000));
                Err(if folder.progress().is_some() {
                    ServeError::NoResult(said)
                } else {
                    ServeError::NotStarted(said)
                })
            }
        }
    }

    fn command(&self, machine: &Machine, folder: &Folder, seed: u64) -> Vec<OsString> {
        let backend = match self.backend {
            Backend::Gpu => "--backend=gpu",
            Backend::Sim => "--backend=sim",
            Backend::None => "--backend=none",
        };
        let mut words = vec![
            machine.options.helper.clone().into(),
            task::COMMAND.into(),
            folder.0.clone().into(),
        ];
        words.extend([backend, "--sandbox=require", &format!("--seed={seed}")].map(OsString::from));
        words.extend(machine.options.fetch_nvcc.then(|| "--fetch-nvcc".into()));
        words.extend(machine.timings.then(|| "--timings".into()));
        words
    }
}

/// What a task printed.
fn logs(folder: &Path) -> String {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let logs = paths.filter(|path| path.extension().is_some_and(|extension| extension == "log"));
    logs.filter_map(|path| files::read_at_most(&path, 1 << 20).ok())
        .map(|bytes| strings::decode(&bytes))
        .collect()
}
