//! What teams wrote stays text, and the class's page works in a browser.

use std::process::Command;

use super::class::{Desk, copy};

const TRAP: &str = "<img src=x onerror=\"document.title='taken'\">";
const FORMULA: &str = "=HYPERLINK(\"x\",1)";

fn hostile_class() -> Desk {
    let desk = Desk::new();
    let printing = copy(64).replace(
        "{ copy<<<",
        &format!("{{ puts({:?}); copy<<<", format!("</pre>{TRAP}]]>")),
    );
    for team in [TRAP, FORMULA] {
        desk.put(
            &format!("class/{team}/copy.cu"),
            format!("#include <cstdio>\n{printing}"),
        );
    }
    desk.put("class/Team #9 \x1b[2J?/notes.txt", "");
    desk.put("class/Team 10/again.cu/notes.txt", "");
    desk.put("class/refused.zip", "");
    let run = desk.batch("class").expect(1, &[]);
    assert!(!run.said.contains('\x1b'));
    desk
}

#[test]
fn names_and_output_stay_text_and_no_team_sees_another() {
    let desk = hostile_class();
    assert_eq!(
        desk.cells("team score")[..2],
        [format!("'{FORMULA}|10"), format!("{TRAP}|10")]
    );
    let index = desk.text("out/index.html");
    assert!(index.contains("Identical code in copy") && !index.contains("<img"));
    let xml = desk.text("out/junit.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let suites: Vec<_> = document
        .root_element()
        .children()
        .filter_map(|suite| suite.attribute("name"))
        .collect();
    assert_eq!(
        (suites.len(), suites[2]),
        (10, format!("{TRAP}/copy").as_str())
    );

    let folders = std::fs::read_dir(desk.path("out/teams")).unwrap();
    let pages: Vec<_> = folders
        .map(|folder| {
            std::fs::read_to_string(folder.unwrap().path().join("feedback.html")).unwrap()
        })
        .collect();
    let naming = |text| pages.iter().filter(|page| page.contains(text)).count();
    assert_eq!(
        [
            "<html",
            "<img",
            "<script",
            "onerror",
            "HYPERLINK",
            "Team 10"
        ]
        .map(naming),
        [5, 0, 0, 2, 1, 1]
    );
}

#[test]
fn code_that_most_of_the_class_shares_is_said_once() {
    let desk = Desk::new();
    (0..9).for_each(|team| desk.put(&format!("class/{team}/copy.cu"), copy(64)));
    desk.batch("class --part copy")
        .expect(0, &["1 part to grade"]);
    let index = desk.text("out/index.html");
    assert!(
        index.contains("identical code in copy (9 teams)") && !index.contains("Identical code")
    );
}

/// Sorts and filters as a person would, and leaves what it saw at the end of the page.
const VISIT: &str = r##"<script>
const shown = column => [...document.querySelectorAll("#grades tbody tr")].filter(row => row.offsetHeight).map(row => row.cells[column].textContent);
const click = column => document.querySelectorAll("#grades thead button")[column].click();
const seen = { title: document.title, images: document.images.length, links: [...document.links].map(link => decodeURIComponent(link.pathname)) };
click(4); seen.up = shown(4);
click(4); seen.down = shown(4);
const box = document.getElementById("find");
box.value = "team"; box.dispatchEvent(new Event("input"));
click(0); seen.found = shown(0);
seen.bars = [...document.querySelectorAll("svg rect")].map(bar => bar.getBoundingClientRect().height > 0);
document.body.append("SEEN" + [...new TextEncoder().encode(JSON.stringify(seen))] + "SEEN");
</script>"##;

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_the_table_sorts_and_every_link_leads_somewhere() {
    let desk = hostile_class();
    desk.put("out/visit.html", desk.text("out/index.html") + VISIT);
    let mut chromium = Command::new("chromium");
    chromium.args("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom".split(' '));
    chromium.args(
        rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox"),
    );
    chromium
        .arg(format!(
            "--user-data-dir={}",
            desk.path("profile").display()
        ))
        .arg(desk.path("out/visit.html"));
    let page = String::from_utf8(
        chromium
            .output()
            .unwrap_or_else(|error| panic!("cannot run chromium: {error}"))
            .stdout,
    )
    .unwrap();
    let bytes: Vec<u8> = page
        .rsplit("SEEN")
        .nth(1)
        .unwrap()
        .split(',')
        .map(|byte| byte.parse().unwrap())
        .collect();
    let mut seen: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
    let links = seen["links"].take();
    assert!(
        links
            .as_array()
            .unwrap()
            .iter()
            .all(|path| std::path::Path::new(path.as_str().unwrap()).is_file()),
        "{links}"
    );
    let expected = serde_json::json!({
        "title": "Tiny copies: the class",
        "images": 0,
        "links": null,
        "up": ["0", "0", "10", "10", ""],
        "down": ["10", "10", "0", "0", ""],
        "found": ["Team #9 ?", "Team 10"],
        "bars": [true, true],
    });
    assert_eq!(seen, expected);
}
