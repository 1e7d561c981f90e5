use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::*;
use warpgrade_reference::item::Item;

use super::raster::{BLANK, HALO, MAX_SIDE, RIGHT};
use super::*;
use crate::strings::tests::seeded;

/// The rows of a panel's pixels.
fn rows(panel: &str) -> Vec<Vec<[u8; 3]>> {
    let mut decoder = png::Decoder::new(std::io::Cursor::new(STANDARD.decode(panel).unwrap()));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width as usize;
    let pixels = bytes.as_chunks().0;
    pixels.chunks(width).map(<[_]>::to_vec).collect()
}

fn bytes(name: &str, shape: &[u64]) -> Output {
    let mut output = Output::new(name.into(), Scalar::U8.into(), shape.to_vec());
    output.blank = Some(POISON);
    output
}

/// The picture of `outputs`, whose bytes should be 10, 20, 30, 10 and so on. The last has `value` at `at`.
fn drawn(outputs: &[Output], at: usize, value: u8) -> Option<Picture> {
    let expected: Vec<_> = (0..outputs[0].bytes())
        .map(|n| (n % 3 + 1) as u8 * 10)
        .collect();
    let mut wrong = expected.clone();
    wrong[at] = value;
    let (last, others) = outputs.split_last()?;
    let right = others
        .iter()
        .map(|it| Compared::new(it, &expected, &expected));
    let all = right.chain([Compared::new(last, &wrong, &expected)]);
    let all: Vec<_> = all.collect::<Option<_>>()?;
    raster::draw(&Sheet::of(all.last()?, &all)?, 0)
}

#[test]
fn one_wrong_element_of_a_large_output_stays_in_sight() {
    let picture = drawn(&[bytes("c", &[300, 500])], 299 * 500 + 41, POISON).unwrap();
    assert_eq!((picture.reduction, picture.wrong), ([4, 4], 1));
    assert_eq!(
        [picture.wrong_rows, picture.wrong_columns],
        [[299; 2], [41; 2]]
    );
    let difference = rows(&picture.difference);
    assert_eq!((difference.len(), difference[0].len()), (75, 125));
    assert!(![RIGHT, HALO].contains(&difference[74][10]));
    assert_eq!([difference[72][12], difference[60][10]], [HALO, RIGHT]);
    assert_eq!(rows(&picture.found)[74][10], BLANK);
    assert_ne!(rows(&picture.expected)[74][10], BLANK);
}

#[test]
fn colours_are_found_in_channels_fields_planes_and_names() {
    let fields = ["r", "g", "b"].map(|name| (name.to_owned(), Scalar::U8));
    let of_structs = Output::new("image".into(), Item::of(fields), vec![8, 8]);
    let named = ["out_b", "out_r", "out_g"].map(|name| bytes(name, &[8, 8]));
    for (outputs, at, name, found) in [
        (&[bytes("image", &[8, 8, 3])][..], 1, "image", [10, 99, 30]),
        (&[of_structs], 1, "image", [10, 99, 30]),
        (&[bytes("image", &[3, 8, 8])], 64, "image", [10, 99, 30]),
        (&named, 0, "out_r, out_g and out_b", [10, 99, 10]),
    ] {
        let picture = drawn(outputs, at, 99).unwrap();
        assert_eq!((picture.name.as_str(), picture.is_colour), (name, true));
        assert_eq!(rows(&picture.found)[0][0], found, "{name}");
    }
}

#[test]
fn a_volume_shows_its_first_wrong_slice_and_a_list_nothing() {
    let picture = drawn(&[bytes("v", &[2, 5, 8, 8])], 7 * 64 + 9, 0).unwrap();
    assert_eq!(
        (picture.name.as_str(), picture.wrong_rows),
        ("v[1][2]", [1; 2])
    );
    assert_eq!(drawn(&[bytes("list", &[100, 4])], 0, 0), None);
}

#[test]
fn under_an_rmse_rounding_is_not_drawn_as_wrong() {
    let mut output = Output::new("c".into(), Scalar::F32.into(), vec![8, 8]);
    output.leeway.relative_rmse = Some(1e-3);
    let mut found = [100.01f32; 64];
    found[63] = 50.0;
    let [found, expected] = [found, [100.0; 64]].map(|all| all.map(f32::to_le_bytes).concat());
    let compared = Compared::new(&output, &found, &expected).unwrap();
    let picture = raster::draw(&Sheet::of(&compared, &[]).unwrap(), 0).unwrap();
    assert_eq!(picture.wrong, 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    #[test]
    fn any_output_gives_a_small_picture_that_json_can_hold(
        shape in prop::collection::vec(prop::sample::select(vec![1, 3, 4, 9, 130]), 2..4),
        scalar in prop::sample::select(Scalar::NAMED.map(|(_, it)| it).to_vec()),
    ) {
        let output = Output::new("x".into(), scalar.into(), shape);
        prop_assume!(output.elements() < 100_000);
        let noise = |seed| Item::from(Scalar::U8).random(seed, output.bytes() as usize);
        let (found, expected) = (noise(1), noise(2));
        let compared = Compared::new(&output, &found, &expected).unwrap();
        if let Some(sheet) = Sheet::of(&compared, &[]) {
            let picture = raster::draw(&sheet, 0).unwrap();
            let pixels = rows(&picture.found);
            prop_assert!(pixels.len().max(pixels[0].len()) as u64 <= MAX_SIDE);
            let json = serde_json::to_string(&picture).unwrap();
            prop_assert!(json.len() < 160_000);
            prop_assert_eq!(serde_json::from_str::<Picture>(&json).unwrap(), picture);
        }
    }
}
