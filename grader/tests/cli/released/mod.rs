//! The library's released paths, used as a course's own program would use them. They are deprecated
//! and must go on working, so these tests, and no others, import them.

#![allow(deprecated, reason = "the deprecated paths are what is tested")]

mod class;
mod formats;
mod grading;
mod rubrics;
mod stages;
mod stored_reports;
mod variants;
