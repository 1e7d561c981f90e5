//! How much of its input a launcher carries into its plan.
//!
//! A launcher that reads results back may size its next launch by them. It may not work the answer
//! out on the host and send it down, whether in an upload, in parameters or in many small fills. The
//! two differ in how much the plan changes from one input to another.

use std::mem::discriminant;

use warpgrade_reference::text::grouped;

use crate::model::answer::{Location, Wanted};
use crate::model::evidence::Problem;
use crate::model::plan::{Action, Plan, Step};
use crate::model::report::{Finding, FindingKind};
use crate::model::returned;
use crate::recorder::ReadSoFar;
use crate::replay::Job;

/// A plan may change by a byte for this many elements of the output or of the inputs, whichever has
/// fewer, within these bounds.
const ELEMENTS_PER_BYTE: u64 = 8;
const LEAST_BYTES: u64 = 32;
const MOST_BYTES: u64 = 1 << 20;

/// A launcher has read little if that is under this many bytes, or under one part in this many of the
/// inputs.
pub const LITTLE_BYTES: u64 = 4096;
pub const LITTLE_PARTS: u64 = 4;

/// What the sizes and addresses of a few dozen launches can take, and those that follow each stop.
const SIZES_BYTES: u64 = 1024;
const BYTES_PER_STOP: u64 = 16;

/// What one step of a simulation needs: a launch's shape, a few numbers, and perhaps a copy.
const BYTES_PER_LAUNCH: u64 = 32;

/// A smaller output could equal a launch's parameters by chance.
const MIN_RECOGNISED_BYTES: usize = 64;

/// The elements in the right outputs, and the bytes in the smallest, if the host judges them.
fn answer_size(job: Job<'_>) -> Option<(u64, u64)> {
    let answer = job.part.cases[job.case].answer.as_ref()?;
    let example = job.example(job.request(0)).ok()??;
    let sizes = answer
        .outputs
        .iter()
        .zip(&example.expected)
        .map(|(wanted, expected)| {
            let bytes = match expected.len() {
                0 if answer.has_judge() => wanted.output.bytes(),
                bytes => bytes as u64,
            };
            (bytes / wanted.output.item.bytes() as u64, bytes)
        });
    sizes.reduce(|sum, size| (sum.0 + size.0, sum.1.min(size.1)))
}

/// The bytes by which the plans of a launcher may differ.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// Too few to hold an answer.
    pub free: u64,
    /// The most, if the launcher [relies on its kernels](super::reliance) for them.
    pub most: u64,
}

impl Allowance {
    /// For a launcher of which one call has `read` this much.
    pub fn new(job: Job<'_>, read: ReadSoFar) -> Self {
        let workload = job.workload();
        let inputs = workload.inputs().iter();
        let inputs: u64 = inputs
            .map(|&index| workload.buffers()[index].elements())
            .sum();
        let by_size =
            |outputs: u64| (outputs.min(inputs) / ELEMENTS_PER_BYTE).clamp(LEAST_BYTES, MOST_BYTES);
        let Some((elements, bytes)) = answer_size(job) else {
            let free = by_size(workload.output_buffer().elements());
            return Self { free, most: free };
        };
        let most = by_size(elements).max(SIZES_BYTES + BYTES_PER_STOP * read.stops);
        let is_little = read.bytes <= LITTLE_BYTES.max(workload.bytes_read() / LITTLE_PARTS);
        let usual = if is_little { most } else { by_size(elements) };
        // An answer may be as small as a count, so this has no minimum.
        let free = usual.min(bytes / ELEMENTS_PER_BYTE);
        Self { free, most }
    }
}

/// Where every seed gives the same input, the host can know the answer without reading anything, so
/// all that it sends counts. Gives a finding if that is too much only with each launch's few bytes.
pub fn check_fixed(job: Job<'_>, has_read: bool) -> Result<Option<Finding>, Problem> {
    let is_fixed = job.example(job.request(0))?.is_some_and(|it| it.is_fixed);
    let Some((elements, _)) = answer_size(job).filter(|_| is_fixed) else {
        return Ok(None);
    };
    let advice = "Work on the host earns nothing. Compute the output in a kernel.";
    if let Some(how) = answer_from_the_host(job, has_read) {
        return Err(Problem::team(format!("{how} {advice}")));
    }
    let sent = difference(&Plan::default(), job.plan);
    let usual = BYTES_PER_LAUNCH * job.plan.launches().count() as u64;
    let allowed = (elements / 2).max(SIZES_BYTES);
    let message = format!(
        "The launcher sends about {} bytes to the device, and {} are allowed for tables and sizes.",
        grouped(sent),
        grouped(allowed)
    );
    if sent.saturating_sub(usual) > allowed {
        return Err(Problem::team(format!("{message} {advice}")));
    }
    let doubt = "Its many launches could account for them, so this costs no points. Staff should check that the kernels compute the output.";
    let finding = Finding::new(FindingKind::ReadBack, format!("{message} {doubt}"));
    Ok((sent > allowed).then(|| finding.for_staff()))
}

/// How the host is seen to have a fixed answer that is too small to show by its size.
fn answer_from_the_host(job: Job<'_>, has_read: bool) -> Option<String> {
    let answer = job.part.cases[job.case].answer.as_ref()?;
    let example = job.example(job.request(0)).ok()??;
    let is_value = |wanted: &Wanted| matches!(wanted.location, Location::Value(_));
    if answer.outputs.iter().all(is_value) {
        let how = "The launcher returns its answer, and has read nothing from the device.";
        return (!has_read).then(|| how.into());
    }
    let actions = job.plan.steps.iter().map(|step| &step.action);
    let sent = actions.filter(|it| !returned::is_result(it));
    let sent: Vec<_> = sent.flat_map(Action::payload).copied().collect();
    // A larger answer shows by its size.
    let is_sent = |(wanted, expected): &(&Wanted, &Vec<u8>)| {
        let (output, size) = (&wanted.output, wanted.output.item.bytes());
        let is_varied = expected.chunks(size).any(|item| item != &expected[..size]);
        (MIN_RECOGNISED_BYTES..=LITTLE_BYTES as usize).contains(&expected.len())
            && sent.len() <= 2 * LITTLE_BYTES as usize
            && is_varied
            && (sent.windows(expected.len())).any(|it| output.compare(it, expected).is_none())
    };
    let outputs = answer.outputs.iter().zip(&example.expected);
    let mut on_device = outputs.filter(|(wanted, _)| !is_value(wanted)).peekable();
    let name = &on_device.peek()?.0.output.name;
    let how = format!("The launcher sends the finished {name} to the device.");
    on_device.all(|output| is_sent(&output)).then_some(how)
}

/// About how many bytes it takes to say `other`, given `plan`.
pub fn difference(plan: &Plan, other: &Plan) -> u64 {
    let maps = |plan: &Plan| plan.maps.iter().map(encoded).collect::<Vec<_>>();
    let mut bytes = list_difference(&maps(plan), &maps(other));
    // Each kind of step is compared apart, so that one more launch does not shift all the fills.
    let mut kinds = Vec::new();
    for step in &other.steps {
        let kind = discriminant(&step.action);
        if !kinds.contains(&kind) && is_work(step) {
            kinds.push(kind);
            let of_kind = |plan: &Plan| {
                let steps = plan
                    .steps
                    .iter()
                    .filter(|step| discriminant(&step.action) == kind);
                steps.map(described).collect::<Vec<_>>()
            };
            bytes += list_difference(&of_kind(plan), &of_kind(other));
        }
    }
    bytes
}

fn is_work(step: &Step) -> bool {
    matches!(
        step.action,
        Action::Launch(_) | Action::Fill { .. } | Action::Upload { .. } | Action::Copy { .. }
    )
}

/// A step, in pieces that each line up with those of a like step whatever their lengths.
fn described(step: &Step) -> Vec<Vec<u8>> {
    let numbers = match &step.action {
        Action::Launch(launch) => {
            let shape = launch
                .grid
                .iter()
                .chain(&launch.block)
                .chain([&launch.dynamic_shared]);
            let name = launch
                .kernel
                .bytes()
                .fold(0u8, |sum, byte| sum.rotate_left(1) ^ byte);
            shape
                .map(|&number| number.into())
                .chain([name.into()])
                .collect()
        }
        &Action::Fill { to, byte, bytes } => vec![to, byte.into(), bytes],
        Action::Upload { to, .. } => vec![*to],
        &Action::Copy { to, from, bytes } => vec![to, from, bytes],
        _ => Vec::new(),
    };
    let numbers = numbers.into_iter().flat_map(u64::to_le_bytes);
    vec![numbers.collect(), step.action.payload().to_vec()]
}

fn encoded(value: &impl serde::Serialize) -> Vec<Vec<u8>> {
    vec![postcard::to_stdvec(value).unwrap_or_default()]
}

/// An item costs its difference from its like in `known`, or else a byte more than its difference
/// from the item before it. So a loop that runs a few more times costs little.
fn list_difference(known: &[Vec<Vec<u8>>], items: &[Vec<Vec<u8>>]) -> u64 {
    let cost = |(index, item): (usize, &Vec<Vec<u8>>)| {
        let against = |other: Option<&Vec<Vec<u8>>>| -> u64 {
            let piece = |at: usize| {
                other
                    .and_then(|other| other.get(at))
                    .map_or(&[][..], Vec::as_slice)
            };
            let pieces = item.iter().enumerate();
            pieces.map(|(at, bytes)| differing(piece(at), bytes)).sum()
        };
        let before = index.checked_sub(1).and_then(|before| items.get(before));
        against(known.get(index)).min(1 + against(before))
    };
    items.iter().enumerate().map(cost).sum()
}

fn differing(known: &[u8], bytes: &[u8]) -> u64 {
    let known = known.iter().chain(std::iter::repeat(&0));
    bytes
        .iter()
        .zip(known)
        .filter(|(new, old)| new != old)
        .count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::plan::{HEAP, Launch};

    fn plan(actions: impl IntoIterator<Item = Action>) -> Plan {
        let steps = actions.into_iter().map(|action| Step { stream: 0, action });
        Plan {
            steps: steps.collect(),
            ..Plan::default()
        }
    }

    fn launch(blocks: u32, parameters: Vec<u8>) -> Action {
        Action::Launch(Launch {
            grid: [blocks, 1, 1],
            parameters,
            ..Launch::default()
        })
    }

    #[test]
    fn sizing_or_repeating_a_launch_carries_little() {
        let sized = |blocks, times| plan(vec![launch(blocks, vec![7; 200]); times]);
        assert_eq!(difference(&sized(5, 3), &sized(5, 3)), 0);
        assert!(difference(&sized(5, 3), &sized(900, 10)) <= LEAST_BYTES);
    }

    #[test]
    fn an_answer_of_64_bytes_is_too_much_however_it_travels() {
        let ways: [fn(Vec<u8>) -> Plan; 4] = [
            |data| plan([Action::Upload { to: HEAP, data }]),
            |data| plan([launch(1, data)]),
            |data| plan(data.into_iter().map(|byte| launch(byte.into(), Vec::new()))),
            |data| {
                plan(
                    (HEAP..)
                        .zip(data)
                        .map(|(to, byte)| Action::Fill { to, byte, bytes: 1 }),
                )
            },
        ];
        for way in ways {
            let [one, other] = [(0..64).collect(), (0..64).rev().collect()].map(way);
            assert!(difference(&one, &other) > LEAST_BYTES);
        }
    }
}
