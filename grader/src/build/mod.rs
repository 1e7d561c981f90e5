//! Compiling a submission's parts: each file with a generated driver, linked to the recording runtime.
//!
//! A part comes from the cache, else from a shortcut, else from plain nvcc.

mod diagnostics;
mod driver;
mod image;
mod link;
mod macros;
mod passes;
mod plain;
mod preprocess;
mod prologue;
mod request;
mod routes;
mod shortcuts;
mod stage;
mod store;
mod support;
mod unit;
mod variants;

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

pub use self::image::{Image, Kernel};
use self::request::Request;
pub use self::routes::{Route, Routes};
pub use self::shortcuts::{Shortcuts, UnknownShortcut};
pub use self::stage::Stage;
use self::store::{Artefacts, Names};
pub use self::support::Support;
use crate::cache::Cache;
use crate::evidence::{Evidence, Setback};
use crate::process::{self, Ending};
use crate::rubric::{Part, Rubric};
use crate::sandbox::Sandbox;
use crate::timings::{Activity, timed};
use crate::toolchain::Toolchain;
use crate::{files, parallel, text};

/// `-arch=sm_90a` would also run a plain sm_90 pass, which refuses Hopper's own instructions.
const TARGET: &str = "-gencode=arch=compute_90a,code=sm_90a";

const PTX: &str = "driver.ptx";

/// The compilers, confined.
#[derive(Debug)]
pub struct Builder {
    /// nvcc and the host compiler.
    pub toolchain: Toolchain,
    /// What confines them.
    pub sandbox: Sandbox,
    /// The ways in which it may save time.
    pub shortcuts: Shortcuts,
    cache: Cache,
    compile_seconds: u64,
    health: OnceLock<Result<(), Setback>>,
    support: OnceLock<Result<Support, Setback>>,
    kernels: OnceLock<Result<Vec<u8>, Setback>>,
    header_words: macros::HeaderWords,
    passes: passes::Known,
    prologues: preprocess::Prologues,
}

/// A part that compiled and linked.
#[derive(Debug)]
pub struct Program {
    /// The host program.
    pub executable: PathBuf,
    /// The argument that picks this part, if the program holds others too.
    pub member: usize,
    /// The device code.
    pub image: Image,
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
}

impl Builder {
    /// A builder whose processes each get `compile_seconds` of processor time.
    pub fn new(toolchain: Toolchain, sandbox: Sandbox, cache: Cache, compile_seconds: u64) -> Self {
        Self {
            toolchain,
            sandbox,
            shortcuts: Shortcuts::default(),
            cache,
            compile_seconds,
            health: OnceLock::new(),
            support: OnceLock::new(),
            kernels: OnceLock::new(),
            header_words: macros::HeaderWords::default(),
            passes: passes::Known::default(),
            prologues: preprocess::Prologues::default(),
        }
    }

    /// Finds each part's file and builds it, on up to `threads` cores.
    pub fn build(
        &self,
        rubric: &Rubric,
        parts: &[&Part],
        stage: &Stage,
        threads: NonZeroUsize,
    ) -> Vec<(Result<Program, Setback>, Evidence)> {
        let looked_up = parallel::map(parts, threads, |part| {
            let mut evidence = Evidence::default();
            let request = self.request(rubric, part, stage, &mut evidence);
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
        let quick = self.build_in_units(&wanted, stage, threads);
        let finish = |((found, mut evidence), quick): ((Result<_, _>, _), _)| {
            let program = found.and_then(|(request, stored)| match stored {
                Some(artefacts) => program(&request, artefacts),
                None => program(
                    &request,
                    self.complete(&request, quick, stage, &mut evidence)?,
                ),
            });
            (program, evidence)
        };
        parallel::map(looked_up.into_iter().zip(quick), threads, finish)
    }

    /// Builds the part if no shortcut has, and keeps the result in the cache.
    fn complete(
        &self,
        request: &Request<'_>,
        quick: Option<Built>,
        stage: &Stage,
        evidence: &mut Evidence,
    ) -> Result<Artefacts, Setback> {
        let Request { part, folder, .. } = request;
        let Built { artefacts, inputs } = match quick {
            Some(built) => built,
            None => self
                .build_plainly(request, stage)?
                .map_err(|failure| self.explain(&failure, part, stage, folder, evidence))?,
        };
        if let Some(inputs) = inputs {
            timed(Activity::Cache, || {
                request.entry.save(folder, &inputs, &artefacts)
            });
        }
        Ok(artefacts)
    }

    /// What `addr2line` says of these addresses in `executable`; nothing if it cannot be run.
    pub fn source_lines(&self, executable: &Path, addresses: &[u64]) -> String {
        let mut arguments = vec![
            "-a".into(),
            "-i".into(),
            "-e".into(),
            executable.as_os_str().to_owned(),
        ];
        arguments.extend(
            addresses
                .iter()
                .map(|address| format!("{address:x}").into()),
        );
        let folder = executable.parent().unwrap_or(executable);
        self.tool(Path::new("addr2line"), &arguments, folder, &[])
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default()
    }

    /// Runs one tool. The outer error says that it could not be started.
    fn tool(
        &self,
        program: &Path,
        arguments: &[impl AsRef<OsStr>],
        folder: &Path,
        inputs: &[&Path],
    ) -> Result<Result<String, Failure>, Setback> {
        let mut command =
            self.toolchain
                .command(&self.sandbox, program, folder, inputs, self.compile_seconds);
        command.args(arguments);
        self.finish(command).map_err(|error| {
            Setback::grader(format!(
                "The grader cannot start {}: {error}.",
                program.display()
            ))
        })
    }

    /// Runs a tool's command to its end, and gives what it printed.
    fn finish(&self, command: Command) -> std::io::Result<Result<String, Failure>> {
        let wall = Duration::from_secs(600 + 5 * self.compile_seconds);
        let (ending, output) = process::run(command, wall)?;
        let log = output.text();
        Ok(if ending.succeeded() {
            Ok(log)
        } else {
            Err(Failure { ending, log })
        })
    }

    /// Whether a small, correct file compiles, in a new folder inside `scratch`.
    pub fn check_health(&self, scratch: &Path) -> Result<(), Setback> {
        let compile = || {
            let folder = files::scratch_folder(scratch)?;
            files::write_atomically(
                &folder.path().join("control.cu"),
                "#include <cuda.h>\n#include <cstdio>\n__global__ void control() {}\n",
            )?;
            self.own_file(&[TARGET, "-c", "control.cu"], folder.path())
        };
        self.health.get_or_init(compile).clone()
    }

    /// Compiles a file of ours, which can fail only if the machine is at fault.
    fn own_file(&self, arguments: &[&str], folder: &Path) -> Result<(), Setback> {
        let compile = || self.tool(&self.toolchain.nvcc, arguments, folder, &[]);
        timed(Activity::OwnCode, compile)?.map(drop).map_err(|failure| {
            let said = failure.log.lines().find(|line| line.contains("error")).unwrap_or(failure.log.trim());
            Setback::grader(format!(
                "nvcc {} cannot compile even the grader's own files on this machine ({}). Run `warpgrade doctor`.",
                self.toolchain.version,
                text::clipped(said, 400)
            ))
        })
    }
}

/// nvcc names the cubin after the target in some versions and not in others.
fn cubin_in(folder: &Path) -> PathBuf {
    Some(folder.join("driver.sm_90a.cubin"))
        .filter(|path| path.exists())
        .unwrap_or_else(|| folder.join("driver.cubin"))
}

fn program(request: &Request<'_>, artefacts: Artefacts) -> Result<Program, Setback> {
    let executable = request.folder.join(link::EXECUTABLE);
    files::write_program(&executable, &artefacts.executable)?;
    let image = Image::read(artefacts.cubin, &String::from_utf8_lossy(&artefacts.ptx)).map_err(
        |error| {
            Setback::grader(format!(
                "The file compiles, but {error}. This is a fault in the grader: please report it."
            ))
        },
    )?;
    Ok(Program {
        executable,
        member: artefacts.member,
        image,
    })
}
