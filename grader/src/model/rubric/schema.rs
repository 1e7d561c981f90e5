//! The rubric file as it is written, with the position of each value that may need a message.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::{self, IgnoredAny};
use toml::{Spanned, Value};

use crate::model::points::Points;

pub type Text = Spanned<String>;

#[derive(Deserialize)]
pub struct Versioned {
    pub format: Spanned<i64>,
}

#[derive(Deserialize)]
pub struct WithDevice {
    pub device: Spanned<Device>,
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
    pub any_card: Option<bool>,
    pub device: Option<Spanned<Device>>,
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
    pub card: Option<Text>,
    pub name: Option<String>,
    pub driver_names: Option<Vec<String>>,
    pub compute_capability: Option<Text>,
    pub sms: Option<Spanned<u64>>,
    pub memory_mib: Option<Spanned<u64>>,
    pub l2_kib: Option<Spanned<u64>>,
    pub clock_mhz: Option<Spanned<u64>>,
    pub memory_mhz: Option<Spanned<u64>>,
    pub bus_bits: Option<Spanned<u64>>,
    pub control_bytes: Option<Spanned<u64>>,
    pub control_tb_per_s: Option<Spanned<f64>>,
    pub peak_tb_per_s: Option<Spanned<f64>>,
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
    pub reference_seconds: Option<Spanned<u64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub id: Text,
    pub title: Option<String>,
    pub file: Text,
    pub call: Text,
    pub setup: Option<Text>,
    #[serde(default)]
    pub values: BTreeMap<Text, Spanned<Value>>,
    #[serde(default)]
    pub cases: Vec<Case>,
    pub buffers: Spanned<Vec<Buffer>>,
    #[serde(default)]
    pub outputs: Vec<Output>,
    pub reference: Spanned<Reference>,
    pub deadline_seconds: Spanned<f64>,
    pub advice: Option<Vec<Text>>,
    #[serde(default)]
    pub puzzle: bool,
    /// `checks.rs` reads these.
    #[serde(rename = "check")]
    _checks: Vec<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub id: Text,
    #[serde(default)]
    pub values: BTreeMap<Text, Spanned<Value>>,
    #[serde(default)]
    pub fills: BTreeMap<Text, Spanned<Fill>>,
    #[serde(default)]
    pub gpu_only: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buffer {
    pub name: Text,
    #[serde(rename = "type")]
    pub item: Option<Spanned<Type>>,
    pub cpp: Option<Text>,
    pub shape: Option<Spanned<Vec<Spanned<Value>>>>,
    pub bytes: Option<Text>,
    pub fill: Option<Spanned<Fill>>,
    pub file: Option<Text>,
    pub below: Option<Spanned<Value>>,
    #[serde(default)]
    pub host: bool,
    #[serde(default)]
    pub scratch: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fill {
    Random,
    Skewed,
    Distinct,
    Poison,
    Zero,
    Reference,
}

/// The name of a type of number, or a struct's fields in the order in which they are written.
pub enum Type {
    Named(String),
    Fields(Vec<(Text, Text)>),
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: de::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> de::Visitor<'de> for Either {
            type Value = Type;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a type such as \"f32\", or a table of a struct's fields")
            }

            fn visit_str<E>(self, name: &str) -> Result<Type, E> {
                Ok(Type::Named(name.into()))
            }

            fn visit_map<M: de::MapAccess<'de>>(self, mut map: M) -> Result<Type, M::Error> {
                let mut fields: Vec<(Text, Text)> = Vec::new();
                while let Some(field) = map.next_entry()? {
                    fields.push(field);
                }
                fields.sort_by_key(|(name, _)| name.span().start);
                Ok(Type::Fields(fields))
            }
        }
        from.deserialize_any(Either)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { name = \"dest\" }")]
pub struct Output {
    pub name: Text,
    #[serde(rename = "type")]
    pub item: Option<Spanned<Type>>,
    pub shape: Option<Spanned<Vec<Spanned<Value>>>>,
    pub at: Option<Text>,
    pub value: Option<Text>,
    pub count: Option<Text>,
    pub tolerance: Option<Tolerance>,
    pub may_differ: Option<Spanned<f64>>,
    pub rmse: Option<Spanned<f64>>,
    pub relative_rmse: Option<Spanned<f64>>,
}

impl Output {
    /// The whole of the buffer that has this name.
    pub fn named(name: Text) -> Self {
        Self {
            name,
            item: None,
            shape: None,
            at: None,
            value: None,
            count: None,
            tolerance: None,
            may_differ: None,
            rmse: None,
            relative_rmse: None,
        }
    }
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { file = \"reference.cpp\" }"
)]
pub struct Reference {
    pub kernel: Option<Text>,
    pub inputs: Option<Vec<Text>>,
    pub output: Option<Text>,
    pub tolerance: Option<Tolerance>,
    pub file: Option<Text>,
    pub function: Option<Text>,
    pub judge: Option<Text>,
    pub flops: Option<Vec<Spanned<Value>>>,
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
