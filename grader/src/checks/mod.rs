//! Scoring: a pure function from a rubric's part and its evidence to a report's part.
//!
//! `docs/adding-a-check.md` shows how to add a kind.

// The kinds of check. Each file registers its own name, so its line here is all that it needs.
pub mod blocks_per_sm;
pub mod cluster;
pub mod compiles;
pub mod correct;
mod depends;
pub mod instructions;
pub mod launch;
pub mod libraries;
pub mod no_hazards;
pub mod shared_memory;
pub mod single_block;
pub mod speed;
pub mod swizzle_mode;
pub mod unswizzled;
pub mod uses_distributed_shared_memory;
pub mod uses_multicast;
pub mod uses_tma;
pub mod uses_wgmma;
pub mod warps;
pub mod wgmma_swizzle;
pub mod whole_warps;

mod advice;
mod causes;
pub mod common;
#[cfg(test)]
pub mod example;
mod gates;
mod minor_launches;
mod puzzle;

use warpgrade_reference::gpu::GpuModel;

use crate::model::check::{CaseSoFar, Notes, Subject, Verdict, Want};
use crate::model::evidence::{Evidence, Problem};
use crate::model::report;
use crate::model::rubric::{Device, Part};

/// The most launches and tiles that a report lists.
const MAX_FACTS: usize = 8;

/// What the checks of a part want to know of a case, each thing once.
pub fn wants(so_far: &CaseSoFar<'_>) -> Vec<Want> {
    let (checks, mut wants) = (so_far.part.checks.iter(), Vec::new());
    add_new(
        &mut wants,
        checks
            .flat_map(|check| check.kind.wants(so_far))
            .chain(minor_launches::want(so_far)),
        usize::MAX,
    );
    wants
}

/// Whether running `part` again, on the same machine, would tell its checks more than `evidence` does.
pub fn lack_evidence(device: &Device, part: &Part, evidence: &Evidence) -> bool {
    part.checks.iter().any(|check| {
        check.kind.lacks_evidence(&Subject {
            device,
            part,
            check,
            evidence,
        })
    })
}

/// Decides every check of `part`.
pub fn judge(device: &Device, gpu: &GpuModel, part: &Part, evidence: &Evidence) -> report::Part {
    let mut notes = Notes {
        findings: evidence.findings.clone(),
        ..Notes::default()
    };
    for plan in evidence.cases.iter().map(|case| &case.plan) {
        let launches = plan.launches.iter().map(|group| group.facts.clone());
        add_new(&mut notes.facts.launches, launches, MAX_FACTS);
        add_new(&mut notes.facts.tiles, plan.tiles.clone(), MAX_FACTS);
    }
    let maps = evidence.maps.values().flatten();
    // A refusal that the launcher got over is a finding already.
    let maps = maps.filter(|map| map.refusal.is_none() || evidence.launch_problem.is_some());
    add_new(&mut notes.facts.maps, maps.cloned(), MAX_FACTS);
    let work = evidence
        .followed
        .values()
        .filter_map(|case| case.work.clone());
    add_new(&mut notes.facts.work, work, MAX_FACTS);
    notes.facts.timeline.clone_from(&evidence.timeline);
    notes.facts.pictures.clone_from(&evidence.pictures);
    let subject = |check| Subject {
        device,
        part,
        check,
        evidence,
    };
    let subjects: Vec<_> = part.checks.iter().map(subject).collect();
    let verdicts: Vec<_> = subjects
        .iter()
        .map(|subject| verdict(subject, &mut notes))
        .collect();
    let told = evidence.sms.and_then(|sms| gpu.with_sms(sms));
    notes
        .findings
        .extend(advice::findings(told.unwrap_or(gpu), part, evidence));
    let secrets = puzzle::secrets(part, evidence, &notes.facts);
    let mut judged = report::Part {
        id: part.id.clone(),
        title: part.title.clone(),
        file: evidence.file.clone(),
        checks: gates::settle(&subjects, &verdicts),
        findings: notes.findings,
        facts: notes.facts,
        output: evidence.output.text(),
        compiler_output: evidence.compiler_output.clone(),
        secrets,
    };
    causes::explain(&subjects, &mut judged);
    judged
}

/// A kind that needs a launch is asked only when there is evidence for each of the part's cases.
fn verdict(subject: &Subject<'_>, notes: &mut Notes) -> Verdict {
    let Subject {
        part,
        check,
        evidence,
        ..
    } = subject;
    if !check.kind.needs_launch() {
        check.kind.verdict(subject, notes)
    } else if evidence.compile_problem.is_some() || evidence.launch_problem.is_some() {
        Verdict::NotApplicable
    } else if evidence.cases.len() != part.cases.len() {
        Verdict::Missed(Problem::grader(
            "These results are for another rubric's cases. Grade again.",
        ))
    } else {
        minor_launches::forgiving(subject, notes)
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>, most: usize) {
    for item in items {
        if list.len() < most && !list.contains(&item) {
            list.push(item);
        }
    }
}
