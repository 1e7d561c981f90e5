//! The rubric: everything that is particular to one assignment, checked and ready to use.

mod cases;
mod checks;
mod error;
mod patterns;
mod questions;
mod rates;
mod rules;
mod schema;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use warpgrade_reference::workload::Workload;

use self::error::Mistake;
pub use self::error::RubricError;
pub use self::patterns::{CallPattern, InstructionPattern};
pub use self::questions::Question;
pub use self::rates::Rate;
pub use self::rules::{Bounds, Rule};
use crate::report::{Points, Unit};
use crate::{cache, files, text};

/// The version of the rubric format.
pub const FORMAT: i64 = 1;

/// The largest rubric, or header named by one.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The text of the built-in rubric.
pub const DEFAULT: &str = include_str!("../../../rubric.toml");

/// Our own copies of course headers.
#[derive(rust_embed::Embed)]
#[folder = "../fixtures"]
#[include = "*/starter/*.cuh"]
struct BuiltInHeaders;

/// One assignment.
#[derive(Clone, Debug)]
pub struct Rubric {
    /// Its name, for reports.
    pub name: String,
    /// A hash of its text and its headers.
    pub hash: String,
    /// The folder of a submission that earns everything. It need not exist where teams are graded.
    pub solution: Option<PathBuf>,
    /// The folder of the files that teams start from, which earn nothing; likewise.
    pub starter: Option<PathBuf>,
    /// The card that its thresholds hold for.
    pub device: Device,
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

/// The card that a rubric's thresholds hold for.
#[derive(Clone, Debug)]
pub struct Device {
    /// Its name in messages.
    pub name: String,
    /// The names that the driver gives it.
    pub driver_names: Vec<String>,
    /// The control copy's bandwidth on an idle card.
    pub control_tb_per_s: f64,
    /// The size of the control copy.
    pub control_bytes: u64,
    /// The most that its memory can do.
    pub peak_tb_per_s: f64,
    /// The most that its tensor cores can do.
    pub peak_tflop_per_s: Option<f64>,
}

impl Device {
    fn resolve(written: schema::Device) -> Result<Self, Mistake> {
        let control_tb_per_s = error::within(&written.control_tb_per_s, 0.001..=100.0)?;
        Ok(Self {
            name: written.name,
            driver_names: written.driver_names,
            control_tb_per_s,
            control_bytes: error::within(&written.control_bytes, 1 << 20..=8 << 30)?,
            peak_tb_per_s: error::within(&written.peak_tb_per_s, control_tb_per_s..=100.0)?,
            peak_tflop_per_s: error::optional_within(written.peak_tflop_per_s.as_ref(), 1.0..=1e6)?,
        })
    }

    /// The most that it can do in this unit, if that is known.
    pub fn peak(&self, unit: Unit) -> Option<f64> {
        match unit {
            Unit::TbPerS => Some(self.peak_tb_per_s),
            Unit::TflopPerS => self.peak_tflop_per_s,
            Unit::GitemsPerS => None,
        }
    }

    /// Whether the card of this name is the one meant.
    pub fn is(&self, driver_name: &str) -> bool {
        self.driver_names.iter().any(|name| name == driver_name)
    }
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
    /// How long one replay may take.
    pub deadline: Duration,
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
    values: BTreeMap<String, i64>,
}

impl Case {
    /// The call as a student would write it.
    pub fn shown(&self) -> String {
        let names = self.workload.buffers().iter().map(|buffer| &buffer.name);
        names.fold(self.call.clone(), |call, name| {
            call.replace(&format!("{{{name}}}"), name)
        })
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
    pub rule: Rule,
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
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
    /// The rubric at `path`, or with none the built-in one.
    pub fn load(path: Option<&Path>) -> Result<Self, RubricError> {
        match path {
            None => Self::parse(DEFAULT, Path::new("rubric.toml")),
            Some(path) => Self::parse(&read_text(path)?, path),
        }
    }

    /// Reads `source`. `path` names it in messages, and headers are found beside it.
    pub fn parse(source: &str, path: &Path) -> Result<Self, RubricError> {
        Self::from_source(source, path.parent().unwrap_or(Path::new(".")))
            .map_err(|mistake| mistake.in_file(path, source))
    }

    fn from_source(source: &str, folder: &Path) -> Result<Self, Mistake> {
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
        let headers = file
            .build
            .header
            .iter()
            .map(|header| read_header(header, folder))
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
        Ok(Self {
            name: file.name,
            solution: file.solution.map(|path| folder.join(path)),
            starter: file.starter.map(|path| folder.join(path)),
            questions: questions::resolve(file.question, file.part.get_ref())?,
            hash: cache::digest(
                [source].into_iter().chain(
                    headers
                        .iter()
                        .filter_map(|header| header.fallback.as_deref()),
                ),
            ),
            device: Device::resolve(match file.device {
                Some(device) => device,
                None => toml::from_str::<schema::WithDevice>(DEFAULT)?.device,
            })?,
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
            parts: file
                .part
                .into_inner()
                .into_iter()
                .map(|part| Part::resolve(part, &forbidden_calls))
                .collect::<Result<_, _>>()?,
        })
    }

    /// The parts with these ids, in the rubric's order; all of them if `ids` is empty.
    pub fn select(&self, ids: &[String]) -> Result<Vec<&Part>, RubricError> {
        let known = || self.parts.iter().map(|part| part.id.as_str());
        match ids.iter().find(|id| !known().any(|known| known == *id)) {
            Some(id) => Err(RubricError::NoSuchPart {
                id: id.clone(),
                suggestion: text::suggestion(id, known()),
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
    fn resolve(part: schema::Part, forbidden_calls: &[CallPattern]) -> Result<Self, Mistake> {
        let cases = cases::resolve(&part)?;
        let checks = checks::resolve(&part.id, part.check, &cases)?;
        let named =
            |name| Ok(Advice::ALL[error::position("advice", name, Advice::ALL.map(Advice::name))?]);
        let advice = match &part.advice {
            Some(names) => names.iter().map(named).collect::<Result<_, Mistake>>()?,
            None if checks
                .iter()
                .any(|check| matches!(check.rule, Rule::Rate(_))) =>
            {
                Advice::ALL.into()
            }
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
            checks,
        })
    }

    /// Its checks on speed, each with what it asks.
    pub fn rates(&self) -> impl Iterator<Item = (&Check, &Rate)> {
        self.checks.iter().filter_map(|check| match &check.rule {
            Rule::Rate(rate) => Some((check, rate)),
            _ => None,
        })
    }

    /// The points on offer.
    pub fn points(&self) -> Points {
        self.checks.iter().map(|check| check.points).sum()
    }
}

fn read_text(path: &Path) -> Result<String, RubricError> {
    Ok(text::decode(&files::read_at_most(path, MAX_FILE_BYTES)?))
}

fn read_header(header: &schema::Header, folder: &Path) -> Result<Header, Mistake> {
    let name = error::file_name(&header.name)?;
    let fallback = match &header.path {
        Some(path) => Some(
            read_text(&folder.join(path.get_ref()))
                .map_err(|error| Mistake::at(path, format!("{error}.")))?,
        ),
        None => BuiltInHeaders::iter()
            .find(|path| Path::new(path.as_ref()).ends_with(&name))
            .and_then(|path| BuiltInHeaders::get(&path))
            .map(|file| text::decode(&file.data)),
    };
    Ok(Header { name, fallback })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;
    use crate::text::tests::{hostile_text, seeded};

    const RUBRICS: [&str; 4] = [
        ".",
        "fixtures/histogram",
        "fixtures/multicast",
        "fixtures/lab10",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 600, ..seeded() })]

        #[test]
        fn a_damaged_rubric_is_read_or_refused_at_one_of_its_lines(
            rubric in select(&RUBRICS[..]),
            at in any::<Index>(),
            value in prop_oneof![hostile_text(), "-?[0-9]{1,20}|nan|inf|\\[\\]|\"[a-z{}]{0,8}\""],
        ) {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(rubric).join("rubric.toml");
            let mut source = read_text(&path).unwrap();
            let starts: Vec<_> = source.match_indices("= ").map(|(at, _)| at + 2).collect();
            let start = *at.get(&starts);
            let length = source[start..].find([',', '\n', ' ']).unwrap();
            source.replace_range(start..start + length, &value);
            match Rubric::parse(&source, &path) {
                Ok(rubric) => {
                    for case in rubric.parts.iter().flat_map(|part| &part.cases) {
                        prop_assert!(case.workload.bytes_moved() > 0);
                    }
                }
                Err(RubricError::Invalid { line, .. }) => prop_assert!((1..=source.lines().count() + 1).contains(&line)),
                Err(other) => prop_assert!(false, "{other}"),
            }
        }
    }
}
