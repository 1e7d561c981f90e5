//! The machine: files, the cache, processes, the sandbox and the compilers. It knows nothing of grades.

pub mod cache;
pub mod checksum;
pub mod clock;
pub mod files;
pub mod headroom;
pub mod interrupt;
pub mod parallel;
pub mod process;
pub mod sandbox;
pub mod slurm;
pub mod spool;
pub mod timings;
pub mod toolchain;
