//! Child processes: each leads its own group, is watched against limits, and takes the whole group
//! with it when it ends.

use std::fs;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use serde::{Deserialize, Serialize};
use warpgrade_reference::text::grouped;

use crate::os::interrupt;

/// How much of a program's output is kept.
pub const KEPT_OUTPUT_BYTES: usize = 16 << 10;

/// A program that prints more than this is stopped.
pub const MAX_OUTPUT_BYTES: u64 = 256 << 20;

/// The most threads that a program may have at once.
pub const MAX_THREADS: usize = 64;

/// The most files that a watched folder may hold.
pub const MAX_FILES: usize = 256;

/// What a program printed, on both streams.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    kept: Vec<u8>,
    total: u64,
}

impl Output {
    /// Adds more of it.
    pub fn push(&mut self, bytes: &[u8]) {
        let room = KEPT_OUTPUT_BYTES.saturating_sub(self.kept.len());
        self.kept.extend_from_slice(&bytes[..room.min(bytes.len())]);
        self.total += bytes.len() as u64;
    }

    /// Adds what another program printed.
    pub fn append(&mut self, other: &Self) {
        self.push(&other.kept);
        self.total += other.total - other.kept.len() as u64;
    }

    /// The start of it, and a line that says how much more there was.
    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.kept);
        // A failed assertion prints its function's name.
        let text = warpgrade_unit::without_namespaces(&text);
        match self.total - self.kept.len() as u64 {
            0 => text.into_owned(),
            dropped => format!("{text}\n[{} more bytes were not kept]\n", grouped(dropped)),
        }
    }
}

/// What a child is watched for, beside the limits that the sandbox sets.
#[derive(Clone, Debug)]
pub struct Watch {
    /// The time on the clock that it may take.
    pub wall: Duration,
    /// A flat folder, and the most bytes that it may hold.
    pub folder: Option<(PathBuf, u64)>,
}

/// How a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By itself, or by a signal that was not ours.
    Exited(ExitStatus),
    /// It ran out of time on the clock.
    TimedOut,
    /// It ran out of time waiting for a processor, which is the machine's fault.
    Starved,
    /// It printed more than [`MAX_OUTPUT_BYTES`].
    Flooded,
    /// It had more than [`MAX_THREADS`].
    TooManyThreads,
    /// Its folder grew past the limit.
    FolderFull,
    /// The user stopped the grader.
    Interrupted,
}

impl Ending {
    /// Whether it exited with status 0.
    pub fn succeeded(self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }
}

/// A running child. Dropping it kills its group.
#[derive(Debug)]
pub struct Child {
    process: std::process::Child,
    output: Arc<Mutex<Output>>,
    /// Disconnects when the last writer has closed the output pipe.
    drained: mpsc::Receiver<()>,
    status: Option<ExitStatus>,
}

impl Child {
    /// Starts `command` with both output streams captured. The sandbox ties a child's life to the
    /// thread that started it, so that thread must outlive it.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        command
            .stdout(Stdio::from(writer.try_clone()?))
            .stderr(writer)
            .process_group(0);
        let (open, drained) = mpsc::channel();
        let child = Self {
            process: command.spawn()?,
            output: Arc::default(),
            drained,
            status: None,
        };
        let output = Arc::clone(&child.output);
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                lock(&output).push(&buffer[..length]);
            }
            drop(open);
        })?;
        Ok(child)
    }

    /// Waits for the child to end or to break a limit, then ends its group.
    pub fn wait(self, watch: &Watch) -> io::Result<(Ending, Output)> {
        self.wait_excusing(watch, &AtomicBool::new(false))
    }

    /// The same, with the clock stopped while `is_held_up` is raised.
    pub(crate) fn wait_excusing(
        mut self,
        watch: &Watch,
        is_held_up: &AtomicBool,
    ) -> io::Result<(Ending, Output)> {
        let mut started = Instant::now();
        let mut pause = Duration::from_micros(200);
        let breach = loop {
            // NOWAIT leaves a zombie, so the group's id cannot be reused before it is killed.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            if rustix::process::waitid(WaitId::Pid(self.id()), options)?.is_some() {
                break None;
            }
            if let Some(breach) = self.breach(watch, started) {
                break Some(breach);
            }
            let before = Instant::now();
            thread::sleep(pause);
            if is_held_up.load(Ordering::Relaxed) {
                started += before.elapsed();
            }
            pause = (pause * 2).min(Duration::from_millis(5));
        };
        let status = self.end()?;
        Ok((breach.unwrap_or(Ending::Exited(status)), self.take_output()))
    }

    fn breach(&self, watch: &Watch, started: Instant) -> Option<Ending> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id()));
        if interrupt::requested() {
            Some(Ending::Interrupted)
        } else if lock(&self.output).total > MAX_OUTPUT_BYTES {
            Some(Ending::Flooded)
        } else if threads.is_ok_and(|mut threads| threads.nth(MAX_THREADS).is_some()) {
            Some(Ending::TooManyThreads)
        } else if watch
            .folder
            .as_ref()
            .is_some_and(|(folder, limit)| overfull(folder, *limit))
        {
            Some(Ending::FolderFull)
        } else if started.elapsed() > watch.wall {
            let starved = self
                .time_queued()
                .is_some_and(|queued| queued > watch.wall.mul_f64(0.9));
            Some(if starved {
                Ending::Starved
            } else {
                Ending::TimedOut
            })
        } else {
            None
        }
    }

    fn time_queued(&self) -> Option<Duration> {
        let statistics =
            fs::read_to_string(format!("/proc/{}/schedstat", self.process.id())).ok()?;
        Some(Duration::from_nanos(
            statistics.split(' ').nth(1)?.parse().ok()?,
        ))
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    /// Kills the whole group, and waits for the child and the last of its output.
    pub fn end(&mut self) -> io::Result<ExitStatus> {
        if let Some(status) = self.status {
            return Ok(status);
        }
        // The group may be empty by now, and without seccomp the child may have left it.
        let _ = rustix::process::kill_process_group(self.id(), Signal::KILL);
        let _ = self.process.kill();
        let status = *self.status.insert(self.process.wait()?);
        // Only a process that escaped an unconfined group can hold the pipe open this long.
        let _ = self.drained.recv_timeout(Duration::from_secs(2));
        Ok(status)
    }

    /// What it has printed since the last call.
    pub fn take_output(&self) -> Output {
        std::mem::take(&mut lock(&self.output))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

/// Runs `command` to its end, watching only the clock.
pub fn run(command: Command, wall: Duration) -> io::Result<(Ending, Output)> {
    Child::spawn(command)?.wait(&Watch { wall, folder: None })
}

fn lock(output: &Mutex<Output>) -> MutexGuard<'_, Output> {
    output.lock().unwrap_or_else(PoisonError::into_inner)
}

fn overfull(folder: &std::path::Path, limit: u64) -> bool {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .take(MAX_FILES + 1);
    let sizes: Vec<u64> = entries
        .map(|entry| entry.metadata().map_or(0, |file| file.len()))
        .collect();
    sizes.len() > MAX_FILES || sizes.iter().sum::<u64>() > limit
}
