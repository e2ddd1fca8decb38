//! Picking the wanted fields of a record.

use spanloom::{Result, bad_input};

use crate::{ReadOptions, Value};

/// A record's text and extra fields.
pub(crate) type Fields = (Option<String>, Vec<Value>);

pub(crate) fn plain(text: String, options: &ReadOptions) -> Result<Fields> {
    match options.extra.first() {
        Some(name) => {
            Err(bad_input!("this is plain text, which has no field {name:?}; use JSON Lines, or name the --format"))
        }
        None => Ok((Some(text), Vec::new())),
    }
}

/// The index of a field: the one of exactly this name, or else the only one that differs just in case and spaces.
pub(crate) fn find_field(names: &[impl AsRef<str>], wanted: &str) -> Result<usize> {
    let names = || names.iter().map(AsRef::as_ref);
    let matching = |same: &dyn Fn(&str) -> bool| {
        let mut found = names().enumerate().filter(|(_, name)| same(name)).map(|(index, _)| index);
        found.next().map(|first| (first, found.next().is_none()))
    };
    let fold = |name: &str| name.trim().to_lowercase();
    let found = || names().take(40).collect::<Vec<_>>();
    match matching(&|name| name == wanted).or_else(|| matching(&|name| fold(name) == fold(wanted))) {
        Some((index, true)) => Ok(index),
        Some(_) => Err(bad_input!(
            "more than one field could be {wanted:?}, among {:?}; rename one, or give its exact name",
            found()
        )),
        None => Err(bad_input!(
            "there is no field {wanted:?}; the fields are {:?}; name the one with the text with --field",
            found()
        )),
    }
}
