//! How much of its input a launcher carries into its plan.
//!
//! A launcher that reads results back may size its next launch by them. It may not work the answer
//! out on the host and send it down, whether in an upload, in parameters or in many small fills. The
//! two differ in how much the plan changes from one input to another.

use std::mem::discriminant;

use warpgrade_reference::workload::Workload;

use crate::model::plan::{Action, Plan, Step};

/// A plan may change by a byte for this many elements of the output or of the inputs, whichever has
/// fewer, within these bounds.
const ELEMENTS_PER_BYTE: u64 = 8;
const LEAST_BYTES: u64 = 32;
const MOST_BYTES: u64 = 1 << 20;

/// The most bytes by which a launcher's plans may differ.
pub fn allowed(workload: &Workload) -> u64 {
    let inputs = workload.inputs().iter();
    let inputs: u64 = inputs
        .map(|&index| workload.buffers()[index].elements())
        .sum();
    (workload.output_buffer().elements().min(inputs) / ELEMENTS_PER_BYTE)
        .clamp(LEAST_BYTES, MOST_BYTES)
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
