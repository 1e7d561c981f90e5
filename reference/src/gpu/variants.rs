//! Cards that differ from a model only in how many SMs they have.

use super::GpuModel;

/// More than any card has.
pub const MOST_SMS: u64 = 256;

/// The Hopper cards that do not have the H100 SXM5's 132, by the start of the driver's name for them.
const HOPPERS: [(&str, u64); 3] = [
    ("NVIDIA H100 PCIe", 114),
    ("NVIDIA H800 PCIe", 114),
    ("NVIDIA H20", 78),
];

impl GpuModel {
    /// The Hopper card that the driver calls `name`. An unknown one is taken for an H100 SXM5.
    pub fn hopper_named(name: &str) -> &'static Self {
        let is_it = |start: &str| {
            name.strip_prefix(start)
                .is_some_and(|rest| !rest.starts_with(char::is_numeric))
        };
        let known = HOPPERS.iter().find(|(start, _)| is_it(start));
        known
            .and_then(|&(_, sms)| Self::hopper_with(sms))
            .unwrap_or(&Self::H100)
    }

    /// A Hopper card with this many SMs, from 1 to [`MOST_SMS`].
    pub fn hopper_with(sms: u64) -> Option<&'static Self> {
        Self::H100.with_sms(sms)
    }

    /// This model with so many SMs, from 1 to [`MOST_SMS`].
    pub fn with_sms(&self, sms: u64) -> Option<&'static Self> {
        // Its real groups are not known. Whole groups of 16 never promise more clusters than fit.
        static GROUPS: [u64; MOST_SMS as usize / 16] = [16; MOST_SMS as usize / 16];
        if !(1..=MOST_SMS).contains(&sms) {
            return None;
        }
        let mut model = *self;
        if sms != self.sms {
            (model.sms, model.cluster_groups) = (sms, &GROUPS[..sms as usize / 16]);
        }
        super::kept(&super::MODELS, &[model][..]).first()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drivers_name_gives_the_number_of_sms() {
        let names = [
            "NVIDIA H100 PCIe",
            "NVIDIA H20-3e",
            "NVIDIA H200",
            GpuModel::H100.name,
        ];
        assert_eq!(
            names.map(|name| GpuModel::hopper_named(name).attribute(16)),
            [114, 78, 132, 132].map(Some)
        );
        assert_eq!([0, MOST_SMS + 1].map(GpuModel::hopper_with), [None; 2]);
        assert_eq!(GpuModel::hopper_with(132), Some(&GpuModel::H100));
    }
}
