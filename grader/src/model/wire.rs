//! The JSON that the grading server and its client exchange, under `/api/v1`.
//!
//! A later version may add fields, so a reader ignores those that it does not know.

use serde::{Deserialize, Serialize};

use super::rubric::Visibility;

/// The body of every refusal.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refused {
    /// What is wrong, and what to try.
    pub message: String,
}

/// The answer to `POST /jobs` and `GET /jobs/ID`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobStatus {
    pub id: String,
    /// The assignment's id.
    pub assignment: String,
    pub state: State,
    /// Its place in the queue, from 1; 0 once it has left the queue.
    pub position: u64,
    /// What a running job is doing, or why a job failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The team's newer job, if that took this one's place in the queue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Queued,
    Running,
    /// It has a report, whatever that says.
    Done,
    /// It ended with no report. This is never a verdict on the team's work.
    Failed,
}

impl State {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }
}

/// The answer to `GET /whoami`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    /// Whom the token was made for.
    pub name: String,
    /// The team whose jobs it sends and sees.
    pub team: String,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Sees the team's own jobs, less what the rubric hides.
    Student,
    /// A course platform, such as Gradescope. It sends jobs in any team's name, and sees the whole
    /// report of the jobs that it sent.
    Platform,
    /// Sees everything.
    Staff,
}

impl Role {
    /// What JSON and the database call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Student => "student",
            Self::Platform => "platform",
            Self::Staff => "staff",
        }
    }
}

/// The answer to `GET /assignments`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignments {
    pub assignments: Vec<Assignment>,
}

/// What a client needs to know of a rubric. Checks that the token may not see are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub id: String,
    pub name: String,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub id: String,
    pub title: String,
    /// The name of its source file.
    pub file: String,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub id: String,
    pub visibility: Visibility,
}
