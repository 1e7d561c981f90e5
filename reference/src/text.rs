//! Numbers as they are written in messages.

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A count and its noun: `1 block`, `1,024 blocks`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match (number, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{} {noun}{ending}", grouped(number))
}

/// The items with a separator between them.
pub fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_by_thousands_and_agrees_in_number() {
        assert_eq!(
            [0, 999, 1000, 232_448, 1_000_000].map(grouped),
            ["0", "999", "1,000", "232,448", "1,000,000"]
        );
        assert_eq!(
            [
                counted(1, "launch"),
                counted(2, "launch"),
                counted(0, "warp")
            ],
            ["1 launch", "2 launches", "0 warps"]
        );
    }
}
