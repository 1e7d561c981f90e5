//! Whether a team's macro can reach into a system header, as `#define N 64` before `<cuda.h>` does.
//! That may break a declaration which pruning would drop, and the part must fail as it does in nvcc.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::Stage;
use super::request::Request;
use super::store::Names;

/// The words of each system header that has been looked into.
#[derive(Debug, Default)]
pub(super) struct HeaderWords(Mutex<HashMap<String, Arc<HashSet<String>>>>);

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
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
    stage: &'a Stage,
    inputs: &Names,
) -> HashSet<&'a str> {
    let flags = request
        .arguments
        .iter()
        .filter_map(|flag| flag.strip_prefix("-D"));
    let mut macros: HashSet<_> = flags.filter_map(|flag| words(flag).next()).collect();
    for file in inputs.iter().filter_map(|path| stage.file(path)) {
        let source = stage.submission().text(&file).unwrap_or_default();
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
    pub fn intruder(&self, request: &Request<'_>, stage: &Stage, inputs: &Names) -> Option<String> {
        let macros = early_macros(request, stage, inputs);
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
        let distinct: HashSet<_> = words(&text).collect();
        let found = Arc::new(distinct.into_iter().map(String::from).collect());
        self.0
            .lock()
            .ok()?
            .insert(header.to_owned(), Arc::clone(&found));
        Some(found)
    }
}
