//! Each part's evidence, kept so that an unchanged part is not run again.
//!
//! A team is given only its own results. Another's would tell it that someone has the same files.

use rusqlite::{OptionalExtension, params};

use super::{Store, now};
use crate::grading::stored::Outcome;
use crate::serve::ServeError;

impl Store {
    /// What is stored for `team` under `key`.
    pub fn result(&self, team: &str, key: &str) -> Result<Option<Outcome>, ServeError> {
        let query = "SELECT outcome FROM results WHERE team = ? AND key = ?";
        let bytes: Option<Vec<u8>> = self
            .connection()
            .query_row(query, [team, key], |row| row.get(0))
            .optional()?;
        Ok(bytes.map(|bytes| Outcome::from_bytes(&bytes)).transpose()?)
    }

    /// Stores these results, or notes that they were used again.
    pub fn keep_results<'a>(
        &self,
        team: &str,
        results: impl IntoIterator<Item = (&'a str, &'a Outcome)>,
    ) -> Result<(), ServeError> {
        self.change(|database| {
            for (key, outcome) in results {
                database.execute(
                    "INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)",
                    params![team, key, now(), outcome.to_bytes()?],
                )?;
            }
            Ok(())
        })
    }
}
