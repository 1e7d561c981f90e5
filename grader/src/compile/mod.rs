//! Compiling a submission's parts: each file with a generated driver, linked to the recording runtime.
//!
//! A part comes from the cache, else from a shortcut, else from plain nvcc.

mod blame;
mod control;
mod diagnostics;
pub mod directives;
mod driver;
mod flags;
pub mod image;
mod later_card;
mod link;
mod macros;
mod own_main;
mod passes;
mod plain;
mod preprocess;
mod prologue;
mod request;
mod shortcuts;
mod sides;
mod store;
mod support;
mod translation_unit;
mod types;
mod variants;
mod workspace;

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use warpgrade_reference::gpu::GpuModel;

use self::blame::Inquiry;
use self::request::Request;

pub use self::shortcuts::{Shortcuts, UnknownShortcut};
use self::store::{Artefacts, Names};
pub use self::support::Support;
pub use self::workspace::Workspace;
use crate::model::evidence::{Evidence, Problem};
use crate::model::image::Program;
use crate::model::rubric::{Part, Rubric};
use crate::os::cache::Cache;
use crate::os::process::{Child, Ending, Watch};
use crate::os::sandbox::Sandbox;
use crate::os::timings::{Activity, timed};
use crate::os::toolchain::Toolchain;
use crate::os::{files, parallel};

/// The advice that ends the message of a compiler that cannot compile our own files.
pub const ASK_DOCTOR: &str = " Run `warpgrade doctor`.";

const PTX: &str = "driver.ptx";

/// How much of a tool's messages is read. An error may follow thousands of warnings.
const LOG_BYTES: usize = 8 << 20;

/// The compilers, confined.
#[derive(Debug)]
pub struct Compiler {
    /// nvcc and the host compiler.
    pub toolchain: Toolchain,
    /// What confines them.
    pub sandbox: Sandbox,
    /// The ways in which it may save time.
    pub shortcuts: Shortcuts,
    /// The GPU that it compiles for.
    pub(crate) gpu: &'static GpuModel,
    /// The real architecture of the GPU here, if that is later.
    later_target: OnceLock<&'static str>,
    cache: Cache,
    compile_seconds: u64,
    damage: OnceLock<Option<PathBuf>>,
    support: OnceLock<Result<Support, Problem>>,
    kernels: OnceLock<Result<Vec<u8>, Problem>>,
    header_words: macros::HeaderWords,
    passes: passes::Known,
    prologues: preprocess::Prologues,
}

/// A new build.
struct Built {
    artefacts: Artefacts,
    /// The files that the compiler read, if that is known.
    inputs: Option<Names>,
}

/// A tool that did not succeed, and what it printed.
struct Failure {
    ending: Ending,
    log: String,
    ended: Instant,
    processor_time: Duration,
}

impl Compiler {
    /// A compiler whose processes each get `compile_seconds` of processor time.
    pub fn new(toolchain: Toolchain, sandbox: Sandbox, cache: Cache, compile_seconds: u64) -> Self {
        Self {
            toolchain,
            sandbox,
            shortcuts: Shortcuts::default(),
            gpu: &GpuModel::H100,
            later_target: OnceLock::new(),
            cache,
            compile_seconds,
            damage: OnceLock::new(),
            support: OnceLock::new(),
            kernels: OnceLock::new(),
            header_words: macros::HeaderWords::default(),
            passes: passes::Known::default(),
            prologues: preprocess::Prologues::default(),
        }
    }

    /// The flag that picks the GPU. `-arch=sm_90a` would also run a plain sm_90 pass, which refuses
    /// Hopper's own instructions.
    fn target(&self) -> String {
        format!(
            "-gencode=arch={},code={}",
            self.gpu.ptx_target, self.gpu.sm_target
        )
    }

    /// Whether the part seems to need no compiling.
    pub(crate) fn has_cached(&self, rubric: &Rubric, part: &Part, workspace: &Workspace) -> bool {
        let request = self.request(rubric, part, workspace, &mut Evidence::default());
        request.is_ok_and(|request| request.entry.exists())
    }

    /// Finds each part's file and builds it, on up to `threads` cores.
    pub(crate) fn compile(
        &self,
        rubric: &Rubric,
        parts: &[&Part],
        workspace: &Workspace,
        threads: NonZeroUsize,
    ) -> Vec<(Result<Program, Problem>, Evidence)> {
        let looked_up = parallel::map(parts, threads, |part| {
            let mut evidence = Evidence::default();
            let request = self.request(rubric, part, workspace, &mut evidence);
            let found = request.map(|request| {
                let stored = timed(Activity::Cache, || request.entry.load(&request.folder));
                (request, stored)
            });
            (found, evidence)
        });
        let wanted: Vec<_> = (looked_up.iter())
            .map(|(found, _)| match found {
                Ok((request, None)) => Some(request),
                _ => None,
            })
            .collect();
        let quick = self.build_in_units(&wanted, workspace, threads);
        let plain = parallel::map(wanted.iter().zip(quick), threads, |(request, quick)| {
            request.map(|request| match quick {
                Some(built) => Ok(Ok(built)),
                None => self.build_part(request, workspace),
            })
        });
        // Failures are looked into only now, so that one control serves them all.
        let inquiry = Inquiry {
            compiler: self,
            rubric,
            workspace,
            control: control::Latest::default(),
        };
        let finish = |((found, mut evidence), tried): ((Result<_, _>, _), _)| {
            let program = found.and_then(|(request, stored)| {
                let artefacts = match stored {
                    Some(artefacts) => artefacts,
                    None => self.complete(&request, tried, &inquiry, &mut evidence)?,
                };
                program(&request, artefacts, self.gpu)
            });
            (program, evidence)
        };
        parallel::map(looked_up.into_iter().zip(plain), threads, finish)
    }

    /// Settles a try at building the part, and keeps the result in the cache.
    fn complete(
        &self,
        request: &Request<'_>,
        tried: Option<Result<Result<Built, Failure>, Problem>>,
        inquiry: &Inquiry<'_>,
        evidence: &mut Evidence,
    ) -> Result<Artefacts, Problem> {
        let tried = tried.unwrap_or_else(|| self.build_part(request, inquiry.workspace))?;
        let Built { artefacts, inputs } =
            tried.or_else(|failure| inquiry.settle(request, failure, evidence))?;
        if let Some(inputs) = inputs {
            timed(Activity::Cache, || {
                request.entry.save(&request.folder, &inputs, &artefacts)
            });
        }
        Ok(artefacts)
    }

    /// Runs one tool. The outer error says that it could not be started.
    fn tool(
        &self,
        program: &Path,
        arguments: &[impl AsRef<OsStr>],
        folder: &Path,
        inputs: &[&Path],
    ) -> Result<Result<String, Failure>, Problem> {
        let mut command =
            self.toolchain
                .command(&self.sandbox, program, folder, inputs, self.compile_seconds);
        command.args(arguments);
        self.finish(command).map_err(|error| {
            Problem::grader(format!(
                "The grader cannot start {}: {error}.",
                program.display()
            ))
        })
    }

    /// Runs a tool's command to its end, and gives what it printed.
    fn finish(&self, command: Command) -> std::io::Result<Result<String, Failure>> {
        let wall = Duration::from_secs(600 + 5 * self.compile_seconds);
        let (ending, output, processor_time) = Child::spawn_keeping(command, LOG_BYTES)?
            .wait_timed(&Watch { wall, folder: None }, &false.into())?;
        let log = output.text();
        Ok(if ending.succeeded() {
            Ok(log)
        } else {
            Err(Failure {
                ending,
                log,
                ended: Instant::now(),
                processor_time,
            })
        })
    }
}

/// nvcc names the cubin after the target in some versions and not in others.
fn cubin_in(folder: &Path, gpu: &GpuModel) -> PathBuf {
    Some(folder.join(format!("driver.{}.cubin", gpu.sm_target)))
        .filter(|path| path.exists())
        .unwrap_or_else(|| folder.join("driver.cubin"))
}

fn program(
    request: &Request<'_>,
    artefacts: Artefacts,
    gpu: &GpuModel,
) -> Result<Program, Problem> {
    let executable = request.folder.join(link::EXECUTABLE);
    files::write_program(&executable, &artefacts.executable)?;
    let image = image::read(
        artefacts.cubin,
        &String::from_utf8_lossy(&artefacts.ptx),
        gpu,
    )
    .map_err(|error| {
        Problem::grader(format!(
            "The file compiles, but {error}. This is a fault in the grader: please report it."
        ))
    })?;
    Ok(Program {
        executable,
        member: artefacts.member,
        image,
    })
}
