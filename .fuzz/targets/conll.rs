//! A CoNLL file of either kind. Each word must get a span inside its sentence.
#![no_main]

use spanloom::Input;
use spanloom::words::{ConllFormat, ConllReader};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for format in [ConllFormat::Conllu, ConllFormat::Tagged(Default::default())] {
        let Ok(input) = Input::new("input".into(), Box::new(std::io::Cursor::new(data.to_vec())), None) else { return };
        for sentence in ConllReader::new(input, format).map_while(Result::ok) {
            let len = sentence.text.chars().count() as u32;
            assert_eq!(sentence.word_spans.len(), sentence.words.len());
            assert!(sentence.word_spans.iter().all(|span| span.start <= span.end && span.end <= len));
            sentence.entities();
        }
    }
});
