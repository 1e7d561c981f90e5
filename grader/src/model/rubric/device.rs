//! The `[device]` table: the card that a rubric is for.

use toml::Spanned;
use warpgrade_reference::gpu::{Card, Figures, GpuModel, MOST_SMS};
use warpgrade_reference::text::joined;

use super::error::{self, Mistake, optional_within};
use super::schema::{self, Text};
use crate::model::report::{Scale, Unit};

/// The size of the control copy, on a card with room for it.
const CONTROL_BYTES: u64 = 1_384_120_320;

/// Where no copy has been measured, an idle card is taken to reach this share of its peak. Most do better.
const CAUTIOUS_SHARE: f64 = 2.0 / 3.0;

/// The card that a rubric's thresholds hold for.
#[derive(Clone, Debug)]
pub struct Device {
    /// Its name in messages.
    pub name: String,
    /// The names that the driver gives it.
    pub driver_names: Vec<String>,
    /// The control copy's bandwidth on an idle card.
    pub control_tb_per_s: f64,
    /// The size of the control copy.
    pub control_bytes: u64,
    /// The most that its memory can do.
    pub peak_tb_per_s: f64,
    /// The most that its tensor cores can do.
    pub peak_tflop_per_s: Option<f64>,
}

impl Device {
    /// Its model, going by its names. Of several it is the smallest, since what fits that fits all.
    pub(crate) fn model(&self) -> &'static GpuModel {
        let models = self
            .driver_names
            .iter()
            .map(|name| GpuModel::hopper_named(name));
        models
            .min_by_key(|model| model.sms)
            .unwrap_or(&GpuModel::H100)
    }

    /// The most that it can do in this unit, if that is known.
    pub fn peak(&self, unit: Unit) -> Option<f64> {
        match unit {
            Unit::TbPerS => Some(self.peak_tb_per_s),
            Unit::TflopPerS => self.peak_tflop_per_s,
            Unit::GitemsPerS => None,
        }
    }

    pub(crate) fn peak_in(&self, scale: Scale) -> Option<f64> {
        match scale {
            Scale::Rate(unit) => self.peak(unit),
            Scale::Time | Scale::Relative => None,
        }
    }

    /// Whether the card of this name is the one meant.
    pub fn is(&self, driver_name: &str) -> bool {
        self.driver_names.iter().any(|name| name == driver_name)
    }
}

/// All that the table says.
pub(super) struct Resolved {
    pub device: Device,
    pub gpu: &'static GpuModel,
    /// See [`Rubric::stated_gpu`](super::Rubric::stated_gpu).
    pub stated: Option<String>,
}

fn control_bytes(figures: &Figures) -> u64 {
    CONTROL_BYTES.min((figures.memory_mib / 16).max(1) << 20)
}

fn dotted((major, minor): (i32, i32)) -> String {
    format!("{major}.{minor}")
}

/// The known card that the table starts from. There is none for a table that gives only names and
/// speeds, which is of a Hopper card.
fn base(written: &schema::Device) -> Result<Option<Card>, Mistake> {
    let named = |name: &Text| error::position("card", name, Card::ALL.iter().map(|card| card.name));
    let card = written.card.as_ref().map(named).transpose()?;
    let card = card.map(|index| Card::ALL[index]);
    let Some(text) = &written.compute_capability else {
        return Ok(card);
    };
    if card.is_some() {
        return Err(Mistake::at(
            text,
            "a known `card` has its own compute capability. Remove one of the two keys.",
        ));
    }
    let mut known = Figures::capabilities();
    let capability = known.find(|&it| dotted(it) == *text.get_ref());
    let capability = capability.ok_or_else(|| unknown_capability(text))?;
    let mut cards = Card::ALL.iter();
    let nearest = cards.rfind(|card| card.figures.compute_capability <= capability);
    let mut card = *nearest.unwrap_or(&Card::ALL[0]);
    (card.figures.compute_capability, card.copy_tb_per_s) = (capability, None);
    Ok(Some(card))
}

fn unknown_capability(text: &Text) -> Mistake {
    let known = joined(Figures::capabilities().map(dotted), ", ");
    Mistake::at(
        text,
        format!("warpgrade knows the compute capabilities {known}, and not `{text}`."),
    )
}

pub(super) fn resolve(table: &Spanned<schema::Device>) -> Result<Resolved, Mistake> {
    let written = table.get_ref();
    let require = |keys: &[(&str, bool)]| match keys.iter().find(|(_, is_there)| !is_there) {
        Some((key, _)) => Err(Mistake::at(table, error::missing_key(key))),
        None => Ok(()),
    };
    let base = base(written)?;
    if written.card.is_none() {
        require(&[
            ("name", written.name.is_some()),
            ("driver_names", written.driver_names.is_some()),
        ])?;
    }
    if written.compute_capability.is_some() {
        require(&[("sms", written.sms.is_some())])?;
    } else if base.is_none() {
        require(&[
            ("control_tb_per_s", written.control_tb_per_s.is_some()),
            ("control_bytes", written.control_bytes.is_some()),
            ("peak_tb_per_s", written.peak_tb_per_s.is_some()),
        ])?;
    }

    let card = base.unwrap_or(Card::H100);
    let sms = optional_within(written.sms.as_ref(), 1..=MOST_SMS)?;
    let figure = |written: &Option<Spanned<u64>>, usual| match (written, base) {
        (Some(it), None) => Err(Mistake::at(
            it,
            "this key needs `card` or `compute_capability` beside it.",
        )),
        _ => Ok(optional_within(written.as_ref(), 1..=1 << 20)?.unwrap_or(usual)),
    };
    let figures = Figures {
        compute_capability: card.figures.compute_capability,
        sms: sms.unwrap_or(card.figures.sms),
        memory_mib: figure(&written.memory_mib, card.figures.memory_mib)?,
        l2_kib: figure(&written.l2_kib, card.figures.l2_kib)?,
        clock_mhz: figure(&written.clock_mhz, card.figures.clock_mhz)?,
        memory_mhz: figure(&written.memory_mhz, card.figures.memory_mhz)?,
        bus_bits: figure(&written.bus_bits, card.figures.bus_bits)?,
    };

    let control = optional_within(written.control_tb_per_s.as_ref(), 0.001..=100.0)?;
    let peak = optional_within(
        written.peak_tb_per_s.as_ref(),
        control.unwrap_or(0.001)..=100.0,
    )?;
    let usual_peak = (figures.peak_tb_per_s() * 1e3).ceil() / 1e3;
    let peak_tb_per_s = peak.unwrap_or(usual_peak.max(control.unwrap_or(0.0)));
    let measured = card.copy_tb_per_s.filter(|_| figures == card.figures);
    let cautious = (CAUTIOUS_SHARE * peak_tb_per_s * 1e3).ceil() / 1e3;
    let device = Device {
        name: written.name.clone().unwrap_or(card.name.into()),
        driver_names: (written.driver_names.clone()).unwrap_or(vec![card.driver_name.into()]),
        control_tb_per_s: control.or(measured).unwrap_or(cautious),
        control_bytes: optional_within(written.control_bytes.as_ref(), 1 << 20..=8 << 30)?
            .unwrap_or(control_bytes(&figures)),
        peak_tb_per_s,
        peak_tflop_per_s: optional_within(written.peak_tflop_per_s.as_ref(), 1.0..=1e6)?,
    };
    if base.is_none() {
        return Ok(Resolved {
            gpu: (sms.and_then(GpuModel::hopper_with)).unwrap_or_else(|| device.model()),
            stated: sms.map(|sms| format!("{sms} SMs")),
            device,
        });
    }
    let name = device.driver_names.first().unwrap_or(&device.name);
    let gpu = figures.model(name);
    Ok(Resolved {
        gpu: gpu.ok_or_else(|| Mistake::at(table, "warpgrade has no model of this card."))?,
        stated: Some(format!("{name} {}", figure_lines(&figures))),
        device,
    })
}

/// Stored results are found by this text, so it must stay as it is.
fn figure_lines(figures: &Figures) -> String {
    let Figures {
        compute_capability,
        sms,
        memory_mib,
        l2_kib,
        clock_mhz,
        memory_mhz,
        bus_bits,
    } = *figures;
    format!(
        "compute_capability = \"{}\"\nsms = {sms}\nmemory_mib = {memory_mib}\nl2_kib = {l2_kib}\n\
         clock_mhz = {clock_mhz}\nmemory_mhz = {memory_mhz}\nbus_bits = {bus_bits}\n",
        dotted(compute_capability)
    )
}

/// The table of the card that the driver calls `name`. `copy` times a copy of so many bytes on it.
pub fn device_table(
    name: &str,
    figures: &Figures,
    copy: impl FnOnce(u64) -> Option<f64>,
) -> String {
    let quoted = |text: &str| toml::Value::from(text);
    let bytes = control_bytes(figures);
    let control = copy(bytes).map(|seconds| {
        let speed = 2e-12 * bytes as f64 / seconds;
        format!("control_tb_per_s = {speed:.3}\n")
    });
    format!(
        "[device]\nname = {}\ndriver_names = [{}]\n{}{}",
        quoted(name.trim_start_matches("NVIDIA ")),
        quoted(name),
        figure_lines(figures),
        control.unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Resolved, String> {
        let file: schema::WithDevice = toml::from_str(text).unwrap();
        resolve(&file.device).map_err(|mistake| mistake.message)
    }

    #[test]
    fn the_table_that_describes_a_card_gives_that_card() {
        for card in Card::ALL {
            let table = device_table(card.driver_name, &card.figures, |bytes| {
                Some(1e-11 * bytes as f64)
            });
            let pasted = read(&table).unwrap();
            let named = read(&format!("device.card = '{}'", card.name)).unwrap();
            assert_eq!((pasted.gpu, &pasted.stated), (named.gpu, &named.stated));
            assert!(pasted.device.is(card.driver_name) && named.device.is(card.driver_name));
            assert_eq!(pasted.device.control_tb_per_s, 0.2);
            assert!(named.device.control_tb_per_s < named.device.peak_tb_per_s);
        }
    }

    #[test]
    fn a_table_with_only_names_and_speeds_is_of_a_hopper_card() {
        let speeds = "control_tb_per_s = 1\ncontrol_bytes = 2_000_000\npeak_tb_per_s = 2";
        let old = format!("[device]\nname = 'L4'\ndriver_names = ['NVIDIA L4']\n{speeds}\n");
        let resolved = read(&old).unwrap();
        assert_eq!((resolved.gpu, resolved.stated), (&GpuModel::H100, None));
        let resolved = read(&format!("{old}sms = 58")).unwrap();
        assert_eq!(resolved.stated.as_deref(), Some("58 SMs"));
        assert!(
            read(&format!("{old}l2_kib = 1"))
                .err()
                .unwrap()
                .contains("needs `card`")
        );
    }

    #[test]
    fn a_mistake_says_what_to_write() {
        let named = "name = 'X'\ndriver_names = ['X']";
        for (keys, says) in [
            ("card = 'RTX 6000 ADA'".into(), "`RTX 6000 Ada`"),
            (
                "card = 'L4'\ncompute_capability = '8.9'".into(),
                "Remove one",
            ),
            (format!("{named}\ncompute_capability = '6.1'"), "7.5, 8.0"),
            (
                format!("{named}\ncompute_capability = '8.6'"),
                "`sms` is missing",
            ),
            (named.into(), "`control_tb_per_s` is missing"),
            ("card = 'T4'\nsms = 0".into(), "out of range"),
        ] {
            let message = read(&format!("[device]\n{keys}")).err().unwrap();
            assert!(message.contains(says), "{message}");
        }
    }
}
