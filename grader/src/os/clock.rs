//! A clock for deadlines, which stands still while the machine holds a child or the grader up.

use std::fs;
use std::path::{Path, PathBuf};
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
    /// A thread of ours that answers the process's calls, as its folder in `/proc`.
    server: Option<PathBuf>,
    read_at: Instant,
    /// The processor time at the last glance.
    computed: Duration,
    /// The time in which the grader was running.
    watched: Duration,
    used: Duration,
}

impl Clock {
    /// With a `server`, the work of answering counts too, but not its wait for a processor.
    pub fn start(process: u32, server: Option<PathBuf>) -> Self {
        let mut clock = Self {
            process,
            server,
            read_at: Instant::now(),
            computed: Duration::ZERO,
            watched: Duration::ZERO,
            used: Duration::ZERO,
        };
        clock.skip();
        clock
    }

    /// Leaves out the time since it was last read.
    pub fn skip(&mut self) {
        (self.read_at, self.computed) = (Instant::now(), self.processor_time());
    }

    /// Call it every few hundredths of a second.
    pub fn against(&mut self, limit: Duration) -> Standing {
        let (gap, before) = (self.read_at.elapsed(), self.computed);
        if gap >= GLANCE {
            self.skip();
            let gap = gap.min(LONGEST_GAP);
            self.watched += gap;
            self.used += self.computed.saturating_sub(before);
            if self.is_asleep() {
                self.used += gap;
            }
        }
        if self.used.min(self.watched) >= limit {
            Standing::Overdue
        } else if self.watched.saturating_sub(PATIENCE.1) / PATIENCE.0 > limit {
            Standing::Starved
        } else {
            Standing::InTime
        }
    }

    fn processor_time(&self) -> Duration {
        let answering = self.server.as_ref().map(|thread| times(thread, 2));
        processor_time(self.process) + answering.unwrap_or_default()
    }

    /// Whether no thread is running, ready to run, waiting for the disk or suspended.
    fn is_asleep(&self) -> bool {
        let own = fs::read_dir(format!("/proc/{}/task", self.process));
        let own = own.into_iter().flatten().flatten().map(|it| it.path());
        let mut states = own.chain(self.server.clone()).filter_map(|it| status(&it));
        !states.any(|fields| fields.starts_with(['R', 'D', 'T', 't']))
    }
}

/// The folder in `/proc` of the calling thread.
pub fn this_thread() -> Option<PathBuf> {
    fs::canonicalize("/proc/thread-self").ok()
}

/// The processor time of a process, and of the children that it has waited for.
pub fn processor_time(process: u32) -> Duration {
    times(Path::new(&format!("/proc/{process}")), 4)
}

/// The sum of the first `count` times in `stat`: its own two, and then its children's two.
fn times(folder: &Path, count: usize) -> Duration {
    let fields = status(folder).unwrap_or_default();
    let times = fields.split(' ').skip(11).take(count);
    times
        .filter_map(|ticks| Some(TICK * ticks.parse::<u32>().ok()?))
        .sum()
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
        let (mut clock, limit) = (Clock::start(child.id(), None), Duration::from_millis(300));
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
