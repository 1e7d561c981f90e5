//! Running launch plans on a GPU or the simulator, and gathering what the checks need.

pub mod gpu;
mod layout;
mod rewrite;
mod schedule;
mod sim;

use serde::{Deserialize, Serialize};
use warpgrade_reference::mismatch::Tally;
use warpgrade_reference::workload::Workload;

use self::gpu::Session;
use self::sim::Simulator;
use crate::build::{Image, Stage};
use crate::check;
use crate::evidence::{
    CaseEvidence, Cause, Crossing, Evidence, PlanSummary, Probe, Probed, Run, Setback,
};
use crate::plan::Plan;
use crate::rubric::{Part, Rubric};

const LONG_SIMULATION_BYTES: u64 = 64 << 20;

/// What one replay left behind.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Replay {
    /// The output against the reference.
    tally: Tally,
    /// The output's bytes in [`Tally::window`].
    window: Vec<u8>,
    /// What they should be, if a twin on the GPU stood in for the reference.
    twin: Option<Vec<u8>>,
    /// The first memory that changed and should not have, described.
    damage: Option<String>,
    /// Seconds for the plan and for the control copy, if they were timed.
    seconds: Option<(f64, f64)>,
    /// What the simulator saw cross between blocks' shared memory.
    crossing: Crossing,
    /// For [`Probe::ZeroRemote`], the share of the output's magnitude that is right.
    magnitude_right: Option<f64>,
}

/// One replay to make.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    seed: u64,
    probe: Option<Probe>,
    /// The size of the control copy, if this replay is timed.
    control_bytes: Option<u64>,
}

/// Something that can replay one plan.
trait Replayer {
    fn replay(&mut self, order: Order) -> Result<Replay, Setback>;
}

/// What runs the kernels of one submission.
pub enum Engine<'a> {
    /// A GPU, held for as long as the session lasts.
    Gpu(Box<Session<'a>>),
    /// The simulator.
    Sim,
    /// Nothing, for this reason.
    Nothing(Setback),
}

/// One case of a recorded part, ready to run.
pub struct Job<'a> {
    /// The assignment.
    pub rubric: &'a Rubric,
    /// The part.
    pub part: &'a Part,
    /// The case's index in it.
    pub case: usize,
    /// The submission, for naming its lines.
    pub stage: &'a Stage,
    /// The part's device code.
    pub image: &'a Image,
    /// The seed of the part's inputs.
    pub seed: u64,
}

/// One recorded call of a launcher.
#[derive(Debug)]
pub struct Recording {
    /// What it asked for.
    pub plan: Plan,
    /// What the checks need to know of that.
    pub summary: PlanSummary,
    /// The probes that have been made ahead of its run.
    pub probes: Vec<(Probe, Result<Probed, Setback>)>,
}

impl Job<'_> {
    fn workload(&self) -> &Workload {
        &self.part.cases[self.case].workload
    }

    /// Makes the probes that only the simulator can make. They can take seconds, which a GPU
    /// would otherwise spend waiting.
    pub fn probe_ahead(&self, recording: &mut Recording) {
        let mut simulator = Simulator::new(self, &recording.plan);
        let wanted =
            check::wanted_probes(self.part, self.case, &recording.summary, &Run::default());
        let mut control = None;
        for probe in wanted
            .into_iter()
            .filter(|&probe| sim::tamper(probe).is_some())
        {
            // An output that is wrong here anyway would seem to depend on whatever is tampered with.
            let control = control.get_or_insert_with(|| match schedule::check_once(&mut simulator, self) {
                Ok(run) if run.wrong > 0 => Err(Setback::limit(
                    "On the simulator the output is wrong, so the kernel has a race. Run with --backend sim to see it.",
                )),
                Err(setback) if setback.cause == Cause::Team => Err(Setback::limit(setback.message).at(setback.place)),
                other => other.map(drop),
            });
            let probed = control
                .clone()
                .and_then(|()| schedule::probe(&mut simulator, self, probe));
            recording.probes.push((probe, probed));
        }
    }

    /// Runs the plan, and adds the result to `evidence`.
    pub fn run(&self, engine: &mut Engine<'_>, recording: Recording, evidence: &mut Evidence) {
        let mut simulator = Simulator::new(self, &recording.plan);
        let run = match engine {
            Engine::Nothing(why) => Err(why.clone()),
            Engine::Sim => {
                let run = self.on_simulator(&mut simulator, &recording.summary);
                evidence.output.push(simulator.printed().as_bytes());
                run
            }
            Engine::Gpu(session) => {
                let run = self.on_card(session, &mut simulator, &recording);
                evidence.output.append(&session.take_output());
                // The card shows that something went wrong; the simulator may show why.
                if run
                    .as_ref()
                    .map_or_else(|setback| setback.cause == Cause::Team, |run| run.wrong > 0)
                {
                    self.make_way(session);
                    let _ = simulator.traffic();
                }
                run
            }
        };
        for hazard in simulator.hazards() {
            if !evidence
                .findings
                .iter()
                .any(|earlier| (&earlier.kind, &earlier.place) == (&hazard.kind, &hazard.place))
            {
                evidence.findings.push(hazard.clone());
            }
        }
        evidence.cases.push(CaseEvidence {
            plan: recording.summary,
            run,
        });
    }

    fn on_simulator(
        &self,
        simulator: &mut Simulator<'_>,
        summary: &PlanSummary,
    ) -> Result<Run, Setback> {
        // The simulator picks the least forgiving timing, so one replay stands for all.
        let mut run = schedule::check_once(simulator, self)?;
        simulator.count_into(&mut run);
        self.probe(simulator, summary, &mut run);
        Ok(run)
    }

    fn on_card(
        &self,
        session: &mut Session<'_>,
        simulator: &mut Simulator<'_>,
        Recording {
            plan,
            summary,
            probes,
        }: &Recording,
    ) -> Result<Run, Setback> {
        let device = session.gpu().name.clone();
        let mut card = session.load(self, plan);
        let mut run = schedule::check_and_time(&mut card, self, &device)?;
        run.device = Some(device);
        if run.wrong == 0 {
            run.probes = probes.clone();
        }
        self.probe(&mut card, summary, &mut run);
        if check::wants_simulator(self.part, self.case, summary, &run) {
            self.make_way(session);
            simulator.count_into(&mut run);
        }
        Ok(run)
    }

    /// Gives the GPU up before a simulation that takes longer than getting it back.
    fn make_way(&self, session: &mut Session<'_>) {
        if self.workload().bytes_moved() > LONG_SIMULATION_BYTES {
            session.step_aside();
        }
    }

    fn probe(&self, replayer: &mut dyn Replayer, summary: &PlanSummary, run: &mut Run) {
        for probe in check::wanted_probes(self.part, self.case, summary, run) {
            if run.probe(probe).is_none() {
                run.probes
                    .push((probe, schedule::probe(replayer, self, probe)));
            }
        }
    }
}
