//! One replay on the card: set up memory, run the plan between two events, and inspect the result.

use std::cell::Cell;
use std::ops::Range;

use warpgrade_reference::data::{Data, Words, derive_seed};
use warpgrade_reference::element::Element;
use warpgrade_reference::mismatch::{Tally, WINDOW_BYTES};
use warpgrade_reference::tolerance::Tolerance;

use super::checker::Checker;
use super::driver::{self, Allocation, Context, Event, GpuError, Mapping, Module, Stream};
use super::protocol::{Case, Stretch};
use super::queues::Queues;
use super::references;
use crate::model::plan::{self, Step};
use crate::replay::layout::{Layout, Region, Role};
use crate::replay::rewrite::{self, Addresses};
use crate::replay::{Replay, ReplayRequest};

/// How many random stretches of a right output the host checks for itself in a case's first replay, and
/// their size. It checks one in each later replay, because the card stands idle meanwhile.
const SAMPLES: u64 = 8;
const SAMPLE_BYTES: u64 = 4096;

/// The same for what a GPU reference computed, where each element can cost the host thousands of terms.
const REFERENCE_SAMPLES: u64 = 64;
const REFERENCE_SAMPLE_BYTES: u64 = 16;

/// A fill of less than this may end before the host has queued a plan.
const LONG_FILL_BYTES: u64 = 1 << 30;

/// A context, and what stays in it from one case to the next.
pub struct Executor {
    pub arena: u64,
    mappings: Vec<Mapping>,
    checker: Checker,
    /// The control copy's size, and room for its source and destination.
    control: Option<(u64, Allocation)>,
    start: Event,
    end: Event,
    // Declared last, so that it outlives the rest.
    pub context: Context,
}

/// One case, loaded.
pub struct Loaded {
    case: Case,
    addresses: Addresses,
    /// Each of the module's variables, and a copy of its first value.
    variables: Vec<(Range<u64>, Allocation)>,
    pub queues: Queues,
    /// Whether the GPU's judgement has been held against the Rust reference for this case.
    reference_is_checked: Cell<bool>,
    _module: Module,
}

impl Loaded {
    pub fn read(&self, addresses: Range<u64>) -> Result<Vec<u8>, GpuError> {
        driver::download(
            self.addresses.real(addresses.start),
            addresses.end - addresses.start,
        )
    }
}

impl Executor {
    pub fn open(ordinal: i32, kernels: &[u8], arena_hint: u64) -> Result<Self, GpuError> {
        let context = Context::new(ordinal)?;
        let arena = context
            .reserve_arena(arena_hint)
            .or_else(|_| context.reserve_arena(0))?;
        Ok(Self {
            arena,
            mappings: Vec::new(),
            checker: Checker::new(kernels)?,
            control: None,
            start: Event::new()?,
            end: Event::new()?,
            context,
        })
    }

    pub fn load(&self, case: Case) -> Result<Loaded, GpuError> {
        let (module, plan, queue) = (Module::load(&case.cubin)?, &case.plan, Stream::legacy());
        let mut queues = Queues::new();
        queues.grow(&module, &plan.streams, plan.events, &plan.steps)?;
        let mut variables = Vec::new();
        for addresses in case
            .variables
            .iter()
            .filter_map(|name| module.variable(name))
            .filter(|addresses| !addresses.is_empty())
        {
            let first = Allocation::new(addresses.end - addresses.start)?;
            queue.copy(
                first.address,
                addresses.start,
                addresses.end - addresses.start,
            )?;
            variables.push((addresses, first));
        }
        let symbols = plan
            .symbols
            .iter()
            .filter_map(|symbol| Some((symbol.address, module.variable(&symbol.name)?.start)));
        Ok(Loaded {
            addresses: Addresses {
                arena: self.arena,
                symbols: symbols.collect(),
            },
            reference_is_checked: Cell::new(false),
            queues,
            variables,
            case,
            _module: module,
        })
    }

    /// Does all that can be done before the deadline starts.
    pub fn prepare(
        &mut self,
        loaded: &Loaded,
        request: ReplayRequest,
        stretch: &Stretch,
    ) -> Result<(Layout, Vec<Step>), GpuError> {
        let Case { plan, workload, .. } = &loaded.case;
        let real = |addresses: &Range<u64>| {
            loaded.addresses.real(addresses.start)..loaded.addresses.real(addresses.end)
        };
        let mut layout = Layout::new(workload, request);
        for (buffer, bytes) in &stretch.supplied {
            layout.supply(*buffer, &bytes.0);
        }
        layout
            .regions
            .iter_mut()
            .for_each(|region| region.addresses = real(&region.addresses));
        let heap = plan::HEAP..plan::HEAP + plan.heap_bytes.next_multiple_of(plan::GUARD_BYTES);
        let wanted: Vec<_> = layout
            .mapped
            .iter()
            .chain([&heap])
            .filter(|pages| !pages.is_empty())
            .map(real)
            .collect();
        self.mappings
            .retain(|mapping| wanted.contains(&mapping.addresses));
        for pages in wanted {
            if self
                .mappings
                .iter()
                .all(|mapping| mapping.addresses != pages)
            {
                self.mappings.push(self.context.map(pages)?);
            }
        }
        // No scratch memory or variable carries anything over from another replay.
        let queue = &loaded.queues.streams[0];
        if !heap.is_empty() && !stretch.continues {
            queue.fill(real(&heap).start, 0, heap.end - heap.start)?;
        }
        for (addresses, first) in loaded.variables.iter().filter(|_| !stretch.continues) {
            queue.copy(
                addresses.start,
                first.address,
                addresses.end - addresses.start,
            )?;
        }
        let mut steps = rewrite::steps(plan, request.probe, &loaded.addresses, driver::encode)?;
        steps.truncate(stretch.steps.end);
        steps.drain(..stretch.steps.start.min(steps.len()));
        // The replay waits for everything anyway, and a host that woke first would add to the time.
        while steps.pop_if(|step| step.action.is_sync()).is_some() {}
        Ok((layout, steps))
    }

    /// Fills the buffers and runs the steps; gives the seconds that the steps took on the card.
    pub fn run(
        &self,
        loaded: &Loaded,
        layout: &Layout,
        steps: &[Step],
        request: ReplayRequest,
    ) -> Result<f64, GpuError> {
        let (queue, others) = (&loaded.queues.streams[0], &loaded.queues.streams[1..]);
        // The largest fill goes last. The steps are queued while it runs, so no idle time is counted.
        let mut regions: Vec<_> = layout.regions.iter().collect();
        regions.sort_by_key(|region| (region.bytes(), region.role == Role::Output));
        regions
            .iter()
            .try_for_each(|region| self.checker.fill(region.addresses.clone(), &region.initial))?;
        if request.control.is_some()
            && regions
                .iter()
                .all(|region| region.bytes() < LONG_FILL_BYTES)
        {
            self.checker.hold()?;
        }
        queue.record(&self.start)?;
        others
            .iter()
            .try_for_each(|stream| stream.wait(&self.start))?;
        (loaded.queues).enqueue(&self.context, &loaded.case.parameters, steps)?;
        for stream in others {
            stream.record(&self.end)?;
            queue.wait(&self.end)?;
        }
        queue.record(&self.end)?;
        self.context.synchronize()?;
        self.end.seconds_since(&self.start)
    }

    pub fn inspect(
        &mut self,
        loaded: &Loaded,
        layout: &Layout,
        request: ReplayRequest,
        seconds: f64,
    ) -> Result<Replay, GpuError> {
        let workload = &loaded.case.workload;
        let mut replay = Replay::default();
        let input = |&buffer: &usize| {
            let is_it = |region: &&Region| (region.role, region.buffer) == (Role::Input, buffer);
            Some(layout.regions.iter().find(is_it)?.addresses.start)
        };
        let inputs: Vec<_> = workload.inputs().iter().filter_map(input).collect();
        let tallies = self.checker.compare(&layout.regions, &inputs)?;
        let inputs_are_intact = layout
            .regions
            .iter()
            .zip(&tallies)
            .all(|(region, tally)| region.role != Role::Input || tally.wrong == 0);
        let has_nothing_to_show =
            request.probe.is_none() && tallies.iter().all(|tally| tally.wrong == 0);
        for (region, tally) in layout.regions.iter().zip(tallies) {
            if region.role == Role::Output {
                match references::leeway(&region.expected) {
                    // A GPU reference that read a changed input is wrong with it, and that change is the flaw.
                    Some(_) if !inputs_are_intact => {}
                    Some(leeway) => {
                        self.check_reference(loaded, region, &tally, leeway, request.seed)?
                    }
                    None if tally.wrong == 0 && region.bytes() > WINDOW_BYTES => {
                        let is_later = loaded.reference_is_checked.replace(true);
                        sample(region, request.seed, if is_later { 1 } else { SAMPLES })?;
                        if has_nothing_to_show {
                            continue;
                        }
                    }
                    None => {}
                }
                let window = tally.window(workload);
                if references::leeway(&region.expected).is_some() {
                    replay.expected = Some(self.checker.expected(region, window.clone())?);
                }
                replay.window = driver::download(
                    region.addresses.start + window.start,
                    window.end - window.start,
                )?;
                replay.tally = tally;
            }
            replay.damage = replay.damage.or(region.damage(workload, &tally));
        }
        if let Some(control) = request.control {
            replay.seconds = Some(seconds);
            if seconds >= control.after.as_secs_f64() {
                replay.control_seconds = Some(self.time_control(control.bytes, request.seed)?);
            }
        }
        Ok(replay)
    }

    /// Holds a GPU reference against the Rust reference: at random in a case's first replay, and at the first
    /// element of any output that it finds wrong.
    fn check_reference(
        &self,
        loaded: &Loaded,
        region: &Region,
        tally: &Tally,
        leeway: Tolerance,
        seed: u64,
    ) -> Result<(), GpuError> {
        let (element, size) = (region.element, region.element.bytes() as u64);
        let samples = if loaded.reference_is_checked.replace(true) {
            0
        } else {
            REFERENCE_SAMPLES
        };
        let random = (0..samples).map(|index| derive_seed(!seed, index) % (region.bytes() / size));
        for first in random.chain((tally.wrong > 0).then_some(tally.first)) {
            let start = first * size;
            let on_gpu = self.checker.expected(
                region,
                start..region.bytes().min(start + REFERENCE_SAMPLE_BYTES),
            )?;
            let reference = region.expected.window(start, on_gpu.len());
            if Tally::of(element, leeway, &on_gpu, &reference, &on_gpu).wrong > 0 {
                return Err(GpuError::Disagreement);
            }
        }
        Ok(())
    }

    /// Times a plain copy under the conditions of a plan: straight after a fill of random data.
    pub fn time_control(&mut self, bytes: u64, seed: u64) -> Result<f64, GpuError> {
        let half = bytes.next_multiple_of(plan::GUARD_BYTES);
        let (_, memory) = match self.control.take().filter(|(size, _)| *size == bytes) {
            Some(control) => self.control.insert(control),
            None => self.control.insert((bytes, Allocation::new(2 * half)?)),
        };
        let (from, queue) = (memory.address, Stream::legacy());
        self.checker.fill(
            from..from + bytes / 16 * 16,
            &Data::Words(Words::random(Element::U8, seed)),
        )?;
        queue.record(&self.start)?;
        queue.copy(from + half, from, bytes)?;
        queue.record(&self.end)?;
        self.end.synchronize()?;
        self.end.seconds_since(&self.start)
    }
}

/// Holds random stretches of an output that the GPU found right against the Rust reference.
fn sample(region: &Region, seed: u64, count: u64) -> Result<(), GpuError> {
    for index in 0..count {
        let offset = derive_seed(!seed, index) % (region.bytes() - SAMPLE_BYTES) / 4 * 4;
        let actual = driver::download(region.addresses.start + offset, SAMPLE_BYTES)?;
        let expected = region.expected.window(offset, actual.len());
        if Tally::of(
            region.element,
            region.tolerance,
            &actual,
            &expected,
            &actual,
        )
        .wrong
            > 0
        {
            return Err(GpuError::Disagreement);
        }
    }
    Ok(())
}
