//! Who is in the class, which teams they form, and whose each hand-in is.

pub mod enrolment;
pub mod joining;
pub mod names;
pub mod roster;
pub mod teams;
