//! Making the contexts of the teams that wait for one GPU all at once, which takes a third less time.
//!
//! They are made only while one of them holds the GPU and runs nothing, so no timed run is disturbed.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread;

use super::Gpu;
use super::lock::POLL;

/// Where this process's threads wait for one GPU.
#[derive(Default)]
pub struct Lobby {
    /// Whether the GPU's holder is making its context.
    is_inviting: AtomicBool,
    /// Read by each thread that is making one beside it.
    guests: RwLock<()>,
    /// Cloned by each thread that has its context and not yet the GPU.
    ready: Arc<()>,
}

impl Lobby {
    pub fn of(gpu: &Gpu) -> Arc<Self> {
        static ALL: Mutex<BTreeMap<u128, Arc<Lobby>>> = Mutex::new(BTreeMap::new());
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(all.entry(gpu.uuid).or_default())
    }

    /// Takes the GPU with `take`, which calls its argument while it waits, and makes a context with
    /// `open`, once. When this returns, no other thread is making one.
    pub fn enter<L, E>(
        &self,
        take: impl FnOnce(&dyn Fn()) -> Result<L, E>,
        waiting: &dyn Fn(),
        open: impl FnMut() -> Result<(), E>,
    ) -> Result<(L, Result<(), E>), E> {
        let (open, opened) = (RefCell::new(open), OnceCell::new());
        let wait = || {
            waiting();
            let _guest = self.guests.read();
            if self.is_inviting.load(SeqCst) {
                opened.get_or_init(|| (open.borrow_mut()(), Arc::clone(&self.ready)));
            }
        };
        // Those that are ready go first, and more gather meanwhile to be the next group.
        while opened.get().is_none() && Arc::strong_count(&self.ready) > 1 {
            wait();
            thread::sleep(POLL);
        }
        let lock = take(&wait)?;
        if let Some((result, _)) = opened.into_inner() {
            return Ok((lock, result));
        }
        self.is_inviting.store(true, SeqCst);
        let result = open.into_inner()();
        self.is_inviting.store(false, SeqCst);
        drop(self.guests.write());
        Ok((lock, result))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::time::Duration;

    use super::*;

    #[test]
    fn contexts_are_made_together_and_never_while_a_team_runs() {
        let (lobby, gpu) = (Lobby::default(), Mutex::new(()));
        let [opening, running, most, made] = [0; 4].map(AtomicUsize::new);
        let take = |waiting: &dyn Fn()| loop {
            if let Ok(held) = gpu.try_lock() {
                return Ok::<_, ()>(held);
            }
            assert!(!gpu.is_poisoned());
            waiting();
            thread::sleep(POLL);
        };
        let occupy = |this: &AtomicUsize, other: &AtomicUsize, milliseconds| {
            most.fetch_max(this.fetch_add(1, SeqCst) + 1, SeqCst);
            let was_alone = other.load(SeqCst) == 0;
            thread::sleep(Duration::from_millis(milliseconds));
            let is_alone = was_alone && other.load(SeqCst) == 0;
            this.fetch_sub(1, SeqCst);
            assert!(is_alone);
        };
        let team = |number: u64| {
            // A failure is its own team's alone.
            let outcome = if number == 2 { Err(()) } else { Ok(()) };
            let open = || {
                made.fetch_add(1, SeqCst);
                occupy(&opening, &running, 20 + 10 * number);
                outcome
            };
            let (_held, opened) = lobby.enter(take, &|| (), open).unwrap();
            assert_eq!(opened, outcome);
            occupy(&running, &opening, 5);
        };
        thread::scope(|scope| {
            for number in 0..4 {
                scope.spawn(move || (0..5).for_each(|_| team(number)));
            }
        });
        assert_eq!(made.into_inner(), 20);
        assert!(most.into_inner() > 1);
    }
}
