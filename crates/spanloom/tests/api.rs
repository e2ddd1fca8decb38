//! The Rust API as a program uses it, with no model from outside.

use spanloom::align::{Budget, Entity, LabelOptions, Predictions, Subwords};
use spanloom::dna::{DnaTokenizer, Strand, WindowOptions};
use spanloom::train::{Preset, Trainer};
use spanloom::{ErrorKind, Options, Padding, Result, Span, Tokenizer, Unit};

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
fn a_genome_streams_on_both_strands() -> Result<()> {
    let (folder, mut trainer) = (tempfile::tempdir()?, Trainer::new(Preset::Dna, 9));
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
