//! `warpgrade rubric init`.

use std::fs;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::assert_run;
use crate::support::assignment::Assignment;
use crate::support::{folder, root};

const CHECK: &str = "rubric check rubric.toml --backend sim";

/// A folder with the starter and the solution of one of `tests/data/drafts/`.
fn course(style: &str) -> TempDir {
    let course = folder(&[("starter/notes.txt", ""), ("solution/notes.txt", "")]);
    for file in fs::read_dir(root().join("grader/tests/data/drafts").join(style)).unwrap() {
        let file = file.unwrap();
        let solution = fs::read_to_string(file.path()).unwrap();
        let pieces = solution.split("// BEGIN");
        let starter: String = pieces
            .map(|it| it.rsplit("// END").next().unwrap())
            .collect();
        for (place, text) in [("starter", starter), ("solution", solution)] {
            fs::write(course.path().join(place).join(file.file_name()), text).unwrap();
        }
    }
    course
}

fn works_as_drafted(style: &str) {
    let course = course(style);
    assert_run(course.path(), "rubric init", 0, &["wrote rubric.toml"]);
    let rubric = fs::read_to_string(course.path().join("rubric.toml")).unwrap();
    assert!(rubric.lines().count() <= 30, "{rubric}");
    let says = [
        "solution earns 10 of 10",
        "starter earns 0",
        "output fails.",
    ];
    assert_run(course.path(), CHECK, 0, &says);
}

#[test]
fn a_draft_around_the_harnesss_cpu_version_works_as_it_is() {
    works_as_drafted("grey");
}

#[test]
#[ignore = "takes 20 s"]
fn drafts_of_other_styles_work_as_they_are() {
    for style in ["saxpy", "stencil", "dot", "flip", "bodies"] {
        works_as_drafted(style);
    }
}

#[test]
fn a_skeleton_says_what_is_left_and_proves_nothing_until_that_is_done() {
    let course = course("solve");
    let says = ["Finish `reference` in reference.cpp", "Choose `N`, `limit`"];
    assert_run(course.path(), "rubric init", 0, &says);
    assert_run(course.path(), CHECK, 3, &["still a skeleton"]);
    let path = course.path().join("reference.cpp");
    let work = "for (float &x : data_after) x = std::min(x, limit); //";
    let finished = (fs::read_to_string(&path).unwrap()).replace("warpgrade::misuse", work);
    fs::write(&path, &finished).unwrap();
    assert_run(course.path(), CHECK, 0, &["solution earns 10 of 10"]);

    fs::remove_file(course.path().join("rubric.toml")).unwrap();
    assert_run(
        course.path(),
        "rubric init",
        2,
        &["reference.cpp is there already"],
    );
    assert_eq!(fs::read_to_string(&path).unwrap(), finished);
}

#[test]
fn every_example_gets_a_valid_draft_that_calls_all_its_launchers() {
    for assignment in Assignment::all() {
        let course = folder::<&str>(&[]);
        for name in ["starter", "solution"] {
            symlink(assignment.path(name), course.path().join(name)).unwrap();
        }
        let said = assert_run(
            course.path(),
            "rubric init draft --starter starter --solution solution",
            0,
            &[],
        );
        assert!(!said.contains("Mend"), "{}: {said}", assignment.name);
        let launchers = |path| {
            let rubric: toml::Table = fs::read_to_string(path).unwrap().parse().unwrap();
            let calls = rubric["part"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["call"].as_str().unwrap());
            let names = calls.map(|call| call.split(['<', '(']).next().unwrap().to_owned());
            names.collect::<std::collections::BTreeSet<_>>()
        };
        let drafted = launchers(course.path().join("draft/rubric.toml"));
        assert_eq!(drafted, launchers(assignment.rubric()));
    }
}

#[test]
fn a_status_is_no_count_and_a_size_in_bytes_is_no_extent() {
    let course = course("bodies");
    assert_run(course.path(), "rubric init", 0, &[]);
    let rubric = fs::read_to_string(course.path().join("rubric.toml")).unwrap();
    let fields = r#"{ at_x = "f32", at_y = "f32", at_z = "f32", mass = "f32" }"#;
    assert!(
        rubric.contains(fields) && !rubric.contains("count =") && !rubric.contains(", 4]"),
        "{rubric}"
    );
}

#[test]
fn a_draft_keeps_the_harnesss_range_and_gives_no_built_in_kernel_a_factor() {
    let source = "__global__ void k(float beta, float *c) { /**/ }
        void sgemm(int m, int n, int k2, const float *a, const float *b, float beta, float *c) { k<<<1, 1>>>(beta, c); /**/ }
        long long sum(const int *in, int n) { long long all = 0; k<<<1, 1>>>(0, 0); /**/ return all; }
        int main() { int n = 64, *in; float *a, *b, *c; in[0] = rand() % 50; sum(in, n); sgemm(n, n, n, a, b, 3.0f, c); }";
    let solution = (source.replacen("/**/", "c[0] = 1 + beta * c[0];", 1)).replace("/**/", "f();");
    let course = folder(&[("starter/a.cu", source), ("solution/a.cu", &solution)]);
    fs::create_dir(course.path().join("it's")).unwrap();
    assert_run(
        course.path(),
        "rubric check it's",
        2,
        &["has no rubric.toml"],
    );
    let command = "rubric init it's --starter starter --solution solution";
    assert_run(course.path(), command, 0, &[r"check 'it'\''s/rubric.toml'"]);
    let rubric = fs::read_to_string(course.path().join("it's/rubric.toml")).unwrap();
    let has = |words| rubric.contains(words);
    assert!(
        has("below = 50") && has("kernel = \"sum\"") && !has("matmul") && !has("poison"),
        "{rubric}"
    );
}

#[test]
fn folders_that_give_no_draft_are_refused_with_the_reason() {
    let main = |body| format!("int main() {{ {body} }}");
    for (name, body, says) in [
        ("solution/b.cu", "f();", "no file name in common"),
        ("solution/a.cu", "", "the same as the starter's"),
        ("solution/a.cu", "f();", "a.cu has no launcher"),
        ("other/a.cu", "f();", "--solution"),
    ] {
        let course = folder(&[("starter/a.cu", main("")), (name, main(body))]);
        assert_run(course.path(), "rubric init", 2, &[says]);
        assert!(!course.path().join("rubric.toml").exists());
    }
}
