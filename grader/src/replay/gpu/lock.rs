//! One team's kernels at a time on a GPU, across processes and users.

use std::fs::{File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use super::Gpu;
use crate::os::files::FileError;
use crate::os::interrupt;

/// Holds a GPU until it is dropped or the process ends.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Waits for the GPU, calling `waiting` while another grader has it.
    pub fn take(gpu: &Gpu, waiting: &dyn Fn()) -> Result<Self, FileError> {
        // Not `TMPDIR`, which differs from user to user.
        let path = PathBuf::from(format!("/tmp/warpgrade-gpu-{:032x}.lock", gpu.uuid));
        let take = || {
            // In a sticky folder, another user's file can be opened only without "create".
            let file = File::create_new(&path)
                .and_then(|file| {
                    file.set_permissions(Permissions::from_mode(0o444))
                        .map(|()| file)
                })
                .or_else(|_| File::open(&path))?;
            loop {
                match file.try_lock() {
                    Ok(()) => return Ok(Self { _file: file }),
                    Err(TryLockError::Error(error)) => return Err(error),
                    Err(TryLockError::WouldBlock) if interrupt::requested() => {
                        return Err(io::ErrorKind::Interrupted.into());
                    }
                    Err(TryLockError::WouldBlock) => waiting(),
                }
                thread::sleep(Duration::from_millis(2));
            }
        };
        take().map_err(FileError::on("lock", &path))
    }
}
