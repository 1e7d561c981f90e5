//! The rubric: everything that is particular to one assignment, checked and ready to use.

mod buffers;
mod cases;
mod checks;
mod device;
mod error;
mod formula;
mod given;
mod harness;
mod instruction;
mod kernels;
mod keys;
mod leaving_out;
mod outputs;
mod patterns;
mod questions;
mod reference;
mod schema;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use warpgrade_reference::gpu::GpuModel;
use warpgrade_reference::workload::Workload;

pub use self::buffers::cpp_name;
pub use self::device::{Device, device_table};
pub use self::error::{Mistake, NoPart, RubricError, optional_within, position, within};
use self::given::Given;
pub use self::given::ReadFile;
pub use self::harness::{Argument, Harness};
pub use self::instruction::InstructionPattern;
pub use self::keys::{Keys, Registration};
pub use self::patterns::CallPattern;
pub use self::questions::Question;
pub use self::schema::Text;
pub use self::values::MAX_BUFFER_BYTES;
use super::answer::Answer;
use super::check::{Kind, SpeedGoal};
use crate::model::points::Points;
use crate::model::report::Scale;
use crate::model::submission::{Match, Submission};
use crate::os::cache;
use crate::strings;

/// The version of the rubric format.
pub const FORMAT: i64 = 1;

/// The text of the built-in rubric.
pub const DEFAULT: &str = include_str!("../../../../rubric.toml");

/// Gives the text to use for the course header of this name, from the path that the rubric has
/// for it if it has one.
pub type FindHeader<'a> = &'a dyn Fn(&str, Option<&Path>) -> Result<Option<String>, RubricError>;

/// One assignment.
#[derive(Clone, Debug)]
pub struct Rubric {
    /// Its name, for reports.
    pub name: String,
    /// A hash of its text and of the files that it names.
    pub hash: String,
    /// The folder of a submission that earns everything. It need not exist where teams are graded.
    pub solution: Option<PathBuf>,
    /// The folder of the files that teams start from, which earn nothing; likewise.
    pub starter: Option<PathBuf>,
    /// The card that its thresholds hold for.
    pub device: Device,
    /// The model of that card, which launchers are told of and kernels are compiled for.
    pub gpu: &'static GpuModel,
    /// What the rubric says of that model beyond its names, as the text that finds stored results.
    pub stated_gpu: Option<String>,
    /// Whether grades are final on every card that runs its code.
    pub any_card: bool,
    /// The files in `solution`, if a check times them and they are on this machine. No team may see them.
    pub solution_files: Option<Arc<Submission>>,
    /// Flags for nvcc.
    pub flags: Vec<String>,
    /// The course's headers.
    pub headers: Vec<Header>,
    /// Processor time for each of the compiler's processes.
    pub compile_seconds: u64,
    /// Processor time for one call of a launcher.
    pub launcher_seconds: u64,
    /// Its parts, in order.
    pub parts: Vec<Part>,
    /// The write-up's questions, which staff mark.
    pub questions: Vec<Question>,
}

/// A header that the course hands out.
#[derive(Clone, Debug)]
pub struct Header {
    /// The name that it is included by.
    pub name: String,
    /// What to use when a team leaves it out.
    pub fallback: Option<String>,
}

/// One file of an assignment, and how it is graded.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its id in reports and in `--part`.
    pub id: String,
    /// Its title.
    pub title: String,
    /// The name of its source file.
    pub file: String,
    /// The calls that are recorded and run, each apart from the others. Never empty.
    pub cases: Vec<Case>,
    /// The functions that its launcher may not call.
    pub forbidden_calls: Vec<CallPattern>,
    /// The advice that it gives.
    pub advice: Vec<Advice>,
    /// Whether finding the order of the data is the exercise, so that only staff are shown it.
    pub is_puzzle: bool,
    /// Whether its rubric has a puzzle, whose answer a swizzle in this part could give away.
    pub(crate) is_beside_puzzle: bool,
    /// How long one replay may take.
    pub deadline: Duration,
    /// A hash of the staff's solution to it, if the rubric has those files.
    pub solution_hash: Option<String>,
    /// Its checks. The first two are `compiles` and `launch`.
    pub checks: Vec<Check>,
}

/// One call of a launcher.
#[derive(Clone, Debug)]
pub struct Case {
    /// Its id; empty when the part has no `cases`.
    pub id: String,
    /// The C++ expression, in which `{name}` stands for a buffer.
    pub call: String,
    /// Its buffers and reference kernel.
    pub workload: Workload,
    /// Those of its values that are whole numbers.
    pub(crate) values: BTreeMap<String, i64>,
    pub(crate) harness: Harness,
    /// Whether it is too large for the simulator. Such cases come last in their part.
    pub(crate) is_gpu_only: bool,
    /// How the host judges it. With none, the output of its kernel is compared where it lies.
    pub(crate) answer: Option<Arc<Answer>>,
}

impl Case {
    /// The most operations that the simulator is given in a case that the host judges: those of a
    /// product of 1024³.
    pub(crate) const MAX_SIMULATED_FLOPS: f64 = (1u64 << 31) as f64;

    /// The call as a student would write it.
    pub fn shown(&self) -> String {
        let names = self.workload.buffers().iter().map(|buffer| &buffer.name);
        names.fold(self.call.clone(), |call, name| {
            call.replace(&format!("{{{name}}}"), name)
        })
    }

    pub(crate) fn has_host_arrays(&self) -> bool {
        self.harness.arguments.iter().any(|it| it.is_on_host)
    }

    /// Whether it is more than a call with plain buffers, one of which a built-in kernel computes.
    pub(crate) fn is_elaborate(&self) -> bool {
        let is_plain = |argument: &Argument| *argument == Argument::default();
        self.answer.is_some()
            || self.is_gpu_only
            || !self.harness.setup.is_empty()
            || !self.harness.arguments.iter().all(is_plain)
    }

    /// `message`, with the case's id before it if it has one.
    pub fn label(&self, message: &str) -> String {
        if self.id.is_empty() {
            message.to_owned()
        } else {
            format!("{}: {message}", self.id)
        }
    }
}

/// One check of a part.
#[derive(Clone, Debug)]
pub struct Check {
    /// Its id in reports.
    pub id: String,
    /// What it asks.
    pub kind: Arc<dyn Kind>,
    /// What it earns. With none it is a gate.
    pub points: Points,
    /// The earlier checks that must pass first, by index.
    pub needs: Vec<usize>,
    /// Advice for a team that fails it.
    pub hint: Option<String>,
    /// When Gradescope shows it to students.
    pub visibility: Visibility,
}

/// When Gradescope shows a check to students, from soonest to never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    /// At once.
    #[default]
    Visible,
    /// After the last due date.
    AfterDueDate,
    /// Once grades are published.
    AfterPublished,
    /// Never.
    Hidden,
}

/// Something about a launch that is worth a finding, and never a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// Registers are spilled to memory.
    RegisterSpills,
    /// A block is no multiple of 32 threads.
    PartialWarp,
    /// There are fewer blocks than SMs.
    IdleSms,
}

impl Advice {
    const ALL: [Self; 3] = [Self::RegisterSpills, Self::PartialWarp, Self::IdleSms];

    /// Its name in a rubric, and the kind of its finding.
    pub fn name(self) -> &'static str {
        match self {
            Self::RegisterSpills => "register-spills",
            Self::PartialWarp => "partial-warp",
            Self::IdleSms => "idle-sms",
        }
    }
}

/// A way in which the TMA touches global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transfer {
    /// Global to shared.
    Load,
    /// Shared to global.
    Store,
    /// Shared, combined into global.
    Reduce,
}

impl Rubric {
    /// [`Rubric::parse_with`], for a rubric that names no other files than headers.
    #[cfg(test)]
    pub fn parse(source: &str, path: &Path, find: FindHeader<'_>) -> Result<Self, RubricError> {
        let none = |name: &str| Err(crate::os::files::FileError::absent(Path::new(name)).into());
        Self::parse_with(source, path, find, &none)
    }

    /// Reads `source`. `path` names it in messages, and folders are found beside it.
    pub fn parse_with(
        source: &str,
        path: &Path,
        find: FindHeader<'_>,
        read: ReadFile<'_>,
    ) -> Result<Self, RubricError> {
        Self::from_source(source, path.parent().unwrap_or(Path::new(".")), find, read)
            .map_err(|mistake| mistake.in_file(path, source))
    }

    fn from_source(
        source: &str,
        folder: &Path,
        find: FindHeader<'_>,
        read: ReadFile<'_>,
    ) -> Result<Self, Mistake> {
        // The version comes first, because a later format may have keys that this one refuses.
        let document = toml::de::Deserializer::parse(source)?;
        let format = schema::Versioned::deserialize(document)?.format;
        if *format.get_ref() != FORMAT {
            return Err(Mistake::at(
                &format,
                format!(
                    "this warpgrade reads format {FORMAT}. A later format needs a later warpgrade."
                ),
            ));
        }
        let file: schema::Rubric = toml::from_str(source)?;
        // A check's keys depend on its kind, so its table is kept as it was written.
        let document = DeTable::parse(source)?;
        let written_parts = items(document.get_ref().get("part"));
        let device = match file.device {
            Some(device) => device,
            None => toml::from_str::<schema::WithDevice>(DEFAULT)?.device,
        };
        let device::Resolved {
            device,
            gpu,
            stated,
        } = device::resolve(&device)?;
        let headers = file
            .build
            .header
            .iter()
            .map(|written| header(written, find))
            .collect::<Result<Vec<_>, _>>()?;
        error::distinct("part", file.part.get_ref().iter().map(|part| &part.id))?;
        if file.part.get_ref().is_empty() {
            return Err(Mistake::at(
                &file.part,
                "a rubric needs at least one [[part]].",
            ));
        }
        let forbidden_calls = file
            .forbidden_calls
            .iter()
            .map(CallPattern::resolve)
            .collect::<Result<Vec<_>, _>>()?;
        let questions = questions::resolve(file.question, file.part.get_ref())?;
        let seconds = error::optional_within(file.limits.reference_seconds.as_ref(), 1..=3600)?;
        let given = Given::new(read, seconds.unwrap_or(120));
        let has_puzzle = file.part.get_ref().iter().any(|part| part.puzzle);
        let parts: Vec<_> = (file.part.into_inner().into_iter().zip(written_parts))
            .map(|(part, written)| {
                let checks = items(written.get_ref().get("check"));
                let id = part.id.clone();
                let part = Part::resolve(part, checks, gpu, &forbidden_calls, &given)?;
                match part.is_relative() && file.solution.is_none() {
                    true => Err(Mistake::at(&id, "this part's speed is relative to the staff's solution. Name its folder at the top of the rubric, as in solution = \"solution\".")),
                    false => Ok(Part { is_beside_puzzle: has_puzzle, ..part }),
                }
            })
            .collect::<Result<_, _>>()?;
        let is_relative = |(_, goal): (_, SpeedGoal)| goal.scale == Scale::Relative;
        let speeds = || parts.iter().flat_map(Part::speeds);
        let any_card =
            (file.any_card).unwrap_or(speeds().any(is_relative) && speeds().all(is_relative));
        let files = given.hashes();
        Ok(Self {
            name: file.name,
            solution: file.solution.map(|path| folder.join(path)),
            starter: file.starter.map(|path| folder.join(path)),
            questions,
            hash: cache::digest(
                [source]
                    .into_iter()
                    .chain(
                        headers
                            .iter()
                            .filter_map(|header| header.fallback.as_deref()),
                    )
                    .chain(files.iter().map(String::as_str)),
            ),
            device,
            stated_gpu: stated,
            any_card,
            solution_files: None,
            gpu,
            flags: file.build.flags,
            headers,
            compile_seconds: error::optional_within(
                file.limits.compile_seconds.as_ref(),
                1..=3600,
            )?
            .unwrap_or(120),
            launcher_seconds: error::optional_within(
                file.limits.launcher_seconds.as_ref(),
                1..=3600,
            )?
            .unwrap_or(10),
            parts,
        })
    }

    /// Whether a check times the staff's solution.
    pub fn is_relative(&self) -> bool {
        self.parts.iter().any(Part::is_relative)
    }

    /// The same rubric, with the files of the staff's solution if there are any.
    pub fn with_solution(mut self, files: Option<Submission>) -> Self {
        let Some(files) = files else { return self };
        for part in &mut self.parts {
            let is_there = !matches!(files.find(&part.file), Match::Missing(_));
            part.solution_hash = is_there.then(|| files.hash_for(&part.file));
        }
        self.solution_files = Some(files.into());
        self
    }

    /// Whether a result is final if every check was decided on the card of this name.
    pub fn is_final_on(&self, card: Option<&str>) -> bool {
        card.is_some_and(|name| self.any_card || self.device.is(name))
    }

    /// The parts with these ids. With none it is all of them, or those of the one file that was named.
    pub fn parts_to_grade(
        &self,
        ids: &[String],
        submission: &Submission,
    ) -> Result<Vec<&Part>, NoPart> {
        let mut parts = self.select(ids)?;
        if let Some(file) = submission.single_file().filter(|_| ids.is_empty()) {
            parts.retain(|part| matches!(submission.find(&part.file), Match::Found { path, .. } if path == file));
            if parts.is_empty() {
                let suggestion =
                    strings::suggestion(file, self.parts.iter().map(|part| part.file.as_str()));
                return Err(NoPart::OfFile {
                    file: file.into(),
                    suggestion,
                });
            }
        }
        Ok(parts)
    }

    /// The parts with these ids, in the rubric's order; all of them if `ids` is empty.
    pub fn select(&self, ids: &[String]) -> Result<Vec<&Part>, RubricError> {
        let known = || self.parts.iter().map(|part| part.id.as_str());
        match ids.iter().find(|id| !known().any(|known| known == *id)) {
            Some(id) => Err(RubricError::NoSuchPart {
                id: id.clone(),
                suggestion: strings::suggestion(id, known()),
            }),
            None => Ok(self
                .parts
                .iter()
                .filter(|part| ids.is_empty() || ids.contains(&part.id))
                .collect()),
        }
    }
}

impl Part {
    fn resolve(
        part: schema::Part,
        checks: &[Spanned<DeValue<'_>>],
        gpu: &'static GpuModel,
        forbidden_calls: &[CallPattern],
        given: &Given<'_>,
    ) -> Result<Self, Mistake> {
        let cases = cases::resolve(&part, given)?;
        let checks = checks::resolve(&part.id, checks, &cases, gpu)?;
        let named =
            |name| Ok(Advice::ALL[error::position("advice", name, Advice::ALL.map(Advice::name))?]);
        let advice = match &part.advice {
            Some(names) => names.iter().map(named).collect::<Result<_, Mistake>>()?,
            None if checks.iter().any(|check| check.kind.speed().is_some()) => Advice::ALL.into(),
            None => Vec::new(),
        };
        Ok(Self {
            title: part.title.unwrap_or_else(|| part.id.get_ref().clone()),
            file: error::file_name(&part.file)?,
            deadline: Duration::from_secs_f64(error::within(&part.deadline_seconds, 0.1..=3600.0)?),
            id: part.id.into_inner(),
            forbidden_calls: forbidden_calls.into(),
            cases,
            advice,
            is_puzzle: part.puzzle,
            is_beside_puzzle: false,
            solution_hash: None,
            checks,
        })
    }

    /// The checks that must hold before the one at `index` counts, nearest cause first.
    pub fn prerequisites(&self, index: usize) -> Vec<usize> {
        let checks = &self.checks;
        // The first two are `compiles` and `launch`.
        let mut needed: Vec<_> = (0..index.min(2))
            .chain(checks[index].needs.iter().copied())
            .collect();
        let mut next = 0;
        while let Some(&need) = needed.get(next) {
            let further = checks[need].needs.iter().copied();
            let further: Vec<_> = further
                .filter(|further| !needed.contains(further))
                .collect();
            needed.extend(further);
            next += 1;
        }
        let is_gate = |other: &usize| {
            checks[index].points > Points::ZERO && checks[*other].points == Points::ZERO
        };
        needed.extend((2..checks.len()).filter(is_gate));
        needed
    }

    /// When the result of the check at `index` may be shown. It tells whether its prerequisites held,
    /// so it is as hidden as any of them.
    pub fn visibility(&self, index: usize) -> Visibility {
        let involved = self.prerequisites(index).into_iter().chain([index]);
        involved
            .map(|check| self.checks[check].visibility)
            .max()
            .unwrap_or_default()
    }

    /// Its checks on speed, each with what it asks.
    pub fn speeds(&self) -> impl Iterator<Item = (&Check, SpeedGoal)> {
        self.checks
            .iter()
            .filter_map(|check| Some((check, check.kind.speed()?)))
    }

    /// The cases that are timed beside the staff's solution, in order.
    pub fn relative_cases(&self) -> BTreeSet<usize> {
        let goals = self.speeds().map(|(_, goal)| goal);
        let relative = goals.filter(|goal| goal.scale == Scale::Relative);
        relative.map(|goal| goal.case).collect()
    }

    fn is_relative(&self) -> bool {
        !self.relative_cases().is_empty()
    }

    /// The points on offer.
    pub fn points(&self) -> Points {
        self.checks.iter().map(|check| check.points).sum()
    }
}

fn header(written: &schema::Header, find: FindHeader<'_>) -> Result<Header, Mistake> {
    let name = error::file_name(&written.name)?;
    let path = written.path.as_ref();
    let fallback = find(&name, path.map(|path| Path::new(path.get_ref())))
        .map_err(|error| Mistake::at(path.unwrap_or(&written.name), format!("{error}.")))?;
    Ok(Header { name, fallback })
}

/// The items of a list in the document; none of anything else.
fn items<'d, 'i>(list: Option<&'d Spanned<DeValue<'i>>>) -> &'d [Spanned<DeValue<'i>>] {
    list.and_then(|list| list.get_ref().as_array())
        .map_or(&[], |items| items)
}
