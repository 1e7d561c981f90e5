//! The usual mistakes in memory that a launcher allocates itself, beside honest code that looks like them.

use crate::support::report::Status::{Fail, Pass};
use crate::support::{folder, grade};

const SOURCE: &str = include_str!("../data/allocations.cu");

#[test]
fn each_mistake_is_named_at_its_line_and_costs_only_where_a_rubric_lists_it() {
    let case = |line: &str| {
        let (name, _) = line.strip_prefix("float ")?.split_once('(')?;
        (name.starts_with("wrong_") || name.starts_with("honest_"))
            .then(|| format!("{{ id = '{name}', values = {{ launcher = '{name}' }} }},"))
    };
    let cases: String = SOURCE.lines().filter_map(case).collect();
    let rubric = format!(
        "format = 1\nname = 'Sums'\n[[part]]\nid = 'all'\nfile = 'allocations.cu'\ndeadline_seconds = 5
        call = '{{launcher}}({{in}}, 101)'
        buffers = [{{ name = 'in', type = 'f32', shape = [101], fill = 'random' }}]
        outputs = [{{ name = 'sum', type = 'f32', value = 'result' }}]
        reference = {{ kernel = 'sum', inputs = ['in'], output = 'sum' }}
        cases = [{cases}]
        check = [
          {{ id = 'correct', points = 1 }},
          {{ id = 'no-hazards', points = 1 }},
          {{ id = 'listed', kind = 'no-hazards', hazards = ['use-after-free'], points = 1 }},
        ]"
    );
    let course = folder(&[("rubric.toml", &*rubric), ("allocations.cu", SOURCE)]);
    let rubric = course.path().join("rubric.toml").display().to_string();
    let arguments = ["--rubric", &rubric, "--backend", "sim", "--seed", "1"];
    let graded = grade(course.path(), &arguments);
    graded.assert("correct", Pass, "");
    graded.assert("no-hazards", Pass, "");
    graded.assert("listed", Fail, "use-after-free");

    let mut findings: Vec<_> = graded.part().findings.iter().collect();
    findings.retain(|it| it.kind != "read-back");
    for (number, line) in (1..).zip(SOURCE.lines()) {
        let Some((kind, words)) = (line.split_once(";  // ")).and_then(|it| it.1.split_once(": "))
        else {
            continue;
        };
        let found = findings.iter().position(|it| {
            let is_there = it.place.as_ref().is_some_and(|place| place.line == number);
            is_there && it.kind == kind && it.message.contains(words)
        });
        findings.remove(found.unwrap_or_else(|| panic!("none for {line}:\n{}", graded.stdout)));
    }
    assert!(findings.is_empty(), "{findings:#?}");
}
