//! The names and the metadata in the bulk downloads of Canvas, Moodle and Gradescope.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_saphyr::NonFiniteFloatPolicy;

use super::class::Submitter;
use crate::model::submission::could_be;

/// `<name>[_LATE]_<user id>_<attachment id>_<file>`, taken apart.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct CanvasName {
    pub name: String,
    pub late: bool,
    pub user: String,
    pub file: String,
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A group's name may end in a number and a file's may start with one, so of the possible splits
/// this takes the one that gives a wanted file, and then the one with the longest ids.
pub(super) fn canvas_name(entry: &str, wanted: &[&str]) -> Option<CanvasName> {
    let words: Vec<_> = entry.split('_').collect();
    let splits = (0..words.len()).filter_map(|at| {
        let (before, rest) = words.split_at(at);
        let (user, attachment, file) = match rest {
            ["anon", code, attachment, file @ ..] => (format!("anon_{code}"), *attachment, file),
            [user, "text.html" | "link.html"] if is_number(user) && at > 0 => {
                (user.to_string(), *user, &rest[1..])
            }
            [user, attachment, file @ ..] if is_number(user) && at > 0 => {
                (user.to_string(), *attachment, file)
            }
            _ => return None,
        };
        let file = file.join("_");
        let late = before
            .last()
            .is_some_and(|word| ["LATE", "late"].contains(word));
        let name = before[..at - usize::from(late)].join("_");
        let fit = (
            wanted.iter().any(|wanted| could_be(&file, wanted)),
            user.len().min(attachment.len()),
        );
        (is_number(attachment) && !file.is_empty()).then_some((
            fit,
            CanvasName {
                name,
                late,
                user,
                file,
            },
        ))
    });
    splits.max_by_key(|(fit, _)| *fit).map(|(_, name)| name)
}

/// `<name>[_<id>]_assignsubmission_<plugin>[_<file>]` as the name, the id and the file.
pub(super) fn moodle_name(entry: &str) -> Option<(&str, &str, &str)> {
    let (owner, rest) = entry.split_once("_assignsubmission_")?;
    let (name, id) = owner
        .rsplit_once('_')
        .filter(|(_, id)| is_number(id))
        .unwrap_or((owner, ""));
    Some((name, id, rest.split_once('_').map_or("", |(_, file)| file)))
}

/// What Gradescope's `submission_metadata.yml` says of one submission.
#[derive(Default, Deserialize)]
pub(super) struct GradescopeEntry {
    #[serde(rename = ":submitters", default)]
    pub submitters: Vec<Submitter>,
    #[serde(rename = ":created_at")]
    pub created_at: Option<String>,
}

/// The entries of every document in the file, by folder name.
pub(super) fn gradescope_entries(
    yaml: &str,
) -> Result<BTreeMap<String, GradescopeEntry>, serde_saphyr::Error> {
    // The file holds every past result, so a large class outgrows the default budget. Its size is
    // limited when it is read, and aliases have limits of their own.
    let options = serde_saphyr::options! { budget: None, with_snippet: false, non_finite_float_policy: NonFiniteFloatPolicy::AsString };
    // Ruby may write an accented name in base64, under its own spelling of the tag.
    let yaml = yaml.replace(":name: !binary ", ":name: !!binary ");
    let documents: Vec<BTreeMap<_, _>> = serde_saphyr::from_multiple_with_options(&yaml, options)?;
    Ok(documents.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strings::tests::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_canvas_name_splits_where_it_was_joined(
            name in "[a-zé]{1,6}(_[0-9]{1,2})?",
            late: bool,
            user in "[1-9][0-9]{3,6}|anon_[a-zA-Z]{5}",
            file in r"(0_)?(copy|my_notes)(-1)?\.(cu|zip)",
        ) {
            let entry = format!("{name}{}_{user}_880012_{file}", if late { "_LATE" } else { "" });
            prop_assert_eq!(canvas_name(&entry, &["copy.cu", "0_copy.cu"]), Some(CanvasName { name, late, user, file }));
        }
    }

    #[test]
    fn every_moodle_layout_gives_its_owner() {
        for (entry, expected) in [
            ("Team 7_52_assignsubmission_file", ("Team 7", "52", "")),
            (
                "Owls-Ann Oak_31_assignsubmission_file_",
                ("Owls-Ann Oak", "31", ""),
            ),
            (
                "Ann Oak_31_assignsubmission_file_my_copy.cu",
                ("Ann Oak", "31", "my_copy.cu"),
            ),
            (
                "Default group_assignsubmission_onlinetext",
                ("Default group", "", ""),
            ),
        ] {
            assert_eq!(moodle_name(entry), Some(expected));
        }
    }
}
