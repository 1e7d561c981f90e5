//! Slurm's commands: submitting a job or a job array, asking after it, and cancelling it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

/// Why Slurm did not do as it was asked.
#[derive(Debug, thiserror::Error)]
pub enum SlurmError {
    #[error("cannot run {program}: {source}")]
    NotRun {
        program: &'static str,
        source: std::io::Error,
    },
    /// It ran and complained. From `squeue`, this is often a busy controller, and passes.
    #[error("{program} failed: {complaint}")]
    Failed {
        program: &'static str,
        complaint: String,
    },
    #[error("sbatch gave no job id, but `{0}`")]
    NoJobId(String),
}

/// What to ask of `sbatch`.
pub struct Request<'a> {
    /// The script that the job runs.
    pub script: &'a Path,
    /// The folder for its output, which must exist.
    pub logs: &'a Path,
    /// The site's options. They come after ours, and so override them.
    pub options: &'a [OsString],
    /// Whether to ask for one GPU, if `options` say nothing of GPUs.
    pub needs_gpu: bool,
    /// With none, it is a single job.
    pub array: Option<Array>,
}

/// The size of a job array, whose tasks are numbered from 0.
#[derive(Clone, Copy)]
pub struct Array {
    pub tasks: usize,
    /// How many of them may run at once.
    pub at_once: Option<usize>,
}

/// A job, or a whole array, that was submitted. Callers store it, so its fields keep their names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub cluster: Option<String>,
}

/// A line for `sh` that gives each word as it is.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    let quoted = |word: &OsStr| {
        let pieces: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
        [b"'", pieces.join(&b"'\\''"[..]).as_slice(), b"'"].concat()
    };
    let words: Vec<_> = words
        .into_iter()
        .map(|word| quoted(word.as_ref()))
        .collect();
    words.join(&b' ')
}

/// What a command printed.
fn ask(program: &'static str, command: &mut Command) -> Result<String, SlurmError> {
    let output = command
        .output()
        .map_err(|source| SlurmError::NotRun { program, source })?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        let complaint = text(&output.stderr);
        Err(SlurmError::Failed { program, complaint })
    }
}

impl Request<'_> {
    /// Asks whether the job would be accepted, and submits nothing.
    pub fn try_out(&self) -> Result<(), SlurmError> {
        ask(
            "sbatch",
            Command::new("sbatch")
                .arg("--test-only")
                .args(self.arguments()),
        )
        .map(drop)
    }

    pub fn submit(&self) -> Result<Job, SlurmError> {
        Job::from_answer(&ask(
            "sbatch",
            Command::new("sbatch").args(self.arguments()),
        )?)
    }

    fn arguments(&self) -> Vec<OsString> {
        let logs = self.logs.to_string_lossy().replace('%', "%%");
        let log = if self.array.is_some() { "%A_%a" } else { "%j" };
        let mut arguments = vec![
            "--job-name=warpgrade".into(),
            format!("--output={logs}/{log}.log").into(),
        ];
        let gpu = self.needs_gpu.then(|| gpu_request(self.options)).flatten();
        // sbatch heeds only the last `--gres`, so ours follows any that it repeats.
        let (before, after) = match gpu {
            Some(gpu) if gpu.contains(',') => (None, Some(gpu)),
            gpu => (gpu, None),
        };
        arguments.extend(before.map(OsString::from));
        arguments.extend_from_slice(self.options);
        arguments.extend(after.map(OsString::from));
        arguments.push("--parsable".into());
        if let Some(Array { tasks, at_once }) = self.array {
            let limit = at_once.map(|limit| format!("%{limit}")).unwrap_or_default();
            arguments.push(format!("--array=0-{}{limit}", tasks.saturating_sub(1)).into());
        }
        arguments.push(self.script.into());
        arguments
    }
}

/// The option that adds one GPU to what the site's `options` ask for, unless they ask for GPUs.
fn gpu_request(options: &[OsString]) -> Option<String> {
    let words: Vec<_> = options.iter().map(|word| word.to_string_lossy()).collect();
    let last_value = |name: &str| {
        (0..words.len())
            .rev()
            .find_map(|at| match words[at].strip_prefix(name)? {
                "" => words.get(at + 1).map(|value| &**value),
                rest => rest.strip_prefix('='),
            })
    };
    // `shard` and `mps` are shares of a GPU.
    let names_gpu = |list: &str| {
        list.split(',').any(|item| {
            let mut names = item.split([':', '/', '=']).filter(|name| *name != "gres");
            matches!(names.next(), Some("gpu" | "shard" | "mps"))
        })
    };
    let gres = last_value("--gres");
    let has_gpu = (words.iter()).any(|word| word.starts_with("--gpus") || word.starts_with("-G"))
        || gres.is_some_and(names_gpu)
        || last_value("--tres-per-task").is_some_and(names_gpu);
    match gres {
        _ if has_gpu => None,
        Some("none") => None,
        Some(others) => Some(format!("--gres={others},gpu:1")),
        None => Some("--gres=gpu:1".into()),
    }
}

impl Job {
    fn from_answer(answer: &str) -> Result<Self, SlurmError> {
        // A site's plugin may print a greeting first.
        let last = answer.lines().last().unwrap_or_default();
        let mut fields = last.split(';').map(String::from);
        let id = fields.next().filter(|id| id.parse::<u64>().is_ok());
        Ok(Self {
            id: id.ok_or_else(|| SlurmError::NoJobId(answer.into()))?,
            cluster: fields.next(),
        })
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

    /// Whether it, or any of its tasks, is waiting or running.
    pub fn is_alive(&self) -> Result<bool, SlurmError> {
        let mut squeue = self.command("squeue");
        // `%F` is an array's id, and a single job's own.
        squeue.args(["--noheader", "--me", "--format=%F", "--jobs", &self.id]);
        // A user's own defaults could hide the job.
        let defaults = std::env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| name.as_bytes().starts_with(b"SQUEUE_"));
        defaults.fold(&mut squeue, Command::env_remove);
        match ask("squeue", &mut squeue) {
            // squeue has no other way of saying that the controller has forgotten a job.
            Err(SlurmError::Failed { complaint, .. }) if complaint.contains("Invalid job id") => {
                Ok(false)
            }
            answer => Ok(answer?.lines().any(|line| line.trim() == self.id)),
        }
    }

    pub fn cancel(&self) -> Result<(), SlurmError> {
        ask("scancel", self.command("scancel").arg(&self.id)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_gets_each_word_as_it_is() {
        let line = command_line(["printf", "%s|", "it's", "$HOME `a` \\", ""]);
        let mut shell = Command::new("sh");
        let printed = ask("sh", shell.arg("-c").arg(OsStr::from_bytes(&line)));
        assert_eq!(printed.unwrap(), "it's|$HOME `a` \\||");
    }

    #[test]
    fn a_gpu_is_asked_for_unless_the_site_has_its_own_way() {
        let arguments = |option: &str, array| {
            let request = Request {
                script: Path::new("job.sh"),
                logs: Path::new("100%"),
                options: &[option.into()],
                needs_gpu: true,
                array,
            };
            request.arguments()[1..].join(OsStr::new(" "))
        };
        assert_eq!(
            arguments("-pgpu", None),
            "--output=100%%/%j.log --gres=gpu:1 -pgpu --parsable job.sh"
        );
        let array = Array {
            tasks: 3,
            at_once: Some(2),
        };
        assert_eq!(
            arguments("--gpus=h100:1", Some(array)),
            "--output=100%%/%A_%a.log --gpus=h100:1 --parsable --array=0-2%2 job.sh"
        );
    }

    #[test]
    fn only_an_option_that_asks_for_gpus_replaces_our_request() {
        for (options, expected) in [
            ("--gres=tmp:10G", Some("--gres=tmp:10G,gpu:1")),
            ("--gres gpu:2 --gres gpufs:1", Some("--gres=gpufs:1,gpu:1")),
            ("--gres-flags=enforce-binding", Some("--gres=gpu:1")),
            ("--tres-bind=gres/gpu:closest", Some("--gres=gpu:1")),
            ("--tres-per-task=cpu=4", Some("--gres=gpu:1")),
            ("--tres-per-task=cpu=4,gres/gpu=1", None),
            ("--gres=tmp:1G,gpu:h100:1", None),
            ("--gpus-per-node 1", None),
            ("-G1", None),
        ] {
            let words: Vec<_> = options.split(' ').map(OsString::from).collect();
            assert_eq!(gpu_request(&words).as_deref(), expected, "{options}");
        }
    }

    #[test]
    fn the_job_is_on_the_last_line_of_the_answer() {
        let job = Job::from_answer("Welcome!\n42;west").unwrap();
        assert_eq!(
            serde_json::to_string(&job).unwrap(),
            r#"{"id":"42","cluster":"west"}"#
        );
        assert_eq!(Job::from_answer("7").unwrap().cluster, None);
        assert!(matches!(
            Job::from_answer("Welcome!"),
            Err(SlurmError::NoJobId(_))
        ));
    }
}
