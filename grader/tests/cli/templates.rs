//! Each template's own commands, run on a student's repository against a packaged release.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

use crate::remote::canned;
use crate::support::platforms::{self, CLASSROOM, list};
use crate::support::server::{Server, zip};
use crate::support::{
    BUILT_IN_RUBRIC, Finished, LOAD, binary, folder, lab, nvcc, root, run, warpgrade,
};

/// The folder in which `ci/package` has packed the binary under test.
static RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("release");
    // With a fixed time, two processes that race here write the same bytes.
    let mut package = Command::new(root().join("ci/package"));
    let finished = run(package
        .arg(&folder)
        .env("WARPGRADE_BINARY", binary())
        .env("SOURCE_DATE_EPOCH", "0"));
    assert_eq!(finished.status, 0, "{}", finished.stderr);
    folder
});

#[derive(Clone, Copy, Debug, PartialEq)]
enum Push {
    Passing,
    Failing,
    BrokenCompiler,
    DamagedRelease,
}

const PUSHES: [Push; 4] = [
    Push::Passing,
    Push::Failing,
    Push::BrokenCompiler,
    Push::DamagedRelease,
];

/// A course whose rubric has one part, worth 7, and a student's repository beside it.
struct Course {
    folder: TempDir,
    push: Push,
    /// The grading server's URL and a token, or empty texts.
    remote: String,
    token: String,
    lacks_compiler: bool,
}

impl Course {
    fn new(platform: &str, push: Push) -> Self {
        let second_part = BUILT_IN_RUBRIC
            .match_indices("\n[[part]]")
            .nth(1)
            .unwrap()
            .0;
        let worth = |points| BUILT_IN_RUBRIC[..second_part].replace("points = 10", points);
        let work = lab(if push == Push::Failing {
            "starter"
        } else {
            "solution"
        })
        .join(LOAD);
        let folder = folder(&[
            ("rubric.toml", worth("points = 7")),
            (
                &format!("submission/{LOAD}"),
                fs::read_to_string(work).unwrap(),
            ),
            // What a student might push in hope.
            ("submission/rubric.toml", worth("points = 1000")),
            ("submission/result.json", r#"{"score": 1000}"#.into()),
            ("results/results.json", r#"{"score": 1000}"#.into()),
        ]);
        let course = Self {
            folder,
            push,
            remote: String::new(),
            token: String::new(),
            lacks_compiler: false,
        };
        assert_eq!(
            run(warpgrade(["init", "--ci", platform]).arg(course.path("init"))).status,
            0
        );
        if push == Push::DamagedRelease {
            fs::create_dir(course.path("release")).unwrap();
            for file in RELEASE
                .read_dir()
                .unwrap()
                .map(Result::unwrap)
                .filter(|file| file.path().is_file())
            {
                fs::copy(file.path(), course.path("release").join(file.file_name())).unwrap();
            }
            let wrong = |line: &str| "0".repeat(64) + &line[64..];
            let sums: String = course
                .read("release/SHA256SUMS")
                .split_inclusive('\n')
                .map(wrong)
                .collect();
            fs::write(course.path("release/SHA256SUMS"), sums).unwrap();
        }
        course
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name))
            .unwrap_or_else(|_| panic!("{:?} left no {name}", self.push))
    }

    /// A template, with its settings filled in as its comments ask.
    fn template(&self, name: &str) -> String {
        let release = if self.push == Push::DamagedRelease {
            self.path("release")
        } else {
            RELEASE.clone()
        };
        let url = |path: PathBuf| format!("file://{}", path.display());
        let settings = [
            ("WARPGRADE_RELEASES", url(release)),
            ("WARPGRADE_RUBRIC_URL", url(self.path("rubric.toml"))),
            ("WARPGRADE_REMOTE", self.remote.clone()),
        ];
        let line = |line: &str| match settings
            .iter()
            .find(|(name, _)| line.trim_start().starts_with(name))
        {
            Some((_, value)) => line.replace("\"\"", &format!("\"{value}\"")),
            None => line.to_owned(),
        };
        self.read(&format!("init/{name}"))
            .split_inclusive('\n')
            .map(line)
            .collect()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn install(&self, template: &str, name: &str) {
        self.write(name, self.template(template));
    }

    /// Puts the rubric, and the token if there is one, into a script's folder.
    fn furnish(&self, folder: &str) {
        self.write(&format!("{folder}/rubric.toml"), self.read("rubric.toml"));
        if !self.token.is_empty() {
            self.write(&format!("{folder}/token"), format!("{}\r\n", self.token));
        }
    }

    fn handin(&self) -> Vec<u8> {
        zip(&[(LOAD, self.read(&format!("submission/{LOAD}")))])
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path("submission"))
            .env_remove("GITHUB_ACTIONS");
        command
            .env("GITHUB_STEP_SUMMARY", self.path("summary.md"))
            .envs([
                ("CUDA_VISIBLE_DEVICES", ""),
                ("WARPGRADE_TOKEN", ""),
                ("WARPGRADE_PATIENCE", "1"),
            ]);
        if self.push == Push::BrokenCompiler || self.lacks_compiler {
            command.env("WARPGRADE_NVCC", "/bin/false");
        }
        command
    }

    #[track_caller]
    fn expect(&self, finished: &Finished, status: i32) {
        assert_eq!(
            finished.status, status,
            "{:?}:\n{}{}",
            self.push, finished.stdout, finished.stderr
        );
    }

    /// For GitHub and GitLab, which take warpgrade's own statuses and publish `results`.
    #[track_caller]
    fn expect_job(&self, finished: &Finished, results: &str) {
        let (status, score, undecided, element) = match self.push {
            Push::Passing => (0, 7, 0, "<testcase"),
            Push::Failing => (1, 0, 0, "<failure"),
            Push::BrokenCompiler => (3, 0, 7, "<error"),
            Push::DamagedRelease => {
                assert!(
                    finished.stdout.contains("FAILED")
                        && finished.stdout.contains("costs no points")
                );
                return self.expect(finished, 3);
            }
        };
        self.expect(finished, status);
        let report: Value =
            serde_json::from_str(&self.read(&format!("{results}/report.json"))).unwrap();
        assert_eq!(
            [&report["score"], &report["undecided"], &report["max_score"]],
            [score, undecided, 7]
        );
        assert!(self.read(&format!("{results}/junit.xml")).contains(element));
    }
}

fn variables(table: &Value) -> BTreeMap<String, String> {
    serde_json::from_value(table.clone()).unwrap()
}

/// Runs the workflow's scripts as a runner does, until one fails.
fn github_job(course: &Course, backend: &str, sandbox: &str) -> Finished {
    let workflow: Value =
        serde_saphyr::from_str(&course.template(".github/workflows/warpgrade.yml")).unwrap();
    let steps = list(&workflow["jobs"]["grade"]["steps"]);
    let upload = steps.last().unwrap();
    assert_eq!(
        [&upload["if"], &upload["with"]["path"]],
        ["always()", "${{ runner.temp }}/results"]
    );
    let mut last = None;
    for script in steps.iter().filter_map(|step| step["run"].as_str()) {
        let mut bash = course.command("bash");
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script])
            .envs(variables(&workflow["env"]));
        bash.envs([
            ("GITHUB_ACTIONS", "true"),
            ("BACKEND", backend),
            ("SANDBOX", sandbox),
            ("WARPGRADE_TOKEN", &course.token),
        ]);
        bash.env("RUNNER_TEMP", course.path("temp"))
            .env("GITHUB_OUTPUT", course.path("outputs"));
        if last.insert(run(&mut bash)).status != 0 {
            break;
        }
    }
    last.unwrap()
}

#[test]
fn the_github_workflow() {
    for push in PUSHES {
        let course = Course::new("github", push);
        let finished = github_job(&course, "sim", "auto");
        course.expect_job(&finished, "temp/results");
        let found = platforms::annotations(&finished.stdout);
        assert_eq!(found[0].level == "error", push != Push::Passing);
        let saves_the_compiler = course.path("outputs").exists();
        assert_eq!(
            saves_the_compiler,
            matches!(push, Push::Passing | Push::Failing)
        );
    }
}

fn gitlab_script(pipeline: &Value) -> String {
    let lines = list(&pipeline[".warpgrade"]["script"]).iter();
    lines.map(|line| line.as_str().unwrap()).collect()
}

fn gitlab_job(course: &Course, job: &str) -> Finished {
    let pipeline: Value = serde_saphyr::from_str(&course.template(".gitlab-ci.yml")).unwrap();
    let artifacts = &pipeline[".warpgrade"]["artifacts"];
    assert_eq!(
        [&artifacts["when"], &artifacts["reports"]["junit"]],
        ["always", ".warpgrade-results/junit.xml"]
    );
    let mut own = variables(&pipeline[job]["variables"]);
    // The platform would restore a warm cache; the tests' own stands in for it.
    own.remove("WARPGRADE_CACHE");
    let mut bash = course.command("bash");
    run(bash
        .args(["-c", &gitlab_script(&pipeline)])
        .envs(variables(&pipeline["variables"]))
        .env("WARPGRADE_TOKEN", &course.token)
        .envs(own))
}

#[test]
fn the_gitlab_pipeline() {
    for push in PUSHES {
        let course = Course::new("gitlab", push);
        course.expect_job(
            &gitlab_job(&course, "grade"),
            "submission/.warpgrade-results",
        );
    }
}

#[test]
fn the_gitlab_script_passes_shellcheck() {
    let text = fs::read_to_string(root().join("ci/templates/gitlab/.gitlab-ci.yml")).unwrap();
    let script = folder(&[(
        "script",
        gitlab_script(&serde_saphyr::from_str(&text).unwrap()),
    )]);
    match Command::new("shellcheck")
        .args(["--shell=bash", "script"])
        .current_dir(&script)
        .output()
    {
        Ok(output) => assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stdout)
        ),
        Err(error) => eprintln!("skipped: ci/test provides shellcheck ({error})"),
    }
}

#[test]
fn an_h100_job_with_no_gpu_is_a_fault_of_the_machine() {
    let course = Course::new("gitlab", Push::Passing);
    let gitlab = gitlab_job(&course, "h100");
    let course = Course::new("github", Push::Passing);
    for finished in [gitlab, github_job(&course, "gpu", "require")] {
        course.expect(&finished, 3);
        assert!(
            ["--backend gpu", "--sandbox require"]
                .iter()
                .any(|cause| finished.stderr.contains(cause))
        );
    }
}

#[test]
fn the_gradescope_bundle() {
    let mut course = Course::new("gradescope", Push::Passing);
    fs::create_dir(course.path("source")).unwrap();
    fs::rename(
        course.path("rubric.toml"),
        course.path("source/rubric.toml"),
    )
    .unwrap();
    let start = |course: &Course, mut command: Command| {
        run(command.env("AUTOGRADER_ROOT", course.path("")))
    };
    let bash = |course: &Course, script: String| {
        let mut bash = course.command("bash");
        bash.args(["-c", &script]);
        start(course, bash)
    };
    course.expect(&bash(&course, course.template("gradescope/setup.sh")), 0);
    let entry = course
        .path("init/gradescope/run_autograder")
        .display()
        .to_string();
    let results = course.path("results/results.json");

    course.expect(&start(&course, course.command(&entry)), 0);
    assert_eq!(
        platforms::gradescope(&course.read("results/results.json"))["score"],
        7
    );

    let hurried = course
        .template("gradescope/run_autograder")
        .replace("=570", "=0.2");
    let hung = "printf '#!/bin/sh\\nexec sleep 50' >../hung; chmod +x ../hung; export WARPGRADE_NVCC=../hung";
    course.expect(&bash(&course, format!("{hung}\n{hurried}")), 124);
    assert!(!results.exists());

    fs::copy(
        lab("starter").join(LOAD),
        course.path("submission").join(LOAD),
    )
    .unwrap();
    course.expect(&start(&course, course.command(&entry)), 0);
    assert_eq!(
        platforms::gradescope(&course.read("results/results.json"))["score"],
        0
    );

    let second = course
        .path("submission")
        .join(LOAD.replace(".cu", " (1).cu"));
    fs::write(&second, "// Another").unwrap();
    course.expect(&start(&course, course.command(&entry)), 0);
    let told = course.read("results/results.json");
    assert!(
        told.contains("Which is meant?") && told.contains("neither won nor lost"),
        "{told}"
    );
    fs::remove_file(second).unwrap();

    course.push = Push::BrokenCompiler;
    course.expect(&start(&course, course.command(&entry)), 3);
    assert!(!results.exists());
}

fn classroom50_job(course: &Course) -> Finished {
    course.install("classroom50/autograder.py", "autograder.py");
    let mut python = course.command("python3");
    run(python.arg(course.path("autograder.py")).envs(CLASSROOM))
}

#[test]
fn the_classroom50_script() {
    for (push, score) in PUSHES.into_iter().zip([Some(7), Some(0), None, None]) {
        let course = Course::new("classroom50", push);
        let finished = classroom50_job(&course);
        course.expect(&finished, if score.is_some() { 0 } else { 3 });
        let result = fs::read_to_string(course.path("submission/result.json")).ok();
        let result = result.map(|text| platforms::classroom50(&text));
        assert_eq!(
            result.map(|result| [result["score"].clone(), result["max-score"].clone()]),
            score.map(|score| [score.into(), 7.into()])
        );
    }
}

fn autolab_job(course: &Course) -> Finished {
    course.install("autolab/grade.sh", "staff/grade.sh");
    course.furnish("staff");
    course.install("autolab/autograde-Makefile", "job/Makefile");
    course.write("job/handin.zip", course.handin());
    let script = "cd ../job && tar -cf autograde.tar -C ../staff . && make 2>&1";
    let mut bash = course.command("bash");
    run(bash.args(["-c", script]).env_remove("MAKELEVEL"))
}

#[test]
fn the_autolab_makefile() {
    for (push, score) in PUSHES.into_iter().zip([Some(7), Some(0), None, None]) {
        let course = Course::new("autolab", push);
        let finished = autolab_job(&course);
        course.expect(&finished, 0);
        let scores = platforms::autolab(&finished.stdout);
        assert_eq!(scores.get("load/correct").and_then(Value::as_u64), score);
    }
}

fn prairielearn_job(course: &Course) -> Finished {
    let info: Value = serde_json::from_str(&course.template("prairielearn/info.json")).unwrap();
    let entry = info["externalGradingOptions"]["entrypoint"]
        .as_str()
        .unwrap();
    let entry = entry.strip_prefix("/grade/").unwrap();
    course.install(&format!("prairielearn/{entry}"), entry);
    course.furnish("tests");
    course.write("student/handin.zip", course.handin());
    run(course.command("bash").arg(course.path(entry)))
}

#[test]
fn the_prairielearn_question() {
    for (push, score) in PUSHES.into_iter().zip([Some(1.0), Some(0.0), None, None]) {
        let course = Course::new("prairielearn", push);
        course.expect(&prairielearn_job(&course), 0);
        let results = course.read("results/results.json");
        assert_eq!(platforms::prairielearn(&results), score);
    }
}

/// Runs a platform's job on a passing push, and gives what a student is shown of its full marks.
fn full_marks(platform: &str, course: &Course) -> String {
    match platform {
        "github" => {
            course.expect_job(&github_job(course, "sim", "auto"), "temp/results");
            course.read("summary.md")
        }
        "gitlab" => {
            let finished = gitlab_job(course, "grade");
            course.expect_job(&finished, "submission/.warpgrade-results");
            finished.stdout
        }
        "gradescope" => {
            course.furnish("source");
            let users = r#"{"id": 1, "users": [{"email": "bo@example.edu"}, {"email": "ann@example.edu"}]}"#;
            course.write("submission_metadata.json", users);
            // The image is built while the compiler works.
            for (script, nvcc) in [("setup.sh", Some(nvcc())), ("run_autograder", None)] {
                let mut bash = course.command("bash");
                bash.args(["-c", &course.template(&format!("gradescope/{script}"))])
                    .env("AUTOGRADER_ROOT", course.path(""))
                    .envs(nvcc.map(|nvcc| ("WARPGRADE_NVCC", nvcc)));
                course.expect(&run(&mut bash), 0);
            }
            let results = course.read("results/results.json");
            assert_eq!(platforms::gradescope(&results)["score"], 7);
            results
        }
        "classroom50" => {
            course.write(
                "submission/.warpgrade-token",
                format!("\u{feff}{}\r\n", course.token),
            );
            course.expect(&classroom50_job(course), 0);
            let result = platforms::classroom50(&course.read("submission/result.json"));
            assert_eq!(result["score"], 7);
            course.read("submission/release-body.md")
        }
        "autolab" => {
            let output = autolab_job(course).stdout;
            assert_eq!(platforms::autolab(&output)["load/correct"], 7);
            output
        }
        _ => {
            course.expect(&prairielearn_job(course), 0);
            let results = course.read("results/results.json");
            assert_eq!(platforms::prairielearn(&results), Some(1.0));
            results
        }
    }
}

#[test]
fn every_template_asks_the_server_and_falls_back_without_it() {
    let staff = Course::new("github", Push::Passing);
    let rubric = staff.path("rubric.toml").display().to_string();
    let server = Server::start(&["--backend", "sim", "--rubric", &rubric]);
    let own = server.token("herons", &[]);
    let shared = server.token("platform", &["--platform"]);
    for (platform, token) in [
        ("github", &own),
        ("gitlab", &own),
        ("classroom50", &own),
        ("gradescope", &shared),
        ("autolab", &shared),
        ("prairielearn", &shared),
    ] {
        for (remote, is_up) in [(server.url.clone(), true), (canned(&[]).0, false)] {
            let mut course = Course::new(platform, Push::Passing);
            (course.remote, course.token) = (remote, token.clone());
            // With no compiler here, only the server can have given the marks.
            course.lacks_compiler = is_up;
            let shown = full_marks(platform, &course);
            assert_eq!(shown.contains("machine did the grading"), !is_up, "{shown}");
            assert!(!shown.contains(token));
        }
    }
    assert!(server.log().contains("ann@example.edu"));
}

#[test]
fn the_archive_has_completions_man_pages_and_licences() {
    let name = format!(
        "warpgrade-{}-{}-linux",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::ARCH
    );
    let listing = run(Command::new("tar")
        .arg("-tzf")
        .arg(RELEASE.join(format!("{name}.tar.gz"))))
    .stdout;
    for file in [
        "bin/warpgrade",
        "share/bash-completion/completions/warpgrade",
        "share/zsh/site-functions/_warpgrade",
        "share/fish/vendor_completions.d/warpgrade.fish",
        "share/man/man1/warpgrade.1",
        "share/man/man1/warpgrade-check.1",
        "share/doc/warpgrade/LICENSE-MIT",
        "share/doc/warpgrade/THIRD-PARTY-LICENSES",
    ] {
        assert!(listing.contains(&format!("{name}/{file}\n")), "{file}");
    }
}
