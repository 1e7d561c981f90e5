//! Parses declarations of variables, registers and parameters.

use super::cursor::{Cursor, ParseError};
use super::lexer::Token;
use super::operand::{expression, parse_integer};
use super::syntax::{Initial, Operand, Parameter, Space, Variable};

/// No real variable is this large, and sums of such sizes cannot overflow.
const LARGEST: u64 = 1 << 40;

pub(super) fn space_named(word: &str) -> Option<Space> {
    Some(match word {
        "reg" => Space::Reg,
        "param" | "param::entry" | "param::func" => Space::Param,
        "local" => Space::Local,
        "shared" | "shared::cta" => Space::Shared,
        "global" | "tex" => Space::Global,
        "const" => Space::Const,
        _ => return None,
    })
}

fn type_size(word: &str) -> Option<u64> {
    Some(match word {
        "pred" | "b8" | "u8" | "s8" => 1,
        "b16" | "u16" | "s16" | "f16" | "bf16" => 2,
        "b32" | "u32" | "s32" | "f32" | "f16x2" | "bf16x2" | "tf32" => 4,
        "b64" | "u64" | "s64" | "f64" | "texref" | "surfref" | "samplerref" => 8,
        "b128" => 16,
        _ => return None,
    })
}

/// Everything before the first name, as a variable that has no name or extent yet.
fn prefix(cursor: &mut Cursor<'_>) -> Result<Variable, ParseError> {
    let (mut space, mut element, mut align) = (None, None, None);
    let (mut vector, mut is_extern, mut is_linkable) = (1, false, false);
    // What follows `.ptr` describes the target of the pointer.
    let mut is_pointer = false;
    while let Some(word) = cursor.dotted() {
        match word {
            "align" if is_pointer => _ = cursor.unsigned::<u64>()?,
            "align" => align = Some(cursor.unsigned::<u32>()?),
            "attribute" => cursor.skip_group(b'(', b')')?,
            "ptr" => is_pointer = true,
            "extern" => is_extern = true,
            "visible" | "weak" => is_linkable = true,
            "v2" => vector = 2,
            "v4" => vector = 4,
            "v8" => vector = 8,
            _ => {
                space = space.or(space_named(word));
                element = element.or(type_size(word).map(|size| (word, size)));
            }
        }
    }
    let (element, element_size) = element.ok_or(cursor.expected("a type"))?;
    let size = element_size * vector;
    Ok(Variable {
        name: String::new(),
        space: space.ok_or(cursor.expected("a state space"))?,
        element: element.to_owned(),
        element_size,
        vector,
        size,
        align: align.map_or(size, u64::from).next_power_of_two(),
        family: None,
        is_extern,
        is_linkable,
        initial: Vec::new(),
    })
}

fn declarator(cursor: &mut Cursor<'_>, prefix: &Variable) -> Result<Variable, ParseError> {
    let mut variable = prefix.clone();
    variable.name = cursor.word("a name")?.to_owned();
    if cursor.eat(b'<') {
        variable.family = Some(cursor.unsigned()?);
        cursor.require(b'>', "`>`")?;
    }
    while cursor.eat(b'[') {
        if cursor.eat(b']') {
            variable.size = 0;
            continue;
        }
        let size = match expression(cursor, 0) {
            Some(Operand::Integer(length)) => variable.size.checked_mul(length as u64),
            _ => None,
        };
        variable.size = size
            .filter(|&size| size <= LARGEST)
            .ok_or(cursor.expected("an array length"))?;
        cursor.require(b']', "`]`")?;
    }
    if cursor.eat(b'=') {
        variable.initial = initialiser(cursor)?;
        if variable.size == 0 {
            variable.size = variable.initial.len() as u64 * variable.element_size;
        }
    }
    Ok(variable)
}

/// Nested braces are flattened: nvcc writes every element of a one-dimensional array.
fn initialiser(cursor: &mut Cursor<'_>) -> Result<Vec<Initial>, ParseError> {
    let mut elements = Vec::new();
    let mut depth = 0usize;
    loop {
        if cursor.eat(b'{') {
            depth += 1;
        } else if depth > 0 && cursor.eat(b'}') {
            depth -= 1;
        } else if depth == 0 || !cursor.eat(b',') {
            elements.push(initial(cursor).ok_or(cursor.expected("an initial value"))?);
        }
        if depth == 0 {
            return Ok(elements);
        }
    }
}

fn initial(cursor: &mut Cursor<'_>) -> Option<Initial> {
    let mut mask = None;
    if let (Token::Number(digits), Some(Token::Punct(b'('))) = (cursor.peek()?, cursor.peek_at(1)) {
        mask = Some(parse_integer(digits)?);
        cursor.advance();
        cursor.advance();
    }
    let generic = cursor.peek() == Some(Token::Word("generic"))
        && cursor.peek_at(1) == Some(Token::Punct(b'('));
    if generic {
        cursor.advance();
    }
    let value = expression(cursor, 0)?;
    (mask.is_none() || cursor.eat(b')')).then_some(Initial {
        value,
        generic,
        mask,
    })
}

/// One declaration, which may name several variables, up to and including its semicolon.
pub(super) fn variables(cursor: &mut Cursor<'_>) -> Result<Vec<Variable>, ParseError> {
    let mut statement = cursor.statement()?;
    let prefix = prefix(&mut statement)?;
    let mut declared = vec![declarator(&mut statement, &prefix)?];
    while statement.eat(b',') {
        declared.push(declarator(&mut statement, &prefix)?);
    }
    Ok(declared)
}

/// A parenthesised parameter list, if one comes next.
pub(super) fn parameters(cursor: &mut Cursor<'_>) -> Result<Vec<Parameter>, ParseError> {
    let mut list = Vec::new();
    if !cursor.eat(b'(') {
        return Ok(list);
    }
    let mut end = 0u64;
    while !cursor.eat(b')') {
        let prefix = prefix(cursor)?;
        let variable = declarator(cursor, &prefix)?;
        let offset = end.next_multiple_of(variable.align);
        end = offset + variable.size;
        if end > LARGEST {
            return Err(cursor.expected("smaller parameters"));
        }
        list.push(Parameter {
            name: variable.name,
            space: variable.space,
            size: variable.size,
            align: variable.align,
            offset,
        });
        cursor.eat(b',');
    }
    Ok(list)
}
