//! `warpgrade doctor`: tries each thing that grading needs, and says how to mend what fails.

use std::path::Path;

use super::machine::{driver_mismatch, later_card, suitable};
use crate::compile::{ASK_DOCTOR, Compiler};
use crate::model::rubric::{Rubric, device_table};
use crate::os::cache::Cache;
use crate::os::files;
use crate::os::sandbox::{Mode, Sandbox};
use crate::os::toolchain::Toolchain;
use crate::replay::gpu::{self, Gpu, Session, Survey};
use crate::strings::with_article;

/// How one thing stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It works.
    Good,
    /// Grading works, but decides or protects less.
    Limited,
    /// Grading does not work.
    Broken,
}

/// One line of the examination.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// What was tried.
    pub subject: &'static str,
    /// How it stands.
    pub health: Health,
    /// What was found and, for a problem, its fix.
    pub detail: String,
}

fn diagnose(subject: &'static str, found: Result<String, String>, otherwise: Health) -> Diagnosis {
    let health = if found.is_ok() {
        Health::Good
    } else {
        otherwise
    };
    Diagnosis {
        subject,
        health,
        detail: found.unwrap_or_else(|problem| problem),
    }
}

/// Examines the cache, the sandbox, the compiler, the driver and the card.
pub fn examine(rubric: &Rubric, helper: &Path, fetching: Option<&dyn Fn()>) -> Vec<Diagnosis> {
    let cache = Cache::locate();
    let scratch =
        files::create_folder(cache.root()).and_then(|()| files::scratch_folder(cache.root()));
    let writable = scratch
        .map(|_| cache.root().display().to_string())
        .map_err(|error| format!("{error}. Set WARPGRADE_CACHE to a folder that you can write."));
    let sandbox = Sandbox::detect(helper, Mode::Auto);
    let confined = sandbox
        .gap()
        .map_or(Ok("Landlock and seccomp".into()), |gap| Err(gap.to_owned()));
    let survey = gpu::survey(&sandbox);
    let driver = survey.as_ref().ok().map(|survey| survey.release);
    let toolchain = Toolchain::find_for_driver(&cache, fetching, driver);
    // With an empty cache of its own, the compiler has to build everything now.
    let fresh = files::scratch_folder(&std::env::temp_dir());
    let compiler = match (toolchain, &fresh) {
        (Ok(toolchain), Ok(fresh)) => working_compiler(rubric, toolchain, &sandbox, fresh.path()),
        (Err(error), _) => Err(error.to_string()),
        (_, Err(error)) => Err(format!(
            "{error}. Set TMPDIR to a folder that you can write."
        )),
    };
    let version = compiler
        .as_ref()
        .map_err(Clone::clone)
        .map(|Compiler { toolchain, .. }| {
            format!(
                "nvcc {} at {}, with {}",
                toolchain.version,
                toolchain.nvcc.display(),
                toolchain.host_version
            )
        });
    let driver = survey.as_ref().map_err(|why| {
        format!("{why}. The simulator needs no driver. To use a GPU, install its driver or check CUDA_VISIBLE_DEVICES.")
    });
    let release = |survey: &Survey| {
        survey
            .gpus
            .first()
            .map_or("no GPU is visible".into(), |gpu| {
                format!(
                    "CUDA {}.{}",
                    gpu.driver_version / 1000,
                    gpu.driver_version % 1000 / 10
                )
            })
    };
    let driver = diagnose("driver", driver.map(release), Health::Limited);
    let compiler = compiler.ok();
    let scratch = fresh.as_ref().ok().map(|fresh| fresh.path());
    let table = (survey.as_ref().ok()).and_then(|survey| {
        let is_the_rubrics = |gpu: &Gpu| rubric.device.is(&gpu.name);
        let gpu = survey
            .gpus
            .first()
            .filter(|_| !survey.gpus.iter().any(is_the_rubrics))?;
        let found = describe(survey, gpu, compiler.as_ref().zip(scratch));
        Some(diagnose("rubric", found, Health::Limited))
    });
    let mut diagnoses = vec![
        diagnose("compiler", version, Health::Broken),
        driver,
        card(rubric, &sandbox, survey, compiler),
        diagnose("sandbox", confined, Health::Limited),
        diagnose("cache", writable, Health::Broken),
    ];
    diagnoses.extend(table);
    diagnoses
}

/// How many control copies are timed for a card's table.
const COPIES: usize = 21;

/// The `[device]` table of `gpu`. Its copy is timed if there is a compiler, with a folder to use.
fn describe(
    survey: &Survey,
    gpu: &Gpu,
    tools: Option<(&Compiler, &Path)>,
) -> Result<String, String> {
    let figures = survey.figures(gpu).map_err(|problem| problem.message)?;
    let (major, minor) = gpu.capability;
    let model = figures.model(&gpu.name).ok_or_else(|| {
        format!(
            "No rubric can be for the {}: warpgrade has no model of compute capability {major}.{minor} with {} SMs.",
            gpu.name, figures.sms
        )
    })?;
    let copy = |bytes| {
        let (
            Compiler {
                toolchain, sandbox, ..
            },
            scratch,
        ) = tools?;
        let mut compiler = Compiler::new(
            toolchain.clone(),
            sandbox.clone(),
            Cache::at(scratch.into()),
            120,
        );
        compiler.gpu = model;
        let kernels = compiler.checking_kernels().ok()?;
        let mut session = Session::open(sandbox, gpu, kernels, false, &|| ()).ok()?;
        let times = (0..COPIES).map(|_| session.time_control(bytes).ok());
        let mut times = times.collect::<Option<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Some(times[COPIES / 2])
    };
    let table = device_table(&gpu.name, &figures, copy);
    Ok(format!(
        "To write one for this card, paste this table into it:\n\n{}",
        table.trim_end()
    ))
}

fn working_compiler(
    rubric: &Rubric,
    toolchain: Toolchain,
    sandbox: &Sandbox,
    scratch: &Path,
) -> Result<Compiler, String> {
    let mut compiler = Compiler::new(
        toolchain,
        sandbox.clone(),
        Cache::at(scratch.into()),
        rubric.compile_seconds,
    );
    compiler.gpu = rubric.gpu;
    let fix = " If nvcc refuses this g++, name an older one in NVCC_CCBIN. If it works with `check --sandbox off`, it reads files outside its own installation.";
    compiler
        .check_installation()
        .and_then(|()| compiler.check_control(rubric, scratch))
        .map_err(|problem| problem.message.replace(ASK_DOCTOR, fix))?;
    Ok(compiler)
}

fn card(
    rubric: &Rubric,
    sandbox: &Sandbox,
    survey: Result<Survey, String>,
    compiler: Option<Compiler>,
) -> Diagnosis {
    let wanted = match rubric.any_card {
        true => "one".into(),
        false => with_article(&rubric.device.name),
    };
    let usable = survey.and_then(|all| super::usable_gpus(all, rubric));
    let Some(gpu) = usable.as_ref().ok().and_then(|survey| survey.gpus.first()) else {
        return diagnose(
            "card",
            Err(format!(
                "no {}. Kernels run on the simulator, which can miss a race and cannot measure speed. Use {wanted} for final grades.",
                suitable(rubric)
            )),
            Health::Limited,
        );
    };
    let mismatch = usable.as_ref().ok().zip(compiler.as_ref());
    if let Some(why) = mismatch.and_then(|(survey, it)| driver_mismatch(survey, &it.toolchain)) {
        let detail = format!("{}. Kernels run on the simulator, because {why}.", gpu.name);
        return diagnose("card", Err(detail), Health::Limited);
    }
    // Opening a session makes a context and loads this nvcc's code, as grading does.
    let opened = compiler.map(|compiler| {
        compiler.run_on(gpu.capability);
        compiler
            .checking_kernels()
            .and_then(|kernels| Session::open(sandbox, gpu, kernels, false, &|| ()).map(drop))
    });
    let later = later_card(gpu, rubric)
        .map(|_| format!(", which runs the PTX for {}", rubric.gpu.sm_target));
    let name = format!("{}{}", gpu.name, later.unwrap_or_default());
    match opened {
        Some(Err(problem)) => diagnose("card", Err(problem.message), Health::Broken),
        _ if rubric.is_final_on(Some(&gpu.name)) => diagnose("card", Ok(name), Health::Good),
        _ => diagnose(
            "card",
            Err(format!(
                "{name}. It decides everything except rates and times, but final grades need {wanted}."
            )),
            Health::Limited,
        ),
    }
}
