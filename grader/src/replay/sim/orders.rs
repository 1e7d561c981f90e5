//! Running a plan that was right again in other orders, since a GPU may choose any of them.

use std::collections::BTreeSet;
use std::ops::Range;

use warpgrade_simulator::{FlawKind, Turns};

use super::{Seen, Simulator};
use crate::model::evidence::Cause;
use crate::model::order::{Dependencies, is_work};
use crate::model::plan::Action;
use crate::model::report::{Finding, FindingKind, Mistake};
use crate::model::symptom::Symptom;
use crate::replay::ReplayRequest;

/// The search for a race between streams begins no run after this many, or after this many steps.
const MAX_RUNS: u32 = 40;
const MAX_STEPS: u64 = 100_000_000;

/// The steps that it counts for putting one step of the plan in order.
const STEPS_TO_ORDER: u64 = 50;

/// The order of a run.
pub(super) enum Order {
    /// The steps come as the launcher asked, which a GPU may choose whatever the streams.
    AsAsked(Turns),
    /// The indices of all the plan's steps.
    Steps(Vec<usize>),
}

impl Order {
    pub(super) const USUAL: Self = Self::AsAsked(Turns::Usual);
}

impl Simulator<'_> {
    /// Says in `hazards` which races bear on the output.
    pub(super) fn try_other_orders(&mut self, request: ReplayRequest, hazards: &mut Vec<Finding>) {
        self.try_threads_reversed(request, hazards);
        self.try_blocks_reversed(request, hazards);
        if !self.job.plan.streams.is_empty() {
            hazards.extend(StreamSearch::new(self, request).race());
        }
        self.order = Order::USUAL;
    }

    /// `None` if the run comes to no verdict.
    fn is_right_with(&mut self, turns: Turns, request: ReplayRequest) -> Option<bool> {
        self.order = Order::AsAsked(turns);
        match self.execute(request, &mut Seen::nothing()) {
            Ok((replay, _)) => Some(replay.is_right()),
            Err(problem) => (problem.cause == Cause::Team).then_some(false),
        }
    }

    /// A race within a cluster is only a warning, unless another order of the threads spoils the output.
    fn try_threads_reversed(&mut self, request: ReplayRequest, hazards: &mut Vec<Finding>) {
        use FlawKind::{DataRace, ReadBeforeArrival, SingleTryWait};
        let is_suspect = |it: &Finding| {
            matches!(
                it.kind,
                FindingKind::Hazard(DataRace | ReadBeforeArrival | SingleTryWait)
            ) && it.mistake.is_none()
        };
        if !hazards.iter().any(is_suspect) {
            return;
        }
        match self.is_right_with(Turns::ThreadsReversed, request) {
            Some(true) => hazards.retain(|it| it.kind != FindingKind::Hazard(SingleTryWait)),
            Some(false) => (hazards.iter_mut().filter(|it| is_suspect(it)))
                .for_each(|it| it.mistake = Some(Mistake::ThreadOrder)),
            None => {}
        }
    }

    /// A race between blocks says nothing against an output that is right in other orders too. Blocks
    /// that wait for earlier ones may never finish with all of them reversed.
    fn try_blocks_reversed(&mut self, request: ReplayRequest, hazards: &mut [Finding]) {
        let is_of_order = |it: &Finding| it.mistake == Some(Mistake::BlockOrder);
        if hazards.iter().any(is_of_order)
            && self.is_right_with(Turns::BlocksReversed, request) != Some(false)
            && self.is_right_with(Turns::NeighboursReversed, request) == Some(true)
        {
            (hazards.iter_mut().filter(|it| is_of_order(it))).for_each(|it| it.mistake = None);
        }
    }

    fn describe(&self, step: usize) -> String {
        match &self.job.plan.steps[step].action {
            Action::Launch(launch) => {
                let kernel = self.job.image.kernels.get(&launch.kernel);
                format!("launch of {}", kernel.map_or("a kernel", |it| &it.name))
            }
            Action::Fill { .. } => "memset".into(),
            _ => "copy".into(),
        }
    }

    /// `late` is the step that is overtaken, and `early` the one that overtakes it, if that is known.
    fn stream_race(&self, late: usize, early: Option<usize>) -> Finding {
        let place = |step: usize| self.job.step_places.get(step).cloned().flatten();
        let message = match early {
            Some(early) => format!(
                "The {} here does not wait for the earlier {}, which is on another stream. The output is wrong if that one runs later.",
                self.describe(early),
                self.describe(late),
            ),
            None => format!(
                "Other streams do not wait for the stream of the {} here. The output is wrong if this stream's work runs late.",
                self.describe(late)
            ),
        };
        Finding {
            other: early.and(place(late)),
            mistake: Some(Mistake::StreamOrder),
            ..Finding::new(FindingKind::Hazard(FlawKind::DataRace), message)
                .at(place(early.unwrap_or(late)))
        }
    }
}

struct StreamSearch<'s, 'a> {
    simulator: &'s mut Simulator<'a>,
    request: ReplayRequest,
    dependencies: Dependencies<'a>,
    /// The steps that use memory.
    work: Vec<usize>,
    runs: u32,
    steps: u64,
}

impl<'s, 'a> StreamSearch<'s, 'a> {
    fn new(simulator: &'s mut Simulator<'a>, request: ReplayRequest) -> Self {
        let plan = simulator.job.plan;
        let work = (0..plan.steps.len()).filter(|&it| is_work(&plan.steps[it].action));
        Self {
            dependencies: Dependencies::new(plan, simulator.job.second_call),
            simulator,
            request,
            work: work.collect(),
            runs: 0,
            steps: 0,
        }
    }

    fn race(mut self) -> Option<Finding> {
        let (steps, mut tried) = (&self.simulator.job.plan.steps, BTreeSet::new());
        for first in 0..self.work.len() {
            let (stream, rest) = (steps[self.work[first]].stream, first..self.work.len());
            if tried.insert(stream) && self.spoils(stream, rest.clone())? {
                let pair = self.narrow(stream, rest);
                let late = pair.map_or(first, |[late, _]| late);
                let early = pair.map(|[_, early]| self.work[early]);
                return Some(self.simulator.stream_race(self.work[late], early));
            }
        }
        None
    }

    /// The first and the last piece of a stretch of `work` that spoils the output, and needs both to.
    fn narrow(&mut self, stream: usize, spoilt: Range<usize>) -> Option<[usize; 2]> {
        let end = edge(spoilt.end, spoilt.start, |end| {
            self.spoils(stream, spoilt.start..end)
        })?;
        let start = edge(spoilt.start, end - 1, |start| {
            self.spoils(stream, start..end)
        })?;
        Some([start, end - 1])
    }

    /// Whether the output goes wrong when `stream` is late in this stretch of `work`, which is not
    /// empty; `None` if the search is over.
    fn spoils(&mut self, stream: usize, stretch: Range<usize>) -> Option<bool> {
        if self.runs == MAX_RUNS || self.steps > MAX_STEPS {
            return None;
        }
        let window = self.work[stretch.start]..self.work[stretch.end - 1] + 1;
        let order = self.dependencies.delaying(stream, window);
        self.steps += STEPS_TO_ORDER * order.len() as u64;
        let steps = &self.simulator.job.plan.steps;
        if (order.iter().filter(|&&it| is_work(&steps[it].action))).is_sorted() {
            return Some(false);
        }
        self.simulator.order = Order::Steps(order);
        let mut seen = Seen::nothing();
        let result = self.simulator.execute(self.request, &mut seen);
        (self.runs, self.steps) = (self.runs + 1, self.steps + seen.steps);
        match result {
            Ok((replay, _)) => Some(!replay.is_right()),
            // A kernel may wait on a flag for work that a GPU would run beside it.
            Err(_) if matches!(seen.ending, Some(Symptom::Hung(_))) => Some(false),
            Err(problem) => (problem.cause != Cause::Grader).then_some(true),
        }
    }
}

/// A number from `yes` towards `no` for which `holds` does, and for whose next neighbour it does not.
fn edge(
    mut yes: usize,
    mut no: usize,
    mut holds: impl FnMut(usize) -> Option<bool>,
) -> Option<usize> {
    while yes.abs_diff(no) > 1 {
        let middle = yes.midpoint(no);
        *(if holds(middle)? { &mut yes } else { &mut no }) = middle;
    }
    Some(yes)
}
