//! Files from a browser.

use std::fs;

use super::{MULTIPART, Visitor, header, job_id};
use crate::support::server::{Server, zip};
use crate::support::{LOAD, launcher};

#[test]
fn files_a_folder_and_a_zip_are_read_as_a_local_check_reads_them() {
    let server = Server::start(&["--backend", "none"]);
    let owls = Visitor::named(&server, "owls", &[]);
    let source = launcher("kernel<<<1, 1>>>();").into_bytes();
    let graded = |parts: &[&str], files: &[(&str, &[u8])]| {
        let id = job_id(&owls.upload(parts, files));
        owls.result(&id);
        let report = owls.get(&format!("/jobs/{id}/report.json")).json();
        let parts = report["parts"].as_array().unwrap();
        (parts.len(), parts[0]["file"].as_str().unwrap().to_owned())
    };
    let nested = format!("src/{LOAD}");
    assert_eq!(graded(&[], &[(LOAD, &source)]), (1, LOAD.into()));
    assert_eq!(
        graded(&[], &[(LOAD, &source), ("mine.cuh", b"")]),
        (6, LOAD.into())
    );
    let large = vec![0; 3 << 20];
    let folder = [
        (&*format!("lab/{nested}"), &source[..]),
        ("lab/.git/a.cu", b""),
        ("lab/a.out", &large),
    ];
    assert_eq!(graded(&["load", "store"], &folder), (2, nested.clone()));
    assert_eq!(
        graded(&["load"], &[("lab.zip", &zip(&[(&nested, &source)]))]),
        (1, nested)
    );
}

#[test]
fn a_bad_file_name_or_a_bad_form_is_refused_with_a_page() {
    let server = Server::start(&["--backend", "none"]);
    let owls = Visitor::named(&server, "owls", &[]);
    let outside = server.data().join("escaped.cu");
    let long = "x".repeat(300) + ".cu";
    for (names, says) in [
        (&["../../escaped.cu"][..], "leads outside"),
        (&["lab/../../../escaped.cu"], "leads outside"),
        (&["..\\..\\escaped.cu"], "leads outside"),
        (&[outside.to_str().unwrap()], "leads outside"),
        (&[&long], "too long"),
        (&["a\tb/c.cu"], "odd character"),
        (&["a.cu", "a.cu"], "twice"),
        (&["a.cu", "a.cu/b/c.cu"], "twice"),
        (&["report.pdf"], "No source file"),
        (&[], "No source file"),
        (&["notes.cu"], "not the file of any part"),
        (&["lab.zip"], "Send a zip or a tar.gz"),
    ] {
        let answer = owls.upload(&[], &Vec::from_iter(names.iter().map(|&name| (name, ""))));
        answer.assert(400, says);
        assert!(header(&answer, "content-type").starts_with("text/html"));
    }
    assert!(!outside.exists());
    owls.upload(&["lod"], &[(LOAD, "")])
        .assert(400, "Did you mean");
    let whole = owls.multipart(&[], &[(LOAD, "")]);
    let endless_header = owls.multipart(&[], &[(&"x".repeat(1 << 20), "")]);
    for (kind, body) in [
        ("text/plain", &whole[..]),
        (MULTIPART, &whole[..whole.len() - 20]),
        (MULTIPART, &endless_header),
    ] {
        owls.request("POST", "/jobs", kind, body)
            .assert(400, "broke off");
    }
    let names: Vec<_> = (0..1001).map(|n| format!("{n}.cu")).collect();
    owls.upload(
        &[],
        &Vec::from_iter(names.iter().map(|name| (name.as_str(), ""))),
    )
    .assert(413, "1000 source files");
    assert_eq!(
        fs::read_dir(server.data().join("scratch")).unwrap().count(),
        0
    );
}

#[test]
fn the_limits_of_size_time_and_rate_hold_for_a_form() {
    let server = Server::start(&[
        "--backend",
        "none",
        "--max-upload",
        "1",
        "--upload-seconds",
        "3",
        "--rate",
        "4",
    ]);
    let owls = Visitor::named(&server, "owls", &[]);
    let large = vec![b' '; 2 << 20];
    owls.upload(&[], &[(LOAD, &large)])
        .assert(413, "larger than 1 MiB");
    // With no size stated, and whether or not the file is one that is kept.
    for name in [LOAD, "a.out"] {
        let body = owls.multipart(&[], &[(name, &large)]);
        let chunked = [
            format!("{:x}\r\n", body.len()).as_bytes(),
            &body,
            b"\r\n0\r\n\r\n",
        ]
        .concat();
        let answer = owls.post_raw("/jobs", "Transfer-Encoding: chunked", &chunked);
        assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
    }
    let body = owls.multipart(&[], &[(LOAD, &large[..1000])]);
    let answer = owls.post_raw("/jobs", "Content-Length: 2000", &body[..800]);
    assert!(
        answer.starts_with("HTTP/1.1 408") && answer.contains("more than 3 s"),
        "{answer}"
    );
    let answer = owls.upload_trivial();
    answer.assert(429, "4 uploads a minute");
    assert!(header(&answer, "retry-after").parse::<u32>().unwrap() <= 60);
}
