//! Where an output's bytes came from, which proves a technique with no altered replay.

use warpgrade_reference::kernel::Kernel;

use crate::model::check::{CaseSoFar, Notes, Subject, Want};
use crate::model::following::{Followed, Origins};
use crate::model::report::{Finding, FindingKind, Place, Work};
use crate::model::rubric::Case;

/// What following `input` showed, if it could be done.
pub fn origins(followed: Option<&Followed>, input: usize) -> Option<&Origins> {
    followed?.of(input)?.as_ref().ok()
}

/// Asks to have `input` followed, unless that has been tried or can show nothing. A histogram's
/// counts hold none of its input's bytes, and nothing says which bytes an own reference's outputs hold.
pub fn want_origins(so_far: &CaseSoFar<'_>, input: usize) -> Option<Want> {
    let is_untried = so_far.followed?.of(input).is_none();
    let workload = so_far.workload();
    let can_tell = workload.has_kernel() && workload.kernel() != Kernel::Histogram;
    (is_untried && can_tell).then_some(Want::Origins(input))
}

/// Adds a finding for staff that a technique is not proved, unless the part has one.
pub fn note_unproved(notes: &mut Notes, message: String) {
    let kind = FindingKind::UnprovedTechnique;
    if notes.findings.iter().all(|finding| finding.kind != kind) {
        notes.findings.push(Finding::new(kind, message).for_staff());
    }
}

/// Tells staff if a pass rests on altered replays, which code can notice, because the simulator
/// could not follow the kernel. That is no news of a matmul, which needs the tensor cores.
pub fn note_unfollowed(subject: &Subject<'_>, notes: &mut Notes) {
    let tried = subject
        .evidence
        .followed
        .values()
        .flat_map(|case| &case.origins);
    let is_matmul = |case: &Case| case.workload.kernel() == Kernel::Matmul;
    if let Some(problem) = tried
        .filter_map(|(_, origins)| origins.as_ref().err())
        .next()
        && !subject.part.cases.iter().any(is_matmul)
    {
        let why = problem.message.trim_start_matches("Undecided: ");
        note_unproved(
            notes,
            format!(
                "The simulator could not follow the data through this kernel, so its technique was judged by weaker tests. This costs no points, and staff should read the code. The simulator said: {why}"
            ),
        );
    }
}

/// Flags a part whose sampled blocks cannot be the ones that do the work.
pub fn note_missed_work(subject: &Subject<'_>, notes: &mut Notes) {
    if (subject.evidence.followed.values()).any(|case| case.has_missed_work) {
        note_unproved(
            notes,
            "The blocks and launches that were sampled account for under half of the data, so the grader cannot tell which warps and how much shared memory do the work. This costs no points, and staff should read the code.".into(),
        );
    }
}

/// What a typical block does in each case where that was seen, and where its kernel is launched.
pub fn work<'a>(
    subject: &Subject<'a>,
) -> impl Iterator<Item = (&'a Work, Option<Place>)> + use<'a> {
    let evidence = subject.evidence;
    evidence.followed.iter().filter_map(|(&case, followed)| {
        let work = followed.work.as_ref()?;
        let mut launches = evidence.cases.get(case)?.plan.working();
        let launch = launches.find(|launch| launch.facts.kernel == work.kernel);
        Some((work, launch.and_then(|launch| launch.place.clone())))
    })
}
