//! Recording: a team's launcher runs once, with no GPU, and each CUDA call is answered as the
//! rubric's GPU would answer it. What comes out is a launch plan.

mod calls;
mod control;
mod ending;
mod errors;

mod kernels;
mod memory;
mod places;
mod streams;
mod summary;
mod wire;

use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use warpgrade_reference::gpu::GpuModel;

use self::calls::{RemarkKind, Runtime};
use self::places::Places;
use self::wire::Call;
use crate::model::evidence::{Evidence, Problem, Recording};
use crate::model::image::Program;
use crate::model::report::{Finding, FindingKind};
use crate::model::rubric::Part;
use crate::model::sources::Sources;
use crate::os::files;
use crate::os::process::{Child, Ending, Output, Watch};
use crate::os::sandbox::{Policy, Profile, Sandbox};
use crate::os::toolchain::Toolchain;

/// A launcher's address space: room for host copies of the largest buffers that a lab has.
const MEMORY_BYTES: u64 = 6 << 30;

/// All that a launcher may write into its folder.
const FOLDER_BYTES: u64 = 64 << 20;

/// A launcher that waits instead of computing gets this many times its processor time.
const WALL_FACTOR: u64 = 3;

/// Records the launchers of one part.
pub struct Recorder<'a> {
    /// The compilers, whose libraries the launcher needs.
    pub toolchain: &'a Toolchain,
    /// What confines the launcher.
    pub sandbox: &'a Sandbox,
    /// The GPU that the launcher is told it has.
    pub gpu: &'static GpuModel,
    /// The submission.
    pub sources: &'a Sources,
    /// The rubric's part.
    pub part: &'a Part,
    /// The part, built.
    pub program: &'a Program,
    /// The processor time that one call may take.
    pub seconds: u64,
}

impl Recorder<'_> {
    /// Records one case, in a process of its own.
    pub fn record(&self, case: usize, evidence: &mut Evidence) -> Result<Recording, Problem> {
        let (runtime, ending, output) = self.fairly(|| self.run(case, 0))?;
        evidence.output.append(&output);
        let places = Places::resolve(self, &runtime);
        for remark in &runtime.remarks {
            let RemarkKind::Finding(kind) = &remark.kind else {
                continue;
            };
            let finding = Finding::new(kind.clone(), &remark.message).at(places.of(&remark.trace));
            if !evidence.findings.contains(&finding) {
                evidence.findings.push(finding);
            }
        }
        if let Some(gap) = &runtime.gap {
            evidence.findings.push(
                Finding::new(FindingKind::UnsupportedCall, &gap.message).at(places.of(&gap.trace)),
            );
        }
        ending::judge(&runtime, ending, &output, self.seconds, &places)?;
        let mut summary = summary::summarise(&runtime, &places, self.sources);
        // Work that follows a read-back may hang on it. Other placeholders then give another plan.
        let later = runtime
            .first_read_back
            .map_or(&[][..], |first| &runtime.plan.steps[first..]);
        if later.iter().any(|step| !step.action.is_sync()) {
            summary.follows_placeholders = self.run(case, 1)?.0.plan != runtime.plan;
        }
        Ok(Recording {
            plan: runtime.plan,
            summary,
            probes: Vec::new(),
        })
    }

    fn run(&self, case: usize, placeholder: u8) -> Result<(Runtime<'_>, Ending, Output), Problem> {
        let folder = files::scratch_folder(&self.sources.root)?;
        let toolchain = self.toolchain;
        let policy = Policy {
            profile: Profile::Launcher,
            read: [toolchain.libraries(), vec![self.program.executable.clone()]].concat(),
            write: vec![folder.path().to_owned()],
            cpu_seconds: Some(self.seconds),
            memory_bytes: Some(MEMORY_BYTES),
            file_bytes: Some(FOLDER_BYTES),
        };
        let watch = Watch {
            wall: Duration::from_secs(WALL_FACTOR * self.seconds),
            folder: Some((folder.path().to_owned(), FOLDER_BYTES)),
        };
        let mut runtime = Runtime::new(self.gpu, &self.program.image, self.part, case, placeholder);
        let converse = || {
            let (ours, theirs) = UnixStream::pair()?;
            let mut command = self.sandbox.command(policy, &self.program.executable);
            command
                .arg(self.program.member.to_string())
                .current_dir(folder.path())
                .env("LD_LIBRARY_PATH", toolchain.library_path())
                .stdin(OwnedFd::from(theirs));
            let child = Child::spawn(command)?;
            thread::scope(|scope| {
                let watcher = thread::Builder::new().spawn_scoped(scope, || {
                    let ended = child.wait(&watch);
                    // What is already queued can still be read.
                    let _ = ours.shutdown(Shutdown::Both);
                    ended
                })?;
                serve(&ours, &mut runtime);
                (watcher.join()).unwrap_or_else(|_| Err(io::Error::other("its watcher failed")))
            })
        };
        let (ending, output) = converse().map_err(|error: io::Error| {
            Problem::grader(format!(
                "The grader cannot run the launcher: {error}. Grade again."
            ))
        })?;
        Ok((runtime, ending, output))
    }
}

/// Answers calls until the launcher ends or must be ended, which closing the socket does.
fn serve(mut socket: &UnixStream, runtime: &mut Runtime<'_>) {
    let mut reader = BufReader::new(socket);
    while let Some(answer) = Call::read(&mut reader)
        .ok()
        .and_then(|call| runtime.answer(&call))
    {
        if answer.write(&mut socket).is_err() {
            break;
        }
    }
    let _ = socket.shutdown(Shutdown::Both);
}
