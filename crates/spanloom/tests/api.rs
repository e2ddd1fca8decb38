//! The Rust API as a program uses it, with no model from outside.

use std::error::Error as _;
use std::io;
use std::num::NonZeroUsize;

use spanloom::align::{Budget, Entity, LabelOptions, Predictions, Subwords};
use spanloom::dna::{DnaTokenizer, Strand, WindowOptions};
use spanloom::train::{Preset, Trainer};
use spanloom::{
    AddedToken, Column, ErrorKind, Options, Padding, Result, Role, Side, Span, Tokenizer, Truncation, Unit,
};

const TEXT: &str = "Zoë flew to New York";

fn word_piece() -> Result<Tokenizer> {
    let mut trainer = Trainer::new(Preset::WordPiece, 100);
    trainer.feed(&[TEXT])?;
    trainer.finish()?.to_json().parse()
}

#[test]
fn spans_slice_the_text_and_count_other_units_on_request() -> Result<()> {
    let tokenizer = word_piece()?;
    let encoding = tokenizer.encode(TEXT, &Options::new().add_special_tokens(false))?;
    assert_eq!(
        encoding.spans()?.iter().map(|span| &TEXT[span.range()]).collect::<Vec<_>>(),
        ["Zoë", "flew", "to", "New", "York"]
    );
    assert_eq!(tokenizer.decode(encoding.ids(), false)?, "zoe flew to new york");
    assert_eq!(tokenizer.encode(TEXT, &Options::new().unit(Unit::Char))?.spans()?[1], Span::new(0, 3));
    Ok(())
}

#[test]
fn entities_come_back_through_windows() -> Result<()> {
    let windows = word_piece()?.windows([TEXT], None, Budget::new(5).overlap(1), &Options::new())?;
    let entities = [vec![Entity::new(13..21, "LOC")]];
    let labels = windows.label(&entities, &LabelOptions::new())?;
    assert_eq!(windows.entities(Predictions::Ids(&labels.ids), &labels.names, Subwords::All)?, entities);
    assert_eq!(windows.padded(&Padding::new())?.input_ids.len(), 10);
    Ok(())
}

#[test]
fn errors_have_a_kind_and_a_row() -> Result<()> {
    let error = word_piece()?.encode_pairs(["a", "b"], ["c"], &Options::new()).unwrap_err();
    assert_eq!((error.kind(), error.row().map(|row| row.0)), (ErrorKind::Input, Some(1)));
    assert_eq!("{}".parse::<Tokenizer>().unwrap_err().kind(), ErrorKind::Tokenizer);
    Ok(())
}

#[test]
fn each_text_of_a_pair_has_its_own_spans() -> Result<()> {
    let encoding = word_piece()?.encode_pair("Zoë flew", "York", &Options::new())?;
    assert_eq!(encoding.tokens()?, ["[CLS]", "zoe", "flew", "[SEP]", "york", "[SEP]"]);
    assert_eq!(encoding.type_ids(), [0, 0, 0, 0, 1, 1]);
    assert_eq!(encoding.sequence_ids(), [-1, 0, 0, -1, 1, -1]);
    assert_eq!(encoding.spans()?[4], Span::new(0, 4));
    assert_eq!(encoding.text(Some(1))?, "York");
    assert_eq!(encoding.tokens_for(Span::new(0, 4), Some(1))?, 4..5);
    assert!(encoding.text(Some(2)).is_err());
    Ok(())
}

#[test]
fn truncation_takes_from_the_end_and_the_text_that_were_named() -> Result<()> {
    let tokenizer = word_piece()?;
    let kept = |options: Options| tokenizer.decode(tokenizer.encode_pair(TEXT, "New York", &options)?.ids(), true);
    let limited = Options::new().max_length(Some(7));
    assert_eq!(kept(limited)?, "zoe flew new york");
    assert_eq!(kept(limited.truncation_side(Side::Left))?, "new york new york");
    assert_eq!(kept(limited.max_length(Some(9)).truncation(Truncation::OnlySecond))?, "zoe flew to new york new");
    assert!(kept(limited.truncation(Truncation::OnlySecond)).is_err());
    assert_eq!(tokenizer.encode(TEXT, &Options::new().max_length(Some(4)))?.truncated(), 3);
    Ok(())
}

#[test]
fn windows_overlap_and_keep_the_spans_of_the_document() -> Result<()> {
    let options = Options::new().add_special_tokens(false).max_length(Some(3)).overlap(Some(1));
    let batch = word_piece()?.encode_batch([TEXT, "York"], &options)?;
    assert_eq!(batch.source_rows().collect::<Vec<_>>(), [0, 0, 1]);
    let second = batch.get(1).unwrap();
    let words: Vec<_> = second.spans()?.iter().map(|span| &TEXT[span.range()]).collect();
    assert_eq!(words, ["to", "New", "York"]);
    Ok(())
}

#[test]
fn padding_fills_either_side_and_can_be_undone() -> Result<()> {
    let tokenizer = word_piece()?;
    let batch = tokenizer.encode_batch(["New York", "to"], &Options::new().add_special_tokens(false))?;
    let right = batch.padded(&Padding::new())?;
    assert_eq!(right.attention_mask, [1, 1, 1, 0]);
    assert_eq!(Some(right.input_ids[3]), tokenizer.role_id(Role::Pad).map(i64::from));

    let left = batch.padded(&Padding::new().side(Some(Side::Left)).multiple_of(Some(3)))?;
    assert_eq!(left.attention_mask, [0, 1, 1, 0, 0, 1]);
    let ids: Vec<i64> = batch.ids().iter().map(|&id| id.into()).collect();
    assert_eq!(batch.unpad(&left.input_ids, left.width, 1, Some(Side::Left))?, ids);

    let too_short = batch.padded(&Padding::new().length(Some(1))).unwrap_err();
    assert_eq!(too_short.place().as_deref(), Some("row 0"));
    Ok(())
}

#[test]
fn a_stream_decodes_to_the_same_text_as_one_call() -> Result<()> {
    let tokenizer = word_piece()?.with_added_tokens([AddedToken::special("<end>")])?;
    let encoding = tokenizer.encode("New York<end>", &Options::new())?;
    for (skip_special_tokens, expected) in [(true, "new york"), (false, "[CLS] new york <end> [SEP]")] {
        let mut stream = tokenizer.decode_stream(skip_special_tokens);
        let mut text = String::new();
        for &id in encoding.ids() {
            text += &stream.step(id)?;
        }
        text += &stream.finish()?;
        assert_eq!(text, expected);
        assert_eq!(tokenizer.decode(encoding.ids(), skip_special_tokens)?, expected);
    }
    Ok(())
}

#[test]
fn results_depend_on_neither_threads_nor_caches() -> Result<()> {
    let tokenizer = word_piece()?;
    // The long text is cut into pieces for the threads, and its last piece shares a part with the next text.
    let long = format!("{TEXT} ").repeat(20_000);
    let texts = [TEXT, &long, TEXT];
    let on_threads = |count| Options::new().unit(Unit::Char).threads(NonZeroUsize::new(count));
    let alone = tokenizer.encode_batch(texts, &on_threads(1))?;
    tokenizer.clear_cache();
    let shared = tokenizer.encode_batch(texts, &on_threads(3))?;
    assert_eq!(shared.row_splits(), alone.row_splits());
    assert!(shared.ids() == alone.ids());
    assert!(shared.spans()? == alone.spans()?);
    assert!(shared.word_ids()? == alone.word_ids()?);
    assert_eq!(tokenizer.count(&texts, &on_threads(1))?, [5, 100_000, 5]);
    Ok(())
}

#[test]
fn a_column_that_was_left_out_is_an_error() -> Result<()> {
    let encoding = word_piece()?.encode(TEXT, &Options::new().columns(&[Column::WordIds]))?;
    assert_eq!(encoding.word_ids()?, [-1, 0, 1, 2, 3, 4, -1]);
    assert_eq!(encoding.spans().unwrap_err().kind(), ErrorKind::Input);
    Ok(())
}

#[test]
fn an_error_in_a_batch_tells_its_row_from_the_rest_of_its_place() -> Result<()> {
    let error = word_piece()?.decode_batch(&[[0, 1], [0, 9999]], false).unwrap_err();
    assert_eq!(error.place().as_deref(), Some("row 1: position 1"));
    let (row, cause) = error.row().unwrap();
    assert_eq!(row, 1);
    assert_eq!(cause.place().as_deref(), Some("position 1"));
    assert!(error.path().is_none() && error.os_code().is_none() && error.source().is_none());
    Ok(())
}

#[test]
fn an_error_of_the_system_keeps_its_path_its_code_and_its_source() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("missing.json");
    let error = Tokenizer::from_file(&path).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io(io::ErrorKind::NotFound));
    assert_eq!(error.path(), Some(path.as_path()));
    assert_eq!(error.os_code(), std::fs::File::open(&path).unwrap_err().raw_os_error());
    let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    Ok(())
}

#[test]
fn a_genome_streams_on_both_strands() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut trainer = Trainer::new(Preset::Dna, 9);
    trainer.feed(&["AAC"])?;
    trainer.finish()?.save_pretrained(folder.path())?;
    std::fs::write(folder.path().join("genome.fa"), ">a\naac\n")?;
    let dna = DnaTokenizer::from_file(folder.path())?;
    let windows = dna
        .fasta_windows(folder.path().join("genome.fa"), WindowOptions::new().strand(Strand::Both))?
        .next()
        .unwrap()?;
    let rows: Vec<_> = windows.batch.iter().map(|row| row.ids().to_vec()).collect();
    assert_eq!(dna.tokenizer().decode_batch(&rows, true)?, ["AAC", "GTT"]);
    Ok(())
}
