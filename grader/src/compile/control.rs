//! The control: a small, correct file, built and linked just as a team's is. While it does not
//! build, no failure says anything about a team.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::request::compile_arguments;
use super::{ASK_DOCTOR, Compiler, Failure, driver};
use crate::model::evidence::Problem;
use crate::model::rubric::{Header, Rubric};
use crate::os::files;
use crate::os::timings::{Activity, timed};
use crate::strings;

const SOURCE: &str = "#include <cuda.h>\n\
    __global__ void __warpgrade_control() {}\n\
    __attribute__((used)) void __warpgrade_call(unsigned long long, void **) {\n\
        __warpgrade_control<<<1, 1>>>();\n\
    }\n";

/// The latest control of one submission, and when it began. Parts that failed together share it.
#[derive(Default)]
pub(super) struct Latest(Mutex<Option<(Instant, Result<(), Problem>)>>);

impl Latest {
    /// The result of a control that began after `moment`.
    pub fn since(
        &self,
        moment: Instant,
        control: impl FnOnce() -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|(began, _)| *began < moment);
        let (_, result) = latest.get_or_insert_with(|| (Instant::now(), control()));
        result.clone()
    }
}

impl Compiler {
    /// Whether a small, correct file compiles and links, in a new folder inside `scratch`.
    pub fn check_health(&self, scratch: &Path) -> Result<(), Problem> {
        self.build_control(&[], &[], scratch)?
            .map_err(|failure| self.cannot_build(&failure))
    }

    /// The same with the rubric's flags, which are at fault if it builds only without them.
    pub(crate) fn check_control(&self, rubric: &Rubric, scratch: &Path) -> Result<(), Problem> {
        let with_flags = || self.build_control(&rubric.flags, &rubric.headers, scratch);
        if with_flags()?.is_ok() {
            return Ok(());
        }
        self.check_health(scratch)?;
        // The machine may have recovered in between.
        with_flags()?.map_err(|failure| {
            if rubric.flags.is_empty() {
                return self.cannot_build(&failure);
            }
            Problem::grader(format!(
                "The rubric has a mistake: no file builds with its `build.flags`, `{}` ({}). Staff should remove the flag at fault. The grader itself compiles for {}, so no flag may name a GPU.",
                rubric.flags.join(" "),
                failure.complaint(),
                self.gpu.sm_target
            ))
        })
    }

    fn build_control(
        &self,
        flags: &[String],
        headers: &[Header],
        scratch: &Path,
    ) -> Result<Result<(), Failure>, Problem> {
        let folder = files::scratch_folder(scratch)?;
        // A flag may include one of the course's headers.
        for Header { name, fallback } in headers {
            let text = fallback.as_deref().unwrap_or_default();
            files::write_atomically(&folder.path().join(name), text)?;
        }
        files::write_atomically(&folder.path().join(driver::FILE), SOURCE)?;
        let arguments = compile_arguments(&self.target(), flags, &[]);
        let built = self.build_plainly(&arguments, folder.path(), &[], Activity::OwnCode)?;
        Ok(built.map(drop))
    }

    /// Compiles a file of ours, which can fail only if the machine is at fault.
    pub(super) fn own_file(&self, arguments: &[&str], folder: &Path) -> Result<(), Problem> {
        let compile = || self.tool(&self.toolchain.nvcc, arguments, folder, &[]);
        let compiled = timed(Activity::OwnCode, compile)?;
        compiled
            .map(drop)
            .map_err(|failure| self.cannot_build(&failure))
    }

    /// Whether the compiler, if it was fetched into the cache, is as it came.
    pub(crate) fn check_installation(&self) -> Result<(), Problem> {
        match self.damage.get_or_init(|| self.toolchain.damaged_file()) {
            None => Ok(()),
            Some(file) => Err(Problem::grader(format!(
                "The fetched nvcc is damaged: {} has changed. Run again with --fetch-nvcc.",
                file.display()
            ))),
        }
    }

    fn cannot_build(&self, failure: &Failure) -> Problem {
        let advice = if failure.log.contains("bits/mathcalls.h") {
            " It is too old for this system's C library. Install a later one, or unset WARPGRADE_NVCC and add --fetch-nvcc."
        } else {
            ASK_DOCTOR
        };
        self.check_installation().err().unwrap_or_else(|| {
            Problem::grader(format!(
                "nvcc {} cannot build even the grader's own files on this machine ({}).{advice}",
                self.toolchain.version,
                failure.complaint()
            ))
        })
    }
}

impl Failure {
    /// The line of the log that is most likely to say what went wrong.
    pub(super) fn complaint(&self) -> String {
        let is_complaint = |line: &&str| {
            !line.starts_with(char::is_whitespace)
                && ["error", "fatal", "undefined", "cannot"]
                    .iter()
                    .any(|word| line.contains(word))
        };
        let line = self.log.lines().find(is_complaint);
        match line.unwrap_or(self.log.trim()) {
            "" => "it printed nothing".into(),
            said => strings::clipped(said, 400),
        }
    }
}
