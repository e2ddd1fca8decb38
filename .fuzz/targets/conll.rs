//! A CoNLL file of either kind. Each word must get a span inside its sentence.
#![no_main]

use spanloom::words::{ConllFormat, ConllReader, Sentence};
use spanloom::{Input, Unit};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let open = |format| {
        let input = Input::new("input".into(), Box::new(std::io::Cursor::new(data.to_vec())), None).ok()?;
        Some(ConllReader::new(input, format))
    };
    let tagged = ConllFormat::Tagged(Default::default());
    let with_chosen_columns = open(tagged).map(|reader| reader.word_column(Some(1)).tag_column(Some(-1)));
    for mut reader in [open(ConllFormat::Conllu), open(tagged), with_chosen_columns].into_iter().flatten() {
        // The reading goes on after a bad sentence, and ends only at an error of the whole file.
        while let Ok(Some(read)) = reader.read() {
            if let Ok(sentence) = read {
                check(&sentence);
            }
        }
    }
});

fn check(sentence: &Sentence) {
    let chars = Unit::Char.len_of(&sentence.text) as u32;
    assert_eq!(sentence.word_spans.len(), sentence.words.len());
    assert!(sentence.word_spans.iter().all(|span| span.start <= span.end && span.end <= chars));
    assert!(sentence.entities_in(Unit::Char).iter().all(|entity| !entity.span.is_empty() && entity.span.end <= chars));
    for entity in sentence.entities_in(Unit::Utf8) {
        assert!(sentence.text.get(entity.span.range()).is_some_and(|text| !text.is_empty()));
    }
}
