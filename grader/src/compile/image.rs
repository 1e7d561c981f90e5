//! Reading the compiler's cubin and PTX into an [`Image`].

use std::collections::{BTreeMap, HashMap};

use object::{Object, ObjectSection, ObjectSymbol, SymbolIndex};
use warpgrade_simulator::ptx;

use warpgrade_reference::gpu::GpuModel;

use crate::model::image::{Image, Kernel, attributes};
use crate::model::libraries::Library;
use crate::model::routes::Routes;

/// `.nv.info` attributes whose value is a symbol's index and then a figure.
const FRAME_SIZE: u8 = 0x11;
const REGISTER_COUNT: u8 = 0x2F;

/// Why the compiler's own output cannot be read, which is never the team's fault.
#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    /// The cubin is no ELF file.
    #[error("the cubin is unreadable: {0}")]
    Cubin(#[from] object::Error),
    /// The PTX is beyond our parser.
    #[error("the PTX is unreadable: {0}")]
    Ptx(#[from] ptx::ParseError),
}

/// Sizes come from the cubin and not from ptxas's messages, among which a team can print.
pub fn read(cubin: Vec<u8>, ptx: &str, gpu: &GpuModel) -> Result<Image, ImageError> {
    let module = ptx::parse(ptx)?;
    let elf = object::File::parse(cubin.as_slice())?;
    let figures = figures(&elf);
    let shared: HashMap<_, _> = elf
        .sections()
        .filter_map(|section| {
            Some((
                section.name().ok()?.strip_prefix(".nv.shared.")?,
                section.size(),
            ))
        })
        .collect();
    // Only from Hopper on does a cubin count the system's bytes among a kernel's.
    let reserved = if gpu.compute_capability >= (9, 0) {
        gpu.shared_reserved
    } else {
        0
    };
    let kernels = module.kernels().map(|kernel| {
        let figure = |attribute| {
            figures
                .get(&(kernel.name.as_str(), attribute))
                .copied()
                .unwrap_or(0)
        };
        let mut instructions = BTreeMap::new();
        for instruction in module.reachable_instructions(kernel) {
            instructions
                .entry(instruction.mnemonic())
                .or_insert(instruction.location);
        }
        let described = Kernel {
            name: source_name(&kernel.name, Library::of_function(&module, kernel)),
            parameters: kernel
                .parameters
                .iter()
                .map(|parameter| parameter.offset..parameter.offset + parameter.size)
                .collect(),
            tuning: kernel.tuning,
            static_shared: shared
                .get(kernel.name.as_str())
                .map_or(0, |bytes| bytes.saturating_sub(reserved)),
            registers: figure(REGISTER_COUNT),
            stack_bytes: figure(FRAME_SIZE),
            spilled_bytes: u64::from(figure(FRAME_SIZE))
                .saturating_sub(declared_stack(&module, kernel)),
            instructions,
            routes: Routes::of(module.reachable_instructions(kernel)),
        };
        (kernel.name.clone(), described)
    });
    let kernels = kernels.collect();
    let variables = module
        .variables
        .iter()
        .filter(|variable| matches!(variable.space, ptx::Space::Global | ptx::Space::Const));
    let variables = variables
        .map(|variable| (variable.name.clone(), variable.size))
        .collect();
    Ok(Image {
        cubin,
        variants: Vec::new(),
        ptx: ptx.to_owned(),
        module,
        kernels,
        variables,
    })
}

/// The registers of each kernel in `cubin`, another build of this code.
pub(super) fn registers_in<'a>(image: &'a Image, cubin: &[u8]) -> Vec<(&'a str, u32)> {
    let figures = object::File::parse(cubin).map(|elf| figures(&elf));
    let figures = figures.unwrap_or_default();
    let of = |name: &'a String| {
        Some((
            name.as_str(),
            *figures.get(&(name.as_str(), REGISTER_COUNT))?,
        ))
    };
    image.kernels.keys().filter_map(of).collect()
}

/// The registers of a kernel that takes more of them there. They are handed out in eights.
pub(super) fn registers_outgrown_by(image: &Image, cubin: &[u8]) -> Option<u32> {
    let outgrown = registers_in(image, cubin)
        .into_iter()
        .filter_map(|(name, now)| {
            let had = image.kernels[name].registers.next_multiple_of(8);
            (now > had).then_some(had)
        });
    outgrown.max()
}

/// The most stack that the local arrays of `kernel`, and of what it calls, can take.
fn declared_stack(module: &ptx::Module, kernel: &ptx::Function) -> u64 {
    let bodies = module
        .reachable_functions(kernel)
        .into_iter()
        .flat_map(|function| &function.body);
    let variables = bodies
        .flat_map(|body| &body.scopes)
        .flat_map(|scope| &scope.variables);
    variables
        .filter(|variable| variable.space == ptx::Space::Local)
        .map(|variable| variable.size.saturating_add(15) / 16 * 16)
        .fold(0, u64::saturating_add)
}

/// The figures in `.nv.info`, by kernel and attribute.
fn figures<'a>(elf: &object::File<'a>) -> HashMap<(&'a str, u8), u32> {
    let mut figures = HashMap::new();
    for (attribute, value) in attributes(elf, ".nv.info") {
        if let ([symbol, figure], []) = value.as_chunks()
            && let Ok(symbol) =
                elf.symbol_by_index(SymbolIndex(u32::from_le_bytes(*symbol) as usize))
        {
            figures.insert(
                (symbol.name().unwrap_or_default(), attribute),
                u32::from_le_bytes(*figure),
            );
        }
    }
    figures
}

/// `copy<64, 128>` for `_Z4copyILi64ELi128EEvPi`. A library's inner namespaces and arguments would
/// fill a screen, so its kernels have names like `cub::DeviceScanKernel`.
fn source_name(mangled: &str, library: Option<Library>) -> String {
    let options = cpp_demangle::DemangleOptions::new()
        .no_params()
        .no_return_type();
    let symbol = Some(mangled)
        .filter(|name| name.len() <= 1000)
        .and_then(|name| cpp_demangle::Symbol::new(name).ok());
    let name = symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok());
    let mut name = warpgrade_unit::without_namespaces(name.as_deref().unwrap_or(mangled));
    if let Some(library) = library {
        let path = name.split('<').next().unwrap_or_default();
        let last = path.rsplit("::").next().filter(|it| !it.starts_with("_Z"));
        name = format!("{}::{}", library.name(), last.unwrap_or("kernel")).into();
    }
    crate::strings::clipped(&name, 100)
}
