//! Kernels that load, store or reduce one box, with a seeded map and seeded shared variables.

use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::tensor_map::{DataType, Dimension, TensorMap};
use warpgrade_reference::text::joined;

use crate::case::{BUFFER_BYTES, Case, Dice, SIGNATURE};

/// The most shared memory that a box may take.
const TILE_BYTES: u64 = 8192;

const REDUCES: [(&str, &[DataType]); 8] = {
    use DataType::*;
    [
        ("add", &[U32, S32, U64, F16, Bf16, F32, F32Ftz, F64]),
        ("min", &[U32, S32, U64, S64, F16, Bf16]),
        ("max", &[U32, S32, U64, S64, F16, Bf16]),
        ("inc", &[U32]),
        ("dec", &[U32]),
        ("and", &[U32, S32, U64]),
        ("or", &[U32, U64]),
        ("xor", &[U32, U64]),
    ]
};

const BULK_REDUCES: [&str; 10] = [
    "add.noftz.bf16",
    "add.noftz.f16",
    "add.f32",
    "add.f64",
    "add.u64",
    "min.s32",
    "max.bf16",
    "min.f16",
    "xor.b64",
    "inc.u32",
];

fn random_map(dice: &mut Dice, data_type: DataType, rank: usize) -> TensorMap {
    let element = data_type.bytes();
    let swizzle = dice.pick(&Swizzle::ALL);
    loop {
        let row_bytes = match swizzle.span() {
            Some(span) if !dice.one_in(4) => span,
            span => 16 * (1 + dice.below(span.unwrap_or(256) / 16)),
        };
        let mut dimensions = Vec::new();
        let mut stride = element;
        for axis in 0..rank {
            let box_size = if axis == 0 {
                row_bytes / element
            } else {
                1 + dice.below(24 / rank as u64)
            };
            let size = 1 + dice.below(2 * box_size + 2);
            dimensions.push(Dimension {
                size,
                stride,
                box_size: box_size as u32,
                element_stride: if axis > 0 && dice.one_in(6) {
                    2 + dice.below(2) as u32
                } else {
                    1
                },
            });
            stride = (stride * size).next_multiple_of(16) + 16 * dice.below(2);
        }
        let map = TensorMap {
            data_type,
            address: 16 * dice.below(16),
            dimensions,
            interleave: 0,
            swizzle,
            l2_promotion: 0,
            nan_fill: data_type.is_float() && dice.one_in(2),
        };
        let padded = map.box_bytes() / row_bytes * swizzle.span().unwrap_or(row_bytes);
        if map.address + stride <= BUFFER_BYTES as u64 && padded <= TILE_BYTES {
            return map;
        }
    }
}

/// A corner from which the box usually overhangs the tensor on some side.
fn random_corner(dice: &mut Dice, map: &TensorMap, may_be_negative: bool) -> String {
    let coordinates = map.dimensions.iter().enumerate().map(|(axis, dimension)| {
        let unit = if axis == 0 {
            16 / map.data_type.bytes() as i64
        } else {
            1
        };
        let coordinate = match dice.below(5) {
            0 if may_be_negative => -1 - dice.below(u64::from(dimension.box_size) / 2 + 1) as i64,
            0..3 => 0,
            _ => dice.below(dimension.size) as i64,
        };
        coordinate.div_euclid(unit) * unit
    });
    joined(coordinates, ", ")
}

/// Wraps a copy in a kernel that fills the tile first, and reports every shared address.
fn kernel(
    dice: &mut Dice,
    name: String,
    map: Option<TensorMap>,
    copy: &str,
    dumps_tile: bool,
) -> Case {
    let is_dynamic = dice.one_in(3);
    let size = TILE_BYTES + 1024;
    let mut declarations = [
        format!("__shared__ uint64_t {name}_bar;"),
        format!(
            "__shared__ alignas({}) char {name}_a[{}];",
            1 << dice.below(8),
            1 + dice.below(300)
        ),
        format!(
            "__shared__ alignas({}) char {name}_b[{}];",
            1 << dice.below(5),
            1 + dice.below(40)
        ),
        match is_dynamic {
            true => format!("extern __shared__ __align__(128) uint8_t {name}_room[];"),
            false => format!(
                "__shared__ alignas({}) uint8_t {name}_room[{size}];",
                128 << dice.below(4)
            ),
        },
    ];
    declarations.sort_by_cached_key(|_| dice.next());
    let (outside, inside) = declarations.split_at(dice.below(3) as usize);
    let (outside, inside, shift) = (outside.join("\n"), inside.join("\n"), 128 * dice.below(8));
    let dump = match dumps_tile {
        true => format!(
            "wait(bar, 0);
             for (int i = threadIdx.x; i < {TILE_BYTES}; i += blockDim.x) out[i] = tile[i];
             uint32_t *places = (uint32_t *)(out + {TILE_BYTES});
             places[0] = shared(bar), places[1] = shared(tile), places[2] = shared({name}_a), places[3] = shared({name}_b);"
        ),
        false => format!("PTX(\"// %0 %1\", \"r\"(shared({name}_a)), \"r\"(shared({name}_b)));"),
    };
    let source = format!(
        "{outside}
         KERNEL {name}{SIGNATURE} {{
             {inside}
             uint64_t *bar = &{name}_bar;
             uint8_t *tile = {name}_room + {shift};
             for (int i = threadIdx.x; i < {TILE_BYTES}; i += blockDim.x) tile[i] = in[{TILE_BYTES} + i];
             if (threadIdx.x == 0) init(bar, 1);
             proxy_fence();
             __syncthreads();
             if (threadIdx.x == 0) {{ {copy} }}
             {dump}
         }}\n"
    );
    let case = Case::new(name, source, 1, 1 + dice.below(160) as u32);
    Case {
        dynamic_shared: if is_dynamic { size as u32 } else { 0 },
        map: map.unwrap_or(case.map),
        ..case
    }
}

fn load(number: usize) -> Case {
    let name = format!("load_{number}");
    let dice = &mut Dice::named(&name);
    let rank = 1 + number % 5;
    let map = random_map(dice, DataType::ALL[number % 13], rank);
    let (bytes, corner) = (map.box_bytes(), random_corner(dice, &map, true));
    let copy = format!(
        "expect(bar, {bytes});
         PTX(\"cp.async.bulk.tensor.{rank}d.shared::cluster.global.tile.mbarrier::complete_tx::bytes [%0], [%1, {{{corner}}}], [%2];\",
             \"r\"(shared(tile)), \"l\"(&from), \"r\"(shared(bar)));"
    );
    kernel(dice, name, Some(map), &copy, true)
}

fn store(number: usize, operation: Option<&str>, data_type: DataType) -> Case {
    let name = format!(
        "{}_{number}",
        operation.map_or("store".to_owned(), |op| format!("reduce_{op}"))
    );
    let dice = &mut Dice::named(&name);
    let rank = 1 + number % 5;
    let map = random_map(dice, data_type, rank);
    let corner = random_corner(dice, &map, false);
    let opcode = match operation {
        Some(operation) => {
            format!("cp.reduce.async.bulk.tensor.{rank}d.global.shared::cta.{operation}")
        }
        None => format!("cp.async.bulk.tensor.{rank}d.global.shared::cta"),
    };
    let copy = format!(
        "PTX(\"{opcode}.tile.bulk_group [%0, {{{corner}}}], [%1];\", \"l\"(&to), \"r\"(shared(tile)));
         commit(), drain<0>();"
    );
    kernel(dice, name, Some(map), &copy, false)
}

/// A whole tile, so that rare pairs of values turn up.
fn dense_reduce(number: usize, data_type: DataType) -> Case {
    let name = format!("dense_add_{number}");
    let dice = &mut Dice::named(&name);
    let mut map = Case::new(String::new(), String::new(), 1, 1).map;
    let row = 256 / data_type.bytes();
    map.data_type = data_type;
    (map.dimensions[0].size, map.dimensions[0].box_size) = (row, row as u32);
    (map.dimensions[0].stride, map.dimensions[1].box_size) = (data_type.bytes(), 32);
    let copy = "PTX(\"cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {0, 0}], [%1];\", \"l\"(&to), \"r\"(shared(tile)));
                commit(), drain<0>();";
    kernel(dice, name, Some(map), copy, false)
}

fn bulk_reduce(number: usize, operation: &str) -> Case {
    let name = format!("bulk_{number}");
    let dice = &mut Dice::named(&name);
    let (bytes, from, to) = (
        4096 + 16 * dice.below(200),
        16 * dice.below(99),
        16 * dice.below(99),
    );
    let copy = format!(
        "expect(bar, {bytes});
         PTX(\"cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], {bytes}, [%2];\",
             \"r\"(shared(tile + 16)), \"l\"(in + {from}), \"r\"(shared(bar)));
         wait(bar, 0);
         PTX(\"cp.reduce.async.bulk.global.shared::cta.bulk_group.{operation} [%0], [%1], {bytes};\",
             \"l\"(out + {to}), \"r\"(shared(tile + 32)));
         commit(), drain<0>();"
    );
    kernel(dice, name, None, &copy, false)
}

pub fn cases() -> Vec<Case> {
    let loads = (0..104).map(load);
    let stores = (0..52).map(|number| store(number, None, DataType::ALL[number % 13]));
    let pairs = REDUCES
        .iter()
        .flat_map(|&(operation, types)| types.iter().map(move |&t| (operation, t)));
    let reduces = pairs
        .enumerate()
        .map(|(number, (operation, t))| store(number, Some(operation), t));
    let dense = REDUCES[0]
        .1
        .iter()
        .enumerate()
        .map(|(number, &t)| dense_reduce(number, t));
    let bulk = BULK_REDUCES
        .iter()
        .enumerate()
        .map(|(number, operation)| bulk_reduce(number, operation));
    loads
        .chain(stores)
        .chain(reduces)
        .chain(dense)
        .chain(bulk)
        .collect()
}
