//! The driver's checks on `cuTensorMapEncodeTiled`, each naming the argument that breaks it.

use super::{DataType, Dimension, MAX_RANK, TensorMap};
use crate::gpu::GpuModel;
use crate::swizzle::Swizzle;
use crate::text::grouped;

/// The driver holds a box against an SM's shared memory, not against a block's share of it.
const MAX_BOX_BYTES: u64 = GpuModel::H100.shared_per_sm;

/// The arguments of one call, as given. A null array is `None`.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the fields are the driver's parameters")]
pub struct EncodeCall {
    pub data_type: u64,
    pub rank: u64,
    pub global_address: u64,
    pub global_dim: Option<[u64; MAX_RANK]>,
    pub global_strides: Option<[u64; MAX_RANK]>,
    pub box_dim: Option<[u64; MAX_RANK]>,
    pub element_strides: Option<[u64; MAX_RANK]>,
    pub interleave: u64,
    pub swizzle: u64,
    pub l2_promotion: u64,
    pub oob_fill: u64,
}

/// Why the driver refuses a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{argument} is {value}, but {rule}")]
pub struct BrokenRule {
    /// The parameter, by its name in the driver's documentation.
    pub argument: String,
    /// What was passed.
    pub value: String,
    /// What the driver asks for.
    pub rule: String,
}

fn broken(
    argument: impl Into<String>,
    value: impl ToString,
    rule: impl Into<String>,
) -> BrokenRule {
    BrokenRule {
        argument: argument.into(),
        value: value.to_string(),
        rule: rule.into(),
    }
}

fn within(argument: &str, value: u64, least: u64, most: u64) -> Result<u64, BrokenRule> {
    if (least..=most).contains(&value) {
        return Ok(value);
    }
    Err(broken(
        argument,
        grouped(value),
        format!("it must be from {least} to {}", grouped(most)),
    ))
}

fn one_of<T: Copy>(argument: &str, code: u64, choices: &[T]) -> Result<T, BrokenRule> {
    Ok(choices[within(argument, code, 0, choices.len() as u64 - 1)? as usize])
}

fn present<T>(argument: &str, array: Option<T>) -> Result<T, BrokenRule> {
    array.ok_or_else(|| {
        broken(
            argument,
            "null",
            "the driver needs an array there, even at rank 1",
        )
    })
}

impl EncodeCall {
    /// The map that an H100's driver makes of these arguments.
    pub fn encode(&self) -> Result<TensorMap, BrokenRule> {
        let data_type = one_of("tensorDataType", self.data_type, &DataType::ALL)?;
        let interleave = within("interleave", self.interleave, 0, 2)? as u32;
        let rank = within("tensorRank", self.rank, 1, MAX_RANK as u64)? as usize;
        if interleave != 0 && rank < 3 {
            return Err(broken(
                "tensorRank",
                rank,
                "an interleaved layout needs at least 3",
            ));
        }
        let mut map = TensorMap {
            data_type,
            address: 0,
            dimensions: Vec::new(),
            interleave,
            swizzle: one_of("swizzle", self.swizzle, &Swizzle::ALL)?,
            l2_promotion: within("l2Promotion", self.l2_promotion, 0, 3)? as u32,
            nan_fill: one_of("oobFill", self.oob_fill, &[false, true])?,
        };
        if map.nan_fill && !data_type.is_float() {
            return Err(broken(
                "oobFill",
                "the NaN fill",
                "that needs a floating-point tensorDataType",
            ));
        }
        map.set_address(self.global_address)?;
        map.dimensions = (0..rank)
            .map(|axis| self.dimension(&map, axis))
            .collect::<Result<_, _>>()?;
        check_box(&map)?;
        Ok(map)
    }

    fn dimension(&self, map: &TensorMap, axis: usize) -> Result<Dimension, BrokenRule> {
        let entry = |name: &str, array: Option<[u64; MAX_RANK]>, most| {
            within(
                &format!("{name}[{axis}]"),
                present(name, array)?[axis],
                1,
                most,
            )
        };
        let strides = present("globalStrides", self.global_strides)?;
        let stride = match axis.checked_sub(1) {
            None => map.data_type.bytes(),
            Some(index) => {
                let (stride, unit) = (strides[index], map.alignment());
                if !stride.is_multiple_of(unit) || stride >= 1 << 40 {
                    let rule =
                        format!("strides are in bytes, and must be multiples of {unit} below 2^40");
                    return Err(broken(
                        format!("globalStrides[{index}]"),
                        grouped(stride),
                        rule,
                    ));
                }
                stride
            }
        };
        Ok(Dimension {
            size: entry("globalDim", self.global_dim, 1 << 32)?,
            stride,
            box_size: entry("boxDim", self.box_dim, 256)? as u32,
            element_stride: entry("elementStrides", self.element_strides, 8)? as u32,
        })
    }
}

fn check_box(map: &TensorMap) -> Result<(), BrokenRule> {
    let inner = map
        .dimensions
        .first()
        .map_or(0, |dimension| u64::from(dimension.box_size));
    let inner_bytes = inner * map.data_type.bytes();
    let refuse = |rule: String| {
        Err(broken(
            "boxDim[0]",
            format!("{inner} ({inner_bytes} bytes)"),
            rule,
        ))
    };
    if !inner_bytes.is_multiple_of(16) {
        return refuse("a box's inner side must be a multiple of 16 bytes".into());
    }
    if let Some(span) = map
        .swizzle
        .span()
        .filter(|&span| map.interleave == 0 && inner_bytes > span)
    {
        return refuse(format!(
            "{} allows an inner side of at most {span} bytes",
            map.swizzle
        ));
    }
    // Here, unlike in a copy, the driver divides the inner side by its element stride too.
    let sides = map
        .dimensions
        .iter()
        .map(|side| u64::from(side.box_size.div_ceil(side.element_stride)));
    let bytes = sides.product::<u64>() * map.data_type.bytes();
    if bytes > MAX_BOX_BYTES {
        let rule = format!(
            "a box must fit in an SM's {} bytes of shared memory",
            grouped(MAX_BOX_BYTES)
        );
        return Err(broken(
            "boxDim",
            format!("a box of {} bytes", grouped(bytes)),
            rule,
        ));
    }
    Ok(())
}

impl TensorMap {
    fn alignment(&self) -> u64 {
        if self.interleave == 2 { 32 } else { 16 }
    }

    /// Points the map at `address`, as `cuTensorMapReplaceAddress` does.
    pub fn set_address(&mut self, address: u64) -> Result<(), BrokenRule> {
        let unit = self.alignment();
        if !address.is_multiple_of(unit) || address >= 1 << 57 {
            let rule = format!("it must be a device address aligned to {unit} bytes");
            return Err(broken("globalAddress", format!("{address:#x}"), rule));
        }
        self.address = address;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn tile() -> EncodeCall {
        EncodeCall {
            data_type: 9,
            rank: 2,
            global_address: 0x1000,
            global_dim: Some([128, 64, 0, 0, 0]),
            global_strides: Some([256, 0, 0, 0, 0]),
            box_dim: Some([128, 64, 0, 0, 0]),
            element_strides: Some([1; 5]),
            ..EncodeCall::default()
        }
    }

    #[test]
    fn a_refusal_names_the_argument() {
        assert_eq!(tile().encode().unwrap().box_bytes(), 16_384);
        let calls = [
            (
                "boxDim[1]",
                EncodeCall {
                    box_dim: Some([8, 512, 0, 0, 0]),
                    ..tile()
                },
            ),
            (
                "boxDim[0]",
                EncodeCall {
                    box_dim: Some([4, 1, 0, 0, 0]),
                    ..tile()
                },
            ),
            (
                "boxDim[0]",
                EncodeCall {
                    swizzle: 2,
                    ..tile()
                },
            ),
            (
                "boxDim",
                EncodeCall {
                    data_type: 7,
                    box_dim: Some([256; 5]),
                    ..tile()
                },
            ),
            (
                "globalStrides[0]",
                EncodeCall {
                    global_strides: Some([8; 5]),
                    ..tile()
                },
            ),
            (
                "globalStrides",
                EncodeCall {
                    rank: 1,
                    global_strides: None,
                    ..tile()
                },
            ),
            (
                "globalAddress",
                EncodeCall {
                    global_address: 0x1008,
                    ..tile()
                },
            ),
            ("globalDim[2]", EncodeCall { rank: 3, ..tile() }),
            ("tensorRank", EncodeCall { rank: 6, ..tile() }),
            (
                "oobFill",
                EncodeCall {
                    data_type: 1,
                    oob_fill: 1,
                    ..tile()
                },
            ),
        ];
        for (argument, call) in calls {
            assert_eq!(call.encode().unwrap_err().argument, argument);
        }
    }

    fn number() -> impl Strategy<Value = u64> {
        prop_oneof![4 => 1..3u64, 4 => (1..17u64).prop_map(|n| n * 16), 1 => any::<u64>()]
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Config::default() })]

        #[test]
        fn an_accepted_box_fits_an_sm(rank in 0..7u64, data_type in 0..14u64, sides in [number(), number(), number(), number(), number()]) {
            let call = EncodeCall { rank, data_type, box_dim: Some(sides), global_dim: Some(sides), ..tile() };
            if let Ok(map) = call.encode() {
                prop_assert!(map.box_bytes() <= MAX_BOX_BYTES && map.box_bytes().is_multiple_of(16));
            }
        }
    }
}
