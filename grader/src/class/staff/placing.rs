//! The tables of `decisions.toml` that say whose a hand-in is, and which of its files count.

use std::collections::HashMap;

use serde::Deserialize;
use toml::Spanned;

use crate::class::download::HandIn;
use crate::class::error::StaffFileError;
use crate::class::people::teams::Class;
use crate::class::staff::source::Source;
use crate::model::rubric::Rubric;
use crate::strings;

type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileChoice {
    team: Text,
    part: Text,
    path: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    name: Text,
    team: Option<Text>,
    #[serde(default)]
    ignore: bool,
}

/// Those tables, and the text that they came from.
pub struct Placing<'a> {
    pub source: &'a Source,
    pub file: &'a [FileChoice],
    pub submission: &'a [Assignment],
}

impl Placing<'_> {
    /// For each hand-in that staff have placed, its team; none for one that they have set aside.
    pub fn assignments(
        &self,
        hand_ins: &[HandIn],
    ) -> Result<HashMap<String, Option<&Text>>, StaffFileError> {
        let mut assigned = HashMap::new();
        for Assignment { name, team, ignore } in self.submission {
            let (label, labels) = (
                name.get_ref(),
                hand_ins.iter().map(|hand_in| hand_in.label.as_str()),
            );
            if !labels.clone().any(|known| known == label) {
                let near =
                    strings::closest(label, labels).map(|near| format!(" Did you mean `{near}`?"));
                return Err(self.source.mistake(
                    name,
                    format!(
                        "the download has no hand-in `{label}`.{}",
                        near.unwrap_or_default()
                    ),
                ));
            }
            if team.is_some() == *ignore || assigned.insert(label.clone(), team.as_ref()).is_some()
            {
                return Err(self.source.mistake(
                    name,
                    "give each hand-in one [[submission]], with either `team` or `ignore = true`.",
                ));
            }
        }
        Ok(assigned)
    }

    /// Leaves each team with the files that staff chose.
    pub fn choose_files(&self, class: &mut Class, rubric: &Rubric) -> Result<(), StaffFileError> {
        for FileChoice { team, part, path } in self.file {
            let ids = rubric.parts.iter().map(|part| part.id.as_str());
            let wanted = rubric
                .parts
                .iter()
                .find(|known| known.id == *part.get_ref());
            let wanted = wanted.ok_or_else(|| {
                self.source.mistake(
                    part,
                    format!(
                        "there is no such part. {}",
                        strings::suggestion(part.get_ref(), ids)
                    ),
                )
            })?;
            let index = self.source.team(class, team)?;
            let Some(HandIn {
                submission: Ok(submission),
                notes,
                ..
            }) = &mut class.teams[index].hand_in
            else {
                return Err(self
                    .source
                    .mistake(team, "this team has no files to choose from."));
            };
            if !submission.choose(&wanted.file, path.get_ref()) {
                let paths = submission.files().take(30).map(|(path, _)| path);
                return Err(self.source.mistake(
                    path,
                    format!(
                        "this team has no such file. {}",
                        strings::suggestion(path.get_ref(), paths)
                    ),
                ));
            }
            notes.push(format!(
                "Staff chose {} as {}.",
                path.get_ref(),
                wanted.file
            ));
        }
        Ok(())
    }
}
