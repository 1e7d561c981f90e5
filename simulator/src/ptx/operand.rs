//! Parses operands and folds constant expressions.

use super::cursor::Cursor;
use super::lexer::Token;
use super::syntax::Operand;

/// Bounds the recursion here, and in everything that later walks an operand.
const DEEPEST: u32 = 48;

pub(super) fn parse_integer(literal: &str) -> Option<u64> {
    let literal = literal.strip_suffix(['U', 'u']).unwrap_or(literal);
    let (digits, radix) = match literal.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&literal[2..], 16),
        [b'0', b'b' | b'B', ..] => (&literal[2..], 2),
        [b'0', _, ..] => (&literal[1..], 8),
        _ => (literal, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

fn parse_number(literal: &str) -> Option<Operand> {
    match literal.as_bytes() {
        [b'0', b'f' | b'F', ..] => u32::from_str_radix(&literal[2..], 16)
            .ok()
            .map(Operand::Single),
        [b'0', b'd' | b'D', ..] => u64::from_str_radix(&literal[2..], 16)
            .ok()
            .map(Operand::Double),
        _ => match parse_integer(literal) {
            Some(value) => Some(Operand::Integer(value as i64)),
            None => Some(Operand::Double(literal.parse::<f64>().ok()?.to_bits())),
        },
    }
}

/// All the operands of one instruction. Text that we cannot read costs that instruction alone.
pub(super) fn operands(mut cursor: Cursor<'_>, is_call: bool) -> Vec<Operand> {
    let mut all = Vec::new();
    while cursor.peek().is_some() {
        let next = if is_call && cursor.eat(b'(') {
            sequence(&mut cursor, b')', 0).map(Operand::List)
        } else {
            operand(&mut cursor, 0)
        };
        match next {
            Some(next) if cursor.eat(b',') || cursor.peek().is_none() => all.push(next),
            _ => {
                all.push(Operand::Unknown);
                break;
            }
        }
    }
    all
}

fn sequence(cursor: &mut Cursor<'_>, close: u8, depth: u32) -> Option<Vec<Operand>> {
    let mut items = Vec::new();
    while !cursor.eat(close) {
        items.push(operand(cursor, depth + 1)?);
        cursor.eat(b',');
    }
    Some(items)
}

fn operand(cursor: &mut Cursor<'_>, depth: u32) -> Option<Operand> {
    if depth > DEEPEST {
        return None;
    }
    let first = if cursor.eat(b'{') {
        Operand::Vector(sequence(cursor, b'}', depth)?)
    } else if cursor.eat(b'[') {
        Operand::Address(sequence(cursor, b']', depth)?)
    } else {
        expression(cursor, depth)?
    };
    if !cursor.eat(b'|') {
        return Some(first);
    }
    let second = unary(cursor, depth + 1)?;
    Some(Operand::Pair(Box::new(first), Box::new(second)))
}

pub(super) fn expression(cursor: &mut Cursor<'_>, depth: u32) -> Option<Operand> {
    let condition = binary(cursor, 0, depth + 1)?;
    if !cursor.eat(b'?') {
        return Some(condition);
    }
    let when_true = expression(cursor, depth + 1)?;
    cursor.eat(b':').then_some(())?;
    let when_false = expression(cursor, depth + 1)?;
    Some(match condition {
        Operand::Integer(0) => when_false,
        _ => when_true,
    })
}

/// C's binary operators with their precedence; a spelling comes before its own prefixes.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("==", 6),
    ("!=", 6),
    ("<=", 7),
    (">=", 7),
    ("<<", 8),
    (">>", 8),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];

fn binary(cursor: &mut Cursor<'_>, weakest: u8, depth: u32) -> Option<Operand> {
    let mut left = unary(cursor, depth)?;
    loop {
        let is_next = |(spelling, _): &(&str, u8)| {
            let mut bytes = spelling.bytes().enumerate();
            bytes.all(|(ahead, byte)| cursor.peek_at(ahead) == Some(Token::Punct(byte)))
        };
        let Some((spelling, strength)) = OPERATORS.into_iter().find(is_next) else {
            return Some(left);
        };
        // After a name, a bar separates two destinations.
        if strength <= weakest || (spelling == "|" && matches!(left, Operand::Name(..))) {
            return Some(left);
        }
        for _ in 0..spelling.len() {
            cursor.advance();
        }
        left = fold(spelling, left, binary(cursor, strength, depth + 1)?)?;
    }
}

fn fold(operator: &str, left: Operand, right: Operand) -> Option<Operand> {
    use Operand::{Double, Integer, Name};
    Some(match (operator, left, right) {
        ("+", Name(name, a), Integer(b)) | ("+", Integer(b), Name(name, a)) => {
            Name(name, a.wrapping_add(b))
        }
        ("-", Name(name, a), Integer(b)) => Name(name, a.wrapping_sub(b)),
        (_, Integer(a), Integer(b)) => Integer(match operator {
            "+" => a.wrapping_add(b),
            "-" => a.wrapping_sub(b),
            "*" => a.wrapping_mul(b),
            "/" => a.checked_div(b)?,
            "%" => a.checked_rem(b)?,
            "<<" => a.wrapping_shl(b as u32),
            ">>" => a.wrapping_shr(b as u32),
            "&" => a & b,
            "|" => a | b,
            "^" => a ^ b,
            "&&" => (a != 0 && b != 0).into(),
            "||" => (a != 0 || b != 0).into(),
            "==" => (a == b).into(),
            "!=" => (a != b).into(),
            "<" => (a < b).into(),
            ">" => (a > b).into(),
            "<=" => (a <= b).into(),
            _ => (a >= b).into(),
        }),
        (_, Double(a), Double(b)) => {
            let (a, b) = (f64::from_bits(a), f64::from_bits(b));
            Double(f64::to_bits(match operator {
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                "/" => a / b,
                _ => return None,
            }))
        }
        _ => return None,
    })
}

fn unary(cursor: &mut Cursor<'_>, depth: u32) -> Option<Operand> {
    if depth > DEEPEST {
        return None;
    }
    match cursor.advance()? {
        Token::Number(literal) => parse_number(literal),
        Token::Word("WARP_SZ") => Some(Operand::Integer(32)),
        Token::Word(word) => {
            let mut name = word.to_owned();
            while let Some(component) = cursor.dotted() {
                name.push('.');
                name.push_str(component);
            }
            Some(Operand::Name(name, 0))
        }
        Token::Punct(b'(') if cursor.dotted().is_some() => {
            cursor.eat(b')').then_some(())?;
            unary(cursor, depth + 1)
        }
        Token::Punct(b'(') => {
            let inner = expression(cursor, depth + 1)?;
            cursor.eat(b')').then_some(inner)
        }
        Token::Punct(sign) => match (sign, unary(cursor, depth + 1)?) {
            (b'+', inner) => Some(inner),
            (b'-', Operand::Integer(value)) => Some(Operand::Integer(value.wrapping_neg())),
            (b'-', Operand::Single(bits)) => Some(Operand::Single(bits ^ (1 << 31))),
            (b'-', Operand::Double(bits)) => Some(Operand::Double(bits ^ (1 << 63))),
            (b'~', Operand::Integer(value)) => Some(Operand::Integer(!value)),
            (b'!', Operand::Integer(value)) => Some(Operand::Integer((value == 0).into())),
            (b'!', Operand::Name(name, 0)) => Some(Operand::Not(name)),
            _ => None,
        },
        Token::Dotted(_) | Token::Text(_) => None,
    }
}
