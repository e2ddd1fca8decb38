//! Telling a stream's format from its first lines, for when its name does not.

use spanloom::internal::files::Dialect;

use super::ReadOptions;
use super::array::is_array;
use super::fields::find_field;
use super::json;
use crate::{Concern, Format};

const LIKE_FASTA: Concern = Concern::loss("files read as plain text that look like FASTA or FASTQ")
    .advising("pass --format fasta, or --format text");
const LIKE_JSON: Concern = Concern::loss("files read as plain text that look like JSON Lines")
    .advising("pass --format jsonl, or --format text");
const LIKE_TABLE: Concern =
    Concern::loss("files read as plain text that look like CSV or TSV").advising("pass --format csv, or --format text");

/// The start of a stream. Its last line may be cut off.
pub(super) struct Sample(String);

impl Sample {
    pub fn new(start: &[u8]) -> Self {
        Self(String::from_utf8_lossy(start).into_owned())
    }

    /// The lines that are not blank, trimmed.
    fn lines(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
    }

    /// The format that the content shows beyond doubt. Plain text can look like anything, so it never does.
    pub fn format(&self, options: &ReadOptions) -> Option<Format> {
        if is_array(self.0.as_bytes(), options.lists) || self.is_json_lines() {
            Some(Format::Json)
        } else {
            self.is_sequences().then_some(Format::Fasta)
        }
    }

    /// Why it may be wrong to read this as plain text.
    pub fn doubt_as_text(&self, options: &ReadOptions) -> Option<&'static Concern> {
        let first = self.lines().next()?;
        if self.is_sequences() {
            Some(&LIKE_FASTA)
        } else if opens_object(first) && json::fields(first, options).is_ok() {
            Some(&LIKE_JSON)
        } else {
            self.is_table(first, options).then_some(&LIKE_TABLE)
        }
    }

    /// A first line that is cut off or a stray message does not make the objects after it plain text.
    fn is_json_lines(&self) -> bool {
        let objects = self.lines().filter(|line| opens_object(line) && line.ends_with('}')).count();
        opens_object(&self.0) || 2 * objects > self.lines().count()
    }

    fn is_sequences(&self) -> bool {
        let mut lines = self.lines().filter(|line| !line.starts_with(';'));
        match lines.next().and_then(|header| header.chars().next()) {
            Some('>') => {
                let body: String = lines.filter(|line| !line.starts_with('>')).collect();
                is_sequence(&body)
            }
            Some('@') => {
                lines.next().is_some_and(is_sequence) && lines.next().is_some_and(|line| line.starts_with('+'))
            }
            _ => false,
        }
    }

    /// Whether the first line is a header with the field in it, and the second is as wide.
    fn is_table(&self, first: &str, options: &ReadOptions) -> bool {
        let Some(second) = self.lines().nth(1) else { return false };
        [',', '\t', ';'].into_iter().map(Dialect::new).any(|dialect| {
            let header = dialect.split(first).unwrap_or_default();
            let is_as_wide = dialect.split(second).ok().is_none_or(|cells| cells.len() == header.len());
            header.len() > 1 && find_field(&header, &options.field).is_ok() && is_as_wide
        })
    }
}

fn opens_object(text: &str) -> bool {
    let inside = text.trim_start().strip_prefix('{').unwrap_or_default();
    inside.trim_start().starts_with('"') && inside.contains(':')
}

/// Whether these are bases or a protein, and not the words of a quoted message.
fn is_sequence(letters: &str) -> bool {
    let bases = letters.bytes().filter(|byte| b"ACGTUN-".contains(&byte.to_ascii_uppercase())).count();
    let is_protein =
        letters.len() >= 30 && letters.bytes().all(|byte| byte.is_ascii_uppercase() || b"*-".contains(&byte));
    is_protein || (letters.len() >= 4 && 10 * bases >= 9 * letters.len())
}
