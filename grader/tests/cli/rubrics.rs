//! Editing the rubric.

use warpgrade::report::Status;
use warpgrade::rubric::DEFAULT;

use crate::support::situation::Situation;
use crate::support::{LOAD, edited_rubric, folder, grade, launcher, run, warpgrade};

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
        let line = DEFAULT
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
