//! What is right, in plain Rust with no I/O.

pub mod swizzle;
pub mod tensor_map;
