//! The cards that a rubric can name, and the model that follows from a card's few figures.

use serde::{Deserialize, Serialize};

use super::GpuModel;
use super::architecture::{ARCHITECTURES, Architecture};

/// What tells a card from the others of its compute capability, as its driver reports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figures {
    /// Major, then minor.
    pub compute_capability: (i32, i32),
    /// Its SMs.
    pub sms: u64,
    /// Its global memory.
    pub memory_mib: u64,
    /// Its L2 cache.
    pub l2_kib: u64,
    /// The fastest clock of its SMs.
    pub clock_mhz: u64,
    /// Its memory's clock, on both edges of which data moves.
    pub memory_mhz: u64,
    /// The width of its memory's bus.
    pub bus_bits: u64,
}

/// A card that warpgrade knows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Card {
    /// What a rubric calls it.
    pub name: &'static str,
    /// What the driver calls it.
    pub driver_name: &'static str,
    /// Its figures.
    pub figures: Figures,
    /// The bandwidth of a large plain copy, if that has been measured on such a card.
    pub copy_tb_per_s: Option<f64>,
}

const fn card(
    name: &'static str,
    driver_name: &'static str,
    compute_capability: (i32, i32),
    [sms, memory_mib, l2_kib, clock_mhz, memory_mhz, bus_bits]: [u64; 6],
    copy_tb_per_s: Option<f64>,
) -> Card {
    let figures = Figures {
        compute_capability,
        sms,
        memory_mib,
        l2_kib,
        clock_mhz,
        memory_mhz,
        bus_bits,
    };
    Card {
        name,
        driver_name,
        figures,
        copy_tb_per_s,
    }
}

impl Card {
    /// The H100 SXM5.
    #[rustfmt::skip]
    pub const H100: Self =
        card("H100", GpuModel::H100.name, (9, 0), [132, 81_079, 51_200, 1980, 2619, 5120], Some(3.02));

    /// Every known card, by rising compute capability.
    #[rustfmt::skip]
    pub const ALL: &[Self] = &[
        //                                                               SMs  MiB      L2 KiB   MHz   memory  bus
        card("T4",           "Tesla T4",                       (7, 5),  [40,  15_110,  4096,    1590, 5001,   256],  None),
        card("A100",         "NVIDIA A100-SXM4-40GB",          (8, 0),  [108, 40_339,  40_960,  1410, 1215,   5120], None),
        card("A100 80GB",    "NVIDIA A100-SXM4-80GB",          (8, 0),  [108, 81_051,  40_960,  1410, 1593,   5120], None),
        card("L4",           "NVIDIA L4",                      (8, 9),  [58,  22_518,  49_152,  2040, 6251,   192],  None),
        card("RTX 6000 Ada", "NVIDIA RTX 6000 Ada Generation", (8, 9),  [142, 48_622,  98_304,  2505, 10_001, 384],  None),
        card("H100 PCIe",    "NVIDIA H100 PCIe",               (9, 0),  [114, 81_008,  51_200,  1755, 1593,   5120], None),
        card("H200",         "NVIDIA H200",                    (9, 0),  [132, 143_155, 61_440,  1980, 3201,   6016], Some(4.27)),
        Self::H100,
        card("B200",         "NVIDIA B200",                    (10, 0), [148, 182_631, 129_536, 1965, 3996,   7680], None),
    ];
}

impl Figures {
    /// Every compute capability that has a model.
    pub fn capabilities() -> impl Iterator<Item = (i32, i32)> + Clone {
        ARCHITECTURES.iter().map(|it| it.capability)
    }

    /// The most that its memory can move.
    pub fn peak_tb_per_s(&self) -> f64 {
        2e-6 * self.memory_mhz as f64 * self.bus_bits as f64 / 8.0
    }

    /// The model of a card with these figures, which the driver calls `name`. There is none for an
    /// unknown compute capability. Whatever no figure decides is as on the H100.
    pub fn model(&self, name: &str) -> Option<&'static GpuModel> {
        if (name, *self) == (Card::H100.driver_name, Card::H100.figures) {
            return Some(&GpuModel::H100);
        }
        let it = Architecture::of(self.compute_capability)?;
        let (major, minor) = self.compute_capability;
        let (l2_bytes, has_clusters) = (self.l2_kib.saturating_mul(1024), it.largest_cluster > 1);
        let from_ampere = |value| if major >= 8 { value } else { 0 };
        let mut attributes = GpuModel::H100.attributes.to_vec();
        // The numbers are those of `CUdevice_attribute`.
        for (id, value) in [
            (13, self.clock_mhz.saturating_mul(1000)),
            (36, self.memory_mhz.saturating_mul(1000)),
            (37, self.bus_bits),
            (38, l2_bytes),
            (39, it.warps_per_sm * 32),
            (75, major.unsigned_abs().into()),
            (76, minor.unsigned_abs().into()),
            (81, it.shared_per_sm()),
            (87, it.f64_ratio),
            (97, it.shared_per_block_opt_in()),
            (106, it.blocks_per_sm),
            // The L2 that can be set aside, and the largest window on it.
            (108, from_ampere(l2_bytes / 8 * 5)),
            (109, from_ampere(128 << 20)),
            (111, it.shared_reserved()),
            // Clusters, memory domains and tensor maps.
            (120, has_clusters.into()),
            (126, if has_clusters { 4 } else { 1 }),
            (127, has_clusters.into()),
            // Its PCI identity.
            (139, 0),
            (140, 0),
        ] {
            attributes[id - 1] = value.try_into().unwrap_or(i32::MAX);
        }
        let model = GpuModel {
            name: super::kept(&super::NAMES, name),
            architecture: it.name,
            compute_capability: it.capability,
            ptx_target: it.targets.0,
            sm_target: it.targets.1,
            memory_bytes: self.memory_mib.saturating_mul(1 << 20),
            shared_per_sm: it.shared_per_sm(),
            shared_per_block_opt_in: it.shared_per_block_opt_in(),
            shared_reserved: it.shared_reserved(),
            shared_granularity: it.shared_granularity(),
            carveouts_kb: it.carveouts_kb,
            blocks_per_sm: it.blocks_per_sm,
            warps_per_sm: it.warps_per_sm,
            portable_cluster: it.largest_cluster.min(GpuModel::H100.portable_cluster),
            largest_cluster: it.largest_cluster,
            attributes: super::kept(&super::ATTRIBUTES, &attributes[..]),
            ..GpuModel::H100
        };
        model.with_sms(self.sms)
    }
}

impl GpuModel {
    /// Whether it has clusters and the TMA, which came together in Hopper.
    pub fn has_clusters(&self) -> bool {
        self.largest_cluster > 1
    }

    /// Whether later cards can run its PTX too.
    pub fn is_portable(&self) -> bool {
        !self.ptx_target.ends_with('a')
    }

    /// nvcc's target for running this model's PTX on a card of `capability`. There is none for a
    /// card that lacks its instructions, or gives a block less shared memory.
    pub fn target_on(&self, capability: (i32, i32)) -> Option<&'static str> {
        let other = Architecture::of(capability)?;
        if capability == self.compute_capability {
            return Some(self.sm_target);
        }
        let has_room = other.shared_per_block_opt_in() >= self.shared_per_block_opt_in;
        (self.is_portable() && capability > self.compute_capability && has_room)
            .then(|| other.targets.1.trim_end_matches('a'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(name: &str) -> &'static GpuModel {
        let card = Card::ALL.iter().find(|card| card.name == name).unwrap();
        card.figures.model(card.driver_name).unwrap()
    }

    #[test]
    fn the_h100s_figures_give_what_its_driver_says() {
        let built = Card::H100.figures.model("another name").unwrap();
        let differing = (0..150).filter(|&id| built.attribute(id) != GpuModel::H100.attribute(id));
        assert_eq!(Vec::from_iter(differing), [139, 140]);
        let renamed = GpuModel {
            name: GpuModel::H100.name,
            attributes: GpuModel::H100.attributes,
            ..*built
        };
        assert_eq!(renamed, GpuModel::H100);
    }

    #[test]
    fn each_peak_is_within_a_hundredth_of_the_data_sheets() {
        let sheets = [0.32, 1.555, 2.039, 0.3, 0.96, 2.039, 4.8, 3.35, 7.7];
        assert_eq!(Card::ALL.len(), sheets.len());
        for (card, sheet) in Card::ALL.iter().zip(sheets) {
            let peak = card.figures.peak_tb_per_s();
            assert!((peak / sheet - 1.0).abs() < 0.01, "{}: {peak}", card.name);
        }
    }

    #[test]
    fn older_code_runs_on_a_later_card_that_has_the_room() {
        for (card, capability, target) in [
            ("T4", (8, 9), Some("sm_89")),
            ("L4", (9, 0), Some("sm_90")),
            ("L4", (12, 0), Some("sm_120")),
            ("H200", (9, 0), Some("sm_90a")),
            ("L4", (8, 0), None),
            ("A100", (8, 9), None),
            ("H100", (10, 0), None),
            ("T4", (99, 0), None),
        ] {
            assert_eq!(model(card).target_on(capability), target, "{card}");
        }
    }
}
