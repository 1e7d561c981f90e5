//! A task as a child process.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use crate::os::interrupt;
use crate::serve::ServeError;
use crate::serve::task::Folder;

/// Every stage has a limit of its own. This one is for a fault in the grader.
const LONGEST_TASK: Duration = Duration::from_secs(3600);

/// How long a task that is asked to stop may take to tidy up.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

/// Runs the task, and says how it ended.
pub fn run(command: &[OsString], folder: &Folder) -> Result<String, ServeError> {
    let log = File::create(folder.0.join("task.log"))?;
    let mut child = Command::new(&command[0])
        .args(&command[1..])
        .arg(format!("--parent={}", std::process::id()))
        // Whatever a killed task leaves behind then goes with its folder.
        .env("TMPDIR", &folder.0)
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log)
        .process_group(0)
        .spawn()?;
    let (started, mut asked_to_stop) = (Instant::now(), None::<Instant>);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(format!("it ended with {status}"));
        }
        match asked_to_stop {
            None if interrupt::requested() || started.elapsed() > LONGEST_TASK => {
                let _ = rustix::process::kill_process(Pid::from_child(&child), Signal::TERM);
                asked_to_stop = Some(Instant::now());
            }
            Some(asked) if asked.elapsed() > TIME_TO_STOP => child.kill()?,
            _ => {}
        }
        thread::sleep(Duration::from_millis(5));
    }
}
