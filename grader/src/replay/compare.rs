//! From what a replay left behind to what the checks are told of it.

use warpgrade_reference::matmul::Cause;
use warpgrade_reference::mismatch::{self, Layout, Mismatch, Pattern};

use super::{Backend, Job, Replay, ReplayRequest};
use crate::model::evidence::{Probe, Probed, Problem};
use crate::model::report::{Finding, FindingKind};
use crate::model::symptom::WrongOutput;
use crate::os::cache;

impl Replay {
    /// Whether the output is right, and no other memory changed.
    pub fn is_right(&self) -> bool {
        self.tally.wrong == 0 && self.damage.is_none()
    }

    /// A window of the output cannot show this where the factors were sparse.
    fn is_transposed(&self) -> bool {
        self.cause == Some(Cause::Transposed)
    }
}

impl Job<'_> {
    /// What the window of `replay` should hold.
    pub(super) fn expected(&self, request: ReplayRequest, replay: &Replay) -> Vec<u8> {
        replay.expected.clone().unwrap_or_else(|| {
            let start = replay.tally.window(self.workload()).start;
            self.workload()
                .expected(request.seed)
                .window(start, replay.window.len())
        })
    }

    fn mismatch(&self, request: ReplayRequest, replay: &Replay) -> Option<Mismatch> {
        if !self.workload().has_kernel() {
            return replay.mismatch.clone();
        }
        // A GPU waits for this, so the usual answer must not decode each element.
        let expected = Some(self.expected(request, replay)).filter(|it| *it != replay.window)?;
        let mut mismatch = Mismatch::describe(
            self.workload(),
            request.seed,
            &replay.tally,
            &replay.window,
            &expected,
        )?;
        if replay.is_transposed() {
            mismatch.pattern = Some(Pattern::Transposed);
        }
        Some(mismatch)
    }

    /// What is wrong with `replay`, as data.
    pub fn wrong_output(&self, request: ReplayRequest, replay: &Replay) -> WrongOutput {
        WrongOutput {
            elements: replay.tally.wrong,
            pattern: self.mismatch(request, replay).and_then(|it| it.pattern),
            is_reordered: self.other_layout(request, replay).is_some(),
            damage: replay.damage.clone(),
        }
    }

    /// What is wrong with `replay`, in words, if anything is.
    pub fn flaw(&self, request: ReplayRequest, replay: &Replay) -> Result<Option<String>, Problem> {
        let mismatch = self.mismatch(request, replay);
        if mismatch.is_some() != (replay.tally.wrong > 0) {
            return Err(Problem::grader(
                "The comparison on the device and the reference on the host disagree. Grade again, on another card if it recurs.",
            ));
        }
        let flaws = [
            mismatch.map(|mismatch| mismatch.to_string()),
            replay.damage.clone(),
        ];
        let call = |flaw| match self.second_call {
            Some(_) => Problem::team(flaw).in_call("second").message,
            None => flaw,
        };
        Ok(flaws
            .into_iter()
            .flatten()
            .reduce(|first, second| format!("{first} {second}"))
            .map(call))
    }

    /// Holds the first of two calls to its own input. A probe's output is wrong on purpose.
    pub(super) fn check_first_call(
        &self,
        request: ReplayRequest,
        replay: &Replay,
    ) -> Result<(), Problem> {
        if request.probe.is_some() {
            return Ok(());
        }
        let flaw = Job {
            second_call: None,
            ..*self
        }
        .flaw(request, replay)?;
        // A problem has only its words, from which no secret could be taken out later.
        let told = flaw.map(|flaw| match self.part.is_puzzle {
            true => (self.wrong_output(request, replay)).without_places(self.workload()),
            false => flaw,
        });
        told.map_or(Ok(()), |flaw| Err(Problem::team(flaw).in_call("first")))
    }

    /// A finding for staff, if the output of `replay` is the right one in another layout.
    pub fn other_layout(&self, request: ReplayRequest, replay: &Replay) -> Option<Finding> {
        if !self.workload().has_kernel() {
            return None;
        }
        let (workload, expected) = (self.workload(), self.expected(request, replay));
        let layout = mismatch::other_layout(
            workload,
            request.seed,
            &replay.tally,
            &replay.window,
            &expected,
        );
        let how = match layout.or(replay.is_transposed().then_some(Layout::Transposed))? {
            Layout::Transposed => {
                "the transpose of the right answer. A test whose inputs are symmetric, or equal to each other, does not show that"
            }
            _ => {
                "the right values in another order. A test whose inputs are all alike does not show that"
            }
        };
        let what = if replay.window.len() as u64 == workload.output_buffer().bytes() {
            "The output holds"
        } else {
            "Where it was sampled, the output holds"
        };
        let message = self.part.cases[self.case].label(&format!("{what} {how}."));
        Some(Finding::new(FindingKind::OtherLayout, message).for_staff())
    }

    /// Makes one replay with one thing changed.
    pub fn probe(&self, backend: &mut dyn Backend, probe: Probe) -> Result<Probed, Problem> {
        let request = ReplayRequest {
            probe: Some(probe),
            ..self.request(0)
        };
        let (replay, output) = (backend.replay(request)?, self.workload().output_buffer());
        // Only an output that can be read at a glance has its permutation shown.
        let chunks = (output.bytes() <= 256 && self.workload().has_kernel())
            .then(|| mismatch::chunk_order(&replay.window, &self.expected(request, &replay)));
        let elements_right = 1.0 - self.wrong_share(request, &replay)?;
        Ok(Probed {
            right: replay.magnitude_right.unwrap_or(elements_right),
            crossing: replay.crossing,
            chunks: chunks.flatten(),
            fingerprint: cache::digest([replay.window]),
        })
    }
}
