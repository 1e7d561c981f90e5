//! Hopper PTX on the CPU, with the TMA, mbarriers and clusters, and a search for their misuse.
//!
//! 1. [`ptx::parse`] reads a module, and [`Program::load`] prepares it once.
//! 2. A [`Device`] holds the program's variables and a [`GlobalMemory`], in which the caller maps
//!    regions. Wherever a kernel expects a tensor map, put the bytes of [`encode_tensor_map`].
//! 3. [`Device::launch`] runs one grid and gives a [`Report`]: an [`Outcome`] and the [`Hazard`]s.
//!    [`Device::examine`] also searches for races and the other kinds of [`Flaw`].
//! 4. [`GlobalMemory::tally`] says how right a region is, and how its bytes travelled.
//!    After [`GlobalMemory::follow`], [`GlobalMemory::journeys`] says where each came from.
//!
//! ```
//! use warpgrade_simulator::{Contents, Device, Launch, Outcome, Program, ptx};
//!
//! let module = ptx::parse(
//!     ".entry number(.param .u64 out) {
//!          .reg .b32 t; .reg .b64 p;
//!          ld.param.u64 p, [out];
//!          mov.u32 t, %tid.x;
//!          mad.wide.u32 p, t, 1, p;
//!          st.global.u8 [p], t;
//!      }",
//! )?;
//! let program = Program::load(module, |file| file.ends_with(".cu"));
//! let mut device = Device::new(&program)?;
//! let out = 0x5000_0000_0000_u64;
//! device.memory_mut().map(out, 4, Contents::Plain)?;
//!
//! let report = device.launch(&Launch::new("number", [1, 1, 1], [4, 1, 1], &out.to_le_bytes()))?;
//! assert_eq!(report.outcome, Outcome::Finished);
//! let mut bytes = [0; 4];
//! device.memory().read(out, &mut bytes)?;
//! assert_eq!(bytes, [0, 1, 2, 3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod activity;
mod address;
mod boxes;
mod context;
mod decode;
mod descriptor;
mod device;
mod device_c;
mod engine;
mod event;
mod examination;
mod findings;
mod flaw;
mod hang;
mod lanes;
mod launch;
mod machine;
mod mark;
mod matrix;
mod memory;
mod naming;
mod numeric;
mod observers;
mod origin;
mod program;
pub mod ptx;
mod report;
mod shown_lines;
mod sweep;
mod symbols;
mod tamper;
pub mod timing;
mod turns;
mod vector;
mod wgmma;

pub use activity::Activity;
pub use decode::{SharedLayout, SharedVariable};
pub use descriptor::encode_tensor_map;
pub use device::{Device, LaunchError};
pub use examination::{Earlier, Examination};
pub use flaw::{Flaw, FlawKind, Mistake};
pub use hang::{Awaited, EndlessWait, Hang, Signalled, Suppliers};
pub use launch::{DEFAULT_STEP_BUDGET, Launch};
pub use mark::{Departure, Journey};
pub use memory::{Contents, Generator, GlobalMemory, MemoryError, Tally};
pub use program::Program;
pub use report::{Deadlock, Fault, FaultKind, Hazard, HazardKind, Limit, Outcome, Report, Site};
pub use sweep::{Reach, Sweep};
pub use symbols::ModuleVariable;
pub use tamper::Tamper;
pub use turns::Turns;
pub use wgmma::{Chunk, SeenOperand, SeenWgmma, TileLayout, WgmmaMode};
