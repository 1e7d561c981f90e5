//! Whether a team's macro can reach into a system header, as `#define N 64` before `<cuda.h>` does.
//! That may break a declaration which pruning would drop, and the part must fail as it does in nvcc.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Workspace;
use super::request::Request;
use super::store::Names;

/// The words in the code of each system header that has been looked into.
#[derive(Debug, Default)]
pub(super) struct HeaderWords(Mutex<HashMap<String, Arc<HashSet<String>>>>);

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

/// The stretches of `text` between its comments. Headers are full of prose such as "SIZE bytes".
fn outside_comments(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (bytes, mut at) = (text.as_bytes(), 0);
        while let Some(found) = memchr::memchr3(b'/', b'"', b'\'', &bytes[at..]) {
            at += found;
            let end = match bytes[at..] {
                [b'/', b'*', ..] => "*/",
                [b'/', b'/', ..] => "\n",
                [b'/', ..] => {
                    at += 1;
                    continue;
                }
                // A literal may hold `/*`, so the rest of its line counts as code.
                _ => {
                    at += memchr::memchr(b'\n', &bytes[at..]).unwrap_or(bytes.len() - at);
                    continue;
                }
            };
            let code = &text[..at];
            text = text[at + 2..].split_once(end).map_or("", |(_, rest)| rest);
            return Some(code);
        }
        Some(std::mem::take(&mut text)).filter(|rest| !rest.is_empty())
    })
}

/// Each directive of `source`, as its name and the word after it.
fn directives(source: &str) -> impl DoubleEndedIterator<Item = (&str, Option<&str>)> {
    source.lines().filter_map(|line| {
        let mut words = words(line.trim_start().strip_prefix('#')?);
        Some((words.next()?, words.next()))
    })
}

/// The macros of the flags, of the part's own headers, and of its file above the last `#include`.
fn early_macros<'a>(
    request: &'a Request<'_>,
    workspace: &'a Workspace,
    inputs: &Names,
) -> HashSet<&'a str> {
    let flags = request
        .arguments
        .iter()
        .filter_map(|flag| flag.strip_prefix("-D"));
    let mut macros: HashSet<_> = flags.filter_map(|flag| words(flag).next()).collect();
    for file in inputs
        .iter()
        .filter_map(|path| workspace.sources.file(path))
    {
        let source = workspace.submission().text(&file).unwrap_or_default();
        let early = directives(source)
            .rev()
            .skip_while(|(name, _)| file == request.file && *name != "include");
        macros.extend(
            early
                .filter(|(name, _)| *name == "define")
                .filter_map(|(_, word)| word),
        );
    }
    macros
}

impl HeaderWords {
    /// An early macro of the part's that is also a word of a system header among `inputs`.
    pub fn intruder(
        &self,
        request: &Request<'_>,
        workspace: &Workspace,
        inputs: &Names,
    ) -> Option<String> {
        let macros = early_macros(request, workspace, inputs);
        let headers = inputs
            .iter()
            .filter(|path| !macros.is_empty() && Path::new(path).is_absolute());
        headers.filter_map(|path| self.of(path)).find_map(|words| {
            let found = macros.iter().find(|&&name| words.contains(name));
            found.map(|&name| name.to_owned())
        })
    }

    fn of(&self, header: &str) -> Option<Arc<HashSet<String>>> {
        if let Some(known) = self.0.lock().ok()?.get(header) {
            return Some(Arc::clone(known));
        }
        let bytes = fs::read(header).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let distinct: HashSet<_> = outside_comments(&text).flat_map(words).collect();
        let found = Arc::new(distinct.into_iter().map(String::from).collect());
        self.0
            .lock()
            .ok()?
            .insert(header.to_owned(), Arc::clone(&found));
        Some(found)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strings::tests::{hostile_text, seeded};

    #[test]
    fn only_a_comment_hides_a_word() {
        for (text, expected) in [
            ("a/* SIZE\n*/b // SIZE's\nc / d", "a b c d"),
            ("a /*/ SIZE */ b /* SIZE", "a b"),
            ("a(\"/*\");\nb; /* SIZE */ c", "a b c"),
            ("a('\"', \"//\", b)", "a b"),
        ] {
            let found: Vec<_> = outside_comments(text).flat_map(words).collect();
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn code_after_a_comment_is_kept(comment in hostile_text(), rest in hostile_text()) {
            let text = format!("/*{} */kept {rest}", comment.replace('*', ""));
            prop_assert_eq!(outside_comments(&text).flat_map(words).next(), Some("kept"));
        }
    }
}
