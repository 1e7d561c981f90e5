//! Choosing an assignment by name, where there is nothing but the binary.

use std::fs;
use std::process::Command;

use super::assert_run;
use crate::support::assignment::{Assignment, folders};
use crate::support::server::{Server, zip};
use crate::support::{binary, folder, root, run};

fn all() -> Vec<Assignment> {
    let names = folders(&root().join("fixtures"));
    names.iter().map(|name| Assignment::named(name)).collect()
}

#[test]
fn every_example_is_listed_and_can_be_copied_out_whole() {
    let work = folder::<&str>(&[]);
    let listed = assert_run(work.path(), "rubric list", 0, &["(the default)"]);
    let names = Vec::from_iter(listed.lines().filter_map(|line| line.split(' ').next()));
    assert_eq!(names, Vec::from_iter(all().into_iter().map(|it| it.name)));
    for name in names {
        let shown = assert_run(work.path(), &format!("rubric show {name}"), 0, &[]);
        assert_eq!(
            shown,
            fs::read_to_string(Assignment::named(name).rubric()).unwrap()
        );
        assert_run(
            work.path(),
            &format!("rubric show {name} --out copy-{name}"),
            0,
            &[],
        );
        // The parts are looked at only once every file that the rubric names has been read.
        let command = format!("rubric check copy-{name} --part absent");
        assert_run(work.path(), &command, 2, &["has no part `absent`"]);
    }
}

#[test]
fn a_copy_can_be_checked_before_it_has_a_solution() {
    let work = folder::<&str>(&[]);
    assert_run(work.path(), "rubric show scan --out my", 0, &[]);
    let says = ["Put yours in solution/", "starter earns 0"];
    assert_run(work.path(), "rubric check my --backend sim", 0, &says);
}

#[test]
fn no_solution_is_in_the_binary() {
    let mut telling = Vec::new();
    let texts = |folder| {
        Vec::from_iter(
            fs::read_dir(folder)
                .unwrap()
                .map(|it| fs::read_to_string(it.unwrap().path()).unwrap()),
        )
    };
    let starters: String = (all().iter().flat_map(|it| texts(it.path("starter")))).collect();
    for text in all().iter().flat_map(|it| texts(it.path("solution"))) {
        let own = text
            .lines()
            .map(str::trim)
            .filter(|line| !starters.contains(line));
        telling.extend(own.max_by_key(|line| line.len()).map(String::from));
    }
    let search = |lines: String| {
        let work = folder(&[("lines", lines)]);
        let mut grep = Command::new("grep");
        run(grep
            .env("LC_ALL", "C")
            .arg("-qFf")
            .arg(work.path().join("lines"))
            .arg(binary()))
        .status
    };
    assert!(telling.len() >= all().len());
    assert_eq!(search(telling.join("\n")), 1);
    assert_eq!(
        search(
            starters
                .lines()
                .max_by_key(|line| line.len())
                .unwrap()
                .into()
        ),
        0
    );
}

#[test]
fn a_student_starts_and_grades_an_assignment_with_its_reference_and_header() {
    // What lies in the working folder under the rubric's own paths is not the assignment's.
    let work = folder(&[("reference.cpp", "#error"), ("starter/scenes.h", "#error")]);
    assert_run(
        work.path(),
        "init wave --rubric wave",
        0,
        &["wave/scenes.h", "check wave --rubric wave"],
    );
    fs::remove_file(work.path().join("wave/scenes.h")).unwrap();
    let solution = Assignment::named("wave").path("solution/wave.cu");
    fs::copy(solution, work.path().join("wave/wave.cu")).unwrap();
    assert_run(
        work.path(),
        "check wave --rubric wave --backend sim",
        0,
        &["100 / 100"],
    );
}

#[test]
fn a_file_or_a_folders_rubric_wins_and_an_unknown_name_gets_the_list() {
    let own = fs::read_to_string(Assignment::named("histogram").rubric()).unwrap();
    let work = folder(&[("scan", &own), ("rle/rubric.toml", &own)]);
    for name in ["scan", "rle"] {
        assert_run(
            work.path(),
            &format!("rubric show {name}"),
            0,
            &["Cluster histogram"],
        );
    }
    assert_run(
        work.path(),
        "init team --rubric scan",
        2,
        &["names a rubric's file"],
    );
    for command in [
        "check .",
        "doctor",
        "batch . --out out",
        "serve --data data",
        "init",
        "rubric check",
    ] {
        let says = ["scna", "circles, fractal"];
        assert_run(work.path(), &format!("{command} --rubric scna"), 2, &says);
    }
    assert_run(work.path(), "check . --rubric ./wave", 2, &["No such file"]);
}

#[test]
fn a_batch_and_a_server_grade_by_name() {
    let solution = fs::read_to_string(Assignment::named("rle").path("solution/rle.cu")).unwrap();
    let work = folder(&[("class/owls/rle.cu", &solution)]);
    let command = "batch class --rubric rle --part decompress --backend sim --out out";
    assert_run(work.path(), command, 0, &[]);
    let report = fs::read_to_string(work.path().join("out/teams/owls/report.json")).unwrap();
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["score"].as_f64(), Some(50.0));

    let server = Server::start(&["--backend", "sim", "--rubric", "lab9", "--rubric", "rle"]);
    let team = server.team("owls");
    let id = (team.submit(
        "?assignment=rle&part=decompress",
        &zip(&[("rle.cu", solution)]),
    ))
    .id();
    team.wait(&id);
    assert_eq!(team.report(&id)["score"].as_f64(), Some(50.0));
}
