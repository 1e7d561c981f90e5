//! Replaying plans on a GPU. The driver is loaded only in a worker process, which a hang or a fault
//! ends and which never serves two teams.

mod checker;
mod client;
mod driver;
mod executor;
mod live;
mod lobby;
mod lock;
mod protocol;
mod queues;
mod references;
mod resident;
mod session;
mod survey;
pub mod worker;

use serde::{Deserialize, Serialize};

pub use self::live::LiveGpu;
pub use self::session::Session;
pub use self::survey::{Survey, Surveying, survey};

/// A GPU that the driver can see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    /// Its number among the visible ones.
    pub ordinal: i32,
    /// What the driver calls it.
    pub name: String,
    /// Its identity, which is the same in every process.
    pub uuid: u128,
    /// Its compute capability.
    pub capability: (i32, i32),
    /// The CUDA release that the driver supports, such as 13000 for 13.0.
    pub driver_version: i32,
}
