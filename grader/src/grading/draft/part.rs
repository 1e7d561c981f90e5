//! From a launcher's parameters and result to a part's call, values, buffers and outputs.

use warpgrade_reference::item::Scalar;

use super::flow::{self, Uses};
use super::harness::Site;
use super::source::{Function, Source};
use super::syntax::{Code, Declared, sounds_like, text};
use super::types::Type;
use crate::model::tokens::Kind;

const OUTPUT_WORDS: &str = "out output outputs dest dst result results res";
const INPUT_WORDS: &str = "in input inputs src source";
const SCRATCH_WORDS: &str = "workspace scratch temp tmp extra aux work partial partials";

pub(super) struct Value {
    pub name: String,
    pub of: Type,
    /// As TOML; `None` if the harness does not tell.
    pub given: Option<String>,
    /// The harness's own expression for it.
    pub passed: String,
    /// Whether it is a template's argument, so that the solution may hold for no other.
    pub is_built_in: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Input,
    /// With its fill. One that is `random` is worked on in place.
    Output(&'static str),
    Scratch,
    /// With the expression for its size.
    Workspace(String),
}

pub(super) struct Buffer<'a> {
    pub name: String,
    pub of: Type,
    pub role: Role,
    pub is_on_host: bool,
    /// Each extent is a value's name or a number. Empty until the sizes are guessed.
    pub shape: Vec<String>,
    pub passed: Option<Code<'a>>,
}

pub(super) struct Output {
    pub name: String,
    pub of: Type,
    /// Its keys `at`, `count` and `value`.
    pub keys: Vec<(&'static str, String)>,
}

impl Output {
    pub fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|(own, _)| *own == key)
    }
}

/// A part as far as it is guessed.
pub(super) struct Part<'s, 'a> {
    pub source: &'s Source<'a>,
    pub launcher: &'s Function<'a>,
    pub site: Option<Site<'s, 'a>>,
    pub call: String,
    pub setup: String,
    pub values: Vec<Value>,
    pub buffers: Vec<Buffer<'a>>,
    pub outputs: Vec<Output>,
    /// What the author must see to.
    pub left: Vec<String>,
    templates: Vec<(String, String)>,
}

impl<'s, 'a> Part<'s, 'a> {
    pub fn guess(source: &'s Source<'a>, launcher: &'s Function<'a>) -> Self {
        let mut part = Self {
            source,
            launcher,
            site: Site::of(source, launcher),
            call: String::new(),
            setup: String::new(),
            values: Vec::new(),
            buffers: Vec::new(),
            outputs: Vec::new(),
            left: Vec::new(),
            templates: Vec::new(),
        };
        let call = part.site.as_ref().map(|site| site.call);
        let template = launcher.template.iter().enumerate().map(|(at, declared)| {
            part.template_argument(declared, call.and_then(|it| it.template.get(at).copied()))
        });
        let template = match template.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => none,
            list => format!("<{list}>"),
        };
        let arguments = launcher
            .parameters
            .iter()
            .enumerate()
            .map(|(at, declared)| {
                part.argument(declared, call.and_then(|it| it.arguments.get(at).copied()))
            });
        let arguments = arguments.collect::<Vec<_>>().join(", ");
        part.size_workspaces(&template);
        part.list_outputs();
        super::sizes::guess(&mut part);
        let launch = match launcher.is_kernel {
            true => super::sizes::launch(&mut part),
            false => String::new(),
        };
        part.call = format!("{}{template}{launch}({arguments})", launcher.path);
        part
    }

    pub fn type_of(&self, written: &str) -> Type {
        Type::of(written, self.source, &self.templates)
    }

    /// A name that a rubric accepts, and that nothing else in the part has.
    fn new_name(&self, wanted: &str) -> String {
        let mut name: String = wanted.trim_start_matches('_').into();
        name.retain(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        if !name.starts_with(|letter: char| letter.is_ascii_alphabetic()) {
            name.insert_str(0, "argument");
        }
        while self.values.iter().any(|it| it.name == name)
            || self.buffers.iter().any(|it| it.name == name)
        {
            name.push('2');
        }
        name
    }

    fn template_argument(&mut self, declared: &Declared, passed: Option<Code<'a>>) -> String {
        if !declared.base.is_empty() {
            return self.value(declared, passed, true);
        }
        let given = (self.site.as_ref().zip(passed)).map(|(site, it)| site.type_named(it));
        let given = given.unwrap_or_else(|| {
            let name = &declared.name;
            self.left.push(format!(
                "`call` has float for the type {name}. Put in the real one."
            ));
            "float".into()
        });
        self.templates.push((declared.name.clone(), given.clone()));
        given
    }

    fn value(
        &mut self,
        declared: &Declared,
        passed: Option<Code<'a>>,
        is_built_in: bool,
    ) -> String {
        let (name, of) = (self.new_name(&declared.name), self.type_of(&declared.base));
        let number = (self.site.as_ref().zip(passed)).and_then(|(site, it)| site.number(it));
        let passed = passed.map(text).unwrap_or_default();
        let given = match (number, of.scalar()) {
            (None, _) if declared.base == "bool" => Some((passed == "true").to_string()),
            (Some(number), Some(scalar)) if scalar.is_float() => Some(format!("{number:?}")),
            (Some(number), _) => Some((number as i64).to_string()),
            (None, _) => None,
        };
        self.values.push(Value {
            name: name.clone(),
            of,
            given,
            passed,
            is_built_in,
        });
        format!("{{{name}}}")
    }

    /// What the call passes for this parameter.
    fn argument(&mut self, declared: &Declared, passed: Option<Code<'a>>) -> String {
        let (of, name) = (self.type_of(&declared.base), self.new_name(&declared.name));
        let is_local = passed.is_some_and(|it| text(it).starts_with('&'));
        let is_object = match &of {
            Type::Other(other) => other != "void" && (!declared.is_pointer || is_local),
            _ => declared.is_reference && !declared.is_const,
        };
        match &of {
            Type::Other(other) if other == "cudaStream_t" => "0".into(),
            Type::Number(scalar, _)
                if !declared.is_const && (declared.is_reference || is_local) =>
            {
                self.setup += &format!("{} {name} = 0; ", super::types::spelling(*scalar));
                let keys = vec![("value", name.clone())];
                let passed = format!("{}{name}", if declared.is_pointer { "&" } else { "" });
                self.outputs.push(Output { name, of, keys });
                passed
            }
            Type::Other(other) | Type::Struct(other, _) if is_object => {
                self.setup += &format!("{other} {name}{{}}; ");
                self.left
                    .push(format!("`setup` must make `{name}` as your harness does."));
                format!("{}{name}", if declared.is_pointer { "&" } else { "" })
            }
            _ if declared.is_pointer => {
                if matches!(&of, Type::Other(other) if other != "void") {
                    self.left
                        .push(format!("Give `{name}` its `type`, which is not u8."));
                }
                let uses = flow::uses(self.source, self.launcher, &declared.name);
                self.buffers.push(Buffer {
                    name: name.clone(),
                    role: self.role(declared, &of, uses),
                    of,
                    is_on_host: uses.is_on_host,
                    shape: Vec::new(),
                    passed,
                });
                format!("{{{name}}}")
            }
            Type::Struct(spelling, fields) => {
                // A struct that held itself would never end, so only its plain fields are followed.
                let field = |it: &Declared| match self.type_of(&it.base) {
                    Type::Struct(..) if !it.is_pointer => "{}".into(),
                    _ => self.argument(it, None),
                };
                let fields: Vec<_> = fields.iter().map(field).collect();
                format!("{spelling}{{ {} }}", fields.join(", "))
            }
            _ => self.value(declared, passed, false),
        }
    }

    fn role(&self, declared: &Declared, of: &Type, uses: Uses) -> Role {
        let is = |words| sounds_like(&declared.name, words);
        let has_input = self
            .launcher
            .parameters
            .iter()
            .any(|it| it.is_pointer && it.is_const);
        let is_changed = uses.is_written || uses.is_updated || uses.is_counted_in;
        // By custom, `beta` scales what the output held before.
        let has_beta =
            (self.launcher.parameters.iter()).any(|it| it.name == "beta" && !it.is_pointer);
        match () {
            () if declared.is_const => Role::Input,
            () if is(SCRATCH_WORDS) || matches!(of, Type::Other(it) if it == "void") => {
                Role::Scratch
            }
            () if uses.is_counted_in && !uses.is_written => Role::Output("zero"),
            () if uses.is_updated && !uses.is_written => Role::Output("random"),
            () if has_beta && is_changed && uses.is_read => Role::Output("random"),
            () if is(OUTPUT_WORDS) => Role::Output("poison"),
            () if is_changed && uses.is_read && !uses.is_counted_in && !has_input => {
                Role::Output("random")
            }
            () if is_changed => Role::Output("poison"),
            () if uses.is_read || is(INPUT_WORDS) || !has_input => Role::Input,
            () => Role::Output("poison"),
        }
    }

    /// Scratch memory is a workspace if a function beside the launcher gives its size.
    fn size_workspaces(&mut self, template: &str) {
        let scope = self.launcher.path.trim_end_matches(self.launcher.name);
        let sizing = self.source.functions.iter().find_map(|function| {
            let is_beside = function.path.strip_prefix(scope) == Some(function.name);
            let is_named = [SCRATCH_WORDS, "size bytes"].map(|it| sounds_like(function.name, it));
            let argument = |(at, it): (usize, &Declared)| {
                let namesake = self.values.iter().find(|value| value.name == it.name);
                let mut own = self.values.iter().filter(|value| !value.is_built_in);
                Some(format!("{{{}}}", namesake.or(own.nth(at))?.name))
            };
            let arguments = function.parameters.iter().enumerate().map(argument);
            let arguments = arguments.collect::<Option<Vec<_>>>()?.join(", ");
            let template = if function.template.is_empty() {
                ""
            } else {
                template
            };
            (is_beside && is_named == [true; 2])
                .then(|| format!("{}{template}({arguments})", function.path))
        });
        let scratch = self.buffers.iter_mut().find(|it| it.role == Role::Scratch);
        if let Some((buffer, size)) = scratch.zip(sizing) {
            buffer.role = Role::Workspace(size);
        }
    }

    fn list_outputs(&mut self) {
        let returns = &self.launcher.returns;
        let (of, pair) = (self.type_of(&returns.base), returns.base.contains("pair<"));
        let is_output = |it: &Buffer<'_>| matches!(it.role, Role::Output(_));
        // A launcher that returns only constants returns a status.
        let mut returned = self
            .launcher
            .body
            .windows(2)
            .filter(|it| it[0].text == "return");
        let is_constant = |it: Code<'_>| {
            it[1].kind == Kind::Number || matches!(it[1].text, "-" | "true" | "false")
        };
        let of = if returned.all(is_constant) {
            Type::Other(String::new())
        } else {
            of
        };
        let returns_number = of.scalar().is_some() && !returns.is_pointer;
        let returns_arrays = pair || returns.is_pointer || matches!(of, Type::Struct(..));
        if !returns_number && self.outputs.is_empty() && !self.buffers.iter().any(is_output) {
            // Where nothing shows which array is written, custom has it last.
            let inputs = self.buffers.iter_mut().filter(|it| it.role == Role::Input);
            let inputs: Vec<_> = inputs.collect();
            let (in_place, count) = (inputs.len() == 1 || pair, if pair { 2 } else { 1 });
            let is_returned = matches!(of, Type::Struct(..));
            for buffer in inputs
                .into_iter()
                .rev()
                .take(count)
                .filter(|_| !is_returned)
            {
                buffer.role = Role::Output(if in_place { "random" } else { "poison" });
            }
        }
        let written = self.buffers.iter().filter(|it| is_output(it));
        let mut outputs: Vec<_> = (written.map(|it| Output {
            name: it.name.clone(),
            of: it.of.clone(),
            keys: Vec::new(),
        }))
        .collect();
        let (mut answer, has_none) = (None, outputs.is_empty());
        match &of {
            _ if returns_arrays
                && !has_none
                && !matches!(&of, Type::Struct(..) if !returns.is_pointer) =>
            {
                let places = if pair {
                    &[".first", ".second"][..]
                } else {
                    &[""]
                };
                for (output, place) in outputs.iter_mut().zip(places) {
                    output.keys.push(("at", format!("result{place}")));
                }
            }
            Type::Number(scalar, _) if returns_number && !has_none && !scalar.is_float() => {
                (outputs.iter_mut()).for_each(|it| it.keys.push(("count", "result".into())));
                self.left.push("The draft takes the launcher's result for the outputs' length. If it is not, delete `count`.".into());
            }
            Type::Struct(_, fields) if fields.iter().any(|it| it.is_pointer) => {
                let is_count =
                    |it: &&Declared| !it.is_pointer && self.type_of(&it.base).scalar().is_some();
                let count = fields
                    .iter()
                    .find(is_count)
                    .map(|it| ("count", format!("result.{}", it.name)));
                outputs.extend(fields.iter().filter(|it| it.is_pointer).map(|it| {
                    Output {
                        name: self.new_name(&it.name),
                        of: self.type_of(&it.base),
                        keys: [("at", format!("result.{}", it.name))]
                            .into_iter()
                            .chain(count.clone())
                            .collect(),
                    }
                }));
            }
            Type::Number(..) | Type::Struct(..) => answer = Some(of),
            Type::Other(_) => {}
        }
        outputs.extend(answer.map(|of| Output {
            name: self.new_name("answer"),
            of,
            keys: vec![("value", "result".into())],
        }));
        self.outputs.splice(..0, outputs);
    }

    /// The values that are whole numbers, and so may be sizes.
    pub fn whole_values(&self) -> impl Iterator<Item = &Value> {
        let is_whole = |it: Scalar| !it.is_float() && it != Scalar::U8;
        (self.values.iter()).filter(move |it| it.of.scalar().is_some_and(is_whole))
    }
}
