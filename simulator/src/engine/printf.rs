//! Formats the text of a device `printf`.

use crate::numeric::Integer;

/// Bounds a field's width and precision, and so the length of the text.
const WIDEST_FIELD: usize = 256;

pub(super) trait Memory {
    fn byte(&mut self, address: u64) -> u8;
    fn string(&mut self, address: u64) -> Vec<u8>;
}

/// The packed arguments, each at its natural alignment.
struct Arguments<'m, M> {
    memory: &'m mut M,
    address: u64,
    offset: u64,
    count: u64,
}

impl<M: Memory> Arguments<'_, M> {
    fn next(&mut self, size: u64) -> u64 {
        let start = self.offset.next_multiple_of(size);
        (self.offset, self.count) = (start + size, self.count + 1);
        let bytes = (start..start + size).map(|at| self.memory.byte(self.address.wrapping_add(at)));
        bytes
            .rev()
            .fold(0, |value, byte| value << 8 | u64::from(byte))
    }

    /// A width or a precision, written out or given as `*`.
    fn number(&mut self, text: &mut &[u8]) -> i64 {
        if take_while(text, |byte| byte == b'*').is_empty() {
            let digits = take_while(text, |byte| byte.is_ascii_digit()).iter();
            digits.fold(0, |n, digit| {
                (10 * n + i64::from(digit - b'0')).min(WIDEST_FIELD as i64)
            })
        } else {
            i64::from(self.next(4) as i32).clamp(-(WIDEST_FIELD as i64), WIDEST_FIELD as i64)
        }
    }
}

fn take_while<'t>(text: &mut &'t [u8], keep: impl Fn(u8) -> bool) -> &'t [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|&&byte| keep(byte)).count());
    *text = rest;
    taken
}

/// The text, and the number of arguments that it used.
pub(super) fn format(memory: &mut impl Memory, format: u64, address: u64) -> (Vec<u8>, u64) {
    let format = memory.string(format);
    let mut rest = format.as_slice();
    let mut arguments = Arguments {
        memory,
        address,
        offset: 0,
        count: 0,
    };
    let mut text = Vec::new();
    loop {
        text.extend(take_while(&mut rest, |byte| byte != b'%'));
        if rest.split_off_first().is_none() {
            return (text, arguments.count);
        }
        text.extend(conversion(&mut rest, &mut arguments).into_bytes());
    }
}

fn conversion(rest: &mut &[u8], arguments: &mut Arguments<'_, impl Memory>) -> String {
    let flags = take_while(rest, |byte| b"-+ #0".contains(&byte));
    let width = arguments.number(rest);
    let has_precision = !take_while(rest, |byte| byte == b'.').is_empty();
    let precision = has_precision
        .then(|| usize::try_from(arguments.number(rest)).ok())
        .flatten();
    let bits = match take_while(rest, |byte| b"hlzjtL".contains(&byte)) {
        b"" => 32,
        b"h" => 16,
        b"hh" => 8,
        _ => 64,
    };
    let Some(&kind) = rest.split_off_first() else {
        return "%".to_owned();
    };
    let has = |flag| flags.contains(&flag);
    let sign = |is_negative| match () {
        () if is_negative => "-",
        () if has(b'+') => "+",
        () if has(b' ') => " ",
        () => "",
    };
    let (prefix, body) = match kind.to_ascii_lowercase() {
        lower @ (b'd' | b'i' | b'u' | b'o' | b'x') => {
            let signed = matches!(lower, b'd' | b'i');
            let value =
                Integer { bits, signed }.value(arguments.next(if bits == 64 { 8 } else { 4 }));
            let (magnitude, digits) = (value.unsigned_abs(), precision.unwrap_or(1));
            let alternative = |prefix| if has(b'#') && value != 0 { prefix } else { "" };
            match lower {
                b'x' => (alternative("0x"), format!("{magnitude:0digits$x}")),
                b'o' => (alternative("0"), format!("{magnitude:0digits$o}")),
                b'u' => ("", format!("{magnitude:0digits$}")),
                _ => (sign(value < 0), format!("{magnitude:0digits$}")),
            }
        }
        lower @ (b'f' | b'e' | b'g' | b'a') => {
            let value = f64::from_bits(arguments.next(8));
            (
                sign(value.is_sign_negative()),
                float(value.abs(), lower, precision.unwrap_or(6)),
            )
        }
        b'p' => ("0x", format!("{:x}", arguments.next(8))),
        b'c' => ("", char::from(arguments.next(4) as u8).to_string()),
        b's' => {
            let address = arguments.next(8);
            let mut bytes = arguments.memory.string(address);
            bytes.truncate(precision.unwrap_or(usize::MAX));
            ("", String::from_utf8_lossy(&bytes).into_owned())
        }
        b'%' => return "%".to_owned(),
        _ => return format!("%{}", char::from(kind)),
    };
    let padding = (width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len());
    let field = match () {
        () if has(b'-') || width < 0 => format!("{prefix}{body}{}", " ".repeat(padding)),
        () if has(b'0') => format!("{prefix}{}{body}", "0".repeat(padding)),
        () => format!("{}{prefix}{body}", " ".repeat(padding)),
    };
    if kind.is_ascii_uppercase() {
        field.to_ascii_uppercase()
    } else {
        field
    }
}

/// A magnitude in the style of `%f`, `%e` or `%g`. `%a` is shown as `%g`.
fn float(value: f64, style: u8, precision: usize) -> String {
    if !value.is_finite() {
        return value.to_string().to_lowercase();
    }
    let scientific = |digits: usize| {
        let text = format!("{value:.digits$e}");
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        (mantissa.to_owned(), exponent.parse::<i64>().unwrap_or(0))
    };
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned(),
        false => digits.to_owned(),
    };
    match style {
        b'f' => format!("{value:.precision$}"),
        b'e' => {
            let (mantissa, exponent) = scientific(precision);
            format!("{mantissa}e{exponent:+03}")
        }
        _ => {
            let significant = precision.max(1);
            let (mantissa, exponent) = scientific(significant - 1);
            if (-4..significant as i64).contains(&exponent) {
                let decimals = (significant as i64 - 1 - exponent) as usize;
                trimmed(&format!("{value:.decimals$}"))
            } else {
                format!("{}e{exponent:+03}", trimmed(&mantissa))
            }
        }
    }
}
