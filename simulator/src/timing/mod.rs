//! The model of time for copies. `docs/timing.md` describes it.
//!
//! 1. `survey` runs a few blocks alone, and keeps a trace of a typical one. `census`, `flight` and `pattern` sum
//!    that up, and `occupancy` finds how many such blocks an SM holds.
//! 2. `costs` and `issuing` price its steps, and `replay` times them beside the SM's other blocks.
//! 3. `wave` balances that against `memory`, which all SMs share. `cache` says what separate rows cost there,
//!    from their `drift`. `placement` deals the blocks to SMs, and `sharing` says when the last of those is done.
//! 4. `estimate` gives the launch's time and its limit, and `spans` one block's [`History`].
//! 5. `correction` moves that time by what the model was seen to miss in launches with similar `figures`.

mod cache;
mod census;
mod correction;
mod costs;
mod drift;
mod estimate;
mod figures;
mod flight;
mod history;
mod issuing;
mod memory;
mod occupancy;
mod pattern;
mod placement;
mod replay;
mod sharing;
mod spans;
mod survey;
mod wave;

pub use estimate::{Bottleneck, Estimate};
pub use history::{BufferHistory, BufferState, History, Span, WarpHistory, WarpState};
pub(crate) use survey::Sampler;
pub use survey::Survey;
