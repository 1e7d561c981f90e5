//! Child processes: each leads its own group, is watched against limits, and takes the whole group
//! with it when it ends.

use std::fs;
use std::io::{self, PipeWriter, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use serde::{Deserialize, Serialize};
use warpgrade_reference::text::grouped;

use crate::os::clock::{self, Clock, Standing};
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
        self.push_within(bytes, KEPT_OUTPUT_BYTES);
    }

    fn push_within(&mut self, bytes: &[u8], limit: usize) {
        let room = limit.saturating_sub(self.kept.len());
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
    /// How long it may take, less any time for which the machine holds it or the grader up.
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
    /// The thread that started it.
    starter: Option<PathBuf>,
}

impl Child {
    /// Starts `command` with both output streams captured. The sandbox ties a child's life to the
    /// thread that started it, so that thread must outlive it.
    pub fn spawn(command: Command) -> io::Result<Self> {
        Self::spawn_keeping(command, KEPT_OUTPUT_BYTES)
    }

    /// The same, where this much of its output is kept.
    pub(crate) fn spawn_keeping(command: Command, kept_bytes: usize) -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        let mut child = Self::spawn_printing_to(command, writer)?;
        let open;
        (open, child.drained) = mpsc::channel();
        let output = Arc::clone(&child.output);
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                lock(&output).push_within(&buffer[..length], kept_bytes);
            }
            drop(open);
        })?;
        Ok(child)
    }

    /// Starts `command` with both output streams in a pipe that the caller reads.
    pub(crate) fn spawn_printing_to(mut command: Command, pipe: PipeWriter) -> io::Result<Self> {
        command
            .stdout(Stdio::from(pipe.try_clone()?))
            .stderr(pipe)
            .process_group(0);
        Ok(Self {
            process: command.spawn()?,
            output: Arc::default(),
            drained: mpsc::channel().1,
            status: None,
            starter: clock::this_thread(),
        })
    }

    /// Waits for the child to end or to break a limit, then ends its group.
    pub fn wait(self, watch: &Watch) -> io::Result<(Ending, Output)> {
        self.wait_excusing(watch, &AtomicBool::new(false))
    }

    /// The same, where no time counts while `is_held_up` is raised.
    pub(crate) fn wait_excusing(
        self,
        watch: &Watch,
        is_held_up: &AtomicBool,
    ) -> io::Result<(Ending, Output)> {
        let (ending, output, _) = self.wait_timed(watch, is_held_up)?;
        Ok((ending, output))
    }

    /// The same, with the processor time that it and its own children took.
    pub(crate) fn wait_timed(
        mut self,
        watch: &Watch,
        is_held_up: &AtomicBool,
    ) -> io::Result<(Ending, Output, Duration)> {
        let mut clock = self.clock();
        let mut pause = Duration::from_micros(200);
        // A folder can fill quickly.
        let interval = Duration::from_millis(if watch.folder.is_some() { 5 } else { 20 });
        let breach = loop {
            // NOWAIT leaves a zombie, so the group's id cannot be reused before it is killed.
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
            if rustix::process::waitid(WaitId::Pid(self.id()), options)?.is_some() {
                break None;
            }
            if is_held_up.load(Ordering::Relaxed) {
                clock.skip();
            }
            if let Some(breach) = self.breach(watch, &mut clock) {
                break Some(breach);
            }
            // The pipe closes a moment before the child can be waited for.
            if self.drained.recv_timeout(interval) == Err(RecvTimeoutError::Disconnected) {
                thread::sleep(pause);
                pause = (pause * 2).min(interval);
            }
        };
        let processor_time = clock::processor_time(self.process.id());
        let ending = breach.unwrap_or(Ending::Exited(self.end()?));
        Ok((ending, self.take_output(), processor_time))
    }

    fn breach(&self, watch: &Watch, clock: &mut Clock) -> Option<Ending> {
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
        } else {
            match clock.against(watch.wall) {
                Standing::InTime => None,
                Standing::Overdue => Some(Ending::TimedOut),
                Standing::Starved => Some(Ending::Starved),
            }
        }
    }

    /// A clock for a deadline of this child's, which starts now. If another thread started
    /// the child, that one is taken to be answering its calls.
    pub(crate) fn clock(&self) -> Clock {
        let server = self.starter.clone();
        let server = server.filter(|starter| clock::this_thread().as_ref() != Some(starter));
        Clock::start(self.process.id(), server)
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
