//! Which of a team's files one part's result can depend on.

use std::collections::BTreeSet;

use super::{Match, Submission};
use crate::os::cache;

impl Submission {
    /// A hash of all that compiling the file called `name` could read: that file, every header,
    /// and any other `.cu` file that one of those mentions outside a line comment.
    pub fn hash_for(&self, name: &str) -> String {
        let found = self.find(name);
        // Stored results are found by this text, so it must not follow the names in `Match`.
        let answer = match &found {
            Match::Found { path, note } => format!("Found {{ path: {path:?}, note: {note:?} }}"),
            Match::Ambiguous(paths) => format!("Ambiguous({paths:?})"),
            Match::Unreadable(path, reason) => format!("Unreadable({path:?}, {reason:?})"),
            Match::Missing(similar) => format!("Missing({similar:?})"),
        };
        let mut used = BTreeSet::new();
        if let Match::Found { path, .. } = &found {
            let is_header = |path: &&String| !path.to_ascii_lowercase().ends_with(".cu");
            let (mut unread, mut others): (Vec<_>, Vec<_>) = self
                .files
                .keys()
                .partition(|other| *other == path || is_header(other));
            while let Some(path) = unread.pop() {
                let lines = self.files[path]
                    .lines()
                    .filter(|line| !line.trim_start().starts_with("//"));
                let mentions = lines
                    .filter(|line| line.contains(".cu") || line.contains(".CU"))
                    .collect::<String>();
                unread.extend(others.extract_if(.., |other| {
                    other
                        .rsplit('/')
                        .next()
                        .is_some_and(|name| mentions.contains(name))
                }));
                used.insert(path);
            }
        }
        let texts = used.into_iter().flat_map(|path| [path, &self.files[path]]);
        cache::digest(texts.map(String::as_str).chain([answer.as_str()]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_part_can_include_changes_its_hash() {
        let files = [
            ("copy.cu", "#include \"util.cuh\"\n// Like other.cu"),
            ("util.cuh", "#include \"shared.cu\""),
            ("shared.cu", ""),
            ("other.cu", ""),
        ];
        let hash = |edited: &str| {
            let file = |(path, text): (&str, &str)| {
                (path.to_owned(), format!("{text}\n{}", path == edited))
            };
            Submission {
                files: files.map(file).into(),
                ..Submission::default()
            }
            .hash_for("copy.cu")
        };
        assert_eq!(
            files.map(|(path, _)| hash(path) != hash("")),
            [true, true, true, false]
        );
    }
}
