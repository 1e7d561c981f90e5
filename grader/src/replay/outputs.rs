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
use crate::model::returned::{self, Pointer};

/// The most bytes of one output that a judge is given, where only the launcher says how many there are.
const MAX_JUDGED_BYTES: u64 = 1 << 30;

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
