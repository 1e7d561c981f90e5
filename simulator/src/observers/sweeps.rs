//! Sums up the coordinates of an examined launch's tensor copies.

use warpgrade_reference::tensor_map::{Dimension, MAX_RANK};

use crate::context::Context;
use crate::descriptor::Descriptor;
use crate::event::{At, Event, FarEnd, Observer, Reporter, Transfer};
use crate::examination::Examination;
use crate::origin::Origin;
use crate::sweep::{Reach, Sweep};

/// A launch that has more maps and directions than this gets no sweeps.
const MOST: usize = 16;

pub(crate) struct Sweeps {
    is_on: bool,
}

#[derive(Default)]
pub(crate) struct Gathered {
    /// At most one more than [`MOST`].
    tracks: Vec<Track>,
    sweeps: Vec<Sweep>,
}

struct Track {
    map: Descriptor,
    is_load: bool,
    bounds: Bounds,
}

#[derive(Clone, Copy)]
struct Bounds {
    first: [i32; MAX_RANK],
    last: [i32; MAX_RANK],
    /// One less than the lowest coordinate above 0. Those up to 0 wrap round, and so never win.
    step: [u32; MAX_RANK],
    shared: [usize; 2],
    farthest: (i64, Origin),
}

impl Bounds {
    #[inline(always)]
    fn add(&mut self, later: &Self) {
        for axis in 0..MAX_RANK {
            self.first[axis] = self.first[axis].min(later.first[axis]);
            self.last[axis] = self.last[axis].max(later.last[axis]);
            self.step[axis] = self.step[axis].min(later.step[axis]);
        }
        self.shared = [
            self.shared[0].min(later.shared[0]),
            self.shared[1].max(later.shared[1]),
        ];
        if later.farthest.0 > self.farthest.0 {
            self.farthest = later.farthest;
        }
    }
}

impl Gathered {
    #[inline(always)]
    fn add(&mut self, map: &Descriptor, is_load: bool, bounds: Bounds) {
        let is_same = |it: &Track| it.is_load == is_load && it.map == *map;
        match self.tracks.iter().position(is_same) {
            Some(index) => self.tracks[index].bounds.add(&bounds),
            None if self.tracks.len() > MOST => {}
            None => self.tracks.push(Track {
                map: map.clone(),
                is_load,
                bounds,
            }),
        }
    }

    #[inline(never)]
    fn note(&mut self, at: At, transfer: &Transfer, is_load: bool) {
        if let FarEnd::Tensor(map, corner) = &transfer.far {
            let bounds = Bounds {
                first: *corner,
                last: *corner,
                step: corner.map(|it| it.wrapping_sub(1).cast_unsigned()),
                shared: [transfer.range.start, transfer.range.end],
                farthest: (corner.iter().copied().map(i64::from).sum(), at.origin),
            };
            self.add(map, is_load, bounds);
        }
    }
}

impl Observer for Sweeps {
    type Output = Gathered;

    fn new(context: &Context<'_>) -> Self {
        let is_on = context.is_examined;
        Self { is_on }
    }

    #[inline(always)]
    fn observe(&mut self, event: &Event<'_>, gathered: &mut Gathered, _: &mut Reporter<'_>) {
        match *event {
            Event::LoadIssued { at, transfer, .. } if self.is_on => {
                gathered.note(at, transfer, true)
            }
            Event::StoreIssued { at, transfer, .. } if self.is_on => {
                gathered.note(at, transfer, false)
            }
            _ => {}
        }
    }

    fn merge(earlier: &mut Gathered, later: Gathered) {
        for track in later.tracks {
            earlier.add(&track.map, track.is_load, track.bounds);
        }
    }

    fn conclude(gathered: &mut Gathered, reporter: &mut Reporter<'_>) {
        let sweep = |Track {
                         map,
                         is_load,
                         bounds,
                     }: &Track| {
            let reach = |(axis, dimension): (usize, &Dimension)| Reach {
                size: dimension.size,
                side: dimension.box_size,
                first: bounds.first[axis],
                last: bounds.last[axis],
                step: (bounds.last[axis] > 0).then(|| bounds.step[axis] + 1),
            };
            Sweep {
                address: map.address,
                is_load: *is_load,
                element_bytes: map.data_type.bytes(),
                swizzle: map.swizzle,
                reaches: map.dimensions().iter().enumerate().map(reach).collect(),
                shared: bounds.shared[0]..bounds.shared[1],
                site: reporter.context.program.site(bounds.farthest.1),
            }
        };
        if gathered.tracks.len() <= MOST {
            gathered.sweeps = gathered.tracks.iter().map(sweep).collect();
        }
    }

    fn finish(gathered: Gathered, examination: &mut Examination) {
        examination.sweeps = gathered.sweeps;
    }
}
