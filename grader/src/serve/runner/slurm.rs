//! A task as a Slurm job. It is judged by the result that it leaves, never by its exit status.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::os::slurm::{self, Job, Request};
use crate::os::{files, interrupt};
use crate::serve::ServeError;
use crate::serve::task::Folder;

/// Says which Slurm job a task's folder belongs to.
const RECORD: &str = "slurm.json";

/// How often in a row the controller may fail to answer.
const MAX_SILENCES: u32 = 20;

/// How long a file that a node has written may take to show here.
const FILE_SYSTEM_LAG: Duration = Duration::from_secs(3);

/// Finds a mistake in the site's options before any job has to.
pub fn try_out(scratch: &Path, options: &[OsString], needs_gpu: bool) -> Result<(), ServeError> {
    let folder = files::scratch_folder(scratch)?;
    let script = folder.path().join("task.sh");
    files::write_atomically(&script, "#!/bin/sh\n")?;
    Ok(Request {
        script: &script,
        logs: folder.path(),
        options,
        needs_gpu,
        array: None,
    }
    .try_out()?)
}

/// Runs the task, and says how it ended.
pub fn run(
    command: &[OsString],
    folder: &Folder,
    options: &[OsString],
    needs_gpu: bool,
) -> Result<String, ServeError> {
    let script = folder.0.join("task.sh");
    files::write_atomically(
        &script,
        [
            b"#!/bin/sh\nexec ",
            &slurm::command_line(command)[..],
            b"\n",
        ]
        .concat(),
    )?;
    let job = Request {
        script: &script,
        logs: &folder.0,
        options,
        needs_gpu,
        array: None,
    }
    .submit()?;
    let waited = files::write_atomically(&folder.0.join(RECORD), serde_json::to_vec(&job)?)
        .map_err(ServeError::from)
        .and_then(|()| wait(&job, folder));
    if !folder.has_result() {
        let _ = job.cancel();
    }
    waited.map(|()| format!("Slurm job {} ended", job.id))
}

fn wait(job: &Job, folder: &Folder) -> Result<(), ServeError> {
    // Sites ask that the controller be left in peace, so the pause grows.
    let (mut pause, mut silences) = (Duration::from_secs(2), 0);
    while !ends_within(pause, folder) {
        match job.is_alive() {
            Ok(true) => silences = 0,
            Ok(false) => {
                ends_within(FILE_SYSTEM_LAG, folder);
                break;
            }
            Err(error) if silences == MAX_SILENCES => return Err(error.into()),
            Err(_) => silences += 1,
        }
        pause = pause.mul_f64(1.5).min(Duration::from_secs(30));
    }
    Ok(())
}

/// Waits for the task's result, or for the server to be stopped.
fn ends_within(time: Duration, folder: &Folder) -> bool {
    let started = Instant::now();
    while !folder.has_result() && !interrupt::requested() {
        if started.elapsed() > time {
            return false;
        }
        thread::sleep(Duration::from_millis(100));
    }
    true
}

/// Cancels the jobs of a server that was killed. Their tasks are about to be submitted again.
pub fn cancel_leftovers(scratch: &Path) {
    for folder in fs::read_dir(scratch).into_iter().flatten().flatten() {
        let record = fs::read(folder.path().join(RECORD)).ok();
        let job = record.and_then(|bytes| serde_json::from_slice::<Job>(&bytes).ok());
        if let Some(job) = job.filter(|job| job.is_alive().unwrap_or(false)) {
            let _ = job.cancel();
        }
    }
}
