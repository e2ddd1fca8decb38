//! Word lists and CoNLL files, as a program outside the crate uses them.

use spanloom::align::LabelOptions;
use spanloom::words::{ConllFormat, ConllReader, Pooling, Spacing, detokenize_in, pool, subtokenize};
use spanloom::{Input, Options, Result, Span, Tokenizer, Unit};

fn bert() -> Result<Tokenizer> {
    Tokenizer::from_pretrained("google-bert/bert-base-uncased")
}

fn tagged() -> ConllFormat {
    ConllFormat::Tagged(Spacing::new())
}

#[test]
fn words_have_spans_in_the_chosen_unit_and_the_same_subwords_in_each() -> Result<()> {
    let tokenizer = bert()?;
    for (unit, start) in [(Unit::Utf8, 11), (Unit::Char, 7), (Unit::Utf16, 8)] {
        let sentence = detokenize_in(&["Zoë", "🦓", ",", "tokenizer"], &Spacing::new(), unit);
        assert_eq!(sentence.text, "Zoë 🦓, tokenizer");
        assert_eq!(sentence.unit(), unit);
        assert_eq!(sentence.spans[3], Span::new(start, start + 9));

        let words = subtokenize::<String>(&[sentence], &tokenizer, &Options::new())?;
        assert_eq!(words.ranges, [1..2, 2..3, 3..4, 4..6]);
        let vectors = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
        assert_eq!(pool(&vectors, 1, words.flat_ranges(), Pooling::Mean)?, [1.0, 2.0, 3.0, 4.5]);
    }
    Ok(())
}

#[test]
fn entities_in_the_unit_of_a_batch_label_the_right_tokens() -> Result<()> {
    let tokenizer = bert()?;
    let input = Input::new("input".into(), Box::new("🦓 O\nin O\nSão B-LOC\nPaulo I-LOC\n".as_bytes()), None)?;
    let sentence = ConllReader::new(input, tagged()).next().unwrap()?;
    for unit in [Unit::Utf8, Unit::Char, Unit::Utf16] {
        let batch = tokenizer.encode_batch([&sentence.text], &Options::new().unit(unit))?;
        let labels = batch.label(&[sentence.entities_in(unit)], &LabelOptions::new())?;
        assert_eq!(labels.ids, [-100, 0, 0, 1, 2, -100]);
        assert!(labels.misaligned.is_empty());
    }
    Ok(())
}
