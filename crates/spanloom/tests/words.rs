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

#[cfg(unix)]
mod pipes {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    use std::sync::mpsc;
    use std::time::Duration;

    use spanloom::words::Sentence;

    use super::*;

    /// The first sentences of a pipe that has been given `text` and stays open. Fails if the reader waits for more.
    fn read_from_open_pipe(text: &str, count: usize, choose: fn(ConllReader) -> ConllReader) -> Result<Vec<Sentence>> {
        let (read_end, mut write_end) = std::io::pipe()?;
        write_end.write_all(text.as_bytes())?;
        let reader = choose(ConllReader::open(format!("/dev/fd/{}", read_end.as_raw_fd()), tagged())?);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(reader.take(count).collect()).is_ok());
        receiver.recv_timeout(Duration::from_secs(20)).unwrap_or_else(|_| panic!("{text:?} is held back"))
    }

    #[test]
    fn a_sentence_comes_at_once_if_its_columns_are_beyond_doubt() -> Result<()> {
        for (text, tag) in [
            ("Hello O\nthere O\n\n", "O"),
            ("Hello UH\n\n", "UH"),
            ("# A comment alone\n\nHello\tO\n\n", "O"),
            ("word pos ner\nHello UH O\n\n", "O"),
            ("# global.columns = NER FORM POS\nO Hello UH\n\n", "O"),
        ] {
            let sentences = read_from_open_pipe(text, 1, |reader| reader)?;
            assert_eq!(sentences[0].words[0], "Hello", "{text:?}");
            assert_eq!(sentences[0].tags[0], tag, "{text:?}");
        }
        let choose = |reader: ConllReader| reader.word_column(Some(1)).tag_column(Some(2));
        assert_eq!(read_from_open_pipe("a Hello UH O\n\n", 1, choose)?[0].tags, ["UH"]);
        Ok(())
    }

    #[test]
    fn the_reader_waits_while_either_column_may_hold_the_tags() -> Result<()> {
        let sentences = read_from_open_pipe("O Hello\nO there\n\nB-PER Ada\nO left\n\n", 1, |reader| reader)?;
        assert_eq!(sentences[0].words, ["Hello", "there"]);
        Ok(())
    }

    #[test]
    fn the_first_sentence_does_not_fix_how_tags_are_spelled() -> Result<()> {
        let sentences = read_from_open_pipe("好 S\n\n北 B\n京 E\n\n", 2, |reader| reader)?;
        assert_eq!(sentences[1].entities_in(Unit::Char), [spanloom::align::Entity::new(0..2, "")]);
        Ok(())
    }
}
