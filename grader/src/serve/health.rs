//! How each GPU has been doing since the server started.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;

use crate::model::report::{Part, Status};

/// One GPU, or one machine that simulates.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// The tasks that it has run.
    pub tasks: u64,
    pub last_task: Option<Timestamp>,
    /// What the control copy last reached there, in TB/s.
    pub control_tb_per_s: Option<f64>,
    /// The fault of the grader or the machine in its last task, if there was one.
    pub fault: Option<String>,
}

pub struct Health {
    places: Mutex<BTreeMap<String, Place>>,
    /// Whether the last task could not even start.
    is_stalled: AtomicBool,
}

impl Health {
    pub fn new(places: &[String]) -> Self {
        Self {
            places: Mutex::new(
                places
                    .iter()
                    .map(|name| (name.clone(), Place::default()))
                    .collect(),
            ),
            is_stalled: AtomicBool::new(false),
        }
    }

    pub fn set_stalled(&self, is_stalled: bool) {
        self.is_stalled.store(is_stalled, Ordering::Relaxed);
    }

    pub fn is_stalled(&self) -> bool {
        self.is_stalled.load(Ordering::Relaxed)
    }

    /// Notes the parts that a task has just run at this place.
    pub fn note(&self, place: String, parts: &[&Part]) {
        let mut places = self.places.lock().unwrap_or_else(PoisonError::into_inner);
        let place = places.entry(place).or_default();
        let last_rate = parts.iter().flat_map(|part| part.facts.readings()).last();
        let error = parts
            .iter()
            .flat_map(|part| &part.checks)
            .find(|check| check.status == Status::Error);
        *place = Place {
            tasks: place.tasks + 1,
            last_task: Some(Timestamp::now()),
            control_tb_per_s: last_rate
                .map(|rate| rate.control_tb_per_s)
                .or(place.control_tb_per_s),
            fault: error.map(|check| check.message.clone()),
        };
    }

    /// Each place, by name.
    pub fn places(&self) -> BTreeMap<String, Place> {
        self.places
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}
