//! A simulated card, which runs launches one after another.

use std::sync::atomic::AtomicBool;

use crate::address::VARIABLES;
use crate::engine;
use crate::memory::{Contents, GlobalMemory, MemoryError};
use crate::program::Program;
use crate::report::Report;
use crate::tamper::Tamper;

/// Several times what a copy of 1.4 GB in 512-byte tiles takes.
pub const DEFAULT_STEP_BUDGET: u64 = 4_000_000_000;

const MOST_THREADS: u64 = 1024;
const MOST_CLUSTER_BLOCKS: u64 = 16;
const MOST_SHARED_BYTES: u64 = 232_448;
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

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
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            step_budget: DEFAULT_STEP_BUDGET,
            cancel: None,
            tamper: None,
        }
    }
}

/// Why a launch did not start. The card's driver refuses these too.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum LaunchError {
    #[error("the module has no kernel named {name}")]
    NoSuchKernel { name: String },
    #[error("the kernel takes {expected} bytes of parameters, and got {given}")]
    Parameters { expected: u64, given: u64 },
    #[error("no card runs a grid of {grid:?} with blocks of {block:?} in clusters of {cluster:?}")]
    Shape {
        grid: [u32; 3],
        block: [u32; 3],
        cluster: [u32; 3],
    },
    #[error("a block cannot have {bytes} bytes of shared memory")]
    SharedMemory { bytes: u64 },
}

/// A program's variables and global memory, which last from one launch to the next.
pub struct Device<'p> {
    program: &'p Program,
    memory: GlobalMemory,
}

fn volume(extents: [u32; 3]) -> u64 {
    extents
        .map(u64::from)
        .into_iter()
        .fold(1, u64::saturating_mul)
}

impl<'p> Device<'p> {
    /// A device whose memory holds the program's variables and nothing else.
    pub fn new(program: &'p Program) -> Result<Self, MemoryError> {
        let mut memory = GlobalMemory::new();
        // The driver allocates in whole pages, so a slight overrun is no fault on the card.
        let size = (program.variables_size() + 1).next_multiple_of(4096);
        memory.map(VARIABLES, size, Contents::Plain)?;
        for (address, bytes) in program.initial_data() {
            memory.write(address, &bytes)?;
        }
        Ok(Self { program, memory })
    }

    /// Global memory, which includes the variables of [`Program::variable`].
    pub fn memory(&self) -> &GlobalMemory {
        &self.memory
    }

    /// Global memory, to map regions and write to them.
    pub fn memory_mut(&mut self) -> &mut GlobalMemory {
        &mut self.memory
    }

    /// Runs one grid to its end.
    pub fn launch(&mut self, launch: &Launch<'_>) -> Result<Report, LaunchError> {
        let code = self.program.code(launch.kernel).ok_or_else(|| {
            let name = launch.kernel.to_owned();
            LaunchError::NoSuchKernel { name }
        })?;
        let (expected, given) = (code.parameter_bytes, launch.parameters.len() as u64);
        if given < expected {
            return Err(LaunchError::Parameters { expected, given });
        }
        let Launch { grid, block, .. } = *launch;
        let cluster = launch.cluster.or(code.required_cluster).unwrap_or([1; 3]);
        let fits = |axis: usize| {
            (1..=LARGEST_GRID[axis]).contains(&grid[axis])
                && grid[axis].is_multiple_of(cluster[axis])
        };
        if !(1..=MOST_THREADS).contains(&volume(block))
            || !(1..=MOST_CLUSTER_BLOCKS).contains(&volume(cluster))
            || !(0..3).all(fits)
        {
            return Err(LaunchError::Shape {
                grid,
                block,
                cluster,
            });
        }
        let bytes = (code.shared.static_bytes).saturating_add(launch.dynamic_shared_bytes.into());
        if bytes > MOST_SHARED_BYTES {
            return Err(LaunchError::SharedMemory { bytes });
        }
        Ok(engine::run(
            self.program,
            code,
            launch,
            cluster,
            &mut self.memory,
        ))
    }
}
