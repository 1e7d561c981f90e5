//! The files that staff upload to their LMS.

use std::fs;
use std::path::Path;

use warpgrade_reference::text::counted;

use crate::class::course::Course;
use crate::class::error::BatchError;
use crate::class::standing::Standing;
use crate::class::store::folder::{self, Folder};
use crate::os::files::{self, FileError};

/// Adds its warnings to `notices`, and to `next` what staff can do with each file.
pub fn write(
    course: &Course,
    folder: &Folder,
    standings: &[Standing],
    out: &Path,
    notices: &mut Vec<String>,
    next: &mut Vec<String>,
) -> Result<(), BatchError> {
    let scheme = &course.scheme;
    let upload = folder.root.join(folder::UPLOAD);
    if let Some(gradebook) = &course.gradebook {
        let filled = gradebook.fill(scheme, standings)?;
        files::write_atomically(&upload, filled.csv)?;
        notices.extend(filled.warnings);
        next.push(format!(
            "{} has the grades of {}.",
            out.join(folder::UPLOAD).display(),
            counted(filled.students as u64, "student")
        ));
    } else if upload.exists() {
        // It would pass for this run's.
        fs::remove_file(&upload).map_err(FileError::on("remove", &upload))?;
        next.push(format!(
            "Removed the earlier {}, because this run has no --gradebook.",
            folder::UPLOAD
        ));
    }
    Ok(())
}
