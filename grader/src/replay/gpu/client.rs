//! The grader's side of a GPU worker: starting it, and exchanging messages with it.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, io, iter, thread};

use super::protocol::{self, Request, Response, Stretch};
use super::worker;
use crate::model::evidence::Problem;
use crate::os::clock::Standing;
use crate::os::interrupt;
use crate::os::process::Child;
use crate::os::sandbox::{Policy, Profile, Sandbox};
use crate::replay::ReplayRequest;
use crate::strings;

/// How long the worker may take over anything that is not a team's plan.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// What the worker inherits: how to find the driver, and which GPUs are ours.
const ENVIRONMENT: [&str; 4] = [
    "LD_LIBRARY_PATH",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_MPS_PIPE_DIRECTORY",
];

#[derive(Debug)]
pub struct Worker {
    pub child: Child,
    pub requests: UnixStream,
    pub responses: Receiver<Response>,
    /// The replays that it was given early, and whose answers have not been read.
    pub ahead: VecDeque<ReplayRequest>,
}

pub fn machine(problem: impl std::fmt::Display) -> Problem {
    Problem::grader(format!(
        "The GPU could not be used: {problem}. Run `warpgrade doctor`, and grade again."
    ))
}

impl Worker {
    /// `streams` says whether any plan that it will replay has streams of its own.
    pub fn start(sandbox: &Sandbox, streams: bool) -> io::Result<Self> {
        let policy = Policy {
            profile: Profile::Worker,
            read: vec!["/".into()],
            // The driver opens its devices, and names its threads.
            write: vec!["/dev".into(), "/proc".into()],
            cpu_seconds: None,
            memory_bytes: None,
            file_bytes: None,
        };
        let (requests, theirs) = UnixStream::pair()?;
        let mut command = sandbox.command(policy, sandbox.helper());
        command
            .arg(worker::COMMAND)
            .stdin(OwnedFd::from(theirs))
            .envs([
                ("CUDA_MODULE_LOADING", "EAGER"),
                ("CUDA_CACHE_DISABLE", "1"),
            ]);
        command.envs(
            ENVIRONMENT
                .into_iter()
                .filter_map(|name| Some((name, env::var_os(name)?))),
        );
        if !streams {
            // Setting up a context's eight queues is half of what it costs.
            command.env("CUDA_DEVICE_MAX_CONNECTIONS", "1");
        }
        let child = Child::spawn(command)?;
        let (reader, (sender, responses)) = (requests.try_clone()?, mpsc::channel());
        thread::Builder::new().spawn(move || {
            while protocol::receive(&reader).is_ok_and(|response| sender.send(response).is_ok()) {}
        })?;
        requests.set_write_timeout(Some(PATIENCE))?;
        Ok(Self {
            child,
            requests,
            responses,
            ahead: VecDeque::new(),
        })
    }

    pub fn ask(&mut self, request: &Request) -> Result<Response, Problem> {
        protocol::send(&self.requests, request).map_err(machine)?;
        self.next()
    }

    /// Waits for a replay to start. The `later` ones, of the same stretch, are handed over with it, so
    /// that the card does not stand idle while each answer travels and is judged.
    pub fn start_replay(
        &mut self,
        request: ReplayRequest,
        stretch: Stretch,
        later: &[ReplayRequest],
    ) -> Result<(), Problem> {
        match self.ahead.pop_front() {
            Some(given) if given == request => {}
            Some(_) => return Err(machine("a replay was asked for out of turn")),
            None => {
                let stretches = iter::repeat_n(stretch, 1 + later.len());
                for (&request, stretch) in iter::once(&request).chain(later).zip(stretches) {
                    protocol::send(&self.requests, &Request::Replay(request, stretch))
                        .map_err(machine)?;
                }
                self.ahead.extend(later);
            }
        }
        self.next().map(drop)
    }

    pub fn next(&mut self) -> Result<Response, Problem> {
        self.next_within(PATIENCE)?
            .ok_or_else(|| machine("the driver does not answer"))
    }

    /// The next response, or `None` after `limit`.
    pub fn next_within(&mut self, limit: Duration) -> Result<Option<Response>, Problem> {
        let mut clock = self.child.clock();
        loop {
            return match self.responses.recv_timeout(Duration::from_millis(20)) {
                Ok(Response::Fault(what)) => Err(Problem::team(format!(
                    "The kernel faulted on the GPU: {what}"
                ))),
                Ok(Response::Failed(problem)) => Err(machine(problem)),
                Ok(response) => Ok(Some(response)),
                Err(RecvTimeoutError::Timeout) if interrupt::requested() => {
                    Err(machine("the grader was interrupted"))
                }
                Err(RecvTimeoutError::Timeout) if clock.against(limit) == Standing::InTime => {
                    continue;
                }
                Err(RecvTimeoutError::Timeout) => Ok(None),
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.child.end().map_err(machine)?;
                    Err(machine(format!(
                        "its worker ended ({status}) {}",
                        strings::clipped(self.child.take_output().text().trim(), 300)
                    )))
                }
            };
        }
    }
}
