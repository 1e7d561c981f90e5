//! `warpgrade login`.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};

use crate::model::wire::Role;
use crate::remote::{self, Address, Logins, Server, Token};
use crate::strings::{self, clipped, printable};

use super::{Exit, Failure, console, options};

/// Far more than a token and the space around it.
const MAX_INPUT_BYTES: u64 = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    /// The course's grading server, such as https://grader.example.edu
    #[allow(rustdoc::bare_urls, reason = "this is the command's help")]
    url: String,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let address: Address = arguments.url.parse()?;
    let (logins, patience) = (Logins::load()?, options::patience()?);
    warn_if_exposed(&address);
    let token: Token = ask(&address)?.parse()?;
    let activity = console::Activity::start();
    let identity = Server::new(address.clone(), token.clone(), patience)
        .identity(&|doing| activity.tell(doing))?;
    drop(activity);
    let file = logins.keep(address.clone(), token)?;
    let role = match identity.role {
        Role::Student if identity.team == identity.name => String::new(),
        Role::Student => format!(", of the team {}", clipped(&identity.team, 100)),
        Role::Platform => ", a course platform".into(),
        Role::Staff => ", of the staff".into(),
    };
    console::print(&printable(&format!(
        "Signed in to {address} as {}{role}. The token is kept in {}.\n\
         To grade your work there: warpgrade check --remote\n",
        clipped(&identity.name, 100),
        file.display()
    )));
    Ok(Exit::Success)
}

pub fn warn_if_exposed(address: &Address) {
    if address.is_exposed() {
        console::warning(&format!(
            "{address} is plain http, so others on the network can read your token and your code. Use https:// if the server has it."
        ));
    }
}

/// What is typed, unseen, at a terminal, or all that a pipe holds.
fn ask(address: &Address) -> Result<String, Failure> {
    let typed = io::stdin().is_terminal();
    let _hidden = typed.then(|| {
        let hidden = NoEcho::start();
        let _ = write!(io::stderr(), "Token for {address} (it will not show): ");
        hidden
    });
    let read = remote::interruptibly(move || {
        let (mut input, mut bytes) = (io::stdin().lock().take(MAX_INPUT_BYTES), Vec::new());
        let read = if typed {
            input.read_until(b'\n', &mut bytes)
        } else {
            input.read_to_end(&mut bytes)
        };
        read.map(|_| strings::decode(&bytes))
    })?;
    read.map_err(|error| {
        Failure::wrong_call(format!(
            "cannot read the token: {error}. Type it at a terminal, or pipe it in."
        ))
    })
}

/// The terminal's settings, which come back when this is dropped.
struct NoEcho(Termios);

impl NoEcho {
    fn start() -> Option<Self> {
        let before = tcgetattr(io::stdin()).ok()?;
        let mut quiet = before.clone();
        quiet.local_modes.remove(LocalModes::ECHO);
        tcsetattr(io::stdin(), OptionalActions::Now, &quiet).ok()?;
        Some(Self(before))
    }
}

impl Drop for NoEcho {
    fn drop(&mut self) {
        // Flushed, so that the rest of a paste does not reach the shell.
        let _ = tcsetattr(io::stdin(), OptionalActions::Flush, &self.0);
        let _ = writeln!(io::stderr());
    }
}
