//! Streams, events, and the waits between them.

use super::calls::Runtime;
use super::errors::{Code, Refusal};
use super::questions::Question;
use super::wire::{Answer, Call, Trace};
use crate::model::plan::{Action, Stream};

/// The most streams that a launcher can make, and the most events.
const MAX_HANDLES: usize = 4096;

/// Handles 0 and 1 are the legacy default stream, and 2 is the thread's own.
const PER_THREAD: u64 = 2;
const FIRST_STREAM: u64 = 0x10_0000;
const FIRST_EVENT: u64 = 0x20_0000;

/// What the clock allows for any piece of work, however small.
const LATENCY_SECONDS: f64 = 10e-6;

/// The share of the memory's peak that a good kernel reaches, and one SM's operations a second.
const SHARE_OF_PEAK: f64 = 0.9;
const FLOPS_PER_SM: f64 = 4.5e12;

#[derive(Clone, Copy)]
struct Event {
    live: bool,
    timed: bool,
    /// The clock when it was last recorded.
    recorded: Option<f64>,
}

/// Which handles are alive.
#[derive(Default)]
pub(super) struct Handles {
    streams: Vec<bool>,
    events: Vec<Event>,
    per_thread: Option<usize>,
    /// The seconds that the work so far would plausibly take.
    clock: f64,
}

impl Handles {
    fn stream(&self, handle: u64) -> Result<usize, Refusal> {
        let index = handle.wrapping_sub(FIRST_STREAM) as usize;
        if self.streams.get(index) == Some(&true) {
            Ok(index)
        } else {
            Code::InvalidHandle.because("the stream was never created, or has been destroyed")
        }
    }

    fn event(&self, handle: u64) -> Result<usize, Refusal> {
        let index = handle.wrapping_sub(FIRST_EVENT) as usize;
        if self.events.get(index).is_some_and(|event| event.live) {
            Ok(index)
        } else {
            Code::InvalidHandle.because("the event was never created, or has been destroyed")
        }
    }

    pub(super) fn destroy_stream(&mut self, handle: u64) -> Result<(), Refusal> {
        self.stream(handle).map(|index| self.streams[index] = false)
    }

    pub(super) fn destroy_event(&mut self, handle: u64) -> Result<(), Refusal> {
        self.event(handle)
            .map(|index| self.events[index].live = false)
    }
}

fn check_room(count: usize, what: &str) -> Result<(), Refusal> {
    if count < MAX_HANDLES {
        Ok(())
    } else {
        Err(Refusal::Unmodelled(format!(
            "more than {MAX_HANDLES} {what}"
        )))
    }
}

impl Runtime<'_> {
    /// Only a race between streams is told at a step's line, and looking lines up takes time.
    pub(super) fn traces_of_streamed_steps(&self) -> &[Trace] {
        match self.plan.streams.is_empty() {
            true => &[],
            false => &self.step_traces,
        }
    }

    /// The plan's number for a stream handle.
    pub(super) fn stream(&mut self, handle: u64) -> Result<usize, Refusal> {
        match (handle, self.handles.per_thread) {
            (0 | 1, _) => Ok(0),
            (PER_THREAD, Some(stream)) => Ok(stream),
            (PER_THREAD, None) => {
                self.new_stream(0, 0)?;
                Ok(*self.handles.per_thread.insert(self.plan.streams.len()))
            }
            _ => Ok(self.handles.stream(handle)? + 1),
        }
    }

    pub(super) fn new_stream(&mut self, flags: u64, priority: u64) -> Result<Answer, Refusal> {
        if flags > 1 {
            return Code::InvalidValue.because(format!(
                "flags is {flags}, but it must be cudaStreamDefault or cudaStreamNonBlocking"
            ));
        }
        let index = self.plan.streams.len();
        check_room(index, "streams")?;
        self.plan.streams.push(Stream {
            non_blocking: flags == 1,
            priority: priority.cast_signed().clamp(-5, 0) as i32,
        });
        self.handles.streams.push(true);
        Ok(Answer::words([FIRST_STREAM + index as u64]))
    }

    /// Answers with its flags and its priority.
    pub(super) fn describe_stream(&mut self, handle: u64) -> Result<Answer, Refusal> {
        let index = self.stream(handle)?.checked_sub(1);
        let stream = index.and_then(|index| self.plan.streams.get(index));
        Ok(Answer::words(stream.map_or([0, 0], |stream| {
            [
                stream.non_blocking.into(),
                i64::from(stream.priority).cast_unsigned(),
            ]
        })))
    }

    pub(super) fn new_event(&mut self, flags: u64) -> Result<Answer, Refusal> {
        const DISABLE_TIMING: u64 = 2;
        if flags > 7 {
            return Code::InvalidValue
                .because(format!("flags is {flags}, which is no set of event flags"));
        }
        let index = self.plan.events;
        check_room(index, "events")?;
        self.plan.events += 1;
        self.handles.events.push(Event {
            live: true,
            timed: flags & DISABLE_TIMING == 0,
            recorded: None,
        });
        Ok(Answer::words([FIRST_EVENT + index as u64]))
    }

    /// Records an event, or makes a stream or the host wait.
    pub(super) fn order(&mut self, call: &Call) -> Result<(), Refusal> {
        let [first, second] = call.arguments();
        let (stream, action) = match call.operation.as_str() {
            "sync-device" => (0, Action::SyncDevice),
            "sync-stream" => (first, Action::SyncStream),
            "sync-event" => (0, Action::SyncEvent(self.handles.event(first)?)),
            "wait-event" => (second, Action::Wait(self.handles.event(first)?)),
            _ => (second, Action::Record(self.handles.event(first)?)),
        };
        let stream = self.stream(stream)?;
        if let Action::Record(event) = action {
            self.handles.events[event].recorded = Some(self.handles.clock);
        }
        self.push(stream, action, call);
        Ok(())
    }

    /// Each launch is taken to do the whole of the case's work, about as fast as the GPU can.
    pub(super) fn advance_clock(&mut self, action: &Action) {
        const MEMORY_CLOCK_KHZ: u64 = 36;
        const BUS_BITS: u64 = 37;
        let (bytes, flops) = match action {
            Action::Launch(_) => {
                (self.workload).map_or((0, None), |work| (work.bytes_moved(), work.flops()))
            }
            Action::Fill { bytes, .. } => (*bytes, None),
            Action::Copy { bytes, .. } => (2 * bytes, None),
            Action::Upload { data, .. } => (data.len() as u64, None),
            _ => return,
        };
        let figure = |id| f64::from(self.gpu.attribute(id).unwrap_or(1).max(1));
        let peak = 2e3 * figure(MEMORY_CLOCK_KHZ) * figure(BUS_BITS) / 8.0;
        let moving = bytes as f64 / (SHARE_OF_PEAK * peak);
        let computing = flops.unwrap_or(0.0) / (FLOPS_PER_SM * self.gpu.sms as f64);
        self.handles.clock += LATENCY_SECONDS + moving.max(computing);
    }

    /// Answers from the clock, which [`Runtime::consult`] replaces with a measurement if it can.
    pub(super) fn elapsed(&mut self, call: &Call) -> Result<Answer, Refusal> {
        let [start, end] = call.arguments();
        let events = [self.handles.event(start)?, self.handles.event(end)?];
        let times = events.map(|index| {
            let event = self.handles.events[index];
            event.recorded.filter(|_| event.timed)
        });
        let [Some(start), Some(end)] = times else {
            return Code::InvalidHandle.because(
                "both events must have been recorded, and neither may have cudaEventDisableTiming",
            );
        };
        self.questions.open = Some(Question::Elapsed(events));
        // Even two events in a row lie a little apart.
        Ok(Answer::nanoseconds(end - start + LATENCY_SECONDS / 10.0))
    }
}

/// Refuses what `assets/graphs.cpp` found wrong, by its number there.
pub(super) fn graph_misuse(what: u64) -> Result<Answer, Refusal> {
    match what {
        0 => Code::CaptureUnsupported.because("the default stream cannot be captured. Create a stream, and capture that"),
        1 => Code::IllegalState.because("the stream is being captured already"),
        2 => Code::IllegalState.because("no capture was begun on this stream"),
        3 => Code::CaptureUnsupported.because("captured work does not run, so the host cannot wait for it. Wait after cudaGraphLaunch"),
        4 => Code::CaptureUnjoined.because("a stream that was forked has not joined again. Record an event on it, and have the first stream wait for that"),
        _ => Code::InvalidValue.because("the graph or node is null, belongs to another graph, or depends on itself"),
    }
}
