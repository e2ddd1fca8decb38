use serde_json::Value;
use spanloom::align::{Budget, Entity, LabelOptions, Overlaps, Scheme, Subwords};
use spanloom::{Result, bad_input};
use spanloom_io::{Cell, Shape};

use crate::arguments::{Inputs, Model, Rows, Tokens};
use crate::job::{Job, in_block};
use crate::note;

/// Turn entities with character spans into tagged windows for training
///
/// A record has a text and a list of entities, each [start, end, name] or an object with start, end and label. Each row
/// is a window, with the index of its record, its ids and spans, and its labels as ids and as tags. Ignored tokens have
/// the label -100 and an empty tag.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  spanloom label -m google-bert/bert-base-cased --names PER,LOC annotated.jsonl -o train.jsonl"
)]
pub(crate) struct Label {
    #[command(flatten)]
    model: Model,
    /// The field that holds the entities
    #[arg(long, default_value = "entities", value_name = "NAME")]
    entities: String,
    /// The entity types, or all tags with O, in the order of their ids [default: types as they occur]
    #[arg(long, value_delimiter = ',')]
    names: Option<Vec<String>>,
    /// BIO, BIOES or IO
    #[arg(long, default_value = "BIO")]
    scheme: Scheme,
    /// Which tokens of a word carry a tag: all or first
    #[arg(long, default_value = "all", value_name = "WHICH")]
    subwords: Subwords,
    /// What to do with entities that overlap: raise, or keep the longest
    #[arg(long, default_value = "raise", value_name = "HOW")]
    overlaps: Overlaps,
    /// The most tokens in a window, framing tokens included
    #[arg(long, default_value_t = 384, value_name = "N")]
    max_tokens: usize,
    /// The tokens that a window repeats of the one before [default: a third of --max-tokens]
    #[arg(long, value_name = "N")]
    overlap: Option<usize>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    tokens: Tokens,
    #[command(flatten)]
    rows: Rows,
}

fn entity(value: &Value) -> Option<Entity> {
    let part = |index: usize, keys: &[&str]| value.get(index).or_else(|| keys.iter().find_map(|key| value.get(key)));
    let position = |value: &Value| u32::try_from(value.as_u64()?).ok();
    let span = (position(part(0, Entity::KEYS[0])?)?, position(part(1, Entity::KEYS[1])?)?);
    Some(Entity::new(span, part(2, Entity::KEYS[2])?.as_str()?))
}

/// A spreadsheet holds the list as text.
fn entities(json: &str) -> Result<Vec<Entity>> {
    let wrong =
        |value: &dyn ToString| bad_input!("{:.80} is not a list of entities like [[0, 4, \"PER\"]]", value.to_string());
    match serde_json::from_str(json).map_err(|_| wrong(&json))? {
        Value::Null => Ok(Vec::new()),
        Value::String(text) if text.trim().is_empty() => Ok(Vec::new()),
        Value::String(text) if text.trim_start().starts_with('[') => entities(&text),
        Value::Array(all) => all.iter().map(|value| entity(value).ok_or_else(|| wrong(&json))).collect(),
        other => Err(wrong(&other)),
    }
}

impl Label {
    pub fn run(self) -> Result<()> {
        let fields = [&self.rows.keep[..], std::slice::from_ref(&self.entities)].concat();
        let (mut job, tokenizer) = (Job::texts(&self.inputs, &fields)?, self.model.load()?);
        let budget = Budget::new(self.max_tokens).overlap(self.overlap.unwrap_or(self.max_tokens / 3));
        let options = LabelOptions::new().scheme(self.scheme).subwords(self.subwords).overlaps(self.overlaps);
        let mut table = self.rows.table(&[
            ("record", Shape::Int),
            ("ids", Shape::TokenInts),
            ("spans", Shape::TokenSpans),
            ("labels", Shape::TokenInts),
            ("tags", Shape::Texts),
        ])?;
        let (mut names, mut all_tags) = (self.names.clone().unwrap_or_default(), Vec::new());
        let mut seen = std::collections::HashSet::new();
        while let Some((block, before)) = job.block()? {
            let found = block.iter().map(|record| {
                record.extra[fields.len() - 1]
                    .json()
                    .and_then(|json| entities(&json))
                    .map_err(|error| record.locate(error))
            });
            let found = found.collect::<Result<Vec<_>>>()?;
            for entity in found.iter().flatten().filter(|_| self.names.is_none()) {
                names.extend(seen.insert(entity.name.clone()).then(|| entity.name.clone()));
            }
            let windows = tokenizer.windows(&block, None, budget, &self.tokens.options()).map_err(in_block(&block))?;
            let labels =
                windows.label(&found, &options.clone().names(Some(names.clone()))).map_err(in_block(&block))?;
            labels
                .misaligned
                .iter()
                .try_for_each(|(row, _)| job.lose("entities with an edge inside a token", 1, &block[*row]))?;
            labels
                .overlapping
                .iter()
                .try_for_each(|(row, _)| job.lose("entities inside a longer one", 1, &block[*row]))?;
            let mut ids = labels.ids.iter().map(|&id| id as i32);
            for (window, source) in windows.iter().zip(windows.source_rows()) {
                let ids: Vec<_> = ids.by_ref().take(window.len()).collect();
                let tags: Vec<_> =
                    ids.iter().map(|&id| labels.names.get(id as usize).map_or("", String::as_str)).collect();
                let record = Cell::Int(before as i64 + i64::from(source));
                let cells = [
                    record,
                    Cell::Ids(window.ids()),
                    Cell::Spans(window.spans()?),
                    Cell::Ints(&ids),
                    Cell::Texts(&tags),
                ];
                table.push(self.rows.kept(&block[source as usize]).chain(cells))?;
            }
            all_tags = labels.names;
        }
        job.finish()?;
        if self.names.is_none() && !all_tags.is_empty() {
            note(format_args!("for the same label ids in another run, pass --names {}", all_tags.join(",")));
        }
        table.finish()
    }
}
