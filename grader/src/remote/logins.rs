//! The tokens that `warpgrade login` has kept: `warpgrade/logins.toml` in the user's configuration.

use std::collections::BTreeMap;
use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Address, RemoteError, Token};
use crate::os::files::{self, FileError};
use crate::strings;

const FORMAT: i64 = 1;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Logins {
    format: i64,
    /// The server of the latest login.
    last: Option<Address>,
    #[serde(default)]
    tokens: BTreeMap<Address, Token>,
}

#[derive(Deserialize)]
struct Versioned {
    format: i64,
}

impl Logins {
    /// With no file, there are none.
    pub fn load() -> Result<Self, RemoteError> {
        let Some(path) = path() else {
            return Ok(Self::default());
        };
        let text = match files::read_at_most(&path, MAX_BYTES) {
            Err(error) if error.cause().kind() == io::ErrorKind::NotFound => String::new(),
            read => strings::decode(&read?),
        };
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        // The parser's own message would quote the line, and a token with it.
        let damaged = |error: toml::de::Error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            RemoteError::DamagedLogins {
                path: path.clone(),
                line: before.filter(|&byte| byte == b'\n').count() + 1,
            }
        };
        match toml::from_str::<Versioned>(&text).map_err(damaged)?.format {
            FORMAT => toml::from_str(&text).map_err(damaged),
            format => Err(RemoteError::LaterLogins { path, format }),
        }
    }

    pub fn last(&self) -> Option<&Address> {
        self.last.as_ref()
    }

    pub fn token(&self, address: &Address) -> Option<&Token> {
        self.tokens.get(address)
    }

    /// Adds a login as the latest, and gives the file that it is kept in.
    pub fn keep(mut self, address: Address, token: Token) -> Result<PathBuf, RemoteError> {
        let path = path().ok_or(RemoteError::NoHome)?;
        (self.format, self.last) = (FORMAT, Some(address.clone()));
        self.tokens.insert(address, token);
        let folder = path.parent().unwrap_or(Path::new("."));
        files::create_folder(folder)?;
        let write = || {
            // A temporary file has mode 0600 from the start, and keeps it.
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(toml::to_string(&self).map_err(io::Error::other)?.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(FileError::on("write", &path))?;
        Ok(path)
    }
}

fn path() -> Option<PathBuf> {
    // A relative folder could put the token into a student's repository.
    let absolute = |folder: &PathBuf| folder.is_absolute();
    let named = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
    let usual = || Some(env::home_dir().filter(absolute)?.join(".config"));
    let folder = named.filter(absolute).or_else(usual)?;
    Some(folder.join("warpgrade/logins.toml"))
}
