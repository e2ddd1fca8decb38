//! A page to look at: the source text, coloured by token, for one or several tokenizers side by side.
//!
//! The page is one file with no scripts, and it loads nothing. Whatever the text holds is shown as text.
//!
//! ```no_run
//! # use spanloom::{Options, Tokenizer, view};
//! let encoding = Tokenizer::from_pretrained("openai-community/gpt2")?.encode("We saw a zebra", &Options::new())?;
//! std::fs::write("tokens.html", view::page(&[("GPT-2", &encoding)])?)?;
//! # Ok::<(), spanloom::Error>(())
//! ```

mod marks;

use std::fmt::Write;
use std::ops::Range;

use marks::{Mark, Marked};

use crate::{Encoding, Result, bad_input};

const STYLE: &str = include_str!("style.css");
/// About how many bytes of text a row has. The columns line up again at each row, and a browser skips unseen ones.
const ROW: usize = 1500;

/// What comes before the sections of a page.
#[doc(hidden)]
pub fn page_start() -> String {
    format!(
        "<!doctype html>\n<html>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<meta name=\"color-scheme\" content=\"light dark\">\n\
         <title>spanloom</title>\n<style>\nbody {{ margin: 1.5em 1.5em 8em; }}\n{STYLE}</style>\n<body class=\"spanloom\">\n"
    )
}

/// What comes after them.
#[doc(hidden)]
pub const PAGE_END: &str = "</body>\n</html>\n";

/// A whole page, with a named column for each encoding. All must be of the same text, and have spans and word ids.
pub fn page<S: AsRef<str>>(columns: &[(&str, &Encoding<S>)]) -> Result<String> {
    Ok(page_start() + &section(columns, usize::MAX)? + PAGE_END)
}

/// The same as a part of another page, such as a notebook. It ends soon after `max_bytes` of text, and then says so.
pub fn fragment<S: AsRef<str>>(columns: &[(&str, &Encoding<S>)], max_bytes: usize) -> Result<String> {
    // Without the last two classes, notebooks read what stands between two dollar signs as a formula.
    Ok(format!(
        "<div class=\"spanloom tex2jax_ignore mathjax_ignore\"><style>\n{STYLE}</style>\n{}</div>",
        section(columns, max_bytes)?
    ))
}

/// One text on a page.
#[doc(hidden)]
pub fn section<S: AsRef<str>>(columns: &[(&str, &Encoding<S>)], max_bytes: usize) -> Result<String> {
    let Some((_, first)) = columns.first() else {
        return Err(bad_input!("there is nothing to show; give an encoding"));
    };
    let is_pair = first.batch.0.is_pair;
    let mut html = String::from("<section>\n<div class=\"row\">");
    for (name, encoding) in columns {
        let sequences = [Some(0), Some(usize::from(is_pair))];
        if encoding.batch.0.is_pair != is_pair
            || sequences.iter().any(|&one| encoding.text(one).ok() != first.text(one).ok())
        {
            return Err(bad_input!("{name:?} is an encoding of another text; columns side by side must share theirs"));
        }
        let count = if encoding.len() == 1 { "1 token".into() } else { format!("{} tokens", encoding.len()) };
        let _ = write!(html, "<h2><bdi>{}</bdi> <small>{count}</small></h2>", escaped(name));
    }
    html += "</div>\n";
    for sequence in 0..=usize::from(is_pair) {
        let marked = columns.iter().map(|column| Marked::new(column.1, sequence)).collect::<Result<Vec<_>>>()?;
        rows(&mut html, first.text(Some(sequence))?, &marked, max_bytes);
    }
    Ok(html + "</section>\n")
}

fn rows(html: &mut String, text: &str, columns: &[Marked], max_bytes: usize) {
    let start = columns.iter().map(|column| column.shown.start).min().unwrap_or(0);
    let end = columns.iter().map(|column| column.shown.end).max().unwrap_or(0);
    frames(html, columns.iter().map(|column| &column.before[..]));
    let (mut at, mut rests): (_, Vec<_>) = (start, columns.iter().map(|column| &column.marks[..]).collect());
    while at < end && at - start < max_bytes {
        let cut = row_end(&text[..end], at, &rests);
        *html += if at == start { "<div class=\"row\">" } else { "<div class=\"row far\">" };
        for rest in &mut rests {
            let own = rest.split_off(..rest.partition_point(|mark| mark.bytes.start < cut || cut == end));
            cell(html, text, at..cut, own.unwrap_or_default());
        }
        *html += "</div>\n";
        at = cut;
    }
    if at < end {
        let _ = writeln!(html, "<small>{} more characters are not shown.</small>", text[at..end].chars().count());
    } else {
        frames(html, columns.iter().map(|column| &column.after[..]));
    }
}

/// A place about [`ROW`] bytes on that lies inside no mark: after a line if one ends soon, or else after a space.
fn row_end(text: &str, start: usize, columns: &[&[Mark]]) -> usize {
    let from = text.ceil_char_boundary(start + ROW);
    let near = &text[from..text.ceil_char_boundary(from + 2 * ROW)];
    let mut cut = near.find('\n').or_else(|| near.find(' ')).map_or(from, |at| from + at + 1);
    let end_of_crossing = |marks: &[Mark], cut: usize| {
        let next = marks.get(marks.partition_point(|mark| mark.bytes.end <= cut))?;
        (next.bytes.start < cut).then_some(next.bytes.end)
    };
    while let Some(end) = columns.iter().find_map(|marks| end_of_crossing(marks, cut)) {
        cut = end;
    }
    cut
}

fn cell(html: &mut String, text: &str, bytes: Range<usize>, marks: &[Mark]) {
    *html += "<div class=\"text\">";
    let mut at = bytes.start;
    for mark in marks {
        escape(html, &text[at..mark.bytes.start]);
        tipped(html, mark, &text[mark.bytes.clone()]);
        at = mark.bytes.end;
    }
    escape(html, &text[at..bytes.end]);
    *html += "</div>";
}

/// A row of framing tokens, if any column has one.
fn frames<'a>(html: &mut String, columns: impl Iterator<Item = &'a [(Mark, String)]> + Clone) {
    if columns.clone().any(|own| !own.is_empty()) {
        *html += "<div class=\"row\">";
        for own in columns {
            *html += "<div class=\"text frames\">";
            own.iter().for_each(|(mark, token)| tipped(html, mark, token));
            *html += "</div>";
        }
        *html += "</div>\n";
    }
}

fn tipped(html: &mut String, mark: &Mark, text: &str) {
    let _ = write!(html, "<span class=\"{}\" tabindex=\"0\" data-tip=\"{}\">", mark.class, escaped(&mark.tip));
    escape(html, text);
    *html += "</span>";
}

fn escaped(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    escape(&mut html, text);
    html
}

fn escape(html: &mut String, text: &str) {
    for c in text.chars() {
        match c {
            '&' => *html += "&amp;",
            '<' => *html += "&lt;",
            '>' => *html += "&gt;",
            '"' => *html += "&quot;",
            // A parser would turn the one into a line feed, and has no way to hold the other.
            '\r' => *html += "&#13;",
            '\0' => html.push('␀'),
            _ => html.push(c),
        }
    }
}
