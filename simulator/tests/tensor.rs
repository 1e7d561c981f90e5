//! Tensor loads, stores and reduces, against a model that moves one element at a time.
#![expect(clippy::unwrap_used, reason = "all of this is a test")]

mod support;

use half::bf16;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::{DESTINATION, SOURCE};
use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::tensor_map::{DataType, Dimension, TensorMap};
use warpgrade_reference::text::joined;
use warpgrade_simulator::{Contents, Device, Launch, Outcome, encode_tensor_map};

const TENSOR_BYTES: usize = 1 << 20;
const TILE_BYTES: usize = 1 << 15;

#[derive(Clone, Debug)]
struct Copy {
    map: TensorMap,
    corner: Vec<i64>,
    /// The tile's offset in dynamic shared memory, which starts at 1,024 plus the barrier's 128.
    shift: u64,
}

prop_compose! {
    /// A box whose rows fill the swizzle's span, in a tensor whose rows are whole 16-byte chunks.
    fn copies(types: &'static [DataType], lowest: i64)(
        data_type in prop::sample::select(types),
        swizzle in prop::sample::select(&Swizzle::ALL[..]),
        (box_chunks, row_chunks, first_chunk) in (1..9u64, 1..9u64, lowest..4),
        outer in prop::collection::vec((1..6u64, 1..5u32, 1..3u32, lowest..3), 0..5),
        shift in 0..8u64,
    ) -> Copy {
        let per_chunk = 16 / data_type.bytes();
        let mut dimensions = vec![Dimension {
            size: row_chunks * per_chunk,
            stride: data_type.bytes(),
            box_size: (swizzle.span().map_or(box_chunks, |span| span / 16) * per_chunk) as u32,
            element_stride: 1,
        }];
        let mut corner = vec![first_chunk * per_chunk as i64];
        for (size, box_size, element_stride, start) in outer {
            let stride = dimensions.last().map(|inner| inner.size * inner.stride + 16).unwrap();
            dimensions.push(Dimension { size, stride, box_size, element_stride });
            corner.push(start);
        }
        let map = TensorMap { data_type, address: SOURCE, dimensions, interleave: 0, swizzle, l2_promotion: 0, nan_fill: false };
        Copy { map, corner, shift: 128 * shift }
    }
}

fn random_bytes(offset: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    support::input()(offset, &mut bytes);
    bytes
}

impl Copy {
    /// For each byte of the box: its place in the tile, and in the tensor if it lies inside.
    fn places(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let (element, start) = (self.map.data_type.bytes(), 1152 + self.shift);
        (0..self.map.box_bytes()).map(move |byte| {
            let (mut rest, mut offset) = (byte / element, Some(byte % element));
            for (dimension, corner) in self.map.dimensions.iter().zip(&self.corner) {
                let steps = u64::from(dimension.box_size.div_ceil(dimension.element_stride));
                let index = corner + (rest % steps) as i64 * i64::from(dimension.element_stride);
                rest /= steps;
                let index = u64::try_from(index)
                    .ok()
                    .filter(|&index| index < dimension.size);
                offset = offset
                    .zip(index)
                    .map(|(offset, index)| offset + index * dimension.stride);
            }
            (
                (self.map.swizzle.apply(start + byte) - start) as usize,
                offset.map(|offset| offset as usize),
            )
        })
    }

    /// Fills the tile, runs one instruction, and returns the tile and the tensor.
    fn run(&self, instruction: &str, barrier_bytes: u64) -> (Vec<u8>, Vec<u8>) {
        let instruction = instruction
            .replace("RANK", &format!("{}d", self.corner.len()))
            .replace("BOX", &format!("[m, {{{}}}]", joined(&self.corner, ", ")));
        let program = support::load(&format!(
            ".extern .shared .align 128 .b8 room[];
             .entry k(.param .align 64 .b8 map[128]) {{
                 .shared .u64 bar; .reg .b64 m; .reg .b32 tile; .reg .pred p;
                 cvta.param.u64 m, map; mov.u32 tile, room+{shift};
                 mbarrier.init.shared.b64 [bar], 1;
                 mbarrier.arrive.expect_tx.shared.b64 _, [bar], {TILE_BYTES};
                 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [{DESTINATION}], {TILE_BYTES}, [bar];
             A:  mbarrier.try_wait.parity.shared.b64 p, [bar], 0; @!p bra A;
                 mbarrier.arrive.expect_tx.shared.b64 _, [bar], {barrier_bytes};
                 {instruction};
             B:  mbarrier.try_wait.parity.shared.b64 p, [bar], 1; @!p bra B;
                 cp.async.bulk.global.shared::cta.bulk_group [{DESTINATION}], [tile], {TILE_BYTES};
                 cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
             }}",
            shift = self.shift,
        ));
        let mut device = Device::new(&program).unwrap();
        let (mut tile, mut tensor) = initial_bytes();
        for (address, bytes) in [(DESTINATION, &tile), (SOURCE, &tensor)] {
            device
                .memory_mut()
                .map(address, bytes.len() as u64, Contents::Plain)
                .unwrap();
            device.memory_mut().write(address, bytes).unwrap();
        }
        let map = encode_tensor_map(&self.map);
        let launch = Launch {
            dynamic_shared_bytes: TILE_BYTES as u32 + 1024,
            ..Launch::new("k", [1; 3], [1; 3], &map)
        };
        let report = device.launch(&launch).unwrap();
        assert_eq!(
            (report.outcome, report.hazards),
            (Outcome::Finished, vec![])
        );
        device.memory().read(DESTINATION, &mut tile).unwrap();
        device.memory().read(SOURCE, &mut tensor).unwrap();
        (tile, tensor)
    }
}

fn initial_bytes() -> (Vec<u8>, Vec<u8>) {
    (
        random_bytes(1 << 30, TILE_BYTES),
        random_bytes(0, TENSOR_BYTES),
    )
}

const TYPES: &[DataType] = &[DataType::U8, DataType::Bf16, DataType::F32, DataType::S64];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::with_cases(150)
    })]

    #[test]
    fn a_load_swizzles_by_address_and_fills_what_overhangs(copy in copies(TYPES, -2)) {
        let (mut tile, tensor) = initial_bytes();
        for (in_tile, in_tensor) in copy.places() {
            tile[in_tile] = in_tensor.map_or(0, |offset| tensor[offset]);
        }
        let load = "cp.async.bulk.tensor.RANK.shared::cluster.global.mbarrier::complete_tx::bytes [tile], BOX, [bar]";
        prop_assert!(copy.run(load, copy.map.box_bytes()) == (tile, tensor));
    }

    #[test]
    fn a_store_unswizzles_and_clips(copy in copies(TYPES, 0)) {
        let (tile, mut tensor) = initial_bytes();
        for (in_tile, in_tensor) in copy.places() {
            in_tensor.into_iter().for_each(|offset| tensor[offset] = tile[in_tile]);
        }
        let store = "cp.async.bulk.tensor.bulk_group.tile.global.shared::cta.RANK BOX, [tile]";
        prop_assert!(copy.run(store, 0) == (tile, tensor));
    }

    #[test]
    fn a_bf16_reduce_adds_in_single_precision_and_rounds_to_even(copy in copies(&[DataType::Bf16], 0)) {
        let (tile, mut tensor) = initial_bytes();
        let value = |bytes: &[u8], at: usize| bf16::from_le_bytes([bytes[at], bytes[at + 1]]).to_f32();
        for (in_tile, in_tensor) in copy.places().step_by(2) {
            if let Some(offset) = in_tensor {
                let sum = bf16::from_f32(value(&tensor, offset) + value(&tile, in_tile));
                tensor[offset..offset + 2].copy_from_slice(&sum.to_le_bytes());
            }
        }
        let reduce = "cp.reduce.async.bulk.tensor.RANK.global.shared::cta.add.tile.bulk_group BOX, [tile]";
        prop_assert!(copy.run(reduce, 0) == (tile, tensor));
    }
}
