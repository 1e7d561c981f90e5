//! From `[[part.check]]` tables to [`Check`]s.

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use warpgrade_reference::gpu::GpuModel;

use super::error::{self, Mistake};
use super::keys::{Keys, Registration, value_of};
use super::{Case, Check, Text};
use crate::model::points::Points;
use crate::strings;

type Table<'i> = Spanned<DeValue<'i>>;

/// The keys of every check.
const COMMON_KEYS: [&str; 6] = ["id", "kind", "points", "needs", "hint", "visibility"];

/// The gates that every part starts with, whether or not it lists them.
const BUILT_IN: [&str; 2] = ["compiles", "launch"];

/// The kinds that trace an output back to Hopper's own instructions.
const TRACING: [&str; 7] = [
    "swizzle-mode",
    "unswizzled",
    "uses-distributed-shared-memory",
    "uses-multicast",
    "uses-tma",
    "uses-wgmma",
    "wgmma-swizzle",
];

/// Those of them that ask how the bytes of the rubric's own buffers travel.
const ABOUT_BUFFERS: [&str; 3] = ["swizzle-mode", "unswizzled", "uses-tma"];

pub(super) fn resolve(
    part: &Text,
    tables: &[Table<'_>],
    cases: &[Case],
    gpu: &'static GpuModel,
) -> Result<Vec<Check>, Mistake> {
    tables.iter().try_for_each(refuse_unknown_keys)?;
    let ids = tables.iter().map(id).collect::<Result<Vec<_>, _>>()?;
    error::distinct("check", &ids)?;

    let mut checks = Vec::new();
    let no_keys = Spanned::new(part.span(), DeValue::Table(DeTable::new()));
    for id in BUILT_IN {
        let id = Text::new(part.span(), id.into());
        checks.push(read(&no_keys, &id, &[], cases, gpu)?.1);
    }
    for (table, id) in tables.iter().zip(&ids) {
        let (kind, check) = read(table, id, &checks, cases, gpu)?;
        // Listing a built-in gate gives it a hint; it stays what and where it is.
        match BUILT_IN
            .iter()
            .position(|&gate| gate == check.id || gate == kind)
        {
            Some(at)
                if check.id == kind && check.points == Points::ZERO && check.needs.is_empty() =>
            {
                checks[at] = check;
            }
            Some(at) => {
                let gate = BUILT_IN[at];
                return Err(Mistake::at(
                    id,
                    format!("`{gate}` is a gate of every part, and takes only a `hint`."),
                ));
            }
            None => checks.push(check),
        }
    }
    if checks
        .iter()
        .all(|check| check.kind.output_cases().is_none())
    {
        return Err(Mistake::at(
            part,
            "this part never checks its output. Add a check with id = \"correct\".",
        ));
    }
    Ok(checks)
}

/// Every kind of check, by name.
fn kinds() -> Vec<&'static Registration> {
    let mut kinds: Vec<_> = inventory::iter::<Registration>().collect();
    kinds.sort_by_key(|kind| kind.name);
    kinds
}

/// The first key of `table`, in the file's order, that is not one of `known` or of every check.
fn other_key(table: &Table<'_>, known: &[&str]) -> Option<Text> {
    let keys = table.get_ref().as_table()?.keys();
    keys.map(|key| Text::new(key.span(), key.get_ref().to_string()))
        .filter(|key| {
            !COMMON_KEYS
                .iter()
                .chain(known)
                .any(|known| known == key.get_ref())
        })
        .min_by_key(|key| key.span().start)
}

/// A misspelt key is reported as that, and not as the key that is then missing.
fn refuse_unknown_keys(table: &Table<'_>) -> Result<(), Mistake> {
    let mut known: Vec<_> = kinds().iter().flat_map(|kind| kind.keys).copied().collect();
    known.sort_unstable();
    known.dedup();
    other_key(table, &known).map_or(Ok(()), |key| {
        Err(Mistake::at(
            &key,
            error::no_such_key(key.get_ref(), COMMON_KEYS.into_iter().chain(known)),
        ))
    })
}

fn id(table: &Table<'_>) -> Result<Text, Mistake> {
    value_of(table, "id")?.ok_or_else(|| Mistake::at(table, error::missing_key("id")))
}

/// One check, and the name of its kind.
fn read(
    table: &Table<'_>,
    id: &Text,
    earlier: &[Check],
    cases: &[Case],
    gpu: &'static GpuModel,
) -> Result<(&'static str, Check), Mistake> {
    let keys = Keys {
        table,
        kind: value_of(table, "kind")?.unwrap_or_else(|| id.clone()),
        points: value_of(table, "points")?.map_or(Points::ZERO, Spanned::into_inner),
        cases,
        gpu,
    };
    let (name, kinds) = (keys.kind.get_ref(), kinds());
    let Some(registered) = kinds.iter().find(|kind| kind.name == name) else {
        let suggestion = strings::suggestion(name, kinds.iter().map(|kind| kind.name));
        return Err(Mistake::at(
            &keys.kind,
            format!(
                "there is no kind of check `{name}` (without a `kind` key, the id is the kind). {suggestion}"
            ),
        ));
    };
    // With `outputs`, a small case speaks for a large one.
    let is_beyond = |case: &Case| case.is_gpu_only && case.answer.is_none();
    if TRACING.contains(&registered.name) && cases.iter().any(is_beyond) {
        return Err(keys.needs("the simulator, and so a part with no `gpu_only` case"));
    }
    // Kernels see only the launcher's own copy of a host array, so every team would fail.
    if ABOUT_BUFFERS.contains(&registered.name) && cases[0].has_host_arrays() {
        return Err(keys.needs(
            "buffers on the device, since it cannot follow the launcher's own copy of one with `host = true`. Remove that key, or use `uses-instructions`",
        ));
    }
    if (TRACING.contains(&registered.name) || registered.name == "cluster") && !gpu.has_clusters() {
        return Err(keys.needs(&format!(
            "a Hopper card or a later one, and the rubric's is of the {} generation",
            gpu.architecture
        )));
    }
    let kind = (registered.read)(&keys)?;
    if let Some(key) = other_key(table, registered.keys) {
        return Err(Mistake::at(
            &key,
            format!(
                "a `{name}` check has no use for `{key}`. Remove it, or move it to its own check."
            ),
        ));
    }
    let earlier = earlier.iter().map(|check| check.id.as_str());
    let needed = |id| error::position("earlier check", id, earlier.clone());
    let needs = keys.names("needs")?;
    let check = Check {
        id: id.get_ref().clone(),
        kind,
        points: keys.points,
        needs: needs.iter().map(needed).collect::<Result<_, _>>()?,
        hint: keys.optional("hint")?.map(Spanned::into_inner),
        visibility: keys
            .optional("visibility")?
            .map(Spanned::into_inner)
            .unwrap_or_default(),
    };
    Ok((registered.name, check))
}
