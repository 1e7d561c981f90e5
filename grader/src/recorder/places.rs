//! From return addresses in a launcher to the team's own lines.

use std::collections::{HashMap, HashSet};

use super::calls::Runtime;
use super::wire::Trace;
use super::{Recorder, libraries};
use crate::model::libraries::Library;
use crate::model::report::Place;

/// The most addresses that are looked up.
const MAX_ADDRESSES: usize = 1024;

/// A line that is running, or that has had the running one inlined into it.
enum Frame {
    Team(Place),
    Library(Library),
}

/// Where a launcher's calls were made.
pub struct Places {
    /// The lines behind each address, innermost first.
    frames: HashMap<u64, Vec<Frame>>,
    /// The calls that encoded a tensor map.
    maps: HashSet<Trace>,
}

impl Places {
    /// Looks up the traces that a recording may need to show.
    pub fn resolve(recorder: &Recorder<'_>, runtime: &Runtime<'_>) -> Self {
        let remarks = runtime
            .gap
            .iter()
            .chain(&runtime.remarks)
            .map(|remark| &remark.trace);
        let maps = runtime.map_calls.iter().map(|call| &call.trace);
        let traces = [&runtime.last_trace]
            .into_iter()
            .chain(remarks)
            .chain(maps.clone());
        let (mut seen, sources) = (HashSet::new(), recorder.sources);
        let mut launches: Vec<_> = runtime.launch_traces.iter().collect();
        launches.dedup();
        // The program is linked low; anything above is in a shared library.
        let traces = (traces.chain(launches).chain(&runtime.heap.traces))
            .chain(runtime.traces_of_streamed_steps());
        let addresses: Vec<_> = (traces.flat_map(call_sites))
            .filter(|&address| address < 1 << 32 && seen.insert(address))
            .take(MAX_ADDRESSES)
            .collect();
        let (mut places, mut current) = (HashMap::<_, Vec<_>>::new(), 0);
        for line in recorder
            .toolchain
            .source_lines(recorder.sandbox, &recorder.program.executable, &addresses)
            .lines()
        {
            if let Some(address) = line
                .strip_prefix("0x")
                .and_then(|digits| u64::from_str_radix(digits, 16).ok())
            {
                current = address;
            } else if let Some((path, rest)) = line.rsplit_once(':') {
                let number = rest.split(' ').next().and_then(|it| it.parse().ok());
                let own = number.and_then(|number| sources.place(path, number));
                let of_library = || libraries::of_file(sources, path).map(Frame::Library);
                let frame = own.map(Frame::Team).or_else(of_library);
                places.entry(current).or_default().extend(frame);
            }
        }
        Self {
            frames: places,
            maps: maps.cloned().collect(),
        }
    }

    fn frames(&self, trace: &Trace) -> impl Iterator<Item = &Frame> {
        call_sites(trace)
            .filter_map(|address| self.frames.get(&address))
            .flatten()
    }

    fn lines(&self, trace: &Trace) -> impl Iterator<Item = &Place> {
        self.frames(trace).filter_map(|frame| match frame {
            Frame::Team(place) => Some(place),
            Frame::Library(_) => None,
        })
    }

    /// The library that the team's code called, if it is a library that made the call at `trace`.
    pub fn library_called(&self, trace: &Trace) -> Option<Library> {
        let mut called = None;
        for frame in self.frames(trace) {
            match frame {
                Frame::Library(library) => called = Some(*library),
                Frame::Team(_) => return called,
            }
        }
        None
    }

    /// The team's line that led to `trace`: a launch and not the stub that nvcc puts at the
    /// kernel's own line, and a line of a `.cu` file and not of a header's error helper. A map
    /// that is made among a launch's arguments keeps its own line.
    pub fn of(&self, trace: &Trace) -> Option<Place> {
        let launch = self
            .lines(trace)
            .filter(|_| !self.maps.contains(trace))
            .find(|place| place.source.contains("<<<") || place.source.contains(">>>"));
        let in_source = || {
            self.lines(trace)
                .find(|place| place.file.to_lowercase().ends_with(".cu"))
        };
        launch
            .or_else(in_source)
            .or_else(|| self.lines(trace).next())
            .cloned()
    }
}

/// A return address lies just past its call, which may be on the next line.
fn call_sites(trace: &Trace) -> impl Iterator<Item = u64> {
    trace.iter().filter_map(|address| address.checked_sub(1))
}
