//! `warpgrade check --remote`.

use crate::cli::options::{self, variable};
use crate::cli::watch::Watched;
use crate::cli::{Exit, Failure, console, login};
use crate::grading;
use crate::model::points::Points;
use crate::model::report::{Check, Part, Provenance, Report, Status};
use crate::model::submission::Submission;
use crate::model::wire::Assignment;
use crate::remote::{Address, Logins, RemoteError, Request, Server};

use super::{Arguments, Graded, Ungraded, Venue, local};

#[derive(clap::Args)]
#[group(id = "server")]
#[command(next_help_heading = "Grading on the course's server")]
pub struct Choice {
    /// Grade on a server [default: WARPGRADE_REMOTE, else that of the last login]
    #[arg(long, value_name = "URL", require_equals = true)]
    remote: Option<Option<String>>,
    /// Grade on this machine, and say so, if no server is set or it cannot grade
    #[arg(long)]
    fallback: bool,
    /// Which of the server's assignments [default: that of --rubric, else the one that the files fit]
    #[arg(long, value_name = "NAME")]
    assignment: Option<String>,
    /// Whose work it is, with a platform's or staff's token [default: WARPGRADE_TEAM]
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
}

impl Choice {
    /// Whether a server is to grade. An option that would mislead if it were ignored is refused.
    pub fn is_wanted(&self, arguments: &Arguments) -> Result<bool, Failure> {
        let grading = &arguments.grading;
        let wanted = self.remote.is_some()
            || self.fallback
            || (!arguments.backend_typed.0 && variable("WARPGRADE_REMOTE").is_some());
        let path = arguments.path.to_string_lossy();
        let mistake = if path.starts_with("http://") || path.starts_with("https://") {
            "a server's URL needs an equals sign before it. Write --remote=URL."
        } else if wanted && grading.seed.is_some() {
            "a server picks its own seed. Leave out --seed, or grade on this machine: use --backend auto, without --remote."
        } else if !wanted && (self.assignment.is_some() || self.team.is_some()) {
            "--assignment and --team are for a server. Add --remote, or leave them out."
        } else if self.fallback && self.assignment.is_some() && grading.rubric.is_none() {
            "--fallback needs the rubric of that --assignment. Add --rubric FILE."
        } else {
            return Ok(wanted);
        };
        Err(Failure::wrong_call(mistake))
    }

    /// Saved logins are read only if they are needed, so a job that sets both variables ignores them.
    fn server(&self) -> Result<Server, RemoteError> {
        let named = self.remote.clone().flatten();
        let address: Address = match named.or_else(|| variable("WARPGRADE_REMOTE")) {
            // A template's setting that was left empty must not pick up someone's login.
            Some(url) if url.trim().is_empty() => return Err(RemoteError::NoServer),
            Some(url) => url.parse()?,
            None => (Logins::load()?.last().cloned()).ok_or(RemoteError::NoServer)?,
        };
        let token = match variable("WARPGRADE_TOKEN") {
            Some(token) => token.parse()?,
            None => (Logins::load()?.token(&address).cloned())
                .ok_or_else(|| RemoteError::NoToken(address.clone()))?,
        };
        login::warn_if_exposed(&address);
        Ok(Server::new(address, token, options::patience()?))
    }
}

struct Remote {
    server: Server,
    request: Request,
}

pub fn grade(arguments: &Arguments, submission: &Submission) -> Result<Graded, Ungraded> {
    let (choice, grading) = (&arguments.server, &arguments.grading);
    // With a fallback, the server must grade the assignment that this machine would.
    let rubric = (grading.rubric.is_some() || choice.fallback)
        .then(|| grading::rubric::load(grading.rubric.as_deref()))
        .transpose()?;
    let assignment = choice.assignment.clone();
    let assignment = assignment.or(rubric.map(|rubric| rubric.name));
    let request = Request {
        assignment: assignment.clone(),
        parts: grading.parts.clone(),
        team: choice.team.clone().or_else(|| variable("WARPGRADE_TEAM")),
    };
    let asked = choice.server();
    let error = match asked.and_then(|server| Remote { server, request }.start(submission)) {
        Ok(graded) => return Ok(graded),
        Err(error) => error,
    };
    let why = match &error {
        RemoteError::NoServer => Some("No grading server is set".into()),
        RemoteError::NoToken(address) => Some(format!("No token for {address} is set")),
        _ => None,
    };
    let failure = Failure::from(error);
    let note = match why {
        Some(why) if choice.fallback => format!("{why}, so this machine did the grading."),
        // A refusal is not passed over: it would go on until someone saw it and mended the call.
        None if choice.fallback && failure.exit == Exit::OurFault => {
            console::warning(&failure.message);
            format!(
                "This machine did the grading, because the grading server did not: {}",
                failure.message
            )
        }
        _ => return Err(ungraded(failure, assignment, submission)),
    };
    local::grade(grading, submission, Some(note))
}

impl Remote {
    fn start(mut self, submission: &Submission) -> Result<Graded, RemoteError> {
        for (path, reason) in submission.unread() {
            console::warning(&format!("{path} is not sent, because {reason}."));
        }
        let (report, assignment) = self.ask(submission)?;
        // A later save must not be taken for another assignment.
        self.request.assignment = Some(assignment.id.clone());
        let was_graded = |id: &str| report.parts.iter().any(|part| part.id == id);
        let parts = assignment.parts.iter().filter(|part| was_graded(&part.id));
        let parts = parts.map(|part| Watched {
            id: part.id.clone(),
            file: part.file.clone(),
        });
        Ok(Graded {
            parts: parts.collect(),
            visibilities: (&assignment).into(),
            report,
            venue: Box::new(self),
            advice: None,
        })
    }

    fn ask(&self, submission: &Submission) -> Result<(Report, Assignment), RemoteError> {
        let activity = console::Activity::start();
        self.server
            .grade(submission, &self.request, &|doing| activity.tell(doing))
    }
}

impl Venue for Remote {
    /// Everything is sent again, because the server has the results of what has not changed.
    fn regrade(&self, saved: &Submission, _: &[&str], before: &Report) -> Result<Report, Ungraded> {
        match self.ask(saved) {
            Ok((report, _)) => Ok(report),
            Err(error) => Err(ungraded(
                error.into(),
                Some(before.assignment.clone()),
                saved,
            )),
        }
    }
}

/// Only the server knows the assignment's parts, so the report has one error and no points.
fn ungraded(failure: Failure, assignment: Option<String>, submission: &Submission) -> Ungraded {
    let check = Check {
        id: "graded".into(),
        status: Status::Error,
        points: Points::ZERO,
        max_points: Points::ZERO,
        undecided: true,
        blocked: false,
        message: failure.message.clone(),
        hint: None,
        place: None,
    };
    let part = Part {
        id: "server".into(),
        title: "The grading server".into(),
        checks: vec![check],
        ..Part::default()
    };
    let run = Provenance {
        version: env!("CARGO_PKG_VERSION").into(),
        source_hash: submission.hash(),
        ..Provenance::default()
    };
    let name = assignment.unwrap_or_default();
    Ungraded {
        failure,
        report: Some(Report::new(name, run, false, Vec::new(), vec![part]).into()),
    }
}
