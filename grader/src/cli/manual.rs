//! `warpgrade completions` and `warpgrade man`, both made from the command line's own definition.

use std::path::Path;

use crate::os::files::{self, FileError};
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Arguments, Exit, Failure, console};

pub fn completions(shell: Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "warpgrade", &mut script);
    console::print(&String::from_utf8_lossy(&script));
    Exit::Success
}

pub fn man_pages(folder: &Path) -> Result<Exit, Failure> {
    files::create_folder(folder)
        .and_then(|()| {
            clap_mangen::generate_to(Arguments::command(), folder)
                .map_err(FileError::on("write into", folder))
        })
        .map_err(Failure::wrong_call)?;
    Ok(Exit::Success)
}
