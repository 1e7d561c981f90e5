//! The machine's faults are never the team's, nor the reverse.

mod damage;
mod mistakes;
mod strain;
mod toolchains;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::batch::class::{Desk, RUBRIC, Run, copy};
use crate::support::{binary, nvcc};

const CHECK: &str = "check class/a --rubric rubric.toml --part copy --backend sim";

/// A desk with one team, whose file has `top` before a right copy, and `first` in its launcher.
fn desk_with(top: &str, first: &str) -> Desk {
    let desk = Desk::new();
    let source = copy(64).replace("{ copy<<<", &format!("{{ {first}\ncopy<<<"));
    desk.put("class/a/copy.cu", format!("{top}\n{source}"));
    desk
}

fn set_limit(desk: &Desk, limit: &str) {
    let limits = format!("[limits]\n{limit}");
    desk.put("rubric.toml", RUBRIC.replace("[limits]", &limits));
}

fn put_script(desk: &Desk, path: &str, lines: &str) {
    desk.put(path, format!("#!/bin/sh\n{lines}\n"));
    fs::set_permissions(desk.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

/// Shell commands at the desk, in which `$W` is warpgrade.
fn shell(desk: &Desk, script: &str) -> Command {
    let mut command = Command::new("bash");
    command
        .args(["-ec", script])
        .current_dir(desk.path(""))
        .env("W", binary())
        .env("WARPGRADE_NVCC", nvcc())
        .env("TMPDIR", desk.path("tmp"))
        .env_remove("GITHUB_ACTIONS")
        .env_remove("WARPGRADE_REMOTE");
    command
}

fn run(command: &mut Command) -> Run {
    command.output().unwrap().into()
}

/// Grades the desk's team after these shell commands.
fn check_after(desk: &Desk, script: &str) -> Run {
    run(&mut shell(desk, &format!("{script}\nexec $W {CHECK}")))
}
