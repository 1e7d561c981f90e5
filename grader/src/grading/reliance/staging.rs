//! A launcher that is given host arrays must move them, and may do so through buffers of its own.
//!
//! Bytes that it sends just as it read them are no work of the host's. For comparing plans, each such
//! stretch stands as the copy within the device that would have done the same.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::transcript::Transcript;
use crate::model::answer::Location;
use crate::model::plan::{self, Action, Plan, Step};
use crate::model::readings::State;
use crate::model::returned;
use crate::replay::Job;

/// A shorter stretch could be one element, which the host has sorted or transposed into place.
const MIN_STRETCH: usize = 64;

/// Each stretch that is long enough holds a whole block of what was read.
const BLOCK: usize = MIN_STRETCH / 2;

/// These bound the search: the bytes from one stretch to the next, the searches in a plan, and the
/// reads whose starts are tried in each.
const MAX_GAP: usize = 1 << 14;
const MAX_SEARCHES: usize = 1 << 14;
const MAX_STARTS: usize = 1 << 12;

fn is_host_array(job: Job<'_>, index: usize) -> bool {
    let arguments = &job.part.cases[job.case].harness.arguments;
    arguments.get(index).is_some_and(|it| it.is_on_host)
}

pub fn has_host_arrays(job: Job<'_>) -> bool {
    job.part.cases[job.case].has_host_arrays()
}

fn is_on_host(job: Job<'_>, address: u64) -> bool {
    (0..plan::MAX_BUFFERS).any(|it| plan::slot(it).contains(&address) && is_host_array(job, it))
}

fn last_download(job: Job<'_>, plan: &Plan) -> Option<usize> {
    let is_one =
        |step: &Step| matches!(step.action, Action::Copy { to, .. } if is_on_host(job, to));
    plan.steps.iter().rposition(is_one)
}

/// Whether the outputs are the host's and nothing came back from the device, so no kernel had a part in them.
pub fn is_host_alone(job: Job<'_>, plan: &Plan, transcript: &Transcript) -> bool {
    let has_host_outputs = match &job.part.cases[job.case].answer {
        Some(answer) => answer.outputs.iter().all(|it| match it.location {
            Location::Buffer(index) => is_host_array(job, index),
            Location::At(_) => false,
            Location::Value(_) => true,
        }),
        None => is_host_array(job, job.workload().output()),
    };
    has_host_outputs
        && transcript.is_whole()
        && last_download(job, plan).is_none()
        && (transcript.reads.keys()).all(|&(_, address)| is_on_host(job, address))
}

/// Whether two plans differ in more than what the launcher returns, which no new layout explains.
pub fn sends_other_data(plans: [&Plan; 2]) -> bool {
    let [one, other] = plans.map(|plan| {
        (plan.steps.iter())
            .filter(|step| !step.action.is_sync() && !returned::is_result(&step.action))
    });
    one.ne(other)
}

/// `plan`, with a copy in place of each stretch that the host only passed on. It is not for replaying.
pub fn as_copies(job: Job<'_>, plan: &Plan, transcript: &Transcript) -> Plan {
    let (reads, download) = (Reads::new(transcript), last_download(job, plan));
    let (mut sent, mut searches) = (plan.clone(), 0..MAX_SEARCHES);
    for (index, step) in std::mem::take(&mut sent.steps).into_iter().enumerate() {
        let (to, data) = match &step.action {
            Action::Upload { to, data } if !returned::is_result(&step.action) => (*to, data),
            _ => {
                sent.steps.push(step);
                continue;
            }
        };
        // From one host array to another, and never replaced, it is an answer that the host arranged.
        let is_final = is_on_host(job, to) && download.is_none_or(|last| last < index);
        let may_use = |read: &Read<'_>| {
            read.state.is_before(index) && !(is_final && is_on_host(job, read.address))
        };
        let stream = step.stream;
        let mut push = |action| sent.steps.push(Step { stream, action });
        let mut done = 0;
        while done < data.len() {
            let rest = &data[done..];
            let found = (searches.next()).and_then(|_| reads.find(rest, done == 0, &may_use));
            let (gap, length) = (found.as_ref()).map_or((rest.len(), 0), |it| (it.gap, it.length));
            if gap > 0 {
                let (to, data) = (to + done as u64, rest[..gap].to_vec());
                push(Action::Upload { to, data });
            }
            found.inspect(|it| push(it.copy(to + (done + gap) as u64)));
            done += gap + length;
        }
    }
    sent
}

struct Read<'a> {
    state: State,
    address: u64,
    bytes: &'a [u8],
    /// How many zeros it begins with, and where those at its end begin.
    margins: (usize, usize),
}

/// `length` bytes from `start` of a read, which lie `gap` bytes into what is sent.
#[derive(Clone, Copy)]
struct Stretch<'r> {
    read: &'r Read<'r>,
    start: usize,
    length: usize,
    gap: usize,
}

impl Stretch<'_> {
    /// Zeros that are written over zeros are not sent, so those at a read's ends count as moved.
    fn copy(&self, to: u64) -> Action {
        let (read, end) = (self.read, self.start + self.length);
        let before = if self.start <= read.margins.0 {
            self.start
        } else {
            0
        };
        let end = if end >= read.margins.1 {
            read.bytes.len()
        } else {
            end
        };
        let start = self.start - before;
        Action::Copy {
            to: to.saturating_sub(before as u64),
            from: read.address + start as u64,
            bytes: (end - start) as u64,
        }
    }
}

struct Reads<'a> {
    all: Vec<Read<'a>>,
    /// The read and the offset at which each block first lies. Most launchers never need it.
    blocks: OnceCell<HashMap<&'a [u8], (usize, usize)>>,
}

fn zeros(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte == 0).count()
}

fn common<'b>(one: impl Iterator<Item = &'b u8>, other: impl Iterator<Item = &'b u8>) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).count()
}

impl<'a> Reads<'a> {
    fn new(transcript: &'a Transcript) -> Self {
        let read = |(&(stop, address), (_, bytes)): (&(usize, u64), &'a (_, Vec<u8>))| {
            let last = bytes.iter().rposition(|&byte| byte != 0);
            Read {
                state: transcript.states[stop],
                address,
                bytes,
                margins: (zeros(bytes), last.map_or(0, |last| last + 1)),
            }
        };
        Self {
            all: transcript.reads.iter().map(read).collect(),
            blocks: OnceCell::new(),
        }
    }

    /// The first stretch of `sent` that was read. If that `is_whole` upload, it may be short.
    fn find(
        &self,
        sent: &[u8],
        is_whole: bool,
        may_use: &dyn Fn(&Read<'_>) -> bool,
    ) -> Option<Stretch<'_>> {
        let lead = zeros(sent);
        let starts = self.all.iter().take(MAX_STARTS).filter(|it| may_use(it));
        let from_starts = starts.filter_map(|read| {
            let start = read.margins.0.checked_sub(lead)?;
            let length = common(sent.iter(), read.bytes[start..].iter());
            // The host sends words, so the last may be half what was there before.
            let is_all = length == sent.len()
                || (start + length == read.bytes.len() && sent.len() - length < size_of::<u64>());
            (length >= MIN_STRETCH || (is_whole && is_all && length > lead)).then_some(Stretch {
                read,
                start,
                length,
                gap: 0,
            })
        });
        let longest = from_starts.min_by_key(|it| usize::MAX - it.length);
        longest.or_else(|| {
            let mut windows = sent.windows(BLOCK).take(MAX_GAP).enumerate();
            windows.find_map(|(at, window)| {
                let &(read, start) = self.blocks().get(window)?;
                let read = Some(&self.all[read]).filter(|it| may_use(it))?;
                let before = common(sent[..at].iter().rev(), read.bytes[..start].iter().rev());
                let length = before + common(sent[at..].iter(), read.bytes[start..].iter());
                (length >= MIN_STRETCH).then_some(Stretch {
                    read,
                    start: start - before,
                    length,
                    gap: at - before,
                })
            })
        })
    }

    fn blocks(&self) -> &HashMap<&'a [u8], (usize, usize)> {
        self.blocks.get_or_init(|| {
            let mut blocks = HashMap::new();
            for (index, read) in self.all.iter().enumerate() {
                for (at, block) in read.bytes.chunks_exact(BLOCK).enumerate() {
                    // Padding is zeros too.
                    if zeros(block) < BLOCK {
                        blocks.entry(block).or_insert((index, at * BLOCK));
                    }
                }
            }
            blocks
        })
    }
}
