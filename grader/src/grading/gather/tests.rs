//! The replays and the verdicts on speed, against a scripted card: a real one cannot be made busy,
//! intermittent or too fast on demand.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use warpgrade_reference::gpu::GpuModel;
use warpgrade_reference::mismatch::Tally;

use super::*;
use crate::grading::rubric;
use crate::model::image::Image;
use crate::model::plan::{Action, Launch, Plan, Step};
use crate::model::report::{self, FindingKind, Status};
use crate::model::routes::Route;
use crate::model::rubric::{DEFAULT, Rubric, Transfer};
use crate::model::sources::Sources;
use crate::os::parallel;
use crate::os::process::Output;

const H100: &str = GpuModel::H100.name;

/// For the n-th replay: its speed, the control's, and whether its output is right.
type Script = fn(usize) -> (f64, f64, bool);

struct Card<'a> {
    job: Job<'a>,
    name: &'a str,
    script: Script,
    seeds: HashSet<u64>,
    /// The replays that it has been told will come next.
    promised: Vec<ReplayRequest>,
}

impl<'a> Card<'a> {
    fn new(job: Job<'a>, name: &'a str, script: Script) -> Self {
        Self {
            job,
            name,
            script,
            seeds: HashSet::new(),
            promised: Vec::new(),
        }
    }
}

impl Backend for Card<'_> {
    fn device(&self) -> Option<&str> {
        Some(self.name)
    }

    fn take_output(&mut self) -> Output {
        Output::default()
    }

    fn replay_before(
        &mut self,
        request: ReplayRequest,
        later: &[ReplayRequest],
    ) -> Result<Replay, Problem> {
        let promised = std::mem::take(&mut self.promised);
        assert!(promised.is_empty() || promised == [&[request], later].concat());
        let replay = self.replay(request);
        self.promised = later.into();
        replay
    }

    fn replay(&mut self, request: ReplayRequest) -> Result<Replay, Problem> {
        assert_eq!(self.promised, []);
        let (speed, control, is_right) = (self.script)(self.seeds.len());
        assert!(
            self.seeds.insert(request.seed),
            "each replay must have new input"
        );
        let workload = self.job.workload();
        let mut window = workload.expected(request.seed).window(0, 64);
        window[0] ^= u8::from(!is_right);
        let [seconds, control_seconds] =
            [speed, control].map(|tb_per_s| workload.bytes_moved() as f64 / tb_per_s / 1e12);
        Ok(Replay {
            tally: Tally {
                wrong: (!is_right).into(),
                ..Tally::default()
            },
            window,
            seconds: Some(seconds),
            control_seconds: (request.control)
                .filter(|control| seconds >= control.after.as_secs_f64())
                .map(|_| control_seconds),
            ..Replay::default()
        })
    }
}

static TMA_BOTH_WAYS: LazyLock<PlanSummary> = LazyLock::new(|| PlanSummary {
    routes: ([Transfer::Load, Transfer::Store]
        .into_iter()
        .map(Route::Tensor))
    .collect(),
    ..PlanSummary::default()
});

/// The large copy of a rubric that is shaped like the built-in one.
fn job<'a>(rubric: &'a Rubric, sources: &'a Sources, image: &'a Image, plan: &'a Plan) -> Job<'a> {
    Job {
        rubric,
        part: &rubric.parts[3],
        case: 0,
        sources,
        image,
        plan,
        heap: &[],
        step_places: &[],
        second_call: None,
        seed: 1,
        threads: std::num::NonZeroUsize::MIN,
        follows_bytes: true,
        references: None,
    }
}

/// Grades the built-in rubric's copy at 2.1 TB/s; also gives the number of replays.
fn grade(device: &str, script: Script) -> (report::Part, usize) {
    grade_with("", device, script)
}

/// The same, with more keys in that check.
fn grade_with(keys: &str, device: &str, script: Script) -> (report::Part, usize) {
    let text = DEFAULT.replacen("tolerance = 0\n", keys, 1);
    let rubric = rubric::parse(&text, Path::new("")).unwrap();
    let (sources, image, recorded) = Default::default();
    let job = job(&rubric, &sources, &image, &recorded);
    let (mut card, plan) = (Card::new(job, device, script), TMA_BOTH_WAYS.clone());
    let mut gatherer = Gatherer::new(job, &plan, Some(&mut card), Ahead::NOTHING);
    let run = gatherer.gather().map(|()| gatherer.run);
    assert!(run.is_err() || card.promised.is_empty());
    let evidence = Evidence {
        cases: vec![CaseEvidence { plan, run }],
        ..Evidence::default()
    };
    (
        checks::judge(&rubric.device, rubric.gpu, job.part, &evidence),
        card.seeds.len(),
    )
}

#[test]
fn speed_is_decided_only_when_the_card_can_be_trusted() {
    let cases: [(&str, Script, Status, usize, bool); 10] = [
        (H100, |_| (2.9, 3.02, true), Status::Pass, 21, false),
        (H100, |_| (1.7, 3.02, true), Status::Fail, 21, false),
        (
            H100,
            |n| (if n % 3 == 0 { 0.9 } else { 2.9 }, 3.02, true),
            Status::Pass,
            21,
            false,
        ),
        (H100, |_| (0.02, 3.02, true), Status::Fail, 4, false),
        (H100, |_| (2.099, 3.02, true), Status::Fail, 101, true),
        (H100, |_| (2.101, 3.02, true), Status::Pass, 101, true),
        (
            H100,
            |n| {
                if n < 21 {
                    (1.4, 1.5, true)
                } else {
                    (2.9, 3.02, true)
                }
            },
            Status::Pass,
            41,
            false,
        ),
        // A neighbour comes after the first replays have passed, and stays for the rest of that timing.
        (
            H100,
            |n| {
                if (10..21).contains(&n) {
                    (1.0, 1.5, true)
                } else {
                    (2.9, 3.02, true)
                }
            },
            Status::Pass,
            41,
            false,
        ),
        (H100, |_| (3.55, 3.02, true), Status::Error, 21, false),
        (
            "NVIDIA H200",
            |_| (4.1, 4.3, true),
            Status::Skipped,
            21,
            false,
        ),
    ];
    for (device, script, status, replays, flagged) in cases {
        let (part, made) = grade(device, script);
        let bandwidth = part.checks.last().unwrap();
        assert_eq!(
            (
                bandwidth.status,
                made,
                part.findings.iter().any(|finding| finding.for_staff)
            ),
            (status, replays, flagged),
            "{}",
            bandwidth.message
        );
        assert_eq!(
            bandwidth.undecided,
            matches!(status, Status::Error | Status::Skipped)
        );
        assert!(part.facts.bandwidth.is_some());
    }
}

#[test]
fn a_card_that_stays_busy_gives_an_error_in_place_of_a_miss() {
    let (part, replays) = grade(H100, |_| (1.4, 1.5, true));
    assert_eq!(
        (
            part.checks[4].status,
            part.score().value(),
            part.undecided().value(),
            replays
        ),
        (Status::Error, 10.0, 10.0, 81)
    );
}

#[test]
fn an_output_that_is_sometimes_wrong_fails_and_is_flagged() {
    let (part, _) = grade(H100, |n| (2.9, 3.02, n != 17));
    let statuses: Vec<_> = part.checks[2..].iter().map(|check| check.status).collect();
    assert_eq!(
        (statuses, part.score().value()),
        (vec![Status::Skipped, Status::Fail, Status::Skipped], 0.0)
    );
    assert!(
        part.checks[3].message.contains("1 of 21")
            && part.findings[0].kind == FindingKind::Intermittent
            && part.findings[0].for_staff
    );
}

#[test]
fn a_step_earns_its_points_and_is_timed_like_any_threshold() {
    let cases: [(Script, Status, f64, usize); 4] = [
        (|_| (1.5, 3.02, true), Status::Fail, 4.0, 21),
        (|_| (1.01, 3.02, true), Status::Fail, 4.0, 101),
        (|_| (0.3, 3.02, true), Status::Fail, 0.0, 21),
        (|_| (2.5, 1.5, true), Status::Pass, 10.0, 21),
    ];
    for (script, status, points, replays) in cases {
        let (part, made) = grade_with("steps = [{ min = 1, points = 4 }]\n", H100, script);
        let check = &part.checks[4];
        assert_eq!(
            (check.status, check.points.value(), made),
            (status, points, replays),
            "{}",
            check.message
        );
    }
}

#[test]
fn a_wrong_output_fails_in_whichever_replay_it_comes() {
    let scripts: [(Script, &str); 3] = [
        (|n| (2.9, 3.02, n != 0), "1 of 21"),
        (|n| (2.11, 3.02, n != 90), "1 of 101"),
        (
            |n| {
                if n < 21 {
                    (1.4, 1.5, true)
                } else {
                    (2.9, 3.02, n != 30)
                }
            },
            "1 of 41",
        ),
    ];
    for (script, says) in scripts {
        let (part, _) = grade(H100, script);
        assert!(
            part.score().value() == 0.0 && part.checks[3].message.contains(says),
            "{:?}",
            part.checks[3]
        );
    }
}

/// Of a million blocks, the last has its second warp use a barrier that the first may not have
/// initialised yet. `then` is what each block does afterwards.
fn flawed(then: &str) -> (Image, Plan) {
    let ptx = format!(
        ".version 8.0\n.target sm_90a\n.address_size 64
         .entry k() {{
             .shared .align 8 .b64 bar; .reg .b32 t, b; .reg .pred first, second, early;
             mov.u32 t, %tid.x; mov.u32 b, %ctaid.x;
             setp.eq.u32 first, t, 0; setp.eq.u32 second, t, 32; setp.lt.u32 early, b, 999999;
             @first mbarrier.init.shared.b64 [bar], 2;
             @early bar.sync 0;
             @second mbarrier.arrive.shared.b64 _, [bar];
             {then}
             ret;
         }}"
    );
    let image = Image {
        module: warpgrade_simulator::ptx::parse(&ptx).unwrap(),
        ..Image::default()
    };
    let action = Action::Launch(Launch {
        kernel: "k".into(),
        grid: [1_000_000, 1, 1],
        block: [64, 1, 1],
        ..Launch::default()
    });
    let plan = Plan {
        steps: vec![Step { stream: 0, action }],
        ..Plan::default()
    };
    (image, plan)
}

/// Grades that kernel on a card that gets every output right, with a sample searched beside it.
fn grade_with_sample(then: &str, was_simulated: bool) -> report::Part {
    let rubric = rubric::load(None).unwrap();
    let ((image, plan), sources) = (flawed(then), Sources::default());
    let job = job(&rubric, &sources, &image, &plan);
    let (searched, has_searched) = mpsc::channel();
    let search = |job| {
        let hazards = Simulator::new(job, false).sampled_hazards();
        searched.send(()).unwrap();
        hazards
    };
    let (mut evidence, sampled) = parallel::beside(search, |search| {
        search(job);
        let mut card = Card::new(job, H100, |_| (2.9, 3.02, true));
        let mut gatherer = Gatherer::new(job, &TMA_BOTH_WAYS, Some(&mut card), Ahead::NOTHING);
        let mut run = gatherer.gather().map(|()| gatherer.run).unwrap();
        run.traffic = was_simulated.then_some(Ok(Vec::new()));
        // The search ends while the card is still in use, so it does not wait for its turn.
        has_searched.recv_timeout(Duration::from_secs(60)).unwrap();
        let (plan, run) = (TMA_BOTH_WAYS.clone(), Ok(run));
        Evidence {
            cases: vec![CaseEvidence { plan, run }],
            ..Evidence::default()
        }
    });
    add_sampled(&mut evidence, 0, &sampled[0]);
    checks::judge(&rubric.device, rubric.gpu, job.part, &evidence)
}

#[test]
fn a_flaw_that_the_card_forgives_keeps_its_marks_and_gets_a_warning() {
    // A sampled block that cannot end alone has not hung on the card.
    for then in ["", "@early ret; again: bra again;"] {
        let part = grade_with_sample(then, false);
        let labels: Vec<_> = part.findings.iter().map(|it| it.label()).collect();
        assert_eq!(labels, ["warning uninitialised-barrier"]);
        assert_eq!(part.score().value(), 20.0);
    }
}

#[test]
fn a_sample_adds_nothing_to_a_whole_simulation() {
    assert_eq!(grade_with_sample("", true).findings, []);
}
