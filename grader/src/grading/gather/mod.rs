//! Gathering the evidence for one case: the checks say what they want, this fetches it from a
//! backend, and asks them again.

mod ahead;

use std::thread;

pub use self::ahead::{Ahead, Foreseen, is_timed, probe_ahead, probes_on_gpu};
use crate::checks;
use crate::model::check::{CaseSoFar, Want};
use crate::model::evidence::{
    CaseEvidence, Cause, Evidence, PlanSummary, Probe, Probed, Problem, Run, Timing,
};
use crate::model::following::Followed;
use crate::model::report::{Finding, Picture};
use crate::model::rubric::Part;
use crate::model::symptom::Symptom;
use crate::replay::gpu::Session;
use crate::replay::{Backend, Control, Job, Replay, ReplayRequest, Simulator};

/// The replays on a GPU whose output is checked, unless a check on speed asks for another number.
const CHECKED_REPLAYS: u32 = 20;

/// Simulating more than this takes longer than getting the GPU back afterwards.
const LONG_SIMULATION_BYTES: u64 = 64 << 20;

/// The most pictures of one part's outputs. One can take 150 KB.
const MAX_PICTURES: usize = 2;

/// Probes, each with what it gave.
pub type Probes = Vec<(Probe, Result<Probed, Problem>)>;

/// What runs the kernels of one submission.
pub enum Engine<'a> {
    /// A GPU, held for as long as the session lasts.
    Gpu(Box<Session<'a>>),
    /// The simulator.
    Sim,
    /// Nothing, for this reason.
    Nothing(Problem),
}

/// Runs one case, and adds the result to `evidence`.
pub fn case(
    job: Job<'_>,
    plan: &PlanSummary,
    ahead: Ahead<'_>,
    engine: &mut Engine<'_>,
    evidence: &mut Evidence,
) {
    match engine {
        Engine::Gpu(session) => case_on_gpu(job, plan, ahead, &mut session.load(job), evidence),
        Engine::Sim => Gatherer::new(job, plan, None, ahead).into_evidence(evidence),
        Engine::Nothing(why) => evidence.cases.push(CaseEvidence {
            plan: plan.clone(),
            run: Err(why.clone()),
        }),
    }
}

/// The same, on this GPU.
pub fn case_on_gpu(
    job: Job<'_>,
    plan: &PlanSummary,
    ahead: Ahead<'_>,
    gpu: &mut dyn Backend,
    evidence: &mut Evidence,
) {
    Gatherer::new(job, plan, Some(gpu), ahead).into_evidence(evidence);
}

/// Accounts for the cases of `part` that are only for a GPU, if they have not been run.
pub fn leave_out_the_rest(part: &Part, evidence: &mut Evidence) {
    evidence
        .cases
        .resize_with(part.cases.len(), || CaseEvidence {
            plan: PlanSummary::default(),
            run: Err(Problem::gpu_only()),
        });
}

/// Adds the hazards of a sample of a case's blocks, unless the simulator has run the whole case.
/// A check on hazards has it do so, and thus never rests on a sample.
pub fn add_sampled(evidence: &mut Evidence, case: usize, hazards: &[Finding]) {
    let run = evidence.cases.get(case).map(|case| &case.run);
    if matches!(run, Some(Ok(run)) if run.wrong == 0 && run.traffic.is_none()) {
        add_findings(evidence, hazards, None);
    }
}

/// Cases run the same lines, so each kind is kept once for a line, with the id of each case that has it.
fn add_findings<'f>(
    evidence: &mut Evidence,
    findings: impl IntoIterator<Item = &'f Finding>,
    case: Option<&String>,
) {
    let all = &mut evidence.findings;
    for finding in findings {
        let is_same = |it: &Finding| {
            (&it.kind, it.mistake, &it.place) == (&finding.kind, finding.mistake, &finding.place)
        };
        let index = all.iter().position(is_same).unwrap_or_else(|| {
            all.push(finding.clone());
            all.len() - 1
        });
        let cases = &mut all[index].cases;
        cases.extend(case.filter(|&id| !cases.contains(id)).cloned());
    }
}

struct Gatherer<'a> {
    job: Job<'a>,
    plan: &'a PlanSummary,
    /// The GPU, unless the simulator is the backend.
    gpu: Option<&'a mut dyn Backend>,
    simulator: Simulator<'a>,
    ahead: Ahead<'a>,
    run: Run,
    followed: Followed,
    /// The times of the staff's solution in this case.
    solution: Option<Timing>,
    has_sampled: bool,
    has_sized_launches: bool,
    has_predicted: bool,
    /// The inputs that the GPU has been given. Each replay gets a new one.
    inputs: u64,
    retimings: usize,
    has_more_times: bool,
    /// Says so if the first wrong output was the right one in another layout.
    other_layout: Option<Finding>,
    /// What that output looked like.
    symptom: Option<Symptom>,
    picture: Option<Picture>,
}

impl<'a> Gatherer<'a> {
    fn new(
        job: Job<'a>,
        plan: &'a PlanSummary,
        gpu: Option<&'a mut dyn Backend>,
        ahead: Ahead<'a>,
    ) -> Self {
        let run = Run {
            device: gpu.as_ref().and_then(|gpu| gpu.device()).map(String::from),
            ..Run::default()
        };
        let counts_readers = wants(job, plan, &run, None, None, 0).contains(&Want::ReaderCount);
        Self {
            job,
            plan,
            simulator: Simulator::new(job, counts_readers).for_backend(gpu.is_none()),
            gpu,
            ahead,
            run,
            followed: Followed {
                host_bytes: job.plan.host_bytes(),
                ..Followed::default()
            },
            solution: None,
            has_sampled: false,
            has_sized_launches: false,
            has_predicted: false,
            inputs: 0,
            retimings: 0,
            has_more_times: false,
            other_layout: None,
            symptom: None,
            picture: None,
        }
    }

    fn into_evidence(mut self, evidence: &mut Evidence) {
        self.solution = evidence.solution_in(self.job.case).cloned();
        let gathered = self.gather();
        evidence.output.append(&self.backend().take_output());
        // A GPU shows that something went wrong; the simulator may show why.
        if gathered.as_ref().map_or_else(
            |problem| problem.cause == Cause::Team,
            |()| self.run.wrong > 0,
        ) {
            self.make_way();
            let _ = self.simulator.traffic();
        }
        let findings = self.simulator.hazards().iter().chain(&self.other_layout);
        let cases = &self.job.part.cases;
        let id = (cases.len() > 1).then(|| &cases[self.job.case].id);
        add_findings(
            evidence,
            findings.chain(&self.simulator.wrong_product()),
            id,
        );
        (evidence.sweeps).extend(self.simulator.sweeps().map(|it| (self.job.case, it)));
        self.followed.product = self.simulator.product().filter(|_| self.gpu.is_none());
        self.draw(evidence);
        let has_room = evidence.pictures.len() < MAX_PICTURES;
        (evidence.pictures).extend(self.picture.take().filter(|_| has_room));
        let ending = || self.simulator.ending().filter(|_| gathered.is_err());
        let symptom = self.symptom.filter(|_| gathered.is_ok()).or_else(ending);
        evidence
            .symptoms
            .extend(symptom.map(|it| (self.job.case, it)));
        let nothing = Followed {
            host_bytes: self.followed.host_bytes,
            ..Followed::default()
        };
        if self.followed != nothing {
            evidence.followed.insert(self.job.case, self.followed);
        }
        evidence.cases.push(CaseEvidence {
            plan: self.plan.clone(),
            run: gathered.map(|()| self.run),
        });
    }

    /// Beside a GPU, a block that does not hang is drawn on another thread.
    fn draw(&self, evidence: &mut Evidence) {
        let drawn = &mut evidence.timeline;
        if drawn.as_ref().is_none_or(|it| it.stuck.is_empty()) {
            *drawn = self.simulator.timeline_of_hang().or(drawn.take());
        }
        if drawn.is_none() && self.gpu.is_none() {
            *drawn = self.simulator.timeline();
        }
    }

    fn gather(&mut self) -> Result<(), Problem> {
        if self.gpu.is_some() {
            self.check_on_gpu()?;
        } else {
            // The simulator picks the least forgiving timing, so one replay stands for all.
            let checked = self.check(self.job.request(0), &[]);
            // An estimate of speed needs only a few blocks.
            let estimates = self.simulator.is_only_long() && self.round(Want::Prediction).is_some();
            if estimates && self.wants().contains(&Want::Prediction) {
                self.fetch(Want::Prediction)?;
            }
            checked?;
            self.simulator.count_into(&mut self.run);
        }
        if self.run.wrong > 0 {
            return Ok(());
        }
        self.run.probes.clone_from(self.ahead.probes);
        // An answer can make a later want needless, so the checks are asked again after each round.
        loop {
            let wants = self.wants();
            let first = wants.iter().filter_map(|&want| self.round(want)).min();
            let Some(first) = first.filter(|_| self.run.wrong == 0) else {
                return Ok(());
            };
            for want in wants {
                if self.round(want) == Some(first) {
                    self.fetch(want)?;
                }
            }
        }
    }

    fn wants(&self) -> Vec<Want> {
        let followed = self.job.follows_bytes.then_some(&self.followed);
        wants(
            self.job,
            self.plan,
            &self.run,
            followed,
            self.solution.as_ref(),
            self.retimings,
        )
    }

    /// The round in which `want` is fetched; none if it has been. Times come first, while the card
    /// is warm, and the simulator last, since the GPU may be given up for it.
    fn round(&self, want: Want) -> Option<u8> {
        match want {
            Want::Retiming(_) => Some(0),
            Want::Times(_) => (!self.has_more_times).then_some(1),
            Want::Probe(probe) => self.run.probe(probe).is_none().then_some(2),
            Want::Simulation => self.run.traffic.is_none().then_some(3),
            Want::Origins(input) => self.followed.of(input).is_none().then_some(3),
            Want::Work => (self.job.follows_bytes && !self.has_sampled).then_some(3),
            Want::Prediction => (self.job.follows_bytes && !self.has_predicted).then_some(3),
            Want::MinorLaunches => {
                (self.job.follows_bytes && !self.has_sized_launches).then_some(3)
            }
            Want::TimedReplays(_) | Want::ControlAfter(_) | Want::ReaderCount => None,
        }
    }

    fn fetch(&mut self, want: Want) -> Result<(), Problem> {
        let foreseen = self.ahead.followed(want);
        match want {
            Want::Retiming(pause) => {
                thread::sleep(pause);
                self.retimings += 1;
                let old = self.run.timing.replace(Timing::default());
                self.time(old.map_or(0, |timing| timing.plan.len()))?;
            }
            Want::Times(all) => {
                self.has_more_times = true;
                let taken = self
                    .run
                    .timing
                    .as_ref()
                    .map_or(0, |timing| timing.plan.len());
                self.time(all.saturating_sub(taken))?;
            }
            Want::Probe(probe) => {
                let job = self.job;
                let probed = job.probe(self.backend(), probe);
                self.run.probes.push((probe, probed));
            }
            Want::Simulation => {
                self.make_way();
                self.simulator.count_into(&mut self.run);
            }
            Want::Origins(input) => {
                let known = foreseen.and_then(|it| it.of(input)).cloned();
                let origins = known.unwrap_or_else(|| {
                    self.make_way();
                    self.simulator.origins(input)
                });
                self.followed.origins.push((input, origins));
            }
            Want::Work => {
                self.has_sampled = true;
                (self.followed.work, self.followed.has_missed_work) = match foreseen {
                    Some(it) => (it.work.clone(), it.has_missed_work),
                    None => self.simulator.work(),
                };
            }
            Want::Prediction => {
                self.has_predicted = true;
                self.make_way();
                self.followed.prediction = self.simulator.predict();
            }
            Want::MinorLaunches => {
                self.has_sized_launches = true;
                self.followed.minor_launches = foreseen.map_or_else(
                    || self.simulator.minor_launches(&self.plan.launches),
                    |it| it.minor_launches.clone(),
                );
            }
            Want::TimedReplays(_) | Want::ControlAfter(_) | Want::ReaderCount => {}
        }
        Ok(())
    }

    fn backend(&mut self) -> &mut dyn Backend {
        match &mut self.gpu {
            Some(gpu) => *gpu,
            None => &mut self.simulator,
        }
    }

    fn make_way(&mut self) {
        if self.job.workload().bytes_moved() > LONG_SIMULATION_BYTES {
            self.backend().step_aside();
        }
    }

    /// How many timed replays the checks want, if any.
    fn timed_replays(&self) -> Option<u32> {
        let count = |want| match want {
            Want::TimedReplays(count) => Some(count),
            _ => None,
        };
        self.wants().into_iter().filter_map(count).max()
    }

    fn check_on_gpu(&mut self) -> Result<(), Problem> {
        if self.timed_replays().is_some() {
            self.run.timing = Some(Timing::default());
            let warm_up = self.next_request();
            self.check(warm_up, &[])?;
        }
        let warm_ups = self.run.replays;
        loop {
            let wanted = self.timed_replays().unwrap_or(CHECKED_REPLAYS);
            match wanted.saturating_sub(self.run.replays - warm_ups) {
                0 => return Ok(()),
                more => self.time(more as usize)?,
            }
        }
    }

    fn next_request(&mut self) -> ReplayRequest {
        self.inputs += 1;
        let after = |want| match want {
            Want::ControlAfter(time) => Some(time),
            _ => None,
        };
        let control = self.run.timing.as_ref().map(|_| Control {
            bytes: self.job.rubric.device.control_bytes,
            after: (self.wants().into_iter().filter_map(after).min()).unwrap_or_default(),
        });
        ReplayRequest {
            control,
            ..self.job.request(self.inputs)
        }
    }

    /// Makes one replay, before the `later` ones, and counts it as right or wrong.
    fn check(
        &mut self,
        request: ReplayRequest,
        later: &[ReplayRequest],
    ) -> Result<Replay, Problem> {
        let replay = self.backend().replay_before(request, later)?;
        self.run.replays += 1;
        if let Some(flaw) = self.job.flaw(request, &replay)? {
            self.run.wrong += 1;
            if self.run.flaw.is_none() {
                self.run.flaw = Some(flaw);
                self.other_layout = self.job.other_layout(request, &replay);
                let wrong = self.job.wrong_output(request, &replay);
                self.symptom = Some(Symptom::WrongOutput(wrong));
                self.picture = self.job.picture(request, &replay);
            }
        }
        Ok(replay)
    }

    /// Makes more checked replays, and keeps their times if they are timed.
    fn time(&mut self, replays: usize) -> Result<(), Problem> {
        let requests: Vec<_> = (0..replays).map(|_| self.next_request()).collect();
        for (index, &request) in requests.iter().enumerate() {
            let replay = self.check(request, &requests[index + 1..])?;
            self.keep_time(&replay);
        }
        Ok(())
    }

    fn keep_time(&mut self, replay: &Replay) {
        if let Some(timing) = &mut self.run.timing {
            timing.plan.extend(replay.seconds);
            timing.control.extend(replay.control_seconds);
        }
    }
}

fn wants(
    job: Job<'_>,
    plan: &PlanSummary,
    run: &Run,
    followed: Option<&Followed>,
    solution: Option<&Timing>,
    retimings: usize,
) -> Vec<Want> {
    let Job {
        rubric, part, case, ..
    } = job;
    checks::wants(&CaseSoFar {
        device: &rubric.device,
        part,
        case,
        plan,
        run,
        followed,
        solution,
        retimings,
    })
}

#[cfg(test)]
mod tests;
