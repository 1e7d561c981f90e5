//! Hopper PTX on the CPU.

pub mod ptx;
