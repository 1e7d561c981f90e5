use super::*;
use crate::checks::example::{Example, refusal};
use crate::model::evidence::{Cause, SolutionTimes};
use crate::model::prediction::{Bottleneck, Prediction};
use crate::model::report::Status;
use crate::model::submission::Submission;

/// 10 points at 2.1 TB/s with `keys` added, timed at these speeds of the plan and the control.
fn timed(keys: &str, speed: f64, control: f64) -> Example {
    let mut example = Example::large_copy(&format!(
        "id = 'bandwidth'\npoints = 10\nmin_tb_per_s = 2.1\n{keys}"
    ));
    let control_bytes = example.rubric.device.control_bytes as f64;
    example.run().timing = Some(Timing {
        plan: vec![2e-12 * Example::LARGE_BYTES / speed; 20],
        control: vec![2e-12 * control_bytes / control; 20],
    });
    example
}

fn earned<const N: usize>(keys: &str, speeds: [f64; N]) -> [f64; N] {
    let example = timed(keys, 1.0, 3.02);
    let kind: &dyn std::any::Any = &*example.rubric.parts[0].checks[2].kind;
    speeds.map(|speed| {
        kind.downcast_ref::<Speed>()
            .unwrap()
            .credit
            .earned(speed)
            .value()
    })
}

#[test]
fn the_median_decides_and_a_step_earns_its_share() {
    timed("", 2.9, 3.02).assert_holds();
    timed("", 1.7, 3.02).assert_fails("and 2.1 TB/s is needed");
    let part = timed("steps = [{ min = 1, points = 4 }]", 1.7, 3.02).report();
    assert_eq!(
        (part.checks[2].status, part.score().value()),
        (Status::Fail, 14.0)
    );
}

#[test]
fn a_speed_that_cannot_be_trusted_decides_nothing() {
    timed("", 1.4, 1.5).assert_missed(Cause::Grader, "busy or throttled");
    timed("", 3.55, 3.02).assert_missed(Cause::Grader, "above the card's peak");
    let mut example = timed("", 2.9, 3.02);
    example.run().device = Some("NVIDIA H200".into());
    example.assert_undecided("holds only on an");
    example.run().device = None;
    example.assert_undecided("The simulator gives no bandwidth");
    assert_eq!(
        timed("", 2.9, 3.02).with_wrong_output().verdict(),
        Verdict::NotApplicable
    );
}

/// The same, with a model that expects 1.7 TB/s of 66 SMs.
fn predicted(speed: f64) -> Example {
    let mut example = timed("hint = 'Ours.'", speed, 3.02);
    example.evidence.followed.entry(0).or_default().prediction = Some(Prediction {
        seconds: 2e-12 * Example::LARGE_BYTES / 1.7,
        uncertainty: 1.1,
        traffic: 1.0,
        bottleneck: Bottleneck::Latency,
        busy_sms: 66,
        sms: 132,
        bytes_in_flight: 16_384,
        access_bytes: 16_384,
    });
    example
}

#[test]
fn a_miss_gets_its_cause_only_from_a_model_that_agrees_with_the_card() {
    let part = predicted(1.65).report();
    let (message, hint) = (&part.checks[2].message, part.checks[2].hint.as_ref());
    assert!(message.ends_with("cause: 66 of 132 SMs have work, each with 16 KB in flight."));
    assert!(hint.unwrap().starts_with("Launch at least 132 blocks."));
    for (speed, score, hint) in [(1.0, 10.0, Some("Ours.")), (2.9, 20.0, None)] {
        let part = predicted(speed).report();
        assert_eq!(
            (part.score().value(), part.checks[2].hint.as_deref()),
            (score, hint)
        );
        assert_eq!(part.facts.estimates, []);
    }
    assert!(timed("", 1.7, 3.02).wants().contains(&Want::Prediction));
}

#[test]
fn timings_that_were_enough_for_another_threshold_decide_nothing() {
    for (speed, samples, lacks) in [
        (2.11, 20, true),
        (2.09, 20, true),
        (2.11, 100, false),
        (1.0, 3, true),
        (2.9, 3, true),
        (0.1, 3, false),
    ] {
        let mut example = timed("", speed, 3.02);
        let timing = example.run().timing.as_mut().unwrap();
        timing.plan = vec![timing.plan[0]; samples];
        let (device, part) = (&example.rubric.device, &example.rubric.parts[0]);
        assert_eq!(
            crate::checks::lack_evidence(device, part, &example.evidence),
            lacks,
            "{speed} {samples}"
        );
        assert_eq!(
            example.verdict().cause() == Some(Cause::Limit),
            lacks,
            "{speed} {samples}"
        );
    }
}

#[test]
fn more_samples_are_wanted_only_where_they_could_change_the_verdict() {
    let usual = Want::TimedReplays(20);
    // The copy takes this long at 2% over 2.1 TB/s.
    let slow = Duration::from_secs_f64(2e-12 * Example::LARGE_BYTES / 2.142);
    let control = Want::ControlAfter(slow);
    assert_eq!(timed("", 2.9, 1.5).wants(), [usual, control]);
    assert_eq!(
        timed("", 2.11, 3.02).wants(),
        [usual, Want::Times(100), control]
    );
    assert_eq!(
        timed("", 1.4, 1.5).wants(),
        [usual, Want::Retiming(PAUSES[0]), control]
    );
    assert_eq!(timed("", 1.4, 1.5).wants_after(3), [usual, control]);
}

#[test]
fn a_step_is_earned_from_its_own_speed_on() {
    let steps = "steps = [{ min = 1, points = 2 }, { min = 2, points = 7.5 }]\n";
    assert_eq!(
        earned(steps, [0.99, 1.0, 1.99, 2.0, 2.1, 9.0]),
        [0.0, 2.0, 2.0, 7.5, 10.0, 10.0]
    );
    assert_eq!(
        earned(&format!("{steps}tolerance = 0.5\n"), [0.49, 0.5, 1.05]),
        [0.0, 2.0, 10.0]
    );
}

#[test]
fn proportional_credit_is_rounded_down_and_never_full_below_the_threshold() {
    assert_eq!(
        earned(
            "proportional_from = 0.1\n",
            [0.0, 0.1, 1.1, 1.119, 2.0999, 2.1, f64::NAN]
        ),
        [0.0, 0.0, 5.0, 5.0, 9.9, 10.0, 0.0]
    );
}

/// A check with these keys, on a plan that took `ms` in each of 20 replays on an idle H100.
fn took(keys: &str, ms: f64) -> Example {
    let mut example = Example::copy(&format!("id = 'speed'\npoints = 10\n{keys}"));
    example.run().timing = Some(timing(ms, 3.02));
    example
}

fn timing(ms: f64, control_tb_per_s: f64) -> Timing {
    Timing {
        plan: vec![ms / 1e3; 20],
        control: vec![2e-12 * 1_384_120_320.0 / control_tb_per_s; 3],
    }
}

#[test]
fn a_time_earns_by_its_steps_or_evenly_in_milliseconds() {
    let points = |keys: &str, ms| {
        let part = took(&format!("kind = 'time'\nmax_ms = 2\n{keys}"), ms).report();
        part.checks[2].points.value()
    };
    let steps = "steps = [{ max_ms = 8, points = 2 }, { max_ms = 4, points = 5 }]";
    assert_eq!(
        [1.5, 3.0, 6.0, 9.0].map(|ms| points(steps, ms)),
        [10.0, 5.0, 2.0, 0.0]
    );
    let even = "proportional_from = 10";
    assert_eq!(
        [3.99, 5.99, 11.0].map(|ms| points(even, ms)),
        [7.5, 5.0, 0.0]
    );
    assert_eq!(
        [2.8, 3.2].map(|ms| points("tolerance = 0.5", ms)),
        [10.0, 0.0]
    );

    let mut example = took("kind = 'time'\nmax_ms = 2", 2.5);
    example.assert_fails("It took 2.500 ms, and 2 ms or less is needed.");
    example.run().device = Some("NVIDIA H200".into());
    example.assert_undecided("holds only on an H100");
    for (keys, says) in [
        ("max_ms = 0", "out of range"),
        ("max_ms = 2\nproportional_from = 1", "slower than 2 ms"),
        (
            "max_ms = 2\nsteps = [{ max_ms = 1, points = 1 }]",
            "each step",
        ),
        ("max_ms = 2\nsteps = [{ min = 4, points = 1 }]", "`max_ms`"),
    ] {
        let refusal = refusal(&format!("id = 'time'\npoints = 2\n{keys}"));
        assert!(refusal.contains(says), "{refusal}");
    }
}

fn with_solution(mut example: Example, text: &str) -> Example {
    example.rubric = example.rubric.with_solution(Some(Submission {
        files: [("part.cu".into(), text.into())].into(),
        ..Submission::default()
    }));
    example
}

/// The team took `ms` on an H200, after the staff's solution had these times.
fn beside(ms: f64, solution: Result<Timing, Problem>) -> Example {
    let mut example = with_solution(took("kind = 'relative-speed'\nmin = 0.8", ms), "first");
    example.run().device = Some("NVIDIA H200".into());
    example.evidence.solution = Some(SolutionTimes {
        hash: example.rubric.parts[0].solution_hash.clone().unwrap(),
        cases: solution.map(|timing| [(0, timing)].into()),
    });
    example
}

fn lacks_evidence(example: &Example) -> bool {
    let Example { rubric, evidence } = example;
    crate::checks::lack_evidence(&rubric.device, &rubric.parts[0], evidence)
}

#[test]
fn a_relative_speed_is_decided_on_any_card() {
    let example = beside(1.1, Ok(timing(1.0, 3.02)));
    example.assert_holds();
    assert!(example.rubric.is_final_on(Some("NVIDIA H200")) && !example.rubric.is_final_on(None));
    assert_eq!(example.report().facts.times[0].solution_ms, Some(1.0));
    beside(2.0, Ok(timing(1.0, 3.02)))
        .assert_fails("0.500 times the speed of the staff's solution");
    assert!(
        beside(1.24, Ok(timing(1.0, 3.02)))
            .wants()
            .contains(&Want::Times(100))
    );
    assert!(!timed("", 2.9, 3.02).rubric.is_final_on(Some("NVIDIA H200")));
}

#[test]
fn a_card_that_was_busy_for_one_side_neither_costs_nor_earns_points() {
    let hindered = beside(2.0, Ok(timing(1.0, 4.3)));
    hindered.assert_missed(Cause::Grader, "busy or throttled");
    assert!(hindered.wants().contains(&Want::Retiming(PAUSES[0])));
    beside(1.0, Ok(timing(1.0, 4.3))).assert_holds();
    beside(2.0, Ok(timing(2.0, 1.5))).assert_missed(Cause::Grader, "while the staff's solution");
    beside(9.0, Ok(timing(2.0, 1.5))).assert_fails("is needed");
}

#[test]
fn a_solution_that_failed_is_absent_or_has_changed_decides_nothing() {
    beside(1.0, Err(Problem::grader("It hangs."))).assert_missed(Cause::Grader, "It hangs.");

    let mut example = beside(1.0, Ok(timing(1.0, 3.02)));
    assert!(!lacks_evidence(&example));
    // A TA who has only the rubric keeps what was decided.
    example.rubric.parts[0].solution_hash = None;
    example.assert_holds();
    let mut example = with_solution(example, "second");
    example.assert_undecided("Grade it again");
    assert!(lacks_evidence(&example));

    example.evidence.solution = None;
    assert!(lacks_evidence(&example));
    example.rubric.parts[0].solution_hash = None;
    example.assert_undecided("not on this machine");
    assert!(!lacks_evidence(&example));
}
