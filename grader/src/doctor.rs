//! `warpgrade doctor`: tries each thing that grading needs, and says how to mend what fails.

use std::path::Path;

use crate::build::Builder;
use crate::cache::Cache;
use crate::rubric::Rubric;
use crate::run::gpu::{self, Session, Survey};
use crate::sandbox::{Mode, Sandbox};
use crate::toolchain::Toolchain;
use crate::{files, grade};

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
    let builder = working_compiler(rubric, &cache, &sandbox, fetching);
    let compiler = builder
        .as_ref()
        .map_err(Clone::clone)
        .map(|Builder { toolchain, .. }| {
            format!(
                "nvcc {} at {}, with {}",
                toolchain.version,
                toolchain.nvcc.display(),
                toolchain.host_version
            )
        });
    let survey = gpu::survey(&sandbox);
    let driver = survey.as_ref().map_err(|why| {
        format!("{why}. Only a GPU needs one: install it, or check CUDA_VISIBLE_DEVICES.")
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
    vec![
        diagnose("compiler", compiler, Health::Broken),
        diagnose("driver", driver.map(release), Health::Limited),
        card(rubric, &sandbox, survey, builder.ok()),
        diagnose("sandbox", confined, Health::Limited),
        diagnose("cache", writable, Health::Broken),
    ]
}

fn working_compiler(
    rubric: &Rubric,
    cache: &Cache,
    sandbox: &Sandbox,
    fetching: Option<&dyn Fn()>,
) -> Result<Builder, String> {
    let toolchain = Toolchain::find(cache, fetching).map_err(|error| error.to_string())?;
    let builder = Builder::new(
        toolchain,
        sandbox.clone(),
        cache.clone(),
        rubric.compile_seconds,
    );
    let fix = "If nvcc refuses this g++, name an older one in NVCC_CCBIN. If it works with `check --sandbox off`, it reads files outside its own installation.";
    builder
        .check_health(&std::env::temp_dir())
        .map_err(|setback| {
            format!(
                "{} {fix}",
                setback.message.replace(" Run `warpgrade doctor`.", "")
            )
        })?;
    Ok(builder)
}

fn card(
    rubric: &Rubric,
    sandbox: &Sandbox,
    survey: Result<Survey, String>,
    builder: Option<Builder>,
) -> Diagnosis {
    let wanted = &rubric.device.name;
    let hoppers = survey.and_then(|all| grade::hopper_gpus(all, rubric));
    let Some(gpu) = hoppers.as_ref().ok().and_then(|survey| survey.gpus.first()) else {
        return diagnose(
            "card",
            Err(format!(
                "no Hopper GPU. The simulator checks all but speed; grade on an {wanted} for that."
            )),
            Health::Limited,
        );
    };
    // Opening a session makes a context and loads this nvcc's code, as grading does.
    let opened = builder.map(|builder| {
        builder
            .checking_kernels()
            .and_then(|kernels| Session::open(sandbox, gpu, kernels, false, &|| ()).map(drop))
    });
    match opened {
        Some(Err(setback)) => diagnose("card", Err(setback.message), Health::Broken),
        _ if rubric.device.is(&gpu.name) => diagnose("card", Ok(gpu.name.clone()), Health::Good),
        _ => diagnose(
            "card",
            Err(format!(
                "{}. It checks all but speed, which is decided only on an {wanted}.",
                gpu.name
            )),
            Health::Limited,
        ),
    }
}
