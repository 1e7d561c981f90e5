//! `warpgrade login` and `warpgrade check --remote`, against a real server on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::platforms::{self, CLASSROOM, list};
use crate::support::server::{Server, zip};
use crate::support::{
    Finished, LOAD, binary, edited_rubric, folder, lab, launcher, root, run, warpgrade,
};

/// A folder of work, in `lab`, and a configuration folder that nobody else uses.
struct Student(TempDir);

impl Student {
    fn with(source: &str) -> Self {
        Self(folder(&[(&format!("lab/{LOAD}"), source)]))
    }

    /// Its part 0 compiles quickly, launches a kernel after `body`, and fails `uses-tma`.
    fn quick(body: &str) -> Self {
        Self::with(&quick(body))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// `line` is split at its spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = warpgrade(line.split(' '));
        command
            .current_dir(&self.0)
            .env("XDG_CONFIG_HOME", self.path("config"));
        for name in ["REMOTE", "TOKEN", "TEAM", "PATIENCE"] {
            command.env_remove(format!("WARPGRADE_{name}"));
        }
        command
    }

    fn remote(&self, url: &str, token: &str, line: &str) -> Command {
        let mut command = self.command(line);
        command.envs([("WARPGRADE_REMOTE", url), ("WARPGRADE_TOKEN", token)]);
        command
    }

    fn login(&self, url: &str, pasted: &str) -> Finished {
        fs::write(self.path("pasted"), pasted).unwrap();
        let input = fs::File::open(self.path("pasted")).unwrap();
        run(self.command("login").arg(url).stdin(input))
    }
}

fn quick(body: &str) -> String {
    launcher(&format!("{body} kernel<<<1, 1>>>();"))
}

#[track_caller]
fn expect(finished: &Finished, status: i32, says: &str) {
    let said = format!("{}{}", finished.stdout, finished.stderr);
    assert!(
        finished.status == status && said.contains(says),
        "status {}: {said}",
        finished.status
    );
}

/// A command that is still running. It is killed if its test fails.
struct Running(Child, Receiver<String>);

impl Running {
    fn start(command: &mut Command) -> Self {
        let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (sender, said) = mpsc::channel();
        thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self(child, said)
    }

    /// The next line of standard error that has `words`.
    #[track_caller]
    fn says(&self, words: &str) -> String {
        loop {
            let line = self.1.recv_timeout(Duration::from_secs(120)).unwrap();
            if line.contains(words) {
                return line;
            }
        }
    }

    fn interrupt(self) -> Finished {
        kill_process(Pid::from_child(&self.0), Signal::INT).unwrap();
        self.finish()
    }

    fn finish(mut self) -> Finished {
        Finished {
            stdout: std::io::read_to_string(self.0.stdout.take().unwrap()).unwrap(),
            status: self.0.wait().unwrap().code().unwrap_or(-1),
            stderr: self.1.iter().collect(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A stand-in for a proxy or a faulty server. It gives these answers in turn, each a status line,
/// headers and a body, and then hangs up on every request. Gives its URL, and each request's line.
pub fn canned(answers: &[(&str, &str)]) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let whole = |(head, body): &(&str, &str)| {
        let length = body.len();
        format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}")
    };
    let mut answers = Vec::from_iter(answers.iter().map(whole)).into_iter();
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let mut reader = BufReader::new(&stream);
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: "));
            let _ = reader.read_exact(&mut vec![0; length.map_or(0, |n| n.parse().unwrap())]);
            let _ = sender.send(head.into_iter().next().unwrap_or_default());
            let _ = stream.write_all(answers.next().unwrap_or_default().as_bytes());
        }
    });
    (url, requests)
}

#[test]
fn a_remote_check_says_what_a_local_one_does_and_needs_no_tools() {
    let server = Server::start(&["--backend", "sim", "--seed", "7"]);
    let token = server.token("herons", &[]);
    for (work, status, what) in [
        ("solution", 0, "lab --part load".to_owned()),
        ("starter", 1, format!("lab/{LOAD}")),
    ] {
        let student = Student::with(&fs::read_to_string(lab(work).join(LOAD)).unwrap());
        let line = format!(
            "check {what} --format terminal --format json --format gradescope --format html --format autolab --format classroom50 --format github"
        );
        let check = |options: &str| {
            let mut command = student.remote(&server.url, &token, &format!("{line} {options}"));
            command.envs(CLASSROOM);
            command
        };
        let local = run(&mut check("--out here --backend sim --seed 7"));
        let remote = run(check("--out there")
            .envs([("PATH", ""), ("WARPGRADE_NVCC", "/bin/false")])
            .env("WARPGRADE_CACHE", student.path("cache")));
        expect(&local, status, "Score");
        expect(&remote, status, &format!("at {}", server.url));
        assert!(!local.stderr.contains(&server.url) && !student.path("cache").exists());
        // The marks that switch GitHub's commands off and on are random.
        let [local, remote] = [&local, &remote].map(|finished| {
            let lines = finished.stdout.lines();
            Vec::from_iter(
                lines.filter(|line| !line.starts_with("::stop") && !line.ends_with("::")),
            )
        });
        assert_eq!(remote, local);
        for file in [
            "report.json",
            "results.json",
            "feedback.html",
            "release-body.md",
        ] {
            let [there, here] = ["there", "here"].map(|out| student.read(&format!("{out}/{file}")));
            assert_eq!(there, here, "{file}");
        }
        let result = platforms::classroom50(&student.read("there/result.json"));
        assert_eq!(result["score"], 10 - 10 * status);
        assert_eq!(
            student.read("there/junit.xml").contains("<failure"),
            status == 1
        );
    }
}

#[test]
fn hidden_checks_reach_only_a_platform_that_hides_them() {
    let (_folder, rubric) = edited_rubric(&[(
        "points = 10\n",
        "points = 10\n\n[[part.check]]\nid = \"secret\"\nkind = \"single-block\"\npoints = 3\nvisibility = \"after_due_date\"\n",
    )]);
    let server = Server::start(&["--backend", "sim", "--rubric", &rubric]);
    let platform = server.token("lms", &["--platform"]);
    let student = Student::with(&fs::read_to_string(lab("solution").join(LOAD)).unwrap());
    let check = |token: &str, options: &str| {
        let line = format!("check lab --part load {options}");
        run(&mut student.remote(&server.url, token, &line))
    };

    expect(&check(&platform, "--team ann --format gradescope"), 0, "");
    let results = platforms::gradescope(&student.read("results.json"));
    let is_secret = |test: &&Value| test["name"].as_str().unwrap().contains("secret");
    let secret = list(&results["tests"]).iter().find(is_secret).unwrap();
    assert_eq!(secret["visibility"], "after_due_date");
    assert_eq!(results["score"], 13);

    let finished = check(
        &platform,
        "--team ann --format autolab --format prairielearn",
    );
    assert_eq!(platforms::autolab(&finished.stdout)["load/correct"], 10);
    assert_eq!(
        platforms::prairielearn(&student.read("results.json")),
        Some(1.0)
    );
    assert!(!(finished.stdout + &student.read("results.json")).contains("secret"));

    let own = server.token("ann", &[]);
    let finished = check(&own, "--format json");
    assert!(finished.status == 0 && !finished.stdout.contains("secret"));
    expect(&check(&own, "--team bo"), 2, "its own team");
}

#[test]
fn login_keeps_a_token_for_its_own_server_alone() {
    let server = Server::start(&["--backend", "none"]);
    let (student, token) = (
        Student::quick(""),
        server.token("ann", &["--team", "herons"]),
    );
    let check = |line: &str| run(&mut student.command(&format!("check lab --part load {line}")));
    let file = "config/warpgrade/logins.toml";
    expect(&check("--remote"), 2, "warpgrade login URL");
    expect(&student.login(&server.url, "wrong\n"), 2, "did not accept");
    expect(&student.login(&server.url, "\n"), 2, "is empty");
    assert!(!student.path(file).exists());

    let finished = student.login(&format!(" {}/ ", server.url), &format!("\r\n {token} \r\n"));
    expect(&finished, 0, "as ann, of the team herons");
    let mode = student.path(file).metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    expect(&check("--remote"), 1, "FAIL uses-tma");
    expect(&check("--remote="), 2, "no grading server is set");

    let (other, requests) = canned(&[]);
    expect(&check(&format!("--remote={other}")), 2, "no token for");
    assert!(requests.try_recv().is_err());

    let saved = student.read(file);
    assert!(saved.starts_with("format = 1\n"));
    fs::write(student.path(file), saved.replace("= 1\n", "= 2\n")).unwrap();
    expect(&student.login(&server.url, &token), 2, "has format 2");
    fs::write(student.path(file), saved.trim_end().trim_end_matches('"')).unwrap();
    let damaged = check("--remote");
    expect(&damaged, 2, "logins.toml:5");
    assert!(!damaged.stderr.contains(&token));
}

#[test]
fn a_typed_token_does_not_show() {
    let server = Server::start(&["--backend", "none"]);
    let (student, token) = (Student::quick(""), server.token("ann", &[]));
    let mut script = Command::new("script");
    script
        .args(["-qec", "\"$BINARY\" login \"$URL\"", "/dev/null"])
        .env("BINARY", binary())
        .env("URL", &server.url)
        .env("XDG_CONFIG_HOME", student.path("config"));
    let Ok(mut terminal) = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() else {
        return eprintln!("skipped: util-linux's script is not installed");
    };
    let mut screen = BufReader::new(terminal.stdout.take().unwrap());
    screen.read_until(b')', &mut Vec::new()).unwrap();
    writeln!(terminal.stdin.as_ref().unwrap(), "{token}").unwrap();
    let shown = std::io::read_to_string(screen).unwrap();
    assert!(terminal.wait().unwrap().success(), "{shown}");
    assert!(shown.contains("Signed in") && !shown.contains(&token));
}

#[test]
fn https_needs_a_certificate_that_is_trusted() {
    let issue = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let issued = issue();
    let files = folder(&[
        ("cert.pem", issued.cert.pem()),
        ("key.pem", issued.signing_key.serialize_pem()),
        ("other.pem", issue().cert.pem()),
    ]);
    let [cert, key, other] = ["cert.pem", "key.pem", "other.pem"]
        .map(|name| files.path().join(name).display().to_string());
    let server = Server::start(&["--backend", "none", "--tls-cert", &cert, "--tls-key", &key]);
    let (student, token) = (Student::quick(""), server.token("ann", &[]));
    let mut check = student.remote(&server.url, &token, "check lab --part load");
    expect(&run(check.env("SSL_CERT_FILE", other)), 3, "SSL_CERT_FILE");
    expect(&run(check.env("SSL_CERT_FILE", cert)), 1, "FAIL uses-tma");
}

#[test]
fn a_wrong_call_is_status_2_with_the_reason() {
    let server = Server::start(&["--backend", "none", "--max-upload", "1", "--quota", "1"]);
    let (student, token) = (Student::quick(""), server.token("ann", &[]));
    let check = |line: &str| run(&mut student.remote(&server.url, &token, line));
    let (_folder, renamed) = edited_rubric(&[("name = \"Lab 9", "name = \"Other")]);
    for (line, says) in [
        ("check lab --part laod", "Did you mean `load`?"),
        ("check lab --assignment nothing", "nothing"),
        (&format!("check lab --rubric {renamed}"), "Other"),
        ("check lab --part laod --fallback", "Did you mean"),
        ("check lab --seed 1", "--seed"),
        ("check lab --backend none --team ann", "Add --remote"),
        (&format!("check --remote {}", server.url), "--remote=URL"),
    ] {
        expect(&check(line), 2, says);
    }

    let mut noise = vec![0; 3 << 19];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    let text: String = noise.iter().map(|byte| format!("{byte:02x}")).collect();
    fs::write(student.path("lab/table.h"), text).unwrap();
    expect(&check("check lab"), 2, "1 MiB");
    fs::remove_file(student.path("lab/table.h")).unwrap();

    fs::write(student.path("outside.h"), "").unwrap();
    symlink("../outside.h", student.path("lab/link.h")).unwrap();
    expect(&check("check lab --part load"), 1, "link.h is not sent");
    expect(&check("check lab --part load"), 3, "takes no more jobs");
}

#[test]
fn watch_shows_the_part_that_was_saved_and_outlasts_the_server() {
    let mut server = Server::start(&["--backend", "none"]);
    let (student, token) = (Student::quick("undeclared();"), server.token("ann", &[]));
    let line = "check lab --watch --part load --part store --out out";
    let mut command = student.remote(&server.url, &token, line);
    let watcher = Running::start(command.env("WARPGRADE_PATIENCE", "0.5"));
    let first_status = || {
        watcher.says("Watching");
        student.json("out/report.json")["parts"][0]["checks"][0]["status"].clone()
    };
    assert_eq!(first_status(), "fail");

    server.kill();
    fs::write(student.path("lab").join(LOAD), quick("")).unwrap();
    assert_eq!(watcher.says("Grading again"), "Grading again: load");
    assert_eq!(first_status(), "error");

    server.restart();
    fs::write(student.path("lab").join(LOAD), quick("// again\n")).unwrap();
    assert_eq!(first_status(), "pass");
    assert_eq!(list(&student.json("out/report.json")["parts"]).len(), 2);
    let finished = watcher.interrupt();
    let shown = ["Part 0", "Part 1"].map(|title| finished.stdout.matches(title).count());
    assert_eq!((finished.status, shown), (130, [2, 1]));
}

#[test]
fn a_restart_in_mid_job_is_ridden_out() {
    let mut server = Server::start(&["--backend", "none"]);
    let (student, token) = (Student::quick("sleep(2);"), server.token("ann", &[]));
    let check = Running::start(&mut student.remote(&server.url, &token, "check lab --part load"));
    check.says(&server.url);
    server.kill();
    // Longer than a server that has never answered is waited for.
    thread::sleep(Duration::from_secs(4));
    server.restart();
    expect(&check.finish(), 1, "FAIL uses-tma");
}

#[test]
fn a_waiting_job_shows_its_place_and_can_be_replaced_or_interrupted() {
    let server = Server::start(&["--backend", "none", "--at-once", "1"]);
    let slow = server.team("slow");
    let ahead = slow
        .submit("?part=load", &zip(&[(LOAD, quick("sleep(25);"))]))
        .id();
    while slow.status(&ahead)["state"] == "queued" {
        thread::sleep(Duration::from_millis(20));
    }
    let (student, token) = (Student::quick(""), server.token("ann", &[]));
    let start = || {
        let line = "check lab --part load --out out";
        let check = Running::start(&mut student.remote(&server.url, &token, line));
        check.says("number 1 in the queue");
        check
    };
    let (older, newer) = (start(), start());
    expect(&older.finish(), 3, "a newer job");
    fs::remove_file(student.path("out/report.json")).unwrap();

    let asked = Instant::now();
    expect(&newer.interrupt(), 130, "interrupted");
    assert!(asked.elapsed() < Duration::from_secs(1));
    assert!(!student.path("out/report.json").exists());
}

#[test]
fn an_unreachable_server_is_status_3_and_leaves_no_stale_score() {
    let (student, (url, _)) = (Student::quick(""), canned(&[]));
    fs::write(student.path("results.json"), r#"{"score": 100}"#).unwrap();
    fs::write(student.path("report.json"), r#"{"score": 100}"#).unwrap();
    let line = "check lab --out . --format gradescope --format autolab";
    let started = Instant::now();
    let finished = run(&mut student.remote(&url, "token", line));
    expect(&finished, 3, "cannot reach");
    assert!(started.elapsed() < Duration::from_secs(15));
    assert!(!student.path("results.json").exists());
    assert_eq!(student.json("report.json")["max_score"], 0);
    let junit = student.read("junit.xml");
    assert!(junit.contains("<error") && !junit.contains("<failure"));
    assert_eq!(platforms::autolab(&finished.stdout).len(), 1);
}

#[test]
fn a_fallback_grades_here_and_says_why() {
    let (student, (url, _)) = (Student::quick(""), canned(&[]));
    for (url, token, says) in [
        ("", "", "No grading server is set"),
        (&url, "", "No token for"),
        (&url, "token", "cannot reach"),
    ] {
        let line = "check lab --part load --fallback --backend none --out out";
        let finished = run(student
            .remote(url, token, line)
            .env("WARPGRADE_PATIENCE", "0"));
        expect(&finished, 1, "machine did the grading");
        let report = student.json("out/report.json");
        assert!(report["notes"][0].as_str().unwrap().contains(says));
    }
}

#[test]
fn a_proxy_may_add_a_path_and_be_busy_but_may_not_send_the_token_on() {
    let student = Student::quick("");
    let (url, requests) = canned(&[
        ("502 Bad Gateway", "<html>"),
        ("429 Too Many Requests\r\nRetry-After: 1", ""),
        (
            "200 OK",
            r#"{"name": "a\u001b[2Jb", "team": "c", "role": "staff", "later": 1}"#,
        ),
    ]);
    expect(&student.login(&format!("{url}/gpu/"), "token"), 0, "as ab,");
    let asked = Vec::from_iter(requests.try_iter());
    assert_eq!(asked, ["GET /gpu/api/v1/whoami HTTP/1.1"; 3]);

    let (elsewhere, requests) = canned(&[]);
    let (url, _) = canned(&[(&format!("302 Found\r\nLocation: {elsewhere}/"), "")]);
    expect(&student.login(&url, "token"), 2, "redirects to");
    assert!(requests.try_recv().is_err());
}

#[test]
fn no_answer_of_a_faulty_server_is_a_verdict() {
    let student = Student::quick("");
    let job = |state| {
        format!(r#"{{"id": "../1", "assignment": "a", "state": "{state}", "position": 0}}"#)
    };
    let (done, failed) = (job("done"), job("failed"));
    let listed = (
        "200 OK",
        r#"{"assignments": [{"id": "a", "name": "A", "parts": []}]}"#,
    );
    let long = format!(r#"{{"message": "\u001b]0;x\n{}"}}"#, "long ".repeat(9999));
    let huge = " ".repeat(33 << 20);
    for (answers, status, says) in [
        (
            &[("404 Not Found", "<html>")][..],
            2,
            "not a warpgrade server",
        ),
        (&[("400 Bad Request", &long)], 2, "long long"),
        (&[("500 Oops", "")], 3, "500"),
        (&[("200 OK", "<html>")], 3, "cannot understand"),
        (&[("200 OK", &huge)], 3, "cannot understand"),
        (&[("202 Accepted", &failed), listed], 3, "no report"),
        (
            &[("202 Accepted", &done), listed, ("200 OK", "{}")],
            3,
            "cannot understand",
        ),
        (
            &[("202 Accepted", &done), listed, ("404 Not Found", "")],
            3,
            "404",
        ),
    ] {
        let (url, requests) = canned(answers);
        let finished = run(&mut student.remote(&url, "token", "check lab"));
        expect(&finished, status, says);
        assert!(finished.stderr.len() < 2000 && !finished.stderr.contains('\x1b'));
        assert!(requests.try_iter().all(|line| !line.contains("/../")));
    }
}

#[test]
fn a_local_check_that_leaves_speed_undecided_names_the_server() {
    let student = Student::quick("");
    let check = |part: &str| {
        let mut command = student.command("check --backend none --part");
        run(command.arg(part).arg(lab("solution")))
    };
    let finished = check("memcpy");
    assert!(finished.stderr.contains("--remote") && !finished.stdout.contains("--remote"));
    assert!(!check("load").stderr.contains("--remote"));
}

#[test]
fn the_curl_recipe_works_as_written() {
    let page = fs::read_to_string(root().join("docs/ci.md")).unwrap();
    let section = page.split_once("## With curl alone").unwrap().1;
    let recipe = section
        .split("```")
        .nth(1)
        .unwrap()
        .strip_prefix("sh")
        .unwrap();
    let server = Server::start(&["--backend", "none"]);
    let student = Student::quick("");
    let follow = |token: &str| {
        run(Command::new("sh")
            .args(["-c", recipe])
            .current_dir(student.path("lab"))
            .envs([
                ("WARPGRADE_REMOTE", server.url.as_str()),
                ("WARPGRADE_TOKEN", token),
            ])
            .env("no_proxy", "127.0.0.1"))
    };
    let refused = follow("wrong");
    assert!(refused.status != 0 && refused.stderr.contains("401"));
    expect(&follow(&server.token("ann", &[])), 0, "");
    let report = student.json("lab/report.json");
    assert_eq!(report["parts"][0]["checks"][0]["status"], "pass");
    assert!(student.read("lab/junit.xml").contains("<testcase"));
}
