//! Building, recording, running and judging a part by hand, with no `Grader`.

use std::num::NonZeroUsize;

use warpgrade::build::{Builder, Stage};
use warpgrade::cache::Cache;
use warpgrade::check;
use warpgrade::evidence::{Probe, Run};
use warpgrade::record::Recorder;
use warpgrade::rubric::{Rubric, Rule};
use warpgrade::run::{Engine, Job};
use warpgrade::sandbox::{Mode, Sandbox};
use warpgrade::toolchain::Toolchain;

use super::grading::{SEED, load, solution};
use crate::support::{LOAD, binary};

#[test]
fn each_stage_feeds_the_next() {
    let rubric = Rubric::load(None).unwrap();
    let part = load(&rubric)[0];
    let (cache, sandbox) = (Cache::locate(), Sandbox::detect(&binary(), Mode::Auto));
    let toolchain = Toolchain::find(&cache, None).unwrap();
    let builder = Builder::new(toolchain, sandbox, cache, rubric.compile_seconds);
    let stage = Stage::new(solution()).unwrap();
    let (program, mut evidence) = builder
        .build(&rubric, &[part], &stage, NonZeroUsize::MIN)
        .remove(0);
    let program = program.unwrap();
    assert_eq!(evidence.file.as_deref(), Some(LOAD));

    let recorder = Recorder {
        builder: &builder,
        stage: &stage,
        part,
        program: &program,
        seconds: rubric.launcher_seconds,
    };
    let recording = recorder.record(0, &mut evidence).unwrap();
    let plan = recording.summary.clone();
    assert_eq!(plan.launches[0].facts.grid, [1, 1, 1]);

    let job = Job {
        rubric: &rubric,
        part,
        case: 0,
        stage: &stage,
        image: &program.image,
        seed: SEED,
    };
    job.run(&mut Engine::Sim, recording, &mut evidence);
    let run = evidence.cases[0].run.as_ref().unwrap();
    assert!(run.replays > 0 && run.wrong == 0 && run.device.is_none());
    assert_eq!(
        check::judge(&rubric.device, part, &evidence).score(),
        part.points()
    );

    // What the checks ask for follows from the part's rules, and a wrong output ends the asking.
    let with_rule = |rule| {
        let mut part = part.clone();
        part.checks[3].rule = rule;
        part
    };
    let wrong = Run {
        wrong: 1,
        ..run.clone()
    };
    let unswizzled = with_rule(Rule::Unswizzled { case: 0 });
    assert_eq!(
        check::wanted_probes(&unswizzled, 0, &plan, run),
        [Probe::SwizzleOff]
    );
    assert_eq!(check::wanted_probes(&unswizzled, 0, &plan, &wrong), []);

    let hazards = with_rule(Rule::NoHazards {
        kinds: vec!["deadlock".into()],
    });
    assert!(check::wants_simulator(&hazards, 0, &plan, run));
    assert!(!check::wants_simulator(&hazards, 0, &plan, &wrong));
    assert!(!check::wants_simulator(&unswizzled, 0, &plan, run));

    let mut multiplying = plan.clone();
    multiplying.launches[0].has_wgmma = true;
    multiplying.instructions.insert(
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16".into(),
        None,
    );
    let code_probes = |part| check::code_probes(part, [&multiplying].into_iter());
    let wgmma = with_rule(Rule::UsesWgmma);
    assert_eq!(code_probes(&wgmma), [Probe::NegateWgmma]);
    assert_eq!(code_probes(part), []);
}
