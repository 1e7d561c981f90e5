//! Finding a file's prologue: the system headers that it includes before anything that could change
//! what they mean. Any start of that list is a prologue too, so whatever is in doubt ends it.

const MAX_HEADERS: usize = 64;

/// The prologue of `source`, which goes on into the first header of its own if `read` has its text.
pub(super) fn headers(source: &str, read: impl FnOnce(&str) -> Option<String>) -> Vec<String> {
    let (mut headers, next) = system_headers(lines(source));
    let own = next.and_then(|line| included(line, '"', '"'));
    if let Some((name, text)) = own.and_then(|name| Some((name, read(name)?))) {
        let mut lines = lines(&text).peekable();
        lines.next_if(|line| line.trim_end() == "#pragma once");
        // No system header tests a guard that is named after the file.
        let stem = name
            .split('.')
            .next()
            .unwrap_or(name)
            .replace('-', "_")
            .to_uppercase();
        let is_guard = |word: &&str| stem.len() >= 8 && word.contains(&stem) && !word.contains(' ');
        let guard = |line: &'_ str, directive| {
            Some(line.strip_prefix(directive)?.trim())
                .filter(is_guard)
                .map(String::from)
        };
        if let Some(name) = lines.peek().and_then(|line| guard(line, "#ifndef ")) {
            lines.next();
            lines.next_if(|line| guard(line, "#define ").as_ref() == Some(&name));
        }
        headers.extend(system_headers(lines).0);
    }
    headers
}

/// Whether `source` seems to include a system header that is not in its `prologue`.
pub(super) fn is_followed_by_more(source: &str, prologue: &[String]) -> bool {
    let mut names =
        (source.lines()).filter_map(|line| line.strip_prefix("#include <")?.split_once('>'));
    names.any(|(name, _)| prologue.iter().all(|known| known != name))
}

/// The headers that `lines` begin with, and the line after them.
fn system_headers<'a>(lines: impl Iterator<Item = &'a str>) -> (Vec<String>, Option<&'a str>) {
    let mut headers = Vec::new();
    for line in lines.take(MAX_HEADERS) {
        match included(line, '<', '>') {
            Some(name) => headers.push(name.to_owned()),
            None => return (headers, Some(line)),
        }
    }
    (headers, None)
}

/// A header in a folder does not count: such libraries use `#pragma once`, of which the macros that
/// stand in for a prologue keep no trace.
fn included(line: &str, open: char, close: char) -> Option<&str> {
    let name = line.strip_prefix("#include")?.trim_start_matches(' ');
    let (name, after) = name.strip_prefix(open)?.split_once(close)?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-');
    let after = after.trim();
    (name.chars().all(is_plain) && (after.is_empty() || after.starts_with("//"))).then_some(name)
}

/// The lines that are not comments or blank.
fn lines(mut source: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            source = Some(source.trim_start_matches([' ', '\t', '\n']))
                .filter(|rest| !rest.is_empty())?;
            let is_comment = source.starts_with("/*") || source.starts_with("//");
            let (skipped, rest) = match source.strip_prefix("/*") {
                Some(comment) => comment.split_once("*/")?,
                None => source.split_once('\n').unwrap_or((source, "")),
            };
            // A continued line, or a trigraph for one, moves the end of a comment.
            if skipped.contains(['\\', '\r']) || skipped.contains("??/") {
                return None;
            }
            source = rest;
            if !is_comment {
                return Some(skipped);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strings::tests::{hostile_text, seeded};

    #[test]
    fn a_prologue_ends_at_the_first_thing_that_could_change_a_header() {
        let start = "// TL {}\n/* #include <no>\n*/ #include <a.h> // why\n\n#include<b>\n";
        let found = |rest: &str| headers(&format!("{start}{rest}\n#include <c>"), |_| None);
        assert_eq!(found(""), ["a.h", "b", "c"]);
        for line in [
            "#define NDEBUG",
            "#if 0",
            "#include \"own.h\"",
            "#include <cub/cub.cuh>",
            "#include <d> /* and",
            "// continued \\",
            "// continued ??/",
            "/* open",
            "int x;",
        ] {
            assert_eq!(found(line), ["a.h", "b"], "{line}");
        }
    }

    #[test]
    fn it_goes_on_into_a_header_past_nothing_but_a_guard() {
        for (start, goes_on) in [
            ("// ours", true),
            ("#pragma once", true),
            ("#ifndef OWN_HELPERS_H\n#define OWN_HELPERS_H", true),
            ("#ifndef NDEBUG\n#define NDEBUG", false),
            ("#ifndef OWN_HELPERS_H\n#define NDEBUG", false),
        ] {
            let source = "#include \"own-helpers.h\"\n#include <c>";
            let found = headers(source, |_| Some(format!("{start}\n#include <b>")));
            assert_eq!(found, goes_on.then_some("b").as_slice(), "{start}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_prologue_names_no_path(start in "#include <|#include \"a\"\n|/\\*|//|", rest in hostile_text()) {
            let source = format!("{start}{rest}>\n");
            for header in headers(&source, |_| Some(source.clone())) {
                prop_assert!(!header.contains(['/', '\n', '>']));
            }
        }
    }
}
