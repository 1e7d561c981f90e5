//! The places, accesses and copies that events speak of.

use std::ops::Range;
use std::rc::Rc;

use warpgrade_reference::tensor_map::MAX_RANK;

use crate::context::Context;
use crate::decode::op::Source;
use crate::descriptor::Descriptor;
use crate::lanes::{self, Lanes};
use crate::numeric::Reduction;
use crate::origin::Origin;

/// Who is acting, and at which place in the source.
#[derive(Clone, Copy)]
pub(crate) struct At {
    /// The index in the cluster.
    pub warp: usize,
    pub origin: Origin,
}

/// What a warp's registers hold.
pub(crate) trait Values {
    fn get(&self, source: Source, lane: usize) -> u64;

    /// Whether these lanes are known, without a look at each, to hold one value.
    fn is_uniform(&self, source: Source, lanes: Lanes) -> bool;
}

/// A block's rank, and an mbarrier's index there.
pub(crate) type BarrierId = (u16, u16);

/// An address, resolved to the memory that it is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Global(u64),
    Shared {
        block: usize,
        offset: usize,
    },
    /// In the thread's own local memory.
    Local(usize),
    Param(usize),
}

impl Place {
    /// What a message about a thread of the block with this `rank` calls it.
    pub fn name(self, context: &Context<'_>, rank: usize) -> String {
        match self {
            Self::Shared { block, offset } if block == rank => {
                context.shared_at(offset).to_string()
            }
            Self::Shared { block, offset } => {
                format!("{} of rank {block}", context.shared_at(offset))
            }
            Self::Global(address) => context.global_name(address),
            Self::Local(_) | Self::Param(_) => "part of a local array".to_owned(),
        }
    }
}

/// Lanes whose accesses can be done as one: all at one address, or each after the one before.
#[derive(Clone, Copy)]
pub(crate) struct Coalesced {
    pub place: Place,
    pub lanes: Lanes,
    /// The size of each lane's access.
    pub size: usize,
    /// From one lane to the next: 0 or `size`.
    pub stride: usize,
}

impl Coalesced {
    #[inline]
    pub fn length(&self) -> usize {
        match self.stride {
            0 => self.size,
            stride => stride * self.lanes.count_ones() as usize,
        }
    }

    /// Each lane with its offset from the start.
    pub fn offsets(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let stride = self.stride;
        lanes::each(self.lanes)
            .zip(0..)
            .map(move |(lane, n)| (lane, n * stride))
    }
}

/// The end of a copy that is not its shared buffer.
#[derive(Clone)]
pub(crate) enum FarEnd {
    Global(u64),
    Shared { block: usize, offset: usize },
    Tensor(Rc<Descriptor>, [i32; MAX_RANK]),
}

/// A bulk or tensor copy, between a buffer in shared memory and its far end.
#[derive(Clone)]
pub(crate) struct Transfer {
    pub far: FarEnd,
    /// The shared buffer.
    pub block: usize,
    pub range: Range<usize>,
    pub reduction: Option<Reduction>,
}
