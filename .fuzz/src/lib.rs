//! What several fuzz targets share.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use spanloom::{Options, Tokenizer};
use spanloom_core::spec::Spec;
use spanloom_core::{AsText, Columns, Edges, Engine, Request, Scratch, Unit, View};

/// A text for targets that vary the tokenizer. It has something for most normalizers and pre-tokenizers to act on.
pub const TEXT: &str = "We saw a zebra's Café, 中文 e\u{301}\u{1} ﬁ 😀  <s> 12.5\n\nabab";

/// The request that one byte of the fuzzer's input stands for.
fn request_for(choice: u8) -> Request {
    const VIEWS: [Option<View>; 4] = [Some(View::Source), Some(View::Source), Some(View::Hf), None];
    const UNITS: [Unit; 3] = [Unit::Utf8, Unit::Char, Unit::Utf16];
    /// About a fifth of all bytes lie above this one.
    const LAST_ORDINARY_CHOICE: u8 = 200;
    Request {
        spans: VIEWS[usize::from(choice) % VIEWS.len()],
        unit: UNITS[usize::from(choice) / VIEWS.len() % UNITS.len()],
        words: true,
        special_as_text: if choice > LAST_ORDINARY_CHOICE { AsText::Control } else { AsText::Nothing },
    }
}

/// Panics unless the fast paths give what the plain one does, both when the text is new to the cache and when it is
/// not. `choice` picks the request. A text that the plain path refuses is passed over.
pub fn compare_paths(engine: &Engine, text: &str, choice: u8, scratch: &mut Scratch) {
    let request = request_for(choice);
    let mut want = Columns::default();
    if engine.run(text, Edges::WHOLE, request, scratch, &mut want, false).is_err() {
        return;
    }
    for cache in ["cold", "warm"] {
        let mut got = Columns::default();
        engine.encode(text, Edges::WHOLE, request, scratch, &mut got).unwrap();
        assert_eq!(got, want, "{text:?} {request:?} on a {cache} cache");
    }
}

/// Uses a tokenizer that some file gave. Panics if its paths disagree, or if it changes when it is stored.
pub fn exercise(tokenizer: &Tokenizer, choice: u8) {
    let files = tokenizer.to_lossless_files();
    let engine = Engine::new(Spec::from_json(&files["tokenizer.json"]).unwrap()).unwrap();
    compare_paths(&engine, TEXT, choice, &mut Scratch::default());

    let restored = Tokenizer::from_file_texts(files).unwrap();
    let _ = (tokenizer.json_warning(), tokenizer.to_json());
    if let Ok(encoding) = tokenizer.encode(TEXT, &Options::new()) {
        assert_eq!(restored.encode(TEXT, &Options::new()).unwrap().ids(), encoding.ids());
        let _ = (encoding.extents(), encoding.dropped(None), tokenizer.decode_bytes(encoding.ids(), true));
    }
}

/// Each of the 256 bytes in base64. A file of ranks needs them all, and a fuzzer would hardly find that out.
pub fn single_bytes() -> impl Iterator<Item = String> {
    (0..=u8::MAX).map(|byte| BASE64_STANDARD.encode([byte]))
}
