//! Lists that were written into a cell as Python prints them, which is what pandas does with a column of lists.

use std::iter::Peekable;
use std::str::Chars;

use serde_json::Value;

const MAX_DEPTH: usize = 16;

/// The list in a cell, written as JSON or as Python and NumPy print one. `None` if the cell is anything else.
///
/// `['We', "n't"]`, `['We' 'ran']` and `[(0, 3, 'PER')]` are lists. One that NumPy shortened with `...` is not.
pub fn list_as_json(cell: &str) -> Option<Vec<Value>> {
    let cell = cell.trim();
    if !cell.starts_with(['[', '(']) || !cell.ends_with([']', ')']) {
        return None;
    }
    if let Ok(items) = serde_json::from_str(cell) {
        return Some(items);
    }
    // Python puts no space after a bracket. Running text that was cut into words does: `[ 'tis so ' ]`.
    if cell[1..].starts_with(' ') {
        return None;
    }
    let mut parser = Parser(cell.chars().peekable());
    match parser.value(0)? {
        Value::Array(items) if parser.0.peek().is_none() => Some(items),
        _ => None,
    }
}

struct Parser<'a>(Peekable<Chars<'a>>);

impl Parser<'_> {
    fn skip_spaces(&mut self) {
        while self.0.next_if(|c| c.is_whitespace()).is_some() {}
    }

    /// Takes this character if it comes next, spaces aside.
    fn takes(&mut self, wanted: char) -> bool {
        self.skip_spaces();
        self.0.next_if_eq(&wanted).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        self.skip_spaces();
        match self.0.next_if(|c| "[({'\"".contains(*c)) {
            _ if depth > MAX_DEPTH => None,
            Some('[') => self.items(']', depth),
            Some('(') => self.tuple(depth),
            Some('{') => self.members(depth),
            Some(quote) => self.string(quote).map(Value::String),
            None => self.word(),
        }
    }

    /// NumPy writes no commas between items.
    fn items(&mut self, end: char, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        while !self.takes(end) {
            items.push(self.value(depth + 1)?);
            self.takes(',');
        }
        Some(Value::Array(items))
    }

    /// Without a comma, parentheses make no tuple: `("so")` is text.
    fn tuple(&mut self, depth: usize) -> Option<Value> {
        let first = self.value(depth + 1)?;
        let Value::Array(mut items) = self.takes(',').then(|| self.items(')', depth))?? else { return None };
        items.insert(0, first);
        Some(Value::Array(items))
    }

    fn members(&mut self, depth: usize) -> Option<Value> {
        let mut members = serde_json::Map::new();
        while !self.takes('}') {
            let Value::String(name) = self.value(depth + 1)? else { return None };
            let value = self.takes(':').then(|| self.value(depth + 1))??;
            members.insert(name, value);
            self.takes(',');
        }
        Some(Value::Object(members))
    }

    fn word(&mut self) -> Option<Value> {
        let is_part = |c: &char| c.is_ascii_alphanumeric() || "+-.".contains(*c);
        let word: String = std::iter::from_fn(|| self.0.next_if(is_part)).collect();
        match word.as_str() {
            "None" => Some(Value::Null),
            "True" => Some(Value::Bool(true)),
            "False" => Some(Value::Bool(false)),
            number => number.parse().ok().map(Value::Number),
        }
    }

    fn string(&mut self, quote: char) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.0.next()? {
                '\\' => text.push(self.escape()?),
                c if c == quote => return Some(text),
                c => text.push(c),
            }
        }
    }

    /// Reads what follows a backslash. These are all the escapes that `repr` writes.
    fn escape(&mut self) -> Option<char> {
        let len = match self.0.next()? {
            'n' => return Some('\n'),
            'r' => return Some('\r'),
            't' => return Some('\t'),
            c @ ('\\' | '\'' | '"') => return Some(c),
            'x' => 2,
            'u' => 4,
            'U' => 8,
            _ => return None,
        };
        let digits: String = self.0.by_ref().take(len).collect();
        let code = u32::from_str_radix(&digits, 16).ok()?;
        Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
    }
}
