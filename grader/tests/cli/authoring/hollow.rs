//! `rubric check` on rubrics that a constant or empty output would satisfy, and on sound ones.

use super::assert_run;
use crate::support::folder;

/// Every function is chosen by a value, so that the file is compiled only twice.
const REFERENCE: &str = r#"
#include <algorithm>
#include "warpgrade.h"

bool is(Case &c, const char *what) { return !strcmp(c.text("mode"), what); }

void reference(Case &c) {
    auto x = c.input<float>("x"), y = c.expected<float>("y"), z = c.expected<float>("z");
    y.resize(is(c, "none") ? 0 : x.size());
    for (size_t i = 0; i < y.size(); i++) y[i] = is(c, "offset") ? 100 + x[i] : is(c, "sparse") ? 7 + (x[i] > 1) : x[i];
    z[0] = is(c, "none") || is(c, "status") ? 0 : is(c, "coin") ? x[0] > 0 : x[0] + 3 * x[1];
}

void judge(Case &c) {
    auto y = c.found<float>("y"), right = c.expected<float>("y");
    if (!is(c, "length") && !is(c, "crash") && y.size() != right.size()) c.wrong("length");
    for (size_t i = 0; i < (is(c, "crash") ? right : y).size(); i++)
        if (is(c, "nan") ? fabs(y[i] - right[i]) > 1e-3 : is(c, "sign") ? !(y[i] > -9) : y[i] != right[i]) c.wrong("y");
    if (!is(c, "forgets") && c.found<float>("z")[0] != c.expected<float>("z")[0]) c.wrong("z");
}
"#;

/// `keys` are the first output's, and `judge` is the reference's.
#[track_caller]
fn check(mode: &str, keys: &str, judge: &str, status: i32, says: &[&str]) {
    let rubric = format!(
        "format = 1\nname = 'Two'\n[[part]]\nid = 'two'\nfile = 'two.cu'\ncall = 'f({{x}}, {{y}})'\n\
         values = {{ mode = '{mode}' }}\ndeadline_seconds = 1\ncheck = [{{ id = 'correct', points = 1 }}]\n\
         buffers = [{{ name = 'x', type = 'f32', shape = [300], fill = 'random' }},\n\
         {{ name = 'y', type = 'f32', shape = [300], fill = 'poison' }}]\n\
         outputs = [{{ name = 'y'{keys} }}, {{ name = 'z', type = 'f32', value = 'result.z' }}]\n\
         reference = {{ file = 'reference.cpp'{judge} }}\n"
    );
    let course = folder(&[
        ("rubric.toml", rubric.as_str()),
        ("reference.cpp", REFERENCE),
    ]);
    assert_run(
        course.path(),
        "rubric check . --backend sim --seed 1",
        status,
        says,
    );
}

#[test]
fn each_kind_of_leeway_is_caught_when_a_constant_meets_it_and_not_before() {
    for (mode, key, sound, loose, says) in [
        ("plain", "tolerance.absolute", 1.5, 2.1, "`y` with zeros"),
        ("offset", "tolerance.relative", 0.015, 0.021, "`y` with "),
        ("offset", "rmse", 0.4, 0.8, "`y` with "),
        ("offset", "relative_rmse", 0.004, 0.008, "`y` with "),
        ("sparse", "may_differ", 0.01, 0.2, "`y` with 7.0"),
    ] {
        check(
            mode,
            &format!(", {key} = {sound}"),
            "",
            0,
            &["empty output fails."],
        );
        check(
            mode,
            &format!(", {key} = {loose}"),
            "",
            1,
            &["loose two: Filling", says],
        );
    }
}

#[test]
fn a_right_answer_that_is_always_empty_is_caught_and_a_status_or_a_coin_is_not() {
    let counted = ", count = 'result.count'";
    check(
        "none",
        counted,
        "",
        1,
        &["A count of 0 for every output earns `correct`"],
    );
    for mode in ["plain", "status", "coin"] {
        check(mode, counted, "", 0, &["empty output fails."]);
    }
}

#[test]
fn a_judges_usual_oversights_are_caught() {
    let (counted, judge) = (", count = 'result.count'", ", judge = 'judge'");
    for (mode, status, says) in [
        ("plain", 0, "empty output fails."),
        ("length", 1, "A count of 0 for `y` earns"),
        ("nan", 1, "Leaving `y` unwritten earns"),
        ("sign", 1, "Filling `y` with zeros earns"),
        ("forgets", 1, "`z`"),
        ("crash", 3, "cannot be judged"),
    ] {
        check(mode, counted, judge, status, &[says]);
    }
}

#[test]
fn a_built_in_kernels_tolerance_is_tried_at_any_size_and_in_every_case() {
    for (absolute, status, says) in [
        (0.5, 0, "output fails."),
        (30.0, 1, "shallow: Leaving `c` unwritten passes"),
    ] {
        let rubric = format!(
            "format = 1\nname = 'Product'\n[[part]]\nid = 'p'\nfile = 'p.cu'\ncall = 'f({{a}}, {{b}}, {{c}})'\n\
             cases = [{{ id = 'deep', values.k = 8192 }}, {{ id = 'shallow', values.k = 64 }}]\n\
             deadline_seconds = 1\ncheck = [{{ id = 'correct', points = 1 }}]\n\
             buffers = [{{ name = 'a', type = 'bf16', shape = [8192, '{{k}}'], fill = 'random' }},\n\
             {{ name = 'b', type = 'bf16', shape = [8192, '{{k}}'], fill = 'random' }},\n\
             {{ name = 'c', type = 'bf16', shape = [8192, 8192], fill = 'zero' }}]\n\
             reference = {{ kernel = 'matmul', inputs = ['a', 'b'], output = 'c', tolerance.absolute = {absolute:?} }}\n"
        );
        let course = folder(&[("rubric.toml", rubric)]);
        assert_run(course.path(), "rubric check . --seed 1", status, &[says]);
    }
}
