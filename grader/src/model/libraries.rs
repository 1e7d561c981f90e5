//! Thrust and CUB, and how their code is told from a team's.
//!
//! Code is a library's if the compiler took it from one of the library's headers. No alias, macro or
//! renamed namespace changes that, and inlining keeps it.

use std::fmt;

use serde::{Deserialize, Serialize};
use warpgrade_simulator::ptx::{Function, Module};

use super::report::Place;

/// A library of parallel algorithms that comes with nvcc.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Library {
    Thrust,
    Cub,
}

impl Library {
    /// Each library, with the name of its folder of headers and of its namespace.
    pub const NAMED: [(&str, Self); 2] = [("thrust", Self::Thrust), ("cub", Self::Cub)];

    pub fn name(self) -> &'static str {
        let named = Self::NAMED.iter().find(|(_, library)| *library == self);
        named.map_or("", |(name, _)| name)
    }

    /// The library whose header lies at `path`: in `include/`, or since CUDA 13 in `include/cccl/`.
    pub fn of_header(path: &str) -> Option<Self> {
        let mut folders = Vec::new();
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(folders.pop()),
                name => folders.push(name),
            }
        }
        let root = (folders.iter()).rposition(|&name| matches!(name, "include" | "cccl"))?;
        let folder = folders.get(root + 1)?;
        let named = Self::NAMED.iter().find(|(name, _)| name == folder);
        named.map(|&(_, library)| library)
    }

    /// The library that defines `function` itself, whatever is inlined into it.
    pub fn of_function(module: &Module, function: &Function) -> Option<Self> {
        Self::of_header(&defining_file(module, function)?)
    }
}

/// The file that defines `function`.
pub fn defining_file(module: &Module, function: &Function) -> Option<String> {
    let mut instructions = function.instructions().iter();
    instructions.find_map(|it| Some(module.source_chain(it.location).pop()?.file))
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Thrust => "Thrust",
            Self::Cub => "CUB",
        })
    }
}

/// A library's device code that a launcher sets running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LibraryUse {
    /// The library that the team's own code calls. Each is built on the other, so a kernel of CUB's
    /// may be either's use; `None` if that cannot be told.
    pub library: Option<Library>,
    /// The kernel that holds the code.
    pub kernel: String,
    /// The team's line that makes the call.
    pub place: Option<Place>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_known_in_each_toolkit_and_by_any_path() {
        let (thrust, cub) = (Some(Library::Thrust), Some(Library::Cub));
        for (path, library) in [
            ("/usr/include/thrust/sort.h", thrust),
            ("/cuda/bin/..//include/cccl/cub/cub.cuh", cub),
            ("/cuda/include/cccl/cuda/../cub/./cub.cuh", cub),
            ("/cuda/include/cccl/cub/../cuda/std/array", None),
            ("/home/cub/include/thrust/cuda/include/cuda_fp16.h", None),
            ("../submission/cub/scan.cuh", None),
            ("/usr/include", None),
        ] {
            assert_eq!(Library::of_header(path), library, "{path}");
        }
    }
}
