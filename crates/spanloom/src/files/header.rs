//! Telling a table's header from a row of data that happens to hold a column's name, such as a type that is `text`.

use super::Dialect;

/// How many lines may stand above the header.
pub const MAX_TITLE_LINES: usize = 32;

/// What a line that names the wanted column is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The header. Any lines above it are a title.
    Header,
    /// Probably the header, though a line above it could be too.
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

    judge_by_lines_above(&above, &own, has_number || name_recurs, dialect)
}

/// A title is narrower than its table, or reads as a sentence and is set apart. Any other line above is a header or a row.
fn judge_by_lines_above(above: &[&String], own: &[String], looks_like_data: bool, dialect: Dialect) -> Verdict {
    let mut verdict = Verdict::Header;
    for (distance, line) in above.iter().rev().enumerate() {
        // A line that ends inside quotes is part of a row.
        let cells = dialect.split(line).ok();
        // The header of pandas leaves its first cell empty.
        let is_full = |cells: &Vec<String>| cells.len() == own.len() && filled(&cells[1..]) == own.len() - 1;
        if !cells.as_ref().is_none_or(is_full) {
            continue;
        }
        let is_spaced = |cells: &[String]| cells[1..].iter().all(|cell| cell.starts_with(' '));
        let is_sentence = cells.is_some_and(|cells| is_spaced(&cells)) && !is_spaced(own);
        let is_set_apart = distance > 0;
        match (is_sentence, is_set_apart) {
            (true, true) => {}
            (false, false) => return Verdict::Data,
            _ if looks_like_data => return Verdict::Data,
            _ => verdict = Verdict::Doubtful,
        }
    }
    verdict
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
