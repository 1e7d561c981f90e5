//! Likely shapes for a part's buffers, and likely numbers for its values.

use warpgrade_reference::item::Scalar;
use warpgrade_reference::text::joined;

use super::part::{Part, Role, Value};
use super::syntax::{sounds_like, split};

/// The simulator decides a case with buffers of up to this many elements in seconds.
const SMALL_ELEMENTS: u64 = 1 << 16;

/// A round extent for a small case, by the most extents that the part's buffers have.
fn small_extent(part: &Part<'_, '_>) -> u64 {
    let is_value = |extent: &&String| part.values.iter().any(|it| it.name == **extent);
    let ranks = (part.buffers.iter()).map(|it| it.shape.iter().filter(is_value).count());
    match ranks.max().unwrap_or(0) {
        0 | 1 => 4096,
        2 => 128,
        _ => 16,
    }
}

fn is_extent(part: &Part<'_, '_>, value: &Value) -> bool {
    part.buffers.iter().any(|it| it.shape.contains(&value.name))
}

/// Gives each buffer a shape, and each value a number.
pub(super) fn guess(part: &mut Part<'_, '_>) {
    let (mut turn, mut unsure) = (0, Vec::new());
    for at in 0..part.buffers.len() {
        if matches!(part.buffers[at].role, Role::Workspace(_)) {
            continue;
        }
        let before = turn;
        let shown = allocated(part, at, &mut turn);
        let is_number = |extent: &String| extent != "1" && extent.parse::<u64>().is_ok();
        if turn > before
            || shown
                .as_ref()
                .is_none_or(|shape| shape.iter().any(is_number))
        {
            unsure.push(format!("`{}`", part.buffers[at].name));
        }
        // A bare number would not follow a size that the harness leaves open.
        let has_open_size = part.whole_values().any(|it| it.given.is_none());
        let shown = shown.filter(|shape| !(has_open_size && shape.iter().all(is_number)));
        let mut shape = shown.unwrap_or_else(|| usual(part, at));
        let is_output = matches!(part.buffers[at].role, Role::Output(_));
        if is_output && sounds_like(part.launcher.name, "transpose") {
            shape.reverse();
        }
        part.buffers[at].shape = shape;
    }
    if !unsure.is_empty() {
        let names = joined(unsure, ", ");
        part.left.push(format!(
            "Check the `shape` of {names}, which the harness does not settle."
        ));
    }
    let mut made_up = Vec::new();
    for at in (0..part.values.len()).rev() {
        let value = &part.values[at];
        let number = match value.of.scalar() {
            _ if value.given.is_some() => continue,
            Some(scalar) if scalar.is_float() => "0.5".into(),
            _ if is_extent(part, value) => small_extent(part).to_string(),
            _ => "4".into(),
        };
        made_up.insert(0, format!("`{}`", value.name));
        part.values[at].given = Some(number);
    }
    if !made_up.is_empty() {
        let names = joined(made_up, ", ");
        part.left.push(format!(
            "Choose {names}, for which the draft has made-up numbers."
        ));
    }
}

/// The shape that the harness allocates. Values that it passes alike take turns, counted in `turn`.
fn allocated(part: &Part<'_, '_>, at: usize, turn: &mut usize) -> Option<Vec<String>> {
    let known: Vec<_> = part.whole_values().map(|it| it.passed.clone()).collect();
    let item_bytes = part.buffers[at].of.scalar().map_or(0, Scalar::bytes);
    let factors = (part.site.as_ref()?).allocation(part.buffers[at].passed?, &known, item_bytes)?;
    let mut shape = Vec::new();
    for factor in factors {
        let is_it = |it: &&Value| it.passed == factor || it.given.as_ref() == Some(&factor);
        let alike: Vec<_> = part.whole_values().filter(is_it).collect();
        let value = alike.get(*turn % alike.len().max(1));
        *turn += usize::from(alike.len() > 1);
        shape.push(match value {
            Some(value) => value.name.clone(),
            None => factor.parse::<u64>().ok().filter(|&it| it > 0)?.to_string(),
        });
    }
    // `width * height` says nothing of which is the outer extent.
    if let [first, second, ..] = &mut shape[..]
        && sounds_like(first, COLUMN_WORDS)
        && sounds_like(second, ROW_WORDS)
    {
        std::mem::swap(first, second);
    }
    shape.extend(shape.is_empty().then(|| "1".into()));
    Some(shape)
}

const ROW_WORDS: &str = "height rows h ny";
const COLUMN_WORDS: &str = "width cols columns w nx";

/// The shape that the launcher's parameters suggest for the buffer at `at`.
fn usual(part: &Part<'_, '_>, at: usize) -> Vec<String> {
    let names: Vec<_> = part.whole_values().map(|it| it.name.clone()).collect();
    let like = |words| names.iter().find(|name| sounds_like(name, words)).cloned();
    let is_matrix =
        |it: &&super::part::Buffer<'_>| matches!(it.role, Role::Input | Role::Output(_));
    let matrices = part.buffers.iter().filter(is_matrix).count();
    if let (Some(m), Some(n), Some(k), 3) = (like("m i"), like("n j"), like("k"), matrices) {
        return match at {
            0 => vec![m, k],
            1 => vec![k, n],
            _ => vec![m, n],
        };
    }
    let is_output = matches!(part.buffers[at].role, Role::Output(_));
    let is_named = |words| is_output && sounds_like(part.launcher.name, words);
    match (like(ROW_WORDS), like(COLUMN_WORDS)) {
        (Some(rows), Some(columns)) => vec![rows, columns],
        _ if is_named("sum reduce reduction dot") => vec!["1".into()],
        _ => {
            let count = like("n count size length len num runs elements");
            vec![count.unwrap_or("4096".into())]
        }
    }
}

fn given(value: &Value) -> Option<u64> {
    value.given.as_ref()?.parse().ok()
}

/// The number of elements in its largest buffer.
fn largest(part: &Part<'_, '_>) -> u64 {
    let number = |extent: &String| match part.values.iter().find(|it| it.name == *extent) {
        Some(value) => given(value),
        None => extent.parse().ok(),
    };
    let sizes = part.buffers.iter().map(|it| {
        it.shape
            .iter()
            .filter_map(number)
            .fold(1, u64::saturating_mul)
    });
    sizes.max().unwrap_or(0)
}

/// Whether the simulator would keep a student waiting over the harness's sizes.
pub(super) fn needs_a_gpu(part: &Part<'_, '_>) -> bool {
    largest(part) >= 4 * SMALL_ELEMENTS
}

/// The values that differ in a case that the simulator can run, if the harness's is too large.
pub(super) fn smaller(part: &Part<'_, '_>) -> Vec<(String, u64)> {
    if largest(part) <= SMALL_ELEMENTS {
        return Vec::new();
    }
    let most = small_extent(part);
    let is_large = |it: &&Value| !it.is_built_in && is_extent(part, it) && given(it) > Some(most);
    let large = part.values.iter().filter(is_large);
    large.map(|it| (it.name.clone(), most)).collect()
}

/// For a kernel with no launcher: a grid with a thread for each element of its largest buffer.
pub(super) fn launch(part: &mut Part<'_, '_>) -> String {
    part.left.push("Teams write only a kernel, so `call` launches it. Give it the grid, the block and the shared memory that your handout states.".into());
    let site = part.site.as_ref();
    let block = site.and_then(|site| site.number(split(site.call.launch?, ",", false).get(1)?));
    let shapes = part.buffers.iter().map(|it| &it.shape);
    let shape = shapes
        .rev()
        .max_by_key(|shape| shape.len() + usize::from(*shape != &["1"]));
    let blocks = |extent: &String, side: u64| match extent.parse::<u64>() {
        Ok(extent) => extent.div_ceil(side).to_string(),
        Err(_) => format!("({{{extent}}} + {}) / {side}", side - 1),
    };
    match shape.map_or(&[][..], |shape| shape) {
        [rows, columns, ..] if block.is_none() => {
            let (x, y) = (blocks(columns, 16), blocks(rows, 16));
            format!("<<<dim3({x}, {y}), dim3(16, 16)>>>")
        }
        [first, ..] => {
            let side = block.map_or(256, |it| it as u64).max(1);
            format!("<<<{}, {side}>>>", blocks(first, side))
        }
        [] => "<<<1, 32>>>".into(),
    }
}
