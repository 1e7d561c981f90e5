//! What is right, in plain Rust with no I/O: seeded inputs, reference kernels, checkers that
//! describe a mismatch, GPU models, and the TMA's tensor-map and swizzle rules.

mod buffer;
pub mod constant;
pub mod data;
pub mod element;
pub mod gpu;
pub mod host_kernel;
pub mod item;
pub mod kernel;
pub mod matmul;
pub mod mismatch;
pub mod output;
pub mod swizzle;
pub mod tensor_map;
pub mod text;
pub mod tolerance;
pub mod workload;
