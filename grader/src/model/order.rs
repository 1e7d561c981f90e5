//! The orders in which CUDA may run a plan's steps.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;

use super::plan::{Action, Plan};
use super::returned;

/// What each step of a plan must wait for. A step is named by its index.
pub struct Dependencies<'a> {
    plan: &'a Plan,
    /// For each step, the later ones that wait for it directly.
    followers: Vec<Vec<usize>>,
    /// The step at which a second call begins. The device is idle there.
    second_call: Option<usize>,
}

/// Whether a step uses the device's memory, and does not only order other steps.
pub fn is_work(action: &Action) -> bool {
    match action {
        Action::Launch(_) | Action::Fill { .. } | Action::Copy { .. } => true,
        Action::Upload { .. } => !returned::is_result(action),
        _ => false,
    }
}

impl<'a> Dependencies<'a> {
    pub fn new(plan: &'a Plan, second_call: Option<usize>) -> Self {
        let mut followers = vec![Vec::new(); plan.steps.len()];
        // The latest step of each stream, of each event, and that made the host wait.
        let (mut last, mut recorded, mut host) = (HashMap::new(), HashMap::new(), None);
        // What the default stream, and the host, have yet to wait for.
        let (mut blocking, mut pending) = (Vec::new(), Vec::new());
        for (index, step) in plan.steps.iter().enumerate() {
            let mut earlier = Vec::from_iter(host);
            match step.action {
                Action::SyncDevice => earlier.append(&mut pending),
                Action::SyncEvent(event) => earlier.extend(recorded.get(&event)),
                ref action => {
                    earlier.extend(last.insert(step.stream, index));
                    let made = step.stream.checked_sub(1);
                    match made.and_then(|it| plan.streams.get(it)) {
                        None => earlier.append(&mut blocking),
                        Some(stream) if stream.non_blocking => {}
                        Some(_) => {
                            earlier.extend(last.get(&0));
                            blocking.push(index);
                        }
                    }
                    match *action {
                        Action::Record(event) => _ = recorded.insert(event, index),
                        Action::Wait(event) => earlier.extend(recorded.get(&event)),
                        _ => {}
                    }
                    pending.push(index);
                }
            }
            if step.action.is_sync() {
                host = Some(index);
            }
            earlier.iter().for_each(|&it| followers[it].push(index));
        }
        Self {
            plan,
            followers,
            second_call,
        }
    }

    /// The order in which the work of `stream` comes as late as it may, among the steps in `window`.
    /// The other steps keep their places. Every later step that does not wait for a piece of that
    /// work then overtakes it, so one such order for each stream turns round every pair that can be.
    pub fn delaying(&self, stream: usize, window: Range<usize>) -> Vec<usize> {
        let bounds = [Some(window.start), Some(window.end), self.second_call];
        let turn = |index: usize| {
            let step = &self.plan.steps[index];
            let stretch = bounds.iter().flatten().filter(|&&it| it <= index).count();
            let is_late = window.contains(&index) && step.stream == stream && is_work(&step.action);
            Reverse((stretch, is_late, index))
        };
        let mut awaited = vec![0; self.followers.len()];
        (self.followers.iter().flatten()).for_each(|&it| awaited[it] += 1);
        let free = (0..awaited.len()).filter(|&index| awaited[index] == 0);
        let mut ready: BinaryHeap<_> = free.map(turn).collect();
        let mut order = Vec::with_capacity(awaited.len());
        while let Some(Reverse((_, _, index))) = ready.pop() {
            order.push(index);
            for &follower in &self.followers[index] {
                awaited[follower] -= 1;
                ready.extend((awaited[follower] == 0).then(|| turn(follower)));
            }
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::plan::{Launch, Step, Stream};
    use crate::strings::tests::seeded;

    /// Streams 1 and 2 are blocking, and 3 is not.
    fn any_plan() -> impl Strategy<Value = Plan> {
        let action = prop_oneof![
            8 => Just(Action::Launch(Launch::default())),
            3 => (0..2usize).prop_map(Action::Record),
            3 => (0..2usize).prop_map(Action::Wait),
            1 => (0..2usize).prop_map(Action::SyncEvent),
            1 => Just(Action::SyncStream),
            1 => Just(Action::SyncDevice),
        ];
        let step = (0..4usize, action).prop_map(|(stream, action)| Step { stream, action });
        let stream = |non_blocking| Stream {
            non_blocking,
            priority: 0,
        };
        proptest::collection::vec(step, 0..16).prop_map(move |steps| Plan {
            steps,
            streams: [false, false, true].map(stream).into(),
            ..Plan::default()
        })
    }

    /// Whether step `b` must follow the earlier step `a`, by CUDA's rules as they are written.
    fn follows(steps: &[Step], a: usize, b: usize) -> bool {
        let stream = |it: usize| match steps[it].action {
            Action::SyncDevice | Action::SyncEvent(_) => None,
            _ => Some(steps[it].stream),
        };
        let by_stream = matches!((stream(a), stream(b)), (Some(x), Some(y)) if x == y || (x.min(y) == 0 && x.max(y) < 3));
        let by_wait = match steps[b].action {
            Action::Wait(event) | Action::SyncEvent(event) => {
                let is_record = |it: &Step| it.action == Action::Record(event);
                steps[..b].iter().rposition(is_record) == Some(a)
            }
            ref action => *action == Action::SyncDevice,
        };
        by_stream
            || by_wait
            || steps[a].action.is_sync()
            || (a + 1..b).any(|it| follows(steps, a, it) && follows(steps, it, b))
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn delayed_work_is_overtaken_by_just_the_steps_that_need_not_follow_it(plan in any_plan(), start in 0..8usize, end in 8..20usize, second_call in proptest::option::of(0..16usize)) {
            let steps = &plan.steps;
            for stream in 0..4 {
                let order = Dependencies::new(&plan, second_call).delaying(stream, start..end);
                prop_assert_eq!(order.len(), steps.len());
                let turn = |step| order.iter().position(|&it| it == step).unwrap();
                for (a, b) in (0..steps.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
                    let is_apart = second_call.is_some_and(|it| a < it && it <= b);
                    if follows(steps, a, b) || is_apart || a < start || end <= b {
                        prop_assert!(turn(a) < turn(b), "{a} and {b} in {order:?}");
                    } else if steps[a].stream == stream && is_work(&steps[a].action) {
                        prop_assert!(turn(b) < turn(a), "{a} and {b} in {order:?}");
                    }
                }
            }
        }
    }
}
