//! The race search: ordinary accesses that nothing orders, values that nothing has written, and
//! blocks that may exit under a peer.
//!
//! It keeps a record for every word that is touched, which a launch of gigabytes cannot afford. So
//! it follows a few clusters, each until an allowance of work is spent. Which, and how far, depends
//! on nothing but the launch. Of [the remainder](remainder) it keeps much less. It takes no steps from the launch's budget.

mod between;
mod cells;
mod conflicts;
mod doubts;
mod idioms;
mod order;
mod peers;
mod remainder;
mod short_paths;
mod tentative;
mod witness;
mod words;

use std::ops::Range;

use self::between::Footprint;
use self::cells::SharedPages;
use self::conflicts::{Kind, Touch};
use self::doubts::Doubts;
use self::order::Order;
use self::peers::Visits;
use self::remainder::Remainder;
use self::short_paths::Repeats;
use self::tentative::Tentative;
use self::witness::Witnesses;
use crate::context::{Context, RaceScope, coordinates};
use crate::decode::op::{Action, Op, Pc};
use crate::decode::role::Role;
use crate::event::{At, Coalesced, Event, Observer, Place, Reporter};
use crate::examination::Examination;
use crate::flaw::FlawKind;
use crate::lanes::Lanes;

/// A unit of work is about one event, or one word of an access. The first cluster is followed for
/// longer than the others, since some flaws show only at a kernel's end.
const LONG_ALLOWANCE: u64 = 4_000_000;
const SHORT_ALLOWANCE: u64 = 250_000;

/// Does nothing, unless it is following the cluster that is running.
#[derive(Default)]
pub(crate) struct RaceSearch {
    search: Option<Box<Search>>,
    /// Takes over when that has spent its allowance.
    remainder: Option<Box<Remainder>>,
}

/// What the searched clusters leave behind.
#[derive(Default)]
pub(crate) struct Gathered {
    witnesses: Witnesses,
    global: Vec<Footprint>,
}

struct Search {
    cluster: [u32; 3],
    /// Its index in [`Gathered::global`].
    number: usize,
    work_left: u64,
    /// The operation whose events come next.
    pc: Pc,
    /// Whether that is a load or a `cp.async`, and neither volatile, atomic nor tentative.
    reads_plainly: bool,
    is_store: bool,
    /// Where it has made its latest atomic update.
    updated: Option<Place>,
    repeats: Option<Repeats>,
    /// The regions of global memory that were used last: one that is no input, and one that is.
    regions: [Range<u64>; 2],
    order: Order,
    /// By rank.
    shared: Vec<SharedPages>,
    doubts: Doubts,
    tentative: Tentative,
    visits: Visits,
}

/// The clusters likeliest to differ from the first, or to share data with it: its neighbour on each
/// axis, the third, the last along x, the last of all, and the one that starts last.
fn allowance(context: &Context<'_>, cluster: [u32; 3]) -> Option<u64> {
    let last = context.cluster_count() - 1;
    let is_last = || {
        [last, context.cluster_in_turn(last)]
            .map(|it| coordinates(it, context.clusters))
            .contains(&cluster)
    };
    match (context.race_scope, cluster) {
        (RaceScope::Nothing, _) => None,
        (RaceScope::Everything, _) | (_, [0, 0, 0]) => Some(LONG_ALLOWANCE),
        (_, [1 | 2, 0, 0] | [0, 1, 0] | [0, 0, 1]) => Some(SHORT_ALLOWANCE),
        (_, [x, 0, 0]) if x + 1 == context.clusters[0] => Some(SHORT_ALLOWANCE),
        _ => is_last().then_some(SHORT_ALLOWANCE),
    }
}

impl Observer for RaceSearch {
    type Output = Gathered;

    fn new(_: &Context<'_>) -> Self {
        Self::default()
    }

    #[inline(always)]
    fn observe(&mut self, event: &Event<'_>, gathered: &mut Gathered, reporter: &mut Reporter<'_>) {
        match *event {
            Event::ClusterStart => self.start(reporter.context, *reporter.cluster, gathered),
            Event::Instruction { .. } => {}
            _ if self.search.is_none() => {
                if let Some(remainder) = &mut self.remainder
                    && !remainder.observe(event, gathered, reporter.context)
                {
                    self.remainder = None;
                }
            }
            Event::Performing { at, lanes, pc } => self.perform(at, lanes, pc, gathered, reporter),
            Event::Access {
                at,
                access,
                is_write,
                ..
            } => {
                let is_done = (self.search.as_mut())
                    .is_some_and(|it| it.needs_no_look(&access, is_write))
                    || !is_write && self.read_quickly(at.warp, &access, gathered, reporter);
                if !is_done {
                    let kind = if is_write { Kind::Write } else { Kind::Read };
                    self.access(&Touch { at, access, kind }, gathered, reporter);
                }
            }
            Event::Stored {
                at,
                access,
                bytes,
                values,
            } => {
                if !self.write_quickly(at.warp, &access, bytes, gathered, reporter) {
                    let kind = Kind::Store(bytes, values);
                    self.access(&Touch { at, access, kind }, gathered, reporter);
                }
            }
            _ => self.follow(event, gathered, reporter),
        }
    }

    fn watches_instructions(&self) -> bool {
        (self.search.as_ref())
            .is_some_and(|search| search.doubts.is_watching() || search.tentative.is_watching())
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
        self.remainder = None;
        self.search = allowance(context, cluster).map(|work_left| {
            gathered.global.push(Footprint::new(cluster));
            Box::new(Search {
                cluster,
                number: gathered.global.len() - 1,
                work_left,
                pc: 0,
                reads_plainly: false,
                is_store: false,
                updated: None,
                repeats: None,
                regions: [0..0, 0..0],
                order: Order::new(context),
                shared: (0..context.blocks_per_cluster)
                    .map(|_| SharedPages::default())
                    .collect(),
                doubts: Doubts::new(context, cluster),
                tentative: Tentative::default(),
                visits: Visits::new(context),
            })
        });
    }

    /// Lets the search take a step, which returns its work, unless it is over. `None` if the step is.
    #[inline(always)]
    fn step(
        &mut self,
        gathered: &mut Gathered,
        reporter: &Reporter<'_>,
        step: impl FnOnce(&mut Search, &mut Gathered) -> Option<u64>,
    ) -> Option<()> {
        let search = self.search.as_mut()?;
        if reporter.findings.is_closed() {
            self.search = None;
            return Some(());
        }
        search.work_left = search.work_left.saturating_sub(step(search, gathered)?);
        if search.work_left == 0 {
            self.hand_over(gathered, reporter.context);
        }
        Some(())
    }

    #[cold]
    fn hand_over(&mut self, gathered: &mut Gathered, context: &Context<'_>) {
        if let Some(mut search) = self.search.take() {
            search.record_repeats(gathered);
            let may_race = context.cluster_count() > 1 && !search.order.has_heard_from_outside;
            self.remainder =
                may_race.then(|| Box::new(Remainder::new(search.number, search.pc, context)));
        }
    }

    #[inline(never)]
    fn perform(
        &mut self,
        at: At,
        lanes: Lanes,
        pc: Pc,
        gathered: &mut Gathered,
        reporter: &Reporter<'_>,
    ) {
        self.step(gathered, reporter, |search, gathered| {
            Some(search.perform(at, lanes, pc, gathered, reporter.context))
        });
    }

    /// Whether a short path has dealt with the read.
    #[inline(never)]
    fn read_quickly(
        &mut self,
        warp: usize,
        access: &Coalesced,
        gathered: &mut Gathered,
        reporter: &Reporter<'_>,
    ) -> bool {
        let step = |search: &mut Search, gathered: &mut Gathered| match access.place {
            _ if !search.reads_plainly => None,
            Place::Global(address) => search.read_input(address, reporter.context),
            _ => search.read_plainly(warp, access, gathered),
        };
        self.step(gathered, reporter, step).is_some()
    }

    /// The same for a store.
    #[inline(never)]
    fn write_quickly(
        &mut self,
        warp: usize,
        access: &Coalesced,
        bytes: &[u8],
        gathered: &mut Gathered,
        reporter: &Reporter<'_>,
    ) -> bool {
        let step = |search: &mut Search, gathered: &mut Gathered| {
            search.write_plainly(warp, access, bytes, gathered, reporter.context)
        };
        self.step(gathered, reporter, step).is_some()
    }

    #[inline(never)]
    fn access(&mut self, touch: &Touch<'_>, gathered: &mut Gathered, reporter: &Reporter<'_>) {
        self.step(gathered, reporter, |search, gathered| {
            Some(search.access(touch, gathered, reporter.context))
        });
    }

    #[cold]
    #[inline(never)]
    fn follow(&mut self, event: &Event<'_>, gathered: &mut Gathered, reporter: &Reporter<'_>) {
        self.step(gathered, reporter, |search, gathered| {
            Some(search.follow(event, gathered, reporter.context))
        });
    }
}

impl Search {
    #[inline]
    fn op<'c>(&self, context: &Context<'c>) -> &'c Op {
        &context.code.ops[self.pc as usize]
    }

    /// These lanes start the operation at `pc`. Returns the work.
    #[inline]
    fn perform(
        &mut self,
        at: At,
        lanes: Lanes,
        pc: Pc,
        gathered: &mut Gathered,
        context: &Context<'_>,
    ) -> u64 {
        self.record_repeats(gathered);
        (self.pc, self.updated) = (pc, None);
        let op = self.op(context);
        self.is_store = matches!(op.action, Action::Store(_));
        self.reads_plainly = matches!(op.action, Action::Load(_) | Action::SmallCopy { .. })
            && op.role != Role::Tentative
            && !op.is_strong();
        if self.doubts.is_watching() {
            (self.doubts).begin(at.warp, lanes, pc, context, &mut gathered.witnesses);
        }
        let mut work = 1;
        self.tentative.user = pc;
        if self.tentative.is_watching() {
            work += self.use_operands((at.warp, lanes), op, gathered, context);
        }
        match op.action {
            Action::SmallGroup(group) => work += self.order.group_copies(at.warp, lanes, group),
            _ if op.role == Role::Tentative => self.tentative.forget_races(at.warp, lanes, pc),
            _ => {}
        }
        work
    }

    /// Follows any other event that is no access. Returns the work.
    #[inline]
    fn follow(&mut self, event: &Event<'_>, gathered: &mut Gathered, context: &Context<'_>) -> u64 {
        self.record_repeats(gathered);
        let (pc, op) = (self.pc, self.op(context));
        let mut work = self
            .doubts
            .follow(event, pc, context, &mut gathered.witnesses);
        match *event {
            Event::Computing { .. } | Event::Testing { .. } if !self.tentative.is_watching() => {
                return work;
            }
            Event::Computing {
                warp,
                lanes,
                pc,
                values,
            } => {
                self.tentative.user = pc;
                let op = &context.code.ops[pc as usize];
                return work + self.pass_values((warp, lanes), op, values, gathered, context);
            }
            Event::Testing {
                warp,
                lanes,
                pc,
                predicate,
            } => {
                self.tentative.user = pc;
                return work + self.use_register((warp, lanes), predicate, gathered, context);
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
            gathered.global[self.number].flagged = self.order.flagged_in_the_end();
        }
        work + 1
    }
}
