//! The formats that have a record on each line.

use spanloom::Result;
use spanloom::internal::files::Lines;

use super::fields::Fields;
use super::found::{Found, Position};
use super::{ReadOptions, Reader, json};
use crate::Concern;

pub(super) const BLANK_LINES: Concern = Concern::remark("blank lines passed over").advising("--keep-blank reads them");

pub(super) struct TextLines(pub Lines);

impl Reader for TextLines {
    fn read(&mut self, options: &ReadOptions, found: &mut Found) -> Result<bool> {
        if !self.0.advance()? {
            return Ok(false);
        }
        let position = Position::Line(self.0.number());
        match self.0.text() {
            Ok(line) if line.trim().is_empty() && !options.keep_blank => found.note(position, &BLANK_LINES, 1),
            Ok(line) => found.record(position, Fields::plain(line.into(), options)),
            Err(error) => found.bad(error, 1),
        }
        Ok(true)
    }
}

pub(super) struct JsonLines(pub Lines);

impl Reader for JsonLines {
    fn read(&mut self, options: &ReadOptions, found: &mut Found) -> Result<bool> {
        if !self.0.advance()? {
            return Ok(false);
        }
        match self.0.text() {
            Ok(line) if line.trim().is_empty() => {}
            Ok(line) => found.record(Position::Line(self.0.number()), json::fields(line, options)),
            Err(error) => found.bad(error, 1),
        }
        Ok(true)
    }
}
