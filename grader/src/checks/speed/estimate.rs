//! Puts the model of time's prediction into words: a speed, what limits it, and what to change.

use warpgrade_reference::text::grouped;

use super::Credit;
use crate::checks::common::{is_unfinished, right_run};
use crate::model::check::Subject;
use crate::model::prediction::{Bottleneck, Prediction};
use crate::model::report::{Estimate, Scale, Unit};
use crate::model::rubric::Device;
use crate::strings::with_article;

/// Traffic beyond the kernel's own is named from this factor on.
const WASTEFUL_TRAFFIC: f64 = 1.05;

/// The simulator's estimate of a rate. It is dropped if the card has shown the model to be wrong.
pub(super) fn for_check(
    credit: &Credit,
    (case, work): (usize, f64),
    subject: &Subject<'_>,
    measured: Option<f64>,
) -> Option<Estimate> {
    let Scale::Rate(unit) = credit.scale else {
        return None;
    };
    let prediction = subject.evidence.followed.get(&case)?.prediction?;
    let mut estimate = of(&prediction, &subject.check.id, unit, work);
    if let Some(peak) = subject.device.peak(unit) {
        estimate.high = estimate.high.min(peak).max(estimate.value);
    }
    if !is_unfinished(subject, case) {
        right_run(subject, case).ok()?;
    }
    let is_borne_out =
        |median: f64| median < credit.full() && (estimate.low..=estimate.high).contains(&median);
    measured.is_none_or(is_borne_out).then_some(estimate)
}

/// What a check on speed says when no card has timed it.
pub(super) fn without_card(
    credit: &Credit,
    device: &Device,
    estimate: Option<&Estimate>,
) -> String {
    let (card, needed) = (with_article(&device.name), credit.needed());
    let only = match credit.scale {
        Scale::Rate(_) => format!("Only {card} can show whether this reaches {needed}."),
        Scale::Time => format!("Only {card} can show whether this takes {needed}."),
        Scale::Relative => format!(
            "Only a GPU that also times the staff's solution can show whether this reaches {needed}."
        ),
    };
    let Some(estimate) = estimate else {
        return format!("The simulator gives no {}. {only}", credit.scale.quantity());
    };
    let (speed, limit) = (speed(estimate), &estimate.limit);
    match (estimate.advice.as_ref()).filter(|_| estimate.low < credit.full()) {
        Some(advice) => format!("{only} Expect {speed}: {limit}. {advice}"),
        None => format!("{only} Expect {speed}: {limit}."),
    }
}

/// For a check whose replay does so much `work`, in what `unit` counts each second.
fn of(prediction: &Prediction, check: &str, unit: Unit, work: f64) -> Estimate {
    let value = work / prediction.seconds;
    let (mut limit, mut advice) = limit_and_advice(prediction);
    if prediction.traffic >= WASTEFUL_TRAFFIC {
        let extra = 100.0 * (prediction.traffic - 1.0);
        limit += &format!(", and it moves {extra:.0}% more bytes than the copy needs");
        advice = advice.or(Some("Read and write each byte once: look for tiles that are copied twice, and for a memset or a second launch.".into()));
    }
    let rounded = |speed: f64| (speed * 1000.0).round() / 1000.0;
    Estimate {
        check: check.into(),
        unit,
        value: rounded(value),
        low: rounded(value / prediction.uncertainty),
        high: rounded(value * prediction.uncertainty),
        limit,
        advice,
    }
}

/// Such as "about 1.7 TB/s (1.5 to 1.9)", with no more digits than the model can bear.
fn speed(estimate: &Estimate) -> String {
    let Estimate {
        unit,
        value,
        low,
        high,
        ..
    } = estimate;
    let decimals = (1.0 - value.max(1e-3).log10().floor()).max(0.0) as usize;
    format!("about {value:.decimals$} {unit} ({low:.decimals$} to {high:.decimals$})")
}

fn size(bytes: u64) -> String {
    match bytes {
        ..2048 => format!("{} bytes", grouped(bytes)),
        _ => format!("{} KB", grouped((bytes + 512) / 1024)),
    }
}

fn limit_and_advice(prediction: &Prediction) -> (String, Option<String>) {
    let Prediction { busy_sms, sms, .. } = *prediction;
    let has_idle_sms = busy_sms < sms;
    let at_work = match has_idle_sms {
        true => format!("{busy_sms} of {sms} SMs have work"),
        false => format!("all {sms} SMs have work"),
    };
    let access = size(prediction.access_bytes);
    let (limit, advice) = match prediction.bottleneck {
        Bottleneck::Memory => return ("the card's memory is as busy as it can be".into(), None),
        Bottleneck::FewSms => {
            let limit = format!("{at_work}, and those can send data no faster");
            return (limit, Some(format!("Launch at least {sms} blocks.")));
        }
        Bottleneck::UnevenSms(blocks) => {
            let limit = format!(
                "its {} blocks do not divide evenly among {sms} SMs, and the SMs with more finish late",
                grouped(blocks)
            );
            let advice = format!("Launch a multiple of {sms} blocks, or many short ones.");
            return (limit, Some(advice));
        }
        Bottleneck::ShortRows(bytes) => {
            let limit = format!(
                "its rows of {} waste much of each access to memory",
                size(bytes)
            );
            let advice = "Make each row of a tile at least 256 bytes of consecutive addresses.";
            return (limit, Some(advice.into()));
        }
        Bottleneck::BlockStride(bytes) => (
            format!(
                "its blocks start {} apart, and so crowd into the same part of the card's memory",
                size(bytes)
            ),
            "Let neighbouring blocks take neighbouring tiles, in place of a long stretch each.",
        ),
        Bottleneck::Latency => (
            format!(
                "{at_work}, each with {} in flight",
                size(prediction.bytes_in_flight)
            ),
            "Keep more bytes in flight on each SM: larger tiles, more blocks on an SM, or more loads started before the first wait.",
        ),
        Bottleneck::Issue => (
            format!("{at_work}, and their warps cannot issue accesses of {access} any faster"),
            "Move more bytes with each instruction, or share the issuing between more warps, and take divisions and fences out of the loop.",
        ),
        Bottleneck::BlockStarts => (
            "its blocks are so short that the card cannot start them fast enough".into(),
            "Give each block several KB to move.",
        ),
    };
    let advice = match has_idle_sms {
        true => format!("Launch at least {sms} blocks. {advice}"),
        false => advice.into(),
    };
    (limit, Some(advice))
}
