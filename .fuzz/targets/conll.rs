//! A CoNLL file of either kind. Each word must get a span inside its sentence.
#![no_main]

use spanloom::Input;
use spanloom::words::{ConllFormat, ConllReader};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let tagged = ConllFormat::Tagged(Default::default());
    for (format, word, tag) in [(ConllFormat::Conllu, None, None), (tagged, None, None), (tagged, Some(1), Some(-1))] {
        let Ok(input) = Input::new("input".into(), Box::new(std::io::Cursor::new(data.to_vec())), None) else { return };
        let mut reader = ConllReader::new(input, format).word_column(word).tag_column(tag);
        while let Ok(Some(read)) = reader.read() {
            let Ok(sentence) = read else { continue };
            let len = sentence.text.chars().count() as u32;
            assert_eq!(sentence.word_spans.len(), sentence.words.len());
            assert!(sentence.word_spans.iter().all(|span| span.start <= span.end && span.end <= len));
            assert!(sentence.entities().iter().all(|entity| !entity.span.is_empty() && entity.span.end <= len));
        }
    }
});
