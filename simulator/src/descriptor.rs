//! The simulator's own encoding of a tensor map, and the rows of a box.
//!
//! | Bytes | Hold |
//! |---|---|
//! | 0..8 | the global address, where the card has it too |
//! | 8..11 | a mark |
//! | 11..16 | rank, type, swizzle, interleave, NaN fill |
//! | 16 each | a dimension: stride (8), size - 1 (4), box (2), element stride (2) |

use std::ops::Range;

use warpgrade_reference::swizzle::{CHUNK_BYTES, Swizzle};
use warpgrade_reference::tensor_map::{DataType, Dimension, ENCODED_BYTES, MAX_RANK, TensorMap};

use crate::numeric::{from_bytes, to_bytes};

const MARK: [u8; 3] = *b"TMA";

/// The bytes that stand for a map in the simulator. They refer to nothing else, so a kernel may
/// copy them like a real `CUtensorMap`.
pub fn encode_tensor_map(map: &TensorMap) -> [u8; ENCODED_BYTES] {
    let mut bytes = [0; ENCODED_BYTES];
    to_bytes(map.address, &mut bytes[..8]);
    bytes[8..11].copy_from_slice(&MARK);
    bytes[11..16].copy_from_slice(&[
        map.dimensions.len().min(MAX_RANK + 1) as u8,
        map.data_type as u8,
        map.swizzle as u8,
        u8::from(map.interleave != 0),
        u8::from(map.nan_fill),
    ]);
    for (dimension, field) in map.dimensions.iter().zip(bytes[16..].chunks_mut(16)) {
        to_bytes(dimension.stride, &mut field[..8]);
        to_bytes(dimension.size.wrapping_sub(1), &mut field[8..12]);
        to_bytes(dimension.box_size.into(), &mut field[12..14]);
        to_bytes(dimension.element_stride.into(), &mut field[14..]);
    }
    bytes
}

/// A decoded map. Unlike [`TensorMap`] it needs no allocation, which matters once for each copy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor {
    pub address: u64,
    pub rank: usize,
    pub data_type: DataType,
    pub swizzle: Swizzle,
    pub is_interleaved: bool,
    pub nan_fill: bool,
    /// Those beyond the rank have one element.
    dimensions: [Dimension; MAX_RANK],
}

/// One row of a box, along dimension 0.
pub(crate) struct Row {
    /// Where the row starts in shared memory, from the start of the box and before swizzling.
    pub offset: usize,
    /// The bytes of the row that lie inside the tensor; perhaps none.
    pub inside: Range<usize>,
    /// The global address of the first of them.
    pub address: u64,
}

impl Descriptor {
    /// `None` unless the bytes are a map that the driver could have made.
    pub fn decode(bytes: &[u8; ENCODED_BYTES]) -> Option<Self> {
        let rank = usize::from(bytes[11]);
        let mut dimensions = [Dimension {
            size: 1,
            stride: 0,
            box_size: 1,
            element_stride: 1,
        }; MAX_RANK];
        let used = dimensions.get_mut(..rank)?;
        for (dimension, field) in used.iter_mut().zip(bytes[16..].chunks(16)) {
            *dimension = Dimension {
                stride: from_bytes(&field[..8]),
                size: from_bytes(&field[8..12]) + 1,
                box_size: from_bytes(&field[12..14]) as u32,
                element_stride: (from_bytes(&field[14..]) as u32).max(1),
            };
        }
        let descriptor = Self {
            address: from_bytes(&bytes[..8]),
            rank,
            data_type: *DataType::ALL.get(usize::from(bytes[12]))?,
            swizzle: *Swizzle::ALL.get(usize::from(bytes[13]))?,
            is_interleaved: bytes[14] != 0,
            nan_fill: bytes[15] != 0,
            dimensions,
        };
        let sides_fit = dimensions.iter().all(|d| (1..=256).contains(&d.box_size));
        let row = descriptor.row_bytes();
        let fits_swizzle = descriptor
            .swizzle
            .span()
            .is_none_or(|span| row as u64 <= span);
        let rows_fit =
            descriptor.is_interleaved || (row.is_multiple_of(CHUNK_BYTES) && fits_swizzle);
        (bytes[8..11] == MARK && sides_fit && rows_fit).then_some(descriptor)
    }

    pub fn row_bytes(&self) -> usize {
        self.dimensions[0].box_size as usize * self.data_type.bytes() as usize
    }

    /// From one row to the next in shared memory. A swizzled row takes up the swizzle's whole span.
    pub fn row_pitch(&self) -> usize {
        let span = self.swizzle.span().unwrap_or(0) as usize;
        self.row_bytes().max(span)
    }

    fn steps(&self, axis: usize) -> u32 {
        let dimension = &self.dimensions[axis];
        dimension.box_size.div_ceil(dimension.element_stride)
    }

    pub fn row_count(&self) -> usize {
        (1..self.rank)
            .map(|axis| self.steps(axis) as usize)
            .product()
    }

    /// The bytes that a load reports to its barrier: the whole box, filled elements included.
    pub fn box_bytes(&self) -> u64 {
        (self.row_count() * self.row_bytes()) as u64
    }

    /// The rows of the box at `corner`. The tensor's rows count as a multiple of `granule` bytes.
    pub fn rows(&self, corner: [i32; MAX_RANK], granule: u64) -> impl Iterator<Item = Row> {
        let element = self.data_type.bytes();
        let start = i64::from(corner[0]) * element as i64;
        let tensor_row = (self.dimensions[0].size * element).next_multiple_of(granule) as i64;
        let clip = |bytes: i64| bytes.clamp(0, self.row_bytes() as i64) as usize;
        let inside = clip(-start)..clip(tensor_row - start);
        let first = self.address.wrapping_add_signed(start.max(0));
        let steps: [u32; MAX_RANK] = std::array::from_fn(|axis| self.steps(axis));
        let pitch = self.row_pitch();
        let mut position = [0; MAX_RANK];
        (0..self.row_count()).map(move |number| {
            let mut row = Row {
                offset: number * pitch,
                inside: inside.clone(),
                address: first,
            };
            let mut carry = true;
            for axis in 1..self.rank {
                let dimension = &self.dimensions[axis];
                let index =
                    i64::from(corner[axis]) + i64::from(position[axis] * dimension.element_stride);
                if !(0..dimension.size as i64).contains(&index) {
                    row.inside = 0..0;
                }
                row.address = row
                    .address
                    .wrapping_add(dimension.stride.wrapping_mul(index as u64));
                position[axis] += u32::from(carry);
                carry = position[axis] == steps[axis];
                if carry {
                    position[axis] = 0;
                }
            }
            row
        })
    }
}
