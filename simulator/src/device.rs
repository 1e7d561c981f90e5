//! A simulated card, which runs launches one after another.

use std::collections::HashMap;
use std::ops::Range;

use warpgrade_reference::gpu::GpuModel;

use crate::activity::Activity;
use crate::address::{GRID_BARRIER, VARIABLES};
use crate::context::RaceScope;
use crate::engine::Grid;
use crate::examination::{Earlier, Examination};
use crate::flaw::{Flaw, FlawKind, UNSET_ALLOCATION};
use crate::launch::Launch;
use crate::memory::{Contents, GlobalMemory, MemoryError};
use crate::observers;
use crate::program::Program;
use crate::report::{Outcome, Report};
use crate::timing::{History, Sampler, Survey};
use crate::turns::Turns;
use crate::wgmma::{SeenWgmma, WgmmaMode};

/// A multicast names its ranks in 16 bits, whatever the GPU.
const MOST_CLUSTER_BLOCKS: u64 = 16;

/// Of each kernel. A simulation may launch a small one thousands of times.
const LAUNCHES_SEARCHED_FOR_RACES: u64 = 8;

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
    gpu: GpuModel,
    program: &'p Program,
    memory: GlobalMemory,
    patience: u64,
    /// How many launches of each kernel have been examined.
    examined: HashMap<String, u64>,
    wgmma: WgmmaMode,
    is_cooperative: bool,
    guesses: bool,
    turns: Turns,
}

fn volume(extents: [u32; 3]) -> u64 {
    extents
        .map(u64::from)
        .into_iter()
        .fold(1, u64::saturating_mul)
}

impl<'p> Device<'p> {
    /// An H100 whose memory holds the program's variables and nothing else.
    pub fn new(program: &'p Program) -> Result<Self, MemoryError> {
        Self::with_gpu(program, &GpuModel::H100)
    }

    /// Like [`Device::new`], with the SM count and the launch limits of this model.
    pub fn with_gpu(program: &'p Program, gpu: &GpuModel) -> Result<Self, MemoryError> {
        let mut memory = GlobalMemory::new();
        // The driver allocates in whole pages, so a slight overrun is no fault on the card.
        let size = (program.variables_size() + 1).next_multiple_of(4096);
        memory.map(VARIABLES, size, Contents::Plain)?;
        memory.map(GRID_BARRIER, 4096, Contents::Plain)?;
        for (address, bytes) in program.initial_data() {
            memory.write(address, &bytes)?;
        }
        Ok(Self {
            gpu: *gpu,
            program,
            memory,
            patience: u64::MAX,
            examined: HashMap::new(),
            wgmma: WgmmaMode::default(),
            is_cooperative: false,
            guesses: false,
            turns: Turns::Usual,
        })
    }

    /// Global memory, which includes the variables of [`Program::variable`].
    pub fn memory(&self) -> &GlobalMemory {
        &self.memory
    }

    /// Global memory, to map regions and write to them.
    pub fn memory_mut(&mut self) -> &mut GlobalMemory {
        &mut self.memory
    }

    /// Ends a launch, as if its budget were spent, once a cluster has taken this many steps without
    /// being seen anywhere new in global memory. At first there is no such limit.
    pub fn set_patience(&mut self, steps: u64) {
        self.patience = steps;
    }

    /// Says how later launches run each `wgmma`.
    pub fn set_wgmma_mode(&mut self, mode: WgmmaMode) {
        self.wgmma = mode;
    }

    /// Says whether later launches are cooperative, as `this_grid().sync()` needs. At first they are not.
    pub fn set_cooperative(&mut self, is_cooperative: bool) {
        self.is_cooperative = is_cooperative;
    }

    /// Lets later launches go on where an mbarrier gets more bytes or arrivals than it expects, in
    /// one order that a card may take. A wrong output is then one that a card may give too,
    /// but a right one proves nothing if a flaw has [`EarlyPhase`](crate::Mistake::EarlyPhase) or
    /// [`EarlyArrival`](crate::Mistake::EarlyArrival). At first such a launch ends at a limit.
    pub fn set_guessing(&mut self, guesses: bool) {
        self.guesses = guesses;
    }

    /// Says in which order later launches run their blocks and threads.
    pub fn set_turns(&mut self, turns: Turns) {
        self.turns = turns;
    }

    /// Runs one grid to its end, and searches it for the kinds in [`HazardKind`](crate::HazardKind).
    pub fn launch(&mut self, launch: &Launch<'_>) -> Result<Report, LaunchError> {
        let (grid, memory) = self.accept(launch, false)?;
        Ok(grid.run::<observers::All>(memory).report)
    }

    /// Like [`Device::launch`], with a search for every kind in [`FlawKind`](crate::FlawKind).
    /// Races are looked for in a few clusters of each kernel's first launches.
    pub fn examine(&mut self, launch: &Launch<'_>) -> Result<Examination, LaunchError> {
        let count = self.examined.entry(launch.kernel.to_owned()).or_default();
        *count += 1;
        let is_searched = *count <= LAUNCHES_SEARCHED_FOR_RACES;
        let (mut grid, memory) = self.accept(launch, true)?;
        if is_searched {
            grid.race_scope = RaceScope::Some;
        }
        Ok(grid.run::<observers::All>(memory))
    }

    /// The flaw behind these bytes, if an examined launch computed any of them from
    /// [allocated](GlobalMemory::allocate) memory that nothing had written. Padding may well be
    /// so, and the caller must know that they are a result.
    pub fn examine_result(&self, addresses: Range<u64>) -> Option<Flaw> {
        let &(_, read) = self.memory.spoilt_in(addresses).first()?;
        let (address, is_on_heap) = (read.address, self.memory.heap().contains(&read.address));
        let unwritten = |name: String| {
            let what = name + " here, which nothing has written";
            (FlawKind::UninitialisedRead, what, Some(UNSET_ALLOCATION))
        };
        let (kind, what, advice) = match self.memory.allocation_below(address) {
            _ if !is_on_heap => unwritten(self.memory.buffer_near(address)?.element_at(address)),
            Some(it) if it.addresses.contains(&address) => unwritten(it.name(address)),
            below => (FlawKind::AllocationOverrun, below?.stray(address), None),
        };
        Some(Flaw {
            kind,
            message: format!("a thread reads {what}, and the value goes into a result"),
            site: self.program.site(read.origin),
            other: None,
            advice,
            mistake: None,
        })
    }

    /// Runs some clusters of a grid one after another, and says how each ended and what its blocks had
    /// done by then. Each choice picks a cluster, modulo their number. Memory is then left as it was.
    pub fn sample(
        &mut self,
        launch: &Launch<'_>,
        choices: &[u64],
    ) -> Result<Vec<(Outcome, Vec<Activity>)>, LaunchError> {
        let (grid, memory) = self.accept(launch, false)?;
        Ok(grid.sample::<observers::All>(choices, memory))
    }

    /// Times the start of one block, which `choice` picks modulo their number, under the load of the
    /// whole grid. Each thread has this many `registers`. Memory is left as it was. `None` if the GPU
    /// has no measurements.
    pub fn history(
        &mut self,
        launch: &Launch<'_>,
        registers: u32,
        choice: u64,
    ) -> Result<Option<History>, LaunchError> {
        let (grid, memory) = self.accept(launch, false)?;
        let blocks_per_sm = grid.gpu.active_blocks_per_sm(
            registers,
            grid.code.shared.static_bytes,
            volume(launch.block),
            launch.dynamic_shared_bytes.into(),
            None,
        );
        let timing = grid.gpu.copy_timing();
        let mut sampler = Sampler { grid, memory };
        Ok(timing.map(|timing| sampler.history(timing, blocks_per_sm, choice)))
    }

    /// Runs a few blocks alone, to learn what the model of time needs to know of a launch. `None` if
    /// one of them fails or waits for another. Memory is left as it was.
    ///
    /// If a block is too long to run to its end, the launch is taken to read and write `expected_bytes`.
    pub fn survey(
        &mut self,
        launch: &Launch<'_>,
        blocks_per_sm: u64,
        expected_bytes: u64,
    ) -> Result<Option<Survey>, LaunchError> {
        let (grid, memory) = self.accept(launch, false)?;
        Ok(Sampler { grid, memory }.survey(blocks_per_sm, expected_bytes))
    }

    /// Searches some clusters for flaws, within each and between them. Each choice picks a cluster,
    /// modulo their number, and each may take the launch's whole step budget. A cluster that outruns
    /// it, or waits for another, is searched up to there. Memory is then left as it was.
    pub fn examine_sample(
        &mut self,
        launch: &Launch<'_>,
        choices: &[u64],
        earlier: Earlier,
    ) -> Result<Vec<Flaw>, LaunchError> {
        let (grid, memory) = self.accept(launch, true)?;
        Ok(grid.examine_sample::<observers::All>(choices, earlier, memory))
    }

    /// The first few `wgmma` of a grid's first cluster. Memory is left as it was.
    pub fn first_wgmmas(&mut self, launch: &Launch<'_>) -> Result<Vec<SeenWgmma>, LaunchError> {
        let (grid, memory) = self.accept(launch, false)?;
        Ok(grid.first_wgmmas::<observers::All>(memory))
    }

    /// A launch that the driver would accept, and the memory to run it on.
    fn accept<'a>(
        &'a mut self,
        launch: &'a Launch<'a>,
        is_examined: bool,
    ) -> Result<(Grid<'a>, &'a mut GlobalMemory), LaunchError> {
        let code = self.program.code(launch.kernel).ok_or_else(|| {
            let name = launch.kernel.to_owned();
            LaunchError::NoSuchKernel { name }
        })?;
        let (expected, given) = (code.parameter_bytes, launch.parameters.len() as u64);
        if given < expected {
            return Err(LaunchError::Parameters { expected, given });
        }
        let gpu = &self.gpu;
        let Launch { grid, block, .. } = *launch;
        let cluster = launch.cluster.or(code.required_cluster).unwrap_or([1; 3]);
        let fits = |axis: usize| {
            (1..=gpu.max_grid[axis]).contains(&grid[axis])
                && grid[axis].is_multiple_of(cluster[axis])
        };
        if !(1..=gpu.threads_per_block).contains(&volume(block))
            || !(1..=gpu.largest_cluster.min(MOST_CLUSTER_BLOCKS)).contains(&volume(cluster))
            || !(0..3).all(fits)
        {
            return Err(LaunchError::Shape {
                grid,
                block,
                cluster,
            });
        }
        let bytes = (code.shared.static_bytes).saturating_add(launch.dynamic_shared_bytes.into());
        if bytes > gpu.shared_per_block_opt_in {
            return Err(LaunchError::SharedMemory { bytes });
        }
        let grid = Grid {
            gpu,
            program: self.program,
            code,
            launch,
            cluster,
            patience: self.patience,
            wgmma: self.wgmma,
            is_cooperative: self.is_cooperative,
            guesses: self.guesses,
            turns: self.turns,
            is_examined,
            race_scope: RaceScope::Nothing,
        };
        Ok((grid, &mut self.memory))
    }
}
