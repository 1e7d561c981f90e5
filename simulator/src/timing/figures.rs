//! The model's own quantities for a launch, from which its [correction](super::correction) is found.
//! None is negative, and none tells how the kernel was written.

use warpgrade_reference::gpu::CopyTiming;

use super::costs::Cost;
use super::drift;
use super::estimate::Settled;
use super::memory::BURST_BYTES;
use super::pattern::Beside;
use super::survey::Survey;
use crate::observers::tracing::trace::Step;

impl Survey {
    /// What [`CopyTiming::correction`] depends on, by name. It is for fitting that.
    pub fn figures(&self, timing: &CopyTiming) -> Vec<(&'static str, f64)> {
        let costs = self.workload.costs(timing);
        self.figures_of(&self.settle(timing, &costs), timing)
    }

    pub(super) fn figures_of(
        &self,
        it: &Settled<'_>,
        timing: &CopyTiming,
    ) -> Vec<(&'static str, f64)> {
        let (workload, wave, time) = (&self.workload, &it.wave, it.time);
        let (trace, pattern) = (&workload.trace, &workload.pattern);
        let (card, penalties, costs) = (wave.card, wave.penalties, wave.load.costs);
        let (census, rows) = (workload.census.times(card.resident), pattern.rows.as_ref());
        let work = |costs: &[Cost]| costs.iter().map(|it| it.work).sum::<f64>();
        let busiest = costs.iter().map(|it| work(it)).fold(0.0, f64::max);
        let first_move = |steps: &[Step]| steps.iter().position(|it| it.traffic().is_some());
        let set_up = (trace.warps.iter().zip(costs))
            .filter_map(|(steps, costs)| Some(work(&costs[..=first_move(steps)?])))
            .fold(0.0, f64::max);
        // What becomes of memory's time if neighbours drift further apart, or the cache is smaller.
        let memory_with = |drift: f64, cache: f64| {
            let mut other = *timing;
            other.drift_shared *= drift;
            other.drift_next *= drift;
            other.drift_far *= drift;
            other.starving *= drift;
            other.gap_cpc *= drift;
            other.gap_sm *= drift;
            other.gap_later *= drift;
            other.gap_scheduler *= drift;
            other.cache_bytes *= cache;
            pattern.penalties(&other, card).factor() / penalties.factor()
        };
        let neighbour = match rows.and_then(|it| it.beside.first()) {
            None | Some(Beside::SameBox) => 0.0,
            Some(Beside::SameBatch) => 1.0,
            Some(Beside::InTurn(_)) => 2.0,
            Some(Beside::OtherWarp) => 3.0,
            Some(Beside::NextBlock) => 4.0,
            Some(Beside::Later(_)) => 5.0,
        };
        let drifts = rows.map_or(Vec::new(), |rows| drift::of((pattern, rows), timing, card));
        let uneven =
            |level: usize, kind: usize| drifts.get(level).map_or(0.0, |it| it.gaps[kind].share);
        let in_flight = pattern.round_bytes * pattern.depth;
        let room = (workload.sms * workload.blocks_per_sm) as f64;
        let evenness = it.blocks as f64 / (wave.blocks * workload.sms) as f64;
        let steps_per_move = trace.steps().count() as f64 / trace.traffic().count().max(1) as f64;
        let stride_alignment = pattern.stride & pattern.stride.wrapping_neg();
        vec![
            // Shares of the time.
            ("memory", wave.memory_time / time),
            ("orderly", wave.memory_time / penalties.factor() / time),
            ("sm", it.sm_time / time),
            ("work", it.share_of_work.max(0.0)),
            ("busiest_warp", busiest * wave.scale / card.resident / time),
            ("schedulers", wave.issue_time / time),
            ("pipe", wave.total(|it| it.pipe) * wave.load.misses / time),
            ("port", wave.total(|it| it.port) / time),
            ("crossbar", wave.crossbar_time / time),
            ("starts", wave.blocks as f64 * timing.block_interval / time),
            ("jam", wave.jam_time / time),
            ("first_waves", time / it.launch_time),
            // Times.
            ("queueing", it.queueing),
            ("load_flight", it.flights[0]),
            ("store_flight", it.flights[1]),
            ("set_up", set_up),
            // Factors and chances.
            ("jam_chance", (1e3 * wave.jam_chance).round() / 1e3),
            ("unfairness", it.unfairness),
            ("row_penalty", 1.0 + penalties.rows),
            ("stack_penalty", 1.0 + penalties.same_stack),
            ("queue_penalty", penalties.queueing),
            ("hits", penalties.hits),
            ("in_step", memory_with(0.0, 1.0)),
            ("out_of_step", memory_with(8.0, 1.0)),
            ("crowded_cache", memory_with(1.0, 0.3)),
            // What the card and each SM hold.
            ("cluster", self.cluster_blocks as f64),
            ("running", card.blocks),
            ("resident", card.resident),
            ("waves", card.grid / room),
            ("evenness", evenness),
            ("warps", trace.warps_per_block as f64),
            ("movers", census.movers),
            ("block_movers", workload.census.movers),
            ("spinning", census.spinning),
            ("divergent", census.divergent),
            ("mbarriers", census.mbarriers),
            ("sm_in_flight", in_flight * card.resident),
            ("card_in_flight", in_flight * card.blocks),
            // The shares of the nearest two pairs of neighbours that have unequal rivals.
            ("uneven_cpcs", uneven(1, 0)),
            ("uneven_sms", uneven(0, 1)),
            ("next_uneven_sms", uneven(1, 1)),
            ("uneven_schedulers", uneven(0, 2)),
            ("next_uneven_schedulers", uneven(1, 2)),
            // A block's rhythm.
            ("laps", card.laps),
            ("depth", pattern.depth),
            ("round", pattern.round_bytes),
            ("loading", pattern.loading),
            ("steps_per_move", steps_per_move),
            // Its addresses.
            ("access", census.access_bytes),
            ("request", pattern.request_bytes),
            ("row", rows.map_or(0.0, |it| it.bytes)),
            (
                "sm_rows",
                rows.map_or(0.0, |it| in_flight * card.resident / it.bytes),
            ),
            ("rows", rows.map_or(0.0, |it| it.count)),
            ("partial_sectors", pattern.partial_share),
            (
                "bursts",
                rows.map_or(0.0, |it| it.excess(BURST_BYTES) - 1.0),
            ),
            ("pitch", rows.map_or(0.0, |it| it.pitch)),
            ("span", rows.map_or(0.0, |it| it.span)),
            ("columns", rows.map_or(0.0, |it| it.pitch / it.bytes)),
            ("neighbour", neighbour),
            ("promotion", pattern.promotion),
            ("stride", pattern.stride as f64),
            ("stride_alignment", stride_alignment as f64),
        ]
    }
}
