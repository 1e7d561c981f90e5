//! The uses of Thrust and CUB in the kernels that a launcher launches.

use std::collections::HashSet;

use warpgrade_simulator::ptx::{Function, Module};

use super::calls::Runtime;
use super::places::Places;
use crate::model::libraries::{Library, LibraryUse, defining_file};
use crate::model::plan::{ARENA, Action, HEAP, Step};
use crate::model::report::Place;
use crate::model::sources::Sources;

/// The library of the header at `path`. A team's own folders may have any names.
pub(super) fn of_file(sources: &Sources, path: &str) -> Option<Library> {
    Library::of_header(path).filter(|_| sources.file(path).is_none())
}

/// The first use of each library.
pub(super) fn uses(runtime: &Runtime<'_>, places: &Places, sources: &Sources) -> Vec<LibraryUse> {
    let (image, mut uses) = (runtime.image, Vec::<LibraryUse>::new());
    if !(image.module.files.values()).any(|path| of_file(sources, path).is_some()) {
        return uses;
    }
    let (mut sites, mut kernels) = (HashSet::new(), HashSet::new());
    let launches = runtime.plan.launches().zip(&runtime.launch_traces);
    for (launch, trace) in launches.skip(launches_of_the_harness(runtime)) {
        let name = &launch.kernel;
        let (true, Some(kernel), Some(described)) = (
            sites.insert((name, trace)),
            image.module.kernel(name),
            image.kernels.get(name),
        ) else {
            continue;
        };
        let mut add = |library, place: Option<Place>| {
            if uses.iter().all(|it| it.library != library) {
                uses.push(LibraryUse {
                    library,
                    kernel: described.name.clone(),
                    place: place.or_else(|| places.of(trace)),
                });
            }
        };
        let owner = defining_file(&image.module, kernel).and_then(|path| of_file(sources, &path));
        if let Some(owner) = owner {
            let surely = (owner == Library::Thrust).then_some(owner);
            add(places.library_called(trace).or(surely), None);
        }
        if kernels.insert(name) {
            let mut called = |library, place| add(Some(library), place);
            for_each_call(&image.module, kernel, owner.is_none(), sources, &mut called);
        }
    }
    uses
}

/// Visits each place where device code passes from the team's lines into a library. What a library
/// calls in its turn is its own affair.
fn for_each_call(
    module: &Module,
    kernel: &Function,
    is_teams: bool,
    sources: &Sources,
    visit: &mut dyn FnMut(Library, Option<Place>),
) {
    let instructions = module.reachable_instructions(kernel);
    let mut seen = HashSet::new();
    for location in instructions.map(|it| it.location) {
        if !seen.insert(location) {
            continue;
        }
        // A function that was not inlined has no line of its caller's.
        let mut caller = is_teams.then_some(None);
        for line in module.source_chain(location).iter().rev() {
            if let Some(place) = sources.place(&line.file, line.line) {
                caller = Some(Some(place));
            } else if let Some(library) = of_file(sources, &line.file)
                && let Some(place) = caller.take()
            {
                visit(library, place);
            }
        }
    }
}

/// The launches of static objects, such as a harness's `device_vector`. They run before the launcher
/// is called, and do none of its work unless they have found its buffers.
fn launches_of_the_harness(runtime: &Runtime<'_>) -> usize {
    let early = runtime.plan.steps.iter();
    let early = early.take(runtime.steps_before_call.unwrap_or(0));
    let is_buffer = |address: u64| (ARENA..HEAP).contains(&address);
    let finds_a_buffer = |step: &Step| match &step.action {
        &Action::Copy { to, from, .. } => is_buffer(to) || is_buffer(from),
        action => {
            (action.payload().as_chunks().0.iter()).any(|&word| is_buffer(u64::from_le_bytes(word)))
        }
    };
    match early.clone().any(finds_a_buffer) {
        true => 0,
        false => (early.filter(|step| matches!(step.action, Action::Launch(_)))).count(),
    }
}
