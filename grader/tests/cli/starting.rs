//! What a student does first: `init`, and `check --watch`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::report::{Report, Status};
use crate::support::{LOAD, folder, lab, launcher, run, warpgrade};

#[test]
fn init_writes_the_starter_and_overwrites_nothing() {
    let work = folder(&[(LOAD, "mine")]);
    let path = |name: &str| work.path().join(name);
    symlink("elsewhere", path(".gitlab-ci.yml")).unwrap();
    let init = || run(warpgrade(["init", "--ci", "gitlab", "--ci", "github"]).current_dir(&work));
    let first = init();
    assert_eq!(
        (first.status, first.stdout.matches("kept ").count()),
        (0, 2)
    );
    assert_eq!(fs::read_to_string(path(LOAD)).unwrap(), "mine");
    assert!(path(".gitlab-ci.yml").is_symlink() && !path("elsewhere").exists());
    assert!(path(".github/workflows/warpgrade.yml").is_file());
    for file in lab("starter").read_dir().unwrap().map(Result::unwrap) {
        let same =
            fs::read(file.path()).unwrap() == fs::read(work.path().join(file.file_name())).unwrap();
        assert_eq!(same, file.file_name() != LOAD);
    }
    assert!(!init().stdout.contains("wrote"));

    let refused = run(warpgrade(["init"]).arg(path(LOAD)));
    assert!(refused.status == 2 && refused.stderr.contains(LOAD));
}

/// Ends a watcher whose test has failed.
struct Watcher(Child);

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn watch_grades_again_only_what_a_save_touches() {
    let source = format!(
        "#include \"outer.cuh\"\n{}",
        launcher("kernel<<<BLOCKS, 1>>>();")
    );
    let work = folder(&[
        (LOAD, source.as_str()),
        ("outer.cuh", "#include \"inner.cuh\""),
        ("inner.cuh", "#error not yet"),
    ]);
    let mut command = warpgrade(["check", "--watch", "--backend", "none", "--out", "out"]);
    let mut watcher = Watcher(
        command
            .current_dir(&work)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let (sender, said) = mpsc::channel();
    let lines = BufReader::new(watcher.0.stderr.take().unwrap()).lines();
    thread::spawn(move || {
        lines
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    let next = |words: &str| loop {
        let line = said.recv_timeout(Duration::from_secs(120)).unwrap();
        if line.contains(words) {
            break line;
        }
    };
    let save = |name: &str, text: &str| fs::write(work.path().join(name), text).unwrap();
    let first_checks = || {
        next("Watching");
        let report: Report =
            serde_json::from_slice(&fs::read(work.path().join("out/report.json")).unwrap())
                .unwrap();
        report
            .parts
            .into_iter()
            .map(|part| part.checks[0].clone())
            .collect::<Vec<_>>()
    };
    let before = first_checks();
    assert!(before[0].message.contains("not yet"));

    save("unrelated.cuh", "");
    save("inner.cuh", "#define BLOCKS 1");
    assert_eq!(next("Grading again"), "Grading again: load");
    let after = first_checks();
    assert_eq!((after[0].status, &after[1..]), (Status::Pass, &before[1..]));

    save("1-tma-single-store.cu", "#error second");
    assert_eq!(next("Grading again"), "Grading again: store");
    let last = first_checks();
    assert!(last[0] == after[0] && last[1].message.contains("second"));

    kill_process(Pid::from_child(&watcher.0), Signal::INT).unwrap();
    assert_eq!(watcher.0.wait().unwrap().code(), Some(130));
}
