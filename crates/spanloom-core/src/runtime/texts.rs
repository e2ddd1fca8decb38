//! A list of texts of any type, which can be read where that type is not known to be a text.
#![allow(unsafe_code)]

use std::ops::Deref;

/// Texts that remember how to give a `&str`, so that code which holds them needs no bound on `S`.
///
/// A field of the type `fn(&S) -> &str` would do the same, but it would make every type that holds the list invariant
/// in `S`: a batch of `&'static str` could no longer stand in for a batch of `&'a str`.
pub struct Texts<S> {
    /// The list is never changed, so each item is a value of the very type that `read` was made for.
    items: Vec<S>,
    /// The function [`read`] for the type of the items.
    read: unsafe fn(*const ()) -> *const str,
}

/// The text of an item whose type was erased.
///
/// # Safety
///
/// `item` must point to a live `S`.
unsafe fn read<S: AsRef<str>>(item: *const ()) -> *const str {
    // SAFETY: as the caller promised.
    let item = unsafe { &*item.cast::<S>() };
    item.as_ref()
}

impl<S: AsRef<str>> From<Vec<S>> for Texts<S> {
    fn from(items: Vec<S>) -> Self {
        Self { items, read: read::<S> }
    }
}

impl<S> Texts<S> {
    /// The text at `index`, which must be in the list.
    pub fn text(&self, index: usize) -> &str {
        let item: *const S = &self.items[index];
        // SAFETY: `read` was made for the type of the items, and the text that it gives lives as long as the item is
        // borrowed, which is as long as `self` is.
        unsafe { &*(self.read)(item.cast()) }
    }
}

impl<S> Deref for Texts<S> {
    type Target = [S];

    fn deref(&self) -> &[S] {
        &self.items
    }
}
