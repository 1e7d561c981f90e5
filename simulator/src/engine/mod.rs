//! Runs a grid, and tells an [`Observer`](crate::event::Observer) what happens.
//!
//! A host thread runs one cluster at a time. The cluster's warps take turns; the lanes of a warp
//! that are at the same operation form a *lane group*, and run together. Stores read shared memory
//! when they are issued, and loads land only when no warp can go on without them: the extremes that
//! PTX allows.
//!
//! Every operation has a general step. The commonest also have short paths for lanes that agree,
//! which must have the same effect: a launch whose instructions are watched does without them.

mod absentees;
mod access;
mod advice;
mod atomic;
mod barrier;
mod block;
mod call;
mod cluster;
mod collective;
mod copy;
mod deadlock;
mod fragment;
mod grid;
mod hang;
mod lost_updates;
mod matrix;
mod mbarrier;
mod neighbours;
mod output;
mod packing;
mod place;
mod printf;
mod progress;
mod quick;
mod register_pool;
mod registers;
mod short_expect;
mod sparse;
mod stall;
mod step;
mod transfer;
mod wait;
mod warp;
mod warpgroup;
mod watch;
mod wgmma;

pub(crate) use grid::Grid;

use crate::report::Outcome;

/// The error is whatever ends the launch early.
type Step<T = ()> = Result<T, Box<Outcome>>;
