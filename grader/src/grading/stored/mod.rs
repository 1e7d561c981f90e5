//! What grading found, kept part by part under a key made of all that it depends on. Points and
//! thresholds are not in the key: a report is judged afresh from the stored evidence each time.
//!
//! Where the bytes are kept is the caller's business.

mod key;
mod outcome;
mod report;

pub use self::key::key;
pub use self::outcome::{Authority, Outcome, OutcomeError};
pub use self::report::report;
