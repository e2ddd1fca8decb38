//! A saved template vocabulary.
#![no_main]

use spanloom::{Unit, template::TemplateTokenizer};

libfuzzer_sys::fuzz_target!(|json: &str| {
    let Ok(templates) = TemplateTokenizer::from_json(json) else { return };
    TemplateTokenizer::from_json(&templates.to_json()).unwrap();
    for text in [spanloom_fuzz::TEXT, "Score was 7. Score is 1.25! MILD"] {
        let _ = templates.encode(text, Some(9), Unit::Char).map(|report| templates.decode(&report.ids));
    }
});
