//! Unigram scores, rounded the way `tokenizers` rounds them.
//!
//! It takes the digits as one 64-bit integer and scales that by a power of ten, which can miss the nearest double.
//! The last bit breaks ties between segmentations, so it decides ids: T5 cuts `-------` as `---|---|-`, and with
//! exact scores it would cut `-|---|---`. `serde_json` would round the same way only as long as
//! no crate in the program turns on its `float_roundtrip` feature.

use once_cell::race::OnceBox;

/// The largest power of ten that a double can hold, and its exponent.
const MAX_POWER: f64 = 1e308;
const MAX_EXPONENT: i64 = 308;

/// The double nearest to each power of ten. They are parsed, since multiplying would let errors add up.
fn powers_of_ten() -> &'static [f64] {
    static POWERS: OnceBox<Vec<f64>> = OnceBox::new();
    let power = |exponent| format!("1e{exponent}").parse().expect("a float literal");
    POWERS.get_or_init(|| Box::new((0..=MAX_EXPONENT).map(power).collect()))
}

/// The value of a JSON number, or `None` for other JSON or a number out of range.
pub(super) fn parse(number: &str) -> Option<f64> {
    let magnitude = Decimal::parse(number.strip_prefix('-').unwrap_or(number))?.to_f64()?;
    Some(if number.starts_with('-') { -magnitude } else { magnitude })
}

/// The number `significand` times ten to the `exponent`. "12.5" is 125 with the exponent -1.
struct Decimal {
    significand: u64,
    exponent: i64,
}

impl Decimal {
    /// Reads a number that has no sign. Digits that do not fit the significand are dropped, not rounded.
    fn parse(number: &str) -> Option<Self> {
        let (digits, exponent) = match number.split_once(['e', 'E']) {
            Some((digits, exponent)) => (digits, exponent.parse::<i32>().ok()?),
            None => (number, 0),
        };
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let mut decimal = Self { significand: 0, exponent: exponent.into() };
        let dropped_before_point = whole.len() - decimal.push_digits(whole)?;
        let kept_after_point = decimal.push_digits(fraction)?;
        decimal.exponent += dropped_before_point as i64 - kept_after_point as i64;
        Some(decimal)
    }

    /// Appends digits to the significand until one does not fit. Returns how many did, or `None` if any is no digit.
    fn push_digits(&mut self, digits: &str) -> Option<usize> {
        if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        for (kept, byte) in digits.bytes().enumerate() {
            let digit = u64::from(byte - b'0');
            match self.significand.checked_mul(10).and_then(|shifted| shifted.checked_add(digit)) {
                Some(longer) => self.significand = longer,
                None => return Some(kept),
            }
        }
        Some(digits.len())
    }

    /// Rounds the significand to a double and then scales it, which rounds again.
    fn to_f64(&self) -> Option<f64> {
        let mut value = self.significand as f64;
        let mut exponent = self.exponent;
        while exponent < -MAX_EXPONENT && value != 0.0 {
            value /= MAX_POWER;
            exponent += MAX_EXPONENT;
        }
        if value != 0.0 {
            let scale = powers_of_ten().get(exponent.unsigned_abs() as usize)?;
            value = if exponent < 0 { value / scale } else { value * scale };
        }
        value.is_finite().then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    #[test]
    fn misses_the_nearest_double_where_the_reference_does() {
        let misses = (0..1000).map(|n| format!("-10.{}", 129_837_465_019_283_u64 + n * 7919));
        assert!(misses.filter(|text| super::parse(text) != text.parse().ok()).count() > 50);
    }

    proptest! {
        #![proptest_config(crate::seeded!(2000))]

        #[test]
        fn agrees_with_default_serde_json(number in r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,24})?(e-?[0-9]{1,3})?") {
            prop_assert_eq!(super::parse(&number), serde_json::from_str::<f64>(&number).ok());
        }
    }
}
