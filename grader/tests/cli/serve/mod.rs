//! The grading server, over HTTP on loopback.

mod deadline;
mod gpu;
mod guards;
mod jobs;
mod pages;
mod restarts;
mod starting;
mod tokens;

use serde_json::Value;

use crate::support::server::zip;
use crate::support::{LOAD, launcher};

/// A part 0 that is quick to compile, and whose launcher runs `body` and then a kernel.
fn quick(body: &str) -> Vec<u8> {
    zip(&[(LOAD, launcher(&format!("{body} kernel<<<1, 1>>>();")))])
}

/// Each check's part, id, status and points.
fn verdicts(report: &Value) -> Vec<String> {
    let parts = report["parts"].as_array().unwrap().iter();
    let checks = parts.flat_map(|part| {
        part["checks"]
            .as_array()
            .unwrap()
            .iter()
            .map(move |check| (part, check))
    });
    let verdict = |(part, check): (&Value, &Value)| {
        format!(
            "{}/{} {} {}",
            part["id"], check["id"], check["status"], check["points"]
        )
        .replace('"', "")
    };
    checks.map(verdict).collect()
}
