//! Linking a compiled driver to the recording runtime.

use std::ffi::OsStr;
use std::path::Path;

use super::{Compiler, Failure};
use crate::model::evidence::Problem;
use crate::os::files;
use crate::os::timings::{Activity, timed};

pub(super) const FLAGS: [&str; 4] = [
    "-no-pie",
    "-pthread",
    "-ldl",
    "-Wl,--gc-sections,--wrap=dlopen,--wrap=dlsym,--wrap=fork,--wrap=system,--wrap=popen",
];

pub(super) const OBJECT: &str = "driver.o";
const RECORDER: &str = "warpgrade-recorder.o";
pub(super) const EXECUTABLE: &str = "launcher";

impl Compiler {
    /// The program made of the [`OBJECT`] in `folder`.
    pub(super) fn link(&self, folder: &Path) -> Result<Result<Vec<u8>, Failure>, Problem> {
        let support = self.support()?;
        let mut arguments = ["-o", EXECUTABLE, OBJECT].map(OsStr::new).to_vec();
        let stubs = support.stubs_for(&files::read(&folder.join(OBJECT))?);
        if !stubs.is_empty() {
            files::write_atomically(&folder.join("unmodelled.cpp"), stubs)?;
            arguments.push(OsStr::new("unmodelled.cpp"));
        }
        files::write_atomically(&folder.join(RECORDER), &support.recorder)?;
        arguments.push(OsStr::new(RECORDER));
        arguments.extend(FLAGS.map(OsStr::new));
        let linked = timed(Activity::Link, || {
            self.tool(&self.toolchain.host, &arguments, folder, &[])
        })?;
        Ok(match linked {
            Ok(_) => Ok(files::read(&folder.join(EXECUTABLE))?),
            Err(failure) => Err(failure),
        })
    }
}
