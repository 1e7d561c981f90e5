//! Who may see a page, and whose forms count.

use super::invented::database;
use super::{Visitor, header, job_id};
use crate::support::run;
use crate::support::server::Server;

fn start() -> Server {
    Server::start(&["--backend", "none", "--leaderboard"])
}

fn job_paths(id: &str) -> [String; 3] {
    ["", "/report.json", "/junit.xml"].map(|file| format!("/jobs/{id}{file}"))
}

#[test]
fn every_page_needs_a_session_that_has_not_been_ended_outlived_or_revoked() {
    let server = start();
    let token = server.token("ta", &["--staff"]);
    let [left, expired, revoked] = [(); 3].map(|()| Visitor::signed_in(&server, &token));
    let id = job_id(&left.upload_trivial());
    left.result(&id);
    let mut paths = Vec::from(job_paths(&id));
    paths.extend(["/", "/history", "/staff", "/leaderboard"].map(String::from));
    let is_shut_out = |visitor: &Visitor| {
        for path in &paths {
            assert!(
                header(&visitor.get(path), "location").starts_with("/sign-in"),
                "{path}"
            );
        }
        visitor.upload_trivial().assert(401, "signed out");
        visitor
            .post("/leaderboard", &[("name", "x")])
            .assert(401, "signed out");
        visitor
            .post("/leaderboard/clear", &[])
            .assert(401, "signed out");
    };
    is_shut_out(&Visitor::new(&server));
    assert!(header(&left.post("/sign-out", &[]), "set-cookie").contains("Max-Age=0"));
    is_shut_out(&left);
    let age = "UPDATE sessions SET expires = expires - 14 * 86400000 WHERE rowid = (SELECT min(rowid) FROM sessions)";
    database(&server).execute(age, []).unwrap();
    is_shut_out(&expired);
    paths
        .iter()
        .for_each(|path| revoked.get(path).assert(200, ""));
    assert_eq!(
        run(&mut server.command(&["token", "revoke", "ta"])).status,
        0
    );
    is_shut_out(&revoked);
}

#[test]
fn only_a_persons_token_in_a_form_signs_in_and_it_leads_only_to_this_site() {
    let server = start();
    let (visitor, token) = (Visitor::new(&server), server.token("owls", &[]));
    visitor
        .post("/sign-in", &[("token", "wg_0")])
        .assert(401, "unknown here");
    let platform = server.token("lms", &["--platform"]);
    visitor
        .post("/sign-in", &[("token", &platform)])
        .assert(403, "cannot sign in");
    visitor
        .get(&format!("/sign-in?token={token}"))
        .assert(200, "Your token");
    assert_eq!(
        header(&visitor.get("/history?team=a"), "location"),
        "/sign-in?next=%2Fhistory%3Fteam%3Da"
    );
    for (next, reached) in [
        ("/history?team=a", "/history?team=a"),
        ("//example.invalid", "/"),
        ("/\\example.invalid", "/"),
        ("/\t/example.invalid", "/"),
        ("https://example.invalid", "/"),
    ] {
        let answer = visitor.post("/sign-in", &[("token", &token), ("next", next)]);
        assert_eq!(header(&answer, "location"), reached);
    }
    // The cookie from before signing in has not become a session.
    visitor.get("/").assert(303, "");
}

#[test]
fn the_cookie_is_guarded_is_stored_only_as_a_hash_and_is_nothing_to_the_api() {
    for (options, name, secure) in [
        (&[][..], "warpgrade", ""),
        (&["--behind-proxy"], "__Host-warpgrade", " Secure;"),
    ] {
        let server = Server::start(&[&["--backend", "none"], options].concat());
        let mut visitor = Visitor::new(&server);
        let answer = visitor.post("/sign-in", &[("token", &server.token("owls", &[]))]);
        visitor.keep(&answer, "/");
        let id = visitor.cookie.split_once('=').unwrap().1;
        assert_eq!(
            header(&answer, "set-cookie"),
            format!("{name}={id}; HttpOnly; SameSite=Lax;{secure} Path=/; Max-Age=1209600")
        );
        let stored: String = database(&server)
            .query_row("SELECT hash FROM sessions", [], |row| row.get(0))
            .unwrap();
        let home = visitor.get("/");
        assert!(
            id.len() == 64
                && stored != id
                && stored != visitor.form_token
                && !home.body.contains(id)
        );
        assert!(
            header(&home, "content-security-policy")
                .starts_with("default-src 'none'; style-src 'self'; script-src 'self';")
        );
        visitor.get("/api/v1/whoami").assert(401, "needs a token");
    }
}

#[test]
fn a_tokens_twenty_first_session_ends_its_first() {
    let server = start();
    let (other, token) = (
        Visitor::named(&server, "wrens", &[]),
        server.token("owls", &[]),
    );
    let visitors: Vec<_> = (0..21)
        .map(|_| Visitor::signed_in(&server, &token))
        .collect();
    assert_eq!(
        [&visitors[0], &visitors[1], &other].map(|visitor| visitor.get("/").status),
        [303, 200, 200]
    );
}

#[test]
fn no_form_counts_without_its_token_or_from_another_site() {
    let server = start();
    let token = server.token("owls", &[]);
    let (owls, wrens) = (
        Visitor::signed_in(&server, &token),
        Visitor::named(&server, "wrens", &[]),
    );
    let with_token = |form_token: &str| Visitor {
        form_token: form_token.into(),
        ..owls.clone()
    };
    for (forger, says) in [
        (with_token(""), "out of date"),
        (with_token(&wrens.form_token), "out of date"),
        (
            owls.with(&[("Sec-Fetch-Site", "cross-site")]),
            "another site",
        ),
        (
            owls.with(&[("Sec-Fetch-Site", "same-site")]),
            "another site",
        ),
        (
            owls.with(&[("Origin", "https://example.invalid")]),
            "another site",
        ),
        (owls.with(&[("Origin", "null")]), "another site"),
    ] {
        for path in [
            "/sign-in",
            "/sign-out",
            "/leaderboard",
            "/leaderboard/clear",
        ] {
            forger
                .post(path, &[("token", &token), ("name", "x")])
                .assert(403, says);
        }
        forger.upload_trivial().assert(403, says);
    }
    let cookieless = Visitor {
        cookie: String::new(),
        ..with_token("")
    };
    cookieless
        .post("/sign-in", &[("token", &token)])
        .assert(403, "out of date");
    owls.get("/history").assert(200, "Nothing has been sent");
    // Directly, and through proxies that change the host.
    let public = ("Origin", "https://grader.invalid");
    for headers in [
        &[("Origin", server.url.as_str())][..],
        &[public, ("Sec-Fetch-Site", "same-origin")],
        &[public, ("X-Forwarded-Host", "grader.invalid")],
    ] {
        owls.with(headers).upload_trivial().assert(303, "");
    }
}

#[test]
fn a_small_form_is_limited_in_size_and_in_time() {
    let server = start();
    let visitor = Visitor::new(&server);
    visitor
        .post("/sign-in", &[("token", &"x".repeat(5000))])
        .assert(413, "too much text");
    let answer = visitor.post_raw("/sign-in", "Content-Length: 100", b"token=");
    assert!(
        answer.starts_with("HTTP/1.1 408") && answer.contains("took too long"),
        "{answer}"
    );
}

#[test]
fn a_student_sees_only_the_teams_own_jobs_and_no_staff_page() {
    let server = start();
    let [ann, bo] = ["ann", "bo"].map(|name| Visitor::named(&server, name, &["--team", "Owls"]));
    let (other, staff) = (
        Visitor::named(&server, "wrens", &[]),
        Visitor::named(&server, "ta", &["--staff"]),
    );
    let id = job_id(&ann.upload_trivial());
    ann.result(&id);
    assert_eq!(
        [&bo, &other, &staff].map(|visitor| job_paths(&id).map(|path| visitor.get(&path).status)),
        [[200; 3], [404; 3], [200; 3]]
    );
    assert_eq!(
        other.get(&job_paths(&id)[0]).body,
        other.get("/jobs/0123").body
    );
    assert!(bo.page("/history").contains(&id) && !other.page("/history").contains(&id));
    other.get("/history?team=Owls").assert(403, "for staff");
    staff.get("/history?team=Owls").assert(200, &id);
    other.get("/staff").assert(403, "for staff");
    assert!(staff.page("/").contains("/staff") && !other.page("/").contains("/staff"));
}

#[test]
fn an_unknown_address_gets_a_page_and_so_does_the_leaderboard_unless_it_is_on() {
    let server = Server::start(&["--backend", "none"]);
    let owls = Visitor::named(&server, "owls", &[]);
    for answer in [
        owls.get("/nothing"),
        owls.get("/leaderboard"),
        owls.post("/leaderboard", &[("name", "x")]),
    ] {
        answer.assert(404, "<h1>Not found</h1>");
    }
    assert!(!owls.page("/").contains("eaderboard"));
    owls.get("/?assignment=other")
        .assert(404, "no such assignment");
    owls.get("/sign-out").assert(405, "<h1>");
    owls.get("/jobs/%FF").assert(400, "<h1>");
    assert_eq!(
        header(&owls.get("/api/v1/nothing"), "content-type"),
        "application/json"
    );
}
