//! Says why a product is wrong, and at which line.

use warpgrade_reference::kernel::Kernel;
use warpgrade_reference::matmul::Cause;
use warpgrade_reference::workload::Workload;
use warpgrade_simulator::{self as simulator, Contents, FlawKind, SeenWgmma};

use super::operands::{Reader, labels};
use super::{Simulator, Stopped, budget};
use crate::model::plan::{Action, buffer_address};
use crate::model::report::{Finding, FindingKind};
use crate::model::symptom::Symptom;

/// The steps in which the first block must come to its first few `wgmma`.
const STEPS_TO_WATCH: u64 = 20_000_000;

impl Simulator<'_> {
    /// Why the unchanged plan's output was wrong here, or why a `wgmma` read out of bounds and
    /// faulted, if it is a product and that can be told.
    pub fn wrong_product(&self) -> Option<Finding> {
        let (workload, seen) = (self.job.workload(), self.seen.as_ref()?);
        let is_stray = |it: &&Finding| it.kind == FindingKind::Hazard(FlawKind::OutOfBounds);
        let has_faulted = matches!(seen.ending, Some(Symptom::Faulted(_)));
        let stray = seen.hazards.iter().rfind(is_stray).filter(|_| has_faulted);
        let is_product = workload.kernel() == Kernel::Matmul;
        let cause = (is_product && (seen.is_wrong || stray.is_some())).then_some(&seen.cause)?;
        let mut wgmmas = self.first_wgmmas().unwrap_or_default();
        wgmmas.retain(|wgmma| stray.is_none_or(|it| it.place == self.place(&wgmma.site)));
        let finding = |message| Finding::new(FindingKind::WrongProduct, message);
        // A tile that has not arrived says nothing of its descriptor.
        let is_early = |it: &Finding| it.kind == FindingKind::Hazard(FlawKind::ReadBeforeArrival);
        for wgmma in wgmmas.iter().filter(|_| !seen.hazards.iter().any(is_early)) {
            if let Some(misreading) = Reader(workload).misreading(wgmma) {
                let finding = finding(misreading.message).with_hint(misreading.hint);
                return Some(finding.at(self.place(&wgmma.site)));
            }
        }
        let (message, hint) = describe(cause.as_ref()?, workload)?;
        let site = wgmmas.first().and_then(|wgmma| match cause {
            Some(Cause::Misplaced { .. } | Cause::Transposed) => wgmma.store.as_ref(),
            Some(Cause::OtherTile { .. }) => None,
            _ => Some(&wgmma.site),
        });
        let place = site.and_then(|site| self.place(site));
        Some(finding(message).with_hint(hint).at(place))
    }

    /// The first few `wgmma` of the first launch that has any, with labels for factors.
    fn first_wgmmas(&self) -> Option<Vec<SeenWgmma>> {
        let (workload, request) = (self.job.workload(), self.job.request(0));
        self.job.plan.launches().find(|it| self.has_wgmma(it))?;
        let (Stopped { mut device, .. }, steps) =
            self.set_up(self.program(&self.program), request).ok()?;
        for (factor, &input) in workload.inputs().iter().enumerate() {
            let (memory, address) = (device.memory_mut(), buffer_address(input));
            let contents = Contents::Generated {
                initial: labels(factor),
                expected: None,
            };
            memory.unmap(address).ok()?;
            (memory.map(address, workload.buffers()[input].bytes(), contents)).ok()?;
        }
        for step in &steps {
            let memory = device.memory_mut();
            match &step.action {
                Action::Launch(launch) => {
                    let with_budget = |step_budget| simulator::Launch {
                        step_budget,
                        ..self.translate(launch, request)
                    };
                    if self.has_wgmma(launch) {
                        return device.first_wgmmas(&with_budget(STEPS_TO_WATCH)).ok();
                    }
                    let launch = with_budget(budget(workload, self.job.plan));
                    device.launch(&launch).ok()?;
                }
                &Action::Fill { to, byte, bytes } => memory.fill(to, bytes, byte).ok()?,
                Action::Upload { to, data } => memory.write(*to, data).ok()?,
                &Action::Copy { to, from, bytes } => memory.copy(to, from, bytes).ok()?,
                _ => {}
            }
        }
        None
    }
}

/// What the wrong elements hold, and what to try.
fn describe(cause: &Cause, workload: &Workload) -> Option<(String, &'static str)> {
    let (output, depth) = (
        workload.output_buffer(),
        workload.first_input().row_length(),
    );
    let name = |&index: &u64| output.subscript(index);
    let within = |period: u64| match period == depth {
        true => String::new(),
        false => format!(" in each {period} of K"),
    };
    Some(match cause {
        Cause::Transposed => {
            let [a, b] = [0, 1].map(|factor| &workload.buffers()[workload.inputs()[factor]].name);
            (
                format!(
                    "The output is the transposed product: {}[n][m] must be row m of {a} times row n of {b}.",
                    output.name
                ),
                "A wgmma's rows belong to its first operand, and its columns to its second. Swap the operands, or the row and the column where the sums are stored.",
            )
        }
        Cause::Miscounted {
            terms,
            period,
            is_twice,
        } => {
            let verb = if *is_twice { "count twice" } else { "lack" };
            let (first, last) = (terms.start, terms.end - 1);
            let hint = match *is_twice {
                true => {
                    "Check where the loop over K starts and ends, and that it moves on each time."
                }
                // Only the end of K is left.
                false if first == 0 && *period == depth && 2 * last >= depth - 2 => {
                    "Only the first wgmma of a tile may overwrite the sums. Check scale-d, and that the sums are not cleared inside the loop over K."
                }
                false => {
                    "Check the bounds of the loops over K and the coordinates of their loads: one wgmma takes only 16 of K."
                }
            };
            let message = format!(
                "The wrong sums {verb} the terms for k = {first} to {last}{}.",
                within(*period)
            );
            (message, hint)
        }
        Cause::FirstStepRepeated { period } => (
            format!(
                "The wrong sums repeat the terms for k = 0 to 15{}, in place of the rest.",
                within(*period)
            ),
            "Move both descriptors on by 16 values of K for each wgmma.",
        ),
        Cause::CarriedOver { at, from } => (
            format!(
                "The sums of one tile are added on top of another's: {} holds its own sum plus {}.",
                name(at),
                name(from)
            ),
            "Set the accumulators to zero for each tile, or give its first wgmma a scale-d of 0.",
        ),
        Cause::OtherTile { at, from } => (
            format!(
                "A tile holds the sums of another tile: {} has the value that belongs in {}.",
                name(at),
                name(from)
            ),
            "Check that a tile's loads and its stores get their coordinates from the same tile number.",
        ),
        Cause::Misplaced { at, from } => (
            format!(
                "The sums are right, but leave their registers by a wrong fragment layout: {} has the value that belongs in {}.",
                name(at),
                name(from)
            ),
            "Thread t's sum i lies in row 16 * (t / 32) + t % 32 / 4 + 8 * (i % 4 / 2), and in column 8 * (i / 4) + 2 * (t % 4) + i % 2. If the sums pass through shared memory, lay them out with the swizzle of the map that stores them.",
        ),
        _ => return None,
    })
}
