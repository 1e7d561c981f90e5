//! Recording.

pub mod h100;
