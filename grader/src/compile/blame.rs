//! Whose fault a failed build is. It is the team's only if it recurs, the control builds at that
//! moment, and the machine has what our limits promise.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering;

use super::control::Latest;
use super::diagnostics::{self, Reading};
use super::request::Request;
use super::{Built, Compiler, Failure, PTX, Workspace};
use crate::model::evidence::{Evidence, Problem};
use crate::model::rubric::Rubric;
use crate::os::headroom::{self, Shortage};
use crate::os::process::Ending;
use crate::os::toolchain::{FILE_BYTES, MEMORY_BYTES};
use crate::os::{files, sandbox};
use crate::strings;

/// A disk with less room than this may have cut short a file of an ordinary build.
const ROOM_BYTES: u64 = 16 << 20;

/// nvcc, and the passes that it starts.
const PROCESSES: usize = 8;

/// The inquiry into the failed builds of one submission.
pub(super) struct Inquiry<'a> {
    pub compiler: &'a Compiler,
    pub rubric: &'a Rubric,
    pub workspace: &'a Workspace,
    pub control: Latest,
}

impl Inquiry<'_> {
    /// The build, if a second try succeeds; otherwise what is wrong, and with whom.
    pub fn settle(
        &self,
        request: &Request<'_>,
        first: Failure,
        evidence: &mut Evidence,
    ) -> Result<Built, Problem> {
        self.check_control(&first)?;
        // A shortcut that failed was the first try, so an ordinary error costs no further one.
        let has_recurred = request.failed_in_shortcut.load(Ordering::Relaxed)
            && self.read(request, &first).is_ordinary();
        let failure = if has_recurred {
            first
        } else {
            match self.compiler.build_part(request, self.workspace)? {
                Ok(built) => return Ok(built),
                Err(second) => second,
            }
        };
        let shown = diagnostics::excerpt(&failure.log);
        evidence.compiler_output = self.workspace.sources.tidy(&shown);
        let reading = self.read(request, &failure);
        if !reading.is_ordinary() {
            self.check_control(&failure)?;
            self.compiler.check_installation()?;
        }
        self.check_promises(request, &failure, &reading)
            .map_err(|shortage| {
                Problem::grader(format!(
                    "The file did not compile, but the machine may be at fault: {shortage}, and grade again."
                ))
            })?;
        Err(self.verdict(request, &failure, reading, evidence))
    }

    fn check_control(&self, failure: &Failure) -> Result<(), Problem> {
        self.control.since(failure.ended, || {
            self.compiler
                .check_control(self.rubric, self.workspace.root())
        })
    }

    fn read<'f>(&self, request: &Request<'_>, failure: &'f Failure) -> Reading<'f> {
        let ptx = files::read(&request.folder.join(PTX)).unwrap_or_default();
        diagnostics::read(&failure.log, &String::from_utf8_lossy(&ptx), self.workspace)
    }

    /// A pass that is out of time may be killed with no word of why, so the time is measured.
    fn is_out_of_time(&self, failure: &Failure, reading: &Reading<'_>) -> bool {
        let seconds = self.compiler.compile_seconds as f64;
        // The measure is coarser than the limit.
        !reading.names_an_error() && failure.processor_time.as_secs_f64() >= 0.95 * seconds
    }

    fn check_promises(
        &self,
        request: &Request<'_>,
        failure: &Failure,
        reading: &Reading<'_>,
    ) -> Result<(), Shortage> {
        headroom::disk(&request.folder, ROOM_BYTES)?;
        if reading.names_an_error() && !reading.hints_at_the_machine() {
            return Ok(());
        }
        headroom::processor_seconds(self.compiler.compile_seconds)?;
        if self.is_out_of_time(failure, reading) {
            return Ok(());
        }
        headroom::sizes(MEMORY_BYTES, FILE_BYTES)?;
        headroom::disk(&request.folder, FILE_BYTES)?;
        headroom::threads(PROCESSES)
    }

    fn verdict(
        &self,
        request: &Request<'_>,
        failure: &Failure,
        reading: Reading<'_>,
        evidence: &mut Evidence,
    ) -> Problem {
        let ours = |what: &str| {
            Problem::grader(format!(
                "The compiler {what}, through no fault of this file. Run `warpgrade doctor`, and grade again."
            ))
        };
        let past_a_limit = || {
            Problem::team(format!(
                "Compiling went past a limit ({} s, {} GiB of memory, {} MiB a file). Look for runaway templates, macros or unrolling, or a huge array.",
                self.compiler.compile_seconds,
                MEMORY_BYTES >> 30,
                FILE_BYTES >> 20
            ))
        };
        match failure.ending {
            Ending::Flooded => {
                return Problem::team(
                    "The compiler printed over 256 MiB of messages. Fix the first of them.",
                );
            }
            Ending::Exited(_) if self.is_out_of_time(failure, &reading) => return past_a_limit(),
            Ending::Exited(status) if status.code() == Some(sandbox::HELPER_FAILED.into()) => {
                return ours("could not be started");
            }
            Ending::Exited(status) if status.success() => return ours("left no device code"),
            Ending::Exited(status) if status.signal().is_none() => {}
            _ => return ours("was stopped"),
        }
        let source = self.workspace.submission().text(&request.file);
        if let Some(line) = reading.machine_fault() {
            Problem::grader(format!(
                "The machine failed while compiling ({}). Grade again.",
                strings::clipped(line, 200)
            ))
        } else if source.is_some_and(|text| text.starts_with('\x7f') || text.contains("\0\0")) {
            Problem::team(format!(
                "The file does not compile: {} is not text. Was a compiled program saved over it? Hand in the source file itself.",
                request.file
            ))
        } else if reading.names_a_limit() && !reading.is_at_a_line() {
            past_a_limit()
        } else {
            let named = reading.verdict(request.part, &mut evidence.findings);
            named.unwrap_or_else(|| {
                let said = self.workspace.sources.tidy(&failure.complaint());
                Problem::team(format!(
                    "The compiler fails on this file every time, though it builds others ({said}). Look for a huge array or expression, or a flag that it does not take."
                ))
            })
        }
    }
}
