//! Running a file's own `main`. Its calls are recorded as a launcher's are, and whenever it waits
//! for the device, the steps so far are performed and dropped.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::calls::{Phase, RemarkKind, Runtime};
use super::places::Places;
use super::questions::Question;
use super::wire::{Answer, Call};
use super::{Recorder, ending, unawaited};
use crate::model::evidence::Problem;
use crate::model::live::{Batch, LiveDevice, MAX_PRINTED_BYTES, Print};
use crate::model::report::{Finding, FindingKind};
use crate::model::sources::FOLDER;
use crate::os::process::{Ending, Output};
use crate::strings;

/// A program that has queued this much waits for the device, as it would for a full queue.
const MAX_QUEUED_STEPS: usize = 4096;
const MAX_QUEUED_BYTES: usize = 8 << 20;

/// All that came of running a `main`.
pub struct Ran {
    pub outcome: Result<(), Problem>,
    pub findings: Vec<Finding>,
    /// Whether it launched a kernel.
    pub has_launched: bool,
}

/// The grader's side of a running `main`.
struct Conversation<'a, 'd> {
    runtime: Runtime<'a>,
    device: &'d mut dyn LiveDevice,
    /// The program's own output. Kernels print into it while the program waits, which keeps the order.
    output: PipeWriter,
    has_launched: bool,
    /// Why the program was stopped.
    stopped: Option<Problem>,
}

impl Recorder<'_> {
    /// Runs the program to its end, with `device` behind it. The part must have no cases.
    pub fn run_main(&self, device: &mut dyn LiveDevice, print: Print<'_>) -> Ran {
        thread::scope(|scope| {
            let (reader, output) = io::pipe()?;
            let printer =
                thread::Builder::new().spawn_scoped(scope, || self.pass_on(reader, print))?;
            let theirs = output.try_clone()?;
            let mut conversation = Conversation {
                runtime: Runtime::new(self.gpu, &self.program.image, self.part, 0, 0),
                device,
                output,
                has_launched: false,
                stopped: None,
            };
            let ended = self.converse(Some(theirs), |socket, is_held_up| {
                conversation.serve(socket, is_held_up);
            });
            let ending = ended.map(|(ending, _)| ending);
            if matches!(ending, Ok(Ending::Exited(status)) if status.code().is_some()) {
                conversation.finish();
            }
            let Conversation {
                runtime,
                output,
                has_launched,
                stopped,
                ..
            } = conversation;
            drop(output);
            let printed = (printer.join()).map_err(|_| io::Error::other("its printer failed"))?;
            let places = Places::resolve(self, &runtime);
            let outcome = printed.and_then(|printed| match stopped {
                Some(problem) => Err(problem),
                None => self.judge_main(&runtime, ending?, &printed, &places),
            });
            Ok(Ran {
                outcome,
                findings: findings(&runtime, &places),
                has_launched,
            })
        })
        .unwrap_or_else(|error: io::Error| Ran {
            outcome: Err(Problem::grader(format!(
                "The grader cannot run the program: {error}. Try again."
            ))),
            findings: Vec::new(),
            has_launched: false,
        })
    }

    /// Gives `print` each line, and keeps the start. Past the limit, closing the pipe ends the program.
    fn pass_on(&self, reader: PipeReader, print: Print<'_>) -> Result<Output, Problem> {
        let mut reader = BufReader::new(reader).take(MAX_PRINTED_BYTES as u64);
        let (mut line, mut start) = (Vec::new(), Output::default());
        while let Ok(1..) = reader.read_until(b'\n', &mut line) {
            start.push(&line);
            let mut text = strings::printable(&String::from_utf8_lossy(&line));
            // A failed assertion names its file.
            if text.contains(FOLDER) {
                text = self.sources.tidy(&text);
            }
            print(&text);
            line.clear();
        }
        match reader.into_inner().fill_buf() {
            Ok([_, ..]) => Err(Problem::team(format!(
                "The program printed more than {} MiB, and was stopped there. Look for a printf in a loop, or print from one thread only.",
                MAX_PRINTED_BYTES >> 20
            ))),
            _ => Ok(start),
        }
    }

    fn judge_main(
        &self,
        runtime: &Runtime<'_>,
        ending: Ending,
        printed: &Output,
        places: &Places,
    ) -> Result<(), Problem> {
        if let Some(gap) = &runtime.gap {
            return Err(Problem::limit(&gap.message).at(places.of(&gap.trace)));
        }
        if runtime.phase == Phase::NotStarted {
            self.check_static_arrays()?;
            return Err(Problem::grader(
                "The program did not start. Run `warpgrade doctor`, and try again.",
            ));
        }
        match ending {
            _ if ending.succeeded() => Ok(()),
            Ending::Exited(status) if status.code().is_some() => Err(Problem::team(format!(
                "The program ended with status {}.",
                status.code().unwrap_or_default()
            ))),
            _ => {
                let death = ending::death(ending, printed, self.seconds)?;
                Err(Problem::team(format!("The program {death}"))
                    .at(places.of(&runtime.last_trace)))
            }
        }
    }
}

/// The calls that were refused. Reading back is what a `main` is for, so that is no finding here.
fn findings(runtime: &Runtime<'_>, places: &Places) -> Vec<Finding> {
    let remarks = runtime.remarks.iter();
    remarks
        .filter_map(|remark| match &remark.kind {
            RemarkKind::Finding(kind) if *kind != FindingKind::ReadBack => {
                Some(Finding::new(kind.clone(), &remark.message).at(places.of(&remark.trace)))
            }
            _ => None,
        })
        .filter(unawaited::stands)
        .collect()
}

impl Conversation<'_, '_> {
    /// Answers calls until the program ends or must be ended.
    fn serve(&mut self, mut socket: &UnixStream, is_held_up: &AtomicBool) {
        let mut reader = BufReader::new(socket);
        while let Ok(call) = Call::read(&mut reader) {
            let answer = self.answer(&call, is_held_up);
            is_held_up.store(false, Ordering::Relaxed);
            match answer {
                Ok(Some(answer)) if answer.write(&mut socket).is_ok() => {}
                Ok(_) => return,
                Err(problem) => return self.stopped = Some(problem),
            }
        }
    }

    fn answer(&mut self, call: &Call, is_held_up: &AtomicBool) -> Result<Option<Answer>, Problem> {
        // Only the stand-in's own `main` asks this, and it is linked only if the file has none.
        if call.operation == "begin" {
            return Err(Problem::team(
                "The file has no `main` to run. Add one that calls your launcher, or grade the file with `warpgrade check`.",
            ));
        }
        let runtime = &mut self.runtime;
        let Some(mut answer) = runtime.answer(call).filter(|_| runtime.gap.is_none()) else {
            return Ok(None);
        };
        let (question, steps) = (runtime.questions.open.take(), &runtime.plan.steps);
        if question.is_some()
            || steps.last().is_some_and(|step| step.action.is_sync())
            || steps.len() >= MAX_QUEUED_STEPS
            || runtime.plan_bytes >= MAX_QUEUED_BYTES
        {
            is_held_up.store(true, Ordering::Relaxed);
            self.perform()?;
        }
        match question {
            Some(Question::Bytes(_, _, addresses)) => {
                answer.blob = self.device.read(addresses.clone())?;
                self.runtime.compare_touched(addresses.start, &answer.blob);
            }
            Some(Question::Elapsed(events)) => {
                answer = (self.device.elapsed(events)?).map_or(answer, Answer::nanoseconds);
            }
            None => {}
        }
        Ok(Some(answer))
    }

    fn perform(&mut self) -> Result<(), Problem> {
        let runtime = &mut self.runtime;
        self.has_launched |= !std::mem::take(&mut runtime.launch_traces).is_empty();
        runtime.plan_bytes = 0;
        let batch = Batch {
            allocated: std::mem::take(&mut runtime.memory.allocated),
            steps: std::mem::take(&mut runtime.plan.steps),
            freed: std::mem::take(&mut runtime.memory.freed),
            plan: &runtime.plan,
        };
        let mut printed = String::new();
        let performed = self.device.perform(batch, &mut printed);
        // The pipe closes only when too much is printed, and that is then the problem that is told.
        (self.output.write_all(printed.as_bytes())).map_err(Problem::grader)?;
        performed
    }

    /// Runs the kernels that the program did not wait for.
    fn finish(&mut self) {
        if self.stopped.is_none() && !self.runtime.launch_traces.is_empty() {
            self.stopped = self.perform().err();
        }
    }
}
