//! Finding nvcc and the host compiler, and running them confined.

mod fetch;
mod search;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::os::cache::{self, Cache};
use crate::os::files::FileError;
use crate::os::process;
use crate::os::sandbox::{self, Policy, Profile, Sandbox};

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
        Self::find_for_driver(cache, fetching, None)
    }

    /// The same, where one that suits a driver of this major CUDA release comes first.
    pub(crate) fn find_for_driver(
        cache: &Cache,
        fetching: Option<&dyn Fn()>,
        driver: Option<u32>,
    ) -> Result<Self, ToolchainError> {
        search::find(cache, fetching, driver)
    }

    /// Whether a driver of this major CUDA release loads what it compiles.
    pub(crate) fn suits_driver(&self, driver: u32) -> bool {
        search::release(&self.version).is_some_and(|(major, _)| major <= driver)
    }

    /// A file of a fetched nvcc that has changed since. This reads them all.
    pub(crate) fn damaged_file(&self) -> Option<PathBuf> {
        fetch::damaged_file(&self.nvcc)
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
        // Debian's profile, which tells nvcc where its parts are, is a link into /etc.
        let profile = self.nvcc.with_file_name("nvcc.profile");
        let programs = [&self.nvcc, &self.host, &profile]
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
            // A g++ that is a script may still call ccache, whose cache is out of reach.
            .envs([("CCACHE_DISABLE", "1"), ("HOME", ".")])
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
        let (wall, folder) = (Duration::from_secs(600), None);
        let child = process::Child::spawn_keeping(command, 1 << 20);
        match child.and_then(|child| child.wait(&process::Watch { wall, folder })) {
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
