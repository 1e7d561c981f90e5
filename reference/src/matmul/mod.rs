//! A matrix product as a CPU checks it: its factors, its rows, and why a wrong one is wrong.
//!
//! Row `n` of the output holds the dot products of row `n` of the second factor with each row `m`
//! of the first.

mod cause;
mod factors;
mod rows;

pub use self::cause::Cause;
pub use self::factors::{Factors, SPACING};
pub use self::rows::Rows;
