//! The time that a warp takes to issue its machine instructions.
//!
//! ptxas writes into each instruction how many cycles must pass before the next. Where an
//! instruction's time is not fixed, ptxas gives it a scoreboard, and has a later one wait for that.

use warpgrade_reference::gpu::CopyTiming;

use crate::machine::{Issue, SCOREBOARDS, Unit};
use crate::observers::tracing::trace::Step;

/// A step's work, in the terms of [`Cost`](super::costs::Cost).
pub(super) struct Spent {
    pub work: f64,
    pub issue: f64,
    pub pipe: f64,
}

/// One warp's time if it never had to wait for a signal or another warp.
pub(super) struct Clock<'a> {
    timing: &'a CopyTiming,
    paths: &'a [Vec<Issue>],
    /// When it issued its last instruction, and when it may issue the next.
    issued: f64,
    free: f64,
    scoreboards: [f64; SCOREBOARDS],
}

impl<'a> Clock<'a> {
    pub fn new(timing: &'a CopyTiming, paths: &'a [Vec<Issue>]) -> Self {
        Self {
            timing,
            paths,
            issued: 0.0,
            free: 0.0,
            scoreboards: [0.0; SCOREBOARDS],
        }
    }

    pub fn run(&mut self, Step { work, .. }: &Step) -> Spent {
        let (timing, path) = (self.timing, &self.paths[work.path as usize]);
        let (start, repeats) = (self.issued, f64::from(work.repeats));
        // Where ptxas guards instructions instead of branching over them, the lanes never part.
        let has_parted = work.has_met && path.iter().any(|it| it.unit == Unit::Meeting);
        self.free += f64::from(has_parted) * timing.parting
            + repeats * f64::from(Issue::usual(Unit::Plain).stall) * timing.cycle;
        let pipe = path.iter().map(|it| self.issue(it)).sum();
        let at_scheduler = |it: &Issue| match it.unit {
            Unit::Uniform | Unit::UniformSpecial => timing.issue_uniform,
            Unit::Slow => timing.issue_slow,
            Unit::Branch | Unit::Meeting => timing.issue_branch,
            Unit::Copy | Unit::Commit => timing.issue_copy,
            _ => timing.issue,
        };
        Spent {
            work: self.issued - start,
            issue: path.iter().map(at_scheduler).sum::<f64>() + repeats * timing.issue,
            pipe,
        }
    }

    /// Returns the instruction's time in the pipe.
    fn issue(&mut self, issue: &Issue) -> f64 {
        let t = self.timing;
        // How long it holds up the warp, when it has read its operands, when it has its result.
        let [held, operands, result, pipe] = match issue.unit {
            Unit::Plain | Unit::Uniform | Unit::Slow | Unit::Exit => {
                [0.0, t.operands, t.result, 0.0]
            }
            Unit::Special => [0.0, 0.0, t.special_result, 0.0],
            Unit::UniformSpecial => [0.0, 0.0, t.uniform_special_result, 0.0],
            Unit::Shared => [0.0, t.operands, t.shared_result, 0.0],
            Unit::Branch if issue.jumps => [t.jump, 0.0, 0.0, 0.0],
            Unit::Branch => [t.branch, 0.0, 0.0, 0.0],
            Unit::Meeting => [t.meeting, 0.0, 0.0, 0.0],
            Unit::Constant => [0.0, t.operands, t.constant_result, 0.0],
            // The wait for global memory is a step of its own.
            Unit::Global => [0.0, t.operands, 0.0, 0.0],
            Unit::Copy => [0.0, t.copy_operands, 0.0, t.pipe_copy],
            Unit::Commit => [t.commit, 0.0, 0.0, t.pipe_commit],
            Unit::WaitGroup => [t.wait_group, 0.0, 0.0, 0.0],
            Unit::Invalidation => [0.0, 0.0, 0.0, t.pipe_invalidation],
            Unit::Initialisation => [
                0.0,
                t.initialisation_operands,
                t.initialisation_result,
                t.pipe_initialisation,
            ],
            Unit::Arrival => [0.0, t.arrival_operands, t.test_result, t.pipe_arrival],
            Unit::Test => [0.0, t.operands, t.test_result, t.pipe_test],
            Unit::Barrier => [t.barrier, 0.0, 0.0, 0.0],
            Unit::ProxyFence => [0.0, 0.0, t.proxy_fence_result, t.pipe_proxy_fence],
            Unit::BlockFence => [t.block_fence, 0.0, 0.0, t.pipe_fence],
            Unit::ReleaseFence => [t.release_fence, 0.0, 0.0, t.pipe_wide_fence],
            Unit::DeviceFence => [t.device_fence, 0.0, 0.0, t.pipe_wide_fence],
        };
        let mut awaits = issue.awaits;
        while let Some(&busy) = self.scoreboards.get(awaits.trailing_zeros() as usize) {
            (self.free, awaits) = (self.free.max(busy), awaits & (awaits - 1));
        }
        self.issued = self.free;
        self.free += f64::from(issue.stall) * t.cycle + held;
        for (scoreboard, time) in [(issue.operands, operands), (issue.result, result)] {
            if let Some(busy) = self.scoreboards.get_mut(usize::from(scoreboard)) {
                *busy = busy.max(self.issued + time);
            }
        }
        pipe
    }
}
