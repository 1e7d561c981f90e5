//! Reading and writing the files under `state/`. One that does not parse is never taken as absent.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use warpgrade_reference::text::counted;

use super::folder::Folder;
use crate::class::error::{BatchError, StaffFileError};
use crate::grading::stored::{Outcome, OutcomeError};
use crate::os::cache;
use crate::os::files::{self, FileError};

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), BatchError> {
    let bytes = serde_json::to_vec(value).map_err(BatchError::rendering("a stored file"))?;
    Ok(files::write_atomically(path, bytes)?)
}

pub fn write_outcome(path: &Path, outcome: &Outcome) -> Result<(), BatchError> {
    let bytes = outcome
        .to_bytes()
        .map_err(BatchError::rendering("a stored result"))?;
    Ok(files::write_atomically(path, bytes)?)
}

/// A file's bytes, if there is such a file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>, FileError> {
    let absent = [ErrorKind::NotFound, ErrorKind::NotADirectory];
    match files::read(path) {
        Err(error) if absent.contains(&error.cause().kind()) => Ok(None),
        bytes => bytes.map(Some),
    }
}

/// Collects the files that do not parse, because a crash of the machine can cut many short at
/// once. Nothing may rely on a file's absence until [`Reader::finish`] has passed.
#[derive(Default)]
pub struct Reader {
    damaged: Vec<(PathBuf, serde_json::Error)>,
}

impl Reader {
    pub fn outcome(&mut self, path: &Path) -> Result<Option<Outcome>, BatchError> {
        match read(path)?
            .map(|bytes| Outcome::from_bytes(&bytes))
            .transpose()
        {
            Ok(outcome) => Ok(outcome),
            Err(OutcomeError::OtherFormat(_)) => Err(BatchError::Format(path.into())),
            Err(OutcomeError::Damaged(error)) => Ok(self.note(path, error)),
        }
    }

    pub fn json<T: DeserializeOwned>(&mut self, path: &Path) -> Result<Option<T>, BatchError> {
        let parsed = read(path)?.map(|bytes| serde_json::from_slice(&bytes));
        Ok(parsed
            .transpose()
            .unwrap_or_else(|error| self.note(path, error)))
    }

    fn note<T>(&mut self, path: &Path, error: serde_json::Error) -> Option<T> {
        self.damaged.push((path.into(), error));
        None
    }

    /// Moves the damaged files aside, and stops the batch with their names. It is for staff to
    /// choose between a backup and grading again, which this machine may not do as well.
    pub fn finish(self, folder: &Folder) -> Result<(), BatchError> {
        if self.damaged.is_empty() {
            return Ok(());
        }
        let aside = folder.state("damaged");
        files::create_folder(&aside)?;
        let mut message = format!(
            "found {}.",
            counted(self.damaged.len() as u64, "damaged file")
        );
        for (path, error) in &self.damaged {
            // The hash keeps it from replacing a file that was damaged earlier under the same name.
            let mut name = path.file_name().unwrap_or_default().to_owned();
            name.push(format!(".{:.8}", cache::digest([files::read(path)?])));
            fs::rename(path, aside.join(name)).map_err(FileError::on("move aside", path))?;
            message += &format!("\n  {}: {error}", path.display());
        }
        message += &format!(
            "\nWhat is left of each is now in {}. Put back a good copy if you have one, and run the \
             same command again: it grades whatever still has no result.",
            aside.display()
        );
        Err(StaffFileError::new(&folder.root, None, message).into())
    }
}
