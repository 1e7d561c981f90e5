//! One run of an instructor's reference, which is given files and leaves files. `assets/warpgrade.h`
//! and `assets/warpgrade.rs` have the other end.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use tempfile::TempDir;
use warpgrade_reference::item::Item;
use warpgrade_reference::text::counted;
use warpgrade_reference::workload::Fill;

use super::{Runner, answer_of, contents, failure};
use crate::model::answer::{Answer, Example, ReferenceFile, Start};
use crate::model::evidence::Problem;
use crate::model::rubric::Case;
use crate::os::files::{self, FileError};
use crate::os::process::{self, Ending};
use crate::os::sandbox::{Policy, Profile};
use crate::strings;

const MEMORY_BYTES: u64 = 32 << 30;
const FILE_BYTES: u64 = 4 << 30;

/// A reference that waits instead of computing gets this many times its processor time.
const WALL_FACTOR: u64 = 3;

/// The most of a judge's words that is kept.
const MAX_VERDICT: usize = 600;

/// The working folder of one run.
struct Folder(TempDir);

impl Folder {
    /// With the case's values, types, seed and inputs in it.
    fn new(
        case: &Case,
        answer: &Answer,
        seed: u64,
        supplied: &BTreeMap<usize, Vec<u8>>,
    ) -> Result<Self, FileError> {
        let folder = Self(files::scratch_folder(&std::env::temp_dir())?);
        folder.put("case", "seed", seed.to_string())?;
        for (name, text) in &answer.values {
            folder.put("value", name, text)?;
        }
        for (index, input) in answer.buffers.iter().enumerate() {
            if !matches!(input.start, Start::Blank) {
                let name = &case.workload.buffers()[index].name;
                folder.put("input-type", name, described(&input.item))?;
                folder.put("input", name, contents(case, index, seed, supplied))?;
            }
        }
        for wanted in &answer.outputs {
            let output = &wanted.output;
            folder.put("output-type", &output.name, described(&output.item))?;
        }
        Ok(folder)
    }

    fn put(&self, kind: &str, name: &str, bytes: impl AsRef<[u8]>) -> Result<(), FileError> {
        let path = self.0.path().join(format!("{kind}.{name}"));
        std::fs::write(&path, bytes).map_err(FileError::on("write", &path))
    }

    /// A file that the reference has left, if it has.
    fn left(&self, name: &str) -> Result<Option<Vec<u8>>, FileError> {
        let path = self.0.path().join(name);
        path.exists().then(|| files::read(&path)).transpose()
    }

    fn text(&self, name: &str) -> Result<Option<String>, FileError> {
        let text = |bytes: Vec<u8>| strings::clipped(strings::decode(&bytes).trim(), MAX_VERDICT);
        Ok(self.left(name)?.map(text))
    }
}

fn described(item: &Item) -> String {
    let name = item.scalar().map_or("struct", |scalar| scalar.name());
    format!("{} {name}", item.bytes())
}

impl Runner {
    /// Has the reference make an example. `buffers` are the contents that no fill generates.
    pub(super) fn run_reference(
        &self,
        reference: &ReferenceFile,
        case: &Case,
        answer: &Answer,
        seed: u64,
        mut buffers: BTreeMap<usize, Vec<u8>>,
    ) -> Result<Example, Problem> {
        let folder = Folder::new(case, answer, seed, &buffers)?;
        for wanted in &answer.outputs {
            let bytes = wanted.count.as_ref().map_or(wanted.output.bytes(), |_| 0);
            folder.put("expected", &wanted.output.name, vec![0; bytes as usize])?;
        }
        self.run(reference, &folder, None)?;
        let fails = |what: String| Err(failure(reference, what));
        let miscounts = |name: &str, item: &Item, bytes: usize, room: u64| {
            let [given, room] = [bytes as u64, room].map(|bytes| bytes / item.bytes() as u64);
            let given = counted(given, "element");
            fails(format!("gives `{name}` {given}, and its shape has {room}"))
        };
        if folder.left("wrong")?.is_some() {
            return fails("calls `wrong`, which is for a `judge`".into());
        }
        let described = answer.buffers.iter().zip(case.workload.buffers());
        for (index, (input, buffer)) in described.enumerate() {
            let name = &buffer.name;
            match folder.left(&format!("made.{name}"))? {
                Some(made) if made.len() as u64 != buffer.bytes() => {
                    return miscounts(name, &input.item, made.len(), buffer.bytes());
                }
                Some(made) if *made != *contents(case, index, seed, &buffers) => {
                    buffers.insert(index, made);
                }
                None if matches!(input.start, Start::Made) => {
                    return fails(format!("never makes the input `{name}`"));
                }
                _ => {}
            }
        }
        let mut expected = Vec::new();
        for wanted in &answer.outputs {
            let (output, name) = (&wanted.output, &wanted.output.name);
            let fits = |bytes: u64| match wanted.count {
                Some(_) => bytes <= output.bytes() || output.bytes() == 0,
                None => bytes == output.bytes(),
            };
            expected.push(match folder.left(&format!("answer.{name}"))? {
                Some(bytes) if fits(bytes.len() as u64) => bytes,
                Some(bytes) => return miscounts(name, &output.item, bytes.len(), output.bytes()),
                None if answer.has_judge() => Vec::new(),
                None => return fails(format!("never says what is expected of `{name}`")),
            });
        }
        let mut fills = case.workload.buffers().iter().map(|buffer| buffer.fill);
        Ok(Example {
            buffers,
            expected,
            is_fixed: fills.all(|fill| matches!(fill, Fill::Zero | Fill::Poison))
                && folder.left("seeded")?.is_none(),
        })
    }

    /// What the reference's judge has against `found`.
    pub(super) fn run_judge(
        &self,
        reference: &ReferenceFile,
        case: &Case,
        seed: u64,
        example: &Example,
        found: &[Vec<u8>],
    ) -> Result<Option<String>, Problem> {
        let answer = answer_of(case)?;
        let folder = Folder::new(case, answer, seed, &example.buffers)?;
        for ((wanted, expected), found) in answer.outputs.iter().zip(&example.expected).zip(found) {
            folder.put("expected", &wanted.output.name, expected)?;
            folder.put("found", &wanted.output.name, found)?;
        }
        self.run(reference, &folder, Some("judge"))?;
        Ok(folder.text("wrong")?)
    }

    /// Runs the reference as confined as a launcher is, until it has said that it is done.
    fn run(
        &self,
        reference: &ReferenceFile,
        folder: &Folder,
        argument: Option<&str>,
    ) -> Result<(), Problem> {
        let (place, seconds) = (folder.0.path(), reference.seconds);
        let program = place.join("reference");
        files::write_program(&program, &*self.program(reference)?)?;
        let policy = Policy {
            profile: Profile::Launcher,
            read: [self.toolchain.libraries(), vec![program.clone()]].concat(),
            write: vec![place.to_owned()],
            cpu_seconds: Some(seconds),
            memory_bytes: Some(MEMORY_BYTES),
            file_bytes: Some(FILE_BYTES),
        };
        let mut command = self.sandbox.command(policy, &program);
        command
            .args(argument)
            .current_dir(place)
            .env("LD_LIBRARY_PATH", self.toolchain.library_path());
        let (ending, _) = process::run(command, Duration::from_secs(WALL_FACTOR * seconds))
            .map_err(|error| failure(reference, format!("could not be run ({error})")))?;
        let has_ended = folder.left("done")?.or(folder.left("wrong")?).is_some();
        if ending.succeeded() && has_ended {
            return Ok(());
        }
        let too_slow = format!("had not ended after {seconds} s (`limits.reference_seconds`)");
        let what = match (folder.text("misuse")?, ending) {
            (Some(misuse), _) => format!("failed: {misuse}"),
            (_, Ending::TimedOut) => too_slow,
            (_, Ending::Exited(status)) => match status.signal() {
                Some(libc::SIGXCPU) => too_slow,
                Some(_) => format!("crashed ({status})"),
                None => format!("exited instead of returning ({status})"),
            },
            (_, Ending::TooManyThreads) => {
                format!("started more than {} threads", process::MAX_THREADS)
            }
            (_, Ending::Flooded) => "printed too much".into(),
            _ => "was stopped, or got no time to run".into(),
        };
        let role = argument.map_or("", |_| "as a judge ");
        Err(failure(reference, format!("{role}{what}")))
    }
}
