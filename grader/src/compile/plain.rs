//! Building a part as it is written, with nvcc itself. Only this can find that a part does not build.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use super::request::Request;
use super::store::{self, Artefacts};
use super::{Built, Compiler, Failure, PTX, Workspace, diagnostics};
use crate::model::evidence::{Evidence, Problem};
use crate::model::rubric::Part;
use crate::os::process::Ending;
use crate::os::timings::{Activity, timed};
use crate::os::{files, sandbox};

pub(super) const CUDA_12: &str = include_str!("../../assets/cuda12.h");

/// What the compiler mentions when a file needs [`CUDA_12`].
const REMOVED_IN_CUDA_13: [&str; 8] = [
    "\"cudaDeviceProp\" has no member",
    "cudaThreadSynchronize",
    "PFN_cuTensorMapEncodeTiled",
    "cuCtxCreate",
    "cudaMemLocation",
    "cudaMemPrefetchAsync",
    "cudaMemAdvise",
    "cudaGraphAddDependencies",
];

/// Where nvcc lists the files that it read.
const INPUTS: &str = "inputs.d";

impl Compiler {
    /// The outer error is the grader's; the inner is a tool's, and yet to be explained.
    pub(super) fn build_plainly(
        &self,
        request: &Request<'_>,
        workspace: &Workspace,
    ) -> Result<Result<Built, Failure>, Problem> {
        let folder = &request.folder;
        let compile = |more: &[&str]| {
            let asked = request.arguments.iter().map(String::as_str);
            let arguments: Vec<_> = asked
                .chain(["-MD", "-MF", INPUTS])
                .chain(more.iter().copied())
                .collect();
            timed(Activity::Nvcc, || {
                self.tool(
                    &self.toolchain.nvcc,
                    &arguments,
                    folder,
                    &[workspace.copy()],
                )
            })
        };
        let mut compiled = compile(&[])?;
        if compiled.as_ref().is_err_and(|failure| {
            REMOVED_IN_CUDA_13
                .iter()
                .any(|name| failure.log.contains(name))
        }) {
            files::write_atomically(&folder.join("warpgrade-cuda12.h"), CUDA_12)?;
            compiled = compile(&["-include", "warpgrade-cuda12.h"])?;
        }
        if let Err(failure) = compiled {
            return Ok(Err(failure));
        }
        let executable = match self.link(folder)? {
            Ok(executable) => executable,
            Err(failure) => return Ok(Err(failure)),
        };
        Ok(Ok(Built {
            artefacts: Artefacts {
                executable,
                member: 0,
                cubin: files::read(&super::cubin_in(folder, self.gpu))?,
                ptx: files::read(&folder.join(PTX))?,
            },
            inputs: store::prerequisites(&folder.join(INPUTS)),
        }))
    }

    /// A failed build is held against a team only if the same compiler can build something else.
    pub(super) fn explain(
        &self,
        failure: &Failure,
        part: &Part,
        workspace: &Workspace,
        folder: &Path,
        evidence: &mut Evidence,
    ) -> Problem {
        evidence.compiler_output = workspace.sources.tidy(&failure.log);
        let ours = |what: &str| {
            Problem::grader(format!(
                "The compiler {what}, through no fault of this file. Run `warpgrade doctor`, and grade again."
            ))
        };
        match failure.ending {
            Ending::Flooded => {
                return Problem::team(
                    "The compiler printed over 256 MiB of messages. Fix the first of them.",
                );
            }
            Ending::Exited(status) if status.code() == Some(sandbox::HELPER_FAILED.into()) => {
                return ours("could not be started");
            }
            Ending::Exited(status) if status.signal().is_none() => {}
            _ => return ours("was stopped"),
        }
        let ptx = files::read(&folder.join(PTX)).unwrap_or_default();
        let reading = diagnostics::read(&failure.log, &String::from_utf8_lossy(&ptx), workspace);
        match self.check_health(folder) {
            Ok(()) => reading.verdict(part, self.compile_seconds, &mut evidence.findings),
            Err(problem) => problem,
        }
    }
}
