//! The data that the stages hand each other. Nothing here reads a file or starts a process.

pub mod alteration;
pub mod answer;
pub mod check;
pub mod evidence;
pub mod following;
pub mod heap;
pub mod image;
pub mod libraries;
pub mod live;
pub mod marks;
pub mod order;
pub mod plan;
pub mod points;
pub mod prediction;
pub mod readings;
pub mod report;
pub mod returned;
pub mod routes;
pub mod rubric;
pub mod sources;
pub mod submission;
pub mod sweep;
pub mod symptom;
pub mod tokens;
pub mod wire;
