//! The rubric file as it is written, with the position of each value that may need a message.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Spanned, Value};
use warpgrade_reference::element::Element;
use warpgrade_reference::kernel::Kernel;
use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::workload::Fill;

use crate::report::{Points, Unit};

pub type Text = Spanned<String>;

#[derive(Deserialize)]
pub struct Versioned {
    pub format: Spanned<i64>,
}

#[derive(Deserialize)]
pub struct WithDevice {
    pub device: Device,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rubric {
    #[serde(rename = "format")]
    _format: IgnoredAny,
    pub name: String,
    pub solution: Option<PathBuf>,
    pub starter: Option<PathBuf>,
    #[serde(default)]
    pub forbidden_calls: Vec<Text>,
    pub device: Option<Device>,
    #[serde(default)]
    pub build: Build,
    #[serde(default)]
    pub limits: Limits,
    pub part: Spanned<Vec<Part>>,
    #[serde(default)]
    pub question: Vec<Question>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub id: Text,
    pub title: String,
    pub part: Option<Text>,
    pub points: Points,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    pub name: String,
    pub driver_names: Vec<String>,
    pub control_tb_per_s: Spanned<f64>,
    pub control_bytes: Spanned<u64>,
    pub peak_tb_per_s: Spanned<f64>,
    pub peak_tflop_per_s: Option<Spanned<f64>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Build {
    pub flags: Vec<String>,
    pub header: Vec<Header>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub name: Text,
    pub path: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub compile_seconds: Option<Spanned<u64>>,
    pub launcher_seconds: Option<Spanned<u64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub id: Text,
    pub title: Option<String>,
    pub file: Text,
    pub call: Text,
    #[serde(default)]
    pub values: BTreeMap<Text, i64>,
    #[serde(default)]
    pub cases: Vec<Case>,
    pub buffers: Spanned<Vec<Buffer>>,
    pub reference: Reference,
    pub deadline_seconds: Spanned<f64>,
    pub advice: Option<Vec<Text>>,
    pub check: Vec<Check>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub id: Text,
    #[serde(default)]
    pub values: BTreeMap<Text, i64>,
    #[serde(default)]
    pub fills: BTreeMap<Text, Spanned<Fill>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buffer {
    pub name: Text,
    #[serde(rename = "type")]
    pub element: Element,
    pub shape: Spanned<Vec<Spanned<Value>>>,
    pub fill: Spanned<Fill>,
    pub below: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    pub kernel: Spanned<Kernel>,
    pub inputs: Vec<Text>,
    pub output: Text,
    pub tolerance: Option<Tolerance>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { relative = 0.01, absolute = 0.5 }"
)]
pub struct Tolerance {
    pub relative: Option<Spanned<f64>>,
    pub absolute: Option<Spanned<f64>>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { min = 100, points = 5 }"
)]
pub struct Step {
    pub min: Spanned<f64>,
    pub points: Points,
}

/// The keys of every kind of check together: a tagged enum would lose their positions.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub id: Text,
    pub kind: Option<Text>,
    pub points: Option<Spanned<Points>>,
    #[serde(default)]
    pub needs: Vec<Text>,
    pub hint: Option<String>,
    #[serde(default)]
    pub visibility: super::Visibility,
    pub case: Option<Text>,
    pub note_threads_above: Option<Spanned<u64>>,
    pub min_bytes: Option<Spanned<u64>>,
    pub note_below_bytes: Option<Spanned<u64>>,
    pub min_warps: Option<Spanned<u64>>,
    pub buffer: Option<Text>,
    pub swizzle: Option<Spanned<Swizzle>>,
    pub loads: Option<Spanned<Vec<Text>>>,
    pub stores: Option<Spanned<Vec<Text>>>,
    pub reduces: Option<Spanned<Vec<Text>>>,
    pub hazards: Option<Spanned<Vec<Text>>>,
    pub min_tb_per_s: Option<Spanned<f64>>,
    pub tolerance: Option<Spanned<f64>>,
    pub unit: Option<Spanned<Unit>>,
    pub min: Option<Spanned<f64>>,
    pub steps: Option<Spanned<Vec<Step>>>,
    pub proportional_from: Option<Spanned<f64>>,
    pub min_blocks: Option<Spanned<Value>>,
    pub max_blocks: Option<Spanned<Value>>,
    pub required: Option<Spanned<Vec<Text>>>,
    pub forbidden: Option<Spanned<Vec<Text>>>,
}

impl Check {
    pub fn points(&self) -> Points {
        self.points
            .as_ref()
            .map_or(Points::ZERO, |points| *points.get_ref())
    }

    /// The first key that belongs to one kind of check and has not been taken, and where it is.
    pub fn leftover(&self) -> Option<(&'static str, std::ops::Range<usize>)> {
        macro_rules! first_of {
            ($($key:ident),*) => { None$(.or(self.$key.as_ref().map(|value| (stringify!($key), value.span()))))* };
        }
        first_of!(
            case,
            note_threads_above,
            min_bytes,
            note_below_bytes,
            min_warps,
            buffer,
            swizzle,
            loads,
            stores,
            reduces,
            hazards,
            min_tb_per_s,
            tolerance,
            unit,
            min,
            steps,
            proportional_from,
            min_blocks,
            max_blocks,
            required,
            forbidden
        )
    }
}
