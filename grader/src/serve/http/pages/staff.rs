//! The staff's page: the queue, the GPUs, our own errors and the class's failures.

use std::collections::BTreeMap;

use askama::Template;
use axum::extract::Query;
use axum::response::Response;

use super::frame::{Frame, Wanted, render};
use super::session::User;
use crate::checks::speed::IDLE_SHARE;
use crate::serve::Refusal;
use crate::serve::assignments::Assignment;
use crate::serve::health::Place;
use crate::serve::store::{Failure, Job, Queue};

/// The rows of each table.
const MOST_SHOWN: u32 = 20;

#[derive(Template)]
#[template(path = "serve/staff.html")]
struct Page<'a> {
    frame: Frame<'a>,
    assignment: &'a Assignment,
    queue: Queue,
    places: BTreeMap<String, Place>,
    faults: Vec<Job>,
    failures: Vec<Failure>,
    teams: Vec<String>,
}

/// The class for its colour, and the words. `usual` is the rubric's speed for the control copy.
fn health(place: &Place, usual: &f64) -> (&'static str, &'static str) {
    match place.control_tb_per_s {
        _ if place.fault.is_some() => ("error", "Its last job had an error"),
        Some(control) if control < IDLE_SHARE * usual => ("undecided", "Busy or throttled"),
        _ if place.tasks == 0 => ("faint", "No job yet"),
        _ => ("pass", "Working"),
    }
}

pub async fn page(user: User, Query(wanted): Query<Wanted>) -> Result<Response, Refusal> {
    user.must_be_staff()?;
    user.answer(move |server, user| {
        let (store, assignment) = (&server.store, wanted.assignment(server, None)?);
        render(&Page {
            frame: Frame::new(&user.visitor),
            assignment,
            queue: store.queue(MOST_SHOWN)?,
            places: server.health.places(),
            faults: store.faults(MOST_SHOWN)?,
            failures: store.failures(&assignment.id, MOST_SHOWN)?,
            teams: store.teams(&assignment.id)?,
        })
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_with_a_slow_control_copy_or_a_fault_stands_out() {
        let said = |control, fault: Option<&str>| {
            let place = Place {
                tasks: 1,
                last_task: None,
                control_tb_per_s: Some(control),
                fault: fault.map(String::from),
            };
            health(&place, &3.0).1
        };
        assert_eq!(
            [said(2.9, None), said(2.8, None), said(3.0, Some("Xid 79"))],
            ["Working", "Busy or throttled", "Its last job had an error"]
        );
    }
}
