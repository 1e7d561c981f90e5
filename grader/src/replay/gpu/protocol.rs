//! The messages between the grader and its GPU worker.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use warpgrade_reference::gpu::Figures;
use warpgrade_reference::tensor_map::TensorMap;
use warpgrade_reference::workload::Workload;

use super::Gpu;
use crate::model::image::{Image, Kernel};
use crate::model::plan::{Plan, Step, Stream, Symbol};
use crate::replay::{Replay, ReplayRequest, in_bulk};

/// One case, as the worker needs it.
#[derive(Serialize, Deserialize)]
pub struct Case {
    pub cubin: Vec<u8>,
    /// The names of the module's variables.
    pub variables: Vec<String>,
    /// Where each parameter starts, by kernel.
    pub parameters: HashMap<String, Vec<u64>>,
    pub plan: Plan,
    pub workload: Workload,
}

/// Where each parameter starts, by kernel.
pub fn parameters(image: &Image) -> HashMap<String, Vec<u64>> {
    let starts = |kernel: &Kernel| kernel.parameters.iter().map(|place| place.start).collect();
    let kernels = image.kernels.iter();
    (kernels.map(|(name, kernel)| (name.clone(), starts(kernel)))).collect()
}

/// One batch of a file's own `main`.
#[derive(Serialize, Deserialize)]
pub struct Work {
    /// The maps and the streams that are new since the last batch.
    pub maps: Vec<Option<TensorMap>>,
    pub streams: Vec<Stream>,
    pub events: usize,
    pub heap_bytes: u64,
    pub symbols: Vec<Symbol>,
    pub steps: Vec<Step>,
    /// The data of each upload, which has been taken out of its step.
    pub uploads: Vec<Bulk>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bulk(#[serde(with = "in_bulk")] pub Vec<u8>);

/// The share of a plan that one call of the launcher asked for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stretch {
    pub steps: Range<usize>,
    /// Whether scratch memory and variables stay as the call before left them.
    pub continues: bool,
    /// Whether the output is held against the reference afterwards.
    pub is_checked: bool,
    /// By index, the buffers that start with these bytes and not with their fill.
    pub supplied: Vec<(usize, Bulk)>,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Loads the driver, which knows its version before it has looked for a GPU.
    Version,
    /// Lists the GPUs, and makes no context.
    Survey,
    /// What else the driver says of one of them.
    Figures(Gpu),
    /// Whether the GPU at this ordinal can hold idle contexts beside a busy one. This too makes none.
    HasRoom(i32),
    /// Makes a context on a GPU, with the grader's own kernels in it.
    Open {
        ordinal: i32,
        kernels: Vec<u8>,
        arena_hint: u64,
    },
    Load(Box<Case>),
    /// Answered with `Started`, `Finished` and `Replayed`, so that the deadline covers the plan alone.
    Replay(ReplayRequest, Stretch),
    /// Loads the module of a file's own `main`, in place of a case.
    Reside {
        cubin: Vec<u8>,
        parameters: HashMap<String, Vec<u64>>,
    },
    /// Answered with `Started`, `Printed`, and then `Finished` or a fault.
    Perform(Box<Work>),
    /// What the latest replay or batch left at these recorded addresses.
    Read(Range<u64>),
    /// The time between two of its events.
    Elapsed([usize; 2]),
    /// The time of a control copy of so many bytes.
    Control(u64),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    Version(i32),
    Gpus(Vec<Gpu>),
    Figures(Figures),
    Room(bool),
    Ready,
    Started,
    Printed(String),
    Finished,
    Replayed(Box<Replay>),
    Bytes(#[serde(with = "in_bulk")] Vec<u8>),
    Seconds(f64),
    /// A kernel of the team's did what this says.
    Fault(String),
    /// The worker or the machine failed.
    Failed(String),
}

pub fn send(mut channel: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    channel.write_all(&[&(body.len() as u64).to_le_bytes(), body.as_slice()].concat())
}

pub fn receive<T: DeserializeOwned>(mut channel: impl Read) -> io::Result<T> {
    let (mut length, mut body) = ([0; 8], Vec::new());
    channel.read_exact(&mut length)?;
    channel
        .take(u64::from_le_bytes(length))
        .read_to_end(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}
