//! Choosing, among the compilers on this machine, those that suit its C library and its driver.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use super::{Toolchain, ToolchainError, fetch};
use crate::os::cache::Cache;
use crate::os::process;

/// The first release whose headers have all that the recording runtime defines.
const OLDEST: (u32, u32) = (12, 4);

/// The first glibc that declares `rsqrt`, and the first nvcc that is known to allow for that.
const NEW_GLIBC: (u32, u32) = (2, 42);
const KNOWS_NEW_GLIBC: (u32, u32) = (13, 5);

/// Programs that stand in for g++, and need a cache or a network that the sandbox hides.
const WRAPPERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];

/// Debian's and Ubuntu's `bin/nvcc` is a script that starts the real one, in this folder beside
/// `bin`. A `g++` there starts a version that this nvcc accepts.
const DEBIAN_PROGRAMS: &str = "lib/nvidia-cuda-toolkit/bin";

/// The first toolchain that suits, else one that is fetched, else the first that there is.
/// `driver` is the major CUDA release of the driver that must load its code.
pub(super) fn find(
    cache: &Cache,
    fetching: Option<&dyn Fn()>,
    driver: Option<u32>,
) -> Result<Toolchain, ToolchainError> {
    let host = host_compiler(None)?;
    if let Some(named) = setting("WARPGRADE_NVCC") {
        return examine(on_path(&named).ok_or(ToolchainError::WrongSetting(named))?);
    }
    let releases = [fetch::USUAL, fetch::FOR_NEW_GLIBC];
    if fetching.is_some() {
        (releases.iter()).for_each(|release| release.discard_if_damaged(cache));
    }
    let glibc = OnceCell::new();
    let is_new_glibc = || *glibc.get_or_init(|| glibc_of(&host)) >= Some(NEW_GLIBC);
    // Distributions patch older releases for it, so the number alone cannot rule one out.
    let compiles = |found: &Toolchain| {
        release(&found.version) >= Some(KNOWS_NEW_GLIBC) || !is_new_glibc() || reads_headers(found)
    };
    let fetched = releases.map(|release| release.location(cache));
    let (mut working, mut any, mut problem) = (None, None, None);
    for nvcc in installed().chain(fetched).filter_map(|path| on_path(&path)) {
        match examine(nvcc) {
            Ok(found) if !compiles(&found) => any = any.or(Some(found)),
            Ok(found) if driver.is_none_or(|driver| found.suits_driver(driver)) => {
                return Ok(found);
            }
            Ok(found) => working = working.or(Some(found)),
            Err(error) => problem = problem.or(Some(error)),
        }
    }
    match (working, fetching) {
        (Some(found), _) => Ok(found),
        (None, Some(announce)) => {
            announce();
            let wheels = if is_new_glibc() {
                fetch::FOR_NEW_GLIBC
            } else {
                fetch::USUAL
            };
            examine(wheels.install(cache)?)
        }
        (None, None) => any.ok_or(problem.unwrap_or(ToolchainError::NoNvcc)),
    }
}

/// Where an installed nvcc may be, the likeliest first.
fn installed() -> impl Iterator<Item = PathBuf> {
    let home = setting("CUDA_HOME").map(|home| home.join("bin/nvcc"));
    let usual = ["nvcc", "/usr/local/cuda/bin/nvcc", "/opt/cuda/bin/nvcc"].map(PathBuf::from);
    let mut numbered: Vec<_> = (fs::read_dir("/usr/local").into_iter().flatten().flatten())
        .filter_map(|entry| {
            let number = release(entry.file_name().to_str()?.strip_prefix("cuda-")?)?;
            Some((number, entry.path().join("bin/nvcc")))
        })
        .collect();
    numbered.sort();
    let newest_first = numbered.into_iter().rev().map(|(_, nvcc)| nvcc);
    (home.into_iter().chain(usual))
        .chain(folders_on_path().map(|folder| folder.join("nvcc")))
        .chain(newest_first)
}

/// The first two numbers of a version.
pub(super) fn release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map_while(|number| number.parse().ok());
    numbers.next().zip(numbers.next())
}

/// What `NVCC_CCBIN` names, else the g++ that comes with this nvcc, else the one on `PATH`.
fn host_compiler(nvcc: Option<&Path>) -> Result<PathBuf, ToolchainError> {
    let named = setting("NVCC_CCBIN").map(|path| match path.is_dir() {
        true => path.join("g++"),
        false => path,
    });
    let debians = nvcc
        .and_then(Path::parent)
        .filter(|folder| folder.ends_with(DEBIAN_PROGRAMS))
        .map(|folder| folder.join("g++"))
        .filter(|path| version_text(path).is_ok());
    let wanted = named.or(debians).unwrap_or("g++".into());
    let is_real = |path: &PathBuf| {
        let real = path.canonicalize().unwrap_or_default();
        real.is_file() && !WRAPPERS.iter().any(|name| real.ends_with(name))
    };
    // A wrapper runs the next program of its own name on `PATH`.
    let name = wanted.file_name().unwrap_or_default();
    let wrapped = || {
        folders_on_path()
            .map(|folder| folder.join(name))
            .find(is_real)
    };
    on_path(&wanted)
        .and_then(|found| Some(found).filter(is_real).or_else(wrapped))
        .ok_or(ToolchainError::NoHostCompiler(wanted))
}

/// The version of the glibc headers that `host` compiles against.
fn glibc_of(host: &Path) -> Option<(u32, u32)> {
    let source = tempfile::NamedTempFile::new().ok()?;
    let text = "#include <features.h>\n__GLIBC__ __GLIBC_MINOR__\n";
    fs::write(&source, text).ok()?;
    let mut command = Command::new(host);
    command.args(["-E", "-P", "-x", "c++"]).arg(source.path());
    release(&printed(command).ok()?.trim().replace(' ', "."))
}

/// Whether nvcc's front end takes its own headers together with the system's.
fn reads_headers(toolchain: &Toolchain) -> bool {
    let mut command = Command::new(&toolchain.nvcc);
    command.arg("-ccbin").arg(&toolchain.host);
    command.args(["--ptx", "-x", "cu", "/dev/null", "-o", "/dev/null"]);
    printed(command).is_ok()
}

fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// A relative entry could lead into the submission that is being graded.
fn folders_on_path() -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().filter(|folder| folder.is_absolute())
}

/// A path as it stands, or a bare name found in `PATH`.
fn on_path(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return std::path::absolute(program)
            .ok()
            .filter(|path| path.is_file());
    }
    folders_on_path()
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

fn examine(path: PathBuf) -> Result<Toolchain, ToolchainError> {
    // nvcc looks for its headers beside the name that it was started by, so a link must be followed.
    let path = path
        .canonicalize()
        .ok()
        .filter(|real| real.ends_with("nvcc"))
        .unwrap_or(path);
    let is_script = fs::metadata(&path).is_ok_and(|file| file.len() < 4096);
    let path = (path.ancestors().nth(2))
        .map(|prefix| prefix.join(DEBIAN_PROGRAMS).join("nvcc"))
        .filter(|real| is_script && real.is_file())
        .unwrap_or(path);
    let text = version_text(&path)?;
    let version = text
        .split_once(", V")
        .and_then(|(_, rest)| rest.split_whitespace().next())
        .unwrap_or_default()
        .to_owned();
    match release(&version) {
        Some(release) if release >= OLDEST => {}
        Some(_) => return Err(ToolchainError::TooOld { path, version }),
        None => {
            let detail = "it does not answer as nvcc does".into();
            return Err(ToolchainError::Broken { path, detail });
        }
    }
    let host = host_compiler(Some(&path))?;
    Ok(Toolchain {
        host_version: version_text(&host)?.lines().next().unwrap_or("").into(),
        nvcc: path,
        version,
        host,
    })
}

fn version_text(program: &Path) -> Result<String, ToolchainError> {
    let mut command = Command::new(program);
    command.arg("--version");
    printed(command).map_err(|detail| ToolchainError::Broken {
        path: program.to_owned(),
        detail,
    })
}

/// What a command printed, as an error if it failed.
fn printed(mut command: Command) -> Result<String, String> {
    command.stdin(Stdio::null());
    match process::run(command, Duration::from_secs(60)) {
        Ok((ending, output)) if ending.succeeded() => Ok(output.text()),
        Ok((_, output)) => Err(output.text().trim().to_owned()),
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Err(format!(
            "no more processes can be started ({error}), so first raise `ulimit -u`"
        )),
        Err(error) => Err(error.to_string()),
    }
}
