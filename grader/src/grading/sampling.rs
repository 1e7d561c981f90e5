//! Hazards where a GPU grades. A card forgives most of them, so the simulator searches a sample of
//! the blocks on another thread, while the card is waited for and used. That thread makes the
//! timeline too.

use super::{Grader, gather};
use crate::compile::Workspace;
use crate::model::evidence::Evidence;
use crate::model::heap::HeapCall;
use crate::model::image::{Image, Program};
use crate::model::plan::Plan;
use crate::model::report::timeline::Timeline;
use crate::model::report::{Backend, Finding};
use crate::model::rubric::Part;
use crate::os::timings::{Activity, timed};
use crate::recorder::Recorded;
use crate::replay::{Job, Simulator};

/// A copy of one recorded part, which can be searched while the original is replayed.
pub(super) struct Sample<'w> {
    /// Its index among the parts that are graded.
    index: usize,
    workspace: &'w Workspace,
    part: Part,
    image: Image,
    /// Each case's plan, its allocations, and where its second call begins.
    plans: Vec<(Plan, Vec<HeapCall>, Option<usize>)>,
}

/// The hazards in each case of one part, and its timeline.
pub(super) struct Sampled {
    index: usize,
    hazards: Vec<Vec<Finding>>,
    timeline: Option<Timeline>,
}

impl Grader {
    /// There is none unless a GPU is going to replay these plans as they are.
    pub(super) fn sample<'w>(
        &self,
        index: usize,
        workspace: &'w Workspace,
        part: &Part,
        program: &Program,
        cases: &[Recorded],
    ) -> Option<Sample<'w>> {
        if self.backend() != Backend::Gpu {
            return None;
        }
        let plan = |case: &Recorded| {
            let recording = case.recording.as_ref().ok()?;
            Some((recording.plan.clone(), case.heap.clone(), case.second_call))
        };
        Some(Sample {
            index,
            workspace,
            plans: cases.iter().map(plan).collect::<Option<_>>()?,
            part: part.clone(),
            image: program.image.clone(),
        })
    }

    pub(super) fn search(&self, sample: Sample<'_>) -> Sampled {
        let mut timeline = None;
        let search = |(case, (plan, heap, second_call)): (usize, &(Plan, Vec<_>, _))| {
            let job = Job {
                heap,
                second_call: *second_call,
                ..self.job(&sample.part, case, sample.workspace, &sample.image, plan)
            };
            let simulator = Simulator::new(job, false);
            timeline = timeline.take().or_else(|| simulator.timeline());
            simulator.sampled_hazards()
        };
        let cases = sample.plans.iter().enumerate();
        Sampled {
            index: sample.index,
            hazards: timed(Activity::Sample, || cases.map(search).collect()),
            timeline,
        }
    }
}

impl Sampled {
    /// `evidence` is that of every part that is graded.
    pub(super) fn add_to(&self, evidence: &mut [Evidence]) {
        if let Some(evidence) = evidence.get_mut(self.index) {
            for (case, hazards) in self.hazards.iter().enumerate() {
                gather::add_sampled(evidence, case, hazards);
            }
            if evidence.timeline.is_none() {
                evidence.timeline.clone_from(&self.timeline);
            }
        }
    }
}
