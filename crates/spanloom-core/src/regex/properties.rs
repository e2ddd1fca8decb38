//! The characters of a property such as `\p{L}`, read from Oniguruma's own tables.
//!
//! Any other source could have another version of Unicode, and so give other ids.
#![allow(unsafe_code)]

use onig_sys::{OnigCodePoint, OnigEncodingType, OnigEncodingUTF8};

use super::set::{CODE_POINTS, CharSet};

/// The characters of the property with this name, if Oniguruma has one.
pub(super) fn property(name: &str) -> Option<CharSet> {
    let encoding = &raw mut OnigEncodingUTF8;
    // SAFETY: the encoding is a static of the library, whose function pointers are never written to.
    let OnigEncodingType { property_name_to_ctype, get_ctype_code_range, .. } = unsafe { *encoding };

    let name = name.as_bytes().as_ptr_range();
    // SAFETY: the function only reads the bytes between the two pointers, which are whole UTF-8 characters.
    let number = unsafe { property_name_to_ctype?(encoding, name.start.cast_mut(), name.end.cast_mut()) };
    let number = number.try_into().ok()?;

    let mut single_byte_limit = 0;
    let mut table: *const OnigCodePoint = std::ptr::null();
    // SAFETY: the function checks the number, and writes only to the two variables.
    let status = unsafe { get_ctype_code_range?(number, &mut single_byte_limit, &mut table) };
    if status != 0 || table.is_null() {
        return None;
    }
    // SAFETY: the table is static. It holds a count, and then the first and last code point of that many ranges.
    let bounds = unsafe { std::slice::from_raw_parts(table.add(1), 2 * *table as usize) };
    let (ranges, _) = bounds.as_chunks();
    Some(CharSet::from_ranges(ranges.iter().map(|&[first, last]| first..last.min(CODE_POINTS - 1) + 1)))
}

/// The characters of `\w` outside brackets. There Oniguruma asks another table about Latin-1, which has six more.
pub(super) fn word_outside_brackets() -> Option<CharSet> {
    Some(property("Word")?.union(&CharSet::from_chars("²³¹¼½¾".chars())))
}
