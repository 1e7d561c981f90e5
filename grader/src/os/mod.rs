//! The machine: files, the cache, processes, the sandbox and the compilers. It knows nothing of grades.

pub mod cache;
pub mod files;
pub mod interrupt;
pub mod parallel;
pub mod process;
pub mod sandbox;
pub mod slurm;
pub mod timings;
pub mod toolchain;
