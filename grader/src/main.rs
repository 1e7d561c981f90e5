//! The `warpgrade` command.

fn main() -> std::process::ExitCode {
    warpgrade::run_command_line()
}
