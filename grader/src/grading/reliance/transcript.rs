//! What a launcher was told by the device, kept so that it can be told again with no device.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::evidence::Problem;
use crate::model::readings::{Moment, Readings, State, Turn};

/// The most bytes that are kept.
const MAX_BYTES: usize = 256 << 20;

/// Which of the launcher's stops, and which address. Runs on two inputs read alike under one key.
pub(super) type Key = (usize, u64);

#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// The device's state at each stop.
    pub(super) states: Vec<State>,
    pub(super) reads: BTreeMap<Key, (Turn, Vec<u8>)>,
    /// The time between each pair of events that was asked for.
    times: BTreeMap<[usize; 2], Option<f64>>,
    /// All that was read, kept or not.
    bytes: usize,
}

impl Transcript {
    /// `device`, whose answers are added to this transcript.
    pub fn noting<'a>(&'a mut self, device: &'a mut dyn Readings) -> impl Readings + 'a {
        Noting(self, device)
    }

    pub(super) fn is_whole(&self) -> bool {
        self.bytes <= MAX_BYTES
    }

    fn stop_at(&self, moment: Moment<'_>) -> Option<usize> {
        let state = moment.state();
        self.states.iter().rposition(|&known| known == state)
    }
}

struct Noting<'a>(&'a mut Transcript, &'a mut dyn Readings);

impl Readings for Noting<'_> {
    fn read(&mut self, moment: Moment<'_>, addresses: Range<u64>) -> Result<Vec<u8>, Problem> {
        let Self(transcript, device) = self;
        let (start, bytes) = (addresses.start, device.read(moment, addresses)?);
        let stop = transcript.stop_at(moment).unwrap_or_else(|| {
            transcript.states.push(moment.state());
            transcript.states.len() - 1
        });
        let known = transcript.reads.get(&(stop, start));
        if known.is_none_or(|(_, known)| known.len() < bytes.len()) {
            transcript.bytes += bytes.len();
            if transcript.is_whole() {
                (transcript.reads).insert((stop, start), (moment.turn, bytes.clone()));
            }
        }
        Ok(bytes)
    }

    fn elapsed(&mut self, moment: Moment<'_>, events: [usize; 2]) -> Result<Option<f64>, Problem> {
        let time = self.1.elapsed(moment, events)?;
        self.0.times.insert(events, time);
        Ok(time)
    }
}

impl Readings for Transcript {
    fn read(&mut self, moment: Moment<'_>, addresses: Range<u64>) -> Result<Vec<u8>, Problem> {
        let length = (addresses.end - addresses.start) as usize;
        let known = (self.stop_at(moment))
            .and_then(|stop| self.reads.get(&(stop, addresses.start))?.1.get(..length));
        let other = || Problem::limit("The launcher now reads something else.");
        known.map(<[u8]>::to_vec).ok_or_else(other)
    }

    fn elapsed(&mut self, _: Moment<'_>, events: [usize; 2]) -> Result<Option<f64>, Problem> {
        Ok(self.times.get(&events).copied().flatten())
    }
}
