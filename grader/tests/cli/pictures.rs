//! Wrong outputs, drawn in the report and on the pages.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::assignment::Assignment;
use crate::support::chromium::{Chromium, screenshots};
use crate::support::server::Server;
use crate::support::situation::Situation;
use crate::support::{run, warpgrade};

const PNG: &str = "src=\"data:image/png";

/// The width of each panel that the browser has been allowed to load, and whether it has a text.
const PANELS: &str =
    "[...document.querySelectorAll('figure.output img')].map(it => it.alt && it.naturalWidth)";

/// Checks a situation into `out`, and gives the pictures of its part.
fn check(situation: &Situation, out: &Path, arguments: &[&str], token: &str) -> Value {
    let team = TempDir::new().unwrap();
    situation.lay_out(team.path());
    let mut command = warpgrade(["check", "--out"]);
    command.arg(out).arg(team.path()).args(arguments);
    command.arg("--rubric").arg(situation.assignment.rubric());
    command.args(situation.expect.keys().flat_map(|part| ["--part", part]));
    let finished = run(command.env("WARPGRADE_TOKEN", token));
    assert_eq!(finished.status, 1, "{}{}", finished.stdout, finished.stderr);
    let report: Value =
        serde_json::from_slice(&fs::read(out.join("report.json")).unwrap()).unwrap();
    report["parts"][0]["facts"]["pictures"].clone()
}

fn look(browser: &mut Chromium, name: &str, widths: &[u64]) {
    let panels: Vec<_> = widths.iter().flat_map(|&width| [width; 3]).collect();
    browser.wait_until("[...document.images].every(it => it.complete)");
    assert_eq!(browser.value(PANELS), json!(panels), "{name}");
    for width in [1000, 360] {
        browser.resize(width, 800);
        assert!(!browser.overflows(), "{name} at {width}");
        if let Some(folder) = screenshots() {
            let height = browser.value("document.documentElement.scrollHeight");
            browser.resize(width, height.as_u64().unwrap());
            let file = format!("{}-{width}.png", name.replace('/', "-"));
            fs::write(folder.join(file), browser.screenshot()).unwrap();
        }
    }
    assert_eq!(browser.complaints, [""; 0]);
}

fn drawn_on(backend: &str) -> Vec<(&'static str, TempDir, Vec<u64>)> {
    let examples = [
        (
            "fractal/wrong-last-row",
            "wrong_columns",
            json!([0, 100]),
            vec![101],
        ),
        (
            "wave/wrong-start-time",
            "name",
            json!("previous"),
            vec![40, 12],
        ),
        (
            "circles/wrong-order",
            "name",
            json!("red, green and blue"),
            vec![32, 75],
        ),
        ("lab9/wrong-transposed", "rows", json!([0, 63]), vec![128]),
    ];
    let draw = |(path, key, value, widths)| {
        let out = TempDir::new().unwrap();
        let pictures = check(
            &Situation::named(path),
            out.path(),
            &["--backend", backend, "--seed=1"],
            "",
        );
        assert_eq!(pictures[0][key], value, "{path}");
        (path, out, widths)
    };
    examples.into_iter().map(draw).collect()
}

#[test]
fn wrong_outputs_are_drawn() {
    for (path, out, widths) in drawn_on("sim") {
        let page = fs::read_to_string(out.path().join("feedback.html")).unwrap();
        assert_eq!(page.matches(PNG).count(), 3 * widths.len(), "{path}");
    }
}

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_both_pages_show_them() {
    let browser = &mut Chromium::start();
    for (path, out, widths) in drawn_on("sim") {
        let page = format!("file://{}/feedback.html", out.path().display());
        browser.open(&page, "Difference");
        look(browser, path, &widths);
    }
    let rubric = format!(
        "--rubric={}",
        Assignment::named("circles").rubric().display()
    );
    let (server, out) = (
        Server::start(&["--backend=sim", &rubric]),
        TempDir::new().unwrap(),
    );
    let (token, remote) = (server.token("Ada", &[]), format!("--remote={}", server.url));
    let situation = Situation::named("circles/wrong-tile-test");
    let pictures = check(&situation, out.path(), &[&remote], &token);
    // The server picks the seed, and some seeds leave the small case right.
    let widths = &[32, 75][2 - pictures.as_array().unwrap().len().max(1)..];
    browser.open(&server.url, "Your token");
    browser.tab_to("#token");
    browser.type_text(&token);
    browser.enter();
    browser.wait_for_text("Sign out");
    browser.open(&format!("{}/history", server.url), "History");
    browser.click("a[href^='/jobs/']");
    browser.wait_for_text("Difference");
    look(browser, "server", widths);
}

#[test]
#[ignore = "needs a Hopper GPU"]
fn a_gpu_draws_them_too() {
    drawn_on("gpu");
}

#[test]
fn a_puzzle_is_not_drawn_for_its_team() {
    let out = TempDir::new().unwrap();
    let mut puzzle = Situation::named("wrong-transposed");
    puzzle.assignment = puzzle.assignment.with_parts_changed(|_, part| {
        let keys = part.as_table_mut().unwrap();
        keys.insert("puzzle".into(), true.into());
    });
    assert!(check(&puzzle, out.path(), &["--backend=sim"], "").is_null());
    let page = fs::read_to_string(out.path().join("feedback.html")).unwrap();
    assert!(page.contains("elements are wrong") && !page.contains(PNG));
}
