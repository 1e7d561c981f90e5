//! Compiling one part: the team's file with a generated driver, linked to the recording runtime.

mod diagnostics;
mod driver;
mod image;
mod routes;
mod stage;
mod store;
mod support;
mod variants;

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

pub use self::image::{Image, Kernel};
pub use self::routes::{Route, Routes};
pub use self::stage::Stage;
use self::store::{Artefacts, Entry};
pub use self::support::Support;
use crate::cache::{self, Cache};
use crate::evidence::{Evidence, Setback};
use crate::intake::{Match, directives};
use crate::process::{self, Ending};
use crate::report::Finding;
use crate::rubric::{Part, Rubric};
use crate::sandbox::{self, Sandbox};
use crate::toolchain::Toolchain;
use crate::{files, text};

/// `-arch=sm_90a` would also run a plain sm_90 pass, which refuses Hopper's own instructions.
const TARGET: &str = "-gencode=arch=compute_90a,code=sm_90a";

/// Sections let the linker drop the team's `main` and all that only it calls. The rest lets a
/// return address be traced to a line.
const HOST_FLAGS: &str = "-ffunction-sections,-fdata-sections,-g1,-fno-optimize-sibling-calls";

const LINK_FLAGS: [&str; 4] = [
    "-no-pie",
    "-pthread",
    "-ldl",
    "-Wl,--gc-sections,--wrap=dlopen,--wrap=dlsym,--wrap=fork,--wrap=system,--wrap=popen",
];

const CUDA_12: &str = include_str!("../../assets/cuda12.h");

/// What the compiler mentions when a file needs [`CUDA_12`].
const REMOVED_IN_CUDA_13: [&str; 4] = [
    "\"cudaDeviceProp\" has no member",
    "cudaThreadSynchronize",
    "PFN_cuTensorMapEncodeTiled",
    "cuCtxCreate",
];

const EXECUTABLE: &str = "launcher";

/// Where nvcc lists the files that it read.
const INPUTS: &str = "inputs.d";

/// The compilers, confined.
#[derive(Debug)]
pub struct Builder {
    /// nvcc and the host compiler.
    pub toolchain: Toolchain,
    /// What confines them.
    pub sandbox: Sandbox,
    cache: Cache,
    compile_seconds: u64,
    health: OnceLock<Result<(), Setback>>,
    support: OnceLock<Result<Support, Setback>>,
    kernels: OnceLock<Result<Vec<u8>, Setback>>,
}

/// A part that compiled and linked.
#[derive(Debug)]
pub struct Program {
    /// The host program.
    pub executable: PathBuf,
    /// The device code.
    pub image: Image,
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
            cache,
            compile_seconds,
            health: OnceLock::new(),
            support: OnceLock::new(),
            kernels: OnceLock::new(),
        }
    }

    /// Finds the part's file and builds it, unless the cache has that very build.
    pub fn build(
        &self,
        rubric: &Rubric,
        part: &Part,
        stage: &Stage,
        evidence: &mut Evidence,
    ) -> Result<Program, Setback> {
        let file = find_file(part, stage, evidence)?;
        let asked = directives::parse(stage.submission().text(&file).unwrap_or_default());
        let dropped = asked.dropped.iter().map(|(line, why)| {
            Finding::new("dropped-flag", why).at(stage.submission().place(&file, *line))
        });
        evidence.findings.extend(dropped);
        let folder =
            stage.part_folder(part, &file, rubric, &asked.headers, &mut evidence.findings)?;
        let (driver, arguments) = (
            driver::source(part, &file),
            compile_arguments(&rubric.flags, &asked.flags),
        );
        files::write_atomically(&folder.join(driver::FILE), &driver)?;

        // A build that was not confined may have read anything, so a confined run never takes it.
        let settings = format!(
            "{:?}",
            (
                env!("CARGO_PKG_VERSION"),
                self.sandbox.layers(),
                self.compile_seconds,
                &arguments,
                LINK_FLAGS,
                &rubric.headers
            )
        );
        let key = cache::digest([
            &settings,
            &self.toolchain.identity(),
            support::RECORDER,
            CUDA_12,
            &driver,
            &stage.submission().hash_for(&part.file),
        ]);
        let (entry, executable) = (Entry::new(&self.cache, &key), folder.join(EXECUTABLE));
        let artefacts = match entry.load(&folder) {
            Some(stored) => {
                files::write_program(&executable, &stored.executable)?;
                stored
            }
            None => {
                let built = self
                    .compile_and_link(&arguments, &folder, stage)?
                    .map_err(|failure| self.explain(&failure, part, stage, &folder, evidence))?;
                entry.save(
                    &folder,
                    &String::from_utf8_lossy(&files::read(&folder.join(INPUTS))?),
                    &built,
                );
                built
            }
        };
        let image = Image::read(artefacts.cubin, &String::from_utf8_lossy(&artefacts.ptx))
            .map_err(|error| Setback::grader(format!("The file compiles, but {error}. This is a fault in the grader: please report it.")))?;
        Ok(Program { executable, image })
    }

    /// The outer error is the grader's; the inner is a tool's, and yet to be explained.
    fn compile_and_link(
        &self,
        arguments: &[&str],
        folder: &Path,
        stage: &Stage,
    ) -> Result<Result<Artefacts, Failure>, Setback> {
        let compile = |arguments: &[&str]| {
            self.tool(&self.toolchain.nvcc, arguments, folder, &[stage.sources()])
        };
        let mut compiled = compile(arguments)?;
        if compiled.as_ref().is_err_and(|failure| {
            REMOVED_IN_CUDA_13
                .iter()
                .any(|name| failure.log.contains(name))
        }) {
            files::write_atomically(&folder.join("warpgrade-cuda12.h"), CUDA_12)?;
            compiled = compile(&[arguments, &["-include", "warpgrade-cuda12.h"]].concat())?;
        }
        if let Err(failure) = compiled {
            return Ok(Err(failure));
        }
        let (support, read) = (self.support()?, |name: &str| {
            files::read(&folder.join(name))
        });
        let mut arguments = ["-o", EXECUTABLE, "driver.o"].map(OsStr::new).to_vec();
        let stubs = support.stubs_for(&read("driver.o")?);
        if !stubs.is_empty() {
            files::write_atomically(&folder.join("unmodelled.cpp"), stubs)?;
            arguments.push(OsStr::new("unmodelled.cpp"));
        }
        arguments.extend(
            [support.recorder.as_os_str()]
                .into_iter()
                .chain(LINK_FLAGS.map(OsStr::new)),
        );
        if let Err(failure) = self.tool(
            &self.toolchain.host,
            &arguments,
            folder,
            &[&support.recorder],
        )? {
            return Ok(Err(failure));
        }
        // nvcc names the cubin after the target in some versions and not in others.
        let cubin = read("driver.sm_90a.cubin").or_else(|_| read("driver.cubin"))?;
        Ok(Ok(Artefacts {
            executable: read(EXECUTABLE)?,
            cubin,
            ptx: read("driver.ptx")?,
        }))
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
        let wall = Duration::from_secs(600 + 5 * self.compile_seconds);
        match process::run(command, wall) {
            Ok((ending, output)) if ending.succeeded() => Ok(Ok(output.text())),
            Ok((ending, output)) => Ok(Err(Failure {
                ending,
                log: output.text(),
            })),
            Err(error) => Err(Setback::grader(format!(
                "The grader cannot start {}: {error}.",
                program.display()
            ))),
        }
    }

    /// A failed build is held against a team only if the same compiler can build something else.
    fn explain(
        &self,
        failure: &Failure,
        part: &Part,
        stage: &Stage,
        folder: &Path,
        evidence: &mut Evidence,
    ) -> Setback {
        evidence.compiler_output = stage.tidy(&failure.log);
        let ours = |what: &str| {
            Setback::grader(format!(
                "The compiler {what}, through no fault of this file. Run `warpgrade doctor`, and grade again."
            ))
        };
        match failure.ending {
            Ending::Flooded => {
                return Setback::team(
                    "The compiler printed over 256 MiB of messages. Fix the first of them.",
                );
            }
            Ending::Exited(status) if status.code() == Some(sandbox::HELPER_FAILED.into()) => {
                return ours("could not be started");
            }
            Ending::Exited(status) if status.signal().is_none() => {}
            _ => return ours("was stopped"),
        }
        let ptx = files::read(&folder.join("driver.ptx")).unwrap_or_default();
        let reading = diagnostics::read(&failure.log, &String::from_utf8_lossy(&ptx), stage);
        match self.check_health(folder) {
            Ok(()) => reading.verdict(part, self.compile_seconds, &mut evidence.findings),
            Err(setback) => setback,
        }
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
        self.tool(&self.toolchain.nvcc, arguments, folder, &[])?.map(drop).map_err(|failure| {
            let said = failure.log.lines().find(|line| line.contains("error")).unwrap_or(failure.log.trim());
            Setback::grader(format!(
                "nvcc {} cannot compile even the grader's own files on this machine ({}). Run `warpgrade doctor`.",
                self.toolchain.version,
                text::clipped(said, 400)
            ))
        })
    }
}

/// The course's flags, the team's, and ours. A team's optimisation level replaces the course's.
fn compile_arguments<'a>(course: &'a [String], team: &'a [String]) -> Vec<&'a str> {
    let is_level = |flag: &String| flag.starts_with("-O");
    let course = course
        .iter()
        .filter(|flag| !(is_level(flag) && team.iter().any(is_level)));
    let ours = [
        TARGET,
        "-lineinfo",
        "--keep",
        "-MD",
        "-MF",
        INPUTS,
        "-I.",
        "-Xcompiler",
        HOST_FLAGS,
        "-c",
        driver::FILE,
        "-o",
        "driver.o",
    ];
    course.chain(team).map(String::as_str).chain(ours).collect()
}

fn find_file(part: &Part, stage: &Stage, evidence: &mut Evidence) -> Result<String, Setback> {
    let name = &part.file;
    match stage.submission().find(name) {
        Match::Found { path, note } => {
            evidence
                .findings
                .extend(note.map(|note| Finding::new("file-match", note)));
            Ok(evidence.file.insert(path).clone())
        }
        Match::Ambiguous(paths) => Err(ambiguous(name, &paths)),
        Match::Unreadable(path, reason) => Err(Setback::team(format!(
            "{path} was not read: {reason}. Hand in the source file itself."
        ))),
        Match::Missing(Some(similar)) => Err(Setback::team(format!(
            "{name} is missing. If {similar} is meant, rename it."
        ))),
        Match::Missing(None) => Err(Setback::team(format!(
            "{name} is missing. Put it in the folder that is graded, under that name."
        ))),
    }
}

fn ambiguous(name: &str, paths: &[String]) -> Setback {
    let listed = text::clipped(&paths.join(" and "), 400);
    Setback::grader(format!(
        "{listed} differ, and each could be {name}. Which is meant? Remove the others, or name the folder to grade."
    ))
}
