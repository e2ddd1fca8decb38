//! What several fuzz targets share.

use spanloom_core::{AsText, Columns, Edges, Engine, Request, Scratch, Unit, View};

pub const TEXT: &str = "We saw a zebra's Café, 中文 e\u{301}\u{1} ﬁ 😀  <s> 12.5\n\nabab";

/// The fast paths must give what the plain one does, on a cold cache and on a warm one.
pub fn compare_paths(engine: &Engine, text: &str, choice: u8, scratch: &mut Scratch) {
    let spans = [Some(View::Source), Some(View::Source), Some(View::Hf), None][usize::from(choice % 4)];
    let unit = [Unit::Utf8, Unit::Char, Unit::Utf16][usize::from(choice / 4 % 3)];
    let (request, mut want) = (
        Request {
            spans,
            unit,
            words: true,
            special_as_text: if choice > 200 { AsText::Control } else { AsText::Nothing },
        },
        Columns::default(),
    );
    if engine.run(text, Edges::WHOLE, request, scratch, &mut want, false).is_ok() {
        for _ in 0..2 {
            let mut got = Columns::default();
            engine.encode(text, Edges::WHOLE, request, scratch, &mut got).unwrap();
            assert_eq!(got, want, "{text:?} {request:?}");
        }
    }
}
