//! How much one team, and the whole class, may ask of the server.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Refusal;

/// The uploads that one team may have under way.
const UPLOADS_AT_ONCE: usize = 4;

/// The requests that may wait for one team's jobs. Each takes one of the server's connections.
const WAITS_AT_ONCE: usize = 16;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The jobs that a team may have graded in any 24 hours
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    pub quota: u32,
    /// The uploads that a team may send in any minute
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub rate: u32,
    /// The jobs that may wait, from all teams together
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_queue: u32,
    /// The largest upload, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=32))]
    pub max_upload: u64,
    /// The seconds that an upload may take
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=240))]
    pub upload_seconds: u64,
    /// The days for which a finished job is kept
    #[arg(long, value_name = "N", default_value_t = 180, value_parser = clap::value_parser!(u32).range(1..))]
    pub keep_days: u32,
}

/// Counts each team's uploads. Refused ones count too, since they also cost time.
#[derive(Default)]
pub struct Throttle {
    teams: Mutex<HashMap<String, Recent>>,
    waits: Mutex<HashMap<String, Arc<()>>>,
}

struct Recent {
    /// When the uploads of the last minute began, oldest first.
    began: VecDeque<Instant>,
    under_way: Arc<Semaphore>,
}

impl Throttle {
    /// Lets one more request wait for a job of `team`, until the result is dropped.
    pub fn hold(&self, team: &str) -> Option<Arc<()>> {
        let mut waits = self.waits.lock().unwrap_or_else(PoisonError::into_inner);
        waits.retain(|_, count| Arc::strong_count(count) > 1);
        let count = waits.entry(team.to_lowercase()).or_default();
        (Arc::strong_count(count) <= WAITS_AT_ONCE).then(|| Arc::clone(count))
    }

    /// Lets `team` begin an upload, which lasts until the permit is dropped.
    pub fn admit(
        &self,
        team: &str,
        rate: u32,
        now: Instant,
    ) -> Result<OwnedSemaphorePermit, Refusal> {
        let mut teams = self.teams.lock().unwrap_or_else(PoisonError::into_inner);
        let age = |began: &Instant| now.saturating_duration_since(*began);
        teams.retain(|_, recent| {
            while recent
                .began
                .front()
                .is_some_and(|began| age(began) >= MINUTE)
            {
                recent.began.pop_front();
            }
            !recent.began.is_empty() || recent.under_way.available_permits() < UPLOADS_AT_ONCE
        });
        let recent = teams.entry(team.to_lowercase()).or_insert_with(|| Recent {
            began: VecDeque::new(),
            under_way: Arc::new(Semaphore::new(UPLOADS_AT_ONCE)),
        });
        if let Some(oldest) = recent
            .began
            .front()
            .filter(|_| recent.began.len() >= rate as usize)
        {
            let message = format!(
                "Your team may send {rate} uploads a minute. Wait a moment, and send this one again."
            );
            return Err(Refusal::too_many(message, MINUTE - age(oldest)));
        }
        let permit = Arc::clone(&recent.under_way).try_acquire_owned().map_err(|_| {
            let message = format!("Your team has {UPLOADS_AT_ONCE} uploads under way. Send this one when they have ended.");
            Refusal::too_many(message, Duration::from_secs(1))
        })?;
        recent.began.push_back(now);
        Ok(permit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_team_waits_for_its_oldest_upload_to_leave_the_minute_and_no_other_team_does() {
        let (throttle, start) = (Throttle::default(), Instant::now());
        let wait = |team, second| {
            let admitted = throttle.admit(team, 2, start + Duration::from_secs(second));
            admitted
                .err()
                .and_then(|refusal| refusal.retry_after)
                .map(|wait| wait.as_secs())
        };
        let waits = [
            ("a", 0),
            ("a", 20),
            ("A", 45),
            ("b", 45),
            ("a", 60),
            ("a", 61),
        ]
        .map(|(team, at)| wait(team, at));
        assert_eq!(waits, [None, None, Some(15), None, None, Some(19)]);
    }

    #[test]
    fn a_team_can_hold_only_so_many_connections_waiting() {
        let throttle = Throttle::default();
        let mut held: Vec<_> = std::iter::from_fn(|| throttle.hold("a"))
            .take(100)
            .collect();
        assert!(held.len() == WAITS_AT_ONCE && throttle.hold("b").is_some());
        held.pop();
        assert!(throttle.hold("a").is_some());
    }

    #[test]
    fn an_upload_that_ends_makes_room_for_another() {
        let throttle = Throttle::default();
        let admit = || throttle.admit("a", 100, Instant::now());
        let mut under_way: Vec<_> = (0..UPLOADS_AT_ONCE).map(|_| admit().unwrap()).collect();
        assert!(admit().is_err());
        under_way.pop();
        assert!(admit().is_ok());
    }
}
