//! Follows `docs/writing-a-rubric.md`, taking every file, command and output from the page.
//!
//! A block after "Save this as `FILE`" is that file, and one after "Add this to `FILE`" is its next
//! piece. In a `console` block, `$ ` starts a command, and `...` stands for any text.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use tempfile::TempDir;

use crate::support::{binary, folder, root, run};

#[derive(Default)]
struct Block {
    /// The paragraph before it, with its code in backticks.
    lead: String,
    language: String,
    text: String,
}

fn blocks(page: &str) -> Vec<Block> {
    let (mut blocks, mut block) = (Vec::new(), Block::default());
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::Paragraph) => block.lead.clear(),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                assert!(!language.is_empty(), "after: {}", block.lead);
                block.language = language.into_string();
            }
            Event::End(TagEnd::CodeBlock) => blocks.push(std::mem::take(&mut block)),
            Event::Text(text) if block.language.is_empty() => block.lead += &text,
            Event::Text(text) => block.text += &text,
            Event::Code(code) => block.lead += &format!("`{code}`"),
            Event::SoftBreak => block.lead.push(' '),
            _ => {}
        }
    }
    blocks
}

fn write_file(block: &Block, work: &Path) {
    let named = |words| Some(work.join(block.lead.split_once(words)?.1.split_once('`')?.0));
    let (path, before) = match (named("Save this as `"), named("Add this to `")) {
        (Some(path), None) => (path, String::new()),
        (None, Some(path)) => (path.clone(), fs::read_to_string(path).unwrap() + "\n"),
        _ => panic!("no one file is named in: {}", block.lead),
    };
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, before + &block.text).unwrap();
}

/// Whether `printed` is `shown`, however the two are wrapped.
fn matches(shown: &str, printed: &str) -> bool {
    let [shown, printed] =
        [shown, printed].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let Some((start, rest)) = shown.split_once("...") else {
        return shown == printed;
    };
    let (middle, end) = rest.rsplit_once("...").unwrap_or(("", rest));
    let between = printed
        .strip_prefix(start.trim())
        .and_then(|text| text.strip_suffix(end.trim()));
    let skip_past = |text: &str, piece: &str| Some(text.split_once(piece.trim())?.1.to_owned());
    middle
        .split("...")
        .fold(between.map(String::from), |text, piece| {
            skip_past(&text?, piece)
        })
        .is_some()
}

fn run_commands(block: &Block, work: &Path) -> usize {
    let path = format!(
        "{}:{}",
        binary().parent().unwrap().display(),
        env::var("PATH").unwrap()
    );
    let text = format!("\n{}", block.text);
    let steps: Vec<_> = text.split("\n$ ").skip(1).collect();
    for step in &steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let printed = run(Command::new("sh")
            .args(["-c", &format!("exec 2>&1; {command}")])
            .env("PATH", &path)
            .env_remove("GITHUB_ACTIONS")
            .env_remove("CLICOLOR_FORCE")
            .current_dir(work))
        .stdout;
        assert!(matches(shown, &printed), "$ {command}\n{printed}");
    }
    steps.len()
}

/// The folder that a reader is left with.
pub fn follow() -> TempDir {
    let page = fs::read_to_string(root().join("docs/writing-a-rubric.md")).unwrap();
    let (work, mut commands) = (folder::<&str>(&[]), 0);
    for block in blocks(&page) {
        match block.language.as_str() {
            "console" => commands += run_commands(&block, work.path()),
            _ => write_file(&block, work.path()),
        }
    }
    assert!(commands > 0 && commands == page.matches("\n$ ").count());
    work
}

#[test]
fn the_page_does_what_it_says() {
    follow();
}

#[test]
fn dots_stand_for_any_text_and_the_rest_must_match() {
    assert!(matches("a ... c\n... e", "a b  c d e") && matches("a\nb", "a b"));
    for shown in ["a b", "... c", "b ...", "a ... d ... c ...", ""] {
        assert!(!matches(shown, "a b c d e"), "{shown}");
    }
}
