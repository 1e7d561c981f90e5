//! A job's way through the queue. The view `queue`, in the schema, gives the order.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use warpgrade_reference::text::counted;

use super::jobs::SELECT;
use super::{DAY, Job, Store, now};
use crate::model::report::{Report, Status};
use crate::model::submission::Submission;
use crate::serve::reports::Reports;
use crate::serve::{Limits, Refusal, ServeError};
use crate::strings;
use crate::web::guards::random_hex;

/// How often a job's process may end with no result before the job is given up.
const MAX_CRASHES: u32 = 3;

pub struct NewJob<'a> {
    pub team: &'a str,
    /// The name on the token that sends it.
    pub sender: &'a str,
    /// Whether a platform or staff send it in the team's name. Such a job may be a hand-in, so the
    /// team's own jobs do not replace it.
    pub is_on_behalf: bool,
    /// Whether it runs a file's own `main`. A run replaces only a run, and only a run replaces one.
    pub is_run: bool,
    pub assignment: &'a str,
    pub parts: &'a [&'a str],
    pub seed: u64,
    pub submission: &'a Submission,
}

/// A job that has been given its turn.
pub struct Claimed {
    pub job: Job,
    pub parts: Vec<String>,
    pub seed: u64,
}

impl Store {
    /// Queues a job, in the place of any that the team has waiting for the same assignment. A
    /// job that has once started is never replaced, so a restart changes no job's fate.
    pub(in crate::serve) fn enqueue(
        &self,
        job: &NewJob<'_>,
        limits: &Limits,
    ) -> Result<Job, Refusal> {
        let files = serde_json::to_string(job.submission).map_err(ServeError::from)?;
        self.change(|database| match refusal(database, job, limits)? {
            Some(refusal) => Err(refusal),
            None => Ok(insert(database, job, &files)?),
        })
    }

    /// Starts the job whose turn it is, if one can start.
    pub fn claim(&self) -> Result<Option<Claimed>, ServeError> {
        self.change(|database| {
            let start = "UPDATE jobs SET state = 'running', started = ?
                WHERE number = (SELECT number FROM queue WHERE position = 1 AND NOT is_blocked)
                RETURNING *, 0 AS position";
            let read = |row: &rusqlite::Row<'_>| Ok((Job::from_row(row)?, row.get::<_, String>("parts")?, row.get::<_, String>("seed")?));
            let Some((job, parts, seed)) = database.query_row(start, [now()], read).optional()? else {
                return Ok(None);
            };
            database.execute("UPDATE teams SET last_turn = (SELECT max(last_turn) + 1 FROM teams) WHERE name = ?", [&job.team])?;
            Ok(Some(Claimed { job, parts: serde_json::from_str(&parts)?, seed: serde_json::from_str(&seed)? }))
        })
    }

    /// The files of a job that is not over.
    pub fn submission(&self, job: &Job) -> Result<Submission, ServeError> {
        let query = "SELECT submission FROM sources WHERE job = ?";
        let files: String = self
            .connection()
            .query_row(query, [job.number], |row| row.get(0))?;
        Ok(serde_json::from_str(&files)?)
    }

    /// Queues again the jobs that were running when the server stopped, and gives their number.
    pub fn requeue_running(&self) -> Result<usize, ServeError> {
        Ok(self.connection().execute(
            "UPDATE jobs SET state = 'queued' WHERE state = 'running'",
            [],
        )?)
    }

    /// Queues again a job that gave no report, unless too many such faults have counted against it.
    pub fn requeue(&self, job: &Job, fault: &str, counts: bool) -> Result<(), ServeError> {
        self.change(|database| {
            let crashes: u32 = database.query_row(
                "UPDATE jobs SET state = 'queued', crashes = crashes + ?, fault = ? WHERE number = ? RETURNING crashes",
                params![counts, fault, job.number],
                |row| row.get(0),
            )?;
            if crashes >= MAX_CRASHES {
                end(database, job.number, "failed")?;
            }
            Ok(())
        })
    }

    pub(in crate::serve) fn finish(&self, job: &Job, reports: &Reports) -> Result<(), ServeError> {
        let (whole, shown) = (
            &reports.whole,
            reports.for_team.as_ref().unwrap_or(&reports.whole),
        );
        let texts = (
            job.number,
            whole.to_json()?,
            reports.for_team.as_ref().map(Report::to_json).transpose()?,
        );
        let checks = || {
            whole
                .parts
                .iter()
                .flat_map(|part| part.checks.iter().map(move |check| (part, check)))
        };
        let fault = checks().find(|(_, check)| check.status == Status::Error);
        let fault =
            fault.map(|(part, check)| format!("{}/{}: {}", part.id, check.id, check.message));
        self.change(|database| {
            end(database, job.number, "done")?;
            database.execute(
                "UPDATE jobs SET fault = ?, is_free = ?, score = ?, max_score = ?, undecided = ? WHERE number = ?",
                params![fault, reports.is_free, shown.score.value(), shown.max_score.value(), shown.undecided.value(), job.number],
            )?;
            database.execute("INSERT INTO reports VALUES (?, ?, ?)", texts)?;
            for (part, check) in checks().filter(|(_, check)| check.status == Status::Fail) {
                let row = (job.number, &part.id, &check.id, strings::clipped(&check.message, 300));
                database.execute("INSERT INTO failures VALUES (?, ?, ?, ?)", row)?;
            }
            for part in &shown.parts {
                for check in &part.checks {
                    if let Some(reading) = part.facts.reading(&check.id) {
                        let is_judged = matches!(check.status, Status::Pass | Status::Fail);
database.execute("INSERT INTO speeds VALUES (?, ?, ?, ?, ?, ?, ?)", (job.number, &job.team, &job.assignment, &part.id, &check.id, reading.speed, is_judged))?;
                    }
                }
            }
            Ok(())
        })
    }
}

/// Why the job cannot be taken now. The one that it would replace counts against no limit.
fn refusal(
    database: &Connection,
    job: &NewJob<'_>,
    limits: &Limits,
) -> Result<Option<Refusal>, ServeError> {
    let is_replaced = "(state = 'queued' AND started IS NULL AND team = ?1 AND assignment = ?2 AND is_on_behalf = ?3 AND is_run = ?4)";
    let last_to_count = format!(
        "SELECT created FROM jobs WHERE team = ?1 AND created > ?5 AND state != 'failed' AND NOT is_free
         AND NOT {is_replaced} ORDER BY created DESC LIMIT 1 OFFSET ?6"
    );
    let day_ago = now() - DAY;
    let parameters = params![
        job.team,
        job.assignment,
        job.is_on_behalf,
        job.is_run,
        day_ago,
        limits.quota - 1
    ];
    if let Some(created) = database
        .query_row(&last_to_count, parameters, |row| row.get::<_, i64>(0))
        .optional()?
    {
        let wait = Duration::from_millis((created - day_ago).unsigned_abs());
        let minutes = wait.as_secs().div_ceil(60);
        let message = format!(
            "Your team has used its quota of {} in 24 hours. It can send another in {} h {} min. Until then, `warpgrade check --backend sim` checks your work on the simulator.",
            counted(limits.quota.into(), "job"),
            minutes / 60,
            minutes % 60
        );
        return Ok(Some(Refusal::too_many(message, wait)));
    }
    let others = format!("SELECT count(*) FROM jobs WHERE state = 'queued' AND NOT {is_replaced}");
    let waiting: u32 = database.query_row(
        &others,
        (job.team, job.assignment, job.is_on_behalf, job.is_run),
        |row| row.get(0),
    )?;
    let message = "The queue is full. Send this again in a minute.";
    Ok((waiting >= limits.max_queue).then(|| Refusal::too_many(message, Duration::from_secs(30))))
}

fn insert(database: &Connection, job: &NewJob<'_>, files: &str) -> Result<Job, ServeError> {
    let (id, now) = (random_hex::<8>()?, now());
    let mut waiting_since = now;
    let mut replace = database.prepare_cached(
        "UPDATE jobs SET replaced_by = ? WHERE state = 'queued' AND started IS NULL AND team = ? AND assignment = ? AND is_on_behalf = ? AND is_run = ? RETURNING number, waiting_since",
    )?;
    let replaced = replace.query_map(
        (&id, job.team, job.assignment, job.is_on_behalf, job.is_run),
        |row| Ok((row.get(0)?, row.get(1)?)),
    )?;
    for (number, since) in replaced.collect::<Result<Vec<_>, _>>()? {
        end(database, number, "failed")?;
        waiting_since = waiting_since.min(since);
    }
    database.execute("INSERT OR IGNORE INTO teams (name) VALUES (?)", [job.team])?;
    database.execute(
        "INSERT INTO jobs (id, team, sender, assignment, parts, seed, state, waiting_since, created, is_on_behalf, is_run)
         VALUES (?, ?, ?, ?, ?, ?, 'queued', ?, ?, ?, ?)",
        params![id, job.team, job.sender, job.assignment, serde_json::to_string(job.parts)?, job.seed.to_string(), waiting_since, now, job.is_on_behalf, job.is_run],
    )?;
    database.execute(
        "INSERT INTO sources VALUES (last_insert_rowid(), ?)",
        [files],
    )?;
    Ok(database.query_row(&format!("{SELECT} WHERE id = ?"), [id], Job::from_row)?)
}

/// A job that is over needs its files no more.
pub(super) fn end(database: &Connection, number: i64, state: &str) -> rusqlite::Result<()> {
    database.execute(
        "UPDATE jobs SET state = ?, finished = ? WHERE number = ?",
        params![state, now(), number],
    )?;
    database
        .execute("DELETE FROM sources WHERE job = ?", [number])
        .map(drop)
}
