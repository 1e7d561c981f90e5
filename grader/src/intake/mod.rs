//! A team's files, read into memory: nothing later looks at the folder that they came from.

pub mod directives;
mod folder;
mod matching;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use self::matching::Match;
use crate::files::FileError;
use crate::report::Place;
use crate::{cache, text};

/// The largest source file.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// The most source text in one submission.
pub const MAX_TOTAL_BYTES: u64 = 64 << 20;

/// The most files and folders that are looked at.
pub const MAX_ENTRIES: usize = 50_000;

/// The deepest that folders are searched.
pub const MAX_DEPTH: usize = 12;

const SOURCE_EXTENSIONS: [&str; 14] = [
    "cu", "cuh", "h", "hh", "hpp", "hxx", "c", "cc", "cpp", "inc", "inl", "ipp", "tpp", "def",
];

/// Why a submission cannot be read at all.
#[derive(Debug, thiserror::Error)]
pub enum IntakeError {
    /// Its folder cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// It is past a limit.
    #[error("{} holds more than {limit}. Name the folder of this one assignment.", path.display())]
    TooLarge {
        /// The submission.
        path: PathBuf,
        /// Which limit.
        limit: String,
    },
    /// It is a file of some other kind.
    #[error("{} is neither a folder nor a source file. Name the folder that holds the .cu files.", .0.display())]
    NotSource(PathBuf),
}

/// The source files of one team.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Submission {
    /// The text of each, by its path: relative, with `/` between plain names.
    files: BTreeMap<String, String>,
    /// Source files that were not read, each with the reason.
    passed_over: BTreeMap<String, String>,
    /// The one file that was named, if it was not a folder.
    single: Option<String>,
}

/// Whether a file of this name can be C++ or CUDA source, and can be named in an `#include`.
pub fn is_source(name: &str) -> bool {
    let extension = name
        .rsplit_once('.')
        .map(|(_, extension)| extension.to_ascii_lowercase());
    extension.is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension.as_str()))
        && is_includable(name)
}

fn is_includable(path: &str) -> bool {
    !path.contains(|c: char| c.is_control() || matches!(c, '"' | '\\'))
}

impl Submission {
    /// Reads a folder, or one source file with the headers beside it.
    pub fn read(path: &Path) -> Result<Self, IntakeError> {
        folder::read(path)
    }

    /// Each file's path and text.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files
            .iter()
            .map(|(path, text)| (path.as_str(), text.as_str()))
    }

    /// The text of one file.
    pub fn text(&self, path: &str) -> Option<&str> {
        self.files.get(path).map(String::as_str)
    }

    /// The file that was named in place of a folder.
    pub fn single_file(&self) -> Option<&str> {
        self.single.as_deref()
    }

    /// A hash of every file's path and text.
    pub fn hash(&self) -> String {
        cache::digest(self.files().flat_map(|(path, text)| [path, text]))
    }

    /// A line of one of the files.
    pub fn place(&self, path: &str, line: u32) -> Option<Place> {
        let source = self
            .text(path)?
            .lines()
            .nth((line as usize).checked_sub(1)?)
            .unwrap_or_default();
        Some(Place {
            file: path.to_owned(),
            line,
            source: text::clipped(source.trim(), 160),
        })
    }
}
