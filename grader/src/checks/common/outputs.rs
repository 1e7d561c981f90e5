//! Whether a case's output was right, which most checks ask first.

use warpgrade_reference::matmul::SPACING;

use crate::model::check::{Cases, Notes, Subject, Verdict};
use crate::model::evidence::{CaseEvidence, Cause, Problem, Run};
use crate::model::following::Product;
use crate::model::report::{Finding, FindingKind, Mistake};

/// Whether the case at this index is only for a GPU, and had none.
pub fn is_left_out(subject: &Subject<'_>, case: usize) -> bool {
    is_unfinished(subject, case) && subject.part.cases[case].is_gpu_only
}

/// Whether this machine could not run that case to its end.
pub fn is_unfinished(subject: &Subject<'_>, case: usize) -> bool {
    let run = subject.evidence.cases.get(case).map(|case| &case.run);
    matches!(run, Some(Err(problem)) if problem.cause == Cause::Limit)
}

/// The worst verdict over `cases`. Among several, a miss names its case, and one that is only for a
/// GPU counts where it can be decided.
pub fn over_cases(
    subject: &Subject<'_>,
    cases: Cases,
    decide: impl Fn(usize, &CaseEvidence) -> Verdict,
) -> Verdict {
    let all = subject.evidence.cases.iter().enumerate();
    let chosen = all.filter(|&(index, _)| cases.cover(index));
    Verdict::worst(chosen.filter_map(|(index, evidence)| {
        let verdict = match &evidence.run {
            Err(why) if is_left_out(subject, index) => Verdict::Missed(why.clone()),
            _ => decide(index, evidence),
        };
        match verdict {
            Verdict::Missed(problem) if cases == Cases::All => {
                let case = &subject.part.cases[index];
                let counts = !case.is_gpu_only || problem.cause != Cause::Limit;
                let message = case.label(&problem.message);
                counts.then_some(Verdict::Missed(Problem { message, ..problem }))
            }
            verdict => Some(verdict),
        }
    }))
}

/// The run of a case whose output was right, else why there is none.
pub fn right_run<'a>(subject: &Subject<'a>, case: usize) -> Result<&'a Run, Problem> {
    let evidence = subject.evidence.cases.get(case);
    let evidence = evidence.ok_or_else(|| Problem::grader("The case was not run."))?;
    let run = evidence.run.as_ref().map_err(Clone::clone);
    let run = run.and_then(|run| match (&run.flaw, run.replays) {
        (None, _) => by_luck(subject, case, run).map_or(Ok(run), Err),
        (Some(flaw), 1) => Err(Problem::team(flaw)),
        (Some(flaw), replays) => Err(Problem::team(format!(
            "Wrong in {} of {replays} replays. {flaw}",
            run.wrong
        ))),
    });
    run.map_err(|problem| match problem.cause {
        Cause::Team if evidence.plan.follows_placeholders => Problem::grader(format!(
            "{} But what the launcher does depends on device memory that it read back, where it got placeholders. Ask staff to grade it by hand.",
            problem.message
        )),
        _ => problem,
    })
}

/// Why a right output says nothing, if it is right only by the order in which the simulator does things.
fn by_luck(subject: &Subject<'_>, case: usize, run: &Run) -> Option<Problem> {
    let id = subject.part.cases.get(case).map(|case| &case.id);
    let findings = subject.evidence.findings.iter();
    let found = findings.filter(|it| run.device.is_none() && it.is_of_case(id));
    found.clone().find_map(|finding| {
        let why = match finding.mistake? {
            Mistake::LostUpdate => {
                "Several threads update one value here with no atomic. The simulator lets them take turns, but a GPU runs them at once and can lose an update, so only a GPU can judge the output."
            }
            Mistake::EarlyPhase => {
                "This barrier expects only part of what its copies bring. The simulator ends its phase when that part has arrived, but a GPU may bring another part first, or hang, so only a GPU can judge the output."
            }
            Mistake::EarlyArrival => {
                "This arrival is one too many unless a copy has landed by then. The simulator lets it land, but a GPU may fault, so only a GPU can judge the output."
            }
            Mistake::BlockOrder => {
                "Blocks race, as the findings show. The output is right if they run first to last, but in another order it is wrong or the run does not finish. A GPU runs them at once, so only a GPU can judge the output."
            }
            Mistake::ThreadOrder => {
                "Threads race, or go on before their data has come, as the findings show. The output is right in the simulator's usual order of threads and copies, but wrong in another that a GPU may take, so only a GPU can judge the output."
            }
            Mistake::StreamOrder => {
                "Two streams race here. The output is right if their work runs in the order in which it was asked for, but not in every order that CUDA allows, so only a GPU can judge the output."
            }
            Mistake::UnawaitedCopy => {
                "This read races with a cp.async. The simulator ends such a copy at once, but a GPU takes time over it, so only a GPU can judge the output."
            }
            Mistake::UnsetCounter | Mistake::MissingBarrier | Mistake::UnsetCopy => return None,
        };
        // A run in another order does not tell which of several races did the harm.
        let is_one_of_several = matches!(finding.mistake, Some(Mistake::BlockOrder | Mistake::ThreadOrder))
            && (found.clone()).any(|it| it.mistake == finding.mistake && it.place != finding.place);
        Some(Problem::limit(why).at(finding.place.clone().filter(|_| !is_one_of_several)))
    })
}

/// `decide` on a case whose output was right. The check on the output reports any other.
pub fn given_right(
    subject: &Subject<'_>,
    case: usize,
    decide: impl FnOnce(&Run) -> Verdict,
) -> Verdict {
    match right_run(subject, case) {
        Ok(run) => decide(run),
        Err(problem) if problem.cause == Cause::Team => Verdict::NotApplicable,
        Err(problem) => Verdict::Missed(Problem {
            cause: Cause::Limit,
            ..problem
        }),
    }
}

/// What the simulator saw of a case that it ran on sparse factors.
pub fn sparse_product<'a>(subject: &Subject<'a>, case: usize) -> Option<&'a Product> {
    subject.evidence.followed.get(&case)?.product.as_ref()
}

/// Whether the output was right in `cases`.
pub fn output(subject: &Subject<'_>, cases: Cases) -> Verdict {
    over_cases(subject, cases, |index, _| match right_run(subject, index) {
        Ok(_) if sparse_product(subject, index).is_some() => Verdict::Holds(format!(
            "The output is right on the simulator, for a seeded sample of its terms: every element was compared, but only about 1 in {SPACING} of the inputs' values was not zero. A GPU checks dense inputs."
        )),
        Ok(_)
            if (0..subject.part.cases.len())
                .any(|it| cases.cover(it) && is_left_out(subject, it)) =>
        {
            Verdict::Holds(
                "The output is right on the simulator. A GPU also checks larger cases.".into(),
            )
        }
        Ok(Run { device: None, .. }) => {
            Verdict::Holds("The output is right on the simulator.".into())
        }
        Ok(run) => Verdict::Holds(format!(
            "The output is right in {0} of {0} replays.",
            run.replays
        )),
        Err(problem) => Verdict::Missed(problem),
    })
}

/// Flags each of `cases` whose output was right only sometimes.
pub fn note_races(subject: &Subject<'_>, cases: Cases, notes: &mut Notes) {
    for (index, evidence) in subject.evidence.cases.iter().enumerate() {
        if let Ok(run) = &evidence.run
            && cases.cover(index)
            && (1..run.replays).contains(&run.wrong)
        {
            let message = subject.part.cases[index].label(&format!(
                "The output was right in {} of {} replays, which points to a race.",
                run.replays - run.wrong,
                run.replays
            ));
            notes
                .findings
                .push(Finding::new(FindingKind::Intermittent, message).for_staff());
        }
    }
}
