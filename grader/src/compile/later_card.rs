//! Running the PTX for one card on a card of a later generation.
//!
//! Our own ptxas assembles it. The driver could too, but only if it is as new as nvcc, and it would
//! do so again in every worker.

use std::path::Path;

use warpgrade_reference::gpu::GpuModel;

use super::{Compiler, image};
use crate::model::evidence::Problem;
use crate::model::image::Image;
use crate::os::files;
use crate::os::timings::{Activity, timed};

impl Compiler {
    /// Says which card the kernels run on. It comes before anything is built for that card.
    pub(crate) fn run_on(&self, capability: (i32, i32)) {
        let target = self.gpu.target_on(capability);
        if let Some(target) = target.filter(|&it| it != self.gpu.sm_target) {
            let _ = self.later_target.set(target);
        }
    }

    /// The flag that gives machine code for that card.
    pub(super) fn card_target(&self) -> String {
        match self.later_target.get() {
            Some(later) => format!("-gencode=arch={},code={later}", self.gpu.ptx_target),
            None => self.target(),
        }
    }

    /// Replaces the cubin of `image` if that card needs another. Its kernels' figures stay as they are.
    pub(crate) fn reassemble(&self, image: &mut Image, scratch: &Path) -> Result<(), Problem> {
        let Some(later) = self.later_target.get() else {
            return Ok(());
        };
        let folder = files::scratch_folder(scratch)?;
        let assemble = |ptx: &str| {
            files::write_atomically(&folder.path().join("later.ptx"), ptx)?;
            let target = self.card_target();
            let arguments = [&target, "-cubin", "later.ptx", "-o", "later.cubin"];
            let ran = timed(Activity::Ptxas, || {
                self.tool(&self.toolchain.nvcc, &arguments, folder.path(), &[])
            });
            ran?.map_err(|failure| {
                Problem::grader(format!(
                    "The file compiles for {}, but its PTX does not assemble for the GPU here, which is {later} ({}). Grade it on the rubric's card, or with --backend sim.",
                    self.gpu.sm_target,
                    failure.complaint()
                ))
            })?;
            Ok::<_, Problem>(files::read(&folder.path().join("later.cubin"))?)
        };
        let cubin = assemble(&image.ptx)?;
        let capped = capped(self.gpu, image, image::registers_in(image, &cubin))
            .and_then(|ptx| assemble(&ptx).ok());
        image.cubin = capped.unwrap_or(cubin);
        Ok(())
    }
}

/// The PTX with a limit on the registers of each kernel that has so many more `now` that a
/// block which fits the rubric's card might not fit. `None` if there is no such kernel.
fn capped(gpu: &GpuModel, image: &Image, now: Vec<(&str, u32)>) -> Option<String> {
    let threads = |registers| gpu.threads_by_registers(registers);
    let mut ptx = image.ptx.clone();
    for (name, registers) in now {
        let kernel = &image.kernels[name];
        let is_bounded = (kernel.tuning.max_threads.or(kernel.tuning.required_threads)).is_some();
        if !is_bounded && threads(registers) < threads(kernel.registers) {
            let start = ptx.rfind(&format!(".entry {name}("))?;
            let end = start + ptx[start..].find(')')? + 1;
            let most = kernel.registers.next_multiple_of(8);
            ptx.insert_str(end, &format!(" .maxnreg {most}"));
        }
    }
    (ptx != image.ptx).then_some(ptx)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::image::Kernel;

    #[test]
    fn only_a_kernel_whose_largest_block_would_shrink_is_capped() {
        let kernel = |name: &str, registers| {
            (
                name.into(),
                Kernel {
                    registers,
                    ..Kernel::default()
                },
            )
        };
        let image = Image {
            ptx: ".entry k2(.param .u64 p) {}\n.entry k(\n.param .u64 p\n)\n{}".into(),
            kernels: [kernel("k", 62), kernel("k2", 20)].into(),
            ..Image::default()
        };
        let with = |registers| capped(&GpuModel::H100, &image, vec![("k", registers), ("k2", 40)]);
        assert_eq!(with(64), None);
        assert_eq!(with(65), Some(image.ptx.replace("\n)", "\n) .maxnreg 64")));
    }
}
