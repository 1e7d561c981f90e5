//! What a job gives, and when.

use std::fs;

use serde_json::{Value, json};

use super::{quick, verdicts};
use crate::support::assignment::Assignment;
use crate::support::server::{Server, tar_gz, zip};
use crate::support::{LOAD, edited_rubric, folder, grade, lab, launcher};

const STORE: &str = "1-tma-single-store.cu";

fn solution(file: &str) -> String {
    fs::read_to_string(lab("solution").join(file)).unwrap()
}

#[test]
fn a_job_gives_a_local_checks_report_and_runs_only_the_parts_that_changed() {
    let server = Server::start(&["--backend", "sim", "--seed", "5"]);
    assert_eq!(server.client("").get("/healthz").status, 200);
    let (team, query) = (server.team("owls"), "?part=load&part=store");
    let files = folder(&[(LOAD, solution(LOAD)), (STORE, solution(STORE))]);
    let id = team.submit(query, &tar_gz(files.path())).id();
    team.get(&format!("/api/v1/jobs/{id}/report.json"))
        .assert(409, "no report yet");
    let report = team.report(&id);
    let local = grade(
        files.path(),
        &[
            "--backend",
            "sim",
            "--seed",
            "5",
            "--part",
            "load",
            "--part",
            "store",
        ],
    );
    assert_eq!(
        (&report, local.report.score),
        (&serde_json::from_str::<Value>(&local.json).unwrap(), 20.0)
    );
    let junit = team.get(&format!("/api/v1/jobs/{id}/junit.xml")).body;
    let cases = |xml: &str| {
        roxmltree::Document::parse(xml)
            .unwrap()
            .descendants()
            .filter(|node| node.has_tag_name("testcase"))
            .count()
    };
    assert_eq!(cases(&junit), cases(&local.junit));

    let edited = zip(&[(LOAD, solution(LOAD)), (STORE, solution(STORE) + "mistake")]);
    let again = team.grade(query, &edited);
    assert_eq!(
        (&again["parts"][0], again["score"].as_f64()),
        (&report["parts"][0], Some(10.0))
    );
    assert_eq!(
        again["notes"],
        json!(["These parts are unchanged, so their results are from an earlier job: load."])
    );
    // That note would tell another team that someone has the same file.
    assert_eq!(
        server.team("wrens").grade("?part=load", &edited)["notes"],
        json!([])
    );
    assert_eq!(
        fs::read_dir(server.data().join("scratch")).unwrap().count(),
        0
    );
}

#[test]
fn the_assignment_is_the_one_that_is_named_or_whose_files_were_sent() {
    let [lab9, histogram] =
        ["lab9", "histogram"].map(|name| Assignment::named(name).rubric().display().to_string());
    let server = Server::start(&[
        "--backend",
        "none",
        "--rubric",
        &lab9,
        "--rubric",
        &histogram,
    ]);
    let team = server.team("owls");
    let ids = team.get("/api/v1/assignments").json()["assignments"]
        .as_array()
        .unwrap()
        .iter()
        .map(|assignment| assignment["id"].clone())
        .collect::<Vec<_>>();
    let chosen = |query, file| team.submit(query, &zip(&[(file, "")])).json()["assignment"].clone();
    assert_eq!(chosen("", "lab/cluster-histogram.cu"), ids[1]);
    assert_eq!(chosen("?assignment=histogram", "x.cu"), ids[1]);
    for query in [
        "?assignment=lab9",
        "?assignment=Lab+9",
        "?assignment=lab-9-bring-your-own-warp-scheduler",
    ] {
        assert_eq!(chosen(query, "x.cu"), ids[0]);
    }
    let other = zip(&[("x.cu", "")]);
    team.submit("", &other)
        .assert(400, "Name one with --assignment: lab-9");
    team.submit("?assignment=lab8", &other)
        .assert(400, "no assignment");
    team.submit("?assignment=lab9&part=laod", &other)
        .assert(400, "Did you mean `load`?");
    team.submit("?assignment=lab9&file=x.cu", &other)
        .assert(400, "x.cu is not the file of any part");
}

#[test]
fn a_flood_is_cut_down_to_its_newest_job_and_goes_behind_other_teams() {
    let server = Server::start(&["--backend", "none", "--at-once", "1"]);
    let (flooder, other) = (server.team("flood"), server.team("owls"));
    let first = flooder.submit("?part=load", &quick("sleep(3);")).id();
    while flooder.status(&first)["state"] == "queued" {}
    let flood: Vec<_> = (0..10)
        .map(|n| {
            flooder
                .submit("?part=load", &quick(&format!("usleep({n});")))
                .id()
        })
        .collect();
    let accepted = other.submit("?part=load", &quick(""));
    assert_eq!(
        (
            &accepted.json()["position"],
            &flooder.status(&flood[9])["position"]
        ),
        (&json!(1), &json!(2))
    );
    for pair in flood.windows(2) {
        let status = flooder.status(&pair[0]);
        assert_eq!(
            (&status["state"], &status["replaced_by"]),
            (&json!("failed"), &json!(pair[1]))
        );
    }
    flooder
        .get(&format!("/api/v1/jobs/{}/report.json", flood[0]))
        .assert(409, "newer job");
    flooder.report(&flood[9]);
    assert_eq!(other.status(&accepted.id())["state"], "done");
}

#[test]
fn nothing_that_a_team_gets_depends_on_a_hidden_check() {
    let (_folder, rubric) = edited_rubric(&[(
        "id = \"single-block\"",
        "id = \"secret\"\nkind = \"warps\"\nmin_warps = 2\nvisibility = \"after_due_date\"\n\
         [[part.check]]\nid = \"bonus\"\nkind = \"whole-warps\"\npoints = 2\nneeds = [\"secret\"]\n\
         [[part.check]]\nid = \"single-block\"",
    )]);
    let server = Server::start(&["--backend", "none", "--seed", "1", "--rubric", &rubric]);
    let (team, staff) = (
        server.team("owls"),
        server.client(&server.token("ta", &["--staff"])),
    );
    let [passing, failing] = [64, 32].map(|threads| {
        let source = launcher(&format!(
            "printf(\"{threads}\"); kernel<<<1, {threads}>>>();"
        ));
        let id = team.submit("?part=load", &zip(&[(LOAD, source)])).id();
        team.wait(&id);
        id
    });
    assert!(verdicts(&staff.report(&passing)).contains(&"load/secret pass 0".into()));
    assert!(verdicts(&staff.report(&failing)).contains(&"load/secret fail 0".into()));
    let shown = team.report(&failing);
    assert_eq!(verdicts(&shown), verdicts(&team.report(&passing)));
    assert!(
        shown["parts"][0]["output"] == ""
            && shown["notes"].to_string().contains("hidden some checks"),
        "{shown}"
    );
    for path in [
        format!("jobs/{failing}/report.json"),
        format!("jobs/{failing}/junit.xml"),
        "assignments".into(),
    ] {
        let has_secret = |client: &crate::support::server::Client| {
            client
                .get(&format!("/api/v1/{path}"))
                .body
                .contains("secret")
        };
        assert!(has_secret(&staff) && !has_secret(&team), "{path}");
    }
}

#[test]
fn a_job_whose_process_keeps_dying_fails_and_is_no_verdict() {
    let server = Server::start(&["--backend", "none"]);
    let team = server.team("owls");
    let id = team.submit("?part=load", &quick("sleep(20);")).id();
    while !["failed", "done"]
        .map(Value::from)
        .contains(&team.status(&id)["state"])
    {
        if team.status(&id)["message"] != "recording the launchers" {
            continue;
        }
        for thread in fs::read_dir(format!("/proc/{}/task", server.pid()))
            .unwrap()
            .flatten()
        {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            for child in children
                .split_whitespace()
                .filter_map(|pid| rustix::process::Pid::from_raw(pid.parse().ok()?))
            {
                let _ = rustix::process::kill_process(child, rustix::process::Signal::KILL);
            }
        }
    }
    team.get(&format!("/api/v1/jobs/{id}/report.json"))
        .assert(409, "costs you nothing");
    assert_eq!(server.log().matches("gave no result").count(), 3);
    assert_eq!(
        team.grade("?part=load", &quick(""))["parts"][0]["checks"][1]["status"],
        "pass"
    );
}

#[test]
fn a_teams_own_job_does_not_replace_one_that_a_platform_sent_for_it() {
    let server = Server::start(&["--backend", "none"]);
    let (team, platform) = (
        server.team("owls"),
        server.client(&server.token("lms", &["--platform"])),
    );
    let running = team.submit("?part=load", &quick("sleep(20);")).id();
    while team.status(&running)["state"] == "queued" {}
    let handed_in = platform.submit("?team=owls", &quick("")).id();
    team.submit("", &quick("")).id();
    assert_eq!(platform.status(&handed_in)["state"], "queued");
    platform.submit("?team=owls", &quick("")).id();
    assert_eq!(platform.status(&handed_in)["state"], "failed");
}
