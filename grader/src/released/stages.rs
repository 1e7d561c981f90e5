//! The single stages, as they could be called one by one.

use std::num::NonZeroUsize;
use std::path::Path;

use warpgrade_reference::gpu::GpuModel;

use super::reports::{self, Evidence};
use super::rubrics::{Part, Rubric, Rule, with_parts};
use crate::compile::image::{self, ImageError};
use crate::compile::{Compiler, Workspace};
use crate::grading::gather::{self, Engine};
use crate::model::check::{CaseSoFar, Want};
use crate::model::evidence::{self, PlanSummary, Probe, Problem, Recording, Run};
use crate::model::image::{Image, Program};
use crate::model::plan::Plan;
use crate::model::report::Place;
use crate::model::rubric::Device;
use crate::model::submission::Submission;
use crate::replay::gpu::Gpu;
use crate::unpack::{self, IntakeError};
use crate::{checks, recorder, replay};

const GPU: &GpuModel = &GpuModel::H100;

impl Submission {
    pub fn read(path: &Path) -> Result<Self, IntakeError> {
        unpack::read(path)
    }
}

impl Image {
    pub fn read(cubin: Vec<u8>, ptx: &str) -> Result<Self, ImageError> {
        image::read(cubin, ptx, GPU)
    }
}

impl Workspace {
    pub fn file(&self, path: &str) -> Option<String> {
        self.sources.file(path)
    }

    pub fn place(&self, path: &str, line: u32) -> Option<Place> {
        self.sources.place(path, line)
    }

    pub fn tidy(&self, text: &str) -> String {
        self.sources.tidy(text)
    }
}

impl Compiler {
    pub fn build(
        &self,
        rubric: &Rubric,
        parts: &[&Part],
        stage: &Workspace,
        threads: NonZeroUsize,
    ) -> Vec<(Result<Program, Problem>, Evidence)> {
        let compiled = with_parts(parts, |parts| {
            self.compile(&rubric.into(), parts, stage, threads)
        });
        compiled
            .into_iter()
            .map(|(program, evidence)| (program, (&evidence).into()))
            .collect()
    }

    pub fn source_lines(&self, executable: &Path, addresses: &[u64]) -> String {
        self.toolchain
            .source_lines(&self.sandbox, executable, addresses)
    }
}

impl Gpu {
    pub fn is_hopper(&self) -> bool {
        self.capability == GPU.compute_capability
    }
}

/// Has `call` add to `evidence` in today's form.
fn adding_to<T>(evidence: &mut Evidence, call: impl FnOnce(&mut evidence::Evidence) -> T) -> T {
    let mut current = (&*evidence).into();
    let result = call(&mut current);
    *evidence = (&current).into();
    result
}

pub struct Recorder<'a> {
    pub builder: &'a Compiler,
    pub stage: &'a Workspace,
    pub part: &'a Part,
    pub program: &'a Program,
    pub seconds: u64,
}

impl Recorder<'_> {
    pub fn record(&self, case: usize, evidence: &mut Evidence) -> Result<Recording, Problem> {
        let recorder = recorder::Recorder {
            toolchain: &self.builder.toolchain,
            sandbox: &self.builder.sandbox,
            gpu: GPU,
            sources: &self.stage.sources,
            part: &self.part.into(),
            program: self.program,
            seconds: self.seconds,
        };
        let recorded = recorder.record(recorder::Calls { case, twice: false }, None);
        adding_to(evidence, |evidence| recorded.report(case, evidence));
        recorded.recording
    }
}

pub struct Job<'a> {
    pub rubric: &'a Rubric,
    pub part: &'a Part,
    pub case: usize,
    pub stage: &'a Workspace,
    pub image: &'a Image,
    pub seed: u64,
}

impl Job<'_> {
    pub fn probe_ahead(&self, recording: &mut Recording) {
        let probes = self.with(&recording.plan, |job| {
            gather::probe_ahead(job, &recording.summary)
        });
        recording.probes.extend(probes);
    }

    pub fn run(&self, engine: &mut Engine<'_>, recording: Recording, evidence: &mut Evidence) {
        let Recording {
            plan,
            summary,
            probes,
        } = &recording;
        adding_to(evidence, |evidence| {
            self.with(plan, |job| {
                let ahead = gather::Ahead {
                    probes,
                    foreseen: None,
                };
                gather::case(job, summary, ahead, engine, evidence)
            })
        });
    }

    fn with<T>(&self, plan: &Plan, call: impl FnOnce(replay::Job<'_>) -> T) -> T {
        call(replay::Job {
            rubric: &self.rubric.into(),
            part: &self.part.into(),
            case: self.case,
            sources: &self.stage.sources,
            image: self.image,
            plan,
            heap: &[],
            step_places: &[],
            second_call: None,
            seed: self.seed,
            threads: std::thread::available_parallelism().unwrap_or(std::num::NonZeroUsize::MIN),
            follows_bytes: false,
            references: None,
        })
    }
}

pub fn judge(device: &Device, part: &Part, evidence: &Evidence) -> reports::Part {
    (&checks::judge(device, GPU, &part.into(), &evidence.into())).into()
}

/// What the checks want of a right output. Only checks on speed look at the device, and the callers
/// ask for nothing that those want.
fn wants(part: &Part, case: usize, plan: &PlanSummary, run: &Run) -> Vec<Want> {
    let device = &Device {
        name: String::new(),
        driver_names: Vec::new(),
        control_tb_per_s: 0.0,
        control_bytes: 0,
        peak_tb_per_s: 0.0,
        peak_tflop_per_s: None,
    };
    let so_far = CaseSoFar {
        device,
        part: &part.into(),
        case,
        plan,
        run,
        followed: None,
        solution: None,
        retimings: 0,
    };
    if run.wrong == 0 {
        checks::wants(&so_far)
    } else {
        Vec::new()
    }
}

pub fn wanted_probes(part: &Part, case: usize, plan: &PlanSummary, run: &Run) -> Vec<Probe> {
    wants(part, case, plan, run)
        .into_iter()
        .filter_map(Want::probe)
        .collect()
}

pub fn wants_simulator(part: &Part, case: usize, plan: &PlanSummary, run: &Run) -> bool {
    wants(part, case, plan, run).contains(&Want::Simulation)
}

pub fn code_probes<'a>(
    part: &Part,
    plans: impl Iterator<Item = &'a PlanSummary> + Clone,
) -> Vec<Probe> {
    let has_wgmma = plans.clone().any(|plan| plan.has_modifier("mma_async"));
    let probes = part.checks.iter().filter_map(|check| match check.rule {
        Rule::UsesWgmma => Some(Probe::NegateWgmma),
        Rule::WgmmaSwizzle { swizzle } => Some(Probe::TrapWgmmaWithout(swizzle)),
        _ => None,
    });
    probes.filter(|_| has_wgmma).collect()
}
