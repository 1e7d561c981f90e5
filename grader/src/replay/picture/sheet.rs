//! Finding rows, columns and colours in an output's shape.

use warpgrade_reference::data::POISON;
use warpgrade_reference::item::{Field, Scalar};
use warpgrade_reference::output::Output;

/// An array with a shorter side is a list of records, and no picture.
const MIN_SIDE: u64 = 8;

/// The names of outputs that are one picture's colours. Each may be one word of a longer name.
const COLOURS: [[&str; 3]; 2] = [["red", "green", "blue"], ["r", "g", "b"]];

/// Gives an element's error, or 0 if it is right.
type Gauge<'a> = Box<dyn Fn(&[u8], &[u8]) -> f64 + 'a>;

/// A whole output, with what it should be.
pub(super) struct Compared<'a> {
    output: &'a Output,
    found: &'a [u8],
    expected: &'a [u8],
    gauge: Gauge<'a>,
}

impl<'a> Compared<'a> {
    /// `None` unless both fill a shape that has rows.
    pub fn new(output: &'a Output, found: &'a [u8], expected: &'a [u8]) -> Option<Self> {
        let is_whole = |bytes: &[u8]| bytes.len() as u64 == output.bytes();
        (output.shape.len() > 1 && is_whole(found) && is_whole(expected)).then(|| Self {
            output,
            found,
            expected,
            gauge: Box::new(output.gauge(expected)),
        })
    }

    pub fn is_wrong(&self) -> bool {
        self.output.compare(self.found, self.expected).is_some()
    }

    /// The found element at this index, and the expected one.
    fn items(&self, index: u64) -> [&'a [u8]; 2] {
        let size = self.output.item.bytes();
        [self.found, self.expected].map(|all| &all[index as usize * size..][..size])
    }

    fn error(&self, index: u64) -> f64 {
        let [found, expected] = self.items(index);
        (self.gauge)(found, expected)
    }

    /// This output and two of `all`, if their names make them red, green and blue.
    fn colours<'s>(&self, all: &'s [Compared<'a>]) -> Option<Vec<&'s Compared<'a>>> {
        let words: Vec<_> = self.output.name.split('_').collect();
        let mut choices = (0..words.len()).flat_map(|at| COLOURS.map(|names| (at, names)));
        choices.find_map(|(at, names)| {
            let named = |colour| {
                let name = [&words[..at], &[colour], &words[at + 1..]]
                    .concat()
                    .join("_");
                let mut alike = all.iter().filter(|it| it.output.shape == self.output.shape);
                alike.find(|it| it.output.name == name)
            };
            let colours = names.into_iter().map(named).collect::<Option<_>>();
            colours.filter(|_| names.contains(&words[at]))
        })
    }
}

/// One number for each point of a [`Sheet`]. Points are counted row after row.
pub(super) struct Plane<'a> {
    of: &'a Compared<'a>,
    field: &'a Field,
    /// The element of the first point, and the step to the next point's.
    start: u64,
    step: u64,
}

impl Plane<'_> {
    fn index(&self, point: u64) -> u64 {
        self.start + point * self.step
    }

    pub fn error(&self, point: u64) -> f64 {
        self.of.error(self.index(point))
    }

    /// The found number, and the expected one.
    pub fn values(&self, point: u64) -> [f64; 2] {
        let value = |item| self.field.scalar.value(self.field.bits(item));
        self.of.items(self.index(point)).map(value)
    }

    /// Whether a wrong element was never written, or is no number.
    pub fn is_blank(&self, point: u64) -> bool {
        let [found, _] = self.of.items(self.index(point));
        let is_poison =
            self.of.output.blank == Some(POISON) && found.iter().all(|&it| it == POISON);
        (is_poison || !self.values(point)[0].is_finite()) && self.error(point) > 0.0
    }

    pub fn is_of_bytes(&self) -> bool {
        self.field.scalar == Scalar::U8
    }
}

/// What one picture shows.
pub(super) struct Sheet<'a> {
    pub name: String,
    pub rows: u64,
    pub columns: u64,
    /// One, or red, green, blue and perhaps a fourth that is only compared.
    pub planes: Vec<Plane<'a>>,
}

impl<'a> Sheet<'a> {
    /// The rows and columns around the first wrong element of `own`, which is one of `all`.
    pub fn of(own: &'a Compared<'a>, all: &'a [Compared<'a>]) -> Option<Self> {
        let (output, fields) = (own.output, own.output.item.fields());
        let (outer, rows, columns, channels) = match output.shape[..] {
            [ref outer @ .., rows, columns, channels @ ..=4] => (outer, rows, columns, channels),
            [ref outer @ .., rows, columns] => (outer, rows, columns, 1),
            _ => return None,
        };
        if rows.min(columns) < MIN_SIDE {
            return None;
        }
        let first = (0..output.elements()).find(|&index| own.error(index) > 0.0)?;
        let size = rows * columns * channels;
        let (start, [found, expected]) = (first - first % size, own.items(first));
        let differs = |field: &&Field| field.bits(found) != field.bits(expected);
        let field = fields.iter().find(differs)?;
        let plane = |of, field, start| Plane {
            of,
            field,
            start,
            step: channels,
        };
        let mut slice = first / size;
        let mut name = output.name.clone();
        for &extent in outer.iter().rev() {
            name.insert_str(output.name.len(), &format!("[{}]", slice % extent));
            slice /= extent;
        }
        let is_plain = fields.len() == 1;
        let is_like = |other: &Field| other.scalar == field.scalar;
        let planes = if is_plain && channels >= 3 {
            (start..start + channels)
                .map(|at| plane(own, field, at))
                .collect()
        } else if matches!(fields.len(), 3 | 4) && channels == 1 && fields.iter().all(is_like) {
            fields.iter().map(|it| plane(own, it, start)).collect()
        } else if is_plain && outer == [3] && channels == 1 {
            name.clone_from(&output.name);
            (0..3).map(|at| plane(own, field, at * size)).collect()
        } else if let Some(&[red, green, blue]) = own.colours(all).as_deref()
            && is_plain
            && output.shape.len() == 2
        {
            let colours = [red, green, blue];
            let [red, green, blue] = colours.map(|it| &it.output.name);
            name = format!("{red}, {green} and {blue}");
            let of = |it: &'a Compared<'a>| Some(plane(it, it.output.item.fields().first()?, 0));
            colours.into_iter().map(of).collect::<Option<_>>()?
        } else {
            if channels > 1 {
                name += &format!("[…][…][{}]", first % channels);
            }
            if !field.name.is_empty() {
                name += &format!(".{}", field.name);
            }
            vec![plane(own, field, start + first % channels)]
        };
        Some(Self {
            name,
            rows,
            columns,
            planes,
        })
    }
}
