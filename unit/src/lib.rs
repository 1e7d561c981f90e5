//! Makes one small translation unit out of preprocessed CUDA files.
//!
//! Nearly all of nvcc's time goes on system headers, which every file repeats and hardly uses. An
//! [`Outline`] cuts a preprocessed file into declarations. A [`Library`] pools the system's from
//! several files, says which files would [`Clash`] with the rest, and writes a translation unit:
//! the system declarations that are reachable by name, then each file's own text in a
//! [`namespace`]. [`split_ptx`] takes the compiled translation unit apart again.
//!
//! This reads C++ by its shape and does not understand it. When in doubt it keeps a declaration or
//! sets a file apart, and a caller must answer any compile error by compiling the files as written.

mod clash;
mod declaration;
mod lexer;
mod library;
mod members;
mod outline;
mod prune;
mod ptx;
mod write;

pub use self::clash::Clash;
pub use self::library::Library;
pub use self::outline::{Outline, Unreadable};
pub use self::ptx::split_ptx;
pub use self::write::{SYSTEM_PRIORITY, namespace, without_namespaces};
