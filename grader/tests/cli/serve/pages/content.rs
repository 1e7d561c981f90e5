//! What the pages say, and what they keep back.

use std::time::{Duration, Instant};

use super::invented::{JOB, Job, LAB, database};
use super::{Visitor, job_id};
use crate::support::server::Server;
use crate::support::{LOAD, edited_rubric, launcher};

/// Asserts that the page has these pieces, in this order.
#[track_caller]
fn assert_in_order(page: &str, pieces: &[&str]) {
    pieces.iter().fold(page, |rest, piece| {
        rest.split_once(piece)
            .unwrap_or_else(|| panic!("no {piece} in {rest}"))
            .1
    });
}

#[test]
fn a_waiting_job_shows_its_place_and_a_replaced_one_links_to_the_newer() {
    let server = Server::start(&["--backend", "none", "--at-once", "1"]);
    let [sloths, owls, wrens] =
        ["sloths", "owls", "wrens"].map(|name| Visitor::named(&server, name, &[]));
    let staff = Visitor::named(&server, "ta", &["--staff"]);
    let running = job_id(&sloths.upload(&[], &[(LOAD, launcher("sleep(20);"))]));
    while !sloths
        .page(&format!("/jobs/{running}"))
        .contains(">Grading<")
    {}
    let [old, second, new] = [&owls, &wrens, &owls].map(|team| job_id(&team.upload_trivial()));
    assert_in_order(
        &wrens.page(&format!("/jobs/{second}")),
        &[
            "<noscript><meta http-equiv=\"refresh\"",
            "role=\"status\"",
            "number 2 in the queue",
        ],
    );
    let replaced = owls.page(&format!("/jobs/{old}"));
    assert!(replaced.contains(&format!("href=\"/jobs/{new}\"")) && !replaced.contains("refresh"));
    assert_in_order(
        &staff.page("/staff"),
        &[
            "1 running, 2 waiting",
            &running,
            "sloths",
            &new,
            "owls",
            &second,
            "wrens",
        ],
    );
}

#[test]
fn no_page_shows_a_student_a_hidden_check_or_a_hidden_speed() {
    let (_folder, rubric) = edited_rubric(&[
        (
            "id = \"single-block\"",
            "id = \"secret\"\nkind = \"warps\"\nmin_warps = 2\nvisibility = \"hidden\"\n[[part.check]]\nid = \"single-block\"",
        ),
        (
            "min_tb_per_s = 2.1",
            "min_tb_per_s = 1.375\nvisibility = \"after_due_date\"",
        ),
    ]);
    let server = Server::start(&["--backend", "none", "--leaderboard", "--rubric", &rubric]);
    let (owls, staff) = (
        Visitor::named(&server, "owls", &[]),
        Visitor::named(&server, "ta", &["--staff"]),
    );
    let id = job_id(&owls.upload(&[], &[(LOAD, launcher("kernel<<<1, 32>>>();"))]));
    assert!(owls.result(&id).contains("hidden some checks"));
    // As if the first speed had been stored before staff hid its check.
    let database = database(&server);
    Job {
        team: "owls",
        parts: &["memcpy"],
        speeds: &[("memcpy", 1.625), ("scheduler", 2.875)],
        ..JOB
    }
    .add(&database);
    database
        .execute("UPDATE jobs SET fault = 'load/secret: it broke'", [])
        .unwrap();
    owls.post("/leaderboard", &[("name", "Hoot")])
        .assert(303, "");
    let of_job = ["", "/report.json", "/junit.xml"].map(|file| format!("/jobs/{id}{file}"));
    for path in of_job
        .iter()
        .map(String::as_str)
        .chain(["/", "/history", "/leaderboard"])
    {
        let page = owls.page(path);
        assert!(
            ["secret", "1.625", "1.375"]
                .iter()
                .all(|hidden| !page.contains(hidden)),
            "{page}"
        );
    }
    for path in ["/history", "/leaderboard"] {
        owls.get(path).assert(200, "2.875 TB/s");
    }
    for path in of_job.iter().map(String::as_str).chain(["/staff"]) {
        staff.get(path).assert(200, "secret");
    }
    // A failed gate can be why a speed was not judged.
    let history = owls.page("/history");
    database
        .execute("UPDATE speeds SET is_judged = 0", [])
        .unwrap();
    assert_eq!(owls.page("/history"), history);
}

#[test]
fn markup_in_any_name_or_output_stays_text() {
    let markup = |word: &str| format!("<u x='{word}'>\"&");
    let (_folder, rubric) =
        edited_rubric(&[("Lab 9: Bring", "<u>Lab"), ("Part 0: TMA", "<u>Part")]);
    let server = Server::start(&["--backend", "none", "--leaderboard", "--rubric", &rubric]);
    let team = markup("team");
    let (owls, staff) = (
        Visitor::named(&server, &markup("name"), &["--team", &team]),
        Visitor::named(&server, "ta", &["--staff"]),
    );
    let source = launcher("printf(\"</pre><u x='output'>\\x1b[2J\\u202e\"); kernel<<<1, 1>>>();");
    let id = job_id(&owls.upload(
        &["load"],
        &[(&*format!("<u x='file'>/{LOAD}"), &*source), ("a.cuh", "")],
    ));
    let result = owls.result(&id);
    owls.post("/leaderboard", &[("name", &markup("alias"))])
        .assert(303, "");
    let database = database(&server);
    let failures = [["memcpy", "correct", &markup("message")]];
    Job {
        team: &team,
        speeds: &[("memcpy", 2.5)],
        failures: &failures,
        fault: Some(&markup("fault")),
        ..JOB
    }
    .add(&database);
    for table in ["jobs", "speeds", "latest_jobs"] {
        let rename = format!(
            "UPDATE OR REPLACE {table} SET assignment = (SELECT assignment FROM jobs WHERE id = ?)"
        );
        database.execute(&rename, [&id]).unwrap();
    }
    let query: String = form_urlencoded::byte_serialize(markup("query").as_bytes()).collect();
    for (page, words) in [
        (result, &["name", "team", "file", "output"][..]),
        (owls.page("/"), &["name"]),
        (owls.page("/history"), &["name"]),
        (owls.page("/leaderboard"), &["alias"]),
        (
            owls.upload(&[], &[("../<u x='file'>.cu", "")]).body,
            &["file"],
        ),
        (staff.page("/staff"), &["team", "message", "fault"]),
        (staff.page("/leaderboard"), &["alias", "team"]),
        (staff.page(&format!("/history?team={query}")), &["query"]),
        (
            Visitor::new(&server).page("/sign-in?next=/%22%3E%3Cu%3E"),
            &[],
        ),
    ] {
        assert!(
            !page.contains("<u ") && !page.contains("<u>") && !page.contains(['\x1b', '\u{202e}']),
            "{page}"
        );
        for word in words {
            assert!(
                page.contains(&format!("&#60;u x=&#39;{word}&#39;&#62;")),
                "no {word} in {page}"
            );
        }
    }
}

#[test]
fn failures_are_counted_by_each_teams_latest_result_for_the_part() {
    let server = Server::start(&["--backend", "none"]);
    let (staff, database) = (
        Visitor::named(&server, "ta", &["--staff"]),
        database(&server),
    );
    let (hang, slow) = (
        ["load", "correct", "It hung."],
        ["memcpy", "bandwidth", "It was slow."],
    );
    for (team, parts, failures) in [
        ("mended", JOB.parts, &[hang, slow][..]),
        ("mended", &["load"], &[]),
        ("stuck", JOB.parts, &[hang, slow]),
        ("stuck", JOB.parts, &[hang, slow]),
        ("early", &["load"], &[]),
        ("ta", JOB.parts, &[hang]),
    ] {
        Job {
            team,
            parts,
            failures,
            ..JOB
        }
        .add(&database);
    }
    assert_in_order(
        &staff.page("/staff"),
        &[
            "memcpy: bandwidth",
            "2 of 2 teams",
            "It was slow.",
            "load: correct",
            "1 of 3 teams",
            "It hung.",
            "team=early",
        ],
    );
}

#[test]
fn the_leaderboard_has_the_best_judged_speed_of_each_team_that_chose_a_name() {
    let server = Server::start(&["--backend", "none", "--leaderboard"]);
    let [owls, wrens, shy] =
        ["Owls", "Wrens", "Shy"].map(|name| Visitor::named(&server, name, &[]));
    let (staff, database) = (
        Visitor::named(&server, "ta", &["--staff"]),
        database(&server),
    );
    for (team, speed, is_judged) in [
        ("Owls", 2.5, true),
        ("owls", 2.25, true),
        ("Owls", 9.5, false),
        ("Wrens", 2.75, true),
        ("Shy", 3.125, true),
    ] {
        Job {
            team,
            speeds: &[("memcpy", speed)],
            is_judged,
            ..JOB
        }
        .add(&database);
    }
    let choose = |team: &Visitor, name: &str| team.post("/leaderboard", &[("name", name)]);
    for (team, name) in [
        (&owls, "owls"),
        (&owls, "Hoot"),
        (&owls, "Hoot"),
        (&wrens, "Chirp"),
    ] {
        choose(team, name).assert(303, "");
    }
    let board = shy.page("/leaderboard");
    assert_in_order(&board, &["Chirp", "2.750 TB/s", "Hoot", "2.500 TB/s"]);
    assert!(
        ["Owls", "Wrens", "3.125", "9.5", "2.25"]
            .iter()
            .all(|kept| !board.contains(kept)),
        "{board}"
    );
    assert_in_order(
        &staff.page("/leaderboard"),
        &["Chirp", "Wrens", "Hoot", "Owls"],
    );

    // Another's real name gets the very answer that another's nickname does.
    let taken = choose(&shy, "hoot");
    taken.assert(400, "not available");
    for name in ["Owls", "0w1s!", "\u{41e}wls", "TA"] {
        assert_eq!(choose(&shy, name).body, taken.body, "{name}");
    }
    for name in ["", "\u{200b}", "a\u{202e}b", &"x".repeat(31)] {
        choose(&shy, name).assert(400, "cannot be a name");
    }

    let shown = || ["Hoot", "Chirp"].map(|name| shy.page("/leaderboard").contains(name));
    shy.post("/leaderboard/clear", &[("team", "Owls")])
        .assert(403, "for staff");
    assert_eq!(shown(), [true, true]);
    staff
        .post("/leaderboard/clear", &[("team", "Owls")])
        .assert(303, "");
    assert_eq!(shown(), [false, true]);
    wrens.post("/leaderboard/clear", &[]).assert(303, "");
    choose(&owls, "Hoot").assert(303, "");
    assert_eq!(shown(), [true, false]);
    server.token("Hoot", &[]);
    assert_eq!(shown(), [false, false], "a real team has that name now");
}

#[test]
fn the_pages_stay_quick_with_a_thousand_teams_of_two_hundred_jobs() {
    let server = Server::start(&["--backend", "none", "--leaderboard"]);
    let (team, staff) = (
        Visitor::named(&server, "team 7", &[]),
        Visitor::named(&server, "ta", &["--staff"]),
    );
    let database = database(&server);
    database
        .execute_batch(&format!(
            "PRAGMA cache_size = -200000; BEGIN;
            CREATE TEMP TABLE counts AS WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 200000) SELECT n FROM up;
            INSERT INTO teams (name, alias) SELECT 'team ' || (n - 1), 'nickname ' || n FROM counts WHERE n <= 1000;
            INSERT INTO jobs (id, team, sender, assignment, parts, seed, state, waiting_since, created, score, max_score, undecided)
                SELECT n, 'team ' || (n % 1000), '', '{LAB}', '[\"memcpy\"]', '1', 'done', 0, 0, 10, 20, 0 FROM counts;
            UPDATE jobs SET state = 'done' WHERE number > 199000;
            INSERT INTO speeds SELECT number, team, assignment, 'memcpy', 'bandwidth', number / 1e5, 1 FROM jobs;
            INSERT INTO failures SELECT number, 'memcpy', 'bandwidth', 'It was slow.' FROM jobs;
            COMMIT;"
        ))
        .unwrap();
    for (visitor, path, says) in [
        (&staff, "/staff", "1000 of 1000 teams"),
        (&staff, "/leaderboard", "2.000 TB/s"),
        (&team, "/history", "The newest 200 jobs"),
    ] {
        let time = |_| {
            let started = Instant::now();
            visitor.get(path).assert(200, says);
            started.elapsed()
        };
        let least = (0..5).map(time).min().unwrap();
        println!("{path}: {least:?}");
        assert!(least < Duration::from_secs(1), "{path}: {least:?}");
    }
}
