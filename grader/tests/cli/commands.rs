//! The public contract: arguments, exit statuses and the fields of `report.json`.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use crate::support::report::Status;
use crate::support::{LOAD, folder, grade, grade_with, lab, launcher, run, warpgrade};

#[test]
fn a_wrong_call_exits_2_and_says_what_to_try() {
    let empty = folder(&[("notes.txt", ""), ("0-tma-load.cu", "")]);
    let calls: [(&[&str], &str); 6] = [
        (&["check", "--part", "swizle"], "Did you mean `swizzle`?"),
        (&["check", "absent"], "cannot open absent"),
        (
            &["check", "0-tma-load.cu"],
            "Did you mean `0-tma-single-load.cu`?",
        ),
        (
            &["check", "--rubric", "absent.toml"],
            "cannot read absent.toml",
        ),
        (
            &["check", "--out", "notes.txt/out"],
            "cannot create the folder",
        ),
        (&["check", "--backend", "cpu"], "gpu"),
    ];
    for (arguments, says) in calls {
        let finished = run(warpgrade(arguments).current_dir(empty.path()));
        assert!(
            finished.status == 2 && finished.stderr.contains(says),
            "{arguments:?}: {}",
            finished.stderr
        );
    }
    let finished = run(warpgrade(["check"])
        .current_dir(empty.path())
        .env("WARPGRADE_NVCC", "/absent/nvcc"));
    assert!(finished.status == 2 && finished.stderr.contains("WARPGRADE_NVCC"));
}

#[test]
fn without_a_compiler_the_error_names_the_flag_that_fetches_one() {
    // An nvcc that is too old is no better than none, and naming it works on every machine.
    let toolkit = folder(&[("nvcc", "#!/bin/sh\necho 'release 11.8, V11.8.89'\n")]);
    fs::set_permissions(
        toolkit.path().join("nvcc"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let nvcc = toolkit.path().join("nvcc");
    let graded = grade_with(&lab("solution"), &[], |command| {
        command.env("WARPGRADE_NVCC", &nvcc);
    });
    assert!(
        graded.status == 3 && graded.stderr.contains("--fetch-nvcc"),
        "{}",
        graded.stderr
    );
    assert_eq!((graded.report.score, graded.report.undecided), (0.0, 100.0));
    let doctor = run(warpgrade(["doctor"]).env("WARPGRADE_NVCC", &nvcc));
    assert!(
        doctor.status == 3
            && doctor.stdout.contains("broken   compiler")
            && doctor.stdout.contains("--fetch-nvcc")
    );
}

#[test]
fn asking_for_a_gpu_that_is_not_there_is_a_fault_of_the_machine() {
    let graded = grade_with(&lab("solution"), &["--backend", "gpu"], |command| {
        command.env("CUDA_VISIBLE_DEVICES", "");
    });
    graded.assert("compiles", Status::Error, "--backend sim");
    assert_eq!(graded.status, 3);
}

#[test]
fn doctor_reports_each_subject() {
    let doctor = run(&mut warpgrade(["doctor"]));
    let subjects: Vec<_> = doctor
        .stdout
        .lines()
        .map(|line| line.split_whitespace().nth(1).unwrap())
        .collect();
    assert_eq!(
        (doctor.status, subjects),
        (0, vec!["compiler", "driver", "card", "sandbox", "cache"])
    );
}

#[test]
fn one_file_is_graded_as_its_part_and_a_seed_repeats_the_report() {
    let submission = folder(&[(LOAD, launcher("kernel<<<1, 1>>>();"))]);
    let [first, second] = [(); 2].map(|()| {
        grade(
            &submission.path().join(LOAD),
            &["--backend", "sim", "--seed", "5", "--format", "json"],
        )
    });
    first.assert("correct", Status::Fail, "never written");
    assert_eq!(
        (first.status, first.report.parts.len(), &first.stdout),
        (1, 1, &second.json)
    );

    let json: serde_json::Value = serde_json::from_str(&first.json).unwrap();
    let keys = |value: &serde_json::Value, wanted: &str| {
        wanted
            .split(' ')
            .for_each(|key| assert!(value.get(key).is_some(), "{key}"))
    };
    keys(
        &json,
        "schema score max_score undecided provisional seed source_hash rubric_hash nvcc device version parts",
    );
    keys(&json["parts"][0], "id checks findings");
    keys(
        &json["parts"][0]["checks"][0],
        "id status points max_points undecided message",
    );
    assert_eq!(
        (&json["schema"], &json["max_score"], &json["seed"]),
        (&1.into(), &10.into(), &5.into())
    );
}

#[test]
fn colour_is_for_terminals_only() {
    let empty = folder::<&str>(&[]);
    let printed = |force| {
        run(warpgrade(["check", "--backend", "none"])
            .current_dir(empty.path())
            .envs(force))
    };
    let (plain, forced) = (printed(None), printed(Some(("CLICOLOR_FORCE", "1"))));
    assert!(
        plain.stdout.contains("FAIL") && !plain.stdout.contains('\x1b') && plain.stderr.is_empty()
    );
    assert!(forced.stdout.contains('\x1b') || env::var_os("NO_COLOR").is_some());
}
