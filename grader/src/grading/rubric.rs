//! Reading a rubric, and the files that it names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use warpgrade_reference::text::joined;

use super::shipped::{self, RUBRIC_FILE, Shipped};
use crate::model::rubric::{DEFAULT, Rubric, RubricError};
use crate::model::submission::Submission;
use crate::os::files::{self, FileError};
use crate::{strings, unpack};

/// The largest rubric, or header named by one.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The largest reference or input. Each task of a server or a batch is sent a copy.
const MAX_GIVEN_BYTES: u64 = 64 << 20;

/// Where a rubric and the files that it names are.
#[derive(Clone, Debug)]
pub enum Origin {
    BuiltIn,
    File(PathBuf),
    Shipped(Shipped),
}

/// A rubric's text and files as they were when it was read, for another process to grade by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub path: PathBuf,
    source: String,
    /// What stands in for each course header that a team leaves out.
    headers: BTreeMap<String, Option<String>>,
    /// Every other file that it names, in Base64, by the path that it has for it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<String, String>,
    /// The staff's solution, if a check times it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    solution: Option<Submission>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_shipped: bool,
}

impl Snapshot {
    /// Reads the rubric that a user means by `word`.
    pub fn read(word: Option<&Path>) -> Result<Self, RubricError> {
        let origin = Origin::of(word)?;
        let source = origin.source()?;
        let files = RefCell::new(BTreeMap::new());
        let keep = |name: &str, bytes: &[u8]| {
            (files.borrow_mut()).insert(name.to_owned(), BASE64_STANDARD.encode(bytes));
        };
        let rubric = origin.parse(&source, &keep)?;
        let headers = rubric
            .headers
            .into_iter()
            .map(|header| (header.name, header.fallback));
        Ok(Self {
            path: origin.path().to_string_lossy().into_owned().into(),
            headers: headers.collect(),
            files: files.into_inner(),
            solution: rubric.solution_files.as_deref().cloned(),
            source,
            is_shipped: matches!(origin, Origin::Shipped(_)),
        })
    }

    pub fn rubric(&self) -> Result<Rubric, RubricError> {
        let find = |name: &str, _: Option<&Path>| Ok(self.headers.get(name).cloned().flatten());
        let rubric = Rubric::parse_with(&self.source, &self.path, &find, &|name| {
            let bytes = (self.files.get(name)).and_then(|text| BASE64_STANDARD.decode(text).ok());
            Ok(bytes.ok_or_else(|| FileError::absent(Path::new(name)))?)
        })?;
        Ok(placed(rubric, self.is_shipped).with_solution(self.solution.clone()))
    }
}

/// The rubric that a user means by `word`.
pub fn load(word: Option<&Path>) -> Result<Rubric, RubricError> {
    Origin::of(word)?.load()
}

/// The rubric in the file at `path`, or with none the built-in one.
pub fn load_file(path: Option<&Path>) -> Result<Rubric, RubricError> {
    (path.map_or(Origin::BuiltIn, |path| Origin::File(path.into()))).load()
}

/// Reads `source`. `path` names it in messages, and the files that it names are found beside it.
pub fn parse(source: &str, path: &Path) -> Result<Rubric, RubricError> {
    Origin::File(path.into()).parse(source, &|_, _| ())
}

/// A shipped rubric has no folders, and one on the disk that has such a name is not its own.
fn placed(mut rubric: Rubric, is_shipped: bool) -> Rubric {
    if is_shipped {
        (rubric.solution, rubric.starter) = (None, None);
    }
    rubric
}

impl Origin {
    /// What `word` names: a file, else a folder with a rubric, else a shipped assignment.
    pub fn of(word: Option<&Path>) -> Result<Self, RubricError> {
        let Some(word) = word else {
            return Ok(Self::BuiltIn);
        };
        let inside = word.join(RUBRIC_FILE);
        if inside.is_file() {
            return Ok(Self::File(inside));
        }
        let is_file = word.symlink_metadata().is_ok() && !word.is_dir();
        let name = (word.to_str()).filter(|name| !is_file && !name.contains(['/', '.']));
        if word.is_dir() && name.and_then(Shipped::named).is_none() {
            let why = format!("that folder has no {RUBRIC_FILE}");
            return Err(FileError::on("read", word)(std::io::Error::other(why)).into());
        }
        let Some(name) = name else {
            return Ok(Self::File(word.into()));
        };
        let unknown = || {
            let why = format!(
                "no rubric file has that name, and no assignment that comes with warpgrade. Those are {}",
                joined(Shipped::all().iter().map(Shipped::name), ", ")
            );
            FileError::on("read", word)(std::io::Error::new(std::io::ErrorKind::NotFound, why))
        };
        Ok(Self::Shipped(Shipped::named(name).ok_or_else(unknown)?))
    }

    pub fn load(&self) -> Result<Rubric, RubricError> {
        self.parse(&self.source()?, &|_, _| ())
    }

    /// The path that names the rubric in messages.
    fn path(&self) -> PathBuf {
        match self {
            Self::BuiltIn => RUBRIC_FILE.into(),
            Self::File(path) => path.clone(),
            Self::Shipped(shipped) => Path::new(shipped.name()).join(RUBRIC_FILE),
        }
    }

    /// The rubric's text.
    pub fn source(&self) -> Result<String, RubricError> {
        let bytes = match self {
            Self::BuiltIn => DEFAULT.into(),
            Self::File(path) => files::read_at_most(path, MAX_FILE_BYTES)?,
            Self::Shipped(_) => self.beside(Path::new(RUBRIC_FILE), MAX_FILE_BYTES)?,
        };
        strings::decode_exactly(&bytes).map_err(|error| RubricError::Invalid {
            path: self.path(),
            line: error.line,
            message: error.to_string(),
            excerpt: error.excerpt,
        })
    }

    /// The file that the rubric has this path for.
    fn beside(&self, written: &Path, limit: u64) -> Result<Vec<u8>, FileError> {
        let path = self.path();
        let path = path.parent().unwrap_or(Path::new(".")).join(written);
        match self {
            Self::Shipped(shipped) => {
                (shipped.file(&written.to_string_lossy())).ok_or_else(|| FileError::absent(&path))
            }
            _ => files::read_at_most(&path, limit),
        }
    }

    /// `tell` hears of each file that is read, other than a header.
    fn parse(&self, source: &str, tell: &dyn Fn(&str, &[u8])) -> Result<Rubric, RubricError> {
        let find = |name: &str, written: Option<&Path>| {
            let bytes = match written {
                Some(written) => Some(self.beside(written, MAX_FILE_BYTES)?),
                None => shipped::header(name),
            };
            Ok(bytes.map(|bytes| strings::decode(&bytes)))
        };
        let rubric = Rubric::parse_with(source, &self.path(), &find, &|name| {
            let bytes = self.beside(Path::new(name), MAX_GIVEN_BYTES)?;
            tell(name, &bytes);
            Ok(bytes)
        })?;
        let rubric = placed(rubric, matches!(self, Self::Shipped(_)));
        // A student has the rubric and not the solution.
        let folder = rubric.solution.as_ref().filter(|_| rubric.is_relative());
        let solution = folder.and_then(|folder| unpack::read(folder).ok());
        Ok(rubric.with_solution(solution))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{Index, select};

    use super::*;
    use crate::strings::tests::{hostile_text, seeded};

    const RUBRICS: [&str; 9] = [
        ".",
        "fixtures/histogram",
        "fixtures/multicast",
        "fixtures/lab10",
        "fixtures/scan",
        "fixtures/wave",
        "fixtures/sgemm",
        "fixtures/rle",
        "fixtures/circles",
    ];

    #[test]
    fn a_snapshot_carries_the_reference_to_where_its_file_is_not() {
        let path =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/own_reference/rubric.toml");
        let sent = serde_json::to_string(&Snapshot::read(Some(&path)).unwrap()).unwrap();
        let mut snapshot: Snapshot = serde_json::from_str(&sent).unwrap();
        snapshot.path = "elsewhere/rubric.toml".into();
        assert_eq!(
            snapshot.rubric().unwrap().hash,
            load(Some(&path)).unwrap().hash
        );
        snapshot
            .files
            .insert("weights.txt".into(), BASE64_STANDARD.encode("lane"));
        assert_ne!(
            snapshot.rubric().unwrap().hash,
            load(Some(&path)).unwrap().hash
        );
    }

    #[test]
    fn a_snapshot_carries_the_solution_only_if_a_check_times_it() {
        for (name, is_timed) in [("scan", true), ("wave", false)] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR"))
                .join(format!("../fixtures/{name}/rubric.toml"));
            let sent = serde_json::to_string(&Snapshot::read(Some(&path)).unwrap()).unwrap();
            let mut snapshot: Snapshot = serde_json::from_str(&sent).unwrap();
            snapshot.path = "elsewhere/rubric.toml".into();
            let [here, there] = [load(Some(&path)), snapshot.rubric()]
                .map(|it| it.unwrap().parts.remove(0).solution_hash);
            assert_eq!((here.is_some(), &here), (is_timed, &there));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 600, ..seeded() })]

        #[test]
        fn a_damaged_rubric_is_read_or_refused_at_one_of_its_lines(
            rubric in select(&RUBRICS[..]),
            at in any::<Index>(),
            value in prop_oneof![hostile_text(), "-?[0-9]{1,20}|nan|inf|\\[\\]|\"[a-z{}]{0,8}\""],
        ) {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(rubric).join("rubric.toml");
            let mut source = std::fs::read_to_string(&path).unwrap();
            let starts: Vec<_> = source.match_indices("= ").map(|(at, _)| at + 2).collect();
            let start = *at.get(&starts);
            let length = source[start..].find([',', '\n', ' ']).unwrap();
            source.replace_range(start..start + length, &value);
            match parse(&source, &path) {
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
