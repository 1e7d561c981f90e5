//! Calls to device functions, `printf` and failed assertions.

use super::cluster::Cluster;
use super::step::Flow;
use super::warp::{LaneGroup, State};
use super::{Step, printf};
use crate::decode::op::{Pc, Register, Slot, Source, Space};
use crate::event::{At, Event, Observer, Place};
use crate::lanes::{self, Lanes};
use crate::report::{FaultKind, Outcome};

/// The longest format or `%s` argument that is read.
const LONGEST_STRING: u64 = 1024;

/// One thread's view of memory, for reading what it asks to have printed.
struct ThreadMemory<'c, 'a, O: Observer> {
    cluster: &'c mut Cluster<'a, O>,
    at: At,
    lane: usize,
}

impl<O: Observer> printf::Memory for ThreadMemory<'_, '_, O> {
    /// Debugging output never fails a launch: what cannot be read is zero.
    fn byte(&mut self, address: u64) -> u8 {
        let cluster = &mut *self.cluster;
        cluster.charge(8);
        match cluster.place(self.at, Space::Generic, address) {
            Place::Global(address) => {
                let mut byte = [0];
                cluster
                    .context
                    .memory
                    .read(address, &mut byte)
                    .ok()
                    .map(|()| byte[0])
            }
            Place::Shared { block, offset } => (cluster.blocks.get(block))
                .filter(|_| offset < cluster.context.shared_allocated)
                .map(|block| block.bytes(offset..offset + 1)[0]),
            Place::Local(offset) => cluster.local(self.at.warp, self.lane).get(offset).copied(),
            Place::Param(offset) => cluster.context.launch.parameters.get(offset).copied(),
        }
        .unwrap_or(0)
    }

    fn string(&mut self, address: u64) -> Vec<u8> {
        let bytes = (0..LONGEST_STRING).map(|index| self.byte(address.wrapping_add(index)));
        bytes.take_while(|&byte| byte != 0).collect()
    }
}

impl<O: Observer> Cluster<'_, O> {
    fn copy_slots(&mut self, warp: usize, lanes: Lanes, from: &[Slot], to: &[Slot]) {
        for (from, to) in from.iter().zip(to) {
            let (start, size) = (from.offset as usize, from.size.min(to.size) as usize);
            for lane in lanes::each(lanes) {
                self.local(warp, lane)
                    .copy_within(start..start + size, to.offset as usize);
                self.emit(Event::LocalCopy {
                    warp,
                    lane,
                    from: start,
                    to: to.offset as usize,
                    size,
                });
                self.charge(1 + size as u64 / 64);
            }
        }
    }

    pub fn call(
        &mut self,
        at: At,
        group: &mut LaneGroup,
        callee: Source,
        arguments: &[Slot],
    ) -> Step<Flow> {
        let warp = &mut self.warps[at.warp];
        let (address, lanes) = warp.registers.leading(callee, group.lanes);
        let Some(callee) = self.context.code.callees.get(&address) else {
            return Err(self.unsupported(at, "a call to this address"));
        };
        if warp.registers.truth(Source::Register(callee.link), lanes) != 0 {
            return Err(self.unsupported(at, "recursion"));
        }
        if lanes != group.lanes {
            warp.hold(group, group.lanes & !lanes, State::Ready);
        }
        warp.registers
            .set(callee.link, lanes, u64::from(group.pc) + 1);
        self.copy_slots(at.warp, lanes, arguments, &callee.parameters);
        Ok(Flow::Jump(callee.entry))
    }

    pub fn return_from_call(&mut self, at: At, group: &mut LaneGroup, link: Register) -> Flow {
        let warp = &mut self.warps[at.warp];
        let (target, lanes) = warp.registers.leading(Source::Register(link), group.lanes);
        if lanes != group.lanes {
            warp.split_off(group, group.lanes & !lanes, group.pc, State::Ready);
        }
        warp.registers.set(link, lanes, 0);
        Flow::Jump(target as Pc)
    }

    pub fn take_results(&mut self, at: At, lanes: Lanes, callee: Source, results: &[Slot]) {
        for lane in lanes::each(lanes) {
            let address = self.warps[at.warp].registers.get(callee, lane);
            if let Some(callee) = self.context.code.callees.get(&address) {
                self.copy_slots(at.warp, 1 << lane, &callee.results, results);
            }
        }
    }

    pub fn print(&mut self, at: At, lanes: Lanes, to: Register, format: Source, arguments: Source) {
        for lane in lanes::each(lanes) {
            let [format, arguments] =
                [format, arguments].map(|s| self.warps[at.warp].registers.get(s, lane));
            let mut memory = ThreadMemory {
                cluster: self,
                at,
                lane,
            };
            let (text, count) = printf::format(&mut memory, format, arguments);
            self.charge(64 + text.len() as u64);
            self.output.print(&text);
            self.warps[at.warp].registers.set(to, 1 << lane, count);
        }
    }

    pub fn fail_assertion(&mut self, at: At, lanes: Lanes, message: Source) -> Box<Outcome> {
        let lane = lanes::first(lanes);
        let address = self.warps[at.warp].registers.get(message, lane);
        let text = printf::Memory::string(
            &mut ThreadMemory {
                cluster: self,
                at,
                lane,
            },
            address,
        );
        let what = format!(
            "fails the assertion `{}` here",
            String::from_utf8_lossy(&text)
        );
        self.fault(at, FaultKind::Assert, None, &what)
    }
}
