//! What is needed to judge hazards by ordering: who knows of what, and who last touched each byte.
//!
//! The method is happens-before race detection with vector clocks, as in FastTrack (Flanagan and
//! Freund, 2009). Wherever it saves space it errs towards "ordered": it can miss a hazard, but it
//! does not invent one.

mod clock;
mod findings;
mod shadow;

pub(crate) use clock::{Clock, Knowledge, Stamp};
pub(crate) use findings::Findings;
pub(crate) use shadow::{Group, GroupState, IssuedLoad, IssuedStore, Mark, Shadow};
