//! Replaying a plan on the simulator.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use warpgrade_reference::data::Data;
use warpgrade_reference::mismatch::Tally;
use warpgrade_simulator::{
    self as simulator, Contents, Device, Generator, Hazard, Limit, MemoryError, Outcome, Program,
    Site,
};

use super::layout::{Layout, Region, Role};
use super::rewrite::{self, Addresses};
use super::{Job, Order, Replay, Replayer};
use crate::evidence::{Setback, Traffic};
use crate::interrupt;
use crate::plan::{self, Action, Launch, Plan};
use crate::report::{Finding, Place};

/// A replay's budget is this, plus one and a half steps for each byte that it must move.
const BASE_STEPS: u64 = 20_000_000;

/// More than a student will read.
const MAX_HAZARDS: usize = 20;

/// One plan on the simulator. Nothing is done until it is asked for.
pub(super) struct Simulator<'a> {
    job: &'a Job<'a>,
    plan: &'a Plan,
    program: OnceCell<Program>,
    /// What the unchanged plan did, once it has been run.
    seen: Option<Seen>,
}

struct Seen {
    hazards: Vec<Finding>,
    printed: String,
    traffic: Result<Vec<Traffic>, Setback>,
}

impl From<MemoryError> for Setback {
    fn from(error: MemoryError) -> Self {
        Self::limit(format!(
            "The simulator cannot follow this: {error}. Grade it on a GPU."
        ))
    }
}

impl Replayer for Simulator<'_> {
    fn replay(&mut self, order: Order) -> Result<Replay, Setback> {
        let mut seen = Seen {
            hazards: Vec::new(),
            printed: String::new(),
            traffic: Ok(Vec::new()),
        };
        let result = self.execute(order, &mut seen);
        if order.probe.is_none() {
            seen.traffic = result.clone().map(|(_, traffic)| traffic);
            self.seen = Some(seen);
        }
        result.map(|(replay, _)| replay)
    }
}

impl<'a> Simulator<'a> {
    pub fn new(job: &'a Job<'a>, plan: &'a Plan) -> Self {
        Self {
            job,
            plan,
            program: OnceCell::new(),
            seen: None,
        }
    }

    /// How each buffer's bytes travel.
    pub fn traffic(&mut self) -> Result<Vec<Traffic>, Setback> {
        if self.seen.is_none() {
            self.replay(self.job.order(0))?;
        }
        self.seen
            .as_ref()
            .map_or(Ok(Vec::new()), |seen| seen.traffic.clone())
    }

    pub fn hazards(&self) -> &[Finding] {
        self.seen.as_ref().map_or(&[], |seen| &seen.hazards)
    }

    pub fn printed(&self) -> &str {
        self.seen.as_ref().map_or("", |seen| &seen.printed)
    }

    fn program(&self) -> &Program {
        let is_course_header = |path: &str| {
            self.job
                .rubric
                .headers
                .iter()
                .any(|header| std::path::Path::new(path).ends_with(&header.name))
        };
        let is_own = |path: &str| self.job.stage.file(path).is_some() && !is_course_header(path);
        self.program
            .get_or_init(|| Program::load(self.job.image.module.clone(), is_own))
    }

    fn execute(&self, order: Order, seen: &mut Seen) -> Result<(Replay, Vec<Traffic>), Setback> {
        let (program, workload) = (self.program(), &self.job.part.workload);
        let layout = Layout::new(workload, order);
        let mut device = Device::new(program)?;
        for region in &layout.regions {
            device
                .memory_mut()
                .map(region.addresses.start, region.bytes(), contents(region))?;
        }
        if self.plan.heap_bytes > 0 {
            device.memory_mut().map(
                plan::HEAP,
                self.plan.heap_bytes.next_multiple_of(plan::GUARD_BYTES),
                Contents::Plain,
            )?;
        }
        let symbols =
            self.plan.symbols.iter().filter_map(|symbol| {
                Some((symbol.address, program.variable(&symbol.name)?.address))
            });
        let addresses = Addresses {
            arena: plan::ARENA,
            symbols: symbols.collect(),
        };
        let Ok(steps) = rewrite::steps(self.plan, order.probe, &addresses, |map| {
            Ok::<_, Infallible>(simulator::encode_tensor_map(map))
        });
        let mut budget = BASE_STEPS + workload.bytes_moved() / 2 * 3;
        // The order in which the launcher asked is one that the card may choose, whatever the streams.
        for step in &steps {
            match &step.action {
                Action::Launch(launch) => {
                    self.launch(&mut device, launch, order.seed, &mut budget, seen)?
                }
                &Action::Fill { to, byte, bytes } => device.memory_mut().fill(to, bytes, byte)?,
                Action::Upload { to, data } => device.memory_mut().write(*to, data)?,
                &Action::Copy { to, from, bytes } => device.memory_mut().copy(to, from, bytes)?,
                _ => {}
            }
        }
        self.inspect(&device, &layout)
    }

    fn launch(
        &self,
        device: &mut Device<'_>,
        launch: &Launch,
        seed: u64,
        budget: &mut u64,
        seen: &mut Seen,
    ) -> Result<(), Setback> {
        let report = device
            .launch(&simulator::Launch {
                cluster: launch.cluster,
                dynamic_shared_bytes: launch.dynamic_shared,
                seed,
                step_budget: *budget,
                cancel: Some(interrupt::flag()),
                ..simulator::Launch::new(&launch.kernel, launch.grid, launch.block, &launch.parameters)
            })
            .map_err(|error| Setback::grader(format!("The simulator refused a launch that the recorder accepted: {error}. Please report this.")))?;
        *budget = budget.saturating_sub(report.steps);
        if seen.printed.len() <= crate::process::KEPT_OUTPUT_BYTES {
            seen.printed += &self.job.stage.tidy(&report.printed);
        }
        for finding in report.hazards.iter().map(|hazard| self.finding(hazard)) {
            if seen.hazards.len() < MAX_HAZARDS && !seen.hazards.contains(&finding) {
                seen.hazards.push(finding);
            }
        }
        Err(match report.outcome {
            Outcome::Finished => return Ok(()),
            Outcome::Fault(fault) => Setback::team(format!(
                "The kernel faults ({}): {}",
                fault.kind,
                sentence(&fault.message)
            ))
            .at(self.place(&fault.site)),
            Outcome::Deadlock(deadlock) if self.kernels_may_overlap(launch) => {
                let problem = sentence(&deadlock.message);
                Setback::limit(format!("The simulator runs kernels one at a time, and this one cannot end alone: {problem} Grade it on a GPU.")).at(self.place(&deadlock.site))
            }
            Outcome::Deadlock(deadlock) => {
                Setback::team(format!("The kernel hangs: {}", sentence(&deadlock.message)))
                    .at(self.place(&deadlock.site))
            }
            Outcome::Limit(limit) => {
                let (advice, site) = match &limit {
                    Limit::StepBudget { site, .. } => (
                        "Look for an endless loop here; if there is none, grade it on a GPU.",
                        Some(site),
                    ),
                    Limit::Undefined { site, .. } => {
                        ("Mend this, or see what a GPU makes of it.", Some(site))
                    }
                    Limit::Unsupported { site, .. } => {
                        ("The code may well be right: grade it on a GPU.", Some(site))
                    }
                    Limit::Memory { .. } => {
                        ("The code may well be right: grade it on a GPU.", None)
                    }
                };
                Setback::limit(format!("Undecided: {limit}. {advice}"))
                    .at(site.and_then(|site| self.place(site)))
            }
            Outcome::Cancelled => Setback::grader("The simulator was interrupted."),
        })
    }

    /// Whether this launch might be waiting for another that the card would run beside it.
    fn kernels_may_overlap(&self, launch: &Launch) -> bool {
        let streams = self
            .plan
            .steps
            .iter()
            .filter(|step| matches!(step.action, Action::Launch(_)))
            .map(|step| step.stream);
        launch.overlaps_previous || streams.collect::<HashSet<_>>().len() > 1
    }

    fn inspect(
        &self,
        device: &Device<'_>,
        layout: &Layout,
    ) -> Result<(Replay, Vec<Traffic>), Setback> {
        let (workload, memory) = (&self.job.part.workload, device.memory());
        let (mut replay, mut traffic) = (Replay::default(), Vec::new());
        for region in layout
            .regions
            .iter()
            .filter(|region| region.role != Role::Decoy)
        {
            let size = region.element.bytes() as u64;
            let counts = memory.tally(region.addresses.start, size)?;
            let mut tally = Tally {
                wrong: counts.wrong_elements,
                unwritten: (counts.never_written / size).min(counts.wrong_elements),
                first: counts.first_wrong.unwrap_or(0),
                last: counts.last_wrong.unwrap_or(0),
            };
            let share = |bytes: u64| bytes as f64 / region.bytes() as f64;
            if matches!(region.role, Role::Before | Role::After(_)) {
                // A guard is zeros here, so a zero written to it shows only in the count of writes.
                tally.wrong = region.bytes() - counts.never_written;
            } else {
                traffic.push(Traffic {
                    tma_loaded: share(counts.read_by_tma),
                    loaded: share(counts.read_by_loads),
                    tma_stored: share(counts.written_by_tma_store),
                    tma_reduced: share(counts.written_by_tma_reduce),
                });
            }
            if region.role == Role::Output {
                let window = tally.window(workload);
                replay.window = vec![0; (window.end - window.start) as usize];
                memory.read(region.addresses.start + window.start, &mut replay.window)?;
                replay.tally = tally;
            }
            replay.damage = replay.damage.or(region.damage(workload, &tally));
        }
        Ok((replay, traffic))
    }

    fn place(&self, site: &Site) -> Option<Place> {
        site.line
            .iter()
            .chain(&site.chain)
            .find_map(|line| self.job.stage.place(&line.file, line.line))
    }

    fn finding(&self, hazard: &Hazard) -> Finding {
        let finding = Finding::new(hazard.kind.name(), sentence(&hazard.message))
            .at(self.place(&hazard.site));
        Finding {
            other: hazard.other.as_ref().and_then(|site| self.place(site)),
            ..finding
        }
    }
}

fn sentence(clause: &str) -> String {
    format!("{}.", clause.trim_end_matches('.'))
}

fn contents(region: &Region) -> Contents {
    let generator = |data: &Data| -> Generator {
        let data = data.clone();
        Arc::new(move |offset, window| data.fill(offset, window))
    };
    match region.role {
        Role::Before | Role::After(_) => Contents::Guard,
        Role::Output => Contents::Generated {
            initial: generator(&region.initial),
            expected: Some(generator(&region.expected)),
        },
        Role::Input | Role::Decoy => Contents::Generated {
            initial: generator(&region.initial),
            expected: None,
        },
    }
}
