//! Telling a table's header from a row of data that happens to hold a column's name, such as a type that is `text`.

use super::Dialect;

/// How many lines may stand above the header.
pub const MAX_TITLE_LINES: usize = 32;

/// What a line that names the wanted column is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The header. Any lines above it are a title.
    Header,
    /// Probably the header, though the one line above it could be too.
    Doubtful,
    /// A row of data.
    Data,
}

fn is_number(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && cell.trim().parse::<f64>().is_ok()
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// Judges the line at the index `at` of a sample, which has the wanted name in the cell at the index `column`.
pub fn judge_header(sample: &[String], at: usize, column: usize, dialect: Dialect) -> Verdict {
    let own = dialect.split(&sample[at]).unwrap_or_default();
    let above: Vec<&String> = sample[..at].iter().filter(|line| !line.starts_with('#')).collect();
    let rows = sample[at + 1..].iter().filter_map(|line| dialect.split(line).ok());
    let below: Vec<Vec<String>> = rows.filter(|row| row.len() == own.len() && filled(row) > 0 && *row != own).collect();

    let is_numbers_below = |index: usize| !below.is_empty() && below.iter().all(|row| is_number(&row[index]));
    if (0..own.len()).any(|index| is_numbers_below(index) && !is_number(&own[index]) && !own[index].is_empty()) {
        // A word above a column of numbers is what a header has and a row has not.
        return Verdict::Header;
    }
    let has_number = own.iter().any(|cell| is_number(cell));
    let name_recurs = below.iter().any(|row| row.get(column) == own.get(column));
    if has_number && (name_recurs || (0..own.len()).any(|index| counts_on(&own, &below, index))) {
        return Verdict::Data;
    }
    if own.len() < 2 {
        return judge_single_cell(&above);
    }

    // A title is narrower than its table, or is a sentence. The header of pandas leaves its first cell empty.
    let is_like_row = |line: &&String| match dialect.split(line) {
        Ok(cells) => {
            let is_sentence = cells.iter().skip(1).all(|cell| cell.starts_with(' ')) && !own[1].starts_with(' ');
            let is_full = filled(cells.get(1..).unwrap_or_default()) + 1 == own.len();
            cells.len() == own.len() && is_full && !is_sentence
        }
        Err(_) => true,
    };
    let is_inside_table = above.last().is_some_and(|line| is_like_row(line) || line.ends_with('"') && has_number);
    if is_inside_table || ((has_number || name_recurs) && above.iter().any(is_like_row)) {
        Verdict::Data
    } else {
        Verdict::Header
    }
}

/// Whether a column numbers the rows, starting with this one.
fn counts_on(own: &[String], below: &[Vec<String>], index: usize) -> bool {
    let Ok(first) = own[index].trim().parse::<u32>() else { return false };
    let expected = u64::from(first) + 1..;
    !below.is_empty() && below.iter().zip(expected).all(|(row, number)| row[index].trim().parse() == Ok(number))
}

/// With one column there is no width to go by, so a header must start the file or follow a blank line.
fn judge_single_cell(above: &[&String]) -> Verdict {
    let quotes: usize = above.iter().map(|line| line.matches('"').count()).sum();
    let is_inside_cell = quotes % 2 == 1;
    match above.iter().rev().take_while(|line| !line.trim().is_empty() && !line.starts_with("sep=")).count() {
        _ if is_inside_cell => Verdict::Data,
        0 => Verdict::Header,
        1 => Verdict::Doubtful,
        _ => Verdict::Data,
    }
}
