//! The assignments under `fixtures/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::{Graded, folder, grade_with, root};

/// The assignment of the built-in rubric, whose folder has none of its own.
pub const BUILT_IN: &str = "lab9";

const FOR_BLACKWELL: &str = "pairs";

#[derive(Clone, Default)]
pub struct Assignment {
    pub name: String,
    /// Holds a changed rubric, if that is to be used.
    changed: Option<Arc<TempDir>>,
}

/// The names of the folders in `parent`, in order.
pub fn folders(parent: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(parent)
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_dir())
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

impl Assignment {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            changed: None,
        }
    }

    /// Those that the simulator and a Hopper card can run.
    pub fn all() -> Vec<Self> {
        let names = folders(&root().join("fixtures"));
        names
            .iter()
            .filter(|name| *name != FOR_BLACKWELL)
            .map(|name| Self::named(name))
            .collect()
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        root().join("fixtures").join(&self.name).join(inside)
    }

    pub fn rubric(&self) -> PathBuf {
        if let Some(folder) = &self.changed {
            return folder.path().join("rubric.toml");
        }
        match self.name.as_str() {
            BUILT_IN => root().join("rubric.toml"),
            _ => self.path("rubric.toml"),
        }
    }

    /// The same assignment, after `change` has seen the id and the table of each of its parts.
    pub fn with_parts_changed(&self, change: impl Fn(&str, &mut toml::Value)) -> Self {
        let mut rubric: toml::Table = fs::read_to_string(self.rubric()).unwrap().parse().unwrap();
        for part in rubric["part"].as_array_mut().unwrap() {
            let id = part["id"].as_str().unwrap().to_owned();
            change(&id, part);
        }
        let folder = folder(&[("rubric.toml", rubric.to_string())]);
        std::os::unix::fs::symlink(self.path("starter"), folder.path().join("starter")).unwrap();
        Self {
            name: self.name.clone(),
            changed: Some(Arc::new(folder)),
        }
    }

    /// The `values` that make some of its parts quicker to simulate, by the part's id.
    pub fn smaller_values(&self) -> toml::Table {
        let text = fs::read_to_string(self.path("smaller.toml"));
        text.unwrap_or_default().parse().unwrap()
    }

    /// The ids of its rubric's parts, in order.
    pub fn parts(&self) -> Vec<String> {
        let rubric: toml::Table = fs::read_to_string(self.rubric()).unwrap().parse().unwrap();
        let parts = rubric["part"].as_array().unwrap().iter();
        parts
            .map(|part| part["id"].as_str().unwrap().into())
            .collect()
    }

    /// Grades `submission` by this assignment's rubric.
    pub fn grade(
        &self,
        submission: &Path,
        arguments: &[&str],
        environment: &[(&str, &str)],
    ) -> Graded {
        grade_with(submission, arguments, |command| {
            command.envs(environment.iter().copied());
            if self.name != BUILT_IN {
                command.arg("--rubric").arg(self.rubric());
            }
        })
    }

    /// Grades its `solution` or its `starter`.
    pub fn grade_own(&self, folder: &str, arguments: &[&str]) -> Graded {
        self.grade(&self.path(folder), arguments, &[])
    }
}
