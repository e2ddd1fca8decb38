//! The toolkits as a user of the crate meets them. No test here needs a download.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use spanloom::align::Budget;
use spanloom::corpus::{self, Cooccurrence, Counter, VectorOptions};
use spanloom::dna::{DnaTokenizer, SpeciesTable, Strand, UnknownSpecies, WindowOptions};
use spanloom::template::{Rules, TemplateTokenizer};
use spanloom::train::{Preset, Trainer};
use spanloom::{ErrorKind, Options, Result, Span, Tokenizer, Unit};

const TEXTS: [&str; 4] = ["the cat sleeps", "the dog sleeps", "a stone falls", "GATTACA gattaca"];

fn train(preset: Preset, vocab_size: usize, texts: &[&str], threads: usize) -> Result<Tokenizer> {
    let mut trainer = Trainer::new(preset, vocab_size).threads(NonZeroUsize::new(threads));
    trainer.feed(texts)?;
    trainer.finish()
}

fn count(texts: &[&str]) -> Result<Cooccurrence> {
    let mut counter = Counter::new(2)?;
    counter.feed(texts)?;
    counter.finish()
}

/// A model with a token for each base, and two species.
fn tiny_dna() -> Result<DnaTokenizer> {
    let species = SpeciesTable::from_text("Bacillus subtilis\nEscherichia coli\n");
    Ok(DnaTokenizer::new(train(Preset::Dna, 8, &["ACGT"], 1)?, species))
}

#[test]
fn training_depends_on_neither_order_nor_threads() -> Result<()> {
    let mut reversed = TEXTS;
    reversed.reverse();
    for preset in [Preset::ByteBpe, Preset::WordPiece, Preset::Dna] {
        assert_eq!(train(preset, 300, &TEXTS, 1)?.to_json(), train(preset, 300, &reversed, 3)?.to_json());
    }
    Ok(())
}

#[test]
fn a_trained_byte_tokenizer_loses_nothing() -> Result<()> {
    let tokenizer = train(Preset::ByteBpe, 300, &TEXTS, 1)?;
    let text = "the  zèbre\tsleeps";
    let encoding = tokenizer.encode(text, &Options::new())?;
    assert_eq!(tokenizer.decode(encoding.ids(), false)?, text);
    Ok(())
}

#[test]
fn words_have_spans_in_the_unit_asked_for() {
    // The lower case of the first letter is longer than the letter itself.
    let text = "İ 😀 Café";
    for (unit, expected) in [(Unit::Utf8, 8..13), (Unit::Char, 4..8), (Unit::Utf16, 5..9)] {
        assert_eq!(corpus::tokenize_in(text, unit)[1], ("café".to_owned(), Span::from(expected)));
    }
}

#[test]
fn stored_shards_merge_into_the_counts_of_one_run() -> Result<()> {
    let mut file = Vec::new();
    count(&TEXTS[..1])?.write_to(&mut file)?;
    assert!(Cooccurrence::read_from(&file[..file.len() - 1]).is_err());

    let merged = Cooccurrence::merge(&[&Cooccurrence::read_from(&file[..])?, &count(&TEXTS[1..])?])?;
    let whole = count(&TEXTS)?;
    assert_eq!(merged.tokens(), whole.tokens());
    assert_eq!(merged.matrix(), whole.matrix());
    Ok(())
}

#[test]
fn vectors_do_not_depend_on_threads() -> Result<()> {
    let texts: Vec<String> = (0..600).map(|n| format!("w{n} w{} w{}", n % 7, n % 31)).collect();
    let counts = count(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
    let vectors = |threads| counts.vectors(&VectorOptions::new().dim(4).threads(NonZeroUsize::new(threads)));
    assert_eq!(vectors(1)?, vectors(3)?);
    assert_eq!(vectors(1)?.nearest("zebra", 1).unwrap_err().kind(), ErrorKind::UnknownKey);
    Ok(())
}

#[test]
fn advice_names_what_a_rust_caller_can_do() -> Result<()> {
    let too_large = corpus::dense_matrix(&[], 100_000, 1).unwrap_err();
    assert!(too_large.to_string().contains("sparse_matrix"));
    let unknown = tiny_dna()?.species().ids([Some("Nemo")], UnknownSpecies::Raise).unwrap_err();
    assert!(unknown.to_string().contains("UnknownSpecies::Infer"));
    Ok(())
}

#[test]
fn windows_of_both_strands_lie_on_the_forward_one() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let genome = folder.path().join("genome.fna");
    std::fs::write(&genome, ">empty\n>chr1\nGATT\nACA\n")?;
    let species = HashMap::from([("chr1".to_owned(), Some("escherichia_coli".to_owned()))]);
    let options = WindowOptions::new().budget(Budget::new(6)).strand(Strand::Both).species_by_record(species);

    let mut stream = tiny_dna()?.fasta_windows(&genome, options.batch_size(3))?;
    let mut places = Vec::new();
    for windows in &mut stream {
        for place in windows?.places {
            assert_eq!(place.species_id, Some(1));
            places.push((place.strand_sign(), place.span.range()));
        }
    }
    assert_eq!(places, [("+", 0..4), ("+", 4..7), ("-", 3..7), ("-", 0..3)]);
    assert!(stream.take_warnings()[0].contains("records without bases"));
    Ok(())
}

#[test]
fn a_listed_phrase_is_not_matched_under_a_denial() -> Result<()> {
    let phrases = TemplateTokenizer::from_phrases(vec!["LEAK OF <#> ML. ".into()], Rules::echo(), false)?;
    let found = phrases.encode("Findings: leak of 12 ml.", None, Unit::Utf8)?;
    assert_eq!(phrases.decode(&found.ids)?, "LEAK OF 12 ML. ");
    assert_eq!(found.slots[0].span, Span::new(18, 20));

    let denied = phrases.encode("Negative for: leak of 12 ml.", None, Unit::Utf8)?;
    assert_eq!(denied.ids, [phrases.bos_id(), phrases.eos_id()]);
    Ok(())
}

#[test]
fn a_learned_vocabulary_gives_reports_back_after_it_is_saved() -> Result<()> {
    let reports = ["Depth is 4 mm.", "Depth is 7 mm.", "Depth is 2.5 mm."];
    let saved = TemplateTokenizer::learn(&reports, 10, 2, None)?.to_json();
    let learned = TemplateTokenizer::from_json(&saved)?;
    let report = "Depth is 001234.50 mm. Étonnant! 9";
    let encoded = learned.encode(report, None, Unit::Utf8)?;
    assert_eq!(encoded.slots[0].value, "001234.50");
    assert_eq!(learned.decode(&encoded.ids)?, report);
    Ok(())
}
