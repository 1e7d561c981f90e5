//! A grader for CUDA assignments on Hopper GPUs.
//!
//! [`grade::Grader`] takes a submission through the stages: [`intake`], [`build`], [`record`],
//! [`run`], [`check`] and [`report`]. `docs/architecture.md` gives the reasons.

pub mod batch;
pub mod build;
pub mod cache;
pub mod check;
pub mod doctor;
pub mod evidence;
pub mod files;
pub mod grade;
pub mod intake;
pub mod interrupt;
mod parallel;
pub mod plan;
pub mod process;
pub mod record;
pub mod report;
pub mod rubric;
pub mod run;
pub mod sandbox;
pub mod text;
pub mod timings;
pub mod toolchain;
