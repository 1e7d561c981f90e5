//! From a type as C++ spells it to the type in a rubric.

use warpgrade_reference::item::Scalar;

use super::source::{Sort, Source, statements};
use super::syntax::{Code, Declared, closing, declared, has, split, word};

/// Each type's spellings. A launcher that has one after the `|` needs the key `cpp`.
const SPELLINGS: [(Scalar, &str); 12] = [
    (Scalar::U8, "uint8_t,unsigned char|char,bool,uchar"),
    (Scalar::I8, "int8_t,signed char|"),
    (Scalar::U16, "uint16_t,unsigned short|ushort"),
    (Scalar::I16, "int16_t,short|"),
    (Scalar::U32, "uint32_t,unsigned,unsigned int,uint|"),
    (Scalar::I32, "int32_t,int|"),
    (
        Scalar::U64,
        "uint64_t,size_t,unsigned long|unsigned long long,unsigned long long int",
    ),
    (
        Scalar::I64,
        "int64_t,long,long int,ptrdiff_t|long long,long long int",
    ),
    (Scalar::F16, "warpgrade::f16,half,__half|"),
    (Scalar::Bf16, "warpgrade::bf16,__nv_bfloat16,nv_bfloat16|"),
    (Scalar::F32, "float|"),
    (Scalar::F64, "double|"),
];

/// The most aliases that a type is followed through.
const MOST_ALIASES: usize = 8;

#[derive(Clone, Debug)]
pub(super) enum Type {
    /// With its spelling, if a rubric must give that.
    Number(Scalar, Option<String>),
    /// With its spelling and its fields.
    Struct(String, Vec<Declared>),
    /// A class, or a type that is declared elsewhere.
    Other(String),
}

/// How a reference spells a type of number.
pub(super) fn spelling(scalar: Scalar) -> &'static str {
    let own = SPELLINGS.iter().find(|(own, _)| *own == scalar);
    let first = own.and_then(|(_, all)| all.split([',', '|']).next());
    first.unwrap_or_default()
}

fn number(name: &str) -> Option<Type> {
    SPELLINGS.iter().find_map(|(scalar, all)| {
        let (usual, odd) = all.split_once('|')?;
        let is_among = |list: &str| list.split(',').any(|it| it == name && !it.is_empty());
        let spelling = is_among(odd).then(|| name.to_owned());
        (is_among(usual) || spelling.is_some()).then_some(Type::Number(*scalar, spelling))
    })
}

/// One of CUDA's vector types, such as `float4`.
pub(super) fn vector(name: &str) -> Option<Vec<Declared>> {
    let base = name.strip_suffix(['2', '3', '4'])?;
    let count = name[base.len()..].parse().ok()?;
    let field = |name: &str| Declared {
        name: name.into(),
        base: base.into(),
        ..Declared::default()
    };
    number(base).map(|_| {
        ["x", "y", "z", "w"]
            .into_iter()
            .take(count)
            .map(field)
            .collect()
    })
}

impl Type {
    /// `templates` has the type that each of the launcher's template parameters stands for.
    pub fn of(written: &str, source: &Source<'_>, templates: &[(String, String)]) -> Self {
        let mut name = written.trim_start_matches("std::").to_owned();
        for (parameter, given) in templates {
            if name.split("::").next() == Some(parameter) {
                name = name.replacen(parameter, given, 1);
            }
        }
        for _ in 0..MOST_ALIASES {
            if let Some(known) = number(&name) {
                return known;
            } else if let Some(fields) = vector(&name) {
                return Self::Struct(name, fields);
            }
            let (outer, inner) = name.rsplit_once("::").unwrap_or(("", &name));
            let members = match source.find(outer).map(|it| &it.kind) {
                Some(Sort::Struct(body)) if !outer.is_empty() => *body,
                _ => &[],
            };
            let own = statements(members);
            let found = own.iter().find(|it| it.name == inner);
            match (
                found.or(source.find(inner)).map(|it| &it.kind),
                nested(members, inner),
            ) {
                (_, Some(body)) | (Some(&Sort::Struct(body)), _) if is_plain(body) => {
                    return Self::Struct(name, fields(body));
                }
                (Some(Sort::Alias(of)), _) => name = of.trim_start_matches("std::").into(),
                (Some(Sort::Constant(of)), _) => name = super::syntax::text(of),
                _ => break,
            }
        }
        Self::Other(name)
    }

    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Number(scalar, _) => Some(*scalar),
            _ => None,
        }
    }
}

/// Whether a struct with this body is only data, whatever functions it has.
fn is_plain(body: Code<'_>) -> bool {
    !["public", "private", "virtual", "~"]
        .iter()
        .any(|word| has(body, word))
}

/// The body of the struct `name`, if `members` define one.
fn nested<'a>(members: Code<'a>, name: &str) -> Option<Code<'a>> {
    let opens = |&at: &usize| members[at].text == name && word(members, at + 1) == "{";
    let body = &members[(0..members.len()).find(opens)? + 2..];
    body.split(|token| token.text == "}").next()
}

/// An array of a few numbers, or a vector, counts as that many fields.
fn fields(body: Code<'_>) -> Vec<Declared> {
    let mut fields: Vec<Declared> = Vec::new();
    // A member function's body runs into the declaration after it.
    let statements = split(body, ";", false).into_iter();
    let statements = statements.filter_map(|it| it.rsplit(|token| token.text == "}").next());
    for statement in
        statements.filter(|it| !["static", "using", "("].iter().any(|word| has(it, word)))
    {
        let first = fields.len();
        for piece in split(statement, ",", true) {
            let mut field = declared(piece);
            if let Some(earlier) = fields.get(first) {
                field.name = piece
                    .iter()
                    .find(|it| it.text != "*")
                    .map_or("", |it| it.text)
                    .into();
                field.base.clone_from(&earlier.base);
                field.is_pointer |= has(piece, "*");
            }
            let opening = piece.iter().position(|it| it.text == "[");
            let length =
                opening.and_then(|at| word(piece, closing(piece, at)? - 1).parse::<u8>().ok());
            match length {
                Some(length) => fields.extend((0..length).map(|at| Declared {
                    name: format!("{}{at}", field.name),
                    is_pointer: false,
                    ..field.clone()
                })),
                None => fields.push(field),
            }
        }
    }
    let spread = |field: Declared| match vector(&field.base).filter(|_| !field.is_pointer) {
        Some(lanes) => Vec::from_iter(lanes.into_iter().map(|lane| Declared {
            name: format!("{}_{}", field.name, lane.name),
            ..lane
        })),
        None => vec![field],
    };
    let mut fields: Vec<_> = fields.into_iter().flat_map(spread).collect();
    // These names become keys of the rubric.
    for at in 0..fields.len() {
        let name = &fields[at].name;
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if name.is_empty() || !is_plain || fields[..at].iter().any(|it| it.name == *name) {
            fields[at].name = format!("field{at}");
        }
    }
    fields
}
