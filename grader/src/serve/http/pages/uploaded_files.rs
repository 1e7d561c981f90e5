//! Laying a browser's files out in an upload's folder. Their names are not to be trusted.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use tokio::fs::{self, File};

use crate::model::submission::is_source;
use crate::serve::Refusal;
use crate::strings::clipped;
use crate::unpack::MAX_DEPTH;
use crate::unpack::archive::is_archive;
use crate::unpack::tree::is_clutter;

const MAX_FILES: usize = 1000;

/// No file system has a longer limit for one name in a path, and no course needs a longer path.
const MAX_PATH_BYTES: usize = 255;

pub struct Files {
    folder: PathBuf,
    /// Those that were kept, from the folder.
    paths: Vec<String>,
}

impl Files {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            paths: Vec::new(),
        }
    }

    /// A new file for what the browser calls `path`; none if grading would not read it.
    pub async fn create(&mut self, path: &str) -> Result<Option<File>, Refusal> {
        let refused = |why: &str| {
            Refusal::bad_request(format!(
                "The upload was refused: the path {} {why}.",
                clipped(path, 160)
            ))
        };
        let names: Vec<_> = path.split(['/', '\\']).collect();
        if path.starts_with(['/', '\\']) || names.contains(&"..") {
            return Err(refused(
                "leads outside it. Choose the files again, or send a zip of them",
            ));
        }
        let is_read = names
            .last()
            .is_some_and(|name| is_source(name) || is_archive(name));
        // The folder that was chosen is one level more.
        if !is_read || names.len() > MAX_DEPTH + 1 || names.iter().any(|name| is_clutter(name)) {
            return Ok(None);
        }
        if path.len() > MAX_PATH_BYTES || path.contains(char::is_control) || names.contains(&"") {
            return Err(refused(
                "is too long, or has an odd character. Rename the file or its folder",
            ));
        }
        if self.paths.len() == MAX_FILES {
            return Err(Refusal::too_large(format!(
                "The upload was refused: it holds more than {MAX_FILES} source files. Send only this assignment's source files."
            )));
        }
        let inside = names.join("/");
        let place = self.folder.join(&inside);
        self.paths.push(inside);
        let create = async {
            fs::create_dir_all(place.parent().unwrap_or(&self.folder)).await?;
            File::create_new(&place).await
        };
        create.await.map(Some).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists | ErrorKind::NotADirectory => {
                refused("is in it twice. Choose each file once")
            }
            _ => Refusal::fault(error),
        })
    }

    /// What `warpgrade check` would be given for these files, so that the feedback's paths are the
    /// same: a lone archive, a lone folder, or all of them. With it goes the name of a lone source file.
    pub fn submission(self) -> Result<(PathBuf, Option<String>), Refusal> {
        let Some(first) = self.paths.first() else {
            return Err(Refusal::bad_request(
                "No source file was chosen. Go back, and choose your .cu files, their folder, or a zip of them.",
            ));
        };
        let holds_all = |top| {
            self.paths
                .iter()
                .all(|path| Path::new(path).starts_with(top))
        };
        Ok(match (first.split_once('/'), self.paths.len()) {
            (Some((top, _)), _) if holds_all(top) => (self.folder.join(top), None),
            (None, 1) if is_archive(first) => (self.folder.join(first), None),
            (None, 1) => (self.folder, Some(first.clone())),
            _ => (self.folder, None),
        })
    }
}
