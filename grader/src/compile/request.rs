//! One part, laid out for the compiler: its folder, its driver, its flags and its place in the cache.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use super::store::{self, Entry};
use super::{Compiler, Workspace, driver, link, plain, prologue, support, workspace};
use crate::compile::directives;
use crate::model::evidence::{Evidence, Problem};
use crate::model::image::TYPE_NOTE;
use crate::model::report::Finding;
use crate::model::report::FindingKind;
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::Match;
use crate::os::{cache, files};
use crate::strings;

/// The first lets g++ drop the team's `main`, and all that only it calls, once it has been checked.
/// Sections let the linker do the same. The rest lets a return address be traced to a line.
/// With DWARF 5, addr2line can name the wrong file for a function.
const HOST_FLAGS: &str =
    "-fwhole-program,-ffunction-sections,-fdata-sections,-gdwarf-4,-g1,-fno-optimize-sibling-calls";

/// A part that is ready to be compiled.
pub(super) struct Request<'a> {
    pub part: &'a Part,
    pub folder: PathBuf,
    /// The path of the team's file in the submission.
    pub file: String,
    /// The system headers that it begins with.
    pub prologue: Vec<String>,
    /// Whether it seems to include others, so that one pass is unlikely to serve the host and the device.
    pub includes_more: bool,
    /// For nvcc, run in `folder`.
    pub arguments: Vec<String>,
    pub entry: Entry,
    /// Whether a pass of a shortcut has failed on it.
    pub failed_in_shortcut: AtomicBool,
}

impl Compiler {
    pub(super) fn request<'a>(
        &self,
        rubric: &Rubric,
        part: &'a Part,
        workspace: &Workspace,
        evidence: &mut Evidence,
    ) -> Result<Request<'a>, Problem> {
        let file = find_file(part, workspace, evidence)?;
        let source = workspace.submission().text(&file).unwrap_or_default();
        let asked = directives::parse(source);
        let dropped = asked.dropped.iter().map(|(line, why)| {
            Finding::new(FindingKind::DroppedFlag, why)
                .at(workspace.submission().place(&file, *line))
        });
        evidence.findings.extend(dropped);
        let folder =
            workspace.part_folder(part, &file, rubric, &asked.headers, &mut evidence.findings)?;
        let (driver, arguments) = (
            driver::source(part, &file),
            compile_arguments(&self.target(), &rubric.flags, &asked.flags),
        );
        files::write_atomically(&folder.join(driver::FILE), &driver)?;

        // A build that was not confined may have read anything, so a confined run never takes it.
        let settings = format!(
            "{:?}",
            (
                env!("CARGO_PKG_VERSION"),
                self.sandbox.layers(),
                self.compile_seconds,
                self.shortcuts,
                &arguments,
                link::FLAGS,
                &rubric.headers
            )
        );
        let key = cache::digest([
            &settings,
            &self.toolchain.identity(),
            support::RECORDER,
            plain::CUDA_12,
            TYPE_NOTE,
            &driver,
            &workspace.submission().hash_for(&part.file),
        ]);
        let mut prologue = prologue::headers(source, |name| {
            let own = workspace.submission().text(&workspace::beside(&file, name));
            own.map(String::from)
                .or_else(|| fs::read_to_string(folder.join(name)).ok())
        });
        // A header that the part's folder supplies is not the system's.
        let supplied = prologue.iter().position(|name| folder.join(name).exists());
        prologue.truncate(supplied.unwrap_or(usize::MAX));
        Ok(Request {
            part,
            folder,
            file,
            includes_more: prologue::is_followed_by_more(source, &prologue),
            prologue,
            arguments,
            entry: Entry::new(&self.cache, store::BUILDS, &key),
            failed_in_shortcut: AtomicBool::new(false),
        })
    }

    /// The place in the cache for the `kind` of work that all parts with the flags of `request`, and
    /// the same `details`, can share.
    pub(super) fn entry_for(&self, request: &Request<'_>, kind: &str, details: &[String]) -> Entry {
        let settings = (
            env!("CARGO_PKG_VERSION"),
            self.sandbox.layers(),
            self.toolchain.library_path(),
            &request.arguments,
            details,
        );
        let key = cache::digest([kind, &format!("{settings:?}"), &self.toolchain.identity()]);
        Entry::new(&self.cache, store::SHARED, &key)
    }
}

/// The course's flags, the team's, and ours. A team's optimisation level replaces the course's.
pub(super) fn compile_arguments(target: &str, course: &[String], team: &[String]) -> Vec<String> {
    let is_level = |flag: &String| flag.starts_with("-O");
    let course = course
        .iter()
        .filter(|flag| !(is_level(flag) && team.iter().any(is_level)));
    let ours = [
        target,
        "-lineinfo",
        "--keep",
        "-I.",
        "-Xcompiler",
        HOST_FLAGS,
        "-c",
        driver::FILE,
        "-o",
        link::OBJECT,
    ];
    course
        .chain(team)
        .cloned()
        .chain(ours.map(String::from))
        .collect()
}

fn find_file(
    part: &Part,
    workspace: &Workspace,
    evidence: &mut Evidence,
) -> Result<String, Problem> {
    let name = &part.file;
    match workspace.submission().find(name) {
        Match::Found { path, note } => {
            evidence
                .findings
                .extend(note.map(|note| Finding::new(FindingKind::FileMatch, note)));
            Ok(evidence.file.insert(path).clone())
        }
        Match::Ambiguous(paths) => Err(ambiguous(name, &paths, &mut evidence.findings)),
        Match::Unreadable(path, reason) => Err(Problem::team(format!(
            "{path} was not read: {reason}. Hand in the source file itself."
        ))),
        Match::Missing(Some(similar)) => Err(Problem::team(format!(
            "{name} is missing. Rename the file that is meant; the closest name is {similar}."
        ))),
        Match::Missing(None) => Err(Problem::team(format!(
            "{name} is missing. Put it in the folder that is graded, under that name."
        ))),
    }
}

pub(super) fn ambiguous(name: &str, paths: &[String], findings: &mut Vec<Finding>) -> Problem {
    let listed = strings::clipped(&paths.join(" and "), 400);
    let message = format!(
        "{listed} differ, and each could be {name}. Which is meant? Remove the others, or name the folder to grade."
    );
    findings.push(Finding::new(FindingKind::AmbiguousFile, &message));
    Problem::grader(message)
}
