//! Reducing a sheet to three small PNG files.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::sheet::Sheet;
use crate::model::report::Picture;

/// The most pixels along a side. With that, three panels of coloured noise take 150 KB in a report.
pub(super) const MAX_SIDE: u64 = 128;

/// A short side is not reduced below this, so a long, thin array is drawn out of proportion.
const SHORT_SIDE: u64 = 32;

/// Where under one pixel in this many is wrong, each gets a halo of this radius.
const RARE: usize = 200;
const HALO_RADIUS: usize = 3;

type Colour = [u8; 3];

pub(super) const BLANK: Colour = [255, 0, 255];
pub(super) const RIGHT: Colour = [20, 24, 30];
pub(super) const HALO: Colour = [96, 40, 40];
const LEAST_WRONG: Colour = [235, 70, 60];
const MOST_WRONG: Colour = [255, 240, 130];

/// The point that a pixel shows: the worst of those that it stands for, or else their first.
#[derive(Clone, Copy)]
struct Pixel {
    point: u64,
    error: f64,
}

/// `None` if nothing on the sheet is wrong. Its rows are numbered from `first_row`.
pub(super) fn draw(sheet: &Sheet<'_>, first_row: u64) -> Option<Picture> {
    let (rows, columns) = (sheet.rows, sheet.columns);
    let common = rows.max(columns).div_ceil(MAX_SIDE);
    let reduction = [rows, columns].map(|side| common.min(side / SHORT_SIDE).max(1));
    let size = [rows.div_ceil(reduction[0]), columns.div_ceil(reduction[1])];
    let mut picture = Picture {
        name: sheet.name.clone(),
        rows: [first_row, first_row + rows - 1],
        columns,
        reduction,
        is_colour: sheet.planes.len() > 1,
        wrong_rows: [u64::MAX, 0],
        wrong_columns: [u64::MAX, 0],
        ..Picture::default()
    };
    let widen = |[least, most]: [u64; 2], new: u64| [least.min(new), most.max(new)];
    let mut pixels = Vec::<Pixel>::new();
    for point in 0..rows * columns {
        let (row, column) = (point / columns, point % columns);
        let errors = sheet.planes.iter().map(|plane| plane.error(point));
        let error = errors.fold(0.0, f64::max);
        let at = row / reduction[0] * size[1] + column / reduction[1];
        match pixels.get_mut(at as usize) {
            Some(pixel) if error > pixel.error => *pixel = Pixel { point, error },
            Some(_) => {}
            None => pixels.push(Pixel { point, error }),
        }
        if error > 0.0 {
            picture.wrong += 1;
            picture.wrong_rows = widen(picture.wrong_rows, first_row + row);
            picture.wrong_columns = widen(picture.wrong_columns, column);
        }
    }
    let is_blank = |pixel: &Pixel| sheet.planes.iter().any(|it| it.is_blank(pixel.point));
    picture.has_blanks = pixels.iter().any(is_blank);
    picture.range = range(sheet, &pixels);
    let [low, high] = picture.range;
    let shade = |pixel: &Pixel, side: usize| -> Colour {
        std::array::from_fn(|channel| {
            let value = sheet.planes[channel % sheet.planes.len()].values(pixel.point)[side];
            // The cast holds what is out of range to black or white.
            ((value - low) / (high - low) * 255.0).round() as u8
        })
    };
    let found = |pixel| match is_blank(pixel) {
        true => BLANK,
        false => shade(pixel, 0),
    };
    picture.expected = png(size, pixels.iter().map(|pixel| shade(pixel, 1)).collect())?;
    picture.found = png(size, pixels.iter().map(found).collect())?;
    picture.difference = png(size, difference(&pixels, size[1] as usize))?;
    (picture.wrong > 0).then_some(picture)
}

/// The span of the expected numbers that are drawn, or the usual span of a colour if they keep to that.
fn range(sheet: &Sheet<'_>, pixels: &[Pixel]) -> [f64; 2] {
    let shown = || sheet.planes.iter().take(3);
    let numbers = shown().flat_map(|plane| pixels.iter().map(|it| plane.values(it.point)[1]));
    let numbers = || numbers.clone().filter(|it| it.is_finite());
    let [low, high] = [f64::min, f64::max].map(|pick| numbers().reduce(pick).unwrap_or(0.0));
    match sheet.planes.len() > 1 {
        true if shown().all(|plane| plane.is_of_bytes()) => [0.0, 255.0],
        true if low >= 0.0 && high <= 1.0 => [0.0, 1.0],
        _ if low == high => [low - 1.0, high + 1.0],
        _ => [low, high],
    }
}

fn difference(pixels: &[Pixel], width: usize) -> Vec<Colour> {
    let wrong = || (pixels.iter().enumerate()).filter(|(_, pixel)| pixel.error > 0.0);
    let mut colours = vec![RIGHT; pixels.len()];
    if wrong().count() * RARE < pixels.len() {
        let near = |middle: usize, end: usize| {
            middle.saturating_sub(HALO_RADIUS)..end.min(middle + HALO_RADIUS + 1)
        };
        for (at, _) in wrong() {
            for row in near(at / width, pixels.len() / width) {
                colours[row * width..][near(at % width, width)].fill(HALO);
            }
        }
    }
    let errors = wrong().map(|(_, pixel)| pixel.error);
    let worst = (errors.filter(|it| it.is_finite())).fold(f64::MIN_POSITIVE, f64::max);
    for (at, pixel) in wrong() {
        let share = (pixel.error / worst).min(1.0).sqrt();
        colours[at] = std::array::from_fn(|channel| {
            let [least, most] = [LEAST_WRONG, MOST_WRONG].map(|it| f64::from(it[channel]));
            (least + share * (most - least)) as u8
        });
    }
    colours
}

/// With a palette if the colours are few, which takes a third of the room.
fn png([height, width]: [u64; 2], colours: Vec<Colour>) -> Option<String> {
    let (mut file, mut palette) = (Vec::new(), colours.clone());
    palette.sort_unstable();
    palette.dedup();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    let data = if palette.len() <= 256 {
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette.as_flattened());
        let index = |colour| palette.partition_point(|other| other < colour) as u8;
        colours.iter().map(index).collect()
    } else {
        encoder.set_color(png::ColorType::Rgb);
        colours.concat()
    };
    let mut writer = encoder.write_header().ok()?;
    writer.write_image_data(&data).ok()?;
    writer.finish().ok()?;
    Some(STANDARD.encode(file))
}
