//! What the server refuses.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::quick;
use crate::support::server::{Client, Server, zip};
use crate::support::{LOAD, launcher, run};

/// An upload that is graded with no compiler, since it has no part's file.
fn trivial() -> Vec<u8> {
    zip(&[("notes.cu", "")])
}

fn routes(id: &str) -> [String; 3] {
    ["", "/report.json", "/junit.xml"].map(|file| format!("/api/v1/jobs/{id}{file}"))
}

#[test]
fn every_route_needs_a_token_that_has_not_been_revoked() {
    let server = Server::start(&["--backend", "none"]);
    let team = server.team("owls");
    let id = team.submit("", &trivial()).id();
    team.wait(&id);
    let refused = |client: &Client, says| {
        for path in routes(&id)
            .iter()
            .map(String::as_str)
            .chain(["/api/v1/whoami", "/api/v1/assignments"])
        {
            client.get(path).assert(401, says);
        }
        client.submit("", &trivial()).assert(401, says);
    };
    refused(&server.client(""), "needs a token");
    refused(&server.client("wg_0000"), "unknown");
    refused(&server.client("' OR 1=1 --"), "unknown");
    assert_eq!(
        run(&mut server.command(&["token", "revoke", "owls"])).status,
        0
    );
    refused(&team, "revoked");
}

#[test]
fn a_job_is_seen_only_by_its_team_by_staff_and_by_the_platform_that_sent_it() {
    let server = Server::start(&["--backend", "none"]);
    let with = |name, options: &[&str]| server.client(&server.token(name, options));
    let [ann, bo] = ["ann", "bo"].map(|name| with(name, &["--team", "Owls"]));
    let (other, staff, platform) = (
        server.team("wrens"),
        with("ta", &["--staff"]),
        with("lms", &["--platform"]),
    );
    let sees = |id: &str| {
        staff.wait(id);
        [&bo, &other, &staff, &platform]
            .map(|client| routes(id).map(|path| client.get(&path).status))
    };
    assert_eq!(
        sees(&ann.submit("", &trivial()).id()),
        [[200; 3], [404; 3], [200; 3], [404; 3]]
    );
    assert_eq!(
        sees(&platform.submit("?team=ann", &trivial()).id()),
        [[200; 3], [404; 3], [200; 3], [200; 3]]
    );
    other
        .submit("?team=Owls", &trivial())
        .assert(403, "its own team");
    let theirs = ann.submit("", &trivial()).id();
    assert_eq!(
        other.get(&routes(&theirs)[0]).body,
        other.get(&routes("0123")[0]).body
    );
}

#[test]
fn a_path_that_leads_out_of_the_upload_is_refused() {
    let server = Server::start(&["--backend", "none"]);
    let team = server.team("owls");
    let outside = server.data().join("escaped.cu");
    for path in [
        "../escaped.cu",
        "../../../escaped.cu",
        "lab/../../escaped.cu",
        "..\\escaped.cu",
        outside.to_str().unwrap(),
    ] {
        let answer = team.submit("?part=load", &zip(&[(path, "")]));
        answer.assert(400, "leads outside");
    }
    assert!(!outside.exists());
    team.submit("?file=../../etc/hostname.cu", &trivial())
        .assert(400, "not the file of any part");
    for junk in [&b""[..], b"int main() {}", &trivial()[..40]] {
        team.submit("", junk).assert(400, "Send a zip or a tar.gz");
    }
}

#[test]
fn a_submission_cannot_read_the_servers_data() {
    let server = Server::start(&["--backend", "none"]);
    let (team, database) = (server.team("owls"), server.data().join("warpgrade.sqlite"));
    let opening = team.grade(
        "?part=load",
        &quick(&format!(
            "printf(fopen({database:?}, \"r\") ? \"open\" : \"shut\");"
        )),
    );
    assert_eq!(opening["parts"][0]["output"], "shut");
    let including = team.grade(
        "?part=load",
        &zip(&[(LOAD, format!("#include {database:?}\n"))]),
    );
    assert!(
        including["parts"][0]
            .to_string()
            .contains("Permission denied"),
        "{including}"
    );
}

#[test]
fn an_archive_bomb_is_refused_quickly_and_takes_little_memory() {
    let server = Server::start(&["--backend", "none"]);
    let team = server.team("owls");
    let megabyte = vec![b' '; 1 << 20];
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let mut header = tar::Header::new_ustar();
    header.set_path("data.bin").unwrap();
    header.set_size(4 << 30);
    header.set_cksum();
    // Members of a gzip file follow each other, so this is 4 GiB.
    let huge_tar = [gzip(header.as_bytes()), gzip(&megabyte).repeat(4096)].concat();
    let names: Vec<_> = (0..21_000).map(|n| format!("{n}.cu")).collect();
    let files = |count: usize, contents: &[u8]| {
        zip(&Vec::from_iter(
            names[..count].iter().map(|name| (name.as_str(), contents)),
        ))
    };
    for (bomb, says) in [
        (huge_tar.clone(), "unpacks to more than"),
        (files(18, &megabyte), "unpacks to more than"),
        (files(5, &megabyte), "4 MiB of source"),
        (files(1001, b""), "1000 source files"),
        (files(21_000, b""), "20,000 files"),
    ] {
        let started = Instant::now();
        team.submit("", &bomb).assert(413, says);
        assert!(started.elapsed() < Duration::from_secs(30), "{says}");
    }
    let named = |path: &str, contents: &[u8]| {
        let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(contents.len() as u64);
        tar.append_data(&mut header, path, contents).unwrap();
        gzip(&tar.into_inner().unwrap())
    };
    let (long, many) = (format!("{}.zip", "x".repeat(1 << 20)), files(15_000, b""));
    team.submit("", &named(&long, &many))
        .assert(400, "4096 bytes long");
    team.submit("", &named(&format!("{}a.cu", "a/".repeat(1 << 20)), b""))
        .assert(400, "4096 bytes long");
    team.grade("?part=load", &named(&long[long.len() - 4000..], &many));
    // As in a local check, an archive inside the upload costs the team only what was in it.
    let nested = team.grade("?part=load", &zip(&[("inner.tar.gz", huge_tar)]));
    assert!(nested.to_string().contains("inner.tar.gz"), "{nested}");
    assert!(server.memory().0 < 200.0, "{:?}", server.memory());
}

/// Begins an upload by hand. `framing` is the header that says how its body is sent.
fn begin(server: &Server, client: &Client, framing: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    let token = &client.token;
    write!(stream, "POST /api/v1/jobs HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {token}\r\n{framing}\r\n\r\n").unwrap();
    stream
}

fn answer(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn an_oversized_upload_is_refused_whether_or_not_it_states_its_size() {
    let server = Server::start(&["--backend", "none", "--max-upload", "1"]);
    let team = server.team("owls");
    assert!(
        answer(begin(&server, &team, "Content-Length: 99999999999")).starts_with("HTTP/1.1 413")
    );
    // A sender that reads nothing until it has sent everything still gets the reason.
    team.submit("", &vec![0; 20 << 20])
        .assert(413, "larger than 1 MiB");
    let mut chunked = begin(&server, &team, "Transfer-Encoding: chunked");
    for _ in 0..20 {
        write!(chunked, "10000\r\n{}\r\n", "x".repeat(0x10000)).unwrap();
    }
    assert!(answer(chunked).starts_with("HTTP/1.1 413"));
    assert_eq!(
        fs::read_dir(server.data().join("scratch")).unwrap().count(),
        0
    );
}

#[test]
fn a_slow_sender_is_cut_off_and_delays_nobody() {
    let server = Server::start(&["--backend", "none", "--upload-seconds", "5"]);
    let (slow, other) = (server.team("sloths"), server.team("owls"));
    let mut silent = TcpStream::connect(server.address()).unwrap();
    silent
        .write_all(b"POST /api/v1/jobs HTTP/1.1\r\nHo")
        .unwrap();
    silent
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    let uploads: Vec<_> = (0..4)
        .map(|_| begin(&server, &slow, "Content-Length: 1000"))
        .collect();
    while fs::read_dir(server.data().join("scratch")).unwrap().count() < 4 {}
    slow.submit("", &trivial())
        .assert(429, "4 uploads under way");
    other.submit("", &trivial()).id();
    let mut dripping = uploads[0].try_clone().unwrap();
    thread::spawn(move || {
        while dripping.write_all(b"x").is_ok() {
            thread::sleep(Duration::from_millis(200));
        }
    });
    for upload in uploads {
        let answer = answer(upload);
        assert!(
            answer.starts_with("HTTP/1.1 408") && answer.contains("more than 5 s"),
            "{answer}"
        );
    }
    slow.submit("", &trivial()).id();
    assert!(!answer(silent).contains("202"));
}

#[test]
fn past_the_rate_the_quota_or_the_queues_length_a_job_is_refused_with_a_time_to_retry() {
    let server = Server::start(&[
        "--backend",
        "none",
        "--rate",
        "3",
        "--quota",
        "1",
        "--max-queue",
        "1",
        "--at-once",
        "1",
    ]);
    let refused = |client: &Client, says, seconds: std::ops::RangeInclusive<u64>| {
        let answer = client.submit("", &trivial());
        answer.assert(429, says);
        let wait = answer.headers["retry-after"]
            .to_str()
            .unwrap()
            .parse()
            .unwrap();
        assert!(seconds.contains(&wait), "{says}: {wait}");
    };
    let [first, second, third] = ["a", "b", "c"].map(|name| server.team(name));
    let running = first.submit("?part=load", &quick("sleep(20);")).id();
    while first.status(&running)["state"] == "queued" {}
    second.submit("", &trivial()).id();
    refused(&third, "queue is full", 1..=60);
    refused(&first, "quota of 1 job", 86_000..=86_400);
    first.submit("", b"junk").assert(400, "");
    refused(&first, "3 uploads a minute", 1..=60);
}

#[test]
fn markup_and_control_characters_stay_text_in_the_api_and_the_log() {
    let server = Server::start(&["--backend", "none"]);
    let name = "<b>'); DROP TABLE jobs;--\"";
    let team = server.team(name);
    assert_eq!(team.get("/api/v1/whoami").json()["team"], name);
    let source = launcher("printf(\"]]><script>\\x1b[2J\"); kernel<<<1, 1>>>();");
    let id = team
        .submit("?part=load", &zip(&[(&format!("<i>&/{LOAD}"), source)]))
        .id();
    assert_eq!(team.report(&id)["parts"][0]["output"], "]]><script>\x1b[2J");
    let junit = team.get(&routes(&id)[2]);
    let document = roxmltree::Document::parse(&junit.body).unwrap();
    assert!(
        !document
            .descendants()
            .any(|node| node.has_tag_name("script") || node.has_tag_name("i"))
    );
    let refusal = team.submit("?assignment=%3Cscript%3E%1B[2J", &trivial());
    assert_eq!(refusal.headers["content-type"], "application/json");
    assert_eq!(refusal.headers["x-content-type-options"], "nosniff");
    assert!(
        !refusal.json()["message"].as_str().unwrap().contains('\x1b')
            && !server.log().contains('\x1b')
    );
    let platform = server.client(&server.token("lms", &["--platform"]));
    platform
        .submit("?team=a%0AJob+forged", &trivial())
        .assert(400, "cannot be a name");
}
