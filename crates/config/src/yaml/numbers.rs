//! Which scalars are numbers.

/// Whether a program that is given this as a JSON number can still tell what was typed. `1.10` and `0644` fail.
pub fn survives_as_number(text: &str) -> bool {
    let number = text.parse().ok().and_then(serde_json::Number::from_f64);
    number.is_some_and(|number| {
        number.to_string() == text || number.as_f64().is_some_and(|parsed| parsed.to_string() == text)
    })
}

/// A whole number that a double cannot hold exactly is not read as a number, so that its digits survive as text.
pub(super) fn read(text: &str) -> Option<f64> {
    let (sign, unsigned) =
        text.strip_prefix('-').map_or((1.0, text.strip_prefix('+').unwrap_or(text)), |rest| (-1.0, rest));
    match unsigned {
        ".inf" | ".Inf" | ".INF" => return Some(sign * f64::INFINITY),
        ".nan" | ".NaN" | ".NAN" => return Some(f64::NAN),
        _ if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => return None,
        _ => {}
    }
    let digits = unsigned.replace('_', "");
    let (radix, body) = match digits.get(..2) {
        Some("0x" | "0X") => (16, &digits[2..]),
        Some("0o" | "0O") => (8, &digits[2..]),
        Some("0b" | "0B") => (2, &digits[2..]),
        _ if digits.starts_with('0') && digits.chars().all(|c| c.is_digit(8)) => (8, digits.as_str()),
        _ => (10, digits.as_str()),
    };
    if body.chars().all(|c| c.is_digit(radix)) {
        let whole = u64::from_str_radix(body, radix).ok()?;
        return (whole <= 1 << 53).then_some(sign * whole as f64);
    }
    digits.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| sign * number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_survives_if_it_prints_as_it_was_typed() {
        for text in ["0", "-12", "0.5", "1.0", "3.14", "1e-7", "9007199254740992"] {
            assert!(survives_as_number(text), "{text}");
        }
        for text in ["1.10", "0644", "1e3", "+1", ".5", "0x1F", "9007199254740993", "inf", "NaN", ""] {
            assert!(!survives_as_number(text), "{text}");
        }
    }
}
