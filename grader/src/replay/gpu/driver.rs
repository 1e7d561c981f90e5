//! The one home of cudarc: owners for the driver's handles, and the calls that a replay makes.
//!
//! Device addresses are plain numbers here. A wrong one makes the driver return an error or the
//! kernel fault; it is not dereferenced on the host.

#![expect(unsafe_code)]

use std::ffi::{CString, c_void};
use std::ops::Range;
use std::sync::Arc;
use std::{io, mem, ptr};

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};
use warpgrade_reference::gpu::Figures;
use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::tensor_map::{ENCODED_BYTES, MAX_RANK, TensorMap};

use super::Gpu;
use crate::model::plan::{self, Launch};

/// The first driver with every function that is called here; cudarc panics on a missing one.
const OLDEST_DRIVER: i32 = 12_000;

#[derive(Debug, thiserror::Error)]
pub enum GpuError {
    #[error("there is no NVIDIA driver (libcuda) on this machine")]
    NoDriver,
    #[error("the NVIDIA driver supports CUDA {}.{}, and 12.0 or later is needed", .0 / 1000, .0 % 1000 / 10)]
    OldDriver(i32),
    /// What a kernel did, and what to look for.
    #[error("{0}")]
    Fault(&'static str),
    #[error("the driver said {0}")]
    Driver(String),
    #[error("the check on the GPU and the reference on the host disagree")]
    Disagreement,
    #[error("the worker got a request out of turn")]
    OutOfTurn,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl GpuError {
    /// The same error where no kernel of the team's was running.
    pub fn ours(self) -> Self {
        match self {
            Self::Fault(what) => Self::Driver(format!("that the grader's own kernel made {what}")),
            other => other,
        }
    }
}

impl From<DriverError> for GpuError {
    fn from(DriverError(code): DriverError) -> Self {
        use CUresult::*;
        Self::Fault(match code {
            CUDA_ERROR_ILLEGAL_ADDRESS | CUDA_ERROR_INVALID_ADDRESS_SPACE => {
                "an illegal address. Check indices, and the sizes and strides of tensor maps."
            }
            CUDA_ERROR_MISALIGNED_ADDRESS => {
                "a misaligned address. A tile in shared memory needs 128-byte alignment, and a barrier 8."
            }
            CUDA_ERROR_ILLEGAL_INSTRUCTION | CUDA_ERROR_INVALID_PC => {
                "an illegal instruction. Check the TMA's coordinates, and that its rank is the map's."
            }
            CUDA_ERROR_ASSERT => "a failed assertion. See what it printed.",
            CUDA_ERROR_HARDWARE_STACK_ERROR => {
                "a stack error. Look for deep recursion or a large local array."
            }
            CUDA_ERROR_LAUNCH_FAILED => {
                "a launch failure. Look for a trap, a misused barrier, or an access outside shared memory."
            }
            CUDA_ERROR_INVALID_IMAGE | CUDA_ERROR_NO_BINARY_FOR_GPU => {
                return Self::Driver("that it cannot load this nvcc's code; update the driver, or set WARPGRADE_NVCC to an older nvcc".into());
            }
            _ => return Self::Driver(DriverError(code).to_string()),
        })
    }
}

type Result<T> = std::result::Result<T, GpuError>;

/// Loads the driver, and gives the CUDA release that it supports.
pub fn load() -> Result<i32> {
    // SAFETY: this only tries to open the library, which every other cudarc call would panic without.
    if !unsafe { sys::is_culib_present() } {
        return Err(GpuError::NoDriver);
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result()?;
    if version < OLDEST_DRIVER {
        return Err(GpuError::OldDriver(version));
    }
    Ok(version)
}

pub fn survey() -> Result<Vec<Gpu>> {
    let driver_version = load()?;
    result::init()?;
    let describe = |ordinal| {
        let device = result::device::get(ordinal)?;
        // SAFETY: `device` has just come from the driver.
        let attribute = |attribute| unsafe { result::device::get_attribute(device, attribute) };
        Ok(Gpu {
            ordinal,
            name: result::device::get_name(device)?,
            uuid: u128::from_be_bytes(
                result::device::get_uuid(device)?
                    .bytes
                    .map(|byte| byte.to_ne_bytes()[0]),
            ),
            capability: (
                attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            driver_version,
        })
    };
    (0..result::device::get_count()?).map(describe).collect()
}

/// Whether a GPU allows several contexts, and would not miss the half gigabyte that each takes.
pub fn has_room(ordinal: i32) -> Result<bool> {
    const AMPLE_BYTES: usize = 32 << 30;
    load()?;
    result::init()?;
    let device = result::device::get(ordinal)?;
    let mode = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE;
    // SAFETY: `device` has just come from the driver.
    let (mode, bytes) = unsafe {
        (
            result::device::get_attribute(device, mode)?,
            result::device::total_mem(device)?,
        )
    };
    Ok(mode == sys::CUcomputemode::CU_COMPUTEMODE_DEFAULT as i32 && bytes >= AMPLE_BYTES)
}

/// What the driver says of a GPU that has been surveyed. Its clocks are slow to ask for.
pub fn figures(gpu: &Gpu) -> Result<Figures> {
    use sys::CUdevice_attribute::*;
    let device = result::device::get(gpu.ordinal)?;
    // SAFETY: `device` has just come from the driver.
    let attribute = |attribute| unsafe { result::device::get_attribute(device, attribute) };
    let figure = |id, unit: u64| attribute(id).map(|it| u64::from(it.unsigned_abs()) / unit);
    Ok(Figures {
        compute_capability: gpu.capability,
        sms: figure(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1)?,
        // SAFETY: likewise.
        memory_mib: unsafe { result::device::total_mem(device) }? as u64 >> 20,
        l2_kib: figure(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1024)?,
        clock_mhz: figure(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000)?,
        memory_mhz: figure(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1000)?,
        bus_bits: figure(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 1)?,
    })
}

/// The driver prints for kernels through C's buffered `stdout`.
pub fn flush_kernel_output() {
    // SAFETY: a null stream asks for every open stream to be flushed.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// A context, current on this thread. Everything else in this module needs one to be alive.
pub struct Context(Arc<CudaContext>);

impl Context {
    pub fn new(ordinal: i32) -> Result<Self> {
        load()?;
        Ok(Self(CudaContext::new(ordinal as usize)?))
    }

    pub fn synchronize(&self) -> Result<()> {
        Ok(result::ctx::synchronize()?)
    }

    /// Sets the room for what kernels print between two waits. It must come before any that prints.
    pub fn set_printf_buffer(&self, bytes: usize) -> Result<()> {
        let limit = sys::CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE;
        Ok(result::ctx::set_limit(limit, bytes)?)
    }

    /// Reserves the arena's addresses, at `hint` if the driver will. They last as long as the process.
    pub fn reserve_arena(&self, hint: u64) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the pointer is to a live integer, and the hint is only a request.
        unsafe {
            sys::cuMemAddressReserve(
                &raw mut address,
                plan::ARENA_BYTES as usize,
                plan::GUARD_BYTES as usize,
                hint,
                0,
            )
        }
        .result()?;
        Ok(address)
    }

    /// Puts memory behind whole pages of the arena.
    pub fn map(&self, addresses: Range<u64>) -> Result<Mapping> {
        let location = sys::CUmemLocation {
            type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: self.0.cu_device(),
        };
        let (start, bytes, mut handle) = (
            addresses.start,
            (addresses.end - addresses.start) as usize,
            0,
        );
        let access = sys::CUmemAccessDesc {
            location,
            flags: sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        // SAFETY: all zeros is a valid `CUmemAllocationProp`, and each pointer is to a live local.
        // The mapping keeps the memory alive after its handle is released.
        unsafe {
            let properties = sys::CUmemAllocationProp {
                type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                location,
                ..mem::zeroed()
            };
            sys::cuMemCreate(&raw mut handle, bytes, &raw const properties, 0).result()?;
            let mapped = sys::cuMemMap(start, bytes, 0, handle, 0)
                .result()
                .map(|()| Mapping { addresses });
            sys::cuMemRelease(handle).result()?;
            let mapping = mapped?;
            sys::cuMemSetAccess(start, bytes, &raw const access, 1).result()?;
            Ok(mapping)
        }
    }
}

/// Memory behind part of the arena.
pub struct Mapping {
    pub addresses: Range<u64>,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: exactly this range was mapped, and each replay ends with the device idle.
        let _ = unsafe {
            sys::cuMemUnmap(
                self.addresses.start,
                (self.addresses.end - self.addresses.start) as usize,
            )
        };
    }
}

/// Device memory of the grader's own, outside the arena.
pub struct Allocation {
    pub address: u64,
}

impl Allocation {
    pub fn new(bytes: u64) -> Result<Self> {
        // SAFETY: the memory is never read through a Rust reference, so it need not be initialised.
        let address = unsafe { result::malloc_sync(bytes.max(1) as usize) }?;
        Ok(Self { address })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the call waits for work that uses the memory.
        let _ = unsafe { result::free_sync(self.address) };
    }
}

pub struct Module(sys::CUmodule);

/// A kernel of a [`Module`], which must outlive it.
#[derive(Clone, Copy)]
pub struct Function(sys::CUfunction);

impl Module {
    pub fn load(cubin: &[u8]) -> Result<Self> {
        // SAFETY: the driver takes no length, but these bytes are a whole ELF file, written by
        // ptxas and already parsed by the grader.
        Ok(Self(unsafe {
            result::module::load_data(cubin.as_ptr().cast())
        }?))
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        // SAFETY: the module is loaded.
        Ok(Function(unsafe {
            result::module::get_function(self.0, CString::new(name).map_err(io::Error::from)?)
        }?))
    }

    /// The addresses of a variable, unless ptxas dropped it.
    pub fn variable(&self, name: &str) -> Option<Range<u64>> {
        // SAFETY: the module is loaded.
        let (address, bytes) =
            unsafe { result::module::get_global(self.0, CString::new(name).ok()?) }.ok()?;
        Some(address..address + bytes as u64)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and its functions are dropped with it.
        let _ = unsafe { result::module::unload(self.0) };
    }
}

/// The largest cluster that CUDA promises on every GPU.
const PORTABLE_CLUSTER: u64 = 8;

impl Function {
    /// Sets the attributes that `launch` was recorded under.
    pub fn configure(self, launch: &Launch) -> Result<()> {
        use sys::CUfunction_attribute::*;
        let large_cluster = launch
            .cluster
            .is_some_and(|cluster| plan::volume(cluster) > PORTABLE_CLUSTER);
        for (attribute, value) in [
            (
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                launch.dynamic_shared.cast_signed(),
            ),
            (
                CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                launch.carveout.map_or(-1, u32::cast_signed),
            ),
            (
                CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                large_cluster.into(),
            ),
        ] {
            // A card with no clusters may not know of them.
            if attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED && !large_cluster {
                continue;
            }
            // SAFETY: the function's module is loaded.
            unsafe { result::function::set_function_attribute(self.0, attribute, value) }?;
        }
        Ok(())
    }
}

pub struct Event(sys::CUevent);

impl Event {
    pub fn new() -> Result<Self> {
        Ok(Self(result::event::create(
            sys::CUevent_flags::CU_EVENT_DEFAULT,
        )?))
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        Ok(unsafe { result::event::synchronize(self.0) }?)
    }

    pub fn seconds_since(&self, start: &Self) -> Result<f64> {
        // SAFETY: both events are alive.
        Ok(f64::from(unsafe { result::event::elapsed(start.0, self.0) }?) / 1000.0)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        let _ = unsafe { result::event::destroy(self.0) };
    }
}

pub struct Stream(sys::CUstream);

impl Stream {
    /// The legacy default stream.
    pub fn legacy() -> Self {
        Self(result::stream::null())
    }

    pub fn new(stream: &plan::Stream) -> Result<Self> {
        let kind = if stream.non_blocking {
            result::stream::StreamKind::NonBlocking
        } else {
            result::stream::StreamKind::Default
        };
        Ok(Self(result::stream::create_with_priority(
            kind,
            stream.priority,
        )?))
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        Ok(unsafe { result::stream::synchronize(self.0) }?)
    }

    pub fn record(&self, event: &Event) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        Ok(unsafe { result::event::record(event.0, self.0) }?)
    }

    pub fn wait(&self, event: &Event) -> Result<()> {
        // SAFETY: the stream and the event are alive.
        Ok(unsafe {
            result::stream::wait_event(
                self.0,
                event.0,
                sys::CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT,
            )
        }?)
    }

    pub fn fill(&self, to: u64, byte: u8, bytes: u64) -> Result<()> {
        // SAFETY: the stream is alive, and only device memory is touched.
        Ok(unsafe { result::memset_d8_async(to, byte, bytes as usize, self.0) }?)
    }

    pub fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<()> {
        // SAFETY: the stream is alive, and only device memory is touched.
        Ok(unsafe { result::memcpy_dtod_async(to, from, bytes as usize, self.0) }?)
    }

    pub fn upload(&self, to: u64, data: &[u8]) -> Result<()> {
        // SAFETY: `data` is pageable memory, which the driver has finished reading when it returns.
        Ok(unsafe { result::memcpy_htod_async(to, data, self.0) }?)
    }

    /// `starts` says where each of the kernel's parameters lies in `launch.parameters`. They are
    /// handed over one by one, since the driver pads an aligned parameter differently from PTX.
    pub fn launch(&self, function: Function, launch: &Launch, starts: &[u64]) -> Result<()> {
        use sys::CUlaunchAttributeID::*;
        let flags = [
            (CU_LAUNCH_ATTRIBUTE_COOPERATIVE, launch.cooperative),
            (
                CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                launch.overlaps_previous,
            ),
        ];
        let set = flags
            .into_iter()
            .filter(|(_, set)| *set)
            .map(|(id, _)| (id, [1, 0, 0]));
        let attribute = |(id, [x, y, z]): (_, [u32; 3])| {
            // SAFETY: all zeros is a valid attribute. Each value used here starts with an integer,
            // so it can be written through the union's cluster shape.
            let mut attribute = sys::CUlaunchAttribute {
                id,
                ..unsafe { mem::zeroed() }
            };
            (
                attribute.value.clusterDim.x,
                attribute.value.clusterDim.y,
                attribute.value.clusterDim.z,
            ) = (x, y, z);
            attribute
        };
        let mut attributes: Vec<_> = set
            .chain(
                launch
                    .cluster
                    .map(|cluster| (CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cluster)),
            )
            .map(attribute)
            .collect();
        let config = sys::CUlaunchConfig {
            gridDimX: launch.grid[0],
            gridDimY: launch.grid[1],
            gridDimZ: launch.grid[2],
            blockDimX: launch.block[0],
            blockDimY: launch.block[1],
            blockDimZ: launch.block[2],
            sharedMemBytes: launch.dynamic_shared,
            hStream: self.0,
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        };
        let pointer = |&start: &u64| {
            launch
                .parameters
                .as_ptr()
                .wrapping_add(start as usize)
                .cast_mut()
                .cast::<c_void>()
        };
        let mut parameters: Vec<_> = starts.iter().map(pointer).collect();
        // SAFETY: every pointer outlives the call, and the driver only reads through them. It reads
        // the parameters of this kernel, to which the recorder has held the packed bytes. The kernel
        // is untrusted, which is why this process holds nothing of value.
        Ok(unsafe {
            sys::cuLaunchKernelEx(
                &raw const config,
                function.0,
                parameters.as_mut_ptr(),
                ptr::null_mut(),
            )
        }
        .result()?)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: this is the only owner.
            let _ = unsafe { result::stream::destroy(self.0) };
        }
    }
}

/// Reads device memory, after all that is queued on the default stream.
pub fn download(from: u64, bytes: u64) -> Result<Vec<u8>> {
    let mut data = vec![0; bytes as usize];
    if bytes > 0 {
        // SAFETY: the driver writes exactly `data.len()` bytes, before it returns.
        unsafe { result::memcpy_dtoh_sync(&mut data, from) }?;
    }
    Ok(data)
}

/// The driver's own encoding of `map`.
pub fn encode(map: &TensorMap) -> Result<[u8; ENCODED_BYTES]> {
    let (mut sizes, mut strides, mut sides, mut steps) =
        ([1; MAX_RANK], [0; MAX_RANK], [1; MAX_RANK], [1; MAX_RANK]);
    for (axis, dimension) in map.dimensions.iter().enumerate().take(MAX_RANK) {
        (sizes[axis], strides[axis], sides[axis], steps[axis]) = (
            dimension.size,
            dimension.stride,
            dimension.box_size,
            dimension.element_stride,
        );
    }
    let swizzle = Swizzle::ALL
        .iter()
        .position(|&mode| mode == map.swizzle)
        .unwrap_or(0) as u32;
    let mut encoded = sys::CUtensorMap { opaque: [0; 16] };
    // SAFETY: the arrays are as long as any rank, and the driver only stores the address. The
    // recorder has held each code to its enum's range, and the enums are all `u32`.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            &raw mut encoded,
            mem::transmute::<u32, sys::CUtensorMapDataType>(map.data_type as u32),
            map.dimensions.len().min(MAX_RANK) as u32,
            ptr::without_provenance_mut(map.address as usize),
            sizes.as_ptr(),
            strides[1..].as_ptr(),
            sides.as_ptr(),
            steps.as_ptr(),
            mem::transmute::<u32, sys::CUtensorMapInterleave>(map.interleave.min(2)),
            mem::transmute::<u32, sys::CUtensorMapSwizzle>(swizzle),
            mem::transmute::<u32, sys::CUtensorMapL2promotion>(map.l2_promotion.min(3)),
            mem::transmute::<u32, sys::CUtensorMapFloatOOBfill>(map.nan_fill.into()),
        )
    }
    .result()?;
    Ok(std::array::from_fn(|index| {
        encoded.opaque[index / 8].to_le_bytes()[index % 8]
    }))
}
