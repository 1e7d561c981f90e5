//! What can be wrong with a rubric, and the small checks that many of its values share.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use toml::Spanned;

use super::schema::Text;
use crate::os::files::FileError;
use crate::strings;

/// Why a rubric cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum RubricError {
    /// It cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// A key or a value is wrong.
    #[error("{}:{line}: {message}\n  {line} | {excerpt}", path.display())]
    Invalid {
        /// The rubric.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// That line's text.
        excerpt: String,
        /// What is wrong, and what to write.
        message: String,
    },
    /// `--part` names none of its parts.
    #[error("the rubric has no part `{id}`. {suggestion}")]
    NoSuchPart {
        /// What was asked for.
        id: String,
        /// What may have been meant.
        suggestion: String,
    },
}

/// Something wrong at a position in the rubric's text.
pub struct Mistake {
    pub span: Range<usize>,
    pub message: String,
}

impl Mistake {
    pub fn at<T>(value: &Spanned<T>, message: impl Into<String>) -> Self {
        Self {
            span: value.span(),
            message: message.into(),
        }
    }

    pub fn in_file(self, path: &Path, source: &str) -> RubricError {
        let line = source
            .bytes()
            .take(self.span.start)
            .filter(|&byte| byte == b'\n')
            .count();
        let excerpt = strings::clipped(source.lines().nth(line).unwrap_or_default(), 160);
        let pasted = excerpt
            .chars()
            .find(|c| matches!(c, '“' | '”' | '‘' | '’' | '\u{a0}' | '\u{200b}'));
        let advice = pasted.map(|c| {
            format!(
                " This line has the character {}, as text from a word processor does: retype it.",
                c.escape_unicode()
            )
        });
        let fence = excerpt
            .starts_with("```")
            .then(|| " This line is a Markdown fence: delete it.".to_owned());
        RubricError::Invalid {
            path: path.to_owned(),
            line: line + 1,
            excerpt,
            message: self.message + &advice.or(fence).unwrap_or_default(),
        }
    }
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        // serde quotes the unknown word first, and then each word that it knows.
        let said = error.message().trim();
        let mut quoted = said.split('`').skip(1).step_by(2);
        let message = match (said.split('`').next().unwrap_or_default(), quoted.next()) {
            ("unknown field ", Some(word)) => no_such_key(word, quoted),
            ("unknown variant ", Some(word)) => format!(
                "`{word}` is not a known value. {}",
                strings::suggestion(word, quoted)
            ),
            ("missing field ", Some(word)) => missing_key(word),
            _ => {
                let plain = [
                    ("u64", "a whole number, 0 or more"),
                    ("i64", "a whole number"),
                    ("f64", "a number, without quotes"),
                    ("a sequence", "a list in [ ]"),
                ];
                plain
                    .iter()
                    .fold(format!("{said}."), |said, (rust, words)| {
                        said.replace(&format!("expected {rust}"), &format!("expected {words}"))
                    })
            }
        };
        Self {
            span: error.span().unwrap_or_default(),
            message,
        }
    }
}

pub(super) fn no_such_key<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    format!(
        "there is no key `{key}` here. {}",
        strings::suggestion(key, known)
    )
}

pub(super) fn missing_key(key: &str) -> String {
    format!("the key `{key}` is missing here. docs/rubric.md says what it takes.")
}

/// The number, if it lies in `range`.
pub fn within<T: Copy + PartialOrd + Display>(
    value: &Spanned<T>,
    range: RangeInclusive<T>,
) -> Result<T, Mistake> {
    let number = *value.get_ref();
    if range.contains(&number) {
        return Ok(number);
    }
    Err(Mistake::at(
        value,
        format!(
            "{number} is out of range. Use a value from {} to {}.",
            range.start(),
            range.end()
        ),
    ))
}

/// The same for a key that may be absent.
pub fn optional_within<T: Copy + PartialOrd + Display>(
    value: Option<&Spanned<T>>,
    range: RangeInclusive<T>,
) -> Result<Option<T>, Mistake> {
    value.map(|value| within(value, range)).transpose()
}

/// Ids end up in file names, test names and C++, so they are plain and no two are the same.
pub(super) fn distinct<'a>(
    what: &str,
    ids: impl IntoIterator<Item = &'a Text>,
) -> Result<(), Mistake> {
    let mut seen = HashSet::new();
    for id in ids {
        let word = id.get_ref();
        if word.is_empty()
            || !word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        {
            return Err(Mistake::at(
                id,
                format!("`{word}` cannot name a {what}. Use letters, digits, `-` and `_`."),
            ));
        }
        if !seen.insert(word) {
            return Err(Mistake::at(
                id,
                format!("there is already a {what} `{word}`. Give each its own name."),
            ));
        }
    }
    Ok(())
}

pub(super) fn file_name(name: &Text) -> Result<String, Mistake> {
    let word = name.get_ref();
    if word.contains('/') || !crate::model::submission::is_source(word) {
        return Err(Mistake::at(
            name,
            format!(
                "`{word}` is not the name of a source file. Give a name such as `copy.cu`, with no folder."
            ),
        ));
    }
    Ok(word.clone())
}

/// The index of `name` among `choices`.
pub fn position<'a>(
    what: &str,
    name: &Text,
    choices: impl IntoIterator<Item = &'a str> + Clone,
) -> Result<usize, Mistake> {
    let word = name.get_ref();
    let found = choices
        .clone()
        .into_iter()
        .position(|choice| choice == word);
    found.ok_or_else(|| {
        Mistake::at(
            name,
            format!(
                "there is no {what} `{word}`. {}",
                strings::suggestion(word, choices)
            ),
        )
    })
}

/// Why there is nothing to grade.
#[derive(Debug, thiserror::Error)]
pub enum NoPart {
    #[error(transparent)]
    WithId(#[from] RubricError),
    #[error("{file} is not the file of any part. {suggestion}")]
    OfFile { file: String, suggestion: String },
}
