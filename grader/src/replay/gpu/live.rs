//! A GPU behind a file's own `main`. `resident.rs` has the worker's side.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::client::machine;
use super::protocol::{self, Bulk, Request, Response, Work};
use super::session::Session;
use crate::model::evidence::{Cause, Problem};
use crate::model::image::Image;
use crate::model::live::{Batch, LiveDevice};
use crate::model::plan::Action;
use crate::replay::rewrite;

/// A program may keep the GPU for this many times the longest that it may wait for it at once.
const WAITS_HELD: u32 = 6;

const FIND_THE_LINE: &str = "With --backend sim, the simulator names the line.";

/// One program's use of a GPU, which it takes only when it first needs it.
pub struct LiveGpu<'a> {
    open: &'a dyn Fn() -> Result<Session<'a>, Problem>,
    image: &'a Image,
    /// How long one batch may take.
    deadline: Duration,
    /// The session, and when it began.
    held: Option<(Session<'a>, Instant)>,
    /// How many of the plan's maps and streams the worker has.
    sent: (usize, usize),
}

impl<'a> LiveGpu<'a> {
    pub fn new(
        open: &'a dyn Fn() -> Result<Session<'a>, Problem>,
        image: &'a Image,
        deadline: Duration,
    ) -> Self {
        Self {
            open,
            image,
            deadline,
            held: None,
            sent: (0, 0),
        }
    }

    fn session(&mut self) -> Result<&mut Session<'a>, Problem> {
        let held = match self.held.take() {
            Some(held) => held,
            None => {
                let mut session = (self.open)()?;
                session.worker()?.ask(&Request::Reside {
                    cubin: self.image.cubin.clone(),
                    parameters: protocol::parameters(self.image),
                })?;
                (session, Instant::now())
            }
        };
        let longest = WAITS_HELD * self.deadline;
        if held.1.elapsed() > longest {
            return Err(Problem::team(format!(
                "The program had kept the GPU for {} s, and was stopped. Look for an endless loop, or repeat its work fewer times.",
                longest.as_secs()
            )));
        }
        Ok(&mut self.held.insert(held).0)
    }

    fn work(&mut self, batch: Batch<'_>) -> Work {
        let Batch {
            plan, mut steps, ..
        } = batch;
        rewrite::count_as_the_driver(&mut steps, self.image);
        let uploads = steps.iter_mut().filter_map(|step| match &mut step.action {
            Action::Upload { data, .. } => Some(Bulk(std::mem::take(data))),
            _ => None,
        });
        let (maps, streams) =
            std::mem::replace(&mut self.sent, (plan.maps.len(), plan.streams.len()));
        Work {
            maps: plan.maps[maps..].to_vec(),
            streams: plan.streams[streams..].to_vec(),
            events: plan.events,
            heap_bytes: plan.heap_bytes,
            symbols: plan.symbols.clone(),
            uploads: uploads.collect(),
            steps,
        }
    }
}

impl LiveDevice for LiveGpu<'_> {
    fn perform(&mut self, batch: Batch<'_>, printed: &mut String) -> Result<(), Problem> {
        // The card is idle between batches, so there is nothing to wait for.
        let only_waits = batch.steps.iter().all(|step| step.action.is_sync());
        if only_waits && batch.allocated.is_empty() && self.held.is_some() {
            return Ok(());
        }
        let (work, deadline) = (self.work(batch), self.deadline);
        let worker = self.session()?.worker()?;
        worker.ask(&Request::Perform(Box::new(work)))?;
        match worker.next_within(deadline)? {
            Some(Response::Printed(text)) => *printed += &text,
            Some(_) => return Err(machine("its worker answered out of turn")),
            None => {
                self.held = None;
                return Err(Problem::team(format!(
                    "The kernel hangs: it had not ended after {} s. Look for a barrier that never completes, or an endless loop. {FIND_THE_LINE}",
                    deadline.as_secs()
                )));
            }
        }
        worker.next().map(drop).map_err(|mut problem| {
            if problem.cause == Cause::Team {
                problem.message += &format!(" {FIND_THE_LINE}");
            }
            problem
        })
    }

    fn read(&mut self, addresses: Range<u64>) -> Result<Vec<u8>, Problem> {
        self.session()?.read(addresses)
    }

    fn elapsed(&mut self, events: [usize; 2]) -> Result<Option<f64>, Problem> {
        self.session()?.elapsed(events).map(Some)
    }
}
