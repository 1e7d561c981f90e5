//! Starting and stopping the server.

use std::fs;
use std::os::unix::fs::symlink;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::quick;
use crate::support::server::Server;
use crate::support::{edited_rubric, folder, nvcc, run, warpgrade};

#[test]
fn a_server_that_could_not_work_says_why_and_does_not_start() {
    let running = Server::start(&["--backend", "none"]);
    let home = folder(&[
        ("junk.pem", "junk"),
        ("damaged/warpgrade.sqlite", &"junk".repeat(100)),
    ]);
    let (_folder, rubric) = edited_rubric(&[]);
    let busy = running.data().display().to_string();
    let cases: [(&str, &[&str], i32, &str); 7] = [
        ("new", &["--sandbox", "off"], 2, "without the sandbox"),
        ("new", &["--listen", running.address()], 2, "cannot listen"),
        (
            "new",
            &["--rubric", &rubric, "--rubric", &rubric],
            2,
            "its own `name`",
        ),
        (
            "new",
            &["--tls-cert", "junk.pem", "--tls-key", "junk.pem"],
            2,
            "junk.pem cannot be used for TLS",
        ),
        (
            "new",
            &["--listen", "127.0.0.1:0", "--backend", "gpu"],
            3,
            "needs a GPU",
        ),
        (&busy, &[], 2, "another warpgrade serve"),
        ("damaged", &[], 3, "damaged/warpgrade.sqlite"),
    ];
    for (data, arguments, status, says) in cases {
        let mut command = warpgrade(["serve", "--data", data]);
        let refused = run(command
            .args(arguments)
            .current_dir(home.path())
            .env("CUDA_VISIBLE_DEVICES", ""));
        assert!(
            refused.status == status && refused.stderr.contains(says),
            "{}: {}",
            refused.status,
            refused.stderr
        );
    }
}

#[test]
fn it_serves_tls_from_the_given_certificate() {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let files = folder(&[
        ("cert.pem", issued.cert.pem()),
        ("key.pem", issued.signing_key.serialize_pem()),
    ]);
    let [chain, key] =
        ["cert.pem", "key.pem"].map(|name| files.path().join(name).display().to_string());
    let server = Server::start(&["--backend", "none", "--tls-cert", &chain, "--tls-key", &key]);
    let trusted = RootCerts::new_with_certs(&[Certificate::from_der(issued.cert.der()).to_owned()]);
    let config = ureq::config::Config::builder()
        .proxy(None)
        .tls_config(TlsConfig::builder().root_certs(trusted).build());
    let agent = config.build().new_agent();
    assert!(server.url.starts_with("https://"));
    assert_eq!(
        agent
            .get(format!("{}/healthz", server.url))
            .call()
            .unwrap()
            .status(),
        200
    );
    assert!(
        agent
            .get(format!("http://{}/healthz", server.address()))
            .call()
            .is_err()
    );
}

#[test]
fn a_stop_is_clean_and_the_job_that_it_cuts_short_is_graded_after_the_next_start() {
    let mut server = Server::start(&["--backend", "none"]);
    let team = server.team("owls");
    let id = team.submit("?part=load", &quick("sleep(2);")).id();
    while team.status(&id)["message"] != "recording the launchers" {
        assert_ne!(team.status(&id)["state"], "done");
    }
    assert_eq!(server.stop(), Some(0));
    assert_eq!(
        fs::read_dir(server.data().join("scratch")).unwrap().count(),
        0
    );
    server.restart();
    assert_eq!(team.report(&id)["parts"][0]["checks"][1]["status"], "pass");
}

#[test]
fn a_machine_that_cannot_start_jobs_keeps_them_until_it_can() {
    let (mut server, tools) = (Server::start(&["--backend", "none"]), folder::<&str>(&[]));
    let link = tools.path().join("nvcc");
    symlink(nvcc(), &link).unwrap();
    server.environment.push(("WARPGRADE_NVCC", link.clone()));
    server.restart();
    fs::remove_file(&link).unwrap();
    let team = server.team("owls");
    let id = team.submit("?part=load", &quick("")).id();
    while server.log().matches("could not start").count() < 3 {
        assert_ne!(
            team.get(&format!("/api/v1/jobs/{id}?wait=0.2")).json()["state"],
            "failed"
        );
    }
    team.get("/healthz").assert(503, "cannot start");
    symlink(nvcc(), &link).unwrap();
    assert_eq!(team.report(&id)["parts"][0]["checks"][1]["status"], "pass");
    team.get("/healthz").assert(200, "ok");
}
