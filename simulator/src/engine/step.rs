//! Runs a lane group's operations.

use super::Step;
use super::cluster::Cluster;
use super::registers::Registers;
use super::warp::{LaneGroup, State};
use crate::context::coordinates;
use crate::decode::op::{Action, Formula, Pc, Register, Source, Special};
use crate::event::{At, Event, Observer};
use crate::lanes::{self, Lanes, WARP_SIZE};
use crate::report::FaultKind;

/// A loop that has changed nothing for this long lets the cluster check whether it ever will.
const IDLE_LAPS_BEFORE_SPINNING: u32 = 1024;

/// What a lane group does after an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    /// Goes on to the next operation, after the other warps have had a turn.
    Yield,
    /// Tries this operation again, after the other warps have had a turn.
    Retry,
    Jump(Pc),
}

/// Returns the steps that it took beyond the first.
#[inline]
fn compute(
    registers: &mut Registers,
    lanes: Lanes,
    to: Register,
    from: &[Source; 3],
    formula: &dyn Formula,
) -> u64 {
    if let Some(a) = registers.uniform(from[0], lanes)
        && let Some(b) = registers.uniform(from[1], lanes)
        && let Some(c) = registers.uniform(from[2], lanes)
    {
        registers.set(to, lanes, formula.one(a, b, c));
        return 0;
    }
    let [a, b, c] = &mut [[0; WARP_SIZE]; 3];
    let results = formula.all([
        registers.gather(from[0], lanes, a),
        registers.gather(from[1], lanes, b),
        registers.gather(from[2], lanes, c),
    ]);
    registers.scatter(to, lanes, &results);
    7
}

impl<O: Observer> Cluster<'_, O> {
    /// Runs until the turn is spent or no lanes are left in the lane group.
    pub fn run_group(&mut self, index: usize, group: &mut LaneGroup, turn_left: &mut u32) -> Step {
        let ops = &self.context.code.ops;
        while *turn_left > 0 && group.lanes != 0 {
            *turn_left -= 1;
            self.output.steps += 1;
            let op = &ops[group.pc as usize];
            let warp = &mut self.warps[index];
            if op.is_join && !warp.reconverge(group) {
                break;
            }
            let lanes = match op.guard {
                None => group.lanes,
                Some(guard) => {
                    let holds = warp
                        .registers
                        .truth(Source::Register(guard.predicate), group.lanes);
                    if guard.negated {
                        group.lanes & !holds
                    } else {
                        holds
                    }
                }
            };
            let at = At {
                warp: index,
                origin: op.origin,
            };
            let action = &op.action;
            if lanes != 0 {
                self.emit(Event::Instruction { at, lanes, action });
            }
            let flow = match action {
                _ if lanes == 0 => Flow::Next,
                Action::Compute { to, from, formula } => {
                    let registers = &mut self.warps[index].registers;
                    let event = Event::Computing {
                        warp: index,
                        lanes,
                        pc: group.pc,
                        values: registers,
                    };
                    let (mut reporter, observed) = self.output.split(self.context, &self.index);
                    self.observer.observe(&event, observed, &mut reporter);
                    self.output.steps += compute(registers, lanes, *to, from, &**formula);
                    Flow::Next
                }
                &Action::Branch { target, join } => self.branch(index, group, lanes, target, join),
                action => self.perform(at, group, lanes, action)?,
            };
            match flow {
                Flow::Next => group.pc += 1,
                Flow::Jump(target) => group.pc = target,
                Flow::Yield => (group.pc, *turn_left) = (group.pc + 1, 0),
                Flow::Retry => *turn_left = 0,
            }
        }
        Ok(())
    }

    #[inline]
    fn branch(
        &mut self,
        warp: usize,
        group: &mut LaneGroup,
        taken: Lanes,
        target: Pc,
        join: Option<Pc>,
    ) -> Flow {
        let warp = &mut self.warps[warp];
        if taken != group.lanes {
            if let Some(join) = join {
                warp.plan_join(join, group.lanes);
            }
            // The lowest lane goes first, since it is usually the one that sets things up.
            if taken >> lanes::first(group.lanes) & 1 == 0 {
                warp.split_off(group, taken, target, State::Ready);
                return Flow::Next;
            }
            warp.split_off(group, group.lanes & !taken, group.pc + 1, State::Ready);
        }
        if target <= group.pc {
            let is_idle = std::mem::replace(&mut group.changes_seen, self.changes) == self.changes;
            let has_polled = std::mem::take(&mut group.has_polled);
            group.idle_laps = if is_idle { group.idle_laps + 1 } else { 0 };
            if is_idle && (has_polled || group.idle_laps >= IDLE_LAPS_BEFORE_SPINNING) {
                group.idle_laps = 0;
                warp.split_off(group, group.lanes, target, State::Spinning);
            }
        }
        Flow::Jump(target)
    }

    /// Everything but computations and branches.
    #[inline(never)]
    fn perform(
        &mut self,
        at: At,
        group: &mut LaneGroup,
        lanes: Lanes,
        action: &Action,
    ) -> Step<Flow> {
        self.charge(2);
        match action {
            Action::Compute { .. } | Action::Branch { .. } => {}
            &Action::Special { to, which } => self.read_special(at.warp, lanes, to, which),
            Action::Load(load) => self.load(at, group, lanes, load)?,
            Action::Store(store) => self.store(at, lanes, store)?,
            Action::Atomic(atomic) => self.atomic(at, group, atomic)?,
            Action::SmallCopy {
                addresses,
                size,
                read,
            } => self.small_copy(at, lanes, addresses, *size, *read)?,
            Action::Call { callee, arguments } => return self.call(at, group, *callee, arguments),
            Action::TakeResults { callee, results } => {
                self.take_results(at, lanes, *callee, results)
            }
            &Action::Return { link } => return Ok(self.return_from_call(at, group, link)),
            Action::Exit => self.exit(at, group)?,
            Action::Trap => return Err(self.fault(at, FaultKind::Trap, None, "runs a trap here")),
            &Action::AssertFailed { message } => {
                return Err(self.fail_assertion(at, lanes, message));
            }
            &Action::Print {
                to,
                format,
                arguments,
            } => self.print(at, lanes, to, format, arguments),
            &Action::Sleep(duration) => {
                let nanoseconds = self.warps[at.warp]
                    .registers
                    .get(duration, lanes::first(lanes));
                self.pass_time((nanoseconds as u32).into());
                group.has_polled = true;
                return Ok(Flow::Yield);
            }
            Action::Collective(collective) => self.reach_collective(at, group, collective),
            Action::NamedBarrier(barrier) => self.reach_barrier(at, group, barrier)?,
            Action::ClusterArrive => self.arrive_in_cluster(at, lanes)?,
            Action::ClusterWait => self.wait_in_cluster(at, group),
            Action::Mbarrier(address, operation) => {
                return self.mbarrier(at, group, *address, operation);
            }
            Action::Copy(copy) => return self.bulk_copy(at, group, copy),
            // A store is over as soon as it is issued, so these three matter only to observers.
            Action::CommitGroup => self.emit(Event::CommitGroup { at, lanes }),
            &Action::WaitGroup { pending } => self.emit(Event::WaitGroup { at, lanes, pending }),
            Action::ProxyFence => self.emit(Event::ProxyFence { at, lanes }),
            Action::Unsupported(what) => return Err(self.unsupported(at, what)),
        }
        Ok(Flow::Next)
    }

    pub fn pass_time(&mut self, nanoseconds: u64) {
        self.time_origin = self.time_origin.wrapping_sub(nanoseconds);
    }

    fn read_special(&mut self, warp: usize, lanes: Lanes, to: Register, which: Special) {
        let context = self.context;
        let warp = &mut self.warps[warp];
        let mut for_each_lane = |value: &dyn Fn(usize) -> u64| {
            let mut values = [0; WARP_SIZE];
            lanes::each(lanes).for_each(|lane| values[lane] = value(lane));
            warp.registers.scatter(to, lanes, &values);
        };
        let value: u64 = match which {
            Special::Lane => return for_each_lane(&|lane| lane as u64),
            Special::Thread(axis) => {
                let threads = &context.threads[warp.number * WARP_SIZE..];
                return for_each_lane(&|lane| threads[lane][axis].into());
            }
            Special::BlockShape(axis) => context.launch.block[axis].into(),
            Special::Block(axis) => self.blocks[warp.block].index[axis].into(),
            Special::GridShape(axis) => context.launch.grid[axis].into(),
            Special::Cluster(axis) => self.index[axis].into(),
            Special::ClusterCount(axis) => context.clusters[axis].into(),
            Special::BlockInCluster(axis) => {
                coordinates(warp.block as u64, context.cluster)[axis].into()
            }
            Special::ClusterShape(axis) => context.cluster[axis].into(),
            Special::ClusterRank => warp.block as u64,
            Special::ClusterSize => self.blocks.len() as u64,
            Special::IsExplicitCluster => context
                .launch
                .cluster
                .or(context.code.required_cluster)
                .is_some()
                .into(),
            Special::Warp => warp.number as u64,
            Special::Multiprocessor => {
                (self.number * self.blocks.len() as u64 + warp.block as u64)
                    % context.gpu.sms.max(1)
            }
            Special::MultiprocessorCount => context.gpu.sms,
            Special::WarpsPerMultiprocessor => context.gpu.warps_per_sm,
            Special::ActiveLanes => lanes.into(),
            Special::Clock => self.output.steps.wrapping_sub(self.time_origin),
            Special::DynamicSharedBytes => context.launch.dynamic_shared_bytes.into(),
        };
        warp.registers.set(to, lanes, value);
    }

    fn exit(&mut self, at: At, group: &mut LaneGroup) -> Step {
        let lanes = std::mem::take(&mut group.lanes);
        self.changes += 1;
        self.emit(Event::Exit { at, lanes });
        let warp = &mut self.warps[at.warp];
        let rank = warp.block;
        let block = &mut self.blocks[rank];
        warp.alive &= !lanes;
        if warp.alive == 0 {
            self.live_warps -= 1;
            block.live_warps -= 1;
            match block.live_warps {
                0 => self.abandon_loads(at)?,
                _ => self.recheck_named_barriers(rank),
            }
        } else {
            warp.recheck_joins();
            self.run_ready_collectives(at.warp);
            self.arrive_if_whole_warp(at)?;
        }
        self.leave_cluster(at.warp, lanes);
        Ok(())
    }
}
