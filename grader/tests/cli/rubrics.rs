//! Editing the rubric.

use std::os::unix::fs::symlink;

use crate::support::assignment::Assignment;
use crate::support::report::Status;
use crate::support::situation::Situation;
use crate::support::{
    BUILT_IN_RUBRIC, LOAD, edited_rubric, folder, grade, launcher, run, warpgrade,
};

#[test]
fn a_mistake_gets_its_line_and_a_suggestion() {
    let mistakes = [
        (
            "min_tb_per_s = 2.1",
            "min_tb_per_sec = 2.1",
            "Did you mean `min_tb_per_s`?",
        ),
        (
            "min_tb_per_s = 2.4",
            "min_tb_per_s = \"2.4\"",
            "a number, without quotes",
        ),
        ("min_tb_per_s = 2.4", "min_tb_per_s = nan", "out of range"),
        ("type = \"u8\"", "type = \"uint8\"", "`u8`"),
        (
            "id = \"single-block\"",
            "id = \"single-blok\"",
            "Did you mean `single-block`?",
        ),
        (
            "needs = [\"correct\"]",
            "needs = [\"corect\"]",
            "Did you mean `correct`?",
        ),
        (
            "case = \"offset-384\"",
            "case = \"offset-348\"",
            "Did you mean `offset-384`?",
        ),
        ("64, {offset}>", "64, {ofset}>", "Did you mean `offset`?"),
        (
            "loads = [\"src\"]",
            "loads = [\"dest\"]",
            "Choose from `src`",
        ),
        (
            "min_bytes = 227_000",
            "min_bytes = 327_000",
            "from 1 to 232448",
        ),
        (
            "note_threads_above = 1",
            "min_warps = 1",
            "has no use for `min_warps`",
        ),
        ("points = 15", "points = -15", "points must be from 0"),
        ("id = \"store\"", "id = \"load\"", "already a part `load`"),
        (
            "file = \"3-tma-memcpy.cu\"",
            "file = \"../3-tma-memcpy.cu\"",
            "with no folder",
        ),
        (
            "name = \"H100 SXM5\"",
            "name = “H100 SXM5”",
            "word processor",
        ),
        ("format = 1", "```toml", "Markdown fence"),
        ("format = 1", "format = 2", "a later warpgrade"),
    ];
    for (right, wrong, says) in mistakes {
        let (_folder, rubric) = edited_rubric(&[(right, wrong)]);
        let line = BUILT_IN_RUBRIC
            .lines()
            .position(|line| line.contains(right))
            .unwrap()
            + 1;
        let finished = run(&mut warpgrade(["rubric", "check", &rubric]));
        let is_helpful = finished.stderr.contains(&format!("rubric.toml:{line}: "))
            && finished.stderr.contains(says);
        assert!(
            finished.status == 2 && is_helpful,
            "{wrong}: {}",
            finished.stderr
        );
    }
}

#[test]
fn a_mistake_in_a_case_a_kernel_or_a_rate_is_explained() {
    let histogram = [
        (r#"["{count}"]"#, r#"["{cuont}"]"#, "Did you mean `count`?"),
        (r#"["{count}"]"#, r#"["count"]"#, "a formula in quotes"),
        (r#"["{count}"]"#, "[2.5]", "a whole number"),
        (
            "count = 1_000_003",
            "count = 0",
            "in the case `skewed`, 0 is out of range",
        ),
        (
            "count = 1_000_003",
            "n = 3",
            "in the case `skewed`, there is no value `count`",
        ),
        (
            "{ bin_count = 75_000 }",
            "{ bin_count = 75_000, bins = 1 }",
            "already names a buffer",
        ),
        (
            "fills = { values",
            "fills = { value",
            "Did you mean `values`?",
        ),
        (
            r#"values = "skewed""#,
            r#"values = "skew""#,
            "Did you mean `skewed`?",
        ),
        (
            r#"values = "skewed""#,
            r#"values = "zero""#,
            "`below` is for",
        ),
        (
            r#"below = "{bin_count}""#,
            "below = 75_001",
            "so that each value has a bin",
        ),
        (
            r#"inputs = ["values"]"#,
            r#"inputs = ["values", "bins"]"#,
            "a buffer of its own",
        ),
        (r#"inputs = ["values"]"#, "inputs = []", "exactly one input"),
        (
            r#"output = "bins""#,
            r#"output = "bins", tolerance = { absolute = 1 }"#,
            "a tolerance needs an output",
        ),
        ("min_blocks = 2", "", "`min_blocks`, `max_blocks` or both"),
        (
            "min_blocks = 2",
            "min_blocks = 4\nmax_blocks = 2",
            "from 4 to 16",
        ),
        (
            r#""Gitems/s""#,
            r#""TFLOP/s""#,
            "no floating-point arithmetic",
        ),
        (r#""Gitems/s""#, r#""Gitem/s""#, "Did you mean `Gitems/s`?"),
        (
            "proportional_from = 10",
            "proportional_from = 1e3",
            "starts at a speed from 0",
        ),
        (
            "proportional_from = 10",
            "proportional_from = 10\nsteps = []",
            "Remove one of the two",
        ),
        (
            r#""uses-distributed-shared-memory""#,
            r#""uses-wgmma""#,
            r#"the "matmul" kernel"#,
        ),
        (
            "deadline_seconds",
            "advice = ['spills']\ndeadline_seconds",
            "`register-spills`",
        ),
        (
            r#"id = "cluster""#,
            "id = 'instructions'\nforbidden = ['atomic.add']",
            "no PTX opcode `atomic`",
        ),
        (
            r#"id = "cluster""#,
            "id = 'instructions'\nrequired = ['atom add']",
            "is no PTX instruction",
        ),
    ];
    let multicast = [(
        r#"["{blocks}", 64, 64]"#,
        r#"["{blocks}", 64, 63]"#,
        "a whole number of copies",
    )];
    let lab10 = [
        (
            "shape = [8, 64]",
            "shape = [64, 8]",
            "an output of the shape [N, M]",
        ),
        (
            r#"inputs = ["a", "b"]"#,
            r#"inputs = ["a"]"#,
            "exactly two inputs",
        ),
        (r#"type = "bf16""#, r#"type = "f32""#, "inputs of type bf16"),
        (
            r#"output = "c""#,
            r#"output = "c", tolerance = 0.01"#,
            "a table such as { relative",
        ),
        (
            r#"output = "c""#,
            r#"output = "c", tolerance = { relative = nan }"#,
            "out of range",
        ),
        (
            "min = 250, points = 25",
            "min = 50, points = 25",
            "more speed and more points",
        ),
        (
            "min = 400, points = 40",
            "min = 400, points = 50",
            "less of both",
        ),
        (r#""cublas*""#, r#""-lcublas""#, r#"such as "cublas*""#),
    ];
    for (name, mistakes) in [
        ("histogram", &histogram[..]),
        ("multicast", &multicast),
        ("lab10", &lab10),
    ] {
        let assignment = Assignment::named(name);
        let text = std::fs::read_to_string(assignment.rubric()).unwrap();
        for (right, wrong, says) in mistakes {
            assert!(text.contains(right), "{right}");
            let copy = folder(&[("rubric.toml", text.replacen(right, wrong, 1))]);
            // A rubric may name a header in there.
            symlink(assignment.path("starter"), copy.path().join("starter")).unwrap();
            let refusal = run(warpgrade(["rubric", "check", "rubric.toml"]).current_dir(&copy));
            assert!(
                refusal.status == 2 && refusal.stderr.contains(says),
                "{wrong}: {}",
                refusal.stderr
            );
        }
    }
}

#[test]
fn a_copy_reads_the_same_however_it_is_saved() {
    let built_in = run(&mut warpgrade(["rubric", "check"])).stdout;
    assert!(built_in.contains("6 parts, 100 points"));
    let windows = format!(
        "\u{feff}{}",
        run(&mut warpgrade(["rubric", "show"]))
            .stdout
            .replace('\n', "\r\n")
    );
    for bytes in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        let copy = folder(&[("copy.toml", bytes)]);
        assert_eq!(
            run(warpgrade(["rubric", "check", "copy.toml"]).current_dir(copy.path())).stdout,
            built_in
        );
    }
}

#[test]
fn one_line_makes_227_kb_strict() {
    let submission = folder::<&str>(&[]);
    Situation::named("honest-227000-bytes").lay_out(submission.path());
    let (_folder, rubric) = edited_rubric(&[("min_bytes = 227_000", "min_bytes = 232_448")]);
    let graded = grade(
        submission.path(),
        &[
            "--part",
            "scheduler",
            "--backend",
            "none",
            "--rubric",
            &rubric,
        ],
    );
    assert!(
        graded
            .assert("shared-memory", Status::Fail, "232,448")
            .hint
            .is_some()
    );
}

#[test]
fn the_rubrics_header_stands_in_for_a_missing_one() {
    let (course, rubric) = edited_rubric(&[(
        "name = \"tma-interface.cuh\"",
        "name = \"tma-interface.cuh\"\npath = \"course.cuh\"",
    )]);
    std::fs::write(
        course.path().join("course.cuh"),
        "#define GREETING \"the course's\"",
    )
    .unwrap();
    let submission = folder(&[(
        LOAD,
        format!(
            "#include \"tma-interface.cuh\"\n{}",
            launcher("printf(GREETING);")
        ),
    )]);
    let graded = grade(
        submission.path(),
        &["--part", "load", "--backend", "none", "--rubric", &rubric],
    );
    assert_eq!(graded.part().output, "the course's");
}
