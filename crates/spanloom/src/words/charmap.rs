//! From each character to its token and back, so that a model can be asked about one character.

use spanloom_core::Slot;

use crate::batch::truncation;
use crate::{Error, Offsets, Options, Result, Role, Span, Tokenizer, Unit, bad_input};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Repaired,
    Legacy,
}

/// Words or tokens, mapped both ways to the characters of a text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CharMap {
    /// The words or tokens.
    pub items: Vec<String>,
    /// For each character, its item. Whitespace has none.
    pub char_to_item: Vec<Option<u32>>,
    /// For each item, its characters.
    pub spans: Vec<Span>,
}

/// Splits a text into runs of ASCII letters and digits, and single other characters. Whitespace belongs to no word.
pub fn wordize_and_map(text: &str) -> CharMap {
    wordize(text, Mode::Repaired)
}

pub(super) fn wordize(text: &str, mode: Mode) -> CharMap {
    let (mut map, mut in_run) = (CharMap::default(), false);
    for (at, c) in (0..).zip(text.chars()) {
        let continues = std::mem::replace(&mut in_run, c.is_ascii_alphanumeric()) && in_run;
        if c == ' ' || (c.is_whitespace() && mode == Mode::Repaired) {
            map.char_to_item.push(None);
            continue;
        }
        if !continues {
            map.items.push(String::new());
            map.spans.push(Span::new(at, at));
        }
        let word = map.items.len() - 1;
        map.items[word].push(c);
        map.spans[word].end += 1;
        map.char_to_item.push(Some(word as u32));
    }
    map
}

/// Tokenizes each word of [`wordize_and_map`] alone. A word that gives no token gets the unknown token, if there is one.
pub fn tokenize_and_map(tokenizer: &Tokenizer, text: &str) -> Result<CharMap> {
    Ok(tokenize(tokenizer, text, Mode::Repaired)?.0)
}

/// The map, and the id of each token.
pub(super) fn tokenize(tokenizer: &Tokenizer, text: &str, mode: Mode) -> Result<(CharMap, Vec<u32>)> {
    let (words, is_legacy, unk_id) = (wordize(text, mode), mode == Mode::Legacy, tokenizer.role_id(Role::Unk));
    let options = Options::new().add_special_tokens(false).unit(Unit::Char).offsets(if is_legacy {
        Offsets::Hf
    } else {
        Offsets::Source
    });
    let batch = tokenizer.encode_batch(&words.items, &options)?;
    let unknown = if is_legacy { Some("[UNK]") } else { unk_id.and_then(|id| tokenizer.id_to_token(id)) };
    let char_to_item = words.char_to_item.iter().map(|word| word.filter(|_| is_legacy)).collect();
    let (mut map, mut ids) = (CharMap { char_to_item, ..CharMap::default() }, Vec::new());
    for (encoding, &word) in batch.iter().zip(&words.spans) {
        let (tokens, first, mut reached) = (encoding.tokens()?, map.items.len(), word.start);
        if tokens.is_empty() || (is_legacy && tokens == ["[UNK]"]) {
            map.items.extend(unknown.map(String::from));
            map.spans.extend(unknown.map(|_| word));
            ids.extend(unknown.map(|token| tokenizer.token_to_id(token).or(unk_id).unwrap_or(0)));
        } else {
            for (token, span) in tokens.into_iter().zip(encoding.spans()?) {
                let start = reached;
                reached += Unit::Char.len_of(token.strip_prefix("##").unwrap_or(&token)) as u32;
                map.spans.push(match mode {
                    Mode::Legacy => Span::new(start, reached),
                    Mode::Repaired if word.len() == 1 => word,
                    Mode::Repaired => Span::new(word.start + span.start, word.start + span.end),
                });
                map.items.push(token.into_owned());
            }
            ids.extend(encoding.ids());
        }
        for token in (first..map.items.len()).take(if word.len() == 1 && !is_legacy { 1 } else { usize::MAX }) {
            let overrun = || {
                Error::legacy(format_args!(
                    "the tokens of the character at {} run past the end of the text",
                    word.start
                ))
            };
            map.char_to_item.get_mut(map.spans[token].range()).ok_or_else(overrun)?.fill(Some(token as u32));
        }
    }
    Ok((map, ids))
}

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
    /// With framing tokens.
    pub input_ids: Vec<u32>,
    /// The index in `input_ids` of the character's token.
    pub position_id: usize,
    /// What is kept of the text, in lower case.
    pub text: String,
    /// The tokens of `text`, without framing tokens.
    pub map: CharMap,
}

/// The window around each of some characters of a text.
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
    /// Where each character went in lower-casing.
    moved: Vec<usize>,
    map: CharMap,
    ids: Vec<u32>,
}

impl Context {
    fn new(tokenizer: &Tokenizer, chars: &[char], mode: Mode) -> Result<Self> {
        let lower = String::from_iter(chars).to_lowercase();
        let width = |c: &char| if mode == Mode::Legacy { 1 } else { c.to_lowercase().len() };
        let moved = chars.iter().scan(0, |at, c| Some(std::mem::replace(at, *at + width(c)))).collect();
        let (map, ids) = tokenize(tokenizer, &lower, mode)?;
        Ok(Self { chars: lower.chars().collect(), moved, map, ids })
    }

    fn window(&self, position: usize, frame: &[Slot], room: usize) -> Option<QueryWindow> {
        let (Self { map, ids, .. }, token) = (self, self.map.char_to_item[self.moved[position]]? as usize);
        let first = token.saturating_sub(room / 2).min(ids.len().saturating_sub(room));
        let kept = first..ids.len().min(first.saturating_add(room));
        let cut = if kept.len() == ids.len() {
            Span::from(0..self.chars.len())
        } else {
            Span::new(map.spans[first].start, map.spans[kept.end - 1].end)
        };
        let (mut input_ids, mut position_id) = (Vec::new(), 0);
        for slot in frame {
            match *slot {
                Slot::Token { id, .. } => input_ids.push(id),
                Slot::Sequence { .. } => {
                    position_id = input_ids.len() + token - first;
                    input_ids.extend(&ids[kept.clone()]);
                }
            }
        }
        let shift = |span: &Span| Span::new(span.start.saturating_sub(cut.start), span.end.saturating_sub(cut.start));
        let map = CharMap {
            items: map.items[kept.clone()].into(),
            char_to_item: map
                .char_to_item
                .get(cut.range())?
                .iter()
                .map(|item| item.map(|item| item.saturating_sub(first as u32)))
                .collect(),
            spans: map.spans[kept].iter().map(shift).collect(),
        };
        Some(QueryWindow { input_ids, position_id, text: self.chars[cut.range()].iter().collect(), map })
    }
}

pub(super) fn windows(
    tokenizer: &Tokenizer,
    text: &str,
    positions: &[usize],
    query: &Query,
    mode: Mode,
) -> Result<Vec<QueryWindow>> {
    let by_name = |name: &str| {
        let id = tokenizer
            .token_to_id(name)
            .or(tokenizer.role_id(Role::Unk))
            .ok_or_else(|| Error::legacy(format_args!("the model has no {name}")))?;
        Result::<_>::Ok(Slot::Token { id, token: name.into(), type_id: 0 })
    };
    let frame = match mode {
        Mode::Legacy => vec![by_name("[CLS]")?, Slot::Sequence { index: 0, type_id: 0 }, by_name("[SEP]")?],
        Mode::Repaired => tokenizer.engine().frame(false, true)?.into(),
    };
    let (room, chars): (_, Vec<char>) = (truncation::budget(query.max_len, &frame, "max_len")?, text.chars().collect());
    if room == 0 || query.window_size.is_some_and(|size| size < 2) {
        return Err(bad_input!(
            "the window has no room for the character; raise max_len, or make window_size at least 2"
        ));
    }
    let whole = query.window_size.is_none().then(|| Context::new(tokenizer, &chars, mode)).transpose()?;
    let window = |&position: &usize| {
        let c = chars
            .get(position)
            .ok_or_else(|| bad_input!("the query {position} is outside the text of {} characters", chars.len()))?;
        let half = query.window_size.unwrap_or(0) / 2;
        let near = position.saturating_sub(half)..chars.len().min(position.saturating_add(half));
        let found = match &whole {
            Some(whole) => whole.window(position, &frame, room),
            None => Context::new(tokenizer, &chars[near.clone()], mode)?.window(position - near.start, &frame, room),
        };
        found.ok_or_else(|| {
            bad_input!("the query {position} is {c:?}, which has no token; ask about a visible character")
        })
    };
    positions.iter().map(window).collect()
}
