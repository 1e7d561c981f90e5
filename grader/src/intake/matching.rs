//! Which of a team's files a rubric's file name means.

use super::Submission;
use crate::text;

/// The answer to "where is this file?".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Match {
    /// Here. The note says so when that took a choice.
    Found {
        /// Its path in the submission.
        path: String,
        /// What was matched to what, unless it is obvious.
        note: Option<String>,
    },
    /// Any of these could be meant, and they differ.
    Ambiguous(Vec<String>),
    /// It is there, but was not read: the path and the reason.
    Unreadable(String, String),
    /// Nowhere. The text is the path of a file with a similar name.
    Missing(Option<String>),
}

impl Submission {
    /// Finds the file called `name`, at any depth, in any letter case, and with or without the
    /// number that a download adds. The shallowest wins, unless a differing file lies as shallow.
    pub fn find(&self, name: &str) -> Match {
        let mut candidates: Vec<_> = self
            .files
            .keys()
            .filter(|path| could_be(base_name(path), name))
            .collect();
        if let Some(single) = self
            .single
            .as_ref()
            .filter(|single| candidates.contains(single))
        {
            candidates = vec![single];
        }
        candidates.sort_by_key(|path| (depth(path), base_name(path) != name));
        let Some((&best, others)) = candidates.split_first() else {
            return self.explain_absence(name);
        };
        let differing: Vec<_> = others
            .iter()
            .filter(|&&other| self.files[other] != self.files[best])
            .collect();
        let rivals: Vec<_> = differing
            .iter()
            .filter(|other| depth(other) == depth(best))
            .map(|other| other.to_string())
            .collect();
        if !rivals.is_empty() {
            return Match::Ambiguous([vec![best.clone()], rivals].concat());
        }
        let note = match differing.first() {
            Some(other) => Some(format!(
                "Took {best} as {name}, not {other}, which lies deeper."
            )),
            None => (base_name(best) != name).then(|| format!("Took {best} as {name}.")),
        };
        Match::Found {
            path: best.clone(),
            note,
        }
    }

    fn explain_absence(&self, name: &str) -> Match {
        match self
            .passed_over
            .iter()
            .find(|(path, _)| could_be(base_name(path), name))
        {
            Some((path, reason)) => Match::Unreadable(path.clone(), reason.clone()),
            None => {
                let names = self.files.keys().map(|path| base_name(path));
                let near = names.filter(|other| other.chars().next() == name.chars().next());
                Match::Missing(text::closest(name, near).map(String::from))
            }
        }
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn depth(path: &str) -> usize {
    path.matches('/').count()
}

/// Whether `found` is `wanted`, `wanted-1` or `wanted (1)`, in any letter case.
fn could_be(found: &str, wanted: &str) -> bool {
    let (found, wanted) = (found.to_lowercase(), wanted.to_lowercase());
    let (stem, extension) = wanted.split_at(wanted.rfind('.').unwrap_or(wanted.len()));
    let Some(added) = found
        .strip_prefix(stem)
        .and_then(|rest| rest.strip_suffix(extension))
    else {
        return false;
    };
    let bracketed = || added.trim_start().strip_prefix('(')?.strip_suffix(')');
    let number = added.strip_prefix('-').or_else(bracketed);
    added.is_empty() || number.is_some_and(|number| number.parse::<u16>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(files: &[(&str, &str)]) -> Match {
        let files = files
            .iter()
            .map(|&(path, text)| (path.to_owned(), text.to_owned()))
            .collect();
        Submission {
            files,
            ..Submission::default()
        }
        .find("copy.cu")
    }

    #[test]
    fn a_renamed_file_is_found_and_said() {
        for path in ["Copy.CU", "lab/copy-1.cu", "copy (2).cu", "copy(2).cu"] {
            assert_eq!(
                find(&[(path, "")]),
                Match::Found {
                    path: path.into(),
                    note: Some(format!("Took {path} as copy.cu."))
                }
            );
        }
        assert_eq!(
            find(&[("copy-old.cu", "")]),
            Match::Missing(Some("copy-old.cu".into()))
        );
    }

    #[test]
    fn only_files_that_differ_are_a_question() {
        assert_eq!(
            find(&[("copy.cu", "a"), ("copy-1.cu", "a")]),
            Match::Found {
                path: "copy.cu".into(),
                note: None
            }
        );
        assert_eq!(
            find(&[("copy.cu", "a"), ("copy-1.cu", "b")]),
            Match::Ambiguous(vec!["copy.cu".into(), "copy-1.cu".into()])
        );
        let Match::Found { path, note } = find(&[("copy.cu", "a"), ("backup/copy.cu", "b")]) else {
            panic!()
        };
        assert_eq!(
            (path.as_str(), note.unwrap().contains("backup/copy.cu")),
            ("copy.cu", true)
        );
    }
}
