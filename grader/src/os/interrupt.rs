//! Ctrl-C and `kill`: a flag that every wait looks at, so that children and scratch folders go too.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on the first signal sets the flag, and a second ends the process at once.
pub fn catch_signals() -> std::io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&REQUESTED))?;
        signal_hook::flag::register(signal, Arc::clone(&REQUESTED))?;
    }
    // Under `ulimit -f`, a write that is too large must fail and be reported, not end the grader.
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

/// The flag itself, for work that polls it.
pub fn flag() -> &'static AtomicBool {
    &REQUESTED
}

/// Whether the user has asked the grader to stop.
pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

/// Stops the rest of this process's work, as a signal would.
pub fn request() {
    REQUESTED.store(true, Ordering::Relaxed);
}

/// Asks for a stop when the process `parent`, which started this one, dies in any way.
pub fn request_with_death_of(parent: u32) -> std::io::Result<()> {
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM))?;
    if std::os::unix::process::parent_id() != parent {
        request();
    }
    Ok(())
}
