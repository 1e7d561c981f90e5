//! Building.

mod image;
mod routes;

pub use self::image::{Image, Kernel};
pub use self::routes::{Route, Routes};
