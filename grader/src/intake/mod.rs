//! A team's files, read into memory: nothing later looks at the folder that they came from.

mod archive;
pub mod class;
mod dependencies;
pub mod directives;
mod gather;
mod lms;
mod matching;
mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use warpgrade_reference::text::grouped;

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

/// The largest archive inside a submission.
pub const MAX_ARCHIVE_BYTES: u64 = 128 << 20;

/// The most that a submission's archives may unpack to.
pub const MAX_UNPACKED_BYTES: u64 = 512 << 20;

/// The most archives, one inside another, that are opened in a submission.
pub const MAX_NESTED_ARCHIVES: usize = 3;

const SOURCE_EXTENSIONS: [&str; 14] = [
    "cu", "cuh", "h", "hh", "hpp", "hxx", "c", "cc", "cpp", "inc", "inl", "ipp", "tpp", "def",
];

/// Why a submission cannot be read at all.
#[derive(Debug, thiserror::Error)]
pub enum IntakeError {
    /// Its folder cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// It is past a limit, or is a bad archive.
    #[error("{} was refused: {refusal}. Name a folder that holds this one assignment's source files.", path.display())]
    Refused {
        /// The submission.
        path: PathBuf,
        /// Why.
        refusal: Refusal,
    },
    /// It is a file of some other kind.
    #[error("{} is not a folder, a source file, a zip or a tar.gz. Name the folder that holds the .cu files.", .0.display())]
    NotSource(PathBuf),
}

/// Why a folder or an archive is not read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum Refusal {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("it holds more than {} files and folders", grouped(*.0 as u64))]
    TooManyEntries(usize),
    #[error("it holds more than {} MiB of source files", MAX_TOTAL_BYTES >> 20)]
    TooMuchSource,
    #[error("it unpacks to more than {} MiB", grouped(.0 >> 20))]
    UnpacksTooLarge(u64),
    #[error("it lies inside {MAX_NESTED_ARCHIVES} other archives")]
    NestedTooDeep,
    #[error("it holds the path {0}, which leads outside it")]
    Escapes(String),
    #[error("it is damaged ({0})")]
    Damaged(String),
    #[error("it is not a zip, a tar or a tar.gz")]
    UnknownKind,
    #[error("{0}")]
    Unreadable(String),
}

/// The source files of one team.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    /// The text of each, by its path: relative, with `/` between plain names.
    files: BTreeMap<String, String>,
    /// Source files that were not read, each with the reason.
    passed_over: BTreeMap<String, String>,
    /// Archives that were not opened, each with the reason.
    unopened: BTreeMap<String, String>,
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
    /// Reads a folder, an archive, or one source file with the headers beside it.
    pub fn read(path: &Path) -> Result<Self, IntakeError> {
        gather::read(path)
    }

    /// Each file's path and text.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files
            .iter()
            .map(|(path, text)| (path.as_str(), text.as_str()))
    }

    /// The source files and archives that were not read: each path and the reason.
    pub fn unread(&self) -> impl Iterator<Item = (&str, &str)> {
        let unread = self.passed_over.iter().chain(&self.unopened);
        unread.map(|(path, reason)| (path.as_str(), reason.as_str()))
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
