//! `warpgrade token`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::server::Server;
use crate::support::{folder, run, warpgrade};

#[test]
fn a_roster_gives_each_student_a_token_for_their_team_and_only_hashes_are_kept() {
    let server = Server::start(&["--backend", "none"]);
    let add = |rows: &str| {
        let roster = folder(&[("roster.csv", format!("\u{feff}Name;Email;Team\r\n{rows}"))]);
        let added = run(server
            .command(&["token", "add"])
            .arg("--roster")
            .arg(roster.path().join("roster.csv")));
        assert!(
            added.stdout.starts_with("name,id,team,token\n"),
            "{}",
            added.stderr
        );
        let rows = csv::Reader::from_reader(added.stdout.as_bytes()).into_records();
        rows.map(Result::unwrap).collect::<Vec<_>>()
    };
    let rows =
        add("Ann;ann@example.edu;Owls\r\nBo;bo@example.edu;owls\r\n=Cy();cy@example.edu;\r\n");
    let teams = || {
        Vec::from_iter(rows.iter().map(|row| {
            server.client(&row[3]).get("/api/v1/whoami").json()["team"]
                .as_str()
                .unwrap_or("none")
                .to_owned()
        }))
    };
    assert_eq!(teams(), ["Owls", "Owls", "cy@example.edu"]);
    assert!(!rows[2][0].starts_with('='), "a spreadsheet would run it");
    for file in fs::read_dir(server.data())
        .unwrap()
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().contains("sqlite"))
    {
        assert!(
            !String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(&rows[0][3][3..])
        );
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    }

    add("Cy;cy@example.edu;Owls\r\n");
    assert_eq!(teams(), ["Owls"; 3]);
    let second = server.client(&server.token("bo@example.edu", &[]));
    assert_eq!(second.get("/api/v1/whoami").json()["team"], "Owls");
    let revoke = |name| run(&mut server.command(&["token", "revoke", name]));
    assert!(revoke("BO@example.edu").stderr.contains("2 tokens"));
    assert_eq!(teams(), ["Owls", "none", "Owls"]);
    let listed = run(&mut server.command(&["token", "list"])).stdout;
    assert_eq!(
        listed,
        "id,team,role\nann@example.edu,Owls,student\ncy@example.edu,Owls,student\n"
    );
    server.token("Owls", &[]);
    let mistyped = revoke("Owsl");
    assert!(mistyped.status == 2 && mistyped.stderr.contains("Did you mean `Owls`?"));
    assert_eq!(
        (revoke("Owls").status, teams()),
        (0, vec!["none".to_owned(); 3])
    );
}

#[test]
fn a_name_that_cannot_be_shown_and_a_mistyped_folder_are_refused() {
    let home = folder::<&str>(&[]);
    let token = |words: &[&str]| {
        run(warpgrade(["token"])
            .args(words)
            .arg("--data")
            .arg(home.path().join("data")))
    };
    let missing = token(&["revoke", "ann"]);
    assert!(missing.status == 2 && missing.stderr.contains("holds no server's data"));
    for name in ["", "  ", "a\nb", "\x1b[2J", &"x".repeat(101)] {
        let refused = token(&["add", name]);
        assert_eq!(
            (refused.status, refused.stdout.as_str()),
            (2, ""),
            "{name:?}"
        );
    }
}
