//! `warpgrade serve`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::options::Grading;
use super::{Exit, Failure, console};
use crate::grading::BackendChoice;
use crate::grading::rubric::Snapshot;
use crate::os::interrupt;
use crate::os::sandbox::Mode;
use crate::serve::{self, Limits, Machine, Settings, task};
use crate::web::Certificate;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for tokens, jobs and results, which is created if need be
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// An assignment to grade; may be repeated [default: the built-in one]
    #[arg(long = "rubric", value_name = "FILE|NAME")]
    rubrics: Vec<PathBuf>,
    /// Where to listen
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Serve HTTPS with this certificate chain, a PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, a PEM file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Say that a proxy serves HTTPS in front of this, so that cookies are marked as secure
    #[arg(long)]
    behind_proxy: bool,
    /// Show the fastest speeds, under names that teams choose
    #[arg(long)]
    leaderboard: bool,
    /// Grade each job in a Slurm job
    #[arg(long)]
    slurm: bool,
    /// An option for sbatch, such as --sbatch=--partition=gpu; may be repeated
    #[arg(
        long,
        value_name = "OPTION",
        allow_hyphen_values = true,
        requires = "slurm"
    )]
    sbatch: Vec<OsString>,
    /// How many jobs run at once [default: half the cores, and at least 2 for each GPU; 8 with --slurm]
    #[arg(long, value_name = "N")]
    at_once: Option<NonZeroUsize>,
    /// What runs the kernels
    #[arg(long, value_enum, default_value_t)]
    backend: BackendChoice,
    /// The server always requires the sandbox, so `auto` means `require` and `off` is refused
    #[arg(long, value_enum, default_value_t = Mode::Require)]
    sandbox: Mode,
    /// The seed of every job's inputs, for tests [default: a new one for each job]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Install NVIDIA's compiler into the cache if no nvcc is found
    #[arg(long)]
    fetch_nvcc: bool,
    /// How many cores to compile on [default: all]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Log where each job's time went
    #[arg(long)]
    timings: bool,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
pub struct TaskArguments {
    folder: PathBuf,
    /// The server's process, if it is on this machine
    #[arg(long)]
    parent: Option<u32>,
    #[command(flatten)]
    grading: Grading,
}

pub fn run(arguments: Arguments) -> Result<Exit, Failure> {
    let Arguments {
        backend,
        sandbox,
        seed,
        fetch_nvcc,
        jobs,
        listen,
        ..
    } = arguments;
    if sandbox == Mode::Off {
        return Err(Failure::wrong_call(
            "the server runs whatever anyone with a token sends it, so it does not start without the sandbox. Leave out --sandbox off.",
        ));
    }
    let mut paths: Vec<_> = arguments
        .rubrics
        .iter()
        .map(|path| Some(path.as_path()))
        .collect();
    paths.extend(paths.is_empty().then_some(None));
    let rubrics = paths
        .into_iter()
        .map(Snapshot::read)
        .collect::<Result<_, _>>()?;
    let certificate = arguments
        .tls_cert
        .zip(arguments.tls_key)
        .map(|(chain, key)| Certificate { chain, key });
    let is_https = certificate.is_some() || arguments.behind_proxy;
    if !is_https && !listen.ip().is_loopback() {
        console::warning(
            "tokens will cross the network in the clear. Give --tls-cert and --tls-key, or use a proxy and --behind-proxy.",
        );
    }
    let grading = Grading {
        parts: Vec::new(),
        rubric: None,
        backend,
        seed,
        sandbox,
        fetch_nvcc,
        jobs,
        timings: false,
    };
    let machine = Machine {
        options: grading.options()?,
        seed_is_given: seed.is_some(),
        cores_are_given: jobs.is_some(),
        timings: arguments.timings,
        at_once: arguments.at_once,
        slurm: arguments.slurm.then_some(arguments.sbatch),
    };
    let settings = Settings {
        data: arguments.data,
        listen,
        certificate,
        is_https,
        has_leaderboard: arguments.leaderboard,
        limits: arguments.limits,
        machine,
        log: console::status,
    };
    serve::run(settings, rubrics, |url| {
        console::print(&format!("Listening on {url}\n"))
    })?;
    Ok(Exit::Success)
}

pub fn run_task(arguments: &TaskArguments) -> Result<Exit, Failure> {
    if let Some(parent) = arguments.parent {
        interrupt::request_with_death_of(parent).map_err(Failure::our_fault)?;
    }
    task::run(&arguments.folder, &arguments.grading.options()?)?;
    Ok(Exit::Success)
}
