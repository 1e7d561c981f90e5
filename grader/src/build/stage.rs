//! The scratch folder of one submission: a clean copy of its sources, and a folder for each part.

use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use crate::evidence::Setback;
use crate::files::{self, FileError};
use crate::intake::{self, Match, Submission};
use crate::report::{Finding, Place};
use crate::rubric::{Part, Rubric};

/// The name of the folder that holds the copy.
pub(super) const SOURCES: &str = "submission";

/// A toolkit header that harnesses include and the compiler's wheels lack, and what stands in for it.
const CUBLAS: (&str, &str) = ("cublas_v2.h", include_str!("../../assets/cublas_v2.h"));

/// A submission, laid out for the compiler. The folder goes when this does.
#[derive(Debug)]
pub struct Stage {
    folder: TempDir,
    sources: PathBuf,
    submission: Submission,
}

impl Stage {
    /// Copies `submission` into a new scratch folder.
    pub fn new(submission: Submission) -> Result<Self, FileError> {
        let folder = files::scratch_folder(&std::env::temp_dir())?;
        let sources = folder.path().join(SOURCES);
        for (path, text) in submission.files() {
            files::write_atomically(&sources.join(path), text)?;
        }
        Ok(Self {
            folder,
            sources,
            submission,
        })
    }

    /// The submission.
    pub fn submission(&self) -> &Submission {
        &self.submission
    }

    /// The scratch folder.
    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn sources(&self) -> &Path {
        &self.sources
    }

    /// Makes the folder that `part` is built in. It is on the include path, and holds each header
    /// that does not lie beside `file`.
    pub(super) fn part_folder(
        &self,
        part: &Part,
        file: &str,
        rubric: &Rubric,
        asked: &[String],
        findings: &mut Vec<Finding>,
    ) -> Result<PathBuf, Setback> {
        let folder = self.root().join(format!("part-{}", part.id));
        files::create_folder(&folder)?;
        files::write_atomically(&folder.join(CUBLAS.0), CUBLAS.1)?;
        let course = rubric
            .headers
            .iter()
            .map(|header| (header.name.as_str(), header.fallback.as_deref()));
        let is_extra = |name: &&String| {
            intake::is_source(name)
                && !name.contains('/')
                && rubric.headers.iter().all(|header| header.name != **name)
        };
        for (name, fallback) in course.chain(
            asked
                .iter()
                .filter(is_extra)
                .map(|name| (name.as_str(), None)),
        ) {
            if self.submission.text(&beside(file, name)).is_some() {
                continue;
            }
            let text = match (self.submission.find(name), fallback) {
                (Match::Found { path, note }, _) => {
                    findings.extend(note.map(|note| Finding::new("file-match", note)));
                    format!("#include \"../{SOURCES}/{path}\"\n")
                }
                (Match::Ambiguous(paths), Some(_)) => {
                    return Err(super::request::ambiguous(name, &paths));
                }
                (_, Some(fallback)) => fallback.to_owned(),
                (_, None) => continue,
            };
            files::write_atomically(&folder.join(name), text)?;
        }
        Ok(folder)
    }

    /// The submission's file that a tool running in a part's folder means by `path`.
    pub fn file(&self, path: &str) -> Option<String> {
        let (_, inside) = path
            .split_once(&format!("../{SOURCES}/"))
            .or_else(|| path.split_once(&format!("{}/", self.sources.display())))?;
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
        let root = format!("{}/", self.root().display());
        let sources = format!("../{SOURCES}/");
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

/// The path of `name` in the same folder as `file`.
pub(super) fn beside(file: &str, name: &str) -> String {
    file.rsplit_once('/')
        .map_or(name.to_owned(), |(parent, _)| format!("{parent}/{name}"))
}
