//! Runs a lane group's operations.

use super::Step;
use super::cluster::{Cluster, Stop};
use super::warp::LaneGroup;
use crate::address::GRID_BARRIER;
use crate::context::coordinates;
use crate::decode::op::{Action, Address, Pc, Register, Special};
use crate::decode::quick::Quick;
use crate::event::{At, Event, Observer, Place, Values};
use crate::lanes::{self, Lanes, WARP_SIZE};
use crate::report::FaultKind;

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

/// The steps beyond the first of anything but a computation or a branch.
pub(super) const STEPS_BEYOND_WARP: u64 = 2;

/// Tells of an operation that is about to run.
#[cold]
#[inline(never)]
fn announce(
    at: At,
    lanes: Lanes,
    (pc, action): (Pc, &Action),
    values: &dyn Values,
    mut emit: impl FnMut(&Event<'_>),
) {
    emit(&Event::Instruction { at, lanes, action });
    if let Action::Compute { .. } = action {
        let warp = at.warp;
        emit(&Event::Computing {
            warp,
            lanes,
            pc,
            values,
        });
    }
}

impl<O: Observer> Cluster<'_, O> {
    /// Runs until the turn is spent or no lanes are left in the lane group.
    #[inline(always)]
    pub fn run_group(&mut self, index: usize, group: &mut LaneGroup, turn_left: &mut u32) -> Step {
        let (code, mut left) = (self.context.code, *turn_left);
        if self.end_wait(index, group).is_some() {
            (group.pc, left) = (group.pc + 1, left - 1);
        }
        while left > 0 && group.lanes != 0 {
            let (warp, may_be_quick) = (&mut self.warps[index], !self.is_watched);
            if may_be_quick && code.quick[group.pc as usize].is_within_warp() {
                let before = left;
                left = warp.run_quickly(
                    code,
                    group,
                    left,
                    self.changes,
                    (&mut self.spare, &mut self.output.steps),
                );
                self.output.steps += u64::from(before - left);
                if left == 0 {
                    break;
                }
            }
            left -= 1;
            self.output.steps += 1;
            let pc = group.pc as usize;
            if warp.has_join_at(group.pc, group.lanes)
                && code.ops[pc].is_join
                && !warp.reconverge(group)
            {
                break;
            }
            let is_done = match code.quick[pc] {
                _ if !may_be_quick => false,
                Quick::Wait => self.wait_together(index, group, &code.ops[pc]).is_some(),
                Quick::SyncThreads { id } => self.sync_together(index, group, id),
                _ => false,
            };
            let flow = if is_done {
                Flow::Next
            } else {
                self.run_one(index, group)?
            };
            match flow {
                Flow::Next => group.pc += 1,
                Flow::Jump(target) => group.pc = target,
                Flow::Yield => (group.pc, left) = (group.pc + 1, 0),
                Flow::Retry => left = 0,
            }
        }
        *turn_left = left;
        Ok(())
    }

    /// The general step. Inlined, it would make the loop above prepare for every kind of operation.
    #[inline(never)]
    fn run_one(&mut self, index: usize, group: &mut LaneGroup) -> Step<Flow> {
        let (context, pc) = (self.context, group.pc);
        let (op, warp) = (&context.code.ops[pc as usize], &mut self.warps[index]);
        let mut lanes = group.lanes;
        if let Some(guard) = op.guard {
            if self.is_watched {
                let (mut reporter, observed) = self.output.split(context, &self.index);
                let (warp, predicate) = (index, guard.predicate);
                let event = Event::Testing {
                    warp,
                    lanes,
                    pc,
                    predicate,
                };
                self.observer.observe(&event, observed, &mut reporter);
            }
            let holds = warp.registers.test(guard.predicate, lanes);
            lanes = if guard.negated { lanes & !holds } else { holds };
            if lanes == 0 {
                return Ok(Flow::Next);
            }
        }
        let at = At {
            warp: index,
            origin: op.origin,
        };
        if self.is_watched {
            let (observer, output) = (&mut self.observer, &mut self.output);
            let cluster = &self.index;
            announce(at, lanes, (pc, &op.action), &warp.registers, move |event| {
                let (mut reporter, observed) = output.split(context, cluster);
                observer.observe(event, observed, &mut reporter);
            });
        }
        if let Quick::Noted = context.code.quick[pc as usize] {
            let (mut reporter, observed) = self.output.split(context, &self.index);
            let action = &op.action;
            (self.observer).observe(&Event::Noted { at, action }, observed, &mut reporter);
        }
        match &op.action {
            Action::Compute { to, from, formula } => {
                self.output.steps +=
                    (warp.registers).compute(lanes, *to, from, &**formula, &mut self.spare);
                Ok(Flow::Next)
            }
            &Action::Branch { target, join } => Ok(Flow::Jump(warp.branch(
                group,
                lanes,
                target,
                join,
                self.changes,
            ))),
            action => self.perform(at, group, lanes, action),
        }
    }

    /// Everything but computations and branches.
    #[inline(always)]
    fn perform(
        &mut self,
        at: At,
        group: &mut LaneGroup,
        lanes: Lanes,
        action: &Action,
    ) -> Step<Flow> {
        self.charge(STEPS_BEYOND_WARP);
        let pc = group.pc;
        self.emit(Event::Performing { at, lanes, pc });
        match action {
            // A small copy is over at once, so its groups matter only to observers.
            Action::Compute { .. } | Action::Branch { .. } | Action::SmallGroup(_) => {}
            Action::Special {
                which: Special::GridBarrier(_),
                ..
            } if !self.context.is_cooperative => {
                let what = "synchronises a whole grid that was not launched with cudaLaunchCooperativeKernel";
                return Err(self.undefined(at, what));
            }
            &Action::Special { to, which } => self.read_special(at.warp, lanes, to, which),
            Action::Load(load) => {
                let is_slow = self.is_head_start && self.is_global(at, lanes, load.address);
                self.load(at, group, lanes, load)?;
                self.is_watched = self.observer.watches_instructions();
                return Ok(if is_slow { Flow::Yield } else { Flow::Next });
            }
            Action::Store(store) if self.trial.is_some() => {
                self.store_on_trial(at, group, lanes, store)?;
            }
            Action::Store(store) => {
                self.store(at, lanes, store)?;
                return Ok(self.flow_after_write(at, lanes, pc, store.address));
            }
            Action::Atomic(atomic) => {
                let flow = self.flow_after_write(at, lanes, pc, atomic.address);
                self.atomic(at, group, atomic)?;
                self.is_watched = self.observer.watches_instructions();
                return Ok(flow);
            }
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
                return self.mbarrier(at, group, address, operation);
            }
            Action::Copy(copy) => return self.bulk_copy(at, group, copy),
            // A store is over as soon as it is issued, so these three matter only to observers.
            Action::CommitGroup => self.emit(Event::CommitGroup { at, lanes }),
            &Action::WaitGroup { pending } => self.emit(Event::WaitGroup { at, lanes, pending }),
            Action::ProxyFence => self.emit(Event::ProxyFence { at, lanes }),
            Action::Matrix(op) => self.matrix(at, group, op)?,
            Action::Unsupported(what) => return Err(self.unsupported(at, what)),
        }
        Ok(Flow::Next)
    }

    #[cold]
    fn is_global(&self, at: At, lanes: Lanes, address: Address) -> bool {
        let start = self.address_in(at, address, lanes::first(lanes));
        matches!(self.place(at, address.space, start), Place::Global(_))
    }

    /// Makes way for the other clusters, if that is due and the write at `pc` may set a flag of theirs.
    #[inline(always)]
    fn flow_after_write(&mut self, at: At, lanes: Lanes, pc: Pc, address: Address) -> Flow {
        if self.pauses_left == 0 {
            return Flow::Next;
        }
        let op = &self.context.code.ops[pc as usize];
        if !op.is_strong() || !self.is_global(at, lanes, address) {
            return Flow::Next;
        }
        let has_ticket = op.returns_old_value();
        (self.pauses_left, self.pause) = (self.pauses_left - 1, Some(Stop::Paused { has_ticket }));
        Flow::Yield
    }

    pub fn pass_time(&mut self, nanoseconds: u64) {
        self.time_origin = self.time_origin.wrapping_sub(nanoseconds);
    }

    #[inline(never)]
    fn read_special(&mut self, warp: usize, lanes: Lanes, to: Register, which: Special) {
        let context = self.context;
        let (warp, values) = (&mut self.warps[warp], &mut self.spare.0[0]);
        let value: u64 = match which {
            Special::Lane => {
                *values = std::array::from_fn(|lane| lane as u64);
                return warp.registers.scatter(to, lanes, values);
            }
            Special::Thread(axis) => {
                let threads = &context.threads[warp.number * WARP_SIZE..];
                for (value, thread) in values.iter_mut().zip(threads) {
                    *value = thread[axis].into();
                }
                return warp.registers.scatter(to, lanes, values);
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
            Special::LibraryShared => context.shared_start as u64,
            Special::GridBarrier(bit) => (GRID_BARRIER >> bit) & 0xffff_ffff,
            Special::DynamicSharedBytes => context.launch.dynamic_shared_bytes.into(),
        };
        warp.registers.set(to, lanes, value);
    }

    #[inline(never)]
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
