//! What examining a launch gives.

use crate::flaw::Flaw;
use crate::hang::Hang;
use crate::report::Report;
use crate::sweep::Sweep;

/// The result of [`Device::examine`](crate::Device::examine).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Examination {
    /// What [`Device::launch`](crate::Device::launch) would have given.
    pub report: Report,
    /// The report's hazards and those of the later kinds, at most one of each kind for a source line.
    pub flaws: Vec<Flaw>,
    /// What `printf` wrote, of which the report has only the start. It is cut one byte past 8 MiB.
    pub printed: String,
    /// Who waits for whom, after a deadlock that one cluster soon reaches by itself.
    pub hang: Option<Hang>,
    /// What to try after a fault, where more is known of the cause than its kind says.
    pub advice: Option<&'static str>,
    /// Whether the step budget ran out while blocks were doing their work and finishing.
    pub is_only_long: bool,
    /// Where the copies through each of the first few tensor maps went.
    pub sweeps: Vec<Sweep>,
}

/// What became of the work that comes before a sampled launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Earlier {
    /// Global memory holds what the launch would find there.
    AllRan,
    /// A launch, a fill or a copy was left out, or only sampled. The search then ends at the first
    /// read of global memory that is not an input: a generated region with nothing expected of it.
    SomeSkipped,
}
