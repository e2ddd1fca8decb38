//! Where a window lies in a genome.

use std::sync::Arc;

use crate::Span;

/// Where a window lies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The record's header up to its first space.
    pub record: Arc<str>,
    /// Its bases, from 0, on the forward strand whichever was read.
    pub span: Span,
    /// Whether its tokens spell the reverse complement.
    pub is_reverse: bool,
    /// `None` if the model should infer the species.
    pub species_id: Option<u32>,
}

impl Place {
    /// `+` for the forward strand, and `-` for the reverse.
    pub fn strand_sign(&self) -> &'static str {
        if self.is_reverse { "-" } else { "+" }
    }

    /// The window as a line of BED with six columns, without a line end. It is named like `chr1:0-500`.
    pub fn bed_line(&self) -> String {
        let Self { record, span: Span { start, end }, .. } = self;
        format!("{record}\t{start}\t{end}\t{record}:{start}-{end}\t0\t{}", self.strand_sign())
    }
}
