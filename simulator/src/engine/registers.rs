//! A warp's registers. Lanes that agree on a value keep it once, so most operations run once.

use std::hash::{Hash, Hasher};

use crate::decode::op::{Formula, Register, Source};
use crate::event::Values;
use crate::lanes::{self, Lanes, Row, WARP_SIZE};
use crate::vector;

/// The steps that a computation takes beyond the first, if its lanes' operands differ.
const STEPS_FOR_LANES: u64 = 7;

/// Room for the three operands and the result of an operation, kept so that none has to be cleared.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Spare(pub [Row; 4]);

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
    /// The register whose row was last tested and has not been written since, and its lanes that
    /// are not zero. A loop tends to test one predicate, such as `threadIdx.x == 0`, on every lap.
    tested: Option<(Register, Lanes)>,
}

impl Values for Registers {
    fn get(&self, source: Source, lane: usize) -> u64 {
        Registers::get(self, source, lane)
    }

    fn is_uniform(&self, source: Source, lanes: Lanes) -> bool {
        self.uniform(source, lanes).is_some()
    }
}

impl Registers {
    pub fn new(count: usize) -> Self {
        Self {
            headers: vec![Header::default(); count],
            rows: vec![[0; WARP_SIZE]; count],
            tested: None,
        }
    }

    pub fn reset(&mut self) {
        self.headers.fill(Header::default());
    }

    /// Returns the steps that it took beyond the first.
    #[inline(always)]
    pub fn compute(
        &mut self,
        lanes: Lanes,
        to: Register,
        from: &[Source; 3],
        formula: &dyn Formula,
        spare: &mut Spare,
    ) -> u64 {
        if let Some(a) = self.uniform(from[0], lanes)
            && let Some(b) = self.uniform(from[1], lanes)
            && let Some(c) = self.uniform(from[2], lanes)
        {
            self.set(to, lanes, formula.one(a, b, c));
            return 0;
        }
        self.compute_each(lanes, to, from, formula, spare);
        STEPS_FOR_LANES
    }

    #[inline(never)]
    fn compute_each(
        &mut self,
        lanes: Lanes,
        to: Register,
        from: &[Source; 3],
        formula: &dyn Formula,
        Spare([a, b, c, results]): &mut Spare,
    ) {
        formula.all(
            self.gather(from[0], lanes, a),
            self.gather(from[1], lanes, b),
            self.gather(from[2], lanes, c),
            results,
        );
        self.scatter(to, lanes, results);
    }

    /// The one value that these lanes hold, if that is known without looking at each.
    #[inline(always)]
    pub fn uniform(&self, source: Source, lanes: Lanes) -> Option<u64> {
        match source {
            Source::Constant(value) => Some(value),
            Source::Register(register) => {
                let header = &self.headers[register as usize];
                if lanes & !header.uniform == 0 {
                    Some(header.common)
                } else if lanes & lanes.wrapping_sub(1) != 0 {
                    None
                } else if lanes & header.varied != 0 {
                    Some(self.rows[register as usize][lanes::first(lanes)])
                } else {
                    Some(0)
                }
            }
        }
    }

    /// Like [`Self::uniform`], but it gives up on a lone lane that has a value of its own.
    #[inline(always)]
    pub fn common(&self, register: Register, lanes: Lanes) -> Option<u64> {
        let header = self.headers.get(register as usize)?;
        (lanes & !header.uniform == 0).then_some(header.common)
    }

    #[inline(always)]
    pub fn common_or_constant(&self, source: Source, lanes: Lanes) -> Option<u64> {
        match source {
            Source::Constant(value) => Some(value),
            Source::Register(register) => self.common(register, lanes),
        }
    }

    #[inline(always)]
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
    #[inline(always)]
    pub fn gather<'r>(&'r self, source: Source, lanes: Lanes, spare: &'r mut Row) -> &'r Row {
        match source {
            Source::Constant(0) => return &[0; WARP_SIZE],
            Source::Constant(value) => spare.fill(value),
            Source::Register(register) => {
                let header = &self.headers[register as usize];
                if lanes & !header.varied == 0 {
                    return &self.rows[register as usize];
                }
                spare.fill(header.common);
                for lane in lanes::each(lanes & !header.uniform) {
                    spare[lane] = self.get(source, lane);
                }
            }
        }
        spare
    }

    /// Those of `lanes` that do not hold this value.
    #[inline(never)]
    fn differing(&self, source: Source, lanes: Lanes, value: u64) -> Lanes {
        let all_if = |is_so: bool| if is_so { Lanes::MAX } else { 0 };
        let register = match source {
            Source::Constant(constant) => return lanes & all_if(constant != value),
            Source::Register(register) => register as usize,
        };
        let header = &self.headers[register];
        let mut found = header.uniform & all_if(header.common != value)
            | !(header.uniform | header.varied) & all_if(value != 0);
        if lanes & header.varied != 0 {
            found |= header.varied & vector::differing(&self.rows[register], value, 0);
        }
        lanes & found
    }

    /// Those of `lanes` in which a value is not zero.
    #[inline(always)]
    pub fn truth(&self, source: Source, lanes: Lanes) -> Lanes {
        match self.uniform(source, lanes) {
            Some(0) => 0,
            Some(_) => lanes,
            None => self.differing(source, lanes, 0),
        }
    }

    /// Those of `lanes` in which a predicate holds.
    #[inline(always)]
    pub fn test(&mut self, register: Register, lanes: Lanes) -> Lanes {
        let header = &self.headers[register as usize];
        let common = if header.common != 0 {
            header.uniform
        } else {
            0
        };
        if lanes & header.varied == 0 {
            return lanes & common;
        }
        let in_row = match self.tested {
            Some((tested, in_row)) if tested == register => in_row,
            _ => vector::differing(&self.rows[register as usize], 0, 0),
        };
        self.tested = Some((register, in_row));
        lanes & (common | header.varied & in_row)
    }

    /// The value of the lowest lane, and all the lanes that hold the same.
    #[inline(always)]
    pub fn leading(&self, source: Source, lanes: Lanes) -> (u64, Lanes) {
        if let Some(value) = self.uniform(source, lanes) {
            return (value, lanes);
        }
        let value = self.get(source, lanes::first(lanes));
        (value, lanes & !self.differing(source, lanes, value))
    }

    #[inline(always)]
    pub fn set(&mut self, register: Register, lanes: Lanes, value: u64) {
        let header = &mut self.headers[register as usize];
        // In a loop, the same lanes write a register again and again.
        if header.uniform == lanes {
            header.common = value;
        } else if header.uniform & !lanes == 0 || header.common == value {
            header.common = value;
            header.uniform |= lanes;
            header.varied &= !lanes;
        } else {
            self.set_apart(register, lanes, value);
        }
    }

    /// Gives some lanes a value other than the one that the rest have in common.
    #[cold]
    #[inline(never)]
    fn set_apart(&mut self, register: Register, lanes: Lanes, value: u64) {
        self.tested.take_if(|tested| tested.0 == register);
        let (header, row) = (
            &mut self.headers[register as usize],
            &mut self.rows[register as usize],
        );
        header.uniform &= !lanes;
        header.varied |= lanes;
        lanes::each(lanes).for_each(|lane| row[lane] = value);
    }

    #[inline]
    pub fn scatter(&mut self, register: Register, lanes: Lanes, values: &Row) {
        let (first, last) = (values[lanes::first(lanes)], values[lanes::last(lanes)]);
        if first == last && lanes & vector::differing(values, first, 0) == 0 {
            return self.set(register, lanes, first);
        }
        self.tested.take_if(|tested| tested.0 == register);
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

    /// Every lane's value, to be changed in place.
    #[inline(always)]
    pub fn row_mut(&mut self, register: Register) -> &mut Row {
        if self.headers[register as usize].varied != Lanes::MAX {
            self.spread(register);
        }
        self.tested = None;
        &mut self.rows[register as usize]
    }

    /// Puts every lane's value in the register's row.
    #[inline(never)]
    fn spread(&mut self, register: Register) {
        let spare = &mut [0; WARP_SIZE];
        self.rows[register as usize] = *self.gather(Source::Register(register), Lanes::MAX, spare);
        let header = &mut self.headers[register as usize];
        (header.uniform, header.varied) = (0, Lanes::MAX);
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
