//! The registers that an operation reads.

use super::matrix_op::{MatrixOp, WgmmaA};
use super::op::{Action, Direction, Far, Mbarrier, Op, Register, Source};

impl Op {
    /// Visits its action's sources, and its guard.
    pub fn visit_reads(&self, mut visit: impl FnMut(Register)) {
        self.action.visit_sources(&mut visit);
        self.guard.iter().for_each(|guard| visit(guard.predicate));
    }
}

impl Action {
    /// Visits each, whether it holds data, an address or a count.
    pub fn visit_sources(&self, mut visit: impl FnMut(Register)) {
        let mut read = |sources: &[Source]| {
            (sources.iter().filter_map(Source::register)).for_each(&mut visit);
        };
        match self {
            Self::Compute { from, .. } => read(from),
            Self::Load(load) => read(&[load.address.base]),
            Self::Store(store) => {
                read(&[store.address.base]);
                read(&store.elements);
            }
            Self::Atomic(atomic) => {
                read(&[atomic.address.base]);
                read(&atomic.operands);
            }
            &Self::Call { callee: one, .. }
            | &Self::TakeResults { callee: one, .. }
            | &Self::AssertFailed { message: one }
            | &Self::Sleep(one) => read(&[one]),
            &Self::Print {
                format, arguments, ..
            } => read(&[format, arguments]),
            Self::Collective(collective) => {
                read(&[collective.members]);
                read(&collective.from);
            }
            Self::NamedBarrier(barrier) => {
                read(&[barrier.id]);
                read(barrier.threads.as_slice());
                read(barrier.vote.map(|vote| vote.1).as_slice());
            }
            Self::Mbarrier(address, operation) => {
                read(&[address.base]);
                match **operation {
                    Mbarrier::Init { count } | Mbarrier::CompleteBytes(count) => read(&[count]),
                    Mbarrier::Arrive { bytes, count, .. } => read(&[bytes, count]),
                    Mbarrier::Wait(wait) => read(&[wait.phase]),
                    Mbarrier::Invalidate => {}
                }
            }
            Self::Copy(copy) => {
                read(&[copy.shared.base]);
                match &copy.far {
                    Far::Bytes { address, size } => read(&[address.base, *size]),
                    Far::Tensor { map, corner } => {
                        read(&[map.base]);
                        read(corner);
                    }
                }
                if let Direction::Load {
                    barrier, multicast, ..
                } = copy.direction
                {
                    read(&[barrier.base]);
                    read(multicast.as_slice());
                }
            }
            Self::SmallCopy {
                addresses,
                read: bytes,
                ..
            } => read(&[addresses[0].base, addresses[1].base, *bytes]),
            Self::Matrix(op) => match &**op {
                MatrixOp::Wgmma(wgmma) => {
                    read(&[wgmma.b, wgmma.accumulates]);
                    read(&wgmma.sums.registers);
                    match &wgmma.a {
                        &WgmmaA::Descriptor(a) => read(&[a]),
                        WgmmaA::Registers(a) => read(&a.registers),
                    }
                }
                MatrixOp::Mma(mma) => {
                    for from in [&mma.a, &mma.b, &mma.c] {
                        read(&from.registers);
                    }
                }
                MatrixOp::Rearrange { from, .. } => read(&from.registers),
                &MatrixOp::MeetAtMatrix { is_askew } => read(&[is_askew]),
                _ => {}
            },
            Self::Special { .. }
            | Self::Branch { .. }
            | Self::Return { .. }
            | Self::Exit
            | Self::Trap
            | Self::ClusterArrive
            | Self::ClusterWait
            | Self::SmallGroup(_)
            | Self::CommitGroup
            | Self::WaitGroup { .. }
            | Self::ProxyFence
            | Self::Unsupported(_) => {}
        }
    }
}
