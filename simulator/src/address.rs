//! Where the simulator's own windows lie among generic addresses.
//!
//! Each window starts at a multiple of 2^32, so dropping the upper half converts a generic address
//! to its space, and converting twice is harmless, as on the card.

use std::ops::Range;

use warpgrade_reference::gpu::GpuModel;

pub(crate) const SHARED_WINDOW: u64 = 0x7e00_0000_0000;
pub(crate) const LOCAL_WINDOW: u64 = 0x7e01_0000_0000;
pub(crate) const PARAM_WINDOW: u64 = 0x7e02_0000_0000;
/// A function's address is this plus its index in the module.
pub(crate) const FUNCTION_WINDOW: u64 = 0x7e03_0000_0000;
/// No region may be mapped here.
pub(crate) const WINDOWS: Range<u64> = SHARED_WINDOW..FUNCTION_WINDOW + (1 << 32);

/// The module's global and constant variables, which are an ordinary region.
pub(crate) const VARIABLES: u64 = 0x7d00_0000_0000;

/// The memory that the driver gives a cooperative launch for `this_grid().sync()`.
pub(crate) const GRID_BARRIER: u64 = 0x7cf0_0000_0000;

/// A shared address carries its block's cluster rank from this bit up.
pub(crate) const RANK_SHIFT: u32 = 24;

/// The bytes at the start of each block's shared memory that belong to the driver. A program's
/// variables are laid out after them, as ptxas does for Hopper, before any device is chosen.
pub(crate) const RESERVED_SHARED: u32 = GpuModel::H100.shared_reserved as u32;

/// From here on, cooperative groups keep their own data in those bytes, as an H100 reports.
pub(crate) const LIBRARY_SHARED: u32 = 0;

pub(crate) fn window_of(address: u64) -> u64 {
    address & !0xffff_ffff
}
