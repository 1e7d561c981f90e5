//! Streams, events, and the waits between them.

use super::calls::Runtime;
use super::errors::{Code, Refusal};
use super::wire::{Answer, Call};
use crate::model::plan::{Action, Stream};
use crate::model::report::FindingKind;

/// The most streams that a launcher can make, and the most events.
const MAX_HANDLES: usize = 4096;

/// Handles 0 and 1 are the legacy default stream, and 2 is the thread's own.
const PER_THREAD: u64 = 2;
const FIRST_STREAM: u64 = 0x10_0000;
const FIRST_EVENT: u64 = 0x20_0000;

#[derive(Clone, Copy)]
struct Event {
    live: bool,
    timed: bool,
    recorded: bool,
}

/// Which handles are alive.
#[derive(Default)]
pub(super) struct Handles {
    streams: Vec<bool>,
    events: Vec<Event>,
    per_thread: Option<usize>,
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
            recorded: false,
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
            self.handles.events[event].recorded = true;
        }
        self.push(stream, action, call);
        Ok(())
    }

    pub(super) fn elapsed(&mut self, call: &Call) -> Result<Answer, Refusal> {
        for handle in call.arguments::<2>() {
            let event = self.handles.events[self.handles.event(handle)?];
            if !(event.recorded && event.timed) {
                return Code::InvalidHandle.because("both events must have been recorded, and neither may have cudaEventDisableTiming");
            }
        }
        self.remark(
            FindingKind::ReadBack,
            "cudaEventElapsedTime gave a placeholder of 1 ms. The grader does its own timing."
                .into(),
            call,
        );
        Ok(Answer::words([1]))
    }
}
