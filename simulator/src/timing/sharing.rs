//! How long a wave takes if the card is shared out equally among GPCs, CPCs and SMs, whatever work each has.
//!
//! The SMs with more blocks or more rivals then finish last, and cannot use what the others leave.

use super::placement::{CPCS_PER_GPC, Sm};

/// The least time for each block, at an SM, at a GPC and for the whole card.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub sm: f64,
    pub gpc: f64,
    pub card: f64,
}

/// Cuts these wishes to what each gets of `all`, if they are served in turn.
fn share(wishes: &mut [f64], mut all: f64) {
    let mut sorted = wishes.to_vec();
    sorted.sort_by(f64::total_cmp);
    for (nth, wish) in sorted.iter().enumerate() {
        let each = all / (sorted.len() - nth) as f64;
        if each < *wish {
            return wishes.iter_mut().for_each(|it| *it = it.min(each));
        }
        all -= wish;
    }
}

pub(super) fn time(sms: &[Sm], limits: Limits) -> f64 {
    let cpcs = sms.iter().map(|it| it.cpc + 1).max().unwrap_or(0);
    let busy = sms.iter().filter(|it| it.blocks > 0);
    let mut left = Vec::from_iter(busy.map(|it| (it.cpc, it.blocks as f64)));
    let mut time = 0.0;
    while !left.is_empty() {
        let mut counts = vec![0.0; cpcs];
        left.iter().for_each(|&(cpc, _)| counts[cpc] += 1.0);
        let mut rates = Vec::from_iter(counts.iter().map(|it| it / limits.sm));
        let wish = |cpcs: &[f64]| cpcs.iter().sum::<f64>().min(limits.gpc.recip());
        let mut gpcs = Vec::from_iter(rates.chunks(CPCS_PER_GPC).map(wish));
        share(&mut gpcs, limits.card.recip());
        (rates.chunks_mut(CPCS_PER_GPC).zip(gpcs)).for_each(|(cpcs, all)| share(cpcs, all));
        let needs = |&(cpc, blocks): &(usize, f64)| blocks * counts[cpc] / rates[cpc];
        let step = left.iter().map(needs).fold(f64::INFINITY, f64::min);
        left.retain(|it| needs(it) > 1.000_001 * step);
        left.iter_mut()
            .for_each(|(cpc, blocks)| *blocks -= step * rates[*cpc] / counts[*cpc]);
        time += step;
    }
    time
}
