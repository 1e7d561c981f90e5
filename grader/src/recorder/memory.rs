//! Allocations, symbols, memsets and copies.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use warpgrade_reference::text::grouped;

use super::calls::{MAX_STEPS, Runtime};
use super::errors::{Code, Refusal};
use super::wire::{Answer, Call, MAX_BLOB_BYTES};
use crate::model::heap::HeapCallKind;
use crate::model::live::SLACK_BYTES;
use crate::model::plan::{self, Action, Symbol};
use crate::model::report::FindingKind;

/// The most that a launcher can allocate in one call. Freed memory is not used again.
pub const MAX_HEAP_BYTES: u64 = 16 << 30;

/// The host maps pinned and managed memory in whole pages, of up to this size.
const HOST_PAGE_BYTES: u64 = 1 << 16;

/// The most rows in a pitched copy, each of which becomes a step.
const MAX_ROWS: u64 = 1 << 16;

/// What the host program may name.
pub(super) struct Memory {
    /// The end of each live allocation, by its start.
    allocations: BTreeMap<u64, u64>,
    /// An index into the plan's symbols, by the host's address for it.
    symbols: HashMap<u64, usize>,
    /// The rubric's buffers.
    pub buffers: Vec<Range<u64>>,
    /// What has been allocated and freed since a device was last told.
    pub allocated: Vec<Range<u64>>,
    pub freed: Vec<Range<u64>>,
}

impl Memory {
    pub(super) fn new(buffers: Vec<Range<u64>>) -> Self {
        Self {
            allocations: buffers.iter().map(|it| (it.start, it.end)).collect(),
            symbols: HashMap::new(),
            buffers,
            allocated: Vec::new(),
            freed: Vec::new(),
        }
    }

    /// The start and the end of the allocation that holds `address`.
    fn around(&self, address: u64) -> Option<(u64, u64)> {
        let (&start, &end) = self.allocations.range(..=address).next_back()?;
        (address < end).then_some((start, end))
    }

    /// The bytes from `address` to the end of its allocation; 0 if it is in none.
    pub(super) fn room(&self, address: u64) -> u64 {
        self.around(address).map_or(0, |(_, end)| end - address)
    }

    pub(super) fn resize_buffer(&mut self, index: usize, bytes: u64) {
        if let Some(buffer) = self.buffers.get_mut(index) {
            buffer.end = buffer.start + bytes;
            self.allocations.insert(buffer.start, buffer.end);
        }
    }

    /// Answers with its start and size, or with nothing.
    pub(super) fn allocation(&self, address: u64) -> Answer {
        self.around(address)
            .map_or_else(Answer::default, |(start, end)| {
                Answer::words([start, end - start])
            })
    }

    fn check(&self, argument: &str, address: u64, bytes: u64) -> Result<(), Refusal> {
        match self.around(address) {
            None => Code::InvalidValue.because(format!(
                "{argument} is not in device memory that is allocated"
            )),
            Some((_, end)) if bytes > end - address => Code::InvalidValue.because(format!(
                "count is {} bytes, but {argument} has {} left",
                grouped(bytes),
                grouped(end - address)
            )),
            Some(_) => Ok(()),
        }
    }
}

fn is_device(address: u64) -> bool {
    (plan::ARENA..plan::ARENA + plan::ARENA_BYTES).contains(&address)
}

impl Runtime<'_> {
    pub(super) fn free_memory(&self) -> u64 {
        self.heap_limit().saturating_sub(self.plan.heap_bytes)
    }

    fn heap_limit(&self) -> u64 {
        MAX_HEAP_BYTES + self.second_call.map_or(0, |start| start.heap_bytes)
    }

    pub(super) fn allocate(&mut self, call: &Call, mirrored: bool) -> Result<Answer, Refusal> {
        let [bytes] = call.arguments();
        if bytes > self.gpu.memory_bytes {
            return Code::OutOfMemory.because(format!(
                "{} bytes is more than the card has",
                grouped(bytes)
            ));
        }
        if bytes == 0 {
            return Ok(Answer::words([0]));
        }
        let unit = if mirrored { HOST_PAGE_BYTES } else { 512 };
        let slack = if self.runs_main() { SLACK_BYTES } else { 0 };
        let start = (self.plan.heap_bytes + slack).next_multiple_of(unit);
        let end = (start + bytes).next_multiple_of(unit) + slack;
        if end > self.heap_limit() || self.memory.allocations.len() > MAX_STEPS {
            return Err(Refusal::Unmodelled(format!(
                "more than {} GiB of device memory in all",
                MAX_HEAP_BYTES >> 30
            )));
        }
        self.plan.heap_bytes = end;
        let start = plan::HEAP + start;
        self.memory.allocations.insert(start, start + bytes);
        self.memory.allocated.push(start..start + bytes);
        let mut kind = HeapCallKind::Allocate;
        if mirrored {
            kind = HeapCallKind::AllocateMapped;
            self.unawaited.map(start..start + bytes);
        }
        self.log_heap(kind, start..start + bytes, call);
        Ok(Answer::words([start]))
    }

    pub(super) fn free(&mut self, call: &Call) -> Result<(), Refusal> {
        let [address, blocking] = call.arguments();
        if address == 0 {
            return Ok(());
        }
        let is_on_heap = (plan::HEAP..plan::SYMBOLS).contains(&address);
        let removed = is_on_heap.then(|| self.memory.allocations.remove(&address));
        let Some(end) = removed.flatten() else {
            return Code::InvalidValue
                .because("the pointer is not one that the launcher allocated and still holds");
        };
        self.memory.freed.push(address..end);
        self.log_heap(HeapCallKind::Free, address..end, call);
        if blocking != 0 {
            self.push(0, Action::SyncDevice, call);
        }
        Ok(())
    }

    /// Answers with its address and size, at which the host maps a `__managed__` variable.
    pub(super) fn register_symbol(&mut self, call: &Call) -> Result<Answer, Refusal> {
        let [host] = call.arguments();
        let name = String::from_utf8_lossy(&call.blob);
        // The size is the module's: the one in the call is the launcher's word.
        let symbols = &mut self.plan.symbols;
        if let Some(&bytes) = self
            .image
            .variables
            .get(name.as_ref())
            .filter(|_| symbols.len() < self.image.variables.len())
        {
            let address = symbols
                .last()
                .map_or(plan::SYMBOLS, |last| last.address + last.bytes + 1)
                .next_multiple_of(HOST_PAGE_BYTES);
            if bytes > MAX_HEAP_BYTES || address > plan::SYMBOLS + MAX_HEAP_BYTES {
                return Err(Refusal::Unmodelled(format!(
                    "more than {} GiB of __device__ variables",
                    MAX_HEAP_BYTES >> 30
                )));
            }
            // The host names a `__managed__` variable by its device address.
            for name in [host, address] {
                self.memory.symbols.insert(name, symbols.len());
            }
            self.memory.allocations.insert(address, address + bytes);
            symbols.push(Symbol {
                name: name.into_owned(),
                address,
                bytes,
            });
            return Ok(Answer::words([address, bytes]));
        }
        Ok(Answer::default())
    }

    pub(super) fn symbol(&self, call: &Call) -> Result<Answer, Refusal> {
        let [host, offset, bytes] = call.arguments();
        let Some(symbol) = self
            .memory
            .symbols
            .get(&host)
            .map(|&index| &self.plan.symbols[index])
        else {
            return Code::InvalidSymbol.because("symbol is not a __device__ or __constant__ variable. Pass the variable itself, not its address");
        };
        if offset.saturating_add(bytes) > symbol.bytes {
            return Code::InvalidValue.because(format!(
                "count is {bytes} bytes at offset {offset}, but the variable has {}",
                symbol.bytes
            ));
        }
        Ok(Answer::words([symbol.address + offset, symbol.bytes]))
    }

    pub(super) fn fill(&mut self, call: &Call) -> Result<(), Refusal> {
        let [to, byte, bytes, stream] = call.arguments();
        let stream = self.stream(stream)?;
        if bytes > 0 {
            self.check_not_host("devPtr", to)?;
            self.memory.check("devPtr", to, bytes)?;
            self.push(
                stream,
                Action::Fill {
                    to,
                    byte: byte as u8,
                    bytes,
                },
                call,
            );
        }
        Ok(())
    }

    /// The host has written to pinned or managed memory, before whatever comes next on any stream.
    pub(super) fn host_wrote(&mut self, call: &Call) -> Result<(), Refusal> {
        let [to] = call.arguments();
        if self
            .memory
            .check("the address", to, call.blob.len() as u64)
            .is_ok()
        {
            self.push(
                0,
                Action::Upload {
                    to,
                    data: call.blob.clone(),
                },
                call,
            );
            self.push(0, Action::SyncStream, call);
        }
        Ok(())
    }

    /// Answers with the stamp by which the host can fetch what it reads back.
    pub(super) fn copy(&mut self, call: &Call) -> Result<Answer, Refusal> {
        let [
            to,
            to_pitch,
            from,
            from_pitch,
            width,
            height,
            kind,
            stream,
            blocking,
        ] = call.arguments();
        let (stream, answer) = (self.stream(stream)?, Answer::words([self.stamp()]));
        if kind > 4 {
            return Code::InvalidDirection
                .because(format!("kind is {kind}, which is no cudaMemcpyKind"));
        }
        if width == 0 || height == 0 {
            return Ok(answer);
        }
        if width > to_pitch.min(from_pitch) {
            return Code::InvalidPitch
                .because(format!("width is {width}, which is more than a pitch"));
        }
        // A side that `kind` calls the device must be; a side that it calls the host may be either.
        for (argument, address, pitch, on_device) in [
            ("dst", to, to_pitch, matches!(kind, 1 | 3)),
            ("src", from, from_pitch, matches!(kind, 2 | 3)),
        ] {
            if on_device {
                self.check_not_host(argument, address)?;
            }
            if address == 0 {
                return Code::InvalidValue.because(format!("{argument} is null"));
            } else if on_device || is_device(address) {
                self.memory.check(
                    argument,
                    address,
                    pitch.saturating_mul(height - 1).saturating_add(width),
                )?;
            }
        }
        let is_dense = height == 1 || (to_pitch, from_pitch) == (width, width);
        let (rows, bytes) = if is_dense {
            (1, width.saturating_mul(height))
        } else {
            (height, width)
        };
        let is_complete = is_device(from) || call.blob.len() as u64 == width.saturating_mul(height);
        if is_device(to) && (rows > MAX_ROWS || !is_complete) {
            return Err(Refusal::Unmodelled(format!(
                "a copy of over {} MiB from the host, or of over {} rows",
                MAX_BLOB_BYTES >> 20,
                grouped(MAX_ROWS)
            )));
        }
        for row in (0..rows).take_while(|_| is_device(to)) {
            let to = to + row * to_pitch;
            let action = match is_device(from) {
                true => Action::Copy {
                    to,
                    from: from + row * from_pitch,
                    bytes,
                },
                false => Action::Upload {
                    to,
                    data: call.blob[(row * bytes) as usize..][..bytes as usize].to_vec(),
                },
            };
            self.push(stream, action, call);
        }
        if is_device(from) && (!is_device(to) || kind == 2) && self.host_arrays.is_empty() {
            let message = format!(
                "{} reads device memory back, so the host waits there for the GPU. That takes time, so keep it only if the launcher needs the result.",
                call.api
            );
            self.remark(FindingKind::ReadBack, message, call);
        }
        if blocking != 0 {
            self.unawaited.wait();
        }
        // The host is held up by a blocking copy of any memory of its own, and by any copy into pageable memory.
        let is_hosts = |address| {
            !is_device(address)
                || self.host_array_at(address).is_some()
                || (kind != 3 && self.unawaited.is_mapped(address))
        };
        let is_to_pageable = !is_device(to) || self.host_array(to).is_some();
        if (is_device(to) || is_device(from))
            && (is_to_pageable || blocking != 0 && (is_hosts(to) || is_hosts(from)))
        {
            self.push(stream, Action::SyncStream, call);
        }
        Ok(answer)
    }
}
