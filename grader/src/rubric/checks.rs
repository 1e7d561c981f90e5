//! From `[[part.check]]` tables to [`Check`]s.

use warpgrade_reference::workload::{Fill, Kernel, Workload};
use warpgrade_simulator::HazardKind;

use super::error::{self, Mistake};
use super::schema::{self, Text};
use super::{Case, Check, Rule, Transfer, Visibility};
use crate::record::h100;
use crate::report::Points;
use crate::text;

const KINDS: [&str; 11] = [
    "compiles",
    "launch",
    "single-block",
    "shared-memory",
    "warps",
    "swizzle-mode",
    "uses-tma",
    "correct",
    "unswizzled",
    "no-hazards",
    "bandwidth",
];

pub(super) fn resolve(
    part: &Text,
    written: Vec<schema::Check>,
    workload: &Workload,
    cases: &[Case],
) -> Result<Vec<Check>, Mistake> {
    error::distinct("check", written.iter().map(|check| &check.id))?;
    let built_in = |id: &str, rule| Check {
        id: id.into(),
        rule,
        points: Points::ZERO,
        needs: Vec::new(),
        hint: None,
        visibility: Visibility::Visible,
    };
    let mut checks = vec![
        built_in("compiles", Rule::Compiles),
        built_in("launch", Rule::Launch),
    ];
    for mut check in written {
        let rule = rule(&mut check, workload, cases)?;
        let earlier = checks.iter().map(|check| check.id.as_str());
        let needs = check
            .needs
            .iter()
            .map(|id| error::position("earlier check", id, earlier.clone()))
            .collect::<Result<_, _>>()?;
        let points = check
            .points
            .as_ref()
            .map_or(Points::ZERO, |points| *points.get_ref());
        let resolved = Check {
            id: check.id.get_ref().clone(),
            rule,
            points,
            needs,
            hint: check.hint,
            visibility: check.visibility,
        };
        // Listing one of the first two checks gives it a hint; it stays what and where it is.
        match checks[..2]
            .iter_mut()
            .find(|first| first.id == resolved.id || first.rule == resolved.rule)
        {
            Some(first)
                if (&first.id, &first.rule, points)
                    == (&resolved.id, &resolved.rule, Points::ZERO)
                    && resolved.needs.is_empty() =>
            {
                *first = resolved;
            }
            Some(first) => {
                return Err(Mistake::at(
                    &check.id,
                    format!(
                        "`{}` is a gate of every part, and takes only a `hint`.",
                        first.id
                    ),
                ));
            }
            None => checks.push(resolved),
        }
    }
    if !checks
        .iter()
        .any(|check| matches!(check.rule, Rule::Correct { .. } | Rule::Unswizzled { .. }))
    {
        return Err(Mistake::at(
            part,
            "this part never checks its output. Add a check with id = \"correct\".",
        ));
    }
    Ok(checks)
}

/// Takes the keys that the check's kind uses, and refuses any that are left.
fn rule(check: &mut schema::Check, workload: &Workload, cases: &[Case]) -> Result<Rule, Mistake> {
    let named = check.kind.take().unwrap_or_else(|| check.id.clone());
    let kind = named.get_ref().as_str();
    let missing =
        |key: &str| Mistake::at(&named, format!("a `{kind}` check needs the key `{key}`."));
    let buffer = |name: &Text| {
        error::position(
            "buffer",
            name,
            workload.buffers().iter().map(|buffer| buffer.name.as_str()),
        )
    };
    let case = |name: Option<Text>| {
        let ids = cases
            .iter()
            .map(|case| case.id.as_str())
            .filter(|id| !id.is_empty());
        name.map(|name| error::position("case", &name, ids))
            .transpose()
    };
    let one_case = |name| {
        case(name)?
            .or((cases.len() == 1).then_some(0))
            .ok_or_else(|| missing("case"))
    };
    let shared_bytes = |value: Option<_>| {
        error::optional_within(value.as_ref(), 1..=h100::SHARED_PER_BLOCK_OPT_IN)
    };
    let rule = match kind {
        "compiles" => Rule::Compiles,
        "launch" => Rule::Launch,
        "single-block" => Rule::SingleBlock {
            note_threads_above: check
                .note_threads_above
                .take()
                .map(|threads| threads.into_inner()),
        },
        "shared-memory" => Rule::SharedMemory {
            min_bytes: shared_bytes(check.min_bytes.take())?.ok_or_else(|| missing("min_bytes"))?,
            note_below_bytes: shared_bytes(check.note_below_bytes.take())?,
        },
        "warps" => Rule::Warps {
            min_warps: error::within(
                &check.min_warps.take().ok_or_else(|| missing("min_warps"))?,
                1..=32,
            )?,
        },
        "swizzle-mode" => Rule::SwizzleMode {
            buffer: buffer(&check.buffer.take().ok_or_else(|| missing("buffer"))?)?,
            swizzle: check
                .swizzle
                .take()
                .ok_or_else(|| missing("swizzle"))?
                .into_inner(),
        },
        "uses-tma" => Rule::UsesTma {
            transfers: Some(transfers(check, workload)?)
                .filter(|list| !list.is_empty())
                .ok_or_else(|| missing("loads"))?,
        },
        "correct" => Rule::Correct {
            case: case(check.case.take())?,
        },
        "unswizzled"
            if (workload.kernel(), workload.buffers()[workload.input()].fill)
                != (Kernel::Copy, Fill::Distinct) =>
        {
            return Err(Mistake::at(
                &named,
                "an `unswizzled` check needs the \"copy\" kernel and an input with fill = \"distinct\".",
            ));
        }
        "unswizzled" => Rule::Unswizzled {
            case: one_case(check.case.take())?,
        },
        "no-hazards" => {
            let all = HazardKind::ALL.map(HazardKind::name);
            let known = |name: &Text| {
                error::position("hazard", name, all).map(|index| all[index].to_owned())
            };
            let listed = check
                .hazards
                .take()
                .map(|names| names.get_ref().iter().map(known).collect());
            Rule::NoHazards {
                kinds: listed.unwrap_or_else(|| Ok(all.map(String::from).into()))?,
            }
        }
        "bandwidth" => Rule::Bandwidth {
            case: one_case(check.case.take())?,
            min_tb_per_s: error::within(
                &check
                    .min_tb_per_s
                    .take()
                    .ok_or_else(|| missing("min_tb_per_s"))?,
                0.0..=100.0,
            )?,
            tolerance: error::optional_within(check.tolerance.take().as_ref(), 0.0..=0.5)?
                .unwrap_or(0.0),
        },
        _ => {
            let problem = format!(
                "there is no kind of check `{kind}` (without a `kind` key, the id is the kind)."
            );
            return Err(Mistake::at(
                &named,
                format!("{problem} {}", text::suggestion(kind, KINDS)),
            ));
        }
    };
    match check.leftover() {
        Some((key, span)) => Err(Mistake {
            span,
            message: format!(
                "a `{kind}` check has no use for `{key}`. Remove it, or move it to its own check."
            ),
        }),
        None => Ok(rule),
    }
}

fn transfers(
    check: &mut schema::Check,
    workload: &Workload,
) -> Result<Vec<(Transfer, usize)>, Mistake> {
    let lists = [
        (
            Transfer::Load,
            check.loads.take(),
            "input",
            workload.input(),
        ),
        (
            Transfer::Store,
            check.stores.take(),
            "output",
            workload.output(),
        ),
        (
            Transfer::Reduce,
            check.reduces.take(),
            "output",
            workload.output(),
        ),
    ];
    let mut transfers = Vec::new();
    for (transfer, names, role, index) in lists {
        for name in names.iter().flat_map(|names| names.get_ref()) {
            error::position(role, name, [workload.buffers()[index].name.as_str()])?;
            transfers.push((transfer, index));
        }
    }
    Ok(transfers)
}
