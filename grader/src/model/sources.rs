//! A submission as the compiler sees it, and the way back from a tool's paths to the team's own.

use std::path::{Component, Path, PathBuf};

use super::report::Place;
use super::submission::Submission;

/// The name of the folder that holds the copy of a submission.
pub const FOLDER: &str = "submission";

/// A submission, and the scratch folder that it has been copied into.
#[derive(Debug, Default)]
pub struct Sources {
    pub root: PathBuf,
    pub submission: Submission,
}

impl Sources {
    /// The folder of the copy.
    pub fn folder(&self) -> PathBuf {
        self.root.join(FOLDER)
    }

    /// The submission's file that a tool running in a part's folder means by `path`.
    pub fn file(&self, path: &str) -> Option<String> {
        let (_, inside) = path
            .split_once(&format!("../{FOLDER}/"))
            .or_else(|| path.split_once(&format!("{}/", self.folder().display())))?;
        let mut plain = PathBuf::new();
        for component in Path::new(inside).components() {
            match component {
                Component::Normal(name) => plain.push(name),
                Component::ParentDir if !plain.pop() => return None,
                _ => {}
            }
        }
        plain
            .to_str()
            .filter(|path| self.submission.text(path).is_some())
            .map(String::from)
    }

    /// A line of that file.
    pub fn place(&self, path: &str, line: u32) -> Option<Place> {
        self.submission.place(&self.file(path)?, line)
    }

    /// `text` with paths as the team knows them.
    pub fn tidy(&self, text: &str) -> String {
        let root = format!("{}/", self.root.display());
        let sources = format!("../{FOLDER}/");
        let words = text.split_inclusive([' ', '\n', '"', '`']).map(|word| {
            match word.split_once(&sources) {
                Some((before, path))
                    if before.is_empty() || before == "./" || before.starts_with(&root) =>
                {
                    path
                }
                _ => word.strip_prefix(&root).unwrap_or(word),
            }
        });
        words.collect()
    }
}
