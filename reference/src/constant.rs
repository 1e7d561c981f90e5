//! The constants that come closest to an array. If none of them passes for it, hardly any would.

use crate::item::{Field, Item};

/// The most elements that a median is taken of.
const MOST_SORTED: usize = 4096;

/// For the array in `bytes`, one item each: its mean, which has the least RMSE; the middle of its
/// range, which has the least greatest error; and its median, which is right most often if any
/// constant is right half of the time. An empty array has none.
pub fn nearest(item: &Item, bytes: &[u8]) -> Vec<Vec<u8>> {
    if bytes.len() < item.bytes() {
        return Vec::new();
    }
    let mut constants = vec![Vec::new(); 3];
    for field in item.fields() {
        for (constant, bits) in constants.iter_mut().zip(of_field(item, field, bytes)) {
            constant.resize(field.offset, 0);
            field.scalar.push(bits, constant);
        }
    }
    for constant in &mut constants {
        constant.resize(item.bytes(), 0);
    }
    constants
}

fn of_field(item: &Item, field: &Field, bytes: &[u8]) -> [u64; 3] {
    let all = bytes.chunks_exact(item.bytes()).map(|it| field.bits(it));
    let value = |bits| field.scalar.value(bits);
    let (mut sum, mut count, mut least, mut most) = (0.0, 0.0, f64::MAX, f64::MIN);
    for number in all.clone().map(value).filter(|number| number.is_finite()) {
        (sum, count) = (sum + number, count + 1.0);
        (least, most) = (least.min(number), most.max(number));
    }
    // An odd step meets every column of rows whose length is a power of two.
    let step = (all.len() / MOST_SORTED) | 1;
    let mut sample: Vec<_> = all.step_by(step).collect();
    sample.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
    [
        field.scalar.nearest(sum / f64::max(count, 1.0)),
        field.scalar.nearest(least.midpoint(most)),
        sample[sample.len() / 2],
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::item::Scalar;

    #[test]
    fn each_field_has_its_own_mean_middle_and_median() {
        let item = Item::of([("tag".into(), Scalar::I8), ("x".into(), Scalar::F32)]);
        let rows = [(-9i8, 1.0f32), (1, 1.0), (2, 10.0)];
        let bytes = rows.map(|(tag, x)| [[tag as u8, 0, 0, 0], x.to_le_bytes()].concat());
        let constants = nearest(&item, &bytes.concat());
        assert_eq!(
            Vec::from_iter(constants.iter().map(|it| item.show(it))),
            [
                "{tag = -2, x = 4.0}",
                "{tag = -4, x = 5.5}",
                "{tag = 1, x = 1.0}"
            ]
        );
        assert!(nearest(&item, &[]).is_empty());
    }
}
