//! Finds a host that uses a result in pinned or managed memory without waiting for it.
//!
//! The host may work on such memory while the device is busy with other bytes of it. So there is a
//! finding only for the very bytes that a copy is bringing, or that a kernel is seen to have changed.
//! Any wait is taken to cover all the work before it, whatever the stream.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::calls::Runtime;
use super::questions::MAX_READ_BYTES;
use super::wire::{Call, MAX_BLOB_BYTES};
use crate::model::plan::{self, Action};
use crate::model::report::{Finding, FindingKind};

/// The most fills and copies that are remembered.
const MAX_WRITES: usize = 1024;

/// More pieces than a launcher can have, unless it forges its calls.
const MAX_PIECES: usize = 1 << 20;

/// How many bytes at a touched address are compared: the size of `old` in `assets/recorder.cpp`.
const WORD: usize = 4;

/// Times count the steps so far.
#[derive(Default)]
pub(super) struct Unawaited {
    now: u64,
    last_launch: u64,
    last_wait: u64,
    /// What the host saw before this time may have been changed by work that it has waited for.
    settled: u64,
    writes: Vec<Write>,
    /// The end of each pinned or managed allocation, by its start.
    mapped: BTreeMap<u64, u64>,
    /// When the host was last given each piece of those, by its start.
    seen: HashMap<u64, u64>,
    /// A touch that is at fault if the bytes turn out to have changed.
    touch: Option<Touch>,
    /// Once the host has polled a flag, what it reads next may be in order. So only the first counts.
    is_told: bool,
}

struct Write {
    time: u64,
    addresses: Range<u64>,
    how: How,
}

#[derive(PartialEq)]
enum How {
    Fill(u8),
    /// A copy from device memory, for which the host does not wait unless it asks to.
    Download,
    Other,
}

struct Touch {
    call: Call,
    address: u64,
    old: [u8; WORD],
    /// When the host was given those bytes.
    since: u64,
}

impl Unawaited {
    pub(super) fn map(&mut self, addresses: Range<u64>) {
        let end = addresses.end.min(addresses.start + MAX_BLOB_BYTES);
        let pieces = (addresses.start..end).step_by(MAX_READ_BYTES as usize);
        self.seen.extend(pieces.map(|piece| (piece, self.now)));
        self.mapped.insert(addresses.start, addresses.end);
    }

    pub(super) fn is_mapped(&self, address: u64) -> bool {
        let below = self.mapped.range(..=address).next_back();
        below.is_some_and(|(_, &end)| address < end)
    }

    pub(super) fn wait(&mut self) {
        (self.last_wait, self.settled) = (self.now, self.settled.max(self.last_launch));
    }

    /// Takes note of a step that the launcher has asked for.
    pub(super) fn note(&mut self, action: &Action, has_host_arrays: bool) {
        self.now += 1;
        // CUDA holds the host up for a memset of pinned memory, and for a copy of ordinary host memory.
        let (to, bytes, how, is_blocking) = match *action {
            Action::Launch(_) => return self.last_launch = self.now,
            Action::Record(_) | Action::Wait(_) => return,
            Action::SyncStream | Action::SyncEvent(_) | Action::SyncDevice => return self.wait(),
            Action::Fill { to, byte, bytes } => (to, bytes, How::Fill(byte), self.is_mapped(to)),
            Action::Upload { to, ref data } => (to, data.len() as u64, How::Other, false),
            Action::Copy { to, from, bytes } => {
                let how = match self.is_mapped(from) {
                    true => How::Other,
                    false => How::Download,
                };
                (to, bytes, how, has_host_arrays && to.min(from) < plan::HEAP)
            }
        };
        if self.writes.len() == MAX_WRITES {
            self.writes.clear();
            self.settled = self.now;
        }
        self.writes.push(Write {
            time: self.now,
            addresses: to..to.saturating_add(bytes),
            how,
        });
        if is_blocking {
            self.wait();
        }
    }
}

impl Runtime<'_> {
    /// The host touches a piece of pinned or managed memory for the first time since it was outdated.
    pub(super) fn touch(&mut self, call: &Call) {
        let [address, piece, is_known, old] = call.arguments();
        let state = &mut self.unawaited;
        if address < plan::HEAP || state.seen.len() > MAX_PIECES {
            return;
        }
        let since = state.seen.insert(piece, state.now);
        let is_coming = |write: &Write| {
            write.how == How::Download
                && write.time > state.last_wait
                && write.addresses.contains(&address)
        };
        if state.writes.iter().any(is_coming) {
            return self.tell_unawaited("copy", "An asynchronous copy", call);
        }
        let is_running = state.last_launch > state.last_wait;
        let since = since.filter(|&since| is_known != 0 && is_running && state.settled <= since);
        state.touch = since.map(|since| Touch {
            call: Call {
                trace: call.trace.clone(),
                ..Call::default()
            },
            address,
            old: (old as u32).to_le_bytes(),
            since,
        });
    }

    /// The device has given its real `bytes` from `start` on, for the read that follows a touch.
    pub(super) fn compare_touched(&mut self, start: u64, bytes: &[u8]) {
        let Some(touch) = self.unawaited.touch.take() else {
            return;
        };
        let new = (touch.address.checked_sub(start)).and_then(|at| bytes.get(at as usize..));
        let pairs = new.unwrap_or_default().iter().zip(touch.old);
        let is_by_kernel = |(address, (&new, old)): (u64, (&u8, u8))| {
            let explains = |write: &Write| {
                write.time > touch.since
                    && write.addresses.contains(&address)
                    && !matches!(write.how, How::Fill(byte) if byte != new)
            };
            new != old && !self.unawaited.writes.iter().any(explains)
        };
        if (touch.address..u64::MAX).zip(pairs).any(is_by_kernel) {
            self.tell_unawaited("kernel", "A launch", &touch.call);
        }
    }

    fn tell_unawaited(&mut self, writer: &str, start: &str, call: &Call) {
        if !std::mem::replace(&mut self.unawaited.is_told, true) {
            let message = format!(
                "The host uses pinned or managed memory here that a {writer} writes, and has not waited for that {writer}. {start} returns at once, so on a GPU the host usually gets the old value, though the grader gave it the new one. Call cudaDeviceSynchronize() or cudaStreamSynchronize() first."
            );
            self.remark(FindingKind::UnawaitedResult, message, call);
        }
    }
}

/// False for such a finding if the line is not the team's, or is a loop that may be polling a flag.
pub(super) fn stands(finding: &Finding) -> bool {
    let place = finding.place.as_ref();
    finding.kind != FindingKind::UnawaitedResult
        || place.is_some_and(|place| !place.source.contains("while"))
}
