//! Reading a rubric, and holding measured times against it.

use std::path::Path;

use warpgrade::check::rate::Speed;
use warpgrade::evidence::Timing;
use warpgrade::report::Unit;
use warpgrade::rubric::{DEFAULT, Rubric, RubricError, Rule, Transfer};

use crate::support::{BUILT_IN_RUBRIC, root};

#[test]
fn a_rubric_is_the_same_built_in_loaded_or_parsed() {
    assert_eq!(DEFAULT, BUILT_IN_RUBRIC);
    let built_in = Rubric::load(None).unwrap();
    let loaded = Rubric::load(Some(&root().join("rubric.toml"))).unwrap();
    let parsed = Rubric::parse(DEFAULT, Path::new("ours.toml")).unwrap();
    assert_eq!([&loaded.hash, &parsed.hash], [&built_in.hash; 2]);

    let refusal = Rubric::parse("format = 2", Path::new("ours.toml")).unwrap_err();
    assert!(refusal.to_string().contains("ours.toml:1"), "{refusal}");
}

#[test]
fn parts_are_selected_in_the_rubrics_order() {
    let rubric = Rubric::load(None).unwrap();
    let all = rubric.select(&[]).unwrap();
    assert_eq!(
        all.iter().map(|part| part.points().value()).sum::<f64>(),
        100.0
    );
    let two = rubric.select(&["store".into(), "load".into()]).unwrap();
    assert_eq!(
        two.iter().map(|part| &part.id).collect::<Vec<_>>(),
        ["load", "store"]
    );
    assert!(matches!(
        rubric.select(&["lode".into()]),
        Err(RubricError::NoSuchPart { id, .. }) if id == "lode"
    ));
}

#[test]
fn a_checks_rule_holds_its_keys() {
    let rubric = Rubric::load(None).unwrap();
    let rules: Vec<_> = rubric.parts[0]
        .checks
        .iter()
        .map(|check| &check.rule)
        .collect();
    let [
        Rule::Compiles,
        Rule::Launch,
        Rule::SingleBlock {
            note_threads_above: Some(1),
        },
        Rule::UsesTma { transfers },
        Rule::Correct { case: None },
    ] = rules[..]
    else {
        panic!("{rules:?}");
    };
    assert_eq!(transfers, &[(Transfer::Load, 0)]);
}

#[test]
fn a_speed_is_held_against_the_threshold_and_the_control_copy() {
    let rubric = Rubric::load(None).unwrap();
    assert_eq!(rubric.parts[0].rates().count(), 0);
    let (check, rate) = rubric.select(&["memcpy".into()]).unwrap()[0]
        .rates()
        .next()
        .unwrap();
    assert_eq!((check.id.as_str(), rate.unit), ("bandwidth", Unit::TbPerS));
    let full = rate.full();
    assert_eq!(
        (rate.earned(full), rate.earned(0.9 * full).value()),
        (check.points, 0.0)
    );

    let device = &rubric.device;
    let speed = |tb_per_s: f64, control_tb_per_s: f64| {
        let timing = Timing {
            plan: vec![rate.work / tb_per_s],
            control: vec![2.0 * device.control_bytes as f64 / 1e12 / control_tb_per_s],
        };
        Speed::of(&timing, rate, device).unwrap()
    };
    let idle = device.control_tb_per_s;
    let (near, slow) = (speed(1.01 * full, idle), speed(0.4 * full, idle));
    assert_eq!(
        [near.near_threshold(), slow.near_threshold()],
        [Some(full), None]
    );
    assert!(slow.is_under(0.5) && !near.is_under(0.5));
    assert!(speed(0.4 * full, idle / 2.0).is_unfair() && !slow.is_unfair());
    assert!(Speed::of(&Timing::default(), rate, device).is_none());
}
