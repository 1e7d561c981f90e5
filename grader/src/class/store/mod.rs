//! The output folder, and the results that it keeps from one run to the next.

pub mod folder;
mod manifest;
pub mod migration;
pub mod results;
pub mod state;
