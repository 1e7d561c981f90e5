//! Made-up jobs, put straight into a server's database, since no speed can be had without a GPU.

use rusqlite::Connection;

use crate::support::server::Server;

pub const LAB: &str = "lab-9-bring-your-own-warp-scheduler";

pub fn database(server: &Server) -> Connection {
    let database = Connection::open(server.data().join("warpgrade.sqlite")).unwrap();
    database
        .execute_batch("PRAGMA busy_timeout = 10000; PRAGMA synchronous = OFF")
        .unwrap();
    database
}

/// A finished job of the built-in assignment, which has no report.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub team: &'a str,
    pub parts: &'a [&'a str],
    pub score: f64,
    pub minutes_ago: i64,
    /// Each part's `bandwidth`.
    pub speeds: &'a [(&'a str, f64)],
    pub is_judged: bool,
    /// Each with its part, check and message.
    pub failures: &'a [[&'a str; 3]],
    pub fault: Option<&'a str>,
}

pub const JOB: Job<'_> = Job {
    team: "",
    parts: &["load", "store", "reduce", "memcpy", "scheduler", "swizzle"],
    score: 100.0,
    minutes_ago: 0,
    speeds: &[],
    is_judged: true,
    failures: &[],
    fault: None,
};

impl Job<'_> {
    pub fn add(self, database: &Connection) {
        let when = jiff::Timestamp::now().as_millisecond() - 60_000 * self.minutes_ago;
        let change = database.unchecked_transaction().unwrap();
        change
            .execute("INSERT OR IGNORE INTO teams (name) VALUES (?)", [self.team])
            .unwrap();
        change
            .execute(
                "INSERT INTO jobs (id, team, sender, assignment, parts, seed, state, waiting_since, created, finished, score, max_score, undecided, fault)
                 VALUES (lower(hex(randomblob(8))), ?1, ?1, ?2, ?3, '1', 'running', ?4, ?4, ?4, ?5, 100, 0, ?6)",
                (self.team, LAB, serde_json::to_string(self.parts).unwrap(), when, self.score, self.fault),
            )
            .unwrap();
        let job = change.last_insert_rowid();
        change
            .execute("UPDATE jobs SET state = 'done' WHERE number = ?", [job])
            .unwrap();
        for (part, median) in self.speeds {
            let row = (job, self.team, LAB, part, median, self.is_judged);
            change
                .execute(
                    "INSERT INTO speeds VALUES (?, ?, ?, ?, 'bandwidth', ?, ?)",
                    row,
                )
                .unwrap();
        }
        for [part, check, message] in self.failures {
            change
                .execute(
                    "INSERT INTO failures VALUES (?, ?, ?, ?)",
                    (job, part, check, message),
                )
                .unwrap();
        }
        change.commit().unwrap();
    }
}
