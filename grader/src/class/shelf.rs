//! Where the class's source text waits, so that a batch holds only the teams that it is working on.

use std::collections::HashMap;

use crate::model::submission::Submission;
use crate::os::cache;
use crate::os::files::FileError;
use crate::os::spool::{Extent, Spool};

/// The text of every file, by its hash. Files that teams share are kept once.
#[derive(Default)]
pub struct Shelf {
    spool: Spool,
    texts: HashMap<String, Extent>,
}

impl Shelf {
    /// Leaves an *outline* of the submission, in which each file's hash stands for its text. That
    /// is enough to find a file, to choose one, and to tell whether two are the same.
    pub fn put(&mut self, submission: &mut Submission) -> Result<(), FileError> {
        for text in submission.files.values_mut() {
            let hash = cache::digest([&*text]);
            if !self.texts.contains_key(&hash) {
                let extent = self.spool.put(text.as_bytes())?;
                self.texts.insert(hash.clone(), extent);
            }
            *text = hash;
        }
        Ok(())
    }

    /// The submission of which this is the outline.
    pub fn fetch(&self, outline: &Submission) -> Result<Submission, FileError> {
        let mut submission = outline.clone();
        for hash in submission.files.values_mut() {
            *hash = self.text(hash)?;
        }
        Ok(submission)
    }

    /// The text that this hash stands for in an outline.
    pub fn text(&self, hash: &str) -> Result<String, FileError> {
        let lost = || FileError::on("find", hash.as_ref())(std::io::ErrorKind::NotFound.into());
        let bytes = self.spool.get(*self.texts.get(hash).ok_or_else(lost)?)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
