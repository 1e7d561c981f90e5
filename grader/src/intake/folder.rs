//! Reading a submission from a folder, within limits and without following links out of it.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};
use warpgrade_reference::text::grouped;

use super::{
    IntakeError, MAX_DEPTH, MAX_ENTRIES, MAX_FILE_BYTES, MAX_TOTAL_BYTES, Submission,
    is_includable, is_source,
};
use crate::files::{self, FileError};
use crate::text;

pub(super) fn read(path: &Path) -> Result<Submission, IntakeError> {
    let real = path.canonicalize().map_err(FileError::on("open", path))?;
    if real.is_dir() {
        return walk(&real, MAX_DEPTH);
    }
    let name = real
        .file_name()
        .map(|name| name.to_string_lossy().into_owned())
        .filter(|name| is_source(name));
    let (name, folder) = name
        .zip(real.parent())
        .ok_or_else(|| IntakeError::NotSource(path.to_owned()))?;
    Ok(Submission {
        single: Some(name),
        ..walk(folder, 1)?
    })
}

fn walk(root: &Path, depth: usize) -> Result<Submission, IntakeError> {
    root.read_dir().map_err(FileError::on("open", root))?;
    let too_large = |limit| IntakeError::TooLarge {
        path: root.to_owned(),
        limit,
    };
    let (mut submission, mut total) = (Submission::default(), 0);
    let entries = WalkDir::new(root)
        .min_depth(1)
        .max_depth(depth)
        .into_iter()
        .filter_entry(|entry| !is_clutter(entry));
    for (count, entry) in entries.enumerate() {
        if count == MAX_ENTRIES {
            return Err(too_large(format!(
                "{} files and folders",
                grouped(MAX_ENTRIES as u64)
            )));
        }
        let relative = |path: &Path| {
            path.strip_prefix(root)
                .unwrap_or(path)
                .to_string_lossy()
                .into_owned()
        };
        let entry = match entry {
            Ok(entry)
                if entry.file_type().is_dir()
                    || !is_source(&entry.file_name().to_string_lossy()) =>
            {
                continue;
            }
            Ok(entry) => entry,
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                return Err(FileError::on("open", &path)(error.into()).into());
            }
        };
        let path = relative(entry.path());
        match contents(root, &entry, &path) {
            Ok(bytes) => {
                total += bytes.len() as u64;
                submission.files.insert(path, text::decode(&bytes));
            }
            Err(reason) => drop(submission.passed_over.insert(path, reason)),
        }
        if total > MAX_TOTAL_BYTES {
            return Err(too_large(format!(
                "{} MiB of source files",
                MAX_TOTAL_BYTES >> 20
            )));
        }
    }
    Ok(submission)
}

/// Hidden files, and what archivers, editors and package managers leave behind.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.') || ["__MACOSX", "node_modules", "site-packages"].contains(&name.as_ref())
}

fn contents(root: &Path, entry: &DirEntry, relative: &str) -> Result<Vec<u8>, String> {
    if !is_includable(relative) {
        return Err(
            "its folder has a quote, a backslash or a control character in its name".into(),
        );
    }
    match entry.path().canonicalize() {
        Ok(real) if !real.starts_with(root) => {
            Err("it is a link to a file outside the submission".into())
        }
        Ok(real) if real.is_file() => {
            files::read_at_most(&real, MAX_FILE_BYTES).map_err(|error| error.cause().to_string())
        }
        _ => Err("it is not a regular file".into()),
    }
}
