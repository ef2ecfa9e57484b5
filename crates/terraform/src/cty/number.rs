//! Numbers of any precision, kept as decimal text so that a provider gets back the digits it sent.

use std::cmp::Ordering;

/// Has no exponent and no needless zeros, so equal numbers have equal text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number(String);

impl Number {
    /// `None` for NaN, which Terraform lacks.
    pub fn from_f64(number: f64) -> Option<Self> {
        (!number.is_nan()).then(|| Self(if number == 0.0 { "0".into() } else { number.to_string() }))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut digits = whole.chars().chain(fraction.chars()).peekable();
        if digits.peek().is_none() || !digits.all(|c| c.is_ascii_digit()) {
            return Self::from_f64(text.parse().ok().filter(|number: &f64| number.is_finite())?);
        }
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let sign = if text.starts_with('-') && whole.len() + fraction.len() > 0 { "-" } else { "" };
        let point = if fraction.is_empty() { "" } else { "." };
        Some(Self(format!("{sign}{whole:0>1}{point}{fraction}")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn to_f64(&self) -> f64 {
        self.0.parse().unwrap_or_default()
    }

    /// Whether a double holds it exactly, and is read back with the same digits, which 2^63 is not.
    pub fn is_exact_in_f64(&self) -> bool {
        let double = self.to_f64();
        let is_itself = |read: Option<Self>| read.as_ref() == Some(self);
        is_itself(Self::from_f64(double))
            && (double.is_infinite() || is_itself(Self::parse(&format!("{double:.80}"))))
    }

    /// Whether it is a whole number, such as a long id, whose digits a double would change.
    pub fn overflows_f64(&self) -> bool {
        !self.0.contains('.') && self.to_f64().to_string() != self.0
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        self.to_f64().total_cmp(&other.to_f64()).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_numbers_have_one_spelling() {
        let spelt =
            ["007.50", "-0.0", "+.5", "1e3", "12345678901234567891"].map(|text| Number::parse(text).unwrap());
        assert_eq!(spelt.each_ref().map(Number::as_str), ["7.5", "0", "0.5", "1000", "12345678901234567891"]);
        assert!(spelt[4].overflows_f64() && !spelt[3].overflows_f64());
        assert_eq!(["", ".", "-", "nan", "inf", "1 ", "0x1"].map(Number::parse), [const { None }; 7]);
    }
}
