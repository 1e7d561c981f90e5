//! What a caller asks a device to run.

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;

use crate::tamper::Tamper;

/// Several times what a copy of 1.4 GB in 512-byte tiles takes.
pub const DEFAULT_STEP_BUDGET: u64 = 4_000_000_000;

/// One kernel launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// The kernel's mangled name.
    pub kernel: &'a str,
    /// The grid, in blocks.
    pub grid: [u32; 3],
    /// A block, in threads.
    pub block: [u32; 3],
    /// A cluster, in blocks. `None` takes the kernel's own `.reqnctapercluster`, else one block.
    pub cluster: Option<[u32; 3]>,
    /// Dynamic shared memory for each block.
    pub dynamic_shared_bytes: u32,
    /// The parameters, packed at the offsets that the module gives.
    pub parameters: &'a [u8],
    /// Chooses the length of a warp's turn, and what shared memory holds before it is written.
    pub seed: u64,
    /// How many host threads may run blocks. It changes the speed and nothing else.
    pub threads: usize,
    /// The work allowed. A step is about one instruction of one warp.
    pub step_budget: u64,
    /// Ends the launch soon after it is raised.
    pub cancel: Option<&'a AtomicBool>,
    /// What to change on purpose.
    pub tamper: Option<Tamper>,
}

/// Counting them reads several files, which takes longer than a small launch does.
static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

impl<'a> Launch<'a> {
    /// A launch with no dynamic shared memory, seed 0, every core and the default budget.
    pub fn new(kernel: &'a str, grid: [u32; 3], block: [u32; 3], parameters: &'a [u8]) -> Self {
        Self {
            kernel,
            grid,
            block,
            cluster: None,
            dynamic_shared_bytes: 0,
            parameters,
            seed: 0,
            threads: *CORES,
            step_budget: DEFAULT_STEP_BUDGET,
            cancel: None,
            tamper: None,
        }
    }
}
