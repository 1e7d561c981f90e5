//! Thrust and CUB in a launcher, and rubrics that forbid them. Each file is compiled once.

use std::fs;

use crate::support::report::Status::{Fail, Pass};
use crate::support::{Graded, folder, grade, root};

const BANS: [&str; 2] = ["thrust", "cub"];

/// Grades each launcher of `file` at each size. Each case has a `correct` check, and one for each ban.
fn grade_launchers(file: &str, sizes: &[u32], backend: &str) -> Graded {
    let data = root().join("grader/tests/data/libraries");
    let source = fs::read_to_string(data.join(file)).unwrap();
    let launchers = source.lines().filter_map(|line| {
        let (name, _) = line.strip_prefix("void ")?.split_once("(int n")?;
        Some(name)
    });
    let (mut cases, mut checks) = (String::new(), String::new());
    for (name, n) in launchers.flat_map(|name| sizes.iter().map(move |n| (name, n))) {
        let id = format!("{name}-{n}");
        cases += &format!("{{ id = '{id}', values = {{ launcher = '{name}', n = {n} }} }},");
        checks += &format!("{{ id = '{id}', kind = 'correct', case = '{id}', points = 1 }},");
        for ban in BANS {
            checks += &format!(
                "{{ id = '{id}-{ban}', kind = 'libraries', forbidden = ['{ban}'], case = '{id}', points = 1 }},"
            );
        }
    }
    let rubric = format!(
        "format = 1\nname = 'Libraries'\n[[part]]\nid = 'all'\nfile = '{file}'\ndeadline_seconds = 5
        call = '{{launcher}}({{n}}, {{in}}, {{out}})'
        buffers = [
          {{ name = 'in', type = 'u32', shape = ['{{n}}'], fill = 'random' }},
          {{ name = 'out', type = 'u32', shape = ['{{n}}'], fill = 'zero' }},
        ]
        outputs = [{{ name = 'out' }}]
        reference = {{ file = 'reference.cpp' }}
        cases = [{cases}]
        check = [{checks}]"
    );
    let reference = fs::read_to_string(data.join("reference.cpp")).unwrap();
    let course = folder(&[("rubric.toml", rubric), ("reference.cpp", reference)]);
    let rubric = course.path().join("rubric.toml").display().to_string();
    let arguments = ["--rubric", &rubric, "--backend", backend, "--seed", "1"];
    grade(&data, &arguments)
}

/// Every output is right with no finding, and each launcher breaks just the ban that is listed for
/// it, at a line with that text.
fn assert_uses(graded: &Graded, sizes: &[u32], uses: &[(&str, &str, &str)]) {
    for (&(name, library, line), n) in
        (uses.iter()).flat_map(|it| sizes.iter().map(move |n| (it, n)))
    {
        graded.assert(&format!("{name}-{n}"), Pass, "");
        for ban in BANS {
            let id = format!("{name}-{n}-{ban}");
            if library.contains(ban) {
                let place = graded.assert(&id, Fail, "forbids").place.as_ref();
                assert!(place.unwrap().source.contains(line), "{id}: {place:?}");
            } else {
                graded.assert(&id, Pass, "");
            }
        }
    }
    assert!(graded.part().findings.is_empty(), "{}", graded.stdout);
}

fn usual(backend: &str) {
    let graded = grade_launchers("usual.cu", &[20_001], backend);
    let uses = [
        ("sum_by_thrust", "thrust", "copy(n)"),
        ("scan_by_cub", "cub", "// the scan"),
        ("sum_by_a_block_primitive", "cub", "Adder(storage)"),
        ("sum_by_hand", "", ""),
    ];
    assert_uses(&graded, &[20_001], &uses);
    graded.assert("scan_by_cub-20001-cub", Fail, "cub::DeviceScanInitKernel,");
}

fn more(backend: &str) {
    let sizes = [300, 40_001];
    let uses = [
        ("sum_into_an_element", "thrust", "thrust::reduce"),
        ("sum_by_cub", "cub", "DeviceReduce"),
        ("max_by_thrust", "thrust", "max_element"),
        ("scan_on_a_stream", "thrust", "exclusive_scan"),
        ("sort_by_radix", "thrust", "thrust::"),
        ("sort_by_merging", "thrust", ""),
        ("odd_by_thrust", "thrust", "count_if"),
        ("runs_by_key", "thrust", "keys(n)"),
        ("runs_by_cub", "thrust cub", ""),
        ("bins_by_cub", "cub", "DeviceHistogram"),
        ("scan_by_block_primitives", "cub", "storage"),
        ("sum_by_warp_primitives", "cub", "cub::Warp"),
        ("sum_within_a_kernel", "thrust", "thrust::seq"),
    ];
    assert_uses(&grade_launchers("more.cu", &sizes, backend), &sizes, &uses);
}

#[test]
fn they_work_and_no_disguise_hides_them() {
    usual("sim");
}

#[test]
#[ignore = "compiles for a minute"]
fn the_algorithms_that_courses_use_work_on_the_simulator() {
    more("sim");
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn they_work_on_a_gpu() {
    usual("gpu");
    more("gpu");
}
