//! A saved template vocabulary. One that loads must load again once saved, and must never panic in use.
#![no_main]

use spanloom::{Unit, template::TemplateTokenizer};

libfuzzer_sys::fuzz_target!(|json: &str| {
    let Ok(templates) = TemplateTokenizer::from_json(json) else { return };
    TemplateTokenizer::from_json(&templates.to_json()).unwrap();
    for text in [spanloom_fuzz::TEXT, "Score was 7. Score is 1.25! MILD"] {
        if let Ok(report) = templates.encode(text, Some(9), Unit::Char) {
            let _ = templates.decode(&report.ids);
        }
    }
});
