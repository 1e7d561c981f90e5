//! Which registers are in doubt, and the two guesses at each.

use std::collections::HashMap;

use super::super::witness::Party;
use crate::decode::Code;
use crate::decode::op::{Register, SINK, Source};
use crate::event::Place;
use crate::lanes::{self, Lanes};
use crate::memory::UnsetRead;

/// One guess at an unwritten byte is 0, and this is the other. A float made of it is finite, so a
/// product with zero counts as masking it.
const OTHER_BYTE: u8 = 0x4b;

/// Where a doubt began.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    pub party: Party,
    /// `None` for a register.
    pub place: Option<Place>,
    /// Whether the value has been through arithmetic since, and not only moved.
    pub is_computed: bool,
    /// The read of the heap that it goes back to, which may be an earlier launch's.
    pub heap_read: Option<UnsetRead>,
}

impl Cause {
    /// `party` finds that nothing has written `place`.
    pub fn new(party: Party, place: Option<Place>) -> Self {
        Self {
            party,
            place,
            is_computed: false,
            heap_read: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Doubt {
    pub guesses: [u64; 2],
    pub cause: Cause,
}

impl Doubt {
    /// `bytes` has a bit for each byte of the value that is unwritten.
    pub fn in_bytes(bytes: u32, cause: Cause) -> Self {
        let other = std::array::from_fn(|byte| OTHER_BYTE * (bytes >> byte & 1) as u8);
        Self {
            guesses: [0, u64::from_le_bytes(other)],
            cause,
        }
    }

    /// A variable that `party` uses before it has a value.
    pub fn about_variable(party: Party) -> Self {
        Self::in_bytes(u32::MAX, Cause::new(party, None))
    }

    /// A bit for each of the lowest `size` bytes in which the guesses differ.
    pub fn differing_bytes(&self, size: usize) -> u32 {
        let difference = (self.guesses[0] ^ self.guesses[1]).to_le_bytes();
        lanes::filter((1 << size.min(8)) - 1, |byte| difference[byte] != 0)
    }

    /// The same, as the result of a computation. Moves and packing leave each byte as it was guessed.
    pub fn computed(mut self) -> Self {
        let [first, second] = self.guesses.map(u64::to_le_bytes);
        let mut pairs = first.into_iter().zip(second);
        self.cause.is_computed |= pairs.any(|pair| pair.0 != pair.1 && pair != (0, OTHER_BYTE));
        self
    }
}

pub(super) struct Registers {
    /// For each warp, the lanes in doubt of each register. It grows as needed.
    lanes: Vec<Vec<Lanes>>,
    /// How many of those are not none.
    count: usize,
    /// A register in doubt that is not here has never been written.
    doubts: HashMap<(usize, Register, usize), Doubt>,
}

impl Registers {
    pub fn new(warps: usize, code: &Code) -> Self {
        let length = code
            .undefined
            .iter()
            .max()
            .map_or(0, |&last| last as usize + 1);
        let mut lanes = vec![0; length];
        code.undefined
            .iter()
            .for_each(|&register| lanes[register as usize] = Lanes::MAX);
        Self {
            lanes: vec![lanes; warps],
            count: warps * code.undefined.len(),
            doubts: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn lanes(&self, warp: usize, source: Source) -> Lanes {
        match source {
            Source::Register(register) => self.lanes[warp]
                .get(register as usize)
                .map_or(0, |&lanes| lanes),
            Source::Constant(_) => 0,
        }
    }

    /// The doubt about what `reader` finds in a source.
    pub fn get(&self, source: Source, reader: Party) -> Option<Doubt> {
        let Source::Register(register) = source else {
            return None;
        };
        (self.lanes(reader.warp, source) >> reader.lane & 1 != 0).then(|| {
            let known = self.doubts.get(&(reader.warp, register, reader.lane));
            known.map_or_else(|| Doubt::about_variable(reader), |&doubt| doubt)
        })
    }

    /// Guesses that agree are no doubt.
    pub fn set(&mut self, warp: usize, register: Register, lane: usize, doubt: Option<Doubt>) {
        let Some(doubt) =
            doubt.filter(|doubt| doubt.guesses[0] != doubt.guesses[1] && register != SINK)
        else {
            return self.clear(warp, register, 1 << lane);
        };
        let all = &mut self.lanes[warp];
        all.resize(all.len().max(register as usize + 1), 0);
        self.count += usize::from(all[register as usize] == 0);
        all[register as usize] |= 1 << lane;
        self.doubts.insert((warp, register, lane), doubt);
    }

    #[inline]
    pub fn clear(&mut self, warp: usize, register: Register, lanes: Lanes) {
        if let Some(doubted) = self.lanes[warp].get_mut(register as usize)
            && *doubted & lanes != 0
        {
            *doubted &= !lanes;
            self.count -= usize::from(*doubted == 0);
        }
    }

    pub fn clear_all(&mut self, warp: usize) {
        self.count -= self.lanes[warp]
            .drain(..)
            .filter(|&lanes| lanes != 0)
            .count();
    }
}
