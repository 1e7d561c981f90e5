//! Grading through a Slurm job array. A task is judged by the result files that it leaves, never
//! by its exit status.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::error::BatchError;
use super::folder::{self, Folder};
use super::pipeline::Job;
use super::results::{Accept, Outcome};
use crate::os::files::{self, FileError};
use crate::os::interrupt;

const TEAMS_PER_TASK: usize = 8;

/// Slurm's default limit on an array.
const MAX_TASKS: usize = 1000;

/// How often in a row the controller may fail to answer.
const MAX_SILENCES: u32 = 8;

/// How to submit.
#[derive(Clone, Debug)]
pub struct Slurm {
    /// The site's options for sbatch.
    pub options: Vec<OsString>,
    /// How many tasks to divide the work among.
    pub tasks: Option<usize>,
    /// How many of them may run at once.
    pub at_once: Option<usize>,
    /// Whether each needs a GPU.
    pub needs_gpu: bool,
    /// The command of a task, to which the seed and its file are added.
    pub command: Vec<OsString>,
}

/// One task's share of the work.
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub jobs: Vec<Job>,
    inbox: PathBuf,
}

impl Task {
    /// Tasks only ever add files here. The batch that holds the folder's lock merges them.
    pub fn deliver(&self, key: &str, outcome: &Outcome) -> Result<(), BatchError> {
        folder::write_json(&self.inbox.join(format!("{key}.json")), outcome)
    }
}

/// Hands each result that has arrived to `accept`, and then removes it.
pub fn merge(folder: &Folder, accept: Accept) -> Result<(), BatchError> {
    for entry in fs::read_dir(folder.state("slurm/inbox"))
        .into_iter()
        .flatten()
        .flatten()
    {
        let path = entry.path();
        if let Some(key) = entry.file_name().to_string_lossy().strip_suffix(".json") {
            folder::read_json(&path)
                .map(|outcome| accept(key.into(), outcome))
                .transpose()?;
            fs::remove_file(&path).map_err(FileError::on("remove", &path))?;
        }
    }
    Ok(())
}

/// A job array that was submitted and has not been seen to end.
#[derive(Serialize, Deserialize)]
pub struct Array {
    pub id: String,
    cluster: Option<String>,
}

fn quoted(word: &OsStr) -> Vec<u8> {
    let pieces: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
    [b"'", pieces.join(&b"'\\''"[..]).as_slice(), b"' "].concat()
}

/// What a command printed, or else its complaint.
fn ask(program: &'static str, command: &mut Command) -> Result<Result<String, String>, BatchError> {
    let output = command.output().map_err(|error| BatchError::NoSlurm {
        program,
        reason: error.to_string(),
    })?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    })
}

impl Slurm {
    pub(super) fn submit(&self, folder: &Folder, jobs: &[Job]) -> Result<Array, BatchError> {
        let count = self
            .tasks
            .unwrap_or(jobs.len().div_ceil(TEAMS_PER_TASK))
            .clamp(1, jobs.len().clamp(1, MAX_TASKS));
        let mut tasks: Vec<_> = (0..count)
            .map(|_| Task {
                jobs: Vec::new(),
                inbox: folder.state("slurm/inbox"),
            })
            .collect();
        jobs.iter()
            .enumerate()
            .for_each(|(at, job)| tasks[at % count].jobs.push(job.clone()));
        for (number, task) in tasks.iter().enumerate() {
            folder::write_json(&folder.state(&format!("slurm/task-{number}.json")), task)?;
        }
        let ours = [
            format!("--seed={}", folder.seed).into(),
            folder.state("slurm/task-").into_os_string(),
        ];
        let words: Vec<_> = self
            .command
            .iter()
            .chain(&ours)
            .flat_map(|word| quoted(word))
            .collect();
        let (script, logs) = (folder.state("slurm/job.sh"), logs(&folder.root));
        files::write_atomically(
            &script,
            [
                b"#!/bin/sh\nexec ",
                words.trim_ascii_end(),
                b"\"$SLURM_ARRAY_TASK_ID\".json\n",
            ]
            .concat(),
        )?;
        files::create_folder(&logs)?;

        let names_gpu = |option: &OsString| {
            ["--gres", "--gpus", "-G", "--tres"]
                .iter()
                .any(|name| option.as_bytes().starts_with(name.as_bytes()))
        };
        let mut sbatch = Command::new("sbatch");
        sbatch.arg("--job-name=warpgrade").arg(format!(
            "--output={}/%A_%a.log",
            logs.to_string_lossy().replace('%', "%%")
        ));
        sbatch.args(
            (self.needs_gpu && !self.options.iter().any(names_gpu)).then_some("--gres=gpu:1"),
        );
        let limit = self
            .at_once
            .map(|limit| format!("%{limit}"))
            .unwrap_or_default();
        sbatch
            .args(&self.options)
            .arg("--parsable")
            .arg(format!("--array=0-{}{limit}", count - 1))
            .arg(&script);
        let answer = ask("sbatch", &mut sbatch)?.map_err(BatchError::JobRefused)?;
        // A site's plugin may print a greeting first.
        let mut fields = answer
            .lines()
            .last()
            .unwrap_or_default()
            .split(';')
            .map(String::from);
        let id = fields.next().filter(|id| id.parse::<u64>().is_ok());
        let array = Array {
            id: id.ok_or_else(|| {
                BatchError::JobRefused(format!("it gave no job id, but `{answer}`."))
            })?,
            cluster: fields.next(),
        };
        folder::write_json(&folder.state("slurm/array.json"), &array)?;
        Ok(array)
    }
}

/// Where the tasks' output goes.
pub fn logs(out: &Path) -> PathBuf {
    out.join("slurm-logs")
}

impl Array {
    /// The array of a batch that was killed while it waited.
    pub fn left_running(folder: &Folder) -> Option<Self> {
        folder::read_json(&folder.state("slurm/array.json"))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(
            self.cluster
                .iter()
                .map(|cluster| format!("--clusters={cluster}")),
        );
        command
    }

    /// Whether any task is waiting or running; else why that is not known.
    fn is_alive(&self) -> Result<Result<bool, String>, BatchError> {
        let mut squeue = self.command("squeue");
        squeue.args(["--noheader", "--me", "--format=%F", "--jobs", &self.id]);
        // A user's own defaults could hide the job.
        let defaults = std::env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| name.as_bytes().starts_with(b"SQUEUE_"));
        defaults.fold(&mut squeue, Command::env_remove);
        Ok(match ask("squeue", &mut squeue)? {
            Err(complaint) if complaint.contains("Invalid job id") => Ok(false),
            answer => answer.map(|lines| lines.lines().any(|line| line.trim() == self.id)),
        })
    }

    /// Merges results as they come, until no task is left. Ctrl-C cancels the tasks.
    pub fn wait(&self, folder: &Folder, accept: Accept) -> Result<(), BatchError> {
        // Sites ask that the controller be left in peace, so the pause grows.
        let (mut asked, mut pause, mut silences) = (Instant::now(), Duration::from_secs(1), 0);
        loop {
            merge(folder, accept)?;
            if interrupt::requested() {
                if ask("scancel", self.command("scancel").arg(&self.id))?.is_err() {
                    return Ok(());
                }
                break;
            }
            if asked.elapsed() >= pause {
                match self.is_alive()? {
                    Ok(false) => break,
                    Ok(true) => silences = 0,
                    Err(reason) if silences == MAX_SILENCES => {
                        return Err(BatchError::NoSlurm {
                            program: "squeue",
                            reason,
                        });
                    }
                    Err(_) => silences += 1,
                }
                (asked, pause) = (
                    Instant::now(),
                    pause.mul_f64(1.2).min(Duration::from_secs(30)),
                );
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        let record = folder.state("slurm/array.json");
        fs::remove_file(&record).map_err(FileError::on("remove", &record))?;
        merge(folder, accept)
    }
}
