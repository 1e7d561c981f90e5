//! The sample assignments that are built into the binary: each folder of `fixtures/` with a starter.
//!
//! Students have the binary too, so it holds only what a course would hand out. No other subfolder
//! than `starter/` is embedded, and no CUDA file outside that.

use std::collections::BTreeSet;

use rust_embed::Embed;

use crate::model::rubric::{DEFAULT, Rubric};
use crate::model::submission::Submission;
use crate::strings;

pub const RUBRIC_FILE: &str = "rubric.toml";

const STARTER: &str = "starter/";

#[derive(Embed)]
#[folder = "../fixtures"]
#[include = "*/starter/*"]
#[exclude = "*/*/starter/*"]
struct Starters;

/// Rubrics, references and inputs. Cargo notices no new folder, but it does notice the new row in
/// `fixtures/README.md`, which is embedded for that reason.
#[derive(Embed)]
#[folder = "../fixtures"]
#[exclude = "*/*/*"]
#[exclude = "*.cu"]
#[exclude = "*/smaller.toml"]
struct Beside;

/// One shipped assignment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shipped(String);

impl Shipped {
    /// In the order of their names.
    pub fn all() -> Vec<Self> {
        let of = |path: &str| Some(Self(path.split_once('/')?.0.into()));
        let all: BTreeSet<_> = Starters::iter().filter_map(|path| of(&path)).collect();
        all.into_iter().collect()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().into_iter().find(|it| it.0 == name)
    }

    /// The one whose starter has every file of this rubric, if one has.
    pub fn fitting(rubric: &Rubric) -> Option<Self> {
        Self::all().into_iter().find(|it| {
            let has = |file| it.file(&format!("{STARTER}{file}")).is_some();
            rubric.parts.iter().all(|part| has(&part.file))
        })
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// The file at this path in its folder. A folder with no rubric is the built-in rubric's.
    pub fn file(&self, path: &str) -> Option<Vec<u8>> {
        let whole = format!("{}/{path}", self.0);
        match Starters::get(&whole).or_else(|| Beside::get(&whole)) {
            Some(file) => Some(file.data.into_owned()),
            None => (path == RUBRIC_FILE).then(|| DEFAULT.into()),
        }
    }

    /// Each of its files, with its path in its folder.
    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        let own = |path: &str| Some(path.strip_prefix(&self.0)?.strip_prefix('/')?.to_owned());
        let embedded = Starters::iter().chain(Beside::iter());
        let mut paths: BTreeSet<_> = embedded.filter_map(|path| own(&path)).collect();
        paths.insert(RUBRIC_FILE.into());
        let file = |path: String| self.file(&path).map(|bytes| (path, bytes));
        paths.into_iter().filter_map(file).collect()
    }

    /// The files that teams start from.
    pub fn starter(&self) -> Submission {
        let file = |(path, bytes): (String, Vec<u8>)| {
            Some((path.strip_prefix(STARTER)?.into(), strings::decode(&bytes)))
        };
        Submission {
            files: self.files().into_iter().filter_map(file).collect(),
            ..Submission::default()
        }
    }
}

/// Our own copy of a course header, from whichever starter has it.
pub fn header(name: &str) -> Option<Vec<u8>> {
    let mut all = Shipped::all().into_iter();
    let path = format!("{STARTER}{name}");
    (all.find_map(|it| it.file(&path))).filter(|_| name.ends_with(".cuh"))
}
