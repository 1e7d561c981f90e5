//! Tiled tensor maps, and the rules by which `cuTensorMapEncodeTiled` accepts or refuses one.

mod rules;

use serde::{Deserialize, Serialize};

pub use self::rules::{BrokenRule, EncodeCall};
use crate::swizzle::Swizzle;

/// The size of a `CUtensorMap`.
pub const ENCODED_BYTES: usize = 128;

/// The most dimensions that a map can have.
pub const MAX_RANK: usize = 5;

/// A map's element type. The discriminants are the driver's `CUtensorMapDataType` codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the variants are PTX's type names")]
pub enum DataType {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F64,
    Bf16,
    F32Ftz,
    Tf32,
    Tf32Ftz,
}

impl DataType {
    /// Every type, in the order of the driver's codes.
    pub const ALL: [Self; 13] = {
        use DataType::*;
        [
            U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Ftz, Tf32, Tf32Ftz,
        ]
    };

    /// The size of one element.
    pub fn bytes(self) -> u64 {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::S32 | Self::F32 | Self::F32Ftz | Self::Tf32 | Self::Tf32Ftz => 4,
            Self::U64 | Self::S64 | Self::F64 => 8,
        }
    }

    /// Whether the type has a NaN to fill with.
    pub fn is_float(self) -> bool {
        !matches!(
            self,
            Self::U8 | Self::U16 | Self::U32 | Self::S32 | Self::U64 | Self::S64
        )
    }
}

/// One dimension of a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dimension {
    /// The tensor's extent, in elements.
    pub size: u64,
    /// Bytes from one index to the next. For dimension 0 this is the element size.
    pub stride: u64,
    /// The box's extent, in elements.
    pub box_size: u32,
    /// The box takes every n-th element.
    pub element_stride: u32,
}

/// A map that the driver accepts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TensorMap {
    /// The element type.
    pub data_type: DataType,
    /// The device address of the first element.
    pub address: u64,
    /// One to five dimensions, the contiguous one first.
    pub dimensions: Vec<Dimension>,
    /// The driver's `CUtensorMapInterleave` code; 0 is none.
    pub interleave: u32,
    /// How a tile is laid out in shared memory.
    pub swizzle: Swizzle,
    /// The driver's `CUtensorMapL2promotion` code, which affects speed alone.
    pub l2_promotion: u32,
    /// Whether a load fills out-of-range elements with NaN instead of zero.
    pub nan_fill: bool,
}

impl TensorMap {
    /// The size of a whole box.
    pub fn box_bytes(&self) -> u64 {
        let sides = self.dimensions.iter().enumerate().map(|(axis, dimension)| {
            let step = if axis == 0 {
                1
            } else {
                dimension.element_stride.max(1)
            };
            u64::from(dimension.box_size.div_ceil(step))
        });
        sides.fold(self.data_type.bytes(), u64::saturating_mul)
    }
}
