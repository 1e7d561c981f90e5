use proptest::prelude::*;
use warpgrade_reference::swizzle::Swizzle;

use super::*;
use crate::strings::tests::seeded;

/// The extents of the tensor and the box, and the first, second and last coordinates.
type Dimension = (u64, u32, [i32; 3]);

const ONE_BOX_WIDE: Dimension = (256, 256, [0, 0, 0]);

fn said(dimensions: &[Dimension]) -> Option<String> {
    let reach = |&(size, side, [first, second, last]): &Dimension| Reach {
        size,
        side,
        first,
        last,
        step: u32::try_from(second).ok().filter(|&it| it > 0),
    };
    let sweep = &Sweep {
        buffer: 0,
        is_load: true,
        element_bytes: 2,
        swizzle: Swizzle::None,
        reaches: dimensions.iter().map(reach).collect(),
        shared: 0..0,
        place: None,
    };
    let suspect = Suspect {
        sweep,
        must_cover: true,
        lacks_tail: false,
    };
    suspect.mistake().map(|it| it.0)
}

#[test]
fn each_usual_mistake_is_named() {
    #[rustfmt::skip]
    let mistakes: [(&[Dimension], &str); 10] = [
        (&[(256, 256, [0, 32, 992]), (1024, 32, [0, 0, 0])], "swapped"),
        (&[(1024, 64, [0, 256, 768]), (1024, 256, [0, 64, 960])], "swapped"),
        (&[ONE_BOX_WIDE, (1024, 32, [0, 1, 31])], "numbers of tiles"),
        (&[ONE_BOX_WIDE, (1000, 32, [0, 1, 31])], "numbers of tiles"),
        (&[ONE_BOX_WIDE, (1024, 32, [0, 8192, 253_952])], "256 times too large, as an index"),
        (&[(4096, 256, [0, 512, 7680])], "as a count of bytes"),
        (&[(256, 256, [64, 64, 64]), (32, 32, [0, 0, 0])], "none reaches columns 0 to 63"),
        (&[ONE_BOX_WIDE, (1024, 32, [0, 64, 960])], "none reaches rows 32 to 63"),
        (&[ONE_BOX_WIDE, (1024, 32, [0, 0, 0])], "none reaches rows 32 to 1,023"),
        (&[ONE_BOX_WIDE, (8, 8, [0, 0, 0]), (64, 4, [0, 1, 15])], "planes 0 to 15"),
    ];
    for (dimensions, words) in mistakes {
        let said = said(dimensions).unwrap_or_default();
        assert!(said.contains(words), "{dimensions:?}: {said}");
    }
}

#[test]
fn unusual_coordinates_that_work_are_not_blamed_for_another_mistake() {
    let rows: [Dimension; 8] = [
        (1024, 32, [0, 32, 992]),
        // Loads ahead, past the end; a tail left to ordinary loads; and a last box that overhangs.
        (1024, 32, [0, 32, 1120]),
        (1024, 32, [0, 32, 960]),
        (1000, 32, [0, 32, 992]),
        // Single rows, a sliding window, a halo, and a box larger than the tensor.
        (1024, 1, [0, 1, 1023]),
        (1024, 32, [0, 1, 992]),
        (1024, 34, [-1, 31, 991]),
        (64, 72, [0, 0, 0]),
    ];
    for rows in rows {
        for columns in [
            ONE_BOX_WIDE,
            (1024, 64, [0, 64, 960]),
            (1024, 32, [0, 32, 1024]),
        ] {
            assert_eq!(said(&[columns, rows]), None, "{columns:?} {rows:?}");
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_mistake_names_the_coordinates_whatever_the_numbers(
        dimensions in proptest::collection::vec(
            (
                prop_oneof![0..300u64, Just(u64::MAX)],
                prop_oneof![0..40u32, Just(u32::MAX)],
                proptest::array::uniform3(prop_oneof![-2..70, Just(i32::MIN), Just(i32::MAX)]),
            ),
            0..7,
        ),
    ) {
        prop_assert!(said(&dimensions).is_none_or(|it| it.starts_with("start at ")));
    }
}
