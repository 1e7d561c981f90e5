//! A guessed part as TOML.

use warpgrade_reference::item::Scalar;
use warpgrade_reference::text::joined;

use super::harness::Site;
use super::part::{Buffer, Output, Part, Role};
use super::syntax::sounds_like;
use super::types::Type;

/// The words in a launcher's name that suggest each built-in kernel, likeliest first.
const KERNEL_WORDS: [(&str, &str); 9] = [
    ("transpose", "transpose"),
    ("matmul-f32", "matmul gemm sgemm"),
    ("matmul", "matmul gemm wgmma"),
    ("exclusive-scan", "exclusive"),
    ("inclusive-scan", "scan prefix"),
    ("reduce-add", "reduce accumulate"),
    ("sum", "sum reduce reduction"),
    ("histogram", "histogram histo"),
    ("copy", "copy memcpy"),
];

pub(super) fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// What says which outputs are right.
pub(super) enum Reference<'n> {
    Kernel(&'n str),
    /// The function of this name in the reference's file.
    Function(&'n str),
}

/// The built-in kernels that the launcher's name suggests.
pub(super) fn likely_kernels(part: &Part<'_, '_>) -> impl Iterator<Item = &'static str> {
    // No built-in kernel takes a factor, such as a product's alpha and beta.
    let has_factor = (part.values.iter()).any(|it| it.of.scalar().is_some_and(Scalar::is_float));
    let likely = KERNEL_WORDS
        .into_iter()
        .filter(move |(_, words)| !has_factor && sounds_like(part.launcher.name, words));
    likely.map(|(kernel, _)| kernel)
}

/// Its keys, and the first of its types of float, if it has one.
fn type_keys(part: &Part<'_, '_>, of: &Type, is_passed: bool) -> (String, Option<Scalar>) {
    let (written, cpp, scalars) = match of {
        Type::Number(scalar, cpp) => (quoted(scalar.name()), cpp.as_ref(), vec![*scalar]),
        Type::Struct(cpp, fields) => {
            let scalar = |base| part.type_of(base).scalar().unwrap_or(Scalar::F32);
            let scalars: Vec<_> = fields.iter().map(|it| scalar(&it.base)).collect();
            let named = fields.iter().zip(&scalars);
            let named =
                named.map(|(it, scalar)| format!("{} = {}", it.name, quoted(scalar.name())));
            (format!("{{ {} }}", joined(named, ", ")), Some(cpp), scalars)
        }
        Type::Other(cpp) => (
            quoted("u8"),
            Some(cpp).filter(|it| *it != "void"),
            Vec::new(),
        ),
    };
    let cpp = cpp
        .filter(|_| is_passed)
        .map(|cpp| format!(", cpp = {}", quoted(cpp)));
    let float = scalars.into_iter().find(|scalar| scalar.is_float());
    (
        format!("type = {written}{}", cpp.unwrap_or_default()),
        float,
    )
}

fn extent(extent: &str) -> String {
    match extent.parse::<u64>() {
        Ok(_) => extent.into(),
        Err(_) => format!("\"{{{extent}}}\""),
    }
}

fn buffer(part: &Part<'_, '_>, buffer: &Buffer<'_>, reference: &Reference<'_>) -> String {
    let (name, (of, _)) = (quoted(&buffer.name), type_keys(part, &buffer.of, true));
    let (fill, mut rest) = match &buffer.role {
        Role::Input => ("random", String::new()),
        Role::Output(fill) => (*fill, String::new()),
        Role::Scratch => ("poison", ", scratch = true".into()),
        Role::Workspace(bytes) => {
            let is_void = matches!(&buffer.of, Type::Other(it) if it == "void");
            let of = if is_void { String::new() } else { of + ", " };
            return format!(
                "{{ name = {name}, {of}bytes = {}, fill = \"poison\" }}",
                quoted(bytes)
            );
        }
    };
    if fill == "random" && matches!(buffer.of.scalar(), Some(Scalar::I32 | Scalar::U32)) {
        let bins = part
            .buffers
            .iter()
            .filter(|it| it.role != Role::Input)
            .find_map(|it| it.shape.first());
        rest += &match (reference, bins) {
            (Reference::Kernel("histogram"), Some(bins)) => format!(", below = {}", extent(bins)),
            (Reference::Kernel("transpose" | "copy" | "reduce-add"), _) => String::new(),
            // Teams may rely on the harness's small numbers, as by adding some up in an int.
            _ => format!(
                ", below = {}",
                (part.site.as_ref())
                    .and_then(Site::random_bound)
                    .unwrap_or(100)
            ),
        };
    }
    if buffer.is_on_host {
        rest += ", host = true";
    }
    let shape = joined(buffer.shape.iter().map(|it| extent(it)), ", ");
    format!("{{ name = {name}, {of}, shape = [{shape}], fill = \"{fill}\"{rest} }}")
}

fn output(part: &Part<'_, '_>, output: &Output, has_leeway: bool) -> String {
    let (of, float) = type_keys(part, &output.of, false);
    let like = part.buffers.iter().find(|it| it.name == output.name);
    let mut keys = vec![format!("name = {}", quoted(&output.name))];
    keys.extend(like.is_none().then_some(of));
    keys.extend((output.keys.iter()).map(|(key, code)| format!("{key} = {}", quoted(code))));
    let error = float.filter(|_| has_leeway).map(|scalar| match scalar {
        Scalar::F64 => "1e-10",
        Scalar::F32 => "1e-4",
        _ => "1e-2",
    });
    // A lone sum may come out near zero, where no relative error is small.
    let is_lone = output.has("value") || like.is_some_and(|it| it.shape == ["1"]);
    keys.extend(error.map(|error| match is_lone {
        true => format!("tolerance = {{ absolute = 1e-2, relative = {error} }}"),
        false => format!("relative_rmse = {error}"),
    }));
    format!("{{ {} }}", keys.join(", "))
}

/// A list on one line, or with a line for each item if there are several.
fn list(key: &str, items: Vec<String>) -> String {
    match &items[..] {
        [] => format!("{key} = []\n"),
        [only] => format!("{key} = [{only}]\n"),
        _ => format!("{key} = [\n  {},\n]\n", items.join(",\n  ")),
    }
}

fn values<'v>(all: impl Iterator<Item = (&'v String, String)>) -> String {
    let pairs = all.map(|(name, value)| format!("{name} = {value}"));
    format!("values = {{ {} }}", joined(pairs, ", "))
}

/// The keys of its `[[part]]`.
pub(super) fn keys(
    part: &Part<'_, '_>,
    (id, file): (&str, &str),
    reference: &Reference<'_>,
) -> String {
    let mut text = format!("id = {}\nfile = {}\n", quoted(id), quoted(file));
    if !part.setup.is_empty() {
        text += &format!("setup = {}\n", quoted(part.setup.trim_end()));
    }
    text += &format!("call = {}\n", quoted(&part.call));
    if !part.values.is_empty() {
        let given = part
            .values
            .iter()
            .map(|it| (&it.name, it.given.clone().unwrap_or_default()));
        text += &(values(given) + "\n");
    }
    let smaller = super::sizes::smaller(part);
    if !smaller.is_empty() {
        let values = values(smaller.iter().map(|(name, it)| (name, it.to_string())));
        let only = if super::sizes::needs_a_gpu(part) {
            ", gpu_only = true"
        } else {
            ""
        };
        text += &format!("cases = [{{ id = \"small\", {values} }}, {{ id = \"full\"{only} }}]\n");
    }
    text += &list(
        "buffers",
        part.buffers
            .iter()
            .map(|it| buffer(part, it, reference))
            .collect(),
    );
    let is_own = matches!(reference, Reference::Function(_));
    if is_own || part.outputs.len() != 1 || !part.outputs[0].keys.is_empty() {
        text += &list(
            "outputs",
            part.outputs
                .iter()
                .map(|it| output(part, it, is_own))
                .collect(),
        );
    }
    let file = quoted(super::REFERENCE_FILE);
    text += &match reference {
        Reference::Function("reference") => format!("reference = {{ file = {file} }}\n"),
        Reference::Function(name) => {
            format!("reference = {{ file = {file}, function = \"{name}\" }}\n")
        }
        Reference::Kernel(kernel) => {
            let named = |role: Role| part.buffers.iter().filter(move |it| it.role == role);
            let in_place =
                named(Role::Output("random")).filter(|_| named(Role::Input).count() == 0);
            let inputs = joined(
                named(Role::Input)
                    .chain(in_place)
                    .map(|it| quoted(&it.name)),
                ", ",
            );
            let output = quoted(part.outputs.first().map_or("", |it| &it.name));
            format!(
                "reference = {{ kernel = \"{kernel}\", inputs = [{inputs}], output = {output} }}\n"
            )
        }
    };
    let check =
        |case| format!("{{ id = \"{case}\", kind = \"correct\", case = \"{case}\", points = 5 }}");
    let checks = match smaller.is_empty() {
        true => vec!["{ id = \"correct\", points = 10 }".into()],
        false => ["small", "full"].map(check).into(),
    };
    text + "deadline_seconds = 5\n" + &list("check", checks)
}
