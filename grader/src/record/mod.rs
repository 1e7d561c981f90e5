//! Recording: a team's launcher runs once, with no GPU, and each CUDA call is answered as an H100
//! would answer it. What comes out is a launch plan.

mod calls;
mod ending;
mod errors;
pub mod h100;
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

use self::calls::Runtime;
use self::places::Places;
use self::wire::Call;
use crate::build::{Builder, Program, Stage};
use crate::evidence::{Evidence, Setback};
use crate::files;
use crate::process::{Child, Ending, Output, Watch};
use crate::report::Finding;
use crate::rubric::Part;
use crate::run::Recording;
use crate::sandbox::{Policy, Profile};

/// A launcher's address space: room for host copies of the largest buffers that a lab has.
const MEMORY_BYTES: u64 = 6 << 30;

/// All that a launcher may write into its folder.
const FOLDER_BYTES: u64 = 64 << 20;

/// A launcher that waits instead of computing gets this many times its processor time.
const WALL_FACTOR: u64 = 3;

/// Records the launchers of one part.
pub struct Recorder<'a> {
    /// The toolchain and the sandbox.
    pub builder: &'a Builder,
    /// The submission.
    pub stage: &'a Stage,
    /// The rubric's part.
    pub part: &'a Part,
    /// The part, built.
    pub program: &'a Program,
    /// The processor time that one call may take.
    pub seconds: u64,
}

impl Recorder<'_> {
    /// Records one case, in a process of its own.
    pub fn record(&self, case: usize, evidence: &mut Evidence) -> Result<Recording, Setback> {
        let (runtime, ending, output) = self.run(case, 0)?;
        evidence.output.append(&output);
        let places = Places::resolve(self, &runtime);
        for remark in &runtime.remarks {
            let finding = Finding::new(remark.kind, &remark.message).at(places.of(&remark.trace));
            if !evidence.findings.contains(&finding) {
                evidence.findings.push(finding);
            }
        }
        ending::judge(&runtime, ending, &output, self.seconds, &places)?;
        let mut summary = summary::summarise(&runtime, &places, self.stage);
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

    fn run(&self, case: usize, placeholder: u8) -> Result<(Runtime<'_>, Ending, Output), Setback> {
        let folder = files::scratch_folder(self.stage.root())?;
        let toolchain = &self.builder.toolchain;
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
        let mut runtime = Runtime::new(&self.program.image, self.part, case, placeholder);
        let converse = || {
            let (ours, theirs) = UnixStream::pair()?;
            let mut command = self
                .builder
                .sandbox
                .command(policy, &self.program.executable);
            command
                .arg(self.program.member.to_string())
                .current_dir(folder.path())
                .env("LD_LIBRARY_PATH", toolchain.library_path())
                .stdin(OwnedFd::from(theirs));
            let child = Child::spawn(command)?;
            thread::scope(|scope| {
                thread::Builder::new().spawn_scoped(scope, || serve(&ours, &mut runtime))?;
                let ended = child.wait(&watch);
                // What is already queued can still be read.
                let _ = ours.shutdown(Shutdown::Both);
                ended
            })
        };
        let (ending, output) = converse().map_err(|error: io::Error| {
            Setback::grader(format!(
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
