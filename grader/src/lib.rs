//! A grader for CUDA assignments on Hopper GPUs.

pub mod build;
pub mod cache;
pub mod files;
pub mod intake;
pub mod interrupt;
pub mod plan;
pub mod process;
pub mod record;
pub mod report;
pub mod rubric;
pub mod sandbox;
pub mod text;
pub mod toolchain;
