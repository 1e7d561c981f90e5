//! Bytes that are put by for later: in memory while they are few, then in a file that has no name.

use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use tempfile::SpooledTempFile;

use crate::os::files::FileError;

const IN_MEMORY_BYTES: usize = 32 << 20;

pub struct Spool(Mutex<SpooledTempFile>);

/// Where some bytes lie in a spool.
#[derive(Clone, Copy)]
pub struct Extent {
    start: u64,
    pub length: u64,
}

impl Default for Spool {
    fn default() -> Self {
        Self(Mutex::new(SpooledTempFile::new(IN_MEMORY_BYTES)))
    }
}

impl Spool {
    pub fn put(&self, bytes: &[u8]) -> Result<Extent, FileError> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut write = || {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes)?;
            let length = bytes.len() as u64;
            Ok(Extent { start, length })
        };
        write().map_err(FileError::on("write a file in", &std::env::temp_dir()))
    }

    pub fn get(&self, extent: Extent) -> Result<Vec<u8>, FileError> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = vec![0; extent.length as usize];
        file.seek(SeekFrom::Start(extent.start))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(FileError::on("read a file in", &std::env::temp_dir()))?;
        Ok(bytes)
    }
}
