//! Drafting a rubric from a starter and a solution.
//!
//! This reads C++ by its shape and guesses from names, so a draft says what its author must look at.
//! No grade depends on it: `rubric check` tests the result like any other rubric.

mod flow;
mod harness;
mod launchers;
mod part;
mod sizes;
mod skeleton;
mod source;
mod syntax;
mod table;
mod types;

use std::path::Path;

use warpgrade_reference::text::joined;

use self::part::Part;
use self::source::{Function, Source};
use self::table::{Reference, quoted};
use super::rubric;
use crate::model::submission::{Match, Submission, base_name};
use crate::model::tokens;

pub const REFERENCE_FILE: &str = "reference.cpp";

/// The most text that is read. Following names takes time that grows faster than the text does.
const MAX_BYTES: usize = 1 << 20;

/// CUDA's words that a copied definition may have, each with the rest of its `#define`.
const CUDA_WORDS: [(&str, &str); 4] = [
    ("__host__", ""),
    ("__device__", ""),
    ("__forceinline__", " inline"),
    ("__align__", "(bytes) alignas(bytes)"),
];

/// A starter or a solution.
pub struct Folder {
    /// Its path from the rubric's folder.
    pub path: String,
    pub files: Submission,
}

#[derive(Debug, Default)]
pub struct Draft {
    pub rubric: String,
    /// The text of [`REFERENCE_FILE`], if a part needs one.
    pub reference: Option<String>,
    /// What the author must see to.
    pub left: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DraftError {
    #[error(
        "the starter and the solution have no file name in common: one has {0}, and the other {1}. Give each finished file the name that it has in the starter."
    )]
    NoSharedFile(String, String),
    #[error(
        "the solution's files are the same as the starter's. Name the finished ones with --solution."
    )]
    NoChange,
    #[error(
        "{0} has no launcher to grade. The grader never runs `main`: it calls a host function that takes the arrays, or launches a kernel. Declare one with an empty body in the starter, and finish it in the solution."
    )]
    NoLauncher(String),
    #[error(
        "the starter and the solution have over 1 MiB of source. Name folders with only the assignment's files."
    )]
    TooLarge,
}

/// One file that differs between the two.
struct Pair<'t> {
    name: &'t str,
    solution: &'t str,
    starter: &'t str,
}

/// The draft so far.
#[derive(Default)]
struct Sheet {
    ids: Vec<String>,
    parts: String,
    copied: Vec<String>,
    functions: Vec<String>,
    left: Vec<String>,
}

pub fn draft(name: &str, starter: &Folder, solution: &Folder) -> Result<Draft, DraftError> {
    let all = || starter.files.files().chain(solution.files.files());
    if all().map(|(_, text)| text.len()).sum::<usize>() > MAX_BYTES {
        return Err(DraftError::TooLarge);
    }
    let pairs = pairs(&starter.files, &solution.files)?;
    let is_graded = |path: &str| pairs.iter().any(|pair| pair.name == base_name(path));
    let around = |folder: &'_ Folder| {
        let only_given =
            (starter.files.files()).filter(|(path, _)| text_of(&folder.files, path).is_none());
        let files = folder.files.files().chain(only_given);
        let files = files.filter(|(path, _)| !is_graded(path) || !path.ends_with(".cu"));
        files.map(|(_, text)| text.to_owned()).collect::<Vec<_>>()
    };
    let (around_solution, around_starter) = (around(solution), around(starter));
    let mut sheet = Sheet::default();
    for pair in &pairs {
        let with = |own, around: &'_ [String]| {
            [own]
                .into_iter()
                .map(String::from)
                .chain(around.iter().cloned())
                .collect::<Vec<_>>()
        };
        let texts = [
            with(pair.solution, &around_solution),
            with(pair.starter, &around_starter),
        ];
        let tokens = texts
            .each_ref()
            .map(|texts| tokens::read(texts.iter().map(String::as_str)));
        let [finished, given] =
            [0, 1].map(|at| Source::read(&tokens[at], texts[at][0].lines().count()));
        let lines: Vec<_> = texts[0].iter().flat_map(|text| text.lines()).collect();
        let found = launchers::find(&finished, &given);
        if found.is_empty() {
            let name = pair.name;
            sheet.left.push(format!(
                "{name} differs, but no launcher was found in it. Add a part if it has one."
            ));
        }
        for launcher in &found {
            let is_alone = pairs.len() == 1 && found.len() == 1;
            sheet.add(
                &Part::guess(&finished, launcher),
                pair.name,
                &lines,
                is_alone,
            );
        }
    }
    if sheet.ids.is_empty() {
        return Err(DraftError::NoLauncher(joined(
            pairs.iter().map(|it| it.name),
            " or ",
        )));
    }
    let mut top = format!(
        "format = 1\nname = {}\nsolution = {}\nstarter = {}\n",
        quoted(name),
        quoted(&solution.path),
        quoted(&starter.path)
    );
    let is_included = |path: &str| {
        let named = format!("{}\"", base_name(path));
        !is_graded(path) && !path.ends_with(".cu") && all().any(|(_, text)| text.contains(&named))
    };
    let headers = starter
        .files
        .files()
        .filter(|(path, _)| is_included(path))
        .map(|(path, _)| {
            let folder = match starter.files.single_file() {
                Some(_) => Path::new(&starter.path).parent().unwrap_or(Path::new("")),
                None => Path::new(&starter.path),
            };
            let (name, path) = (
                quoted(base_name(path)),
                quoted(&folder.join(path).to_string_lossy()),
            );
            format!("{{ name = {name}, path = {path} }}")
        });
    match joined(headers, ", ") {
        none if none.is_empty() => {}
        headers => top += &format!("build.header = [{headers}]\n"),
    }
    Ok(sheet.finish(&top))
}

fn text_of<'s>(files: &'s Submission, path: &str) -> Option<&'s str> {
    match files.find(base_name(path)) {
        Match::Found { path, .. } => files.text(&path),
        _ => None,
    }
}

fn pairs<'t>(
    starter: &'t Submission,
    solution: &'t Submission,
) -> Result<Vec<Pair<'t>>, DraftError> {
    let shared = starter.files().filter_map(|(path, given)| {
        Some(Pair {
            name: base_name(path),
            solution: text_of(solution, path)?,
            starter: given,
        })
    });
    let mut pairs: Vec<_> = shared.collect();
    if pairs.is_empty() {
        let names = |files: &Submission| match files.files().next() {
            Some(_) => crate::strings::some_of(files.files().map(|(path, _)| path)),
            None => "no source file".into(),
        };
        return Err(DraftError::NoSharedFile(names(starter), names(solution)));
    }
    pairs.retain(|pair| {
        !pair
            .solution
            .split_whitespace()
            .eq(pair.starter.split_whitespace())
    });
    if pairs.is_empty() {
        return Err(DraftError::NoChange);
    }
    Ok(pairs)
}

impl Sheet {
    fn new_id(&mut self, launcher: &Function<'_>) -> String {
        let mut words = syntax::pieces_of(launcher.name);
        words.retain(|word| {
            word.is_ascii() && !syntax::sounds_like(word, "launch run cuda gpu kernel")
        });
        let scope = launcher.path.rsplit("::").nth(1);
        words.splice(..0, scope.filter(|it| it.is_ascii()).map(String::from));
        let stem = Some(words.join("-"))
            .filter(|it| !it.is_empty())
            .unwrap_or("part".into());
        let mut ids = [stem.clone()]
            .into_iter()
            .chain((2..).map(|count| format!("{stem}-{count}")));
        let id = ids.find(|id| !self.ids.contains(id)).unwrap_or_default();
        self.ids.push(id.clone());
        id
    }

    fn add(&mut self, part: &Part<'_, '_>, file: &str, lines: &[&str], is_alone: bool) {
        let (id, mut left) = (self.new_id(part.launcher), part.left.clone());
        let keys = |reference: Reference<'_>| table::keys(part, (&id, file), &reference);
        let function = match is_alone {
            true => "reference".into(),
            false => format!("reference_{}", id.replace('-', "_")),
        };
        let skeleton = skeleton::write(part, &function, lines);
        let fits = |kernel: &&str| {
            let text = format!(
                "format = 1\nname = ''\n[[part]]\n{}",
                keys(Reference::Kernel(kernel))
            );
            skeleton.calls.is_none() && rubric::parse(&text, Path::new("")).is_ok()
        };
        let keys = if let Some(kernel) = table::likely_kernels(part).find(fits) {
            left.push(format!(
                "The built-in kernel `{kernel}` is a guess from the launcher's name."
            ));
            keys(Reference::Kernel(kernel))
        } else {
            left.push(match &skeleton.calls {
                Some(name) => format!("{REFERENCE_FILE} calls a copy of `{name}`. Check that it is the right function."),
                None => format!("Finish `{function}` in {REFERENCE_FILE}."),
            });
            for text in skeleton.copied {
                if !self.copied.contains(&text) {
                    self.copied.push(text);
                }
            }
            self.functions.push(skeleton.function);
            keys(Reference::Function(&function))
        };
        let comments: String = left
            .iter()
            .map(|step| format!("# TODO: {step}\n"))
            .collect();
        self.parts += &format!("\n{comments}[[part]]\n{keys}");
        self.left
            .extend(left.iter().map(|step| format!("{id}: {step}")));
    }

    fn finish(mut self, top: &str) -> Draft {
        let last = "Check each buffer's `fill`, any `below` and tolerance, and the points. Add a case of an odd size, if teams must handle one.";
        self.left.push(last.into());
        let mut copied: String = self
            .copied
            .iter()
            .map(|text| format!("{text}\n\n"))
            .collect();
        // The reference is compiled without CUDA.
        let used = CUDA_WORDS.iter().filter(|(word, _)| copied.contains(word));
        let defined: String = used
            .map(|(word, rest)| format!("#define {word}{rest}\n"))
            .collect();
        if !defined.is_empty() {
            copied.insert_str(0, &(defined + "\n"));
        }
        let start = "#include <algorithm>\n#include <math.h>\n#include <vector>\n\n#include \"warpgrade.h\"\n\n";
        Draft {
            rubric: format!("# TODO: {last}\n{top}{}", self.parts),
            reference: (!self.functions.is_empty())
                .then(|| format!("{start}{copied}{}", self.functions.join("\n"))),
            left: self.left,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;
    use crate::strings::tests::seeded;

    const SOLUTION: &str = include_str!("../../../../fixtures/rle/solution/rle.cu");
    const STARTER: &str = include_str!("../../../../fixtures/rle/starter/rle.cu");

    proptest! {
        #![proptest_config(ProptestConfig { cases: 150, ..seeded() })]

        #[test]
        fn a_damaged_solution_gives_toml_or_a_refusal(
            edits in prop::collection::vec((any::<Index>(), 0..4usize, select(&[
                "(", ")", "<", ">", "<<<", ">>>", "[", "]", "{", "}", ",", ";", "*", "&", "=", "::", "\"",
                "é", "n", "template <", "struct Decompressed", "\n#define n (n + n) * n\n", "",
            ][..])), 1..40),
        ) {
            let mut words: Vec<_> = SOLUTION.split_inclusive([' ', '(', ')']).collect();
            for (at, lost, word) in edits {
                let at = at.index(words.len() - lost);
                words.splice(at..at + lost, [word]);
            }
            let [starter, solution] = [STARTER.into(), words.concat()].map(|text| Folder {
                path: "folder".into(),
                files: Submission { files: [("rle.cu".into(), text)].into(), ..Submission::default() },
            });
            if let Ok(draft) = draft("RLE", &starter, &solution) {
                prop_assert!(draft.rubric.parse::<toml::Table>().is_ok(), "{}", draft.rubric);
            }
        }
    }
}
