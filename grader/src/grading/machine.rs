//! Choosing what runs the kernels. The driver takes a tenth of a second or more to find its GPUs, so
//! the choice is made only when it is first needed.

use std::sync::{Mutex, OnceLock};

use warpgrade_reference::gpu::{Card, GpuModel};

use super::{BackendChoice, Grader, SetupError};
use crate::compile::Workspace;
use crate::model::evidence::Problem;
use crate::model::image::Program;
use crate::model::report::Backend;
use crate::model::rubric::Rubric;
use crate::os::sandbox::Sandbox;
use crate::os::toolchain::Toolchain;
use crate::replay::gpu::{Gpu, Survey, Surveying};
use crate::strings::with_article;

/// What was asked for, and what the driver has said so far.
#[derive(Debug)]
pub(super) struct Machine {
    choice: BackendChoice,
    /// The major CUDA release of the driver, if a GPU is wanted and there is a driver.
    pub driver_release: Option<u32>,
    asked: Mutex<Option<Result<Surveying, String>>>,
    settled: OnceLock<Settled>,
}

/// The choice.
#[derive(Debug)]
pub(super) struct Settled {
    backend: Backend,
    pub survey: Survey,
    pub notes: Vec<String>,
    /// What launchers are told of, if that is not the rubric's model as it stands.
    told: Option<&'static GpuModel>,
    /// Why the GPU that was demanded cannot be had.
    refusal: Option<String>,
}

impl Machine {
    pub fn ask(sandbox: &Sandbox, choice: BackendChoice) -> Result<Self, SetupError> {
        let wants_gpu = matches!(choice, BackendChoice::Auto | BackendChoice::Gpu);
        let asked = wants_gpu.then(|| Surveying::start(sandbox));
        if let (BackendChoice::Gpu, Some(Err(why))) = (choice, &asked) {
            return Err(SetupError::NoGpu(why.clone()));
        }
        Ok(Self {
            choice,
            driver_release: asked.iter().flatten().map(Surveying::release).next(),
            asked: Mutex::new(asked),
            settled: OnceLock::new(),
        })
    }
}

impl Grader {
    /// Waits for the driver, the first time.
    pub(super) fn settled(&self) -> &Settled {
        self.machine.settled.get_or_init(|| {
            let asked = self.machine.asked.lock().ok().and_then(|mut it| it.take());
            let found = asked.map(|asked| {
                let survey = usable_gpus(asked?.finish()?, &self.rubric)?;
                driver_mismatch(&survey, &self.compiler.toolchain).map_or(Ok(survey), Err)
            });
            let gap = self.sandbox_gap().into_iter();
            let mut settled = Settled {
                backend: Backend::None,
                survey: Survey::default(),
                notes: gap.map(|gap| format!("No full sandbox: {gap}")).collect(),
                told: None,
                refusal: None,
            };
            match (self.machine.choice, found) {
                (BackendChoice::None, _) => {}
                (_, None) => settled.backend = Backend::Sim,
                (_, Some(Ok(survey))) => (settled.backend, settled.survey) = (Backend::Gpu, survey),
                (BackendChoice::Gpu, Some(Err(why))) => settled.refusal = Some(why),
                (_, Some(Err(why))) => {
                    settled.backend = Backend::Sim;
                    let note = format!("The kernels ran on the simulator, because {why}.");
                    settled.notes.push(note);
                }
            }
            settled.notes.extend(mistaken_for_hopper(&self.rubric));
            if let Some(gpu) = settled.survey.gpus.first() {
                self.compiler.run_on(gpu.capability);
                settled.notes.extend(later_card(gpu, &self.rubric));
                if fits_itself_to_the_card(&self.rubric) {
                    let figures = settled.survey.figures(gpu);
                    settled.told = figures.ok().and_then(|it| self.rubric.gpu.with_sms(it.sms));
                }
            }
            settled
        })
    }

    /// The model that launchers are told of.
    pub(super) fn told_gpu(&self) -> &'static GpuModel {
        let told = fits_itself_to_the_card(&self.rubric).then(|| self.settled().told);
        told.flatten().unwrap_or(self.rubric.gpu)
    }

    /// Gives `program` machine code for the GPU here, if that is of a later generation than the rubric's.
    pub(super) fn fit_to_card(
        &self,
        program: &mut Program,
        workspace: &Workspace,
    ) -> Result<(), Problem> {
        match self.rubric.gpu.is_portable() && self.backend() == Backend::Gpu {
            true => (self.compiler).reassemble(&mut program.image, workspace.root()),
            false => Ok(()),
        }
    }

    pub(super) fn backend(&self) -> Backend {
        self.settled().backend
    }

    /// Whether a GPU may turn out to be the backend. This does not wait for the driver.
    pub(super) fn may_have_gpu(&self) -> bool {
        self.machine.driver_release.is_some()
    }

    /// Fails if a GPU was demanded and none will do.
    pub(crate) fn confirm(&self) -> Result<(), SetupError> {
        let refusal = self.settled().refusal.clone();
        refusal.map_or(Ok(()), |why| Err(SetupError::NoGpu(why)))
    }
}

/// A grid that is sized for another card's SMs would be slow here through no fault of the team's. So
/// where other cards decide speed or give final grades, launchers are told how many this one has.
fn fits_itself_to_the_card(rubric: &Rubric) -> bool {
    rubric.any_card || rubric.is_relative()
}

/// Says so if `gpu` is of a later generation than the rubric's card.
pub(super) fn later_card(gpu: &Gpu, rubric: &Rubric) -> Option<String> {
    (gpu.capability != rubric.gpu.compute_capability).then(|| {
        format!(
            "The code was compiled for the rubric's {} ({}) and held to its limits, and its PTX ran on this {}.",
            rubric.device.name, rubric.gpu.sm_target, gpu.name
        )
    })
}

/// Says so if the rubric has only the driver's name for a known card that is not the Hopper it then stands for.
fn mistaken_for_hopper(rubric: &Rubric) -> Option<String> {
    let is_mistaken = |card: &&Card| {
        rubric.device.is(card.driver_name)
            && rubric.gpu.name == GpuModel::H100.name
            && card.figures.compute_capability != rubric.gpu.compute_capability
    };
    let card = Card::ALL.iter().find(is_mistaken)?;
    Some(format!(
        "The rubric's [device] has no `card`, so the code was compiled for Hopper. To compile for the {0}, add card = \"{0}\".",
        card.name
    ))
}

/// The GPUs that run the rubric's code, in words that follow "a" or "no".
pub(super) fn suitable(rubric: &Rubric) -> String {
    let gpu = rubric.gpu;
    let (major, minor) = gpu.compute_capability;
    match gpu.is_portable() {
        true => format!(
            "GPU of compute capability {major}.{minor} or later with {} KB of shared memory a block",
            gpu.shared_per_block_opt_in / 1024
        ),
        false if major == 9 => format!("{} GPU", gpu.architecture),
        false => format!(
            "{} GPU of compute capability {major}.{minor}",
            gpu.architecture
        ),
    }
}

/// Narrows `survey` to the rubric's own kind of GPU, else to the oldest generation that runs its code;
/// or says why there is none.
pub fn usable_gpus(mut survey: Survey, rubric: &Rubric) -> Result<Survey, String> {
    let runs_code = |gpu: &&Gpu| rubric.gpu.target_on(gpu.capability).is_some();
    let rank = |gpu: &Gpu| (!rubric.device.is(&gpu.name), gpu.capability);
    let best = survey
        .gpus
        .iter()
        .filter(runs_code)
        .min_by_key(|gpu| rank(gpu));
    match (best.cloned(), survey.gpus.first()) {
        (Some(best), _) => {
            // One recording serves them all.
            let is_alike = |gpu: &Gpu| gpu.name == best.name || !fits_itself_to_the_card(rubric);
            (survey.gpus).retain(|gpu| rank(gpu) == rank(&best) && is_alike(gpu));
            Ok(survey)
        }
        (None, Some(other)) => Err(format!(
            "the {} here is not {}",
            other.name,
            with_article(&suitable(rubric))
        )),
        (None, None) => Err("the driver sees no GPU".into()),
    }
}

/// Why the driver cannot run what `toolchain` compiles, if that is so.
pub(super) fn driver_mismatch(survey: &Survey, toolchain: &Toolchain) -> Option<String> {
    let driver = survey.release;
    (!toolchain.suits_driver(driver)).then(|| format!(
        "the NVIDIA driver here is for CUDA {driver}, and cannot load code from nvcc {} (update the driver, or set WARPGRADE_NVCC to an nvcc {driver})",
        toolchain.version
    ))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::model::rubric::DEFAULT;

    #[test]
    fn the_rubrics_own_card_is_chosen_and_then_the_oldest_that_runs_its_code() {
        let chosen = |card: &str, present: &[&str]| {
            let mut rubric =
                crate::grading::rubric::parse(DEFAULT, Path::new("rubric.toml")).unwrap();
            let known = |name: &str| Card::ALL.iter().find(|card| card.name == name).unwrap();
            let card = known(card);
            rubric.gpu = card.figures.model(card.driver_name).unwrap();
            rubric.device.driver_names = vec![card.driver_name.into()];
            let mut survey = Survey::default();
            survey
                .gpus
                .extend((0..).zip(present).map(|(ordinal, name)| Gpu {
                    ordinal,
                    name: known(name).driver_name.into(),
                    uuid: 0,
                    capability: known(name).figures.compute_capability,
                    driver_version: 13_000,
                }));
            let usable = usable_gpus(survey, &rubric)?;
            Ok::<_, String>(Vec::from_iter(usable.gpus.iter().map(|gpu| gpu.ordinal)))
        };
        assert_eq!(
            chosen("L4", &["RTX 6000 Ada", "L4", "H200", "L4"]),
            Ok(vec![1, 3])
        );
        assert_eq!(chosen("L4", &["T4", "B200", "H200"]), Ok(vec![2]));
        assert_eq!(
            chosen("H100", &["H200", "B200", "H100 PCIe"]),
            Ok(vec![0, 2])
        );
        let refusal = chosen("H100", &["B200"]).unwrap_err();
        assert_eq!(refusal, "the NVIDIA B200 here is not a Hopper GPU");
        assert!(chosen("A100", &["L4"]).unwrap_err().contains("163 KB"));
    }
}
