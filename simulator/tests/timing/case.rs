//! The kept measurements, and each one's launch on the simulator.

use std::sync::Arc;

use warpgrade_reference::gpu::GpuModel;
use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::tensor_map::{DataType, Dimension, TensorMap};
use warpgrade_simulator::timing::Survey;
use warpgrade_simulator::{Contents, Device, Generator, Launch, Program, encode_tensor_map};

use crate::support::{self, DESTINATION, SOURCE};

const COUNTER: u64 = 0x5002_0000_0000;

/// A line of `h100.csv`. `measure.cu` reads the same columns.
#[derive(Clone, Copy)]
pub struct Case {
    pub line: &'static str,
    pub set: &'static str,
    pub kernel: &'static str,
    rank: u32,
    blocks: u32,
    threads: u32,
    shared: u32,
    bytes: u32,
    row: u32,
    rows: u32,
    pitch: u32,
    /// A box's planes, and the rows in one plane of the array. A 2-D map has a single plane.
    planes: u32,
    height: u32,
    /// The order, the stages, the lag and whether waits are `.read`.
    ring: [u32; 4],
    swizzle: u32,
    promotion: u32,
    registers: u32,
    pub seconds: f64,
}

/// The measurements in one set.
pub fn measured(set: &str) -> Vec<Case> {
    let lines = include_str!("h100.csv").lines().skip(1);
    let cases = lines.map(Case::parse);
    cases.filter(|case| case.set == set).collect()
}

/// Their PTX and their cubin.
pub fn compile(sources: &[&str]) -> (String, Vec<u8>) {
    let mut text = include_str!("shape.cuh").to_owned() + &sources.concat();
    for line in [
        "#pragma once",
        "#include \"shape.cuh\"",
        "#include \"boxes.cuh\"",
    ] {
        text = text.replace(line, "");
    }
    support::compile_to_ptx_and_cubin(&text)
}

impl Case {
    pub fn parse(line: &'static str) -> Self {
        let fields: Vec<_> = line.split(',').collect();
        let number = |column: usize| fields[column].parse().expect(line);
        let pair = |column: usize| {
            let mut sides = fields[column].split('x').map(|it| it.parse().expect(line));
            (sides.next().unwrap(), sides.next())
        };
        let (bytes, (rows, planes), (pitch, height)) = (number(6), pair(8), pair(9));
        Self {
            line,
            set: fields[0],
            kernel: fields[1],
            rank: number(2),
            blocks: number(3),
            threads: number(4),
            shared: number(5),
            bytes,
            row: number(7),
            rows,
            pitch,
            planes: planes.unwrap_or(1),
            height: height.unwrap_or(bytes / pitch),
            ring: [10, 11, 12, 13].map(number),
            swizzle: number(14),
            promotion: number(15),
            registers: number(16),
            seconds: 1e-6 * fields[17].parse::<f64>().expect(line),
        }
    }

    /// The speed of a copy that takes so long.
    pub fn tb_per_s(&self, seconds: f64) -> f64 {
        2e-12 * f64::from(self.bytes) / seconds
    }

    fn data_type(&self) -> DataType {
        match self.row {
            ..=512 => DataType::Bf16,
            _ => DataType::U64,
        }
    }

    fn depth(&self) -> u32 {
        self.bytes / self.pitch / self.height
    }

    fn shape(&self) -> Vec<u8> {
        let across = self.pitch.div_ceil(self.row);
        let down = self.height.div_ceil(self.rows);
        let tiles = across * down * self.depth().div_ceil(self.planes);
        let elements = self.row / self.data_type().bytes() as u32;
        let [order, stages, lag, reads] = self.ring;
        let tile = [
            tiles,
            self.row * self.rows * self.planes,
            elements,
            self.rows,
            across,
            down,
        ];
        let ring = [order, tiles.div_ceil(self.blocks), stages, lag, reads];
        let words = tile.into_iter().chain(ring).chain([self.planes]);
        words.flat_map(u32::to_le_bytes).collect()
    }

    fn map(&self, address: u64) -> [u8; 128] {
        let element = self.data_type().bytes() as u32;
        let width = if self.rank == 1 {
            self.bytes
        } else {
            self.pitch
        };
        let sides = [
            (width / element, element, self.row / element),
            (self.height, self.pitch, self.rows),
            (self.depth(), self.pitch * self.height, self.planes),
        ];
        let dimension = |&(size, stride, box_size): &(u32, u32, u32)| Dimension {
            size: size.into(),
            stride: stride.into(),
            box_size,
            element_stride: 1,
        };
        encode_tensor_map(&TensorMap {
            data_type: self.data_type(),
            address,
            dimensions: sides[..self.rank as usize].iter().map(dimension).collect(),
            interleave: 0,
            swizzle: Swizzle::ALL[self.swizzle as usize],
            l2_promotion: self.promotion,
            nan_fill: false,
        })
    }

    /// Gives `work` a device of this model, on which the case is ready to launch.
    pub fn launch<T>(
        &self,
        (program, gpu): (&Program, &GpuModel),
        work: impl FnOnce(&mut Device<'_>, &Launch<'_>) -> T,
    ) -> T {
        let mut device = Device::with_gpu(program, gpu).unwrap();
        let zeros: Generator = Arc::new(|_, bytes| bytes.fill(0));
        for (address, bytes) in [(SOURCE, self.bytes), (DESTINATION, self.bytes)] {
            let contents = Contents::Generated {
                initial: zeros.clone(),
                expected: (address == DESTINATION).then(|| zeros.clone()),
            };
            let memory = device.memory_mut();
            memory.map(address, bytes.into(), contents).unwrap();
        }
        let memory = device.memory_mut();
        memory.map(COUNTER, 8, Contents::Plain).unwrap();
        let kernel = format!("{}_{}", self.kernel, self.rank);
        let values: [&[u8]; 6] = [
            &self.map(SOURCE),
            &self.map(DESTINATION),
            &self.shape(),
            &DESTINATION.to_le_bytes(),
            &SOURCE.to_le_bytes(),
            &COUNTER.to_le_bytes(),
        ];
        let parameters = support::pack(program, &kernel, &values);
        let (grid, block) = ([self.blocks, 1, 1], [self.threads, 1, 1]);
        let launch = Launch {
            dynamic_shared_bytes: self.shared,
            ..Launch::new(&kernel, grid, block, &parameters)
        };
        work(&mut device, &launch)
    }

    /// Whether its tiles are columns of at most 64 bytes, in a wider array.
    pub fn has_narrow_columns(&self) -> bool {
        self.row <= 64 && self.rows * self.planes > 1 && self.pitch > self.row
    }

    pub fn survey(&self, program: &Program) -> Survey {
        let gpu = GpuModel::H100;
        self.launch((program, &gpu), |device, launch| {
            let fixed = program.shared_layout(launch.kernel).unwrap().static_bytes;
            let (threads, shared) = (self.threads.into(), self.shared.into());
            let blocks = gpu.active_blocks_per_sm(self.registers, fixed, threads, shared, None);
            let passes = 2 - u64::from(self.kernel == "loads");
            let survey = device.survey(launch, blocks, passes * u64::from(self.bytes));
            survey.unwrap().expect(self.line)
        })
    }
}
