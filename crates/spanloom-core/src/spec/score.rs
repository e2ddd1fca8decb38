//! Unigram scores, rounded the way `tokenizers` rounds them.
//!
//! It takes the digits as one 64-bit integer and scales that by a power of ten, which can miss the nearest double.
//! The last bit breaks ties between segmentations, so it decides ids. `serde_json` would do the same only as long as
//! no crate in the program turns on its `float_roundtrip` feature.

use once_cell::race::OnceBox;

fn powers_of_ten() -> &'static [f64] {
    static POWERS: OnceBox<Vec<f64>> = OnceBox::new();
    let power = |exponent| format!("1e{exponent}").parse().expect("a float literal");
    POWERS.get_or_init(|| Box::new((0..=308).map(power).collect()))
}

/// The value of a JSON number, or `None` for other JSON or a number out of range.
pub(super) fn parse(number: &str) -> Option<f64> {
    let (sign, digits) = number.strip_prefix('-').map_or((1.0, number), |digits| (-1.0, digits));
    let (digits, mut exponent) = match digits.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, i64::from(exponent.parse::<i32>().ok()?)),
        None => (digits, 0),
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut significand = 0u64;
    for (part, (kept, dropped)) in [(whole, (0, 1)), (fraction, (-1, 0))] {
        let mut full = false;
        for digit in part.chars() {
            let digit = u64::from(digit.to_digit(10)?);
            let longer = significand.checked_mul(10).and_then(|n| n.checked_add(digit)).filter(|_| !full);
            full = longer.is_none();
            significand = longer.unwrap_or(significand);
            exponent += if full { dropped } else { kept };
        }
    }
    let mut value = significand as f64;
    while exponent < -308 && value != 0.0 {
        (value, exponent) = (value / 1e308, exponent + 308);
    }
    if value != 0.0 {
        let scale = powers_of_ten().get(exponent.unsigned_abs() as usize)?;
        value = if exponent < 0 { value / scale } else { value * scale };
    }
    value.is_finite().then_some(sign * value)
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
