//! Every output: each is a pure function of one report.

pub mod autolab;
pub mod classroom50;
pub mod github;
pub mod gradescope;
pub mod html;
pub mod junit;
pub mod markdown;
mod picture;
pub mod prairielearn;
pub mod prose;
pub mod snippet;
pub mod terminal;
mod timeline;
pub mod visible;
