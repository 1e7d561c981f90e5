//! A doubt that keeps a grade back, with the decisions that would settle it.

use crate::model::points::Points;

/// Why a team has no total yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    /// What happened, in whole sentences.
    pub cause: String,
    /// Any one of these settles it. There are none if only grading again can.
    pub remedies: Vec<Remedy>,
}

impl Hold {
    pub fn new(cause: impl Into<String>, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        Self {
            cause: cause.into(),
            remedies: remedies.into_iter().collect(),
        }
    }
}

/// A table to add to `decisions.toml`. It is data, so that the terminal can print its lines and a
/// page can offer it as a form.
#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    /// What it does, as a button would say it.
    pub title: String,
    /// `override` stands for `[[override]]`.
    pub table: &'static str,
    pub keys: Vec<(&'static str, Entry)>,
}

/// The value of a key: known already, or for staff to give.
#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    Text(String),
    True,
    /// Points, up to this many.
    AskPoints(Points),
    AskTime,
    AskTeam,
    AskReason,
}

impl Remedy {
    /// Setting the points of a check, a part or the total, which is worth `most`.
    pub fn overriding(team: &str, of: &str, most: Points) -> Self {
        Self {
            title: format!("Give points for {of}"),
            table: "override",
            keys: vec![
                ("team", Entry::Text(team.into())),
                ("of", Entry::Text(of.into())),
                ("points", Entry::AskPoints(most)),
                ("reason", Entry::AskReason),
            ],
        }
    }
}
