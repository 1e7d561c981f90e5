//! Mistakes in the keys for references, buffers and outputs.

use super::Course;
use crate::support::{run, warpgrade};

#[test]
fn each_is_refused_with_what_to_write() {
    for (from, to, says) in [
        ("reference.cpp", "missing.cpp", "cannot read"),
        (
            "reference.cpp",
            "weights.txt",
            "a C++ file (.cpp) or a Rust file",
        ),
        (
            "outputs = [{ name = \"kept\", count = \"result\" }]",
            "",
            "needs `outputs`",
        ),
        ("\"kept\", count", "\"kep\", count", "needs `at` or `value`"),
        (
            "\"kept\", count",
            "\"workspace\", type = \"u8\", count",
            "at = \"{workspace}\"",
        ),
        ("\"result\" }]", "\"{m}\" }]", "{m} is neither"),
        ("\"f64\", value", "\"double\", value", "no type `double`"),
        (
            "type = \"f64\", value",
            "value",
            "the key `type` is missing",
        ),
        (
            "\"f64\", shape",
            "{ re = \"f32\", im = \"f32\" }, shape",
            "cpp = ",
        ),
        ("shape = [4]", "shape = [5]", "weights.txt has 4 bytes"),
        (
            "size()\", fill = \"poison\"",
            "size()\", fill = \"random\"",
            "a workspace is",
        ),
        (
            "shape = [\"{n}\"]",
            "shape = [\"{low}\"]",
            "that is a whole number",
        ),
        ("n = 3000", "n = 1_000_000_000", "4 GiB in all"),
        ("\"positives\"", "\"positives()\"", "just the name"),
        (
            "file = \"reference.cpp\",",
            "",
            "either a built-in `kernel` or a `file`",
        ),
        (
            "absolute = 1e-6 }",
            "absolute = 1e-6 }, may_differ = 2",
            "out of range",
        ),
        (
            "{ id = \"rate\",",
            "{ id = \"unswizzled\" }, { id = \"rate\",",
            "no `outputs`",
        ),
    ] {
        let course = Course::new();
        course.edit("rubric.toml", from, to);
        let ran = run(warpgrade(["rubric", "check"]).arg(course.path("rubric.toml")));
        assert!(
            ran.status == 2 && ran.stderr.contains(says),
            "{to}: {}",
            ran.stderr
        );
    }
}
