//! A clock for deadlines, which stands still while the machine holds a child or the grader up.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

/// The clock is read far more often than this. In a longer gap, the grader itself was held up.
const LONGEST_GAP: Duration = Duration::from_millis(100);

/// How often the child's threads are looked at.
const GLANCE: Duration = Duration::from_millis(20);

/// A child that is held up for this many times its limit, and this long besides, is given up.
const PATIENCE: (u32, Duration) = (10, Duration::from_secs(30));

/// Linux gives processor time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

/// How a child stands against its time limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    InTime,
    /// It has computed or slept for the whole limit.
    Overdue,
    /// The machine does not let it use its time.
    Starved,
}

/// Counts the time in which a process computes, or waits by its own choice. Time in which it is
/// suspended, or waits for a processor or the disk, does not count.
#[derive(Debug)]
pub struct Clock {
    process: u32,
    read_at: Instant,
    /// The time in which the grader was running.
    watched: Duration,
    asleep: Duration,
    /// Its processor time when the clock started, and at the last glance.
    computed: [Duration; 2],
}

impl Clock {
    pub fn start(process: u32) -> Self {
        Self {
            process,
            read_at: Instant::now(),
            watched: Duration::ZERO,
            asleep: Duration::ZERO,
            computed: [processor_time(process); 2],
        }
    }

    /// Call it every few hundredths of a second.
    pub fn against(&mut self, limit: Duration) -> Standing {
        let gap = self.read_at.elapsed();
        if gap >= GLANCE {
            self.read_at += gap;
            let gap = gap.min(LONGEST_GAP);
            self.watched += gap;
            if is_asleep(self.process) {
                self.asleep += gap;
            }
            self.computed[1] = processor_time(self.process);
        }
        let used = self.asleep + self.computed[1].saturating_sub(self.computed[0]);
        if used.min(self.watched) >= limit {
            Standing::Overdue
        } else if self.watched.saturating_sub(PATIENCE.1) / PATIENCE.0 > limit {
            Standing::Starved
        } else {
            Standing::InTime
        }
    }
}

/// The processor time of a process, and of the children that it has waited for.
pub fn processor_time(process: u32) -> Duration {
    let fields = status(Path::new(&format!("/proc/{process}"))).unwrap_or_default();
    let times = fields.split(' ').skip(11).take(4);
    times
        .filter_map(|ticks| Some(TICK * ticks.parse::<u32>().ok()?))
        .sum()
}

/// Whether no thread is running, ready to run, waiting for the disk or suspended.
fn is_asleep(process: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{process}/task"));
    let mut states = (threads.into_iter().flatten().flatten()).filter_map(|it| status(&it.path()));
    !states.any(|fields| fields.starts_with(['R', 'D', 'T', 't']))
}

/// The fields of `stat` from the state on. The name before them may hold any bytes.
fn status(folder: &Path) -> Option<String> {
    let line = fs::read(folder.join("stat")).ok()?;
    Some(String::from_utf8_lossy(&line).rsplit_once(") ")?.1.into())
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::thread::sleep;

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    #[test]
    fn only_time_that_both_sides_could_use_counts() {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let (mut clock, limit) = (Clock::start(child.id()), Duration::from_millis(300));
        // The grader is suspended.
        sleep(2 * limit);
        let mut standings = vec![clock.against(limit)];
        for (signal, glances) in [(Signal::STOP, 30), (Signal::CONT, 1000)] {
            kill_process(Pid::from_child(&child), signal).unwrap();
            let mut readings = (0..glances).map(|_| {
                sleep(GLANCE);
                clock.against(limit)
            });
            let ended = readings.find(|standing| *standing != Standing::InTime);
            standings.push(ended.unwrap_or(Standing::InTime));
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        use Standing::*;
        assert_eq!(standings, [InTime, InTime, Overdue]);
    }
}
