//! The names that teams choose for the leaderboard, and their best speeds.

use std::collections::HashMap;

use rusqlite::Connection;
use unicode_normalization::UnicodeNormalization;
use unicode_security::{GeneralSecurityProfile, skeleton};

use super::Store;
use crate::serve::ServeError;
use crate::strings;

pub const MAX_ALIAS_CHARACTERS: usize = 30;

/// A team's name on the leaderboard.
pub struct Alias {
    pub name: String,
    pub team: String,
}

#[derive(Debug, thiserror::Error)]
pub enum AliasError {
    #[error(
        "That cannot be a name. Use up to {MAX_ALIAS_CHARACTERS} characters, with a letter or a digit among them."
    )]
    Unfit,
    /// It does not say whether the name is a real one or a chosen one, nor whose.
    #[error("That name is not available. Choose another.")]
    Unavailable,
    #[error(transparent)]
    Store(#[from] ServeError),
}

/// The same for names that a reader could take for each other: those that differ only in case,
/// accents, spaces, punctuation or look-alike letters.
fn likeness(name: &str) -> String {
    let lower: String = skeleton(&name.nfkd().collect::<String>())
        .flat_map(char::to_lowercase)
        .collect();
    skeleton(&lower)
        .filter(|&letter| letter.is_alphanumeric() && letter.identifier_allowed())
        // The skeleton of a capital I is an l.
        .map(|letter| if letter == 'i' { 'l' } else { letter })
        .collect()
}

/// The rows of a query for a name and its team.
fn names(database: &Connection, query: &str) -> Result<Vec<Alias>, ServeError> {
    let mut query = database.prepare_cached(query)?;
    let rows = query.query_map([], |row| {
        Ok(Alias {
            name: row.get(0)?,
            team: row.get(1)?,
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

const CHOSEN: &str = "SELECT alias, name FROM teams WHERE alias IS NOT NULL ORDER BY alias";
const REAL: &str = "SELECT name, team FROM tokens UNION SELECT team, team FROM tokens UNION SELECT name, name FROM teams";

/// The teams that have a name of each likeness.
struct Owners(HashMap<String, Vec<String>>);

impl Owners {
    fn of(names: impl IntoIterator<Item = Alias>) -> Self {
        let mut owners = HashMap::<_, Vec<_>>::new();
        for Alias { name, team } in names {
            owners.entry(likeness(&name)).or_default().push(team);
        }
        Self(owners)
    }

    fn allow(&self, name: &str, team: &str) -> bool {
        let mut owners = self.0.get(&likeness(name)).into_iter().flatten();
        owners.all(|owner| owner.eq_ignore_ascii_case(team))
    }
}

impl Store {
    /// Every chosen name, less any that has since become like another team's real one.
    pub fn aliases(&self) -> Result<Vec<Alias>, ServeError> {
        let mut chosen = names(&self.connection(), CHOSEN)?;
        let real = names(&self.connection(), REAL)?;
        let owners = Owners::of(real);
        chosen.retain(|alias| owners.allow(&alias.name, &alias.team));
        Ok(chosen)
    }

    /// Gives `team` this name, unless it is like the real or chosen name of anyone outside the team.
    pub fn choose_alias(&self, team: &str, name: &str) -> Result<(), AliasError> {
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        if name.chars().count() > MAX_ALIAS_CHARACTERS
            || strings::printable(&name) != name
            || likeness(&name).is_empty()
        {
            return Err(AliasError::Unfit);
        }
        self.change(|database| {
            let taken = names(database, REAL)?.into_iter().chain(names(database, CHOSEN)?);
            if !Owners::of(taken).allow(&name, team) {
                return Err(AliasError::Unavailable);
            }
            let choose = "INSERT INTO teams (name, alias) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET alias = ?2";
            database.execute(choose, [team, &name]).map_err(ServeError::from)?;
            Ok(())
        })
    }

    pub fn clear_alias(&self, team: &str) -> Result<(), ServeError> {
        self.connection()
            .execute("UPDATE teams SET alias = NULL WHERE name = ?", [team])?;
        Ok(())
    }

    /// The team's best speed in this check, of those that were held against the threshold.
    pub fn best_speed(
        &self,
        team: &str,
        assignment: &str,
        part: &str,
        check: &str,
    ) -> Result<Option<f64>, ServeError> {
        let connection = self.connection();
        let mut query = connection.prepare_cached(
            "SELECT max(median) FROM speeds WHERE is_judged AND assignment = ? AND part = ? AND check_id = ? AND team = ?",
        )?;
        Ok(query.query_row([assignment, part, check, team], |row| row.get(0))?)
    }
}

#[cfg(test)]
mod tests {
    use super::likeness;

    #[test]
    fn names_that_read_alike_are_alike() {
        for name in [
            "IBIS MOB",
            "ibis-mob",
            "1bis M0b",
            "Íbis\u{200b}Mob\u{3164}",
            "I\u{412}IS M\u{41e}B",
            "ｉｂｉｓ rnob",
        ] {
            assert_eq!(likeness(name), likeness("Ibis Mob"), "{name}");
        }
        assert_ne!(likeness("Team 2"), likeness("Team 3"));
        assert_ne!(likeness("猫"), likeness("犬"));
    }
}
