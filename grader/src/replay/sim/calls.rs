//! Plans that are more than one pass over the data: two calls, launches that are repeated to time
//! them, and plans that stop for a read-back.

use std::cell::OnceCell;
use std::ops::Range;

use warpgrade_simulator::{Device, Program};

use super::regions::{self, inspect};
use super::{Seen, Simulator};
use crate::model::evidence::{Crossing, Problem, Traffic};
use crate::model::libraries::Library;
use crate::model::plan::{self, Action, Launch};
use crate::model::report::Finding;
use crate::replay::layout::Layout;
use crate::replay::rewrite::Addresses;
use crate::replay::{Job, Replay, ReplayRequest};

/// How many launches that each do the whole of the work a replay has room for.
const MAX_PASSES: u64 = 16;

/// What a launch gets beyond a pass, where the size of the data does not say how much work is usual.
/// That is enough to fill the whole card with blocks, as some of CUB's kernels always do.
const UNFORESEEN_STEPS: u64 = 80_000_000;

/// The steps that a replay has left. No one launch gets more than a pass over the data needs, so an
/// endless loop is given up as soon as ever.
pub(super) struct Budget {
    pass: u64,
    left: u64,
}

impl Budget {
    pub(super) fn new(pass: u64) -> Self {
        Self {
            pass,
            left: pass.saturating_mul(MAX_PASSES),
        }
    }

    /// `launch` takes what it uses from the steps that it is given, which are `extra` more than a pass.
    pub(super) fn spend<T>(&mut self, extra: u64, launch: impl FnOnce(&mut u64) -> T) -> T {
        let given = self.pass.saturating_add(extra).min(self.left);
        let mut unused = given;
        let result = launch(&mut unused);
        self.left -= given - unused;
        result
    }
}

/// The device after a plan's last step.
pub struct Stopped<'p> {
    pub(super) device: Device<'p>,
    pub(super) addresses: Addresses,
}

impl Stopped<'_> {
    pub fn read(&self, addresses: Range<u64>) -> Result<Vec<u8>, Problem> {
        read(&self.device, &self.addresses, addresses)
    }
}

fn read(device: &Device<'_>, real: &Addresses, recorded: Range<u64>) -> Result<Vec<u8>, Problem> {
    let mut bytes = vec![0; (recorded.end - recorded.start) as usize];
    device
        .memory()
        .read(real.real(recorded.start), &mut bytes)?;
    Ok(bytes)
}

/// Runs a plan without judging its output.
pub fn run_and_stop<'p>(
    job: Job<'_>,
    request: ReplayRequest,
    program: &'p OnceCell<Program>,
) -> Result<Stopped<'p>, Problem> {
    let simulator = Simulator::unjudged(job);
    simulator.run_steps(
        simulator.program(program),
        request,
        &mut Seen::nothing(),
        |_| Ok(()),
    )
}

impl<'a> Simulator<'a> {
    /// One that goes on to a second call whatever the first has left.
    pub fn unjudged(job: Job<'a>) -> Self {
        Self {
            judges: false,
            ..Self::new(job, false)
        }
    }

    /// The steps that `launch` gets for being a library's, or for computing what only a reference knows.
    pub(super) fn unforeseen_steps(&self, launch: &Launch) -> u64 {
        let module = &self.job.image.module;
        let library =
            (module.kernel(&launch.kernel)).and_then(|it| Library::of_function(module, it));
        UNFORESEEN_STEPS * u64::from(library.is_some() || !self.job.workload().has_kernel())
    }

    /// The request whose input the plan starts on.
    pub(super) fn opening(&self, request: ReplayRequest) -> ReplayRequest {
        match self.job.second_call {
            Some(_) => request.for_first_call(),
            None => request,
        }
    }

    /// What the call that took `steps` has left behind, and how each buffer's bytes travelled.
    pub(super) fn inspect_call(
        &self,
        device: &Device<'_>,
        addresses: &Addresses,
        request: ReplayRequest,
        steps: Range<usize>,
        hazards: &mut Vec<Finding>,
    ) -> Result<(Replay, Vec<Traffic>), Problem> {
        let workload = self.job.workload();
        let layout = Layout::new(workload, request);
        let (mut replay, traffic) = inspect(
            workload,
            device.memory(),
            &layout,
            request,
            self.job.threads,
        )?;
        if workload.has_kernel() {
            let output = plan::buffer_range(workload, workload.output());
            self.examine_result(device, addresses, output, hazards);
        }
        let mut read = |recorded: Range<u64>| {
            self.examine_result(device, addresses, recorded.clone(), hazards);
            read(device, addresses, recorded)
        };
        (self.job).judge_outputs(request, steps, &mut read, &mut replay)?;
        Ok((replay, traffic))
    }

    /// Checks the first call's output, and fills the buffers with the second's input.
    pub(super) fn begin_second_call(
        &self,
        device: &mut Device<'_>,
        addresses: &Addresses,
        request: ReplayRequest,
        seen: &mut Seen,
    ) -> Result<(), Problem> {
        let (workload, first) = (self.job.workload(), request.for_first_call());
        if request.probe.is_none() && self.judges {
            let steps = 0..self.job.last_call().start;
            let (replay, _) =
                self.inspect_call(device, addresses, first, steps, &mut seen.hazards)?;
            seen.note(&replay);
            self.job.check_first_call(first, &replay)?;
        }
        for region in &self.job.layout(request)?.regions {
            let (memory, start) = (device.memory_mut(), region.addresses.start);
            memory.unmap(start)?;
            regions::map(memory, region, workload, request.seed)?;
        }
        seen.crossing = Crossing::default();
        Ok(())
    }

    /// Whether `action` repeats the launch before it, and can only write again what that wrote: it
    /// has no memory of its own, adds to nothing, and has not read the output. A launcher that times
    /// itself makes many such. `previous` keeps that launch, and the answer for it once it is known.
    pub(super) fn changes_nothing<'s>(
        &self,
        device: &Device<'_>,
        action: &'s Action,
        previous: &mut Option<(&'s Launch, Option<bool>)>,
    ) -> Result<bool, Problem> {
        match (action, &mut *previous) {
            (Action::Launch(launch), Some((earlier, known))) if launch == *earlier => {
                let is_pure = known.map_or_else(|| self.is_pure(device, launch), Ok)?;
                return Ok(*known.insert(is_pure));
            }
            (Action::Launch(launch), _) => *previous = Some((launch, None)),
            (Action::Fill { .. } | Action::Upload { .. } | Action::Copy { .. }, _) => {
                *previous = None
            }
            _ => {}
        }
        Ok(false)
    }

    fn is_pure(&self, device: &Device<'_>, launch: &Launch) -> Result<bool, Problem> {
        let Job { image, plan, .. } = self.job;
        let kernel = image.kernels.get(&launch.kernel);
        if plan.heap_bytes > 0
            || !self.job.workload().open().is_empty()
            || !plan.symbols.is_empty()
            || kernel.is_none_or(|kernel| kernel.accumulates())
        {
            return Ok(false);
        }
        let output = plan::buffer_address(self.job.workload().output());
        let counts = device.memory().tally(output, 1)?;
        Ok(counts.read_by_loads + counts.read_by_tma == 0)
    }
}
