//! What the grader's own code around the launcher reports: workspaces' sizes, and where outputs lie.
//!
//! A launcher can send these calls too. It gains no more by that than by returning what it likes.

use warpgrade_reference::text::grouped;

use super::calls::{Remark, RemarkKind, Runtime};
use super::errors::{Code, Refusal};
use super::wire::{Answer, Call};
use crate::model::returned::{self, MAX_OUTPUTS, MAX_VALUE_BYTES, Pointer};
use crate::model::rubric::MAX_BUFFER_BYTES;

impl Runtime<'_> {
    /// Sizes a workspace, once. The replay's memory is laid out by the first recording, so a later
    /// one keeps that size.
    pub(super) fn size_workspace(&mut self, call: &Call) -> Result<Answer, Refusal> {
        let [index, bytes] = call.arguments();
        let index = usize::try_from(index).unwrap_or(usize::MAX);
        let buffer = self.workload.and_then(|it| it.buffers().get(index));
        let is_new = !self.workspaces.contains_key(&index);
        match buffer.filter(|buffer| buffer.shape.is_empty() && is_new) {
            Some(buffer) if bytes > MAX_BUFFER_BYTES => {
                self.offence = Some(Remark {
                    kind: RemarkKind::TooLarge,
                    message: format!(
                        "The file asks for {} bytes as `{}`, which may have {} GiB. Look for a negative number, or an overflow.",
                        grouped(bytes),
                        buffer.name,
                        MAX_BUFFER_BYTES >> 30
                    ),
                    trace: call.trace.clone(),
                });
            }
            Some(_) => {
                self.workspaces.insert(index, bytes);
                self.memory.resize_buffer(index, bytes.max(1));
            }
            None => {}
        }
        Ok(Answer::default())
    }

    /// Records an output's address and count, or its value.
    pub(super) fn note_output(&mut self, call: &Call) -> Result<Answer, Refusal> {
        let [index, address, count] = call.arguments();
        if index >= MAX_OUTPUTS as u64 || call.blob.len() > MAX_VALUE_BYTES || self.runs_main() {
            return Code::InvalidValue.because("there is no such output");
        }
        let pointer = Pointer {
            address,
            count: count.cast_signed(),
            room: self.memory.room(address),
        };
        let data = match call.operation.as_str() {
            "output-value" => returned::value_to_bytes(&call.blob),
            _ => pointer.to_bytes(),
        };
        self.push(0, returned::action(index as usize, data), call);
        Ok(Answer::default())
    }
}
