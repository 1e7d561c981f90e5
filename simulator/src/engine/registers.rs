//! A warp's registers. Lanes that agree on a value keep it once, so most operations run once.

use std::hash::{Hash, Hasher};

use crate::decode::op::{Register, Source};
use crate::event::Values;
use crate::lanes::{self, Lanes, WARP_SIZE};

/// One value for each lane.
type Row = [u64; WARP_SIZE];

/// Lanes in neither set have not been written, and read as zero.
#[derive(Clone, Copy, Default, Hash)]
struct Header {
    common: u64,
    /// The lanes that hold `common`.
    uniform: Lanes,
    /// The lanes whose values are in the register's row.
    varied: Lanes,
}

pub(super) const BYTES_PER_REGISTER: usize = size_of::<Header>() + size_of::<Row>();

pub(super) struct Registers {
    headers: Vec<Header>,
    rows: Vec<Row>,
}

impl Values for Registers {
    fn get(&self, source: Source, lane: usize) -> u64 {
        Registers::get(self, source, lane)
    }
}

impl Registers {
    pub fn new(count: usize) -> Self {
        Self {
            headers: vec![Header::default(); count],
            rows: vec![[0; WARP_SIZE]; count],
        }
    }

    pub fn reset(&mut self) {
        self.headers.fill(Header::default());
    }

    /// The one value that these lanes hold, if that is known without looking at each.
    #[inline]
    pub fn uniform(&self, source: Source, lanes: Lanes) -> Option<u64> {
        match source {
            Source::Constant(value) => Some(value),
            Source::Register(register) => {
                let header = &self.headers[register as usize];
                if lanes & !header.uniform == 0 {
                    Some(header.common)
                } else {
                    lanes
                        .is_power_of_two()
                        .then(|| self.get(source, lanes::first(lanes)))
                }
            }
        }
    }

    #[inline]
    pub fn get(&self, source: Source, lane: usize) -> u64 {
        let register = match source {
            Source::Constant(value) => return value,
            Source::Register(register) => register as usize,
        };
        let header = &self.headers[register];
        if header.uniform >> lane & 1 != 0 {
            header.common
        } else if header.varied >> lane & 1 != 0 {
            self.rows[register][lane]
        } else {
            0
        }
    }

    /// The values of these lanes; the others' are arbitrary. `spare` is used unless a row has them.
    #[inline]
    pub fn gather<'r>(&'r self, source: Source, lanes: Lanes, spare: &'r mut Row) -> &'r Row {
        match source {
            Source::Constant(value) => spare.fill(value),
            Source::Register(register) => {
                let (header, row) = (
                    &self.headers[register as usize],
                    &self.rows[register as usize],
                );
                if lanes & !header.varied == 0 {
                    return row;
                }
                spare.fill(header.common);
                lanes::each(lanes & !header.uniform)
                    .for_each(|lane| spare[lane] = self.get(source, lane));
            }
        }
        spare
    }

    /// Those of `lanes` in which a value is not zero.
    #[inline]
    pub fn truth(&self, source: Source, lanes: Lanes) -> Lanes {
        match self.uniform(source, lanes) {
            Some(0) => 0,
            Some(_) => lanes,
            None => {
                let spare = &mut [0; WARP_SIZE];
                let values = self.gather(source, lanes, spare);
                lanes
                    & values
                        .iter()
                        .rfold(0, |set, &value| set << 1 | Lanes::from(value != 0))
            }
        }
    }

    /// The value of the lowest lane, and all the lanes that hold the same.
    #[inline]
    pub fn leading(&self, source: Source, lanes: Lanes) -> (u64, Lanes) {
        if let Some(value) = self.uniform(source, lanes) {
            return (value, lanes);
        }
        let value = self.get(source, lanes::first(lanes));
        (
            value,
            lanes::filter(lanes, |lane| self.get(source, lane) == value),
        )
    }

    #[inline]
    pub fn set(&mut self, register: Register, lanes: Lanes, value: u64) {
        let header = &mut self.headers[register as usize];
        if header.uniform & !lanes == 0 || header.common == value {
            header.common = value;
            header.uniform |= lanes;
            header.varied &= !lanes;
        } else {
            header.uniform &= !lanes;
            header.varied |= lanes;
            let row = &mut self.rows[register as usize];
            lanes::each(lanes).for_each(|lane| row[lane] = value);
        }
    }

    #[inline]
    pub fn scatter(&mut self, register: Register, lanes: Lanes, values: &Row) {
        let first = values[lanes::first(lanes)];
        if lanes::each(lanes).all(|lane| values[lane] == first) {
            return self.set(register, lanes, first);
        }
        let (header, row) = (
            &mut self.headers[register as usize],
            &mut self.rows[register as usize],
        );
        if header.varied & !lanes == 0 {
            *row = *values;
        } else {
            lanes::each(lanes).for_each(|lane| row[lane] = values[lane]);
        }
        header.uniform &= !lanes;
        header.varied |= lanes;
    }

    /// Returns the number of values hashed.
    pub fn hash_into(&self, hasher: &mut impl Hasher) -> u64 {
        let mut count = self.headers.len() as u64;
        for (header, row) in self.headers.iter().zip(&self.rows) {
            header.hash(hasher);
            lanes::each(header.varied).for_each(|lane| hasher.write_u64(row[lane]));
            count += u64::from(header.varied.count_ones());
        }
        count
    }
}
