//! Launchers that are given host arrays.

use crate::support::report::Status::{Fail, Pass, Skipped};
use crate::support::{folder, grade, root};

fn part(launcher: &str) -> String {
    let array = |name, shape, fill| {
        format!(
            "{{ name = '{name}', type = 'i32', shape = [{shape}], fill = {fill}, host = true }}"
        )
    };
    let input = |shape| array("in", shape, "'random', below = 100");
    let keys = match launcher.starts_with("sum") {
        true => format!(
            "call = '{launcher}({{in}}, 3001)'\nbuffers = [{}]
            outputs = [{{ name = 'out', type = 'i32', value = 'result' }}]\nreference.kernel = 'sum'",
            input("3001")
        ),
        false => format!(
            "call = '{launcher}({{in}}, {{out}}, 31, 51)'\nbuffers = [{}, {}]\nreference.kernel = 'transpose'",
            input("31, 51"),
            array("out", "51, 31", "'poison'")
        ),
    };
    format!(
        "[[part]]\nid = '{launcher}'\nfile = 'host_arrays.cu'\ndeadline_seconds = 5\n{keys}
        reference.inputs = ['in']\nreference.output = 'out'\ncheck = [{{ id = 'correct', points = 1 }}]\n"
    )
}

fn host_arrays(backend: &str) {
    let expected = [
        ("by_managed", "correct", Pass, ""),
        ("by_padded_vectors", "correct", Pass, ""),
        ("sum_by_pinned", "correct", Pass, ""),
        ("sum_registered", "correct", Pass, ""),
        ("on_host", "correct", Fail, "answer out on the host"),
        ("sum_on_host", "correct", Fail, "answer out on the host"),
        ("round_trip", "launch", Skipped, "changes data on the host"),
        ("host_pointers", "correct", Fail, ""),
        ("sum_backwards", "launch", Fail, "`in` is a host array"),
    ];
    let parts = expected.map(|(launcher, ..)| part(launcher)).concat();
    let course = folder(&[("rubric.toml", format!("format = 1\nname = 'Host'\n{parts}"))]);
    let rubric = course.path().join("rubric.toml").display().to_string();
    let graded = grade(
        &root().join("grader/tests/data/launchers"),
        &["--rubric", &rubric, "--backend", backend, "--seed=1"],
    );
    assert_eq!(graded.report.parts.len(), expected.len());
    for (part, (launcher, id, status, says)) in graded.report.parts.iter().zip(expected) {
        let check = part.checks.iter().find(|it| it.id == id).unwrap();
        let is_due = check.status == status && check.message.contains(says);
        assert!(is_due, "{launcher}:\n{}", graded.stdout);
    }
    assert_eq!(graded.report.undecided, 1.0);
    assert!(graded.stdout.contains("flip is given `in`"));
}

#[test]
fn moving_host_arrays_costs_nothing_and_misusing_them_fails() {
    host_arrays("sim");
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn host_arrays_on_a_gpu() {
    host_arrays("gpu");
}
