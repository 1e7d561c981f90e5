//! What an observer can do in return for an event.

use super::At;
use crate::context::{Context, WarpName};
use crate::findings::{Findings, Wording};
use crate::flaw::{FlawKind, Mistake};
use crate::origin::Origin;

/// Takes findings and counts work, for the cluster that is running.
pub(crate) struct Reporter<'a> {
    pub context: &'a Context<'a>,
    /// The cluster's position in the grid.
    pub cluster: &'a [u32; 3],
    pub findings: &'a mut Findings,
    pub steps: &'a mut u64,
}

impl Reporter<'_> {
    /// Takes steps from the launch's budget, which bounds an observer's work too.
    #[inline]
    pub fn charge(&mut self, steps: u64) {
        *self.steps += steps;
    }

    /// Adds a finding, unless its line has one of this kind. `message` gets the warp's name and a
    /// phrase for the line of `other`, such as "on line 12".
    pub fn report<W: Into<Wording>>(
        &mut self,
        kind: FlawKind,
        at: At,
        other: Origin,
        message: impl FnOnce(WarpName, &str) -> W,
    ) {
        let (context, cluster) = (self.context, *self.cluster);
        (self.findings).add(context.program, kind, (at.origin, other), |there| {
            message(context.warp_name(cluster, at.warp), there)
        });
    }

    /// Names the mistake behind the finding of this kind at `at`.
    pub fn blame(&mut self, kind: FlawKind, at: At, mistake: Mistake) {
        (self.findings).blame(self.context.program, kind, at.origin, mistake);
    }
}
