//! The stages in order, for one submission: build, record, run, check.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;

use warpgrade_reference::data::derive_seed;

use crate::build::{Builder, Image, Program, Shortcuts, Stage};
use crate::cache::Cache;
use crate::evidence::{Evidence, Setback};
use crate::intake::Submission;
use crate::record::Recorder;
use crate::report::{Backend, Provenance, Report};
use crate::rubric::{Part, Rubric};
use crate::run::gpu::{self, Gpu, Session, Survey};
use crate::run::{Engine, Job, Recording};
use crate::sandbox::{self, Sandbox};
use crate::timings::{Activity, timed};
use crate::toolchain::{Toolchain, ToolchainError};
use crate::{check, parallel};

/// Told what the grader is doing now, in a few words.
pub type Progress<'a> = &'a (dyn Fn(&str) + Sync);

/// What `--backend` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum BackendChoice {
    /// A Hopper GPU if there is one, else the simulator.
    #[default]
    Auto,
    /// A Hopper GPU, or stop.
    Gpu,
    /// The simulator, which decides all but speed.
    Sim,
    /// Run no kernels: check only what the launch plan decides.
    None,
}

/// How to grade.
#[derive(Clone, Debug)]
pub struct Options {
    /// What is to run the kernels.
    pub backend: BackendChoice,
    /// How much confinement is demanded.
    pub sandbox: sandbox::Mode,
    /// The seed of every input.
    pub seed: u64,
    /// Whether to install nvcc if there is none.
    pub fetch_nvcc: bool,
    /// How many cores to compile on.
    pub jobs: NonZeroUsize,
    /// The ways in which building may save time.
    pub shortcuts: Shortcuts,
    /// The `warpgrade` binary, which is started again to confine programs and to drive the GPU.
    pub helper: PathBuf,
}

/// Why this machine cannot grade at all.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// There is no compiler.
    #[error(transparent)]
    Toolchain(#[from] ToolchainError),
    /// The sandbox is required and missing.
    #[error("--sandbox require: {0}")]
    Sandbox(String),
    /// A GPU is required and missing.
    #[error(
        "--backend gpu needs a Hopper GPU, but {0}. Use --backend sim, or run `warpgrade doctor`."
    )]
    NoGpu(String),
}

/// A machine that is ready to grade against one rubric. Threads can share it.
#[derive(Debug)]
pub struct Grader<'r> {
    rubric: &'r Rubric,
    seed: u64,
    jobs: NonZeroUsize,
    builder: Builder,
    backend: Backend,
    survey: Survey,
    notes: Vec<String>,
}

/// A submission that has been built and recorded, and waits only for its kernels to be run.
#[derive(Debug)]
pub struct Prepared<'r> {
    stage: Result<Stage, Setback>,
    parts: Vec<PreparedPart<'r>>,
}

#[derive(Debug)]
struct PreparedPart<'r> {
    part: &'r Part,
    evidence: Evidence,
    recorded: Option<(Image, Vec<Recording>)>,
}

/// Narrows `survey` to the rubric's own kind of GPU, else to any Hopper; or says why there is none.
pub fn hopper_gpus(mut survey: Survey, rubric: &Rubric) -> Result<Survey, String> {
    let (mut hoppers, others): (Vec<_>, Vec<_>) = survey.gpus.drain(..).partition(Gpu::is_hopper);
    if hoppers.iter().any(|gpu| rubric.device.is(&gpu.name)) {
        hoppers.retain(|gpu| rubric.device.is(&gpu.name));
    }
    match (hoppers.is_empty(), others.first()) {
        (false, _) => {
            survey.gpus = hoppers;
            Ok(survey)
        }
        (true, Some(other)) => Err(format!("the {} here is not a Hopper GPU", other.name)),
        (true, None) => Err("the driver sees no GPU".into()),
    }
}

impl<'r> Grader<'r> {
    /// Finds the sandbox, the compiler and the GPUs.
    pub fn new(
        rubric: &'r Rubric,
        options: &Options,
        progress: Progress<'_>,
    ) -> Result<Self, SetupError> {
        let (cache, sandbox) = (
            Cache::locate(),
            Sandbox::detect(&options.helper, options.sandbox),
        );
        if let Some(gap) = sandbox
            .gap()
            .filter(|_| options.sandbox == sandbox::Mode::Require)
        {
            return Err(SetupError::Sandbox(gap.to_owned()));
        }
        let announce = || progress("fetching nvcc (270 MB)");
        let toolchain = Toolchain::find(&cache, options.fetch_nvcc.then_some(&announce))?;
        let mut notes: Vec<_> = sandbox
            .gap()
            .map(|gap| format!("No full sandbox: {gap}"))
            .into_iter()
            .collect();
        let (backend, survey) = match options.backend {
            BackendChoice::None => (Backend::None, Survey::default()),
            BackendChoice::Sim => (Backend::Sim, Survey::default()),
            choice => match gpu::survey(&sandbox).and_then(|all| hopper_gpus(all, rubric)) {
                Ok(survey) => (Backend::Gpu, survey),
                Err(why) if choice == BackendChoice::Gpu => return Err(SetupError::NoGpu(why)),
                Err(why) => {
                    notes.push(format!("The kernels ran on the simulator, because {why}."));
                    (Backend::Sim, Survey::default())
                }
            },
        };
        let mut builder = Builder::new(toolchain, sandbox, cache, rubric.compile_seconds);
        builder.shortcuts = options.shortcuts;
        Ok(Self {
            rubric,
            seed: options.seed,
            jobs: options.jobs,
            builder,
            backend,
            survey,
            notes,
        })
    }

    /// The GPUs that kernels run on; none unless that is the backend.
    pub fn gpus(&self) -> &[Gpu] {
        &self.survey.gpus
    }

    /// How many cores it compiles on.
    pub fn jobs(&self) -> NonZeroUsize {
        self.jobs
    }

    /// What the sandbox lacks, to warn of before anything is run.
    pub fn sandbox_gap(&self) -> Option<&str> {
        self.builder.sandbox.gap()
    }

    /// What holds for every report from this machine, such as a missing sandbox.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Grades `parts` of one submission, on every core and the first GPU.
    pub fn grade(
        &self,
        submission: Submission,
        parts: &[&'r Part],
        progress: Progress<'_>,
    ) -> Report {
        let run = self.provenance(&submission, 0);
        let prepared = self.prepare(submission, parts, self.jobs, progress);
        score(
            self.rubric,
            parts,
            &self.run(prepared, 0, progress),
            run,
            self.notes.clone(),
        )
    }

    /// What is needed to repeat the grading of `submission` on the GPU at this index.
    pub fn provenance(&self, submission: &Submission, gpu: usize) -> Provenance {
        Provenance {
            nvcc: Some(self.builder.toolchain.version.clone()),
            backend: self.backend,
            device: self.gpus().get(gpu).map(|gpu| gpu.name.clone()),
            sandbox: self.builder.sandbox.layers(),
            ..provenance(self.rubric, submission, self.seed)
        }
    }

    /// Builds and records `parts`, up to `threads` of them at a time. This needs no GPU.
    pub fn prepare(
        &self,
        submission: Submission,
        parts: &[&'r Part],
        threads: NonZeroUsize,
        progress: Progress<'_>,
    ) -> Prepared<'r> {
        let stage = Stage::new(submission).map_err(Setback::from);
        progress("compiling");
        let built = thread::scope(|scope| {
            // On a cold cache our own code is built meanwhile. A thread that cannot start costs only time.
            let _ = thread::Builder::new().spawn_scoped(scope, || self.builder.support());
            if self.backend == Backend::Gpu {
                let _ =
                    thread::Builder::new().spawn_scoped(scope, || self.builder.checking_kernels());
            }
            match &stage {
                Ok(stage) => self.builder.build(self.rubric, parts, stage, threads),
                Err(setback) => (parts.iter())
                    .map(|_| (Err(setback.clone()), Evidence::default()))
                    .collect(),
            }
        });
        progress("recording the launchers");
        let record = |(&part, (program, evidence)): (&&'r Part, (Result<_, _>, _))| {
            let built =
                program.and_then(|program| Ok((stage.as_ref().map_err(Clone::clone)?, program)));
            timed(Activity::Record, || self.record(part, built, evidence))
        };
        Prepared {
            parts: parallel::map(parts.iter().zip(built), threads, record),
            stage,
        }
    }

    fn record(
        &self,
        part: &'r Part,
        built: Result<(&Stage, Program), Setback>,
        mut evidence: Evidence,
    ) -> PreparedPart<'r> {
        let recorded = built
            .map_err(|setback| evidence.build_setback = Some(setback))
            .ok()
            .and_then(|(stage, program)| {
                let recorder = Recorder {
                    builder: &self.builder,
                    stage,
                    part,
                    program: &program,
                    seconds: self.rubric.launcher_seconds,
                };
                let record = |(index, case): (_, &crate::rubric::Case)| {
                    recorder
                        .record(index, &mut evidence)
                        .map_err(|setback| Setback {
                            message: case.label(&setback.message),
                            ..setback
                        })
                };
                let plans = part
                    .cases
                    .iter()
                    .enumerate()
                    .map(record)
                    .collect::<Result<Vec<_>, _>>();
                plans
                    .map_err(|setback| evidence.launch_setback = Some(setback))
                    .ok()
                    .map(|plans| self.ready(part, stage, program.image, plans))
            });
        PreparedPart {
            part,
            evidence,
            recorded,
        }
    }

    /// Does what a run on a GPU needs of the CPU, before the GPU is taken.
    fn ready(
        &self,
        part: &Part,
        stage: &Stage,
        mut image: Image,
        mut recordings: Vec<Recording>,
    ) -> (Image, Vec<Recording>) {
        if self.backend == Backend::Gpu {
            let probes =
                check::code_probes(part, recordings.iter().map(|recording| &recording.summary));
            image.variants = self.builder.variants(&image, probes, stage.root());
            for (case, recording) in recordings.iter_mut().enumerate() {
                self.job(part, case, stage, &image).probe_ahead(recording);
            }
        }
        (image, recordings)
    }

    fn job<'a>(
        &'a self,
        part: &'a Part,
        case: usize,
        stage: &'a Stage,
        image: &'a Image,
    ) -> Job<'a> {
        // A part's inputs do not depend on which other parts are graded.
        let seed = part
            .id
            .bytes()
            .fold(self.seed, |seed, byte| derive_seed(seed, byte.into()));
        Job {
            rubric: self.rubric,
            part,
            case,
            stage,
            image,
            seed,
        }
    }

    /// Runs the kernels, on the GPU at this index if the backend is a GPU, and gives the evidence
    /// for each part. The GPU is held against other processes too.
    pub fn run(&self, prepared: Prepared<'r>, gpu: usize, progress: Progress<'_>) -> Vec<Evidence> {
        let Prepared { stage, parts } = prepared;
        let recorded = parts.iter().flat_map(|part| &part.recorded);
        let mut plans = recorded.flat_map(|(_, plans)| plans);
        let streams = plans.any(|recording| !recording.plan.streams.is_empty());
        let waiting = || progress("waiting for another grader to leave the GPU");
        let mut engine = None;
        let run_part = |PreparedPart {
                            part,
                            mut evidence,
                            recorded,
                        }| {
            if let (Ok(stage), Some((image, plans))) = (&stage, recorded) {
                let engine = engine.get_or_insert_with(|| self.engine(gpu, streams, &waiting));
                progress(&format!("running {}", part.id));
                for (case, recording) in plans.into_iter().enumerate() {
                    let job = self.job(part, case, stage, &image);
                    timed(Activity::Run, || job.run(engine, recording, &mut evidence));
                }
            }
            evidence
        };
        parts.into_iter().map(run_part).collect()
    }

    fn engine<'a>(&'a self, gpu: usize, streams: bool, waiting: &'a dyn Fn()) -> Engine<'a> {
        match (self.backend, self.gpus().get(gpu)) {
            (Backend::Sim, _) => Engine::Sim,
            (_, Some(gpu)) => {
                let session = self.builder.checking_kernels().and_then(|kernels| {
                    Session::open(&self.builder.sandbox, gpu, kernels, streams, waiting)
                });
                session.map_or_else(Engine::Nothing, |session| Engine::Gpu(Box::new(session)))
            }
            (_, None) => Engine::Nothing(Setback::limit(
                "No kernels were run. Use --backend sim, or a Hopper GPU, to decide this.",
            )),
        }
    }
}

fn provenance(rubric: &Rubric, submission: &Submission, seed: u64) -> Provenance {
    let version = env!("CARGO_PKG_VERSION").into();
    Provenance {
        version,
        seed,
        source_hash: submission.hash(),
        rubric_hash: rubric.hash.clone(),
        ..Provenance::default()
    }
}

/// The report for `parts`, given the evidence for each. This runs nothing.
pub fn score(
    rubric: &Rubric,
    parts: &[&Part],
    evidence: &[Evidence],
    run: Provenance,
    notes: Vec<String>,
) -> Report {
    let judged = parts
        .iter()
        .zip(evidence)
        .map(|(part, evidence)| check::judge(&rubric.device, part, evidence))
        .collect();
    let on_rubric_device = run
        .device
        .as_ref()
        .is_some_and(|name| rubric.device.is(name));
    Report::new(rubric.name.clone(), run, on_rubric_device, notes, judged)
}

/// The report of a submission that could not be graded at all: every point is undecided.
pub fn ungraded(
    rubric: &Rubric,
    parts: &[&Part],
    submission: &Submission,
    seed: u64,
    why: &str,
) -> Report {
    let evidence = Evidence {
        build_setback: Some(Setback::grader(why)),
        ..Evidence::default()
    };
    score(
        rubric,
        parts,
        &vec![evidence; parts.len()],
        provenance(rubric, submission, seed),
        Vec::new(),
    )
}
