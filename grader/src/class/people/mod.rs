//! Who is in the class, which teams they form, and whose each hand-in is.

#[cfg_attr(
    not(test),
    expect(dead_code, reason = "no command reads a roster by itself yet")
)]
pub mod enrolment;
pub mod joining;
pub mod names;
pub mod roster;
pub mod teams;
