//! Reading a rubric, and the files that it names.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::model::rubric::{DEFAULT, Rubric, RubricError};
use crate::model::submission::Submission;
use crate::os::files::{self, FileError};
use crate::{strings, unpack};

/// The largest rubric, or header named by one.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The largest reference or input. Each task of a server or a batch is sent a copy.
const MAX_GIVEN_BYTES: u64 = 64 << 20;

/// Our own starters, with their course headers.
#[derive(rust_embed::Embed)]
#[folder = "../fixtures"]
#[include = "*/starter/*"]
#[exclude = "*/situations/*"]
struct Starters;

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
}

impl Snapshot {
    /// Reads the rubric at `path`, or with none the built-in one.
    pub fn read(path: Option<&Path>) -> Result<Self, RubricError> {
        let (source, path) = read(path)?;
        let files = RefCell::new(BTreeMap::new());
        let keep = |name: &str, bytes: &[u8]| {
            (files.borrow_mut()).insert(name.to_owned(), BASE64_STANDARD.encode(bytes));
        };
        let rubric = parse_telling(&source, path, &keep)?;
        let headers = rubric
            .headers
            .into_iter()
            .map(|header| (header.name, header.fallback));
        Ok(Self {
            path: path.to_string_lossy().into_owned().into(),
            headers: headers.collect(),
            files: files.into_inner(),
            solution: rubric.solution_files.as_deref().cloned(),
            source,
        })
    }

    pub fn rubric(&self) -> Result<Rubric, RubricError> {
        let find = |name: &str, _: Option<&Path>| Ok(self.headers.get(name).cloned().flatten());
        let rubric = Rubric::parse_with(&self.source, &self.path, &find, &|name| {
            let bytes = (self.files.get(name)).and_then(|text| BASE64_STANDARD.decode(text).ok());
            Ok(bytes.ok_or_else(|| FileError::absent(Path::new(name)))?)
        })?;
        Ok(rubric.with_solution(self.solution.clone()))
    }
}

/// The rubric at `path`, or with none the built-in one.
pub fn load(path: Option<&Path>) -> Result<Rubric, RubricError> {
    let (source, path) = read(path)?;
    parse(&source, path)
}

/// The rubric's text, and the path that names it in messages.
fn read(path: Option<&Path>) -> Result<(String, &Path), RubricError> {
    let Some(path) = path else {
        return Ok((DEFAULT.into(), Path::new("rubric.toml")));
    };
    let bytes = files::read_at_most(path, MAX_FILE_BYTES)?;
    let source = strings::decode_exactly(&bytes).map_err(|error| RubricError::Invalid {
        path: path.to_owned(),
        line: error.line,
        message: error.to_string(),
        excerpt: error.excerpt,
    })?;
    Ok((source, path))
}

/// Reads `source`. `path` names it in messages, and the files that it names are found beside it.
pub fn parse(source: &str, path: &Path) -> Result<Rubric, RubricError> {
    parse_telling(source, path, &|_, _| ())
}

/// The same, where `tell` hears of each file that is read, other than a header.
fn parse_telling(
    source: &str,
    path: &Path,
    tell: &dyn Fn(&str, &[u8]),
) -> Result<Rubric, RubricError> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let find = |name: &str, written: Option<&Path>| {
        let bytes = match written {
            Some(written) => Some(files::read_at_most(&folder.join(written), MAX_FILE_BYTES)?),
            None => Starters::iter()
                .find(|path| path.ends_with(".cuh") && Path::new(path.as_ref()).ends_with(name))
                .and_then(|path| Starters::get(&path))
                .map(|file| file.data.into_owned()),
        };
        Ok(bytes.map(|bytes| strings::decode(&bytes)))
    };
    let rubric = Rubric::parse_with(source, path, &find, &|name| {
        let bytes = files::read_at_most(&folder.join(name), MAX_GIVEN_BYTES)?;
        tell(name, &bytes);
        Ok(bytes)
    })?;
    // A student has the rubric and not the solution.
    let folder = rubric.solution.as_ref().filter(|_| rubric.is_relative());
    let solution = folder.and_then(|folder| unpack::read(folder).ok());
    Ok(rubric.with_solution(solution))
}

/// The names and texts of the built-in starter that has every file of this rubric, if one has.
pub fn built_in_starter(rubric: &Rubric) -> Option<Vec<(String, String)>> {
    let folder_of = |path: &str| Some(path.rsplit_once('/')?.0.to_owned());
    let has = |folder: &str, file: &str| Starters::get(&format!("{folder}/{file}")).is_some();
    let folder = (Starters::iter().filter_map(|path| folder_of(&path)))
        .find(|folder| rubric.parts.iter().all(|part| has(folder, &part.file)))?;
    let file = |path: &str| {
        let name = path.strip_prefix(&folder)?.strip_prefix('/')?;
        Some((name.into(), strings::decode(&Starters::get(path)?.data)))
    };
    Some(Starters::iter().filter_map(|path| file(&path)).collect())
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
