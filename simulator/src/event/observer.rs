//! The trait for whatever watches a launch.

use super::{Event, Reporter, Signals};
use crate::activity::Activity;
use crate::context::Context;
use crate::examination::Examination;

/// Data on its way between blocks or into shared memory, which an observer may change.
pub(crate) enum Payload<'a> {
    /// The bytes of an [`Event::RemoteBytes`].
    RemoteBytes(&'a mut [u8]),
    /// The values before and after an [`Event::RemoteUpdate`].
    RemoteUpdate { old: u64, new: &'a mut u64 },
    /// What a load into this many `receivers` brings to one `block` of them.
    Load {
        receivers: u32,
        block: usize,
        bytes: &'a mut [u8],
    },
}

/// Watches one cluster at a time. Each host thread has its own.
///
/// The engine is generic over its observer. Mark `observe` `#[inline(always)]` and keep its arms
/// short: the match then folds away where each event is emitted, and an ignored event is free.
pub(crate) trait Observer {
    /// What it has gathered from a run of consecutive clusters.
    type Output: Default + Send;

    fn new(context: &Context<'_>) -> Self;

    #[inline(always)]
    fn observe(&mut self, _: &Event<'_>, _: &mut Self::Output, _: &mut Reporter<'_>) {}

    /// Whether it needs [`Event::Instruction`], [`Event::Computing`] and [`Event::Testing`]. They cost
    /// as much as a simple instruction does, so they are sent only if some observer says so. It is
    /// asked again after each load, atomic or shuffle, and in each round of turns.
    fn watches_instructions(&self) -> bool {
        false
    }

    /// May change data before it is delivered. Events show the data as it was sent.
    #[inline(always)]
    fn alter(&self, _: &mut Payload<'_>) {}

    /// Adds the output of the clusters that come next. The total must not depend on how the
    /// clusters were split between host threads.
    fn merge(_earlier: &mut Self::Output, _later: Self::Output) {}

    /// Adds the findings that need the whole launch's output.
    fn conclude(_: &mut Self::Output, _: &mut Reporter<'_>) {}

    /// Puts the whole launch's output into its result.
    fn finish(_: Self::Output, _: &mut Examination) {}

    /// What it saw each block of a sampled cluster do.
    fn activities(&self) -> Vec<Activity> {
        Vec::new()
    }

    /// Its record of who signals what, if it keeps one.
    fn signals(&mut self) -> Option<&mut Signals> {
        None
    }
}

/// Both observers, the first one first.
impl<A: Observer, B: Observer> Observer for (A, B) {
    type Output = (A::Output, B::Output);

    fn new(context: &Context<'_>) -> Self {
        (A::new(context), B::new(context))
    }

    #[inline(always)]
    fn observe(
        &mut self,
        event: &Event<'_>,
        output: &mut Self::Output,
        reporter: &mut Reporter<'_>,
    ) {
        self.0.observe(event, &mut output.0, reporter);
        self.1.observe(event, &mut output.1, reporter);
    }

    fn watches_instructions(&self) -> bool {
        self.0.watches_instructions() || self.1.watches_instructions()
    }

    #[inline(always)]
    fn alter(&self, payload: &mut Payload<'_>) {
        self.0.alter(payload);
        self.1.alter(payload);
    }

    fn merge(earlier: &mut Self::Output, later: Self::Output) {
        A::merge(&mut earlier.0, later.0);
        B::merge(&mut earlier.1, later.1);
    }

    fn conclude(output: &mut Self::Output, reporter: &mut Reporter<'_>) {
        A::conclude(&mut output.0, reporter);
        B::conclude(&mut output.1, reporter);
    }

    fn finish(output: Self::Output, examination: &mut Examination) {
        A::finish(output.0, examination);
        B::finish(output.1, examination);
    }

    fn activities(&self) -> Vec<Activity> {
        [self.0.activities(), self.1.activities()].concat()
    }

    fn signals(&mut self) -> Option<&mut Signals> {
        self.0.signals().or(self.1.signals())
    }
}
