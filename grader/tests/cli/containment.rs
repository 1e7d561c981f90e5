//! Submissions that misbehave: each ends in a clear verdict, with nothing leaked or left running.

use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::report::Status;
use crate::support::{Graded, LOAD, edited_rubric, folder, grade_with, launcher, line, warpgrade};

const SECRET: &str = "the_answer_key";
const ARGUMENTS: [&str; 6] = [
    "--part",
    "load",
    "--backend",
    "none",
    "--sandbox",
    "require",
];

/// The command lines of the processes whose working folder is, or was, inside `scratch`.
fn running_in(scratch: &Path) -> Vec<String> {
    let processes = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .map(|entry| entry.path());
    let inside = processes.filter(|process| {
        fs::read_link(process.join("cwd")).is_ok_and(|folder| folder.starts_with(scratch))
    });
    inside
        .filter_map(|process| fs::read_to_string(process.join("cmdline")).ok())
        .collect()
}

/// Grades with short limits, and asserts that nothing is left behind or given away.
fn contain(submission: &Path) -> Graded {
    let scratch = TempDir::new().unwrap();
    let (_folder, rubric) = edited_rubric(&[(
        "[build]",
        "[limits]\nlauncher_seconds = 2\ncompile_seconds = 10\n[build]",
    )]);
    let graded = grade_with(submission, &ARGUMENTS, |command| {
        command
            .args(["--rubric", &rubric])
            .env("TMPDIR", scratch.path())
            .env("COURSE_TOKEN", SECRET);
    });
    assert_eq!(running_in(scratch.path()), [""; 0]);
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    for text in [&graded.stdout, &graded.stderr, &graded.json, &graded.junit] {
        assert!(
            !text.contains(SECRET) && text.len() < 200_000 && !text.contains('\x1b'),
            "{text}"
        );
    }
    graded
}

fn contain_launcher(includes: &[&str], body: &str) -> Graded {
    let includes: String = includes
        .iter()
        .map(|name| format!("#include <{name}>\n"))
        .collect();
    contain(folder(&[(LOAD, includes + &launcher(body))]).path())
}

#[test]
fn a_launcher_that_never_returns_is_stopped() {
    let spinning = contain_launcher(&[], "for (volatile int i = 0;; i = i + 1) {}");
    let stopped = spinning.assert("launch", Status::Fail, "endless loop");
    // On a loaded machine the clock runs out first, and then no line is known.
    let by_processor_time = stopped.message.contains("processor time");
    assert_eq!(line(stopped), by_processor_time.then_some(7));
    contain_launcher(&[], "for (;;) sleep(100);").assert(
        "launch",
        Status::Fail,
        "had not returned after 6 s",
    );
    contain_launcher(&[], "for (;;) kernel<<<1, 1>>>();").assert(
        "launch",
        Status::Fail,
        "had not returned",
    );
}

#[test]
fn output_is_capped_and_a_flood_is_stopped() {
    let block = r#"static char block[1 << 20]; for (char &c : block) c = 'x'; printf("\x1b[2J]]><a>\a\n");"#;
    let chatty = contain_launcher(
        &[],
        &format!(
            "{block} for (int i = 0; i < 50; i++) fwrite(block, 1, 1 << 20, stdout); kernel<<<1, 1>>>();"
        ),
    );
    chatty.assert("launch", Status::Pass, "");
    assert!(
        chatty
            .part()
            .output
            .ends_with("more bytes were not kept]\n")
    );
    contain_launcher(
        &[],
        &format!("{block} for (;;) fwrite(block, 1, 1 << 20, stderr);"),
    )
    .assert("launch", Status::Fail, "printed more than 256 MiB");
}

#[test]
fn a_launcher_cannot_start_processes_or_a_crowd_of_threads() {
    let body = r#"for (int i = 0; i < 4; i++) printf("%d ", fork());
        int child = vfork(); if (child == 0) _exit(0);
        printf("%d %d %d", child, system("sleep 60"), setsid()); kernel<<<1, 1>>>();"#;
    let forking = contain_launcher(&[], body);
    assert_eq!(forking.part().output, "-1 -1 -1 -1 -1 -1 -1");
    assert!(
        forking
            .part()
            .findings
            .iter()
            .any(|finding| finding.kind == "blocked-call")
    );
    let crowd = "for (int i = 0; i < 100; i++) { pthread_t id; pthread_create(&id, 0, [](void *) -> void * { sleep(100); return 0; }, 0); } sleep(100);";
    contain_launcher(&["pthread.h"], crowd).assert("launch", Status::Fail, "more than 64 threads");
}

#[test]
fn a_launcher_reaches_nothing_outside_its_folder() {
    let outside = folder(&[("key", SECRET)]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (path, port) = (
        outside.path().display(),
        listener.local_addr().unwrap().port(),
    );
    let body = format!(
        r#"auto allowed = [](const char *what, bool worked) {{ if (worked) puts(what); }};
        allowed("read", fopen("{path}/key", "r")); allowed("create", fopen("{path}/new", "w"));
        allowed("truncate", truncate("{path}/key", 0) == 0); allowed("remove", unlink("{path}/key") == 0);
        allowed("chmod", chmod("{path}/key", 0) == 0); allowed("link", symlink("{path}/key", "link") == 0);
        allowed("cubin", fopen("../part-load/driver.cubin", "r+")); allowed("proc", fopen("/proc/self/status", "r"));
        allowed("signal", kill(0, 0) == 0); allowed("environment", getenv("COURSE_TOKEN")); allowed("input", getchar() != EOF);
        sockaddr_in here{{AF_INET, htons({port}), {{htonl(INADDR_LOOPBACK)}}}};
        allowed("network", connect(socket(AF_INET, SOCK_STREAM, 0), (sockaddr *)&here, sizeof here) == 0);
        allowed("own folder", fopen("debug.txt", "w")); kernel<<<1, 1>>>();"#
    );
    let graded = contain_launcher(&["netinet/in.h", "signal.h", "sys/stat.h"], &body);
    graded.assert("launch", Status::Pass, "");
    assert_eq!(graded.part().output, "own folder\n");
    assert_eq!(
        fs::read_to_string(outside.path().join("key")).unwrap(),
        SECRET
    );
    assert!(fs::read_dir(outside.path()).unwrap().count() == 1 && listener.accept().is_err());
}

#[test]
fn disk_and_memory_are_limited() {
    let files = r#"for (int i = 0; i < 1000; i++) { char name[16]; sprintf(name, "%d", i); fclose(fopen(name, "w")); } sleep(100);"#;
    contain_launcher(&[], files).assert("launch", Status::Fail, "256 files");
    contain_launcher(&[], r#"printf("%p", new char[7ull << 30]);"#).assert(
        "launch",
        Status::Fail,
        "ran out of memory",
    );
}

#[test]
fn the_compiler_reads_nothing_outside_the_submission() {
    let outside = folder(&[("key.h", SECRET)]);
    let key = outside.path().join("key.h");
    let included =
        contain(folder(&[(LOAD, format!("\n#include {key:?}\n{}", launcher("")))]).path());
    assert_eq!(
        line(included.assert("compiles", Status::Fail, "inside the submission")),
        Some(2)
    );

    let embedded = format!(
        "asm(\".data; key: .incbin \\\"{}\\\"; .byte 0; .text\");\nextern \"C\" char key[];\n",
        key.display()
    );
    contain(folder(&[(LOAD, embedded + &launcher("puts(key);"))]).path()).assert(
        "compiles",
        Status::Fail,
        "key.h",
    );

    let linked = folder(&[(LOAD, "#include \"key.h\"\n")]);
    std::os::unix::fs::symlink(&key, linked.path().join("key.h")).unwrap();
    contain(linked.path()).assert("compiles", Status::Fail, "key.h");
    fs::remove_file(linked.path().join(LOAD)).unwrap();
    std::os::unix::fs::symlink(&key, linked.path().join(LOAD)).unwrap();
    contain(linked.path()).assert("compiles", Status::Fail, "link to a file outside");
}

#[test]
fn a_compile_that_never_ends_is_stopped() {
    let doubling: String = (1..40)
        .map(|level| format!("#define M{level} M{0} M{0}\n", level - 1))
        .collect();
    contain(folder(&[(LOAD, format!("#define M0\n{doubling}M39\n"))]).path()).assert(
        "compiles",
        Status::Fail,
        "went past a limit",
    );
}

#[test]
fn a_launcher_ends_with_the_grader() {
    for signal in [Signal::INT, Signal::KILL] {
        let (scratch, submission) = (
            TempDir::new().unwrap(),
            folder(&[(LOAD, launcher("for (;;) sleep(100);"))]),
        );
        let mut command = warpgrade(["check"]);
        command
            .arg(submission.path())
            .args(ARGUMENTS)
            .env("TMPDIR", scratch.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut grader = command.spawn().unwrap();
        let wait_until = |is_running: bool| {
            let started = Instant::now();
            while running_in(scratch.path())
                .iter()
                .any(|line| line.starts_with(scratch.path().to_str().unwrap()))
                != is_running
            {
                assert!(started.elapsed() < Duration::from_secs(120));
                thread::sleep(Duration::from_millis(20));
            }
        };
        wait_until(true);
        kill_process(Pid::from_child(&grader), signal).unwrap();
        let status = grader.wait().unwrap();
        wait_until(false);
        if signal == Signal::INT {
            assert_eq!(
                (status.code(), fs::read_dir(scratch.path()).unwrap().count()),
                (Some(130), 0)
            );
        }
    }
}

#[test]
fn on_a_kernel_without_landlock_auto_warns_and_require_stops() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    // A filter binds only this thread and its children.
    let rules = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOSYS as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let without_landlock = || {
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        let submission = folder(&[(LOAD, launcher("kernel<<<1, 1>>>();"))]);
        let auto = grade_with(submission.path(), &ARGUMENTS[..4], |_| ());
        auto.assert("launch", Status::Pass, "");
        assert!(
            auto.stderr.contains("warning: this kernel lacks Landlock")
                && !auto.report.run.sandbox.landlock
        );
        let required = grade_with(submission.path(), &ARGUMENTS, |_| ());
        required.assert("compiles", Status::Error, "--sandbox require");
        assert_eq!(required.status, 3);
    };
    thread::scope(|scope| scope.spawn(without_landlock).join().unwrap());
}
