//! Calls whose answer only the device has: the bytes of a read-back, and the time between two events.

use std::ops::Range;

use super::calls::Runtime;
use super::errors::{Code, Refusal};
use super::wire::{Answer, Call};
use crate::model::evidence::Problem;
use crate::model::heap::HeapCallKind;
use crate::model::plan;
use crate::model::readings::{Moment, Readings, State, Turn};
use crate::model::report::FindingKind;

/// The most times that a launcher may stop for results. The plan is run from its start for each.
const MAX_STOPS: u64 = 256;

/// The most bytes in one answer: `PIECE` in `assets/recorder.cpp`.
pub(super) const MAX_READ_BYTES: u64 = 1 << 20;

/// A read of at most this many bytes is of one number. A longer one may take in padding.
const NUMBER_BYTES: u64 = 8;

/// In place of a stamp, the present.
const NOW: u64 = u64::MAX;

/// What the latest call wants to know.
pub(super) enum Question {
    Bytes(usize, Turn, Range<u64>),
    Elapsed([usize; 2]),
}

/// What a launcher has read of device memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReadSoFar {
    pub bytes: u64,
    /// How many times it stopped to do so.
    pub stops: u64,
}

/// What a launcher has asked so far.
#[derive(Default)]
pub(super) struct Questions {
    pub open: Option<Question>,
    pub has_timed: bool,
    pub read: ReadSoFar,
    /// The state of the device that it read last.
    state: Option<State>,
    /// Why the device gave no answer, which ended the recording.
    pub unanswered: Option<Problem>,
}

impl Runtime<'_> {
    /// Names the present. The host may put off fetching a copy's bytes until it touches them.
    pub(super) fn stamp(&self) -> u64 {
        2 * self.plan.steps.len() as u64 + u64::from(self.second_call.is_some())
    }

    fn moment_of(&self, stamp: u64) -> (usize, Turn) {
        let (steps, all) = ((stamp / 2) as usize, self.plan.steps.len());
        match self.second_call.map(|start| start.steps) {
            Some(start) if stamp % 2 == 1 => (steps.clamp(start, all), Turn::Second(start)),
            Some(start) => (steps.min(start), Turn::First),
            None if self.calls_twice => (steps.min(all), Turn::First),
            None => (steps.min(all), Turn::Only),
        }
    }

    /// Answers with placeholders, which [`Runtime::consult`] replaces if it can.
    pub(super) fn read(&mut self, call: &Call) -> Result<Answer, Refusal> {
        let [start, bytes, stamp] = call.arguments();
        let end = start.saturating_add(bytes);
        // Memory that has been freed since the copy is still there in a replay.
        let buffers = self.memory.buffers.iter().cloned();
        let symbols = self.plan.symbols.iter();
        let is_owned = buffers
            .chain(symbols.map(|symbol| symbol.address..symbol.address + symbol.bytes))
            .chain(std::iter::once(
                plan::HEAP..plan::HEAP + self.plan.heap_bytes,
            ))
            .any(|range| range.start <= start && end <= range.end);
        if !is_owned || bytes > MAX_READ_BYTES {
            return Code::InvalidValue.because("the address is not in device memory");
        }
        if stamp == NOW && self.host_arrays.is_empty() {
            let message = "The host uses pinned or managed memory here that the device may have written, which counts as reading results back.";
            self.remark(FindingKind::ReadBack, message.into(), call);
        }
        if bytes <= NUMBER_BYTES {
            self.log_heap(HeapCallKind::ReadNumber, start..end, call);
        }
        let (steps, turn) = self.moment_of(stamp);
        self.questions.open = Some(Question::Bytes(steps, turn, start..end));
        Ok(Answer {
            blob: vec![self.placeholder; bytes as usize],
            ..Answer::default()
        })
    }

    /// Puts the device's own answer into `answer`, if the call had a question; `None` ends the recording.
    pub(super) fn consult(
        &mut self,
        answer: Answer,
        readings: Option<&mut (dyn Readings + '_)>,
    ) -> Option<Answer> {
        let Some(question) = self.questions.open.take() else {
            return Some(answer);
        };
        self.put(question, answer, readings)
            .map_err(|problem| self.questions.unanswered = Some(problem))
            .ok()
    }

    fn put(
        &mut self,
        question: Question,
        mut answer: Answer,
        readings: Option<&mut (dyn Readings + '_)>,
    ) -> Result<Answer, Problem> {
        let plan = &self.plan;
        match question {
            Question::Bytes(steps, turn, addresses) => {
                let moment = Moment { plan, steps, turn };
                let state = Some(moment.state());
                self.questions.read.stops += u64::from(self.questions.state != state);
                self.questions.read.bytes += addresses.end - addresses.start;
                self.questions.state = state;
                if self.questions.read.stops > MAX_STOPS {
                    return Err(Problem::limit(format!(
                        "Undecided: the launcher stops more than {MAX_STOPS} times to read results back, which is more than the grader follows. Look for a loop that never ends, read back less often, or ask staff to grade it by hand."
                    )));
                }
                match readings {
                    Some(readings) => {
                        answer.blob = readings.read(moment, addresses.clone())?;
                        self.compare_touched(addresses.start, &answer.blob);
                    }
                    None => _ = self.first_read_back.get_or_insert(steps),
                }
            }
            Question::Elapsed(events) => {
                self.questions.has_timed = true;
                let (steps, turn) = self.moment_of(NOW);
                if let Some(readings) = readings
                    && let Some(seconds) = readings.elapsed(Moment { plan, steps, turn }, events)?
                {
                    answer = Answer::nanoseconds(seconds);
                }
            }
        }
        Ok(answer)
    }
}
