//! The simulator behind a file's own `main`.

use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::ops::Range;

use warpgrade_reference::gpu::GpuModel;
use warpgrade_simulator::{
    self as simulator, Contents, Device, Limit, MemoryError, Outcome, Program, Site,
};

use super::{PATIENCE_STEPS, words};
use crate::model::evidence::Problem;
use crate::model::image::Image;
use crate::model::live::{Batch, LiveDevice, MAX_PRINTED_BYTES, SLACK_BYTES};
use crate::model::plan::{self, Action, Launch, volume};
use crate::model::report::{Finding, Place};
use crate::model::sources::Sources;
use crate::os::{headroom, interrupt};
use crate::replay::rewrite::{self, Addresses};

/// The steps that a whole run may take: a minute or two.
const RUN_STEPS: u64 = 8_000_000_000;

/// What any launch, fill or copy costs besides, so that an endless loop of small ones ends too.
const LEAST_STEPS: u64 = 5000;
const BYTES_PER_STEP: u64 = 16;

/// Before a grid of this many clusters is run, one of them shows whether the steps can suffice.
const SAMPLED_CLUSTERS: u64 = 64;

/// The simulated memory may take this much of the host's, and half of what is free.
const MEMORY_BYTES: u64 = 6 << 30;

const USE_A_GPU: &str = "use a GPU or your course's server (--remote)";

/// One program's simulated device.
pub struct LiveSimulator<'a> {
    image: &'a Image,
    sources: &'a Sources,
    program: &'a Program,
    device: Device<'a>,
    addresses: Addresses,
    seed: u64,
    threads: NonZeroUsize,
    steps_left: u64,
    /// The latest launch, if memory is as it left it and running it again would change nothing.
    settled: Option<Launch>,
    pub hazards: Vec<Finding>,
}

fn no_room(error: MemoryError) -> Problem {
    match error {
        MemoryError::Exhausted => too_large("the device memory that this program fills"),
        _ => Problem::team("The program reads or writes device memory that it has freed."),
    }
}

fn too_large(what: &str) -> Problem {
    Problem::limit(format!(
        "On this machine the simulator has no room for {what}. Try a smaller size, or {USE_A_GPU}."
    ))
}

impl<'a> LiveSimulator<'a> {
    /// `program` is the decoded form of `image`.
    pub fn new(
        gpu: &GpuModel,
        image: &'a Image,
        sources: &'a Sources,
        program: &'a Program,
        seed: u64,
        threads: NonZeroUsize,
    ) -> Result<Self, Problem> {
        let mut device = Device::with_gpu(program, gpu).map_err(no_room)?;
        device.set_patience(PATIENCE_STEPS as u64);
        let room = headroom::free_memory().map_or(MEMORY_BYTES, |free| MEMORY_BYTES.min(free / 2));
        device.memory_mut().set_limit(room as usize);
        Ok(Self {
            image,
            sources,
            program,
            device,
            addresses: Addresses {
                arena: plan::ARENA,
                symbols: Default::default(),
            },
            seed,
            threads,
            steps_left: RUN_STEPS,
            settled: None,
            hazards: Vec::new(),
        })
    }

    fn spend(&mut self, steps: u64) -> Result<(), Problem> {
        let left = self.steps_left.checked_sub(LEAST_STEPS + steps);
        self.steps_left = left.ok_or_else(|| self.out_of_steps(&Site::default()))?;
        Ok(())
    }

    fn out_of_steps(&self, site: &Site) -> Problem {
        Problem::limit(format!(
            "This is more work than the simulator does in one run. Look for an endless loop. If there is none, try a smaller size or fewer launches, or {USE_A_GPU}."
        ))
        .at(self.place(site))
    }

    fn launch(&mut self, launch: &Launch, printed: &mut String) -> Result<(), Problem> {
        let asked = simulator::Launch {
            cluster: launch.cluster,
            dynamic_shared_bytes: launch.dynamic_shared,
            seed: self.seed,
            threads: self.threads.get(),
            cancel: Some(interrupt::flag()),
            step_budget: self.steps_left,
            ..simulator::Launch::new(
                &launch.kernel,
                launch.grid,
                launch.block,
                &launch.parameters,
            )
        };
        self.device.set_cooperative(launch.cooperative);
        let clusters = volume(launch.grid) / launch.cluster.map_or(1, volume).max(1);
        if clusters >= SAMPLED_CLUSTERS {
            let fair_share = simulator::Launch {
                step_budget: (self.steps_left / clusters).max(LEAST_STEPS),
                ..asked
            };
            let sampled = self.device.sample(&fair_share, &[clusters / 2]);
            if let Ok([(Outcome::Limit(Limit::StepBudget { site, .. }), _)]) = sampled.as_deref() {
                return Err(self.out_of_steps(site));
            }
        }
        let examined = self.device.examine(&asked).map_err(|error| {
            Problem::grader(format!(
                "The simulator refused a launch that the recorder accepted: {error}. Please report this."
            ))
        })?;
        *printed += &examined.printed;
        words::add_hazards(self.sources, &examined.flaws, &mut self.hazards);
        let report = examined.report;
        self.explain(report.outcome)?;
        let kernel = self.image.kernels.get(&launch.kernel);
        let is_settled = report.printed.is_empty()
            && !self.device.memory().order_matters()
            && kernel.is_some_and(|kernel| !kernel.accumulates());
        self.settled = is_settled.then(|| launch.clone());
        self.spend(report.steps)
    }

    fn explain(&self, outcome: Outcome) -> Result<(), Problem> {
        Err(match outcome {
            Outcome::Finished => return Ok(()),
            Outcome::Fault(fault) => words::fault(self.sources, &fault),
            Outcome::Deadlock(deadlock) => words::hang(self.sources, &deadlock),
            Outcome::Limit(Limit::StepBudget { site, .. }) => self.out_of_steps(&site),
            Outcome::Limit(Limit::Memory { what }) => too_large(what),
            Outcome::Limit(
                ref
                limit @ (Limit::Unsupported { ref site, .. } | Limit::Undefined { ref site, .. }),
            ) => Problem::limit(format!(
                "The run stops here, because {limit}. To go on, {USE_A_GPU}."
            ))
            .at(self.place(site)),
            Outcome::Cancelled => Problem::grader("The simulator was interrupted."),
        })
    }

    fn place(&self, site: &Site) -> Option<Place> {
        words::place(self.sources, site)
    }

    /// Does a fill or a copy, and gives its size.
    fn move_bytes(&mut self, action: &Action) -> Result<u64, MemoryError> {
        let memory = self.device.memory_mut();
        let moved = match *action {
            Action::Fill { to, byte, bytes } => memory.fill(to, bytes, byte).map(|()| bytes),
            Action::Upload { to, ref data } => memory.write(to, data).map(|()| data.len() as u64),
            Action::Copy { to, from, bytes } => memory.copy(to, from, bytes).map(|()| bytes),
            _ => return Ok(0),
        };
        self.settled = None;
        moved
    }
}

/// An allocation with its slack: the start, the size and the contents of each region.
fn regions(allocation: &Range<u64>) -> [(u64, u64, Contents); 3] {
    let &Range { start, end } = allocation;
    [
        (start - SLACK_BYTES, SLACK_BYTES, Contents::Guard),
        (start, end - start, Contents::Plain),
        (end, SLACK_BYTES, Contents::Guard),
    ]
}

impl LiveDevice for LiveSimulator<'_> {
    fn perform(&mut self, mut batch: Batch<'_>, printed: &mut String) -> Result<(), Problem> {
        for (start, bytes, contents) in batch.allocated.iter().flat_map(regions) {
            (self.device.memory_mut().map(start, bytes, contents)).map_err(no_room)?;
        }
        let symbols = batch.plan.symbols.iter().filter_map(|symbol| {
            Some((symbol.address, self.program.variable(&symbol.name)?.address))
        });
        self.addresses.symbols = symbols.collect();
        let Ok(()) = rewrite::batch(&mut batch.steps, &batch.plan.maps, &self.addresses, |map| {
            Ok::<_, Infallible>(simulator::encode_tensor_map(map))
        });
        for step in &batch.steps {
            match &step.action {
                // The run is about to be stopped.
                _ if printed.len() > MAX_PRINTED_BYTES => break,
                // A harness that times a kernel launches it many times.
                Action::Launch(launch) if self.settled.as_ref() == Some(launch) => self.spend(0)?,
                Action::Launch(launch) => self.launch(launch, printed)?,
                action => {
                    let bytes = self.move_bytes(action).map_err(no_room)?;
                    self.spend(bytes / BYTES_PER_STEP)?;
                }
            }
        }
        for (start, ..) in batch.freed.iter().flat_map(regions) {
            self.device.memory_mut().unmap(start).map_err(no_room)?;
            self.settled = None;
        }
        Ok(())
    }

    fn read(&mut self, addresses: Range<u64>) -> Result<Vec<u8>, Problem> {
        let mut bytes = vec![0; (addresses.end - addresses.start) as usize];
        let start = self.addresses.real(addresses.start);
        (self.device.memory().read(start, &mut bytes)).map_err(no_room)?;
        self.spend(bytes.len() as u64 / BYTES_PER_STEP)?;
        Ok(bytes)
    }

    fn elapsed(&mut self, _: [usize; 2]) -> Result<Option<f64>, Problem> {
        Ok(None)
    }
}
