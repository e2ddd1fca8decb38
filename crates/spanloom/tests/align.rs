//! Windows, labels, answers, chunks and views, as a program outside the crate uses them.

use spanloom::align::{AnswerOptions, Budget, Entity, IGNORED, LabelOptions, Overlaps, Predictions, Scheme, Subwords};
use spanloom::{ErrorKind, Options, Result, Span, Tokenizer, Unit, view};

const TEXT: &str = "Zoë flew from São Paulo to New York City";

fn bert() -> Result<Tokenizer> {
    Tokenizer::from_pretrained("google-bert/bert-base-uncased")
}

fn gpt2() -> Result<Tokenizer> {
    Tokenizer::from_pretrained("openai-community/gpt2")
}

/// The span of a part of [`TEXT`].
fn span_of(part: &str, unit: Unit) -> Span {
    let start = unit.len_of(&TEXT[..TEXT.find(part).unwrap()]);
    (start..start + unit.len_of(part)).into()
}

#[test]
fn entities_come_back_through_windows_in_every_unit_and_scheme() -> Result<()> {
    let tokenizer = gpt2()?;
    for unit in [Unit::Utf8, Unit::Char, Unit::Utf16] {
        let windows = tokenizer.windows([TEXT], None, Budget::new(4).overlap(1), &Options::new().unit(unit))?;
        let places = ["São Paulo", "New York City"].map(|place| Entity::new(span_of(place, unit), "LOC"));
        for scheme in [Scheme::Bio, Scheme::Bioes, Scheme::Io] {
            for subwords in [Subwords::All, Subwords::First] {
                let labels = windows.label(&[&places], &LabelOptions::new().scheme(scheme).subwords(subwords))?;
                assert_eq!(windows.entities(Predictions::Ids(&labels.ids), &labels.names, subwords)?, [&places]);
            }
        }
    }
    Ok(())
}

#[test]
fn entities_that_tags_cannot_express_are_reported() -> Result<()> {
    let batch = bert()?.encode_batch([TEXT], &Options::new())?;
    let [city, state, half_word] =
        ["New York City", "New York", "fl"].map(|part| Entity::new(span_of(part, Unit::Utf8), "X"));
    let entities = [[city, state.clone(), half_word.clone()]];
    assert_eq!(batch.label(&entities, &LabelOptions::new()).unwrap_err().kind(), ErrorKind::Input);

    let labels = batch.label(&entities, &LabelOptions::new().overlaps(Overlaps::Longest))?;
    assert_eq!(labels.overlapping, [(0, state)]);
    assert_eq!(labels.misaligned, [(0, half_word)]);
    assert_eq!(labels.ids[0], IGNORED);
    Ok(())
}

#[test]
fn an_answer_is_located_in_its_window_and_found_again() -> Result<()> {
    let windows = bert()?.windows([TEXT], Some(vec!["Where?"]), Budget::new(9).overlap(2), &Options::new())?;
    let answer = span_of("New York", Unit::Utf8);
    let located = windows.locate(&[Some(answer)])?;
    assert_eq!(located[0], None);

    let mut starts = vec![0.0; windows.ids().len()];
    let mut ends = starts.clone();
    for (tokens, &row_start) in located.iter().zip(windows.row_splits()) {
        if let Some(tokens) = tokens {
            starts[row_start as usize + tokens.start] = 2.0;
            ends[row_start as usize + tokens.end - 1] = 1.0;
        }
    }
    assert_eq!(windows.answers(&starts, &ends, &AnswerOptions::new())?[0].unwrap().span, answer);
    let one_token = windows.answers(&starts, &ends, &AnswerOptions::new().max_tokens(Some(1)))?;
    assert_eq!(one_token[0].unwrap().span, span_of("New", Unit::Utf8));
    Ok(())
}

#[test]
fn chunks_fit_their_budget_and_lose_only_whitespace() -> Result<()> {
    let tokenizer = bert()?;
    let text = format!("{TEXT}. ").repeat(5);
    let chunks = tokenizer.chunks(&text, Budget::new(16), &Options::new())?;
    for chunk in &chunks {
        assert_eq!(&text[chunk.span.range()], chunk.text);
        assert_eq!(tokenizer.encode(chunk.text, &Options::new())?.len(), chunk.n_tokens);
        assert!(chunk.n_tokens <= 16 && chunk.text.ends_with('.'));
    }
    assert_eq!(chunks.iter().map(|chunk| chunk.text).collect::<Vec<_>>().join(" "), text.trim_end());
    Ok(())
}

#[test]
fn a_page_shows_markup_as_text_and_refuses_two_texts() -> Result<()> {
    let tokenizer = bert()?;
    let encoding = tokenizer.encode("<script>", &Options::new())?;
    let html = view::page(&[("BERT", &encoding)])?;
    assert!(html.contains(">[CLS]</span>") && html.contains(">&lt;</span>") && !html.contains("<script"));

    let other = tokenizer.encode(TEXT, &Options::new())?;
    assert_eq!(view::page(&[("one", &encoding), ("other", &other)]).unwrap_err().kind(), ErrorKind::Input);
    Ok(())
}
