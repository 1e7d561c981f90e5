//! Which registers are in doubt, and the two guesses at each.

use super::super::witness::Party;
use crate::decode::Code;
use crate::decode::op::{Register, SINK, Source};
use crate::event::Place;
use crate::lanes::{self, Lanes, WARP_SIZE};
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
    /// Whether it is what an atomic returned, such as the number of the next tile to take.
    pub is_ticket: bool,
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
            is_ticket: false,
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
    #[inline]
    pub fn computed(mut self) -> Self {
        if !self.cause.is_computed {
            let [first, second] = self.guesses.map(u64::to_le_bytes);
            let mut pairs = first.into_iter().zip(second);
            self.cause.is_computed = pairs.any(|pair| pair.0 != pair.1 && pair != (0, OTHER_BYTE));
        }
        self
    }
}

/// The latest doubt of each lane of a register that has had one.
#[derive(Clone, Default)]
struct Held {
    lanes: Lanes,
    /// In the order of those lanes.
    doubts: Vec<Doubt>,
}

impl Held {
    /// Where a lane's doubt is, or else belongs.
    #[inline]
    fn position(&self, lane: usize) -> Result<usize, usize> {
        let index = (self.lanes & !(Lanes::MAX << lane)).count_ones() as usize;
        match self.lanes >> lane & 1 {
            0 => Err(index),
            _ => Ok(index),
        }
    }
}

pub(super) struct Registers {
    /// For each warp, the lanes in doubt of each register. It grows as needed.
    lanes: Vec<Vec<Lanes>>,
    /// How many of those are not none.
    count: usize,
    /// By warp and register. A lane in doubt that is not here has never been written.
    held: Vec<Vec<Held>>,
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
            held: vec![Vec::new(); warps],
        }
    }

    #[inline]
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
    #[inline(always)]
    pub fn get(&self, source: Source, reader: Party) -> Option<Doubt> {
        let Source::Register(register) = source else {
            return None;
        };
        (self.lanes(reader.warp, source) >> reader.lane & 1 != 0).then(|| {
            let held = self.held[reader.warp].get(register as usize);
            let known = held.and_then(|it| it.doubts.get(it.position(reader.lane).ok()?));
            known.map_or_else(|| Doubt::about_variable(reader), |&doubt| doubt)
        })
    }

    /// Guesses that agree are no doubt.
    #[inline]
    pub fn set(&mut self, warp: usize, register: Register, lane: usize, doubt: Option<Doubt>) {
        let Some(doubt) =
            doubt.filter(|doubt| doubt.guesses[0] != doubt.guesses[1] && register != SINK)
        else {
            return self.clear(warp, register, 1 << lane);
        };
        let (all, held) = (&mut self.lanes[warp], &mut self.held[warp]);
        let register = register as usize;
        if all.len().min(held.len()) <= register {
            all.resize(all.len().max(register + 1), 0);
            held.resize(held.len().max(register + 1), Held::default());
        }
        self.count += usize::from(all[register] == 0);
        all[register] |= 1 << lane;
        let held = &mut held[register];
        match held.position(lane) {
            Ok(index) => held.doubts[index] = doubt,
            Err(index) => {
                // A doubt in a fifth lane is likely to be in all.
                if held.doubts.len() == 4 {
                    held.doubts.reserve_exact(WARP_SIZE - 4);
                }
                held.doubts.insert(index, doubt);
            }
        }
        held.lanes |= 1 << lane;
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
