//! The race search: ordinary accesses that nothing orders, values that nothing has written, and
//! blocks that may exit under a peer.
//!
//! It keeps a record for every word that is touched, which a launch of gigabytes cannot afford. So
//! it follows a few clusters, each until an allowance of work is spent. Which, and how far, depends
//! on nothing but the launch. It takes no steps from the launch's budget.

mod between;
mod cells;
mod conflicts;
mod doubts;
mod idioms;
mod order;
mod peers;
mod plain_reads;
mod witness;
mod words;

use self::cells::{GlobalPages, SharedPages};
use self::doubts::Doubts;
use self::order::Order;
use self::peers::Visits;
use self::plain_reads::Repeats;
use self::witness::Witnesses;
use crate::context::{Context, RaceScope};
use crate::decode::op::{Action, Op, Pc};
use crate::event::{Coalesced, Event, Observer, Reporter};
use crate::examination::Examination;
use crate::flaw::FlawKind;

/// A unit of work is about one event, or one word of an access. The first cluster is followed for
/// longer than the others, since some flaws show only at a kernel's end.
const LONG_ALLOWANCE: u64 = 4_000_000;
const SHORT_ALLOWANCE: u64 = 250_000;

/// Does nothing, unless it is following the cluster that is running.
pub(crate) struct RaceSearch(Option<Box<Search>>);

/// What the searched clusters leave behind.
#[derive(Default)]
pub(crate) struct Gathered {
    witnesses: Witnesses,
    /// Each cluster's position, and its accesses to global memory.
    global: Vec<([u32; 3], GlobalPages)>,
}

struct Search {
    cluster: [u32; 3],
    /// Its index in [`Gathered::global`].
    number: usize,
    work_left: u64,
    /// The operation whose events come next.
    pc: Pc,
    /// Whether that is a load, and neither volatile nor atomic.
    is_plain_load: bool,
    repeats: Option<Repeats>,
    order: Order,
    /// By rank.
    shared: Vec<SharedPages>,
    doubts: Doubts,
    visits: Visits,
}

/// The clusters likeliest to differ from the first, or to share data with it: its neighbour on each
/// axis, the third and the last.
fn allowance(context: &Context<'_>, cluster: [u32; 3]) -> Option<u64> {
    let is_last = cluster == context.clusters.map(|count| count - 1);
    match (context.race_scope, cluster) {
        (RaceScope::Nothing, _) => None,
        (RaceScope::Everything, _) | (_, [0, 0, 0]) => Some(LONG_ALLOWANCE),
        (_, [1 | 2, 0, 0] | [0, 1, 0] | [0, 0, 1]) => Some(SHORT_ALLOWANCE),
        _ => is_last.then_some(SHORT_ALLOWANCE),
    }
}

impl Observer for RaceSearch {
    type Output = Gathered;

    fn new(_: &Context<'_>) -> Self {
        Self(None)
    }

    #[inline(always)]
    fn observe(&mut self, event: &Event<'_>, gathered: &mut Gathered, reporter: &mut Reporter<'_>) {
        match event {
            Event::ClusterStart => self.start(reporter.context, *reporter.cluster, gathered),
            Event::Instruction { .. } => {}
            _ if self.0.is_some() => {
                let is_closed = reporter.findings.is_closed();
                if let Event::Access {
                    at,
                    access,
                    is_write: false,
                    ..
                } = event
                    && !is_closed
                    && self.read_quickly(at.warp, access).is_some()
                {
                    return;
                }
                self.follow(event, gathered, reporter.context, is_closed);
            }
            _ => {}
        }
    }

    fn watches_instructions(&self) -> bool {
        (self.0.as_ref()).is_some_and(|search| search.doubts.is_watching())
    }

    fn merge(earlier: &mut Gathered, later: Gathered) {
        earlier.witnesses.merge(later.witnesses);
        earlier.global.extend(later.global);
    }

    fn conclude(gathered: &mut Gathered, reporter: &mut Reporter<'_>) {
        let Gathered {
            mut witnesses,
            global,
        } = std::mem::take(gathered);
        between::compare(reporter.context, &global, &mut witnesses);
        words::report(reporter.context, &witnesses, reporter.findings);
    }

    /// Whether the peer had in fact exited, which the engine calls out of bounds, depends on the seed.
    fn finish(_: Gathered, examination: &mut Examination) {
        let early = examination
            .flaws
            .iter()
            .filter(|flaw| flaw.kind == FlawKind::PeerExited);
        let lines: Vec<_> = early.map(|flaw| flaw.site.line.clone()).collect();
        examination
            .flaws
            .retain(|flaw| flaw.kind != FlawKind::OutOfBounds || !lines.contains(&flaw.site.line));
    }
}

impl RaceSearch {
    #[inline(never)]
    fn start(&mut self, context: &Context<'_>, cluster: [u32; 3], gathered: &mut Gathered) {
        self.0 = allowance(context, cluster).map(|work_left| {
            gathered.global.push((cluster, GlobalPages::default()));
            Box::new(Search {
                cluster,
                number: gathered.global.len() - 1,
                work_left,
                pc: 0,
                is_plain_load: false,
                repeats: None,
                order: Order::new(context),
                shared: (0..context.blocks_per_cluster)
                    .map(|_| SharedPages::default())
                    .collect(),
                doubts: Doubts::new(context, cluster),
                visits: Visits::new(context),
            })
        });
    }

    #[inline(never)]
    fn read_quickly(&mut self, warp: usize, access: &Coalesced) -> Option<()> {
        let search = self.0.as_mut().filter(|search| search.work_left > 0)?;
        let work = (search.repeat_read(access)).or_else(|| search.read_plainly(warp, access))?;
        search.work_left = search.work_left.saturating_sub(work);
        Some(())
    }

    #[cold]
    #[inline(never)]
    fn follow(
        &mut self,
        event: &Event<'_>,
        gathered: &mut Gathered,
        context: &Context<'_>,
        is_closed: bool,
    ) {
        let Some(search) = &mut self.0 else { return };
        if is_closed || search.work_left == 0 {
            self.0 = None;
        } else {
            let work = search.follow(event, gathered, context);
            search.work_left = search.work_left.saturating_sub(work);
        }
    }
}

impl Search {
    fn op<'c>(&self, context: &Context<'c>) -> &'c Op {
        &context.code.ops[self.pc as usize]
    }

    /// Returns the work that it took.
    fn follow(&mut self, event: &Event<'_>, gathered: &mut Gathered, context: &Context<'_>) -> u64 {
        self.record_repeats();
        if let Event::Performing { pc, .. } = *event {
            self.pc = pc;
            let op = self.op(context);
            self.is_plain_load = matches!(op.action, Action::Load(_)) && !idioms::is_strong(op);
        }
        let (pc, op) = (self.pc, self.op(context));
        let mut work = self
            .doubts
            .follow(event, pc, context, &mut gathered.witnesses);
        match *event {
            Event::Computing { .. } => return work,
            // A store's values come with the next event.
            Event::Access { is_write: true, .. } if matches!(op.action, Action::Store(_)) => {
                return work;
            }
            Event::Access {
                at,
                access,
                is_write,
                ..
            } => {
                work += self.access(at, access, is_write, None, gathered, context);
            }
            Event::Stored { at, access, values } => {
                work += self.access(at, access, true, Some(values), gathered, context);
            }
            // Accesses that conflict with a TMA load are the hazard search's business.
            Event::LoadSent { transfer, .. } => {
                work += self.shared[transfer.block].forget(&transfer.range);
            }
            Event::MbarrierUse {
                at,
                lanes,
                barrier: (block, _),
            } => {
                self.visit(
                    at.warp,
                    lanes,
                    block.into(),
                    None,
                    &mut gathered.witnesses,
                    context,
                );
            }
            _ => {}
        }
        work += self.order.follow(event, op);
        if let Event::Exit { at, .. } = *event {
            self.after_exit(at.warp, &mut gathered.witnesses, context);
        }
        work + 1
    }
}
