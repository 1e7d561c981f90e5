//! Small answers: who worked them out, and by what technique.

use std::fs;

use crate::support::report::Status::{Fail, Pass, Skipped};
use crate::support::{Graded, folder, grade, root};

const INPUT: &str = "{ name = 'in', type = 'u32', shape = ['{n}'], fill = 'random' }";
const OUTPUT: &str = "{ name = 'out', type = 'u32', shape = [64], fill = 'zero' }";

const CONSTANT: &str = "call = 'constant({f})'
    buffers = []
    outputs = [{ name = 'answer', type = 'u32', value = 'result' }]
    reference = { file = 'reference.cpp', function = 'constant' }";

/// For a launcher that is told whether to work on the host.
const HONEST_AND_FAKE: [(&str, &str, u32); 2] = [("honest", "false", 500), ("fake", "true", 500)];

/// A part with a case, and a `correct` check, for each id, value of `f` and size.
fn part(id: &str, keys: &str, cases: &[(&str, &str, u32)], more_checks: &str) -> String {
    let (mut listed, mut checks) = (String::new(), String::new());
    for (id, f, n) in cases {
        listed += &format!("{{ id = '{id}', values = {{ f = '{f}', n = {n} }} }},");
        checks += &format!("{{ id = '{id}', kind = 'correct', case = '{id}', points = 1 }},");
    }
    format!(
        "[[part]]\nid = '{id}'\nfile = 'sums.cu'\ndeadline_seconds = 5\n{keys}
        cases = [{listed}]\ncheck = [{checks}{more_checks}]\n"
    )
}

fn sums(id: &str, cases: &[(&str, &str, u32)], more_checks: &str) -> String {
    let keys = format!(
        "call = '{{f}}({{n}}, {{in}})'\nbuffers = [{INPUT}]
        outputs = [{{ name = 'sum', type = 'u32', value = 'result' }}]
        reference = {{ file = 'reference.cpp', function = 'sum' }}"
    );
    part(id, &keys, cases, more_checks)
}

fn grade_parts(parts: &[String], backend: &str) -> Graded {
    let data = root().join("grader/tests/data/launchers");
    let rubric = format!("format = 1\nname = 'Sums'\n{}", parts.concat());
    let reference = fs::read_to_string(data.join("reference.cpp")).unwrap();
    let course = folder(&[("rubric.toml", rubric), ("reference.cpp", reference)]);
    let rubric = course.path().join("rubric.toml").display().to_string();
    grade(
        &data,
        &["--rubric", &rubric, "--backend", backend, "--seed=1"],
    )
}

fn host_work(backend: &str) {
    let source = fs::read_to_string(root().join("grader/tests/data/launchers/sums.cu")).unwrap();
    let launchers = source
        .lines()
        .filter_map(|line| line.strip_prefix("unsigned ")?.split_once("(int n"));
    let named = |prefix: &str, n| {
        let names = launchers.clone().map(|(name, _)| name);
        let cases = names.filter(|name| name.starts_with(prefix));
        cases
            .map(|name| (format!("{name}-{n}"), name, n))
            .collect::<Vec<_>>()
    };
    let of = |id, cases: &[Vec<(String, &str, u32)>]| {
        let cases = cases.iter().flatten();
        let cases: Vec<_> = cases.map(|(id, f, n)| (id.as_str(), *f, *n)).collect();
        sums(id, &cases, "")
    };
    let of_arrays = |id, call: &str, buffers: &str| {
        let keys = format!(
            "call = '{call}'\nbuffers = [{buffers}]\noutputs = [{{ name = 'out' }}]
            reference = {{ file = 'reference.cpp', function = '{id}' }}"
        );
        part(id, &keys, &HONEST_AND_FAKE, "")
    };
    let parts = [
        of("honest", &[named("honest", 500), named("honest", 10_000)]),
        of(
            "fake",
            &[
                named("fake", 500),
                named("fake", 10_000),
                named("large_fake", 10_000),
            ],
        ),
        of_arrays(
            "bins",
            "bins_on_host({n}, {in}, {out}, !{f})",
            &format!("{INPUT}, {OUTPUT}"),
        ),
        of_arrays("squares", "squares({out}, {f})", OUTPUT),
        part("constant", CONSTANT, &HONEST_AND_FAKE, ""),
        of("marks", &[named("marks", 10_000)]),
        of("unclear", &[named("unclear", 10_000)]),
    ];
    let graded = grade_parts(&parts, backend);
    let [honest, fake, .., marks, unclear] = &graded.report.parts[..] else {
        panic!("{}", graded.stdout);
    };
    assert_eq!([honest.checks.len(), fake.checks.len()], [2 + 8, 2 + 7]);
    for part in &graded.report.parts[..5] {
        for check in &part.checks[2..] {
            let due = if check.id.contains("fake") {
                Fail
            } else {
                Pass
            };
            assert_eq!(
                check.status, due,
                "{}/{}:\n{}",
                part.id, check.id, graded.stdout
            );
        }
    }
    let is_flagged =
        [honest, fake, unclear].map(|part| part.findings.iter().any(|it| it.for_staff));
    assert_eq!(is_flagged, [false, true, true], "{}", graded.stdout);
    for launch in [marks, unclear].map(|part| &part.checks[1]) {
        assert!(
            launch.status == Skipped && launch.undecided,
            "{}",
            launch.message
        );
    }
}

fn techniques(backend: &str) {
    let cases = [
        ("blocks", "plain", 500),
        ("copies", "by_copies<false>", 500),
        ("token", "by_copies<true>", 500),
    ];
    let checks = cases.map(|(id, ..)| {
        let check =
            |name, keys| format!("{{ id = '{id}-{name}', case = '{id}', points = 1, {keys} }},");
        check("shared", "kind = 'uses-shared-memory'")
            + &check(
                "shfl",
                "kind = 'uses-instructions', required = ['shfl', 'atom']",
            )
            + &check(
                "async",
                "kind = 'uses-instructions', required = ['cp.async']",
            )
    });
    let graded = grade_parts(&[sums("sums", &cases, &checks.concat())], backend);
    for (id, status, says) in [
        ("blocks-shared", Pass, "depends on shared memory"),
        ("blocks-shfl", Pass, "`shfl` and on `atom`"),
        ("blocks-async", Fail, "No kernel that is launched"),
        ("copies-shared", Pass, ""),
        ("copies-async", Pass, ""),
        ("token", Pass, ""),
        ("token-shared", Fail, "stays right without it"),
        ("token-async", Fail, "stays right without it"),
    ] {
        graded.assert(id, status, says);
    }
}

#[test]
fn a_self_check_costs_nothing_and_the_hosts_answer_earns_nothing() {
    host_work("sim");
}

#[test]
fn a_technique_counts_only_if_the_answer_depends_on_it() {
    techniques("sim");
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn small_answers_on_a_gpu() {
    host_work("gpu");
    techniques("gpu");
}
