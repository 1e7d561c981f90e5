//! Waits that Ctrl-C ends at once.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::RemoteError;
use crate::os::interrupt;

const GLANCE: Duration = Duration::from_millis(50);

/// Runs `work`, which may block in a call that no signal ends. After Ctrl-C its thread is left
/// behind, to go with the process.
pub fn interruptibly<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, RemoteError> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || drop(sender.send(work())))
        .map_err(RemoteError::Machine)?;
    while !interrupt::requested() {
        match receiver.recv_timeout(GLANCE) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => {}
            Err(lost) => return Err(RemoteError::Machine(io::Error::other(lost))),
        }
    }
    Err(RemoteError::Interrupted)
}

pub fn pause(length: Duration) -> Result<(), RemoteError> {
    let started = Instant::now();
    while !interrupt::requested() {
        match length.checked_sub(started.elapsed()) {
            Some(left) => thread::sleep(left.min(GLANCE)),
            None => return Ok(()),
        }
    }
    Err(RemoteError::Interrupted)
}
