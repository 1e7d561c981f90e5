//! Recording: a team's launcher runs with no GPU, and each CUDA call is answered as the
//! rubric's GPU would answer it. What comes out is a launch plan.

mod calls;
mod control;
mod ending;
mod errors;
mod harness;
mod heap;
mod host_arrays;
mod kernels;
mod libraries;
mod maps;
mod memory;
mod own_main;
mod places;
mod questions;
mod second_call;
mod streams;
mod summary;
mod unawaited;
mod wire;

use std::collections::BTreeMap;
use std::io::{self, BufReader, PipeWriter};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use warpgrade_reference::gpu::GpuModel;

use self::calls::{RemarkKind, Runtime};
use self::places::Places;
pub use self::questions::ReadSoFar;
use self::wire::Call;
use crate::model::evidence::{Cause, Evidence, Problem, Recording};
use crate::model::heap::HeapCall;
use crate::model::image::Program;
use crate::model::libraries::LibraryUse;
use crate::model::readings::Readings;
use crate::model::report::{EncodedMap, Finding, FindingKind, Place};
use crate::model::rubric::Part;
use crate::model::sources::Sources;
use crate::os::files;
use crate::os::process::{Child, Ending, Output, Watch};
use crate::os::sandbox::{Policy, Profile, Sandbox};
use crate::os::toolchain::Toolchain;

/// A launcher's address space: room for host copies of the largest buffers that a lab has.
const MEMORY_BYTES: u64 = 6 << 30;

/// All that a launcher may write into its folder.
const FOLDER_BYTES: u64 = 64 << 20;

/// A launcher that waits instead of computing gets this many times its processor time.
const WALL_FACTOR: u64 = 3;

/// Records the launchers of one part.
pub struct Recorder<'a> {
    /// The compilers, whose libraries the launcher needs.
    pub toolchain: &'a Toolchain,
    /// What confines the launcher.
    pub sandbox: &'a Sandbox,
    /// The GPU that the launcher is told it has.
    pub gpu: &'static GpuModel,
    /// The submission.
    pub sources: &'a Sources,
    /// The rubric's part.
    pub part: &'a Part,
    /// The part, built.
    pub program: &'a Program,
    /// The processor time that one call may take.
    pub seconds: u64,
}

/// How a launcher is called.
#[derive(Clone, Copy, Debug)]
pub struct Calls {
    /// The case's index in the part.
    pub case: usize,
    /// Whether a second call follows the first, in the same process.
    pub twice: bool,
}

/// All that came of running a launcher.
#[derive(Debug)]
pub struct Recorded {
    pub recording: Result<Recording, Problem>,
    /// The step at which a second call begins, if that did not just repeat the first.
    pub second_call: Option<usize>,
    /// What it did with memory of its own.
    pub heap: Vec<HeapCall>,
    /// Where it asked for the first of its steps, if it made any streams.
    pub step_places: Vec<Option<Place>>,
    /// Whether it read device memory back.
    pub has_read: bool,
    /// How much it read.
    pub read: ReadSoFar,
    /// The size that it gave each workspace that had none, by the buffer's index.
    pub workspaces: BTreeMap<usize, u64>,
    /// Whether it asked for the time between two events.
    pub has_timed: bool,
    /// Whether the recording failed because the plan so far could not be run.
    pub is_unanswered: bool,
    /// Whether it returned, having printed nothing and asked for nothing but empty kernels.
    pub is_idle: bool,
    /// Whether it was made for an input on which it will not be replayed.
    pub is_for_spare_input: bool,
    pub findings: Vec<Finding>,
    pub maps: Vec<EncodedMap>,
    pub libraries: Vec<LibraryUse>,
    pub output: Output,
}

impl Recorded {
    /// Adds what was noticed and printed in the case at this index to `evidence`.
    pub fn report(&self, case: usize, evidence: &mut Evidence) {
        if !self.maps.is_empty() {
            evidence.maps.insert(case, self.maps.clone());
        }
        if !self.libraries.is_empty() {
            evidence.libraries.insert(case, self.libraries.clone());
        }
        evidence.output.append(&self.output);
        for finding in &self.findings {
            if !evidence.findings.contains(finding) {
                evidence.findings.push(finding.clone());
            }
        }
    }
}

/// Why a launcher cannot be judged on placeholders.
pub fn needs_real_bytes() -> Problem {
    Problem::limit(
        "Undecided: what the launcher does depends on results that it reads back, and no kernels were run to give them. Use --backend sim, or a GPU.",
    )
}

impl Recorder<'_> {
    /// Records one case, in a process of its own. With no `readings`, what the launcher reads back
    /// is placeholders.
    pub fn record(&self, calls: Calls, mut readings: Option<&mut (dyn Readings + '_)>) -> Recorded {
        let (mut runtime, ending, output) =
            match self.fairly(|| self.run(calls, 0, readings.as_deref_mut())) {
                Ok(ran) => ran,
                Err(problem) => {
                    return Recorded {
                        recording: Err(problem),
                        second_call: None,
                        heap: Vec::new(),
                        step_places: Vec::new(),
                        has_read: false,
                        read: ReadSoFar::default(),
                        workspaces: BTreeMap::new(),
                        has_timed: false,
                        is_unanswered: false,
                        is_idle: false,
                        is_for_spare_input: false,
                        findings: Vec::new(),
                        maps: Vec::new(),
                        libraries: Vec::new(),
                        output: Output::default(),
                    };
                }
            };
        let places = Places::resolve(self, &runtime);
        // Two calls may outgrow limits that one keeps to. A fake can hide its second call so too.
        if let (Some(_), Some(gap)) = (runtime.second_call, &runtime.gap) {
            let message = format!(
                "Only the launcher's first call was graded. This costs no points, and staff should read what a later call does. In the second: {}",
                gap.message
            );
            let unseen =
                Finding::new(FindingKind::UnsupportedCall, message).at(places.of(&gap.trace));
            let mut once = self.record(
                Calls {
                    twice: false,
                    ..calls
                },
                readings,
            );
            once.findings.push(unseen.for_staff());
            return once;
        }
        let findings = runtime
            .remarks
            .iter()
            .filter_map(|remark| match &remark.kind {
                // A library reads back what it must, and the team cannot remove that.
                RemarkKind::Finding(FindingKind::ReadBack)
                    if places.library_called(&remark.trace).is_some() =>
                {
                    None
                }
                RemarkKind::Finding(kind) => {
                    Some(Finding::new(kind.clone(), &remark.message).at(places.of(&remark.trace)))
                }
                _ => None,
            });
        let gap = runtime.gap.iter().map(|gap| {
            Finding::new(FindingKind::UnsupportedCall, &gap.message).at(places.of(&gap.trace))
        });
        let findings = findings.filter(unawaited::stands).chain(gap).collect();
        let maps = runtime.encoded_maps(&places);
        let libraries = libraries::uses(&runtime, &places, self.sources);
        let traces = runtime.traces_of_streamed_steps().iter();
        let step_places = traces.map(|trace| places.of(trace)).collect();
        let is_idle = ending::is_idle(&runtime) && output == Output::default();
        let recording = self
            .judge(&runtime, ending, &output, &places)
            .and_then(|()| {
                let follows_placeholders = self.follows_placeholders(calls, &runtime)?;
                runtime.drop_repeated_call();
                let mut summary = summary::summarise(&runtime, &places, self.sources);
                summary.follows_placeholders = follows_placeholders;
                Ok(Recording {
                    plan: std::mem::take(&mut runtime.plan),
                    summary,
                    probes: Vec::new(),
                })
            });
        Recorded {
            recording,
            second_call: runtime.second_call.map(|start| start.steps),
            heap: runtime.heap.finish(&places),
            step_places,
            has_read: runtime.questions.read.stops > 0,
            read: runtime.questions.read,
            workspaces: std::mem::take(&mut runtime.workspaces),
            has_timed: runtime.questions.has_timed,
            is_unanswered: runtime.questions.unanswered.is_some(),
            is_idle,
            is_for_spare_input: false,
            findings,
            maps,
            libraries,
            output,
        }
    }

    fn judge(
        &self,
        runtime: &Runtime<'_>,
        ending: Ending,
        output: &Output,
        places: &Places,
    ) -> Result<(), Problem> {
        let judged = match (&runtime.questions.unanswered, runtime.second_call) {
            (Some(problem), _) => Err(problem.clone()),
            (None, second_call) => ending::judge(runtime, ending, output, self.seconds, places)
                .and_then(|()| match second_call {
                    Some(start) if start.launches == runtime.launch_traces.len() => Err(Problem::team(
                        "The launcher returned without launching a kernel. Each call must do the work, since the buffers hold new data.",
                    )),
                    _ => Ok(()),
                }),
        };
        judged.map_err(|problem| match problem.cause {
            Cause::Team if runtime.first_read_back.is_some() && runtime.offence.is_none() => {
                needs_real_bytes().at(problem.place)
            }
            Cause::Team if runtime.second_call.is_some() => problem.in_call("second"),
            _ => problem,
        })
    }

    /// Work that follows a read-back may hang on it. Other placeholders then give another plan.
    fn follows_placeholders(&self, calls: Calls, runtime: &Runtime<'_>) -> Result<bool, Problem> {
        let later = (runtime.first_read_back).map_or(&[][..], |first| &runtime.plan.steps[first..]);
        Ok(later.iter().any(|step| !step.action.is_sync())
            && self.run(calls, 1, None)?.0.plan != runtime.plan)
    }

    fn run(
        &self,
        calls: Calls,
        placeholder: u8,
        readings: Option<&mut (dyn Readings + '_)>,
    ) -> Result<(Runtime<'_>, Ending, Output), Problem> {
        let mut runtime = Runtime::new(
            self.gpu,
            &self.program.image,
            self.part,
            calls.case,
            placeholder,
        );
        runtime.calls_twice = calls.twice;
        let (ending, output) = self.converse(None, |socket, is_held_up| {
            serve(socket, &mut runtime, readings, is_held_up);
        })?;
        Ok((runtime, ending, output))
    }

    /// Runs the program confined, while `serve` answers its calls on this thread. `serve` raises its
    /// flag while the program waits for the device. A file's own `main` prints to `printing`.
    fn converse(
        &self,
        printing: Option<PipeWriter>,
        serve: impl FnOnce(&UnixStream, &AtomicBool),
    ) -> Result<(Ending, Output), Problem> {
        let folder = files::scratch_folder(&self.sources.root)?;
        let toolchain = self.toolchain;
        let policy = Policy {
            profile: Profile::Launcher,
            read: [toolchain.libraries(), vec![self.program.executable.clone()]].concat(),
            write: vec![folder.path().to_owned()],
            cpu_seconds: Some(self.seconds),
            memory_bytes: Some(MEMORY_BYTES),
            file_bytes: Some(FOLDER_BYTES),
        };
        let watch = Watch {
            wall: Duration::from_secs(WALL_FACTOR * self.seconds),
            folder: Some((folder.path().to_owned(), FOLDER_BYTES)),
        };
        let is_held_up = AtomicBool::new(false);
        let converse = || {
            let (ours, theirs) = UnixStream::pair()?;
            let mut command = self.sandbox.command(policy, &self.program.executable);
            command
                .current_dir(folder.path())
                .env("LD_LIBRARY_PATH", toolchain.library_path())
                .stdin(OwnedFd::from(theirs));
            let child = match printing {
                Some(pipe) => Child::spawn_printing_to(command, pipe)?,
                None => {
                    command.arg(self.program.member.to_string());
                    Child::spawn(command)?
                }
            };
            thread::scope(|scope| {
                let watcher = thread::Builder::new().spawn_scoped(scope, || {
                    let ended = child.wait_excusing(&watch, &is_held_up);
                    // What is already queued can still be read.
                    let _ = ours.shutdown(Shutdown::Both);
                    ended
                })?;
                // A GPU can be used only from the thread that took it.
                serve(&ours, &is_held_up);
                // This ends a program that must be ended.
                let _ = ours.shutdown(Shutdown::Both);
                (watcher.join()).unwrap_or_else(|_| Err(io::Error::other("its watcher failed")))
            })
        };
        converse().map_err(|error: io::Error| {
            Problem::grader(format!(
                "The grader cannot run the launcher: {error}. Grade again."
            ))
        })
    }
}

/// Answers calls until the launcher ends or must be ended.
fn serve(
    mut socket: &UnixStream,
    runtime: &mut Runtime<'_>,
    mut readings: Option<&mut (dyn Readings + '_)>,
    is_held_up: &AtomicBool,
) {
    let mut reader = BufReader::new(socket);
    let mut answer_next = || {
        let answer = runtime.answer(&Call::read(&mut reader).ok()?)?;
        let is_waiting = runtime.questions.open.is_some() && readings.is_some();
        is_held_up.store(is_waiting, Ordering::Relaxed);
        let answer = runtime.consult(answer, readings.as_deref_mut());
        is_held_up.store(false, Ordering::Relaxed);
        answer
    };
    while let Some(answer) = answer_next() {
        if answer.write(&mut socket).is_err() {
            break;
        }
    }
}
