//! Running a plan so far, for a launcher that wants to see what it has done.

use std::cell::OnceCell;
use std::ops::Range;

use warpgrade_simulator::Program;

use super::gpu::Session;
use super::sim::{self, Stopped};
use super::{Job, ReplayRequest};
use crate::model::evidence::Problem;
use crate::model::plan::Plan;
use crate::model::readings::{Moment, Readings, State, Turn};

/// Each measurement runs the plan from its start. Past these, the recorder's estimate has to do.
const MAX_MEASUREMENTS: usize = 128;
const MAX_MEASURED_STEPS: usize = 10_000;

/// The job and the request that take the device to `moment`.
fn up_to<'a>(
    job: Job<'a>,
    request: ReplayRequest,
    moment: Moment<'_>,
    plan: &'a Plan,
) -> (Job<'a>, ReplayRequest) {
    let (second_call, request) = match moment.turn {
        Turn::Only => (None, request),
        Turn::First => (None, request.for_first_call()),
        Turn::Second(start) => (Some(start), request),
    };
    (
        Job {
            plan,
            second_call,
            ..job
        },
        request,
    )
}

/// The simulator's answers for one input.
pub struct OnSimulator<'a> {
    job: Job<'a>,
    request: ReplayRequest,
    program: &'a OnceCell<Program>,
    stopped: Option<(State, Stopped<'a>)>,
}

impl<'a> OnSimulator<'a> {
    /// The plan of `job` is not used. `program` is room for the decoded kernels.
    pub fn new(job: Job<'a>, request: ReplayRequest, program: &'a OnceCell<Program>) -> Self {
        Self {
            job,
            request,
            program,
            stopped: None,
        }
    }
}

impl Readings for OnSimulator<'_> {
    fn read(&mut self, moment: Moment<'_>, addresses: Range<u64>) -> Result<Vec<u8>, Problem> {
        let state = moment.state();
        let stopped = match self.stopped.take().filter(|(held, _)| *held == state) {
            Some((_, stopped)) => stopped,
            None => {
                let plan = moment.plan_so_far();
                let (job, request) = up_to(self.job, self.request, moment, &plan);
                sim::run_and_stop(job, request, self.program)?
            }
        };
        self.stopped.insert((state, stopped)).1.read(addresses)
    }

    fn elapsed(&mut self, _: Moment<'_>, _: [usize; 2]) -> Result<Option<f64>, Problem> {
        Ok(None)
    }
}

/// A GPU's answers for one input.
pub struct OnGpu<'a, 'g> {
    job: Job<'a>,
    request: ReplayRequest,
    session: &'a mut Session<'g>,
    state: Option<State>,
    /// The times that earlier recordings were told. This one is told the same, so that it makes the
    /// same choices.
    times: &'a mut Vec<f64>,
    times_asked: usize,
}

impl<'a, 'g> OnGpu<'a, 'g> {
    /// The plan of `job` is not used.
    pub fn new(
        job: Job<'a>,
        request: ReplayRequest,
        session: &'a mut Session<'g>,
        times: &'a mut Vec<f64>,
    ) -> Self {
        Self {
            job,
            request,
            session,
            state: None,
            times,
            times_asked: 0,
        }
    }

    fn go_to(&mut self, moment: Moment<'_>) -> Result<(), Problem> {
        let state = Some(moment.state());
        if std::mem::replace(&mut self.state, state) == state {
            return Ok(());
        }
        let plan = moment.plan_so_far();
        let (job, request) = up_to(self.job, self.request, moment, &plan);
        self.session.run_and_stop(job, request)
    }
}

impl Readings for OnGpu<'_, '_> {
    fn read(&mut self, moment: Moment<'_>, addresses: Range<u64>) -> Result<Vec<u8>, Problem> {
        self.go_to(moment)?;
        self.session.read(addresses)
    }

    fn elapsed(&mut self, moment: Moment<'_>, events: [usize; 2]) -> Result<Option<f64>, Problem> {
        let index = self.times_asked;
        self.times_asked += 1;
        if index == self.times.len()
            && index < MAX_MEASUREMENTS
            && moment.steps <= MAX_MEASURED_STEPS
        {
            self.go_to(moment)?;
            self.times.push(self.session.elapsed(events)?);
        }
        Ok(self.times.get(index).copied())
    }
}
