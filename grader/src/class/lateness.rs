//! When a team handed in, from what the LMS, the roster and staff say.

use super::download::{Arrival, HandIn};
use super::hold::Hold;
use super::people::roster::Student;
use super::staff::decisions::Ruling;
use super::staff::late::Policy;
use super::times;

/// How many days late the hand-in was.
pub fn days_late(
    policy: &Policy,
    ruling: &Ruling,
    hand_in: &HandIn,
    members: &[&Student],
) -> Result<u32, Hold> {
    let due = ruling.extension.as_ref().unwrap_or(&policy.due);
    if let Some(time) = ruling.handed_in {
        return Ok(policy.days_late(due, time));
    }
    let hold = |problem: &str| {
        Hold::new(
            format!("{problem} Give the time with a [[handed_in]] in decisions.toml."),
            [],
        )
    };
    let days = |time: &String| match times::deadline(time, &policy.zone) {
        Ok(time) => Ok(policy.days_late(due, time.at.timestamp())),
        Err(reason) => Err(hold(&format!(
            "The time of the hand-in, `{time}`, {reason}."
        ))),
    };
    let listed = members
        .iter()
        .map(|member| &member.submitted)
        .filter(|time| !time.is_empty());
    let listed = || {
        Ok::<_, Hold>(
            listed
                .map(days)
                .collect::<Result<Vec<_>, _>>()?
                .into_iter()
                .max(),
        )
    };
    match &hand_in.arrival {
            Arrival::At(time) => days(time),
            Arrival::OnTime => Ok(0),
            Arrival::Late => listed()?
                .ok_or_else(|| hold("Canvas says that the hand-in was late, but not by how much.")),
            Arrival::Unknown => {
                listed()?.ok_or_else(|| hold("The download does not say when this was handed in, and the roster has no `Submitted` column that does."))
            }
        }
}
