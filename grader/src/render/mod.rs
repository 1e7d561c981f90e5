//! Every output: each is a pure function of one report.

pub mod classroom50;
pub mod github;
pub mod gradescope;
pub mod html;
pub mod junit;
pub mod markdown;
pub mod prose;
pub mod terminal;
