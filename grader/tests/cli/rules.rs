//! The rules on launches, instructions and calls that a rubric may set, and the advice.

use crate::support::report::{Part, Status};
use crate::support::{Graded, folder, grade, line};

const KERNELS: &str = r#"__global__ void tidy(int *to) { to[blockIdx.x] = 1; }
__global__ void counting(int *to) {
    atomicAdd(to, 1);
}
__global__ void __cluster_dims__(4) clustered(int *to) { *to = 1; }
__global__ void indexed(int *to) { int own[64]; for (int i = 0; i < 64; i++) own[to[i] & 63] = i; *to = own[to[64]]; }
__global__ void __launch_bounds__(1024, 2) crowded(int *to) {
    int live[64];
    _Pragma("unroll") for (int i = 0; i < 64; i++) live[i] = ((volatile int *)to)[i];
    _Pragma("unroll") for (int i = 0; i < 64; i++) ((volatile int *)to)[i] = live[63 - i];
}
"#;

/// Builds and records one part for each launch, all with the same `keys` and checks.
fn graded(top: &str, keys: &str, checks: &str, launches: &[&str]) -> Graded {
    let part = |index| {
        format!(
            "[[part]]\nid = 'p{index}'\nfile = 'k.cu'\ncall = 'launch({index}, {{from}}, {{to}})'\n\
             values = {{ blocks = 4 }}\ndeadline_seconds = 1\n{keys}\n\
             reference = {{ kernel = 'copy', inputs = ['from'], output = 'to' }}\n\
             buffers = [{{ name = 'from', type = 'i32', shape = [256], fill = 'random' }},\n\
             {{ name = 'to', type = 'i32', shape = [256], fill = 'zero' }}]\n\
             check = [{checks} {{ id = 'correct', points = 1 }}]\n"
        )
    };
    let parts: String = (0..launches.len()).map(part).collect();
    let bodies = launches
        .iter()
        .enumerate()
        .map(|(index, body)| format!("if (which == {index}) {{ {body} }}\n"));
    let course = folder(&[
        (
            "k.cu",
            format!(
                "{KERNELS}void launch(int which, int *from, int *to) {{\n{}}}\n",
                bodies.collect::<String>()
            ),
        ),
        (
            "rubric.toml",
            format!("format = 1\nname = 'Rules'\n{top}\n{parts}"),
        ),
    ]);
    let rubric = course.path().join("rubric.toml").display().to_string();
    grade(course.path(), &["--backend", "none", "--rubric", &rubric])
}

/// For each part, the ids of the checks that failed and the kinds of its findings.
fn complaints(graded: &Graded) -> Vec<String> {
    let of_part = |part: &Part| {
        let failed = part
            .checks
            .iter()
            .filter(|check| check.status == Status::Fail);
        let words = failed
            .map(|check| &check.id)
            .chain(part.findings.iter().map(|finding| &finding.kind));
        words.cloned().collect::<Vec<_>>().join(" ")
    };
    graded.report.parts.iter().map(of_part).collect()
}

#[test]
fn each_rule_fails_only_the_launch_that_breaks_it() {
    let checks = "{ id = 'instructions', required = ['st.global'], forbidden = ['atom', 'red'] },\
        { id = 'cluster', min_blocks = '{blocks}' },\
        { id = 'small', kind = 'cluster', max_blocks = 2 },\
        { id = 'whole-warps' },\
        { id = 'blocks-per-sm', min_blocks = 3, max_blocks = 16 },";
    let launches = [
        "tidy<<<1, 128>>>(to); counting<<<1, 128>>>(to);",
        "clustered<<<4, 128>>>(to);",
        "tidy<<<1, 128>>>(to); clustered<<<4, 100>>>(to);",
        "clustered<<<4, 1024>>>(to);",
        "clustered<<<4, 32>>>(to);",
    ];
    let graded = graded("", "", checks, &launches);
    assert_eq!(
        complaints(&graded),
        [
            "instructions cluster",
            "small",
            "small whole-warps",
            "small blocks-per-sm",
            "small blocks-per-sm"
        ],
        "{}",
        graded.stdout
    );
    let forbidden = graded.assert("instructions", Status::Fail, "atom.global.add.u32");
    assert_eq!(line(forbidden), Some(3));
    graded.assert("cluster", Status::Fail, "at least 4");
}

#[test]
fn a_required_instruction_counts_only_in_a_kernel_that_is_launched() {
    let checks = "{ id = 'instructions', required = ['atom.add'] },";
    let graded = graded(
        "",
        "",
        checks,
        &["tidy<<<1, 1>>>(to);", "counting<<<1, 1>>>(to);"],
    );
    assert_eq!(complaints(&graded), ["instructions", ""]);
}

#[test]
fn advice_names_spills_partial_warps_and_idle_sms_and_fails_nothing() {
    let launches = [
        "tidy<<<132, 64>>>(to);",
        "tidy<<<131, 48>>>(to);",
        "crowded<<<132, 1024>>>(to);",
        "indexed<<<132, 32>>>(to);",
        "clustered<<<120, 32>>>(to);",
    ];
    let timed = "{ id = 'bandwidth', min_tb_per_s = 1, points = 1 },";
    let graded = graded("", "", timed, &launches);
    assert_eq!(
        complaints(&graded),
        ["", "partial-warp idle-sms", "register-spills", "", ""]
    );
    assert_eq!(graded.status, 0);
}

#[test]
fn a_forbidden_call_fails_the_launch_at_its_line() {
    let launches = [
        "cudaMemsetAsync(to, 0, 4); tidy<<<1, 1>>>(to);",
        "tidy<<<1, 1>>>(to);",
    ];
    let graded = graded(
        "forbidden_calls = ['cudaMemset*']",
        "advice = ['idle-sms']",
        "",
        &launches,
    );
    assert_eq!(complaints(&graded), ["launch", "idle-sms"]);
    assert_eq!(
        line(graded.assert("launch", Status::Fail, "cudaMemsetAsync")),
        Some(13)
    );
}
