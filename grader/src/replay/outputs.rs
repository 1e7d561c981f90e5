//! Outputs that the host judges: fetching them from either backend, and holding them against the example.

use std::ops::Range;
use std::sync::Arc;

use warpgrade_reference::mismatch::Mismatch;
use warpgrade_reference::output::Miss;
use warpgrade_reference::text::{counted, grouped};

use super::layout::Layout;
use super::{Job, Replay, ReplayRequest};
use crate::model::answer::{Example, INPUTS, Location, References, Wanted};
use crate::model::evidence::Problem;
use crate::model::plan;
use crate::model::readings::Turn;
use crate::model::returned::{self, Pointer};

/// The most bytes of one output that a judge is given, where only the launcher says how many there are.
const MAX_JUDGED_BYTES: u64 = 1 << 30;

/// A copy of at least the first many bytes is recognised, if it is of an input of at most the second.
const MIN_COPY_BYTES: usize = 64;
const MAX_SEARCHED_BYTES: u64 = 64 << 10;

/// Gives the bytes at these recorded addresses.
pub(super) type Read<'a> = &'a mut dyn FnMut(Range<u64>) -> Result<Vec<u8>, Problem>;

impl Job<'_> {
    fn references(&self) -> Result<&dyn References, Problem> {
        let absent = || Problem::grader("A part with `outputs` needs `warpgrade::Grader`.");
        self.references.ok_or_else(absent)
    }

    /// The inputs and the right outputs of a replay, if the host judges this case.
    pub fn example(&self, request: ReplayRequest) -> Result<Option<Arc<Example>>, Problem> {
        let case = &self.part.cases[self.case];
        let example = |_| self.references()?.example(case, request.seed);
        case.answer.as_ref().map(example).transpose()
    }

    /// Has every example made that a GPU's replays will want, so that it does not wait for them.
    pub fn prepare_examples(&self) {
        for request in (0..INPUTS).map(|index| self.request(index)) {
            let first = self.second_call.map(|_| request.for_first_call());
            // A failure comes up again in the replay.
            (first.into_iter().chain([request])).for_each(|it| drop(self.example(it)));
        }
    }

    /// What was given as input to this `turn` of a replay, in place of `bytes` that were read at
    /// `address`. They are in an input's buffer, or else are a plain copy from a small one.
    pub fn input_like(
        &self,
        request: ReplayRequest,
        turn: Turn,
        address: u64,
        bytes: &[u8],
    ) -> Option<Vec<u8>> {
        let request = match turn {
            Turn::First => request.for_first_call(),
            _ => request,
        };
        let (workload, example) = (self.workload(), self.example(request).ok()??);
        let window = |input: usize, start: u64, length| match example.buffers.get(&input) {
            Some(given) => Some(given.get(start as usize..)?.get(..length)?.to_vec()),
            None => Some(workload.initial(input, request.seed).window(start, length)),
        };
        workload.inputs().iter().find_map(|&input| {
            let range = plan::buffer_range(workload, input);
            let size = range.end - range.start;
            if range.contains(&address) {
                return window(input, address - range.start, bytes.len());
            } else if bytes.len() < MIN_COPY_BYTES || size > MAX_SEARCHED_BYTES {
                return None;
            }
            // Any array may have a stretch of zeros, and so may a copy of what was never written.
            let is_varied = bytes.iter().any(|&byte| byte != bytes[0]);
            let whole = window(input, 0, size as usize).filter(|_| is_varied)?;
            memchr::memmem::find(&whole, bytes).map(|_| bytes.to_vec())
        })
    }

    /// The share of an output that `replay` has wrong, for the worst of them. Elements that should be
    /// zero need no work, so they do not dilute it.
    pub fn wrong_share(&self, request: ReplayRequest, replay: &Replay) -> Result<f64, Problem> {
        let answer = &self.part.cases[self.case].answer;
        let (Some(answer), Some(example)) = (answer, self.example(request)?) else {
            return Ok(
                replay.tally.wrong as f64 / self.workload().output_buffer().elements() as f64
            );
        };
        let share = |((wanted, expected), found): ((&Wanted, &Vec<u8>), &Option<Vec<u8>>)| {
            let (output, size) = (&wanted.output, wanted.output.item.bytes());
            let Some(found) = found else { return 1.0 };
            if output.compare(found, expected).is_none() {
                return 0.0;
            }
            let (error, items) = (output.gauge(expected), || expected.chunks(size));
            let pairs = found.chunks(size).zip(items());
            let wrong = pairs.filter(|(found, expected)| error(found, expected) > 0.0);
            let filled = items().filter(|item| item.iter().any(|&byte| byte != 0));
            (wrong.count() as f64 / filled.count().max(1) as f64).min(1.0)
        };
        let outputs = answer.outputs.iter().zip(&example.expected);
        let worst = outputs.zip(&replay.found).map(share).reduce(f64::max);
        // A judge's verdict is on the whole.
        Ok(worst.unwrap_or(f64::from(replay.tally.wrong > 0)))
    }

    /// The memory that a replay starts with.
    pub(super) fn layout(&self, request: ReplayRequest) -> Result<Layout, Problem> {
        let mut layout = Layout::new(self.workload(), request);
        for (&buffer, bytes) in self.example(request)?.iter().flat_map(|it| &it.buffers) {
            layout.supply(buffer, bytes);
        }
        Ok(layout)
    }

    /// The steps of the last call, which is the only one unless there is a second.
    pub(super) fn last_call(&self) -> Range<usize> {
        self.second_call.unwrap_or(0)..self.plan.steps.len()
    }

    /// Adds the host's verdict on the call that took `steps` to `replay`, if the host judges this case.
    pub(super) fn judge_outputs(
        &self,
        request: ReplayRequest,
        steps: Range<usize>,
        read: Read<'_>,
        replay: &mut Replay,
    ) -> Result<(), Problem> {
        let case = &self.part.cases[self.case];
        let (Some(answer), Some(example)) = (&case.answer, self.example(request)?) else {
            return Ok(());
        };
        let steps = self.plan.steps.get(steps).unwrap_or_default();
        let (mut misses, mut all_found) = (Vec::new(), Vec::new());
        for (index, (wanted, expected)) in answer.outputs.iter().zip(&example.expected).enumerate()
        {
            let (output, said) = (&wanted.output, returned::of(steps, index));
            let length = (!answer.has_judge()).then_some(expected.as_slice());
            let found = match locate(wanted, said, length) {
                Ok(Lying::OnHost(bytes)) => bytes.to_vec(),
                Ok(Lying::OnDevice(addresses)) if addresses.is_empty() => Vec::new(),
                Ok(Lying::OnDevice(addresses)) => read(addresses)?,
                Err(miss) => {
                    misses.push(miss);
                    all_found.push(None);
                    continue;
                }
            };
            if !answer.has_judge() {
                misses.extend(output.compare(&found, expected));
            }
            all_found.push(Some(found));
        }
        if !answer.has_judge() && !misses.is_empty() {
            replay.found = all_found;
        } else if answer.has_judge() && misses.is_empty() {
            let all_found: Vec<_> = all_found.into_iter().flatten().collect();
            let verdict = self.references()?.judge(case, request.seed, &all_found)?;
            misses.extend(verdict.map(|why| Miss::whole(format!("The output is wrong: {why}"))));
        }
        replay.tally.wrong = misses.iter().map(|miss| miss.elements).sum();
        // Outputs tend to be wrong alike, so only the first is described.
        let others = misses.len().saturating_sub(1) as u64;
        replay.mismatch = misses.into_iter().next().map(|miss| match others {
            0 => miss.mismatch,
            _ => Mismatch {
                summary: format!(
                    "{} of {} outputs are wrong. {}",
                    others + 1,
                    answer.outputs.len(),
                    miss.mismatch.summary
                ),
                ..miss.mismatch
            },
        });
        Ok(())
    }
}

enum Lying<'a> {
    OnHost(&'a [u8]),
    OnDevice(Range<u64>),
}

/// Where an output lies, going by what the launcher `said` of it. Its count must be that of `expected`,
/// if that is given. Nothing is taken on trust: the launcher may have said anything.
fn locate<'a>(
    wanted: &Wanted,
    said: Option<&'a [u8]>,
    expected: Option<&[u8]>,
) -> Result<Lying<'a>, Miss> {
    let (output, name) = (&wanted.output, &wanted.output.name);
    let unsaid = || Miss::whole(format!("The launcher's result does not give {name}."));
    let pointer = || said.and_then(Pointer::from_bytes).ok_or_else(unsaid);
    let (address, room) = match wanted.location {
        Location::Value(_) => {
            let value = (said.and_then(returned::value_from_bytes))
                .filter(|value| value.len() as u64 == output.bytes());
            return value.map(Lying::OnHost).ok_or_else(unsaid);
        }
        Location::Buffer(index) => (plan::buffer_address(index), output.bytes()),
        Location::At(_) => pointer().map(|it| (it.address, it.room))?,
    };
    let size = output.item.bytes() as u64;
    let mut bytes = output.bytes();
    if wanted.count.is_some() {
        let count = pointer()?.count;
        if let Some(miss) = expected.and_then(|expected| output.miscount(count, expected)) {
            return Err(miss);
        }
        bytes = count.cast_unsigned().saturating_mul(size);
        if expected.is_none() && bytes > MAX_JUDGED_BYTES.max(output.bytes()) {
            let impossible = format!("The launcher's count for {name} is {count}.");
            return Err(Miss::whole(impossible));
        }
    }
    match room {
        _ if bytes <= room => Ok(Lying::OnDevice(address..address + bytes)),
        0 => Err(Miss::whole(format!(
            "The launcher's pointer to {name} is {}. Return the address of a buffer, or of device memory that has not been freed.",
            if address == 0 {
                "null"
            } else {
                "not in device memory"
            }
        ))),
        _ => Err(Miss::whole(format!(
            "{name} has {}, but the memory that holds it has room for {}.",
            counted(bytes / size, "element"),
            grouped(room / size)
        ))),
    }
}
