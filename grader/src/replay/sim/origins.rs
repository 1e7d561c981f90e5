//! Following an input's bytes to the output, through an unaltered run.

use std::collections::HashMap;

use warpgrade_reference::swizzle::{CHUNK_BYTES, Swizzle};
use warpgrade_reference::workload::{Fill, Workload};
use warpgrade_simulator::{Departure, GlobalMemory, MemoryError};

use super::product::is_sparse;
use super::{Seen, Simulator, Stopped};
use crate::model::evidence::Problem;
use crate::model::following::Origins;
use crate::model::plan::buffer_address;

/// The largest output whose order of chunks is kept.
const MAX_ORDERED_BYTES: u64 = 64 << 10;

impl Simulator<'_> {
    /// Where the output's bytes came from, as far as the buffer at `input` is concerned.
    pub fn origins(&self, input: usize) -> Result<Origins, Problem> {
        let (workload, request) = (self.job.workload(), self.job.request(0));
        if is_sparse(workload) {
            return Err(Problem::limit("The work is too large for the simulator."));
        }
        // Of two calls it is the second that counts, since that is the one that is timed.
        let follow = |memory: &mut GlobalMemory| {
            memory.follow(buffer_address(input), buffer_address(workload.output()))
        };
        let Stopped { device, addresses } = self.run_steps(
            self.program(&self.program),
            request,
            &mut Seen::nothing(),
            follow,
        )?;
        let steps = self.job.last_call();
        let (replay, traffic) =
            self.inspect_call(&device, &addresses, request, steps, &mut Vec::new())?;
        if !replay.is_right() {
            return Err(Problem::limit(
                "On the simulator the output is wrong. Run with --backend sim to see why.",
            ));
        }
        Ok(Origins {
            is_also_loaded: traffic
                .get(input)
                .is_some_and(|traffic| traffic.loaded > 0.0),
            unread: traffic.get(input).map(|traffic| 1.0 - traffic.tma_loaded),
            ..sum_up(workload, device.memory())?
        })
    }
}

fn sum_up(workload: &Workload, memory: &GlobalMemory) -> Result<Origins, MemoryError> {
    let (input, output) = (workload.first_input(), workload.output_buffer());
    let (mut loaded, mut unclear, mut stored, mut reduced) = (HashMap::new(), 0, 0, 0);
    let mut flips_by_byte = Vec::new();
    memory.journeys(buffer_address(workload.output()), |run, journey| {
        let bytes = run.end - run.start;
        let flips = match journey.departure {
            Departure::Tma { swizzle, flips } => {
                *loaded.entry(swizzle).or_insert(0) += bytes;
                flips
            }
            Departure::Other => Some(0),
            _ => {
                unclear += bytes;
                None
            }
        };
        stored += bytes * u64::from(journey.is_stored_by_tma);
        // If the old contents mattered and are missing, they were added in some other way.
        let is_whole = journey.has_old_output || output.fill != Fill::Random;
        reduced += bytes * u64::from(journey.is_reduced_by_tma && is_whole);
        if output.bytes() <= MAX_ORDERED_BYTES {
            flips_by_byte.resize(run.end as usize, flips);
        }
    })?;
    let share = |bytes: u64| bytes as f64 / output.bytes() as f64;
    let swizzles = Swizzle::ALL.map(Some).into_iter().chain([None]);
    Ok(Origins {
        loaded: swizzles
            .filter_map(|swizzle| Some((swizzle, share(*loaded.get(&swizzle)?))))
            .collect(),
        unclear: share(unclear),
        is_loaded_oddly: memory.has_short_rows(input.row_length() * input.element.bytes() as u64)
            || memory.most_loaded_by_a_block() > input.bytes(),
        stored: share(stored),
        reduced: share(reduced),
        chunks: chunk_order(&flips_by_byte),
        ..Origins::default()
    })
}

fn chunk_order(flips_by_byte: &[Option<u8>]) -> Option<Vec<usize>> {
    let place = |(index, chunk): (usize, &[Option<u8>])| {
        let flips = chunk[0].filter(|_| chunk.iter().all(|&other| other == chunk[0]))?;
        Some(index ^ usize::from(flips))
    };
    let order: Option<Vec<_>> = flips_by_byte
        .chunks(CHUNK_BYTES)
        .enumerate()
        .map(place)
        .collect();
    order.filter(|order| !order.is_empty())
}
