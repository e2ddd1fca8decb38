//! A model's input for a question about one character, such as how a Chinese character is pronounced.
//!
//! The text is narrowed twice, as in g2pW: to `window_size` characters around the one that is asked about, and, after
//! it is lower-cased and tokenized, to `max_len` tokens around that character's token. Positions count code points.

use std::ops::Range;

use spanloom_core::Slot;

use super::CharMap;
use super::charmap::{Mode, Tokenized, tokenize};
use crate::batch::truncation;
use crate::{Error, Result, Role, Span, Tokenizer, bad_input};

/// How much of a text a query sees. By default all of it, up to 512 tokens.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Query {
    window_size: Option<usize>,
    max_len: usize,
}

impl Default for Query {
    fn default() -> Self {
        Self { window_size: None, max_len: 512 }
    }
}

impl Query {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most characters around the one that is asked about.
    pub fn window_size(self, window_size: Option<usize>) -> Self {
        Self { window_size, ..self }
    }

    /// The most ids, framing tokens included.
    pub fn max_len(self, max_len: usize) -> Self {
        Self { max_len, ..self }
    }
}

/// A model's input for a question about one character.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueryWindow {
    /// The ids of the window, with framing tokens.
    pub input_ids: Vec<u32>,
    /// The index in `input_ids` of the character's token.
    pub position_id: usize,
    /// What is kept of the text, in lower case.
    pub text: String,
    /// The tokens of `text`, without framing tokens.
    pub map: CharMap,
}

/// The window around each of some characters of a text.
///
/// ```
/// use spanloom::Tokenizer;
/// use spanloom::words::{Query, query_windows};
///
/// let tokenizer = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
/// let windows = query_windows(&tokenizer, "We read a book", &[3], &Query::new().max_len(5))?;
/// assert_eq!(windows[0].text, "we read a");
/// assert_eq!(tokenizer.id_to_token(windows[0].input_ids[windows[0].position_id]), Some("read"));
/// # Ok::<(), spanloom::Error>(())
/// ```
pub fn query_windows(
    tokenizer: &Tokenizer,
    text: &str,
    positions: &[usize],
    query: &Query,
) -> Result<Vec<QueryWindow>> {
    windows(tokenizer, text, positions, query, Mode::Repaired)
}

/// Some text in lower case, tokenized.
struct Context {
    chars: Vec<char>,
    /// For each character of the original text, its position in `chars`. Lower-casing turns `İ` into two characters.
    lowered_positions: Vec<usize>,
    tokens: Tokenized,
}

impl Context {
    fn new(tokenizer: &Tokenizer, chars: &[char], mode: Mode) -> Result<Self> {
        let lower = String::from_iter(chars).to_lowercase();
        let mut lowered_positions = Vec::with_capacity(chars.len());
        let mut position = 0;
        for c in chars {
            lowered_positions.push(position);
            position += if mode == Mode::Legacy { 1 } else { c.to_lowercase().len() };
        }
        Ok(Self { chars: lower.chars().collect(), lowered_positions, tokens: tokenize(tokenizer, &lower, mode)? })
    }

    /// At most `room` tokens around the character at `position`, in their frame. `None` if it has no token.
    fn window(&self, position: usize, frame: &[Slot], room: usize) -> Option<QueryWindow> {
        let Tokenized { map, ids } = &self.tokens;
        let token = map.char_to_item[self.lowered_positions[position]]? as usize;
        // The token is in the middle, unless that would waste room at an end of the text.
        let first = token.saturating_sub(room / 2).min(ids.len().saturating_sub(room));
        let kept_tokens = first..ids.len().min(first.saturating_add(room));
        let kept_chars = if kept_tokens.len() == ids.len() {
            Span::from(0..self.chars.len())
        } else {
            Span::new(map.spans[first].start, map.spans[kept_tokens.end - 1].end)
        };

        let mut input_ids = Vec::new();
        let mut position_id = 0;
        for slot in frame {
            match *slot {
                Slot::Token { id, .. } => input_ids.push(id),
                Slot::Sequence { .. } => {
                    position_id = input_ids.len() + token - first;
                    input_ids.extend(&ids[kept_tokens.clone()]);
                }
            }
        }
        let map = part_of(map, kept_tokens, kept_chars)?;
        let text = self.chars[kept_chars.range()].iter().collect();
        Some(QueryWindow { input_ids, position_id, text, map })
    }
}

/// The map of some tokens and their characters, both counted from 0 again.
fn part_of(map: &CharMap, tokens: Range<usize>, chars: Span) -> Option<CharMap> {
    let shift_item = |item: &Option<u32>| item.map(|item| item.saturating_sub(tokens.start as u32));
    let shift_span =
        |span: &Span| Span::new(span.start.saturating_sub(chars.start), span.end.saturating_sub(chars.start));
    Some(CharMap {
        items: map.items[tokens.clone()].into(),
        char_to_item: map.char_to_item.get(chars.range())?.iter().map(shift_item).collect(),
        spans: map.spans[tokens.clone()].iter().map(shift_span).collect(),
    })
}

/// `[CLS]`, the text and `[SEP]`, which g2pW writes whatever the model's own frame is.
fn legacy_frame(tokenizer: &Tokenizer) -> Result<Vec<Slot>> {
    let by_name = |name: &str| match tokenizer.token_to_id(name).or(tokenizer.role_id(Role::Unk)) {
        Some(id) => Ok(Slot::Token { id, token: name.into(), type_id: 0 }),
        None => Err(Error::legacy(format_args!("the model has no {name}"))),
    };
    Ok(vec![by_name("[CLS]")?, Slot::Sequence { index: 0, type_id: 0 }, by_name("[SEP]")?])
}

pub(super) fn windows(
    tokenizer: &Tokenizer,
    text: &str,
    positions: &[usize],
    query: &Query,
    mode: Mode,
) -> Result<Vec<QueryWindow>> {
    let frame = match mode {
        Mode::Legacy => legacy_frame(tokenizer)?,
        Mode::Repaired => tokenizer.engine().frame(false, true)?.into(),
    };
    let room = truncation::budget(query.max_len, &frame, "max_len")?;
    if room == 0 || query.window_size.is_some_and(|size| size < 2) {
        return Err(bad_input!(
            "the window has no room for the character; raise max_len, or make window_size at least 2"
        ));
    }
    let chars: Vec<char> = text.chars().collect();
    // Without a window size, all queries see the same text, which is then tokenized only once.
    let shared = match query.window_size {
        None => Some(Context::new(tokenizer, &chars, mode)?),
        Some(_) => None,
    };
    let half = query.window_size.unwrap_or(0) / 2;

    let mut windows = Vec::with_capacity(positions.len());
    for &position in positions {
        let Some(c) = chars.get(position) else {
            return Err(bad_input!("the query {position} is outside the text of {} characters", chars.len()));
        };
        let window = if let Some(context) = &shared {
            context.window(position, &frame, room)
        } else {
            let start = position.saturating_sub(half);
            let end = chars.len().min(position.saturating_add(half));
            Context::new(tokenizer, &chars[start..end], mode)?.window(position - start, &frame, room)
        };
        let Some(window) = window else {
            return Err(bad_input!("the query {position} is {c:?}, which has no token; ask about a visible character"));
        };
        windows.push(window);
    }
    Ok(windows)
}
