//! The timeline of one block, in the report and on the pages.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::chromium::{Chromium, screenshots};
use crate::support::server::Server;
use crate::support::{grade, lab, root, run, warpgrade};

fn copies() -> PathBuf {
    root().join("grader/tests/data/timeline")
}

fn rubric() -> String {
    format!("--rubric={}", copies().join("rubric.toml").display())
}

/// Gives each part's timeline, and the page.
fn check(out: &Path, arguments: &[&str], token: &str) -> (Vec<Value>, String) {
    let mut command = warpgrade(["check", &rubric(), "--out"]);
    let command = command.arg(out).arg(copies()).args(arguments);
    let finished = run(command.env("WARPGRADE_TOKEN", token));
    assert_eq!(finished.status, 1, "{}{}", finished.stdout, finished.stderr);
    let read = |name| fs::read_to_string(out.join(name)).unwrap();
    let report: Value = serde_json::from_str(&read("report.json")).unwrap();
    let parts = report["parts"].as_array().unwrap().iter();
    let timelines = parts.map(|part| part["facts"]["timeline"].clone());
    (timelines.collect(), read("feedback.html"))
}

fn each(list: &Value, key: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[key].clone()).collect()
}

#[test]
fn a_serial_loop_a_ring_and_a_deadlock_are_told_apart() {
    let out = TempDir::new().unwrap();
    let (timelines, page) = check(out.path(), &["--backend=sim"], "");
    let [serial, ring, deadlock, many] = &timelines[..] else {
        panic!("{timelines:?}");
    };
    assert_eq!(serial["flight"]["most_at_once"], 1);
    assert_eq!(
        each(&serial["warps"][0]["tracks"], "doing"),
        json!([
            "waits-for-load",
            "waits-for-store",
            "issues-load",
            "issues-store"
        ])
    );
    // The first of its six loads may land before the last is issued.
    assert!(matches!(
        ring["flight"]["most_at_once"].as_u64(),
        Some(5 | 6)
    ));
    assert_eq!(each(&ring["buffers"], "name")[3], "tile[3]");
    assert_eq!(each(&many["warps"], "warp"), json!([0, 1]));
    assert_eq!(many["warps"][1]["alike"].as_array().unwrap().len(), 14);

    let stuck = &deadlock["stuck"];
    assert_eq!(each(stuck, "name"), json!(["empty[0]", "full[0]"]));
    assert_eq!(stuck[0]["arrivals"], json!({ "came": 1, "needed": 32 }));
    assert_eq!(each(&each(stuck, "supplier"), "warps"), json!([[1], [0]]));
    for says in [
        "One copy at a time.",
        "Copies overlap.",
        "Warp 0 waits for 31 more arrivals than came from warp 1; warp 1 waits for warp 0.",
        "modelled, not measured",
    ] {
        assert!(page.contains(says), "{says}");
    }
    assert!(!page.contains("<b>free"));
}

#[test]
fn a_lone_copy_is_not_drawn_so_the_swizzle_puzzle_has_no_timeline() {
    let graded = grade(&lab("solution"), &["--backend=sim", "--part=swizzle"]);
    assert!(graded.status == 0 && !graded.json.contains("\"timeline\""));
}

/// Asserts that the three timelines are drawn in full, on a phone and at a desk.
fn look(browser: &mut Chromium, name: &str) {
    let drawn = "[...document.querySelectorAll('.timeline')].map(figure => {
        const plot = figure.querySelector('.plot').getBoundingClientRect();
        const fill = bar => getComputedStyle(figure.querySelector(bar + ':not(.issue) rect')).fill;
        const names = figure.querySelector('.names');
        return [plot.width > 150, fill('g.load') !== fill('g.store'), names.getBBox().x >= 0,
            figure.querySelectorAll('.arrows .head').length];
    })";
    for (width, scheme) in [(390, "dark"), (390, "light"), (1400, "light")] {
        browser.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        browser.resize(width, 500);
        assert!(!browser.overflows(), "{name} at {width}");
        let expected = [0, 0, 2].map(|arrows| json!([true, true, true, arrows]));
        assert_eq!(browser.value(drawn), json!(expected), "{name} at {width}");
        if let Some(folder) = screenshots() {
            let height = browser.value("document.documentElement.scrollHeight");
            browser.resize(width, height.as_u64().unwrap());
            let file = format!("timeline-{name}-{width}-{scheme}.png");
            fs::write(folder.join(file), browser.screenshot()).unwrap();
        }
    }
    let hover = browser.value("document.querySelector('g.stuck title').textContent");
    assert!(
        hover.as_str().unwrap().ends_with("// <b>free</b>?"),
        "{hover}"
    );
    assert_eq!(browser.complaints, [""; 0]);
}

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_both_pages_draw_the_timelines_that_the_rubric_does_not_hide() {
    let (server, out) = (
        Server::start(&["--backend=sim", &rubric()]),
        TempDir::new().unwrap(),
    );
    let token = server.token("Ada", &[]);
    let remote = format!("--remote={}", server.url);
    let (timelines, _) = check(out.path(), &[&remote], &token);
    assert_eq!(timelines.len(), 4);
    assert!(timelines[3].is_null());

    let browser = &mut Chromium::start();
    let page = format!("file://{}/feedback.html", out.path().display());
    browser.open(&page, "The block hangs.");
    look(browser, "feedback");

    browser.open(&server.url, "Your token");
    browser.tab_to("#token");
    browser.type_text(&token);
    browser.enter();
    browser.wait_for_text("Parts to grade");
    browser.open(&format!("{}/history", server.url), "History");
    browser.click("a[href^='/jobs/']");
    browser.wait_for_text("The block hangs.");
    look(browser, "server");
}
