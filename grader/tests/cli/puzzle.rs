//! Part 5 is a puzzle: staff see where each byte went, and nothing that reaches a team says so. The
//! situations hold each wrong and right answer to that, and these tests each way of reaching a team.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::platforms::CLASSROOM;
use crate::support::puzzle::giveaways;
use crate::support::report::Status;
use crate::support::situation::Situation;
use crate::support::{LOAD, edited_rubric, folder, grade, lab, root, run, warpgrade};

const WRONG_ORDER: &str = "in the wrong order";

/// A submission that writes the bytes as the swizzle left them, in the folder `team`.
fn still_swizzled() -> TempDir {
    let class = TempDir::new().unwrap();
    Situation::named("wrong-still-swizzled").lay_out(&class.path().join("team"));
    class
}

#[track_caller]
fn assert_secret(name: &str, text: &str) {
    assert_eq!(giveaways(text), [""; 0], "in {name}:\n{text}");
}

/// Holds every file in `folder` to the secret, and gives their number.
fn assert_files_secret(folder: &Path) -> usize {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let check = |path: &Path| {
        let text = fs::read_to_string(path).unwrap();
        assert_secret(&path.display().to_string(), &text);
    };
    paths.inspect(|path| check(path)).count()
}

#[test]
fn no_format_of_check_gives_the_pattern_unless_the_rubric_lets_it() {
    let class = still_swizzled();
    let team = class.path().join("team");
    let arguments = ["--part", "swizzle", "--backend", "sim", "--seed", "1"];
    for (formats, files) in [
        ("terminal json junit github gradescope classroom50 html", 7),
        ("prairielearn autolab", 4),
    ] {
        let out = TempDir::new().unwrap();
        let mut command = warpgrade(["check", "--out", "."]);
        command.arg(&team).args(arguments).current_dir(&out);
        command.args(formats.split(' ').flat_map(|name| ["--format", name]));
        command.envs(CLASSROOM).env("GITHUB_ACTIONS", "true");
        let finished = run(command.env("GITHUB_STEP_SUMMARY", "summary.md"));
        assert!(finished.stdout.contains(WRONG_ORDER), "{}", finished.stderr);
        assert_secret(formats, &(finished.stdout + &finished.stderr));
        assert_eq!(assert_files_secret(out.path()), files);
    }
    let (_folder, open) = edited_rubric(&[("puzzle = true", "")]);
    let graded = grade(&team, &[&arguments[..], &["--rubric", &open]].concat());
    assert!(graded.stdout.contains("in the order 1 0 3 2"));
}

#[test]
fn a_batch_tells_staff_the_pattern_and_not_the_team() {
    let (class, out) = (still_swizzled(), TempDir::new().unwrap());
    let mut command = warpgrade(["batch", "--part", "swizzle", "--backend", "sim", "--out"]);
    let finished = run(command.arg(out.path()).arg(class.path()));
    let read = |name| {
        fs::read_to_string(out.path().join("teams/team").join(name))
            .unwrap_or_else(|_| panic!("no {name}: {}", finished.stderr))
    };
    let (page, report) = (read("feedback.html"), read("report.json"));
    assert!(page.contains(WRONG_ORDER));
    assert_secret("feedback.html", &page);
    for words in ["1 0 3 2", "permut", "other-layout", "the first is"] {
        assert!(giveaways(&report).contains(&words), "{words}: {report}");
    }
}

#[test]
fn a_swizzled_map_in_another_part_is_named_but_its_pattern_is_not() {
    let source = fs::read_to_string(lab("solution").join(LOAD)).unwrap();
    let class = folder(&[(
        &format!("team/{LOAD}"),
        source.replace("SWIZZLE_NONE", "SWIZZLE_64B"),
    )]);
    // A row of the tile must fit the swizzle.
    let narrow = [
        ("<64, 128>", "<64, 32>"),
        ("[64, 128]", "[64, 32]"),
        ("[64, 128]", "[64, 32]"),
    ];
    let ((_folder, rubric), out) = (edited_rubric(&narrow), TempDir::new().unwrap());
    let arguments = ["--part=load", "--backend=sim", "--rubric", &rubric];
    let graded = grade(&class.path().join("team"), &arguments);
    let cause = "still swizzled: the map of src has CU_TENSOR_MAP_SWIZZLE_64B.";
    graded.assert("correct", Status::Fail, cause);
    assert!(!graded.json.contains("\"pictures\""));
    assert_secret("check", &(graded.stdout + &graded.json + &graded.junit));

    let mut command = warpgrade(["batch", "--out"]);
    run(command.arg(out.path()).arg(class.path()).args(arguments));
    let read = |name| fs::read_to_string(out.path().join("teams/team").join(name)).unwrap();
    assert_secret("feedback.html", &read("feedback.html"));
    let whole = read("report.json");
    assert!(whole.contains("in the order 1 0 3 2") && whole.contains("\"pictures\""));
}

#[test]
fn the_starter_the_rubric_and_the_students_manual_do_not_give_the_pattern() {
    let folder = TempDir::new().unwrap();
    assert_secret("init", &run(warpgrade(["init"]).arg(folder.path())).stdout);
    for name in ["5-tma-swizzle.cu", "tma-interface.cuh"] {
        assert_secret(name, &fs::read_to_string(folder.path().join(name)).unwrap());
    }
    let rubric = run(&mut warpgrade(["rubric", "show"])).stdout;
    assert!(rubric.contains("puzzle = true"));
    assert_secret("the rubric", &rubric);
    let manual = fs::read_to_string(root().join("docs/students.md")).unwrap();
    assert_secret("students.md", &manual);
}
