//! Compiles CUDA for the tests and the benchmark, and sets up copies to run.
#![allow(dead_code, reason = "each test program uses its own part")]
#![allow(
    clippy::expect_used,
    clippy::unwrap_used,
    reason = "only tests use this"
)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use warpgrade_reference::data::{Data, Words};
use warpgrade_reference::element::Element;
use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::tensor_map::{DataType, Dimension, TensorMap};
use warpgrade_simulator::{
    Contents, Device, FaultKind, Generator, Outcome, Program, encode_tensor_map, ptx,
};

pub const SOURCE: u64 = 0x5000_0000_0000;
pub const DESTINATION: u64 = 0x5001_0000_0000;

/// The helpers that every test kernel includes.
pub const HEADER: &str = include_str!("../kernels/tma.cuh");

pub fn nvcc(folder: &Path, arguments: &[&str]) {
    let nvcc = std::env::var_os("WARPGRADE_NVCC").map_or("nvcc".into(), PathBuf::from);
    let output = Command::new(nvcc)
        .current_dir(folder)
        .args(["-O3", "-lineinfo", "-gencode=arch=compute_90a,code=sm_90a"])
        .args(arguments)
        .output()
        .expect("nvcc must be on PATH or in WARPGRADE_NVCC");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "nvcc failed:\n{errors}");
}

/// The status that CUDA would give, where "not ready" stands for a hang. `None` if that is not known.
pub fn cuda_status(outcome: &Outcome) -> Option<u32> {
    Some(match outcome {
        Outcome::Finished => 0,
        Outcome::Deadlock(_) => 600,
        Outcome::Fault(fault) => match fault.kind {
            FaultKind::IllegalAddress => 700,
            FaultKind::Assert => 710,
            FaultKind::IllegalInstruction => 715,
            FaultKind::MisalignedAddress => 716,
            FaultKind::Trap => 719,
        },
        Outcome::Limit(_) | Outcome::Cancelled => return None,
    })
}

pub fn load(ptx: &str) -> Program {
    Program::load(ptx::parse(ptx).unwrap(), |file| file.ends_with(".cu"))
}

pub fn compile(source: &str) -> Program {
    load(&compile_to_ptx(source))
}

/// Like [`compile`], with the variables' types for messages. That takes a run of ptxas too.
pub fn compile_with_types(source: &str) -> Program {
    let read = compile_in_folder(source, &["-cubin", "--keep"]);
    load(&text(read("kernels.ptx"))).with_device_c(&text(read("kernels.cudafe1.gpu")))
}

/// The PTX, and what ptxas makes of it.
pub fn compile_to_ptx_and_cubin(source: &str) -> (String, Vec<u8>) {
    let read = compile_in_folder(source, &["-cubin", "--keep"]);
    (text(read("kernels.ptx")), read("kernels.cubin"))
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

pub fn compile_to_ptx(source: &str) -> String {
    text(compile_in_folder(source, &["-ptx"])("kernels.ptx"))
}

/// Returns a way to read what nvcc left.
fn compile_in_folder(source: &str, flags: &[&str]) -> impl Fn(&str) -> Vec<u8> + use<> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("tma.cuh"), HEADER).unwrap();
    std::fs::write(folder.path().join("kernels.cu"), source).unwrap();
    nvcc(folder.path(), &[flags, &["kernels.cu"]].concat());
    move |name| std::fs::read(folder.path().join(name)).unwrap()
}

/// Packs one value for each of a kernel's parameters; any more are left out.
pub fn pack(program: &Program, kernel: &str, values: &[&[u8]]) -> Vec<u8> {
    let kernel = program.module().kernel(kernel).expect(kernel);
    let mut packed = vec![0; kernel.parameter_bytes() as usize];
    for (parameter, value) in kernel.parameters.iter().zip(values) {
        packed[parameter.offset as usize..][..parameter.size as usize].copy_from_slice(value);
    }
    packed
}

/// A map of a dense bf16 array. Each dimension is a size and a box size.
pub fn dense_map(address: u64, sides: &[(u64, u32)]) -> [u8; 128] {
    let mut stride = 2;
    let dimensions = sides.iter().map(|&(size, box_size)| Dimension {
        size,
        stride: {
            let next = stride * size;
            std::mem::replace(&mut stride, next)
        },
        box_size,
        element_stride: 1,
    });
    encode_tensor_map(&TensorMap {
        data_type: DataType::Bf16,
        address,
        dimensions: dimensions.collect(),
        interleave: 0,
        swizzle: Swizzle::None,
        l2_promotion: 0,
        nan_fill: false,
    })
}

pub fn generator(words: Words) -> Generator {
    let data = Data::Words(words);
    Arc::new(move |offset, bytes| data.fill(offset, bytes))
}

pub fn input() -> Generator {
    generator(Words::random(Element::Bf16, 9))
}

/// A device with a random source, and a poisoned destination that should become a copy of it.
pub fn copy_device(program: &Program, bytes: u64) -> Device<'_> {
    let mut device = Device::new(program).unwrap();
    let source = Contents::Generated {
        initial: input(),
        expected: None,
    };
    let destination = Contents::Generated {
        initial: generator(Words::constant(0xff)),
        expected: Some(input()),
    };
    device.memory_mut().map(SOURCE, bytes, source).unwrap();
    device
        .memory_mut()
        .map(DESTINATION, bytes, destination)
        .unwrap();
    device
}
