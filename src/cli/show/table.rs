//! Columns, and labelled lines.

use super::text::{Text, dim, plain};

const GAP: usize = 2;
/// No column is cut to less, so ids and short words always stay whole.
const NARROWEST: usize = 12;
/// These are cut first, because their start is enough to know them by, as a time's is not.
const FREE_TEXT: &[&str] = &["NAME", "PLAN", "PROJECT", "SCHEDULE", "DESCRIPTION"];

/// Rows under headings. Given a `width`, the widest columns are cut until they all fit.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [Text; N]>,
    width: Option<usize>,
) -> Text {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(Text::one_line)).collect();
    // A column with nothing in it is left out.
    let columns: Vec<_> = (0..N).filter(|&i| rows.iter().any(|row| !row[i].is_empty())).collect();
    let rows: Vec<_> = [headings.map(dim)].into_iter().chain(rows).collect();
    let widest = |&i: &usize| rows.iter().map(|row| row[i].width()).max().unwrap_or(0);
    let mut widths: Vec<_> = columns.iter().map(widest).collect();
    let room = width.map_or(usize::MAX, |width| (width + GAP).saturating_sub(GAP * widths.len()));
    while widths.iter().sum::<usize>() > room {
        let cuttable = columns.iter().zip(&mut widths).filter(|(_, width)| **width > NARROWEST);
        match cuttable.max_by_key(|(i, width)| (FREE_TEXT.contains(&headings[**i]), **width)) {
            Some((_, width)) => *width -= 1,
            None => break,
        }
    }
    let mut table = Text::default();
    for row in rows {
        let (mut line, mut padding) = (Text::default(), 0);
        for (&column, &width) in columns.iter().zip(&widths) {
            let cell = row[column].clone().cut(width);
            let used = cell.width();
            if !cell.is_empty() {
                line += plain(" ".repeat(std::mem::take(&mut padding))) + cell;
            }
            padding += width.saturating_sub(used) + GAP;
        }
        table.line(line);
    }
    table
}

/// Values after their labels, aligned. An empty value is left out.
pub fn labelled<'a>(lines: impl IntoIterator<Item = (&'a str, Text)>) -> Text {
    let lines: Vec<_> = lines.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    let width = lines.iter().map(|(label, _)| label.len() + GAP).max().unwrap_or(0);
    let mut text = Text::default();
    for (label, value) in lines {
        text.line(dim(format_args!("  {label:width$}")) + value.hanging(width + 2));
    }
    text
}

/// Each item on a line of its own.
pub fn lines<T: Into<Text>>(items: impl IntoIterator<Item = T>) -> Text {
    let mut text = Text::default();
    items.into_iter().for_each(|item| text.line(item));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(rows: &[[&str; 3]], width: Option<usize>) -> String {
        let table = table(["NAME", "NOTE", "STATE"], rows.iter().map(|row| row.map(plain)), width);
        anstream::adapter::strip_str(&table.render()).to_string()
    }

    #[test]
    fn columns_line_up_under_wide_characters_and_empty_ones_go() {
        let rows = [["日本語", "", "active"], ["two\nlines", "", ""], ["a", "", "paused"]];
        let expected = "NAME       STATE\n日本語     active\ntwo lines\na          paused\n";
        assert_eq!(shown(&rows, None), expected);
    }

    #[test]
    fn a_narrow_terminal_cuts_free_text_first() {
        let rows = [["a rather long name", "", "failed (tools_unavailable)"]];
        assert!(shown(&rows, Some(42)).ends_with("a rather long…  failed (tools_unavailable)\n"));
        let rows = [["a very long name indeed", "", "active"]];
        assert_eq!(shown(&rows, Some(22)), "NAME            STATE\na very long n…  active\n");
    }
}
