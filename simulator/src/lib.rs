//! Hopper PTX on the CPU.
