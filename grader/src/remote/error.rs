//! Why a server gave no report. None of these is a verdict on a team's work.

use std::io;
use std::path::PathBuf;

use super::Address;
use crate::os::files::FileError;

#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    #[error(
        "no grading server is set. Sign in with `warpgrade login URL`, or set WARPGRADE_REMOTE and WARPGRADE_TOKEN."
    )]
    NoServer,
    #[error("there is no token for {0}. Run `warpgrade login {0}`, or set WARPGRADE_TOKEN.")]
    NoToken(Address),
    /// The text is not repeated, because it may be a token that was pasted in the wrong place.
    #[error("the server's URL {0}. Write it like https://grader.example.edu.")]
    BadAddress(&'static str),
    #[error("the token {0}. Copy it again from where your course gave it to you.")]
    BadToken(&'static str),
    #[error("WARPGRADE_PATIENCE is `{0}`. Set it to a number of seconds, such as 300.")]
    BadPatience(String),
    #[error("there is no home folder to keep a login in. Set XDG_CONFIG_HOME.")]
    NoHome,
    #[error("{0}. Check its permissions, or set XDG_CONFIG_HOME to another folder.")]
    LoginsFile(#[from] FileError),
    #[error("{}:{line}: this line cannot be read. Delete the file, and run `warpgrade login URL` again.", path.display())]
    DamagedLogins { path: PathBuf, line: usize },
    #[error("{} has format {format}, which this warpgrade does not know. Update warpgrade, or delete the file and sign in again.", path.display())]
    LaterLogins { path: PathBuf, format: i64 },
    #[error("{address} did not accept the token: {message}")]
    Unauthorised { address: Address, message: String },
    #[error("{address} refused: {message}")]
    Refused { address: Address, message: String },
    #[error(
        "{address} redirects to {to}, and a token is never sent on. If that is your course's server, use its URL."
    )]
    Redirected { address: Address, to: String },
    #[error("{0} is not a warpgrade server. Check the URL against your course's.")]
    NotAServer(Address),
    #[error(
        "cannot reach {address} ({cause}; tried for {seconds} s). Check the URL and your network or VPN, and try again."
    )]
    Unreachable {
        address: Address,
        cause: String,
        seconds: u64,
    },
    #[error(
        "cannot connect securely to {address} ({cause}). Check that the URL is your course's. If the course has its own certificate, set SSL_CERT_FILE to that file."
    )]
    Insecure { address: Address, cause: String },
    #[error("{address} takes no more jobs for now: {message}")]
    Busy { address: Address, message: String },
    #[error(
        "your team sent a newer job while this one was waiting, so {0} grades that one instead. Run this again when that has finished."
    )]
    Replaced(Address),
    #[error("{address} gave no report: {message}")]
    Failed { address: Address, message: String },
    #[error(
        "cannot understand the answer of {address} ({cause}). Check the URL, and that your warpgrade is the version that your course uses."
    )]
    Garbled { address: Address, cause: String },
    #[error("this machine could not make the request: {0}. Check that it has memory to spare.")]
    Machine(#[source] io::Error),
    #[error("interrupted")]
    Interrupted,
}
