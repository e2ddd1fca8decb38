//! Text and positions in it. Nothing here knows of tokens.

pub(crate) mod byte_level;
pub(crate) mod edit;
pub(crate) mod limit;
pub(crate) mod span;
pub(crate) mod tracked;
pub(crate) mod unicode;
pub(crate) mod unit;
