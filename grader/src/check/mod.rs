//! Scoring: a pure function from a rubric's part and its evidence to a report's part.

mod advice;
mod clusters;
mod instructions;
mod launch_rules;
mod output;
pub mod rate;
mod tma;
mod wgmma;

pub use self::wgmma::code_probes;
use crate::evidence::{CaseEvidence, Cause, Evidence, PlanSummary, Probe, Run, Setback};
use crate::report::{self, Facts, Finding, Points, Status};
use crate::rubric::{Check, Device, Part, Rule};

/// The most launches and tiles that a report lists.
const MAX_FACTS: usize = 8;

/// What a check comes to by itself, before its prerequisites are looked at.
#[derive(Clone, Debug)]
enum Verdict {
    Holds(String),
    /// It does not hold, or cannot be decided; the cause says which.
    Missed(Setback),
    /// It does not hold, and earns this much all the same.
    Partly(Points, String),
    /// It cannot be asked of a wrong output.
    Moot,
}

impl Verdict {
    fn fails(message: impl Into<String>) -> Self {
        Self::Missed(Setback::team(message))
    }

    fn cause(&self) -> Option<Cause> {
        match self {
            Self::Missed(setback) => Some(setback.cause),
            Self::Partly(..) => Some(Cause::Team),
            _ => None,
        }
    }

    /// The verdict over several cases: a failure, else a doubt, else a pass.
    fn worst(verdicts: impl IntoIterator<Item = Self>) -> Self {
        let rank = |verdict: &Self| match verdict {
            Self::Missed(setback) => [Cause::Team, Cause::Grader, Cause::Limit]
                .iter()
                .position(|&cause| cause == setback.cause)
                .unwrap_or(0),
            Self::Partly(..) => 0,
            Self::Holds(_) => 3,
            Self::Moot => 4,
        };
        verdicts.into_iter().min_by_key(rank).unwrap_or(Self::Moot)
    }
}

/// A share as a percentage, rounded down so that a miss never reads as its threshold.
fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0 + 1e-9).floor() / 10.0)
}

/// Whether a check on `chosen`, or with none on every case, covers `case`.
fn covers(chosen: Option<usize>, case: usize) -> bool {
    chosen.is_none_or(|chosen| chosen == case)
}

/// The probes that the checks need of a case, given its replays so far.
pub fn wanted_probes(part: &Part, case: usize, plan: &PlanSummary, run: &Run) -> Vec<Probe> {
    let (workload, mut probes) = (&part.cases[case].workload, Vec::new());
    for check in part.checks.iter().filter(|_| run.wrong == 0) {
        let wanted = match check.rule {
            Rule::UsesTma { ref transfers } => tma::wanted_probes(workload, transfers, plan, run),
            Rule::SwizzleMode { buffer, swizzle } => {
                launch_rules::swizzle_probes(workload, buffer, swizzle, plan)
            }
            Rule::Unswizzled { case: checked } if checked == case => vec![Probe::SwizzleOff],
            Rule::UsesMulticast { ref min_blocks } => {
                clusters::multicast_probes(plan, min_blocks[case])
            }
            Rule::UsesDistributedSharedMemory { .. } => clusters::remote_probes(plan),
            ref rule => {
                Vec::from_iter(wgmma::code_probe(rule, plan).filter(|_| run.device.is_some()))
            }
        };
        for probe in wanted {
            if !probes.contains(&probe) {
                probes.push(probe);
            }
        }
    }
    probes
}

/// Whether a case that has run on a card needs the simulator's view as well.
pub fn wants_simulator(part: &Part, case: usize, plan: &PlanSummary, run: &Run) -> bool {
    let workload = &part.cases[case].workload;
    part.checks
        .iter()
        .filter(|_| run.wrong == 0)
        .any(|check| match &check.rule {
            Rule::UsesTma { transfers } => tma::is_open(workload, transfers, plan, run),
            Rule::UsesDistributedSharedMemory { .. } => clusters::needs_count(workload, run),
            Rule::NoHazards { .. } => true,
            _ => false,
        })
}

/// Decides every check of `part`.
pub fn judge(device: &Device, part: &Part, evidence: &Evidence) -> report::Part {
    let mut judge = Judge {
        device,
        part,
        evidence,
        findings: evidence.findings.clone(),
        facts: Facts::default(),
    };
    for case in &evidence.cases {
        add_new(
            &mut judge.facts.launches,
            case.plan.launches.iter().map(|group| &group.facts),
        );
        add_new(&mut judge.facts.tiles, &case.plan.tiles);
    }
    let verdicts: Vec<_> = part
        .checks
        .iter()
        .map(|check| judge.decide(check))
        .collect();
    judge.advise();
    report::Part {
        id: part.id.clone(),
        title: part.title.clone(),
        file: evidence.file.clone(),
        checks: (0..verdicts.len())
            .map(|index| judge.settle(index, &verdicts))
            .collect(),
        findings: judge.findings,
        facts: judge.facts,
        output: evidence.output.text(),
        compiler_output: evidence.compiler_output.clone(),
    }
}

fn add_new<'a, T: Clone + PartialEq + 'a>(
    list: &mut Vec<T>,
    items: impl IntoIterator<Item = &'a T>,
) {
    for item in items {
        if list.len() < MAX_FACTS && !list.contains(item) {
            list.push(item.clone());
        }
    }
}

struct Judge<'a> {
    device: &'a Device,
    part: &'a Part,
    evidence: &'a Evidence,
    findings: Vec<Finding>,
    facts: Facts,
}

impl Judge<'_> {
    fn decide(&mut self, check: &Check) -> Verdict {
        let Evidence {
            build_setback,
            launch_setback,
            cases,
            ..
        } = self.evidence;
        let stage = |setback: &Option<Setback>, success: &str| {
            setback
                .clone()
                .map_or(Verdict::Holds(success.into()), Verdict::Missed)
        };
        match check.rule {
            Rule::Compiles => stage(build_setback, "The file compiles."),
            Rule::Launch if build_setback.is_some() => Verdict::Moot,
            Rule::Launch => stage(
                launch_setback,
                "The launcher returned, having launched a kernel.",
            ),
            _ if build_setback.is_some() || launch_setback.is_some() => Verdict::Moot,
            _ if cases.len() != self.part.cases.len() => Verdict::Missed(Setback::grader(
                "These results are for another rubric's cases. Grade again.",
            )),
            Rule::SingleBlock { note_threads_above } => self.single_block(note_threads_above),
            Rule::SharedMemory {
                min_bytes,
                note_below_bytes,
            } => self.shared_memory(min_bytes, note_below_bytes),
            Rule::Warps { min_warps } => self.warps(min_warps),
            Rule::WholeWarps => self.whole_warps(),
            Rule::Cluster(ref bounds) => self.cluster(bounds),
            Rule::BlocksPerSm(ref bounds) => self.blocks_per_sm(bounds),
            Rule::Instructions {
                ref required,
                ref forbidden,
            } => self.instructions(required, forbidden),
            Rule::UsesMulticast { ref min_blocks } => self.uses_multicast(min_blocks),
            Rule::UsesDistributedSharedMemory { case } => self.uses_distributed_shared_memory(case),
            Rule::UsesWgmma => self.uses_wgmma(),
            Rule::WgmmaSwizzle { swizzle } => self.wgmma_swizzle(swizzle),
            Rule::SwizzleMode { buffer, swizzle } => self.swizzle_mode(buffer, swizzle),
            Rule::UsesTma { ref transfers } => self.uses_tma(transfers),
            Rule::Correct { case } => self.correct(case),
            Rule::Unswizzled { case } => self.unswizzled(case),
            Rule::NoHazards { ref kinds } => self.no_hazards(kinds),
            Rule::Rate(ref rate) => self.rate(check, rate),
        }
    }

    /// The worst verdict over the chosen case, or with none over all. A miss names its case.
    fn over_cases(
        &self,
        chosen: Option<usize>,
        decide: impl Fn(usize, &CaseEvidence) -> Verdict,
    ) -> Verdict {
        let cases = self
            .evidence
            .cases
            .iter()
            .enumerate()
            .filter(|&(index, _)| covers(chosen, index));
        Verdict::worst(cases.map(|(index, case)| match decide(index, case) {
            Verdict::Missed(setback) if chosen.is_none() => Verdict::Missed(Setback {
                message: self.part.cases[index].label(&setback.message),
                ..setback
            }),
            verdict => verdict,
        }))
    }

    /// Whether a right output was reached in some way. What the plan has `ruled_out` needs no run;
    /// else `decide` reads the probes, and one that gave no output leaves the check undecided.
    fn proof(
        &self,
        case: usize,
        ruled_out: Option<String>,
        decide: impl FnOnce(&Run) -> Result<Verdict, Setback>,
    ) -> Verdict {
        let unproved = |setback: Setback| {
            Verdict::Missed(Setback {
                cause: if setback.cause == Cause::Team {
                    Cause::Limit
                } else {
                    setback.cause
                },
                message: format!(
                    "The output was right, but the replay that shows how it was reached gave no answer, so ask staff to read the code. {}",
                    setback.message
                ),
                ..setback
            })
        };
        match ruled_out {
            Some(reason) => match self.given_right(case, |_| Verdict::fails(&reason)) {
                Verdict::Moot => Verdict::Moot,
                _ => Verdict::fails(reason),
            },
            None => self.given_right(case, |run| decide(run).unwrap_or_else(unproved)),
        }
    }

    /// The checks that must hold before the one at `index` counts, nearest cause first.
    fn prerequisites(&self, index: usize) -> Vec<usize> {
        let checks = &self.part.checks;
        let mut needed: Vec<_> = (0..index.min(2))
            .chain(checks[index].needs.iter().copied())
            .collect();
        let mut next = 0;
        while let Some(&need) = needed.get(next) {
            let further: Vec<_> = checks[need]
                .needs
                .iter()
                .copied()
                .filter(|further| !needed.contains(further))
                .collect();
            needed.extend(further);
            next += 1;
        }
        let is_gate = |other: &usize| {
            checks[index].points > Points::ZERO && checks[*other].points == Points::ZERO
        };
        needed.extend((2..checks.len()).filter(is_gate));
        needed
    }

    /// A check's own verdict, weighed with those of its prerequisites, so that one mistake shows as
    /// one failure.
    fn settle(&self, index: usize, verdicts: &[Verdict]) -> report::Check {
        let (check, own) = (&self.part.checks[index], &verdicts[index]);
        let prerequisites = self.prerequisites(index);
        let first = |causes: &[Cause]| {
            prerequisites.iter().copied().find(|&other| {
                verdicts[other]
                    .cause()
                    .is_some_and(|cause| causes.contains(&cause))
            })
        };
        let (failed, open) = (first(&[Cause::Team]), first(&[Cause::Grader, Cause::Limit]));
        // A wrong output is a mistake of its own, whatever else has failed.
        let output = self
            .output_for(&check.rule)
            .filter(|_| !matches!(own, Verdict::Moot));
        let was_wrong = output
            .as_ref()
            .is_some_and(|output| output.cause() == Some(Cause::Team));
        let behind = |other: usize, state: &str| {
            let id = &self.part.checks[other].id;
            match output {
                Some(Verdict::Holds(_)) => format!("The output was right, but `{id}` {state}."),
                _ => format!("Needs `{id}`, which {state}."),
            }
        };
        let (status, undecided, message, place) = match (own, failed, open) {
            (Verdict::Missed(setback), _, _)
                if setback.cause == Cause::Team && (was_wrong || failed.is_none()) =>
            {
                (
                    Status::Fail,
                    false,
                    setback.message.clone(),
                    setback.place.clone(),
                )
            }
            (_, Some(failed), _) => (Status::Skipped, false, behind(failed, "failed"), None),
            (Verdict::Holds(_) | Verdict::Partly(..) | Verdict::Moot, _, Some(open)) => {
                (Status::Skipped, true, behind(open, "is undecided"), None)
            }
            (Verdict::Moot, ..) => (Status::Skipped, false, "Needs a right output.".into(), None),
            (Verdict::Holds(message), ..) => (Status::Pass, false, message.clone(), None),
            (Verdict::Partly(_, message), ..) => (Status::Fail, false, message.clone(), None),
            (Verdict::Missed(setback), ..) => {
                let status = if setback.cause == Cause::Grader {
                    Status::Error
                } else {
                    Status::Skipped
                };
                (status, true, setback.message.clone(), setback.place.clone())
            }
        };
        report::Check {
            id: check.id.clone(),
            status,
            points: match (status, own) {
                (Status::Pass, _) => check.points,
                (Status::Fail, &Verdict::Partly(points, _)) => points,
                _ => Points::ZERO,
            },
            max_points: check.points,
            undecided,
            message,
            hint: check.hint.clone().filter(|_| status == Status::Fail),
            place,
        }
    }
}
