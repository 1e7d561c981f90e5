//! Finding nvcc and the host compiler, and running them confined.

mod fetch;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::os::cache::{self, Cache};
use crate::os::files::FileError;
use crate::os::process;
use crate::os::sandbox::{self, Policy, Profile, Sandbox};

/// The first release whose headers have all that the recording runtime defines.
const OLDEST: (u32, u32) = (12, 4);

/// Address space for each of the compiler's processes.
pub const MEMORY_BYTES: u64 = 8 << 30;

/// The size of each file that the compiler writes.
pub const FILE_BYTES: u64 = 256 << 20;

/// The parts of an installation that a compiler reads. Never the whole prefix: `/usr` and `/opt`
/// are also where containers keep other people's work.
const PREFIX_FOLDERS: [&str; 9] = [
    "bin",
    "include",
    "lib",
    "lib64",
    "libexec",
    "nvvm",
    "targets",
    "x86_64-conda-linux-gnu",
    "aarch64-conda-linux-gnu",
];

/// Why there is no compiler to use.
#[derive(Debug, thiserror::Error)]
pub enum ToolchainError {
    /// `WARPGRADE_NVCC` names nothing.
    #[error("WARPGRADE_NVCC is set to {}, which is not a file. Point it at nvcc itself, or unset it.", .0.display())]
    WrongSetting(PathBuf),
    /// No nvcc anywhere.
    #[error(
        "nvcc was not found. Run again with --fetch-nvcc to install NVIDIA's compiler into the cache (270 MB), or set WARPGRADE_NVCC."
    )]
    NoNvcc,
    /// No g++.
    #[error("the host compiler {} was not found, and nvcc needs it. Install g++ (apt install g++), or name another in NVCC_CCBIN.", .0.display())]
    NoHostCompiler(PathBuf),
    /// nvcc is older than we support.
    #[error("{} is nvcc {version}, and 12.4 or later is needed. Run again with --fetch-nvcc, or set WARPGRADE_NVCC.", path.display())]
    TooOld {
        /// Which nvcc.
        path: PathBuf,
        /// Its version.
        version: String,
    },
    /// A compiler does not run.
    #[error("`{} --version` failed: {detail}. Reinstall it, or set WARPGRADE_NVCC.", path.display())]
    Broken {
        /// Which program.
        path: PathBuf,
        /// What it said.
        detail: String,
    },
    /// pip failed.
    #[error("fetching nvcc failed. It needs python3 with pip, and access to a package index.\n{0}")]
    Fetch(String),
    /// The cache cannot be written.
    #[error("{0}. Set WARPGRADE_CACHE to a folder that you can write.")]
    Cache(#[from] FileError),
}

/// nvcc and the host compiler that it drives.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// The nvcc program.
    pub nvcc: PathBuf,
    /// Its version, such as `13.0.88`.
    pub version: String,
    /// g++, or what `NVCC_CCBIN` names.
    pub host: PathBuf,
    /// The first line of the host compiler's `--version`.
    pub host_version: String,
}

impl Toolchain {
    /// Looks in `WARPGRADE_NVCC`, `CUDA_HOME`, `PATH`, the usual places and the cache, in that
    /// order. If `fetching` is given and none will do, calls it and installs one.
    pub fn find(cache: &Cache, fetching: Option<&dyn Fn()>) -> Result<Self, ToolchainError> {
        let wanted = setting("NVCC_CCBIN").map_or("g++".into(), |path| {
            if path.is_dir() {
                path.join("g++")
            } else {
                path
            }
        });
        let host = on_path(&wanted).ok_or(ToolchainError::NoHostCompiler(wanted))?;
        let host_version = version_text(&host)?
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned();
        let (nvcc, version) = match (find_nvcc(cache), fetching) {
            (Err(ToolchainError::NoNvcc | ToolchainError::TooOld { .. }), Some(announce))
                if setting("WARPGRADE_NVCC").is_none() =>
            {
                announce();
                examine(fetch::install(cache)?)?
            }
            (found, _) => found?,
        };
        Ok(Self {
            nvcc,
            version,
            host,
            host_version,
        })
    }

    /// Changes whenever either compiler does.
    pub fn identity(&self) -> String {
        let paths = [&self.nvcc, &self.host].map(|path| path.as_os_str().as_encoded_bytes());
        cache::digest(
            paths
                .into_iter()
                .chain([self.version.as_bytes(), self.host_version.as_bytes()]),
        )
    }

    /// The system's libraries and the compilers' own, which a built program needs too.
    pub fn libraries(&self) -> Vec<PathBuf> {
        let own = self
            .prefixes()
            .into_iter()
            .flat_map(|prefix| [prefix.join("lib"), prefix.join("lib64")]);
        own.chain(sandbox::system_libraries()).collect()
    }

    /// Where the compilers are installed, both as they are named and behind any links.
    fn prefixes(&self) -> Vec<PathBuf> {
        let programs = [&self.nvcc, &self.host]
            .into_iter()
            .flat_map(|path| [Some(path.clone()), path.canonicalize().ok()]);
        let own = programs
            .flatten()
            .filter_map(|program| Some(program.parent()?.parent()?.to_owned()));
        own.chain([
            "/".into(),
            "/usr".into(),
            "/usr/local".into(),
            "/usr/local/cuda".into(),
        ])
        .collect()
    }

    /// Runs one of the toolchain's programs in `folder`, the only place that it can write. It can
    /// also read `inputs`.
    pub fn command(
        &self,
        sandbox: &Sandbox,
        program: &Path,
        folder: &Path,
        inputs: &[&Path],
        cpu_seconds: u64,
    ) -> Command {
        let prefixes = self.prefixes();
        let installed = prefixes
            .iter()
            .flat_map(|prefix| PREFIX_FOLDERS.map(|name| prefix.join(name)));
        let programs = [&self.nvcc, &self.host]
            .into_iter()
            .filter_map(|path| path.canonicalize().ok());
        let policy = Policy {
            profile: Profile::Compiler,
            read: installed
                .chain(programs)
                .chain(sandbox::system_libraries())
                .chain(inputs.iter().map(PathBuf::from))
                .collect(),
            write: vec![folder.to_owned()],
            cpu_seconds: Some(cpu_seconds),
            memory_bytes: Some(MEMORY_BYTES),
            file_bytes: Some(FILE_BYTES),
        };
        let mut command = sandbox.command(policy, program);
        let search = self
            .host
            .parent()
            .into_iter()
            .chain(["/usr/bin", "/bin"].map(Path::new));
        command
            .current_dir(folder)
            .env("TMPDIR", ".")
            .env("PATH", env::join_paths(search).unwrap_or_default());
        command.env("LD_LIBRARY_PATH", self.library_path());
        if program == self.nvcc {
            command.arg("-ccbin").arg(&self.host);
        }
        command
    }

    /// What `addr2line` says of these addresses in `executable`; nothing if it cannot be run.
    pub(crate) fn source_lines(
        &self,
        sandbox: &Sandbox,
        executable: &Path,
        addresses: &[u64],
    ) -> String {
        let folder = executable.parent().unwrap_or(executable);
        let mut command = self.command(sandbox, Path::new("addr2line"), folder, &[], 120);
        command.args(["-a", "-i", "-e"]).arg(executable);
        command.args(addresses.iter().map(|address| format!("{address:x}")));
        match process::run(command, Duration::from_secs(600)) {
            Ok((ending, output)) if ending.succeeded() => output.text(),
            _ => String::new(),
        }
    }

    /// The entries of the user's `LD_LIBRARY_PATH` that belong to the compilers, as on a cluster
    /// where g++ comes from a module.
    pub fn library_path(&self) -> OsString {
        let (libraries, all) = (
            self.libraries(),
            env::var_os("LD_LIBRARY_PATH").unwrap_or_default(),
        );
        let own = env::split_paths(&all)
            .filter(|entry| libraries.iter().any(|folder| entry.starts_with(folder)));
        env::join_paths(own).unwrap_or_default()
    }
}

fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// A path as it stands, or a bare name found in `PATH`.
fn on_path(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return std::path::absolute(program)
            .ok()
            .filter(|path| path.is_file());
    }
    // A relative entry could lead into the submission that is being graded.
    let search = env::var_os("PATH")?;
    env::split_paths(&search)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

fn find_nvcc(cache: &Cache) -> Result<(PathBuf, String), ToolchainError> {
    if let Some(named) = setting("WARPGRADE_NVCC") {
        return examine(on_path(&named).ok_or(ToolchainError::WrongSetting(named))?);
    }
    let home = setting("CUDA_HOME").map(|home| home.join("bin/nvcc"));
    let others = ["nvcc", "/usr/local/cuda/bin/nvcc", "/opt/cuda/bin/nvcc"].map(PathBuf::from);
    let mut first_problem = None;
    for nvcc in home
        .into_iter()
        .chain(others)
        .chain([fetch::location(cache)])
        .filter_map(|path| on_path(&path))
    {
        match examine(nvcc) {
            Ok(found) => return Ok(found),
            Err(problem) => first_problem = first_problem.or(Some(problem)),
        }
    }
    Err(first_problem.unwrap_or(ToolchainError::NoNvcc))
}

fn examine(path: PathBuf) -> Result<(PathBuf, String), ToolchainError> {
    // nvcc looks for its headers beside the name that it was started by, so a link must be followed.
    let path = path
        .canonicalize()
        .ok()
        .filter(|real| real.ends_with("nvcc"))
        .unwrap_or(path);
    let text = version_text(&path)?;
    let version = text
        .split_once(", V")
        .and_then(|(_, rest)| rest.split_whitespace().next())
        .unwrap_or_default()
        .to_owned();
    let mut numbers = version
        .split('.')
        .map_while(|number| number.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(release) if release >= OLDEST => Ok((path, version)),
        Some(_) => Err(ToolchainError::TooOld { path, version }),
        None => Err(ToolchainError::Broken {
            path,
            detail: "it does not answer as nvcc does".into(),
        }),
    }
}

fn version_text(program: &Path) -> Result<String, ToolchainError> {
    let mut command = Command::new(program);
    command.arg("--version").stdin(std::process::Stdio::null());
    let broken = |detail| ToolchainError::Broken {
        path: program.to_owned(),
        detail,
    };
    match process::run(command, Duration::from_secs(60)) {
        Ok((ending, output)) if ending.succeeded() => Ok(output.text()),
        Ok((_, output)) => Err(broken(output.text().trim().to_owned())),
        Err(error) => Err(broken(error.to_string())),
    }
}
