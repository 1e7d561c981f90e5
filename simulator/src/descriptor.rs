//! The simulator's own encoding of a tensor map, and the rows of a box.
//!
//! | Bytes | Hold |
//! |---|---|
//! | 0..8 | the global address, where the card has it too |
//! | 8..11 | a mark |
//! | 11..16 | rank, type, swizzle, interleave, NaN fill |
//! | 16 each | a dimension: stride (8), size - 1 (4), box (2), element stride (2) |
//! | 96 | L2 promotion |

use std::ops::Range;
use std::rc::Rc;

use warpgrade_reference::swizzle::{CHUNK_BYTES, Swizzle};
use warpgrade_reference::tensor_map::{DataType, Dimension, ENCODED_BYTES, MAX_RANK, TensorMap};

use crate::numeric::{from_bytes, to_bytes};

const MARK: [u8; 3] = *b"TMA";
const PROMOTION_AT: usize = 16 + 16 * MAX_RANK;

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
    bytes[PROMOTION_AT] = map.l2_promotion as u8;
    bytes
}

/// A decoded map, with the sizes that each copy needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Descriptor {
    pub address: u64,
    pub rank: usize,
    pub data_type: DataType,
    pub swizzle: Swizzle,
    pub is_interleaved: bool,
    pub nan_fill: bool,
    /// The cache fetches the whole aligned piece of this size around what a load misses, or 0.
    pub promotion_bytes: u32,
    pub row_bytes: usize,
    /// From one row to the next in shared memory. A swizzled row takes up the swizzle's whole span.
    pub row_pitch: usize,
    pub row_count: usize,
    /// Those beyond the rank have one element.
    dimensions: [Dimension; MAX_RANK],
    /// How many elements the box takes along each dimension.
    steps: [u32; MAX_RANK],
}

/// The parts inside the tensor of some consecutive rows of a box.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    /// Where the first starts in the unswizzled box, and in global memory.
    offset: usize,
    address: u64,
    /// From one to the next, in each of the two.
    pitch: usize,
    stride: u64,
    length: usize,
    count: usize,
}

impl Rows {
    /// The same bytes as one row, if the rows follow each other both in the box and in memory.
    pub fn joined(mut self) -> Self {
        if self.length == self.pitch && self.stride == self.pitch as u64 {
            (self.length, self.count) = (self.length * self.count, 1);
        }
        self
    }

    /// The global address of the only row, if there is just one.
    pub fn only_address(self) -> Option<u64> {
        (self.count == 1).then_some(self.address)
    }

    pub fn bytes(self) -> usize {
        self.length * self.count
    }

    /// Each row's range in the unswizzled box, and its global address.
    pub fn each(self) -> impl Iterator<Item = (Range<usize>, u64)> {
        (0..self.count).map(move |row| {
            let (start, skipped) = (
                self.offset + row * self.pitch,
                self.stride.wrapping_mul(row as u64),
            );
            (
                start..start + self.length,
                self.address.wrapping_add(skipped),
            )
        })
    }
}

/// The maps that a cluster's copies have used lately, so that each is decoded once.
#[derive(Default)]
pub(crate) struct Descriptors(Vec<([u8; ENCODED_BYTES], Rc<Descriptor>)>);

impl Descriptors {
    /// More than most kernels have, and few enough to search.
    const MOST: usize = 8;

    /// `None` unless the bytes are a map that the driver could have made.
    #[inline]
    pub fn decode(&mut self, bytes: &[u8; ENCODED_BYTES]) -> Option<Rc<Descriptor>> {
        // The address alone tells most maps apart.
        let is_same = |known: &[u8; ENCODED_BYTES]| known[..8] == bytes[..8] && known == bytes;
        if let Some((_, known)) = self.0.iter().find(|(known, _)| is_same(known)) {
            return Some(Rc::clone(known));
        }
        let descriptor = Rc::new(Descriptor::decode(bytes)?);
        self.0.truncate(Self::MOST - 1);
        self.0.push((*bytes, Rc::clone(&descriptor)));
        Some(descriptor)
    }
}

impl Descriptor {
    #[inline(never)]
    fn decode(bytes: &[u8; ENCODED_BYTES]) -> Option<Self> {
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
        let data_type = *DataType::ALL.get(usize::from(bytes[12]))?;
        let swizzle = *Swizzle::ALL.get(usize::from(bytes[13]))?;
        let is_interleaved = bytes[14] != 0;
        let row_bytes = dimensions[0].box_size as usize * data_type.bytes() as usize;
        let span = swizzle.span().map_or(row_bytes, |span| span as usize);
        let sides_fit = dimensions.iter().all(|d| (1..=256).contains(&d.box_size));
        let rows_fit =
            is_interleaved || (row_bytes.is_multiple_of(CHUNK_BYTES) && row_bytes <= span);
        let steps = dimensions.map(|d| d.box_size.div_ceil(d.element_stride));
        (bytes[8..11] == MARK && sides_fit && rows_fit).then(|| Self {
            address: from_bytes(&bytes[..8]),
            rank,
            data_type,
            swizzle,
            is_interleaved,
            nan_fill: bytes[15] != 0,
            promotion_bytes: [0, 64, 128, 256][usize::from(bytes[PROMOTION_AT] & 3)],
            row_bytes,
            row_pitch: row_bytes.max(span),
            row_count: steps[1..].iter().map(|&steps| steps as usize).product(),
            dimensions,
            steps,
        })
    }

    pub fn dimensions(&self) -> &[Dimension] {
        &self.dimensions[..self.rank]
    }

    /// The bytes that a load reports to its barrier: the whole box, filled elements included.
    pub fn box_bytes(&self) -> u64 {
        (self.row_count * self.row_bytes) as u64
    }

    /// From the tensor's first byte to past its last.
    pub fn span(&self) -> u64 {
        let [across, outer @ ..] = &self.dimensions;
        let reaches = outer.iter().map(|it| it.stride.saturating_mul(it.size - 1));
        reaches.fold(across.size * self.data_type.bytes(), u64::saturating_add)
    }

    /// The steps along one dimension that a box from `start` takes inside the tensor.
    #[inline]
    fn steps_inside(&self, axis: usize, start: i32) -> Range<usize> {
        let (dimension, steps) = (&self.dimensions[axis], self.steps[axis] as usize);
        let before = |bound: i64| match bound - i64::from(start) {
            ..=0 => 0,
            gap if gap >= dimension.box_size.into() => steps,
            gap => (gap as u32).div_ceil(dimension.element_stride) as usize,
        };
        before(0)..before(dimension.size as i64)
    }

    /// The rows of a plain box of one or two dimensions that lies wholly inside the tensor, as
    /// most do. They cover the buffer, so nothing has to be clipped or filled.
    #[inline(always)]
    pub fn whole_box(&self, corner: &[i32; MAX_RANK]) -> Option<Rows> {
        let [across, down, ..] = &self.dimensions;
        let (x, y) = (
            u64::try_from(corner[0]).ok()?,
            u64::try_from(corner[1]).ok()?,
        );
        let is_plain =
            self.rank <= 2 && down.element_stride == 1 && self.row_pitch == self.row_bytes;
        let is_inside = x + u64::from(across.box_size) <= across.size
            && y + u64::from(down.box_size) <= down.size;
        if !is_plain || !is_inside {
            return None;
        }
        Some(Rows {
            offset: 0,
            address: (self.address.wrapping_add(x * self.data_type.bytes()))
                .wrapping_add(down.stride.wrapping_mul(y)),
            pitch: self.row_pitch,
            stride: down.stride,
            length: self.row_bytes,
            count: self.row_count,
        })
    }

    /// The rows that the box at `corner` has inside the tensor, in each plane of its first two
    /// dimensions. The tensor's rows count as a multiple of `granule` bytes.
    #[inline(always)]
    pub fn planes(&self, corner: [i32; MAX_RANK], granule: u64) -> impl Iterator<Item = Rows> {
        let element = self.data_type.bytes();
        let start = i64::from(corner[0]) * element as i64;
        let tensor_row = (self.dimensions[0].size * element).next_multiple_of(granule) as i64;
        let clip = |bytes: i64| bytes.max(0).min(self.row_bytes as i64) as usize;
        let (bytes, rows) = (
            clip(-start)..clip(tensor_row - start),
            self.steps_inside(1, corner[1]),
        );
        let distance = move |axis: usize, step: usize| {
            let dimension = &self.dimensions[axis];
            let index = i64::from(corner[axis]) + step as i64 * i64::from(dimension.element_stride);
            dimension.stride.wrapping_mul(index as u64)
        };
        let first = Rows {
            offset: rows.start * self.row_pitch + bytes.start,
            address: (self.address.wrapping_add_signed(start.max(0)))
                .wrapping_add(distance(1, rows.start)),
            pitch: self.row_pitch,
            stride: distance(1, 1).wrapping_sub(distance(1, 0)),
            length: bytes.len(),
            count: rows.len(),
        };
        let planes = match bytes.is_empty() || rows.is_empty() {
            true => 0,
            false => self.steps[2..]
                .iter()
                .map(|&steps| steps as usize)
                .product(),
        };
        (0..planes).filter_map(move |plane| {
            let (mut rows, mut rest) = (first, plane);
            rows.offset += plane * self.steps[1] as usize * self.row_pitch;
            for (axis, &start) in corner.iter().enumerate().take(self.rank).skip(2) {
                let steps = self.steps[axis] as usize;
                if !self.steps_inside(axis, start).contains(&(rest % steps)) {
                    return None;
                }
                rows.address = rows.address.wrapping_add(distance(axis, rest % steps));
                rest /= steps;
            }
            Some(rows)
        })
    }
}
