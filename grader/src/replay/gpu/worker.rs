//! The worker process: it answers the grader's requests until the socket closes or one fails.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use super::driver::{self, GpuError};
use super::executor::{Executor, Loaded};
use super::protocol::{self, Request, Response, Stretch, Work};
use super::resident::Resident;
use crate::replay::{Replay, ReplayRequest};

/// The hidden subcommand that runs [`serve`].
pub const COMMAND: &str = "__gpu-worker";

struct Worker {
    channel: File,
    /// The pipe to the grader, and a sink. Only a plan's first replay prints to the first.
    outputs: [OwnedFd; 2],
    loaded: Option<Loaded>,
    resident: Option<Resident>,
    executor: Option<Executor>,
}

/// Serves the socket that is this process's standard input.
pub fn serve() -> io::Result<()> {
    let outputs = [
        io::stdout().as_fd().try_clone_to_owned()?,
        File::create("/dev/null")?.into(),
    ];
    let mut worker = Worker {
        channel: io::stdin().as_fd().try_clone_to_owned()?.into(),
        outputs,
        loaded: None,
        resident: None,
        executor: None,
    };
    while let Ok(request) = protocol::receive(&worker.channel) {
        let response = worker.answer(request).unwrap_or_else(|error| match error {
            GpuError::Fault(what) => Response::Fault(what.into()),
            other => Response::Failed(other.to_string()),
        });
        protocol::send(&worker.channel, &response)?;
    }
    Ok(())
}

impl Worker {
    fn answer(&mut self, request: Request) -> Result<Response, GpuError> {
        match request {
            Request::Version => return Ok(Response::Version(driver::load()?)),
            Request::Survey => return Ok(Response::Gpus(driver::survey()?)),
            Request::Figures(gpu) => return driver::figures(&gpu).map(Response::Figures),
            Request::HasRoom(ordinal) => return driver::has_room(ordinal).map(Response::Room),
            Request::Control(bytes) => {
                let executor = self.executor.as_mut().ok_or(GpuError::OutOfTurn)?;
                let seconds = executor.time_control(bytes, 0);
                return seconds.map(Response::Seconds).map_err(GpuError::ours);
            }
            Request::Open {
                ordinal,
                kernels,
                arena_hint,
            } => {
                self.executor =
                    Some(Executor::open(ordinal, &kernels, arena_hint).map_err(GpuError::ours)?)
            }
            Request::Load(case) => {
                self.loaded = None;
                self.loaded = Some(
                    self.executor
                        .as_ref()
                        .ok_or(GpuError::OutOfTurn)?
                        .load(*case)
                        .map_err(GpuError::ours)?,
                );
                rustix::stdio::dup2_stdout(&self.outputs[0]).map_err(io::Error::from)?;
            }
            Request::Replay(request, stretch) => {
                return Ok(Response::Replayed(self.replay(request, stretch)?.into()));
            }
            Request::Reside { cubin, parameters } => {
                let Executor { context, arena, .. } =
                    self.executor.as_ref().ok_or(GpuError::OutOfTurn)?;
                let resident = Resident::load(context, *arena, &cubin, parameters);
                self.resident = Some(resident.map_err(GpuError::ours)?);
            }
            Request::Perform(work) => return self.perform(*work).map(|()| Response::Finished),
            Request::Read(addresses) => {
                let bytes = match &self.resident {
                    Some(resident) => resident.read(addresses),
                    None => self.loaded()?.read(addresses),
                };
                return bytes.map(Response::Bytes).map_err(GpuError::ours);
            }
            Request::Elapsed(events) => {
                let seconds = match &self.resident {
                    Some(resident) => resident.queues.elapsed(events),
                    None => self.loaded()?.queues.elapsed(events),
                };
                return seconds.map(Response::Seconds).map_err(GpuError::ours);
            }
        }
        Ok(Response::Ready)
    }

    fn loaded(&self) -> Result<&Loaded, GpuError> {
        self.loaded.as_ref().ok_or(GpuError::OutOfTurn)
    }

    fn perform(&mut self, work: Work) -> Result<(), GpuError> {
        let both = self.executor.as_ref().zip(self.resident.as_mut());
        let (Executor { context, .. }, resident) = both.ok_or(GpuError::OutOfTurn)?;
        let steps = resident.prepare(context, work).map_err(GpuError::ours)?;
        protocol::send(&self.channel, &Response::Started)?;
        let ran = resident.run(context, &steps);
        protocol::send(&self.channel, &Response::Printed(resident.take_printed()?))?;
        ran
    }

    fn replay(&mut self, request: ReplayRequest, stretch: Stretch) -> Result<Replay, GpuError> {
        let (executor, loaded) = self
            .executor
            .as_mut()
            .zip(self.loaded.as_ref())
            .ok_or(GpuError::OutOfTurn)?;
        let (layout, steps) = executor
            .prepare(loaded, request, &stretch)
            .map_err(GpuError::ours)?;
        protocol::send(&self.channel, &Response::Started)?;
        let seconds = executor.run(loaded, &layout, &steps, request);
        driver::flush_kernel_output();
        let seconds = seconds?;
        protocol::send(&self.channel, &Response::Finished)?;
        rustix::stdio::dup2_stdout(&self.outputs[1]).map_err(io::Error::from)?;
        if !stretch.is_checked {
            return Ok(Replay::default());
        }
        executor
            .inspect(loaded, &layout, request, seconds)
            .map_err(GpuError::ours)
    }
}
