//! Times as LMSs and staff write them.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

/// A time, and how precisely it was given: a deadline of 23:59 lasts to the end of that minute.
#[derive(Clone)]
pub struct Deadline {
    pub at: ZonedDateTime,
    pub lasts: SignedDuration,
}

/// Why a text is not one moment.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotATime {
    #[error("is not a date and a time of day in a known form")]
    Unreadable,
    #[error("is skipped or repeated when the clocks change, so it needs an offset such as -05:00")]
    ClocksChange,
}

/// The forms of Moodle's English worksheets, after the weekday.
const SPELLED_OUT: [&str; 3] = [
    "%d %B %Y, %I:%M %p",
    "%B %d, %Y, %I:%M %p",
    "%d %B %Y, %H:%M",
];

/// Reads a time. One without an offset is in `zone`. Dates such as 3/2/26 are refused, because
/// they mean different days in different countries.
pub fn deadline(text: &str, zone: &TimeZone) -> Result<Deadline, NotATime> {
    let text = text.trim();
    let joined = text
        .replace(" UTC", "Z")
        .replace(" Z", "Z")
        .replace(" +", "+")
        .replace(" -", "-");
    let clock = joined
        .get(11..)
        .unwrap_or_default()
        .split(['+', '-'])
        .next()
        .unwrap_or_default();
    let lasts = SignedDuration::from_secs(if clock.matches(':').count() == 1 {
        60
    } else {
        1
    });
    if let Ok(moment) = joined.parse::<Timestamp>() {
        return Ok(Deadline {
            at: moment.to_zoned_datetime(zone.clone()),
            lasts,
        });
    }
    let date = text.split_once("day, ").map_or(text, |(_, rest)| rest);
    let spelled_out = || {
        SPELLED_OUT
            .iter()
            .find_map(|form| DateTime::strptime(form, date).ok())
    };
    let local = text
        .parse()
        .ok()
        .filter(|_| clock.contains(':') && !text.contains('['))
        .or_else(spelled_out);
    let at = zone
        .to_ambiguous_zoned_datetime(local.ok_or(NotATime::Unreadable)?)
        .unambiguous();
    Ok(Deadline {
        at: at.map_err(|_| NotATime::ClocksChange)?,
        lasts,
    })
}
