//! Lines cells up in columns, with the `tabled` crate.
//!
//! Its `Table` holds every cell, and an answer may have 200,000 rows. So this uses the grid underneath it, which
//! measures rows as they go by and can then draw one at a time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use console::{Style, truncate_str};
use tabled::grid::IterGrid;
use tabled::grid::ansi::ANSIBuf;
use tabled::grid::config::{AlignmentHorizontal, Entity, Position, SpannedConfig};
use tabled::grid::dimension::{Dimension, IterGridDimension};
use tabled::grid::records::IterRecords;

use super::cell::Cell;

/// A cell is drawn as a gap, its text and its marks, so that digits line up whatever marks follow them.
const PARTS: usize = 3;

#[derive(Clone)]
pub struct Layout {
    /// The characters that a line may fill.
    line_width: usize,
    part_widths: Vec<usize>,
    /// How many columns at the left say which row it is, and so are repeated in each block.
    naming_columns: usize,
}

impl Layout {
    pub fn of(rows: impl Iterator<Item: AsRef<[Cell]>> + Clone, line_width: usize) -> Self {
        let columns = rows.clone().map(|row| row.as_ref().len()).max().unwrap_or(0);
        let has_two_names =
            rows.clone().all(|row| matches!(row.as_ref(), [first, second, _, ..] if first.left && second.left));
        let owned_parts = |cell: &Cell| parts(cell, line_width).map(Cow::into_owned);
        let rows = rows.map(|row| row.as_ref().iter().flat_map(owned_parts).collect::<Vec<_>>());
        let records = IterRecords::new(rows, PARTS * columns, None);
        let part_widths = IterGridDimension::width(records, &SpannedConfig::default());
        // Any other cell takes less than half a line, and must fit beside them.
        let has_room = part_widths.iter().take(2 * PARTS).sum::<usize>() <= line_width / 2;
        Self { line_width, part_widths, naming_columns: if has_two_names && has_room { 2 } else { 1 } }
    }

    /// How many characters each column takes.
    pub fn column_widths(&self) -> Vec<usize> {
        self.part_widths.chunks(PARTS).map(|parts| parts.iter().sum()).collect()
    }

    /// The runs of columns that each fit a line beside the columns that name a row.
    pub fn blocks(&self) -> Vec<Range<usize>> {
        let widths = self.column_widths();
        let mut blocks: Vec<Range<usize>> = Vec::new();
        let of_names: usize = widths.iter().take(self.naming_columns).sum();
        for column in self.naming_columns..widths.len() {
            match blocks.last_mut() {
                Some(block) if of_names + widths[block.start..=column].iter().sum::<usize>() <= self.line_width => {
                    block.end += 1;
                }
                _ => blocks.push(column..column + 1),
            }
        }
        blocks
    }

    /// The cells that name a row that was measured, and then its cells in `block`.
    pub fn line(&self, row: &[Cell], block: Range<usize>) -> String {
        let (mut config, mut colours) = (SpannedConfig::default(), HashMap::new());
        let (mut texts, mut widths) = (Vec::new(), Vec::new());
        for column in (0..self.naming_columns).chain(block) {
            let Some(cell) = row.get(column) else { break };
            let (gap_at, text_at, marks_at) = (texts.len(), texts.len() + 1, texts.len() + 2);
            if !cell.left {
                config.set_alignment_horizontal(Entity::Column(text_at), AlignmentHorizontal::Right);
            }
            if let Some(colour) = escape_codes(&cell.style) {
                // The padding is coloured too, so that the shaded cells of a triangle touch.
                for part_at in [gap_at, text_at, marks_at] {
                    config.set_justification_color(Entity::Column(part_at), Some(colour.clone()));
                    colours.insert(Position::new(0, part_at), colour.clone());
                }
            }
            texts.extend(parts(cell, self.line_width));
            widths.extend(&self.part_widths[PARTS * column..][..PARTS]);
        }
        let records = IterRecords::new([&texts], texts.len(), Some(1));
        IterGrid::new(records, config, OneLine(widths), colours).to_string()
    }
}

fn parts(cell: &Cell, line_width: usize) -> [Cow<'_, str>; PARTS] {
    let marks: String = cell.marks.iter().map(|mark| mark.sign()).collect();
    // Any cell must fit a line beside the first one.
    let text = truncate_str(&cell.text, line_width / 2 - 3, "…");
    match (text.is_empty(), marks.is_empty()) {
        (false, false) => [" ".into(), text, marks.into()],
        (false, true) => [" ".into(), text, " ".into()],
        (true, _) => [" ".into(), marks.into(), " ".into()],
    }
}

/// What a style writes before and after its text. `None` if it is plain, or if colour is off.
fn escape_codes(style: &Style) -> Option<ANSIBuf> {
    let styled = console::colors_enabled().then(|| style.apply_to(' ').to_string())?;
    let (before, after) = styled.split_once(' ')?;
    (!before.is_empty()).then(|| ANSIBuf::new(before, after))
}

/// The widths of the parts of one line.
struct OneLine(Vec<usize>);

impl Dimension for OneLine {
    fn get_width(&self, part: usize) -> usize {
        self.0[part]
    }

    fn get_height(&self, _row: usize) -> usize {
        1
    }
}

#[cfg(test)]
mod tests {
    use super::super::cell::Mark;
    use super::*;

    fn lines(rows: &[Vec<Cell>], line_width: usize) -> Vec<String> {
        let layout = &Layout::of(rows.iter(), line_width);
        let of_block = |block: Range<usize>| rows.iter().map(move |row| layout.line(row, block.clone()));
        layout.blocks().into_iter().flat_map(of_block).collect()
    }

    #[test]
    fn digits_line_up_beside_marks_and_wide_letters() {
        let marked = Cell::right(7).with_marks(vec![Mark::Partial, Mark::Provisional]);
        let rows = [
            vec![Cell::left("日本"), marked],
            vec![Cell::left("a"), Cell::right(123)],
            vec![Cell::left("b"), Cell::gap()],
        ];
        let plain: Vec<_> = lines(&rows, 40).iter().map(|line| console::strip_ansi_codes(line).into_owned()).collect();
        assert_eq!(plain, [" 日本    7*~", " a     123  ", " b       ?  "]);
    }

    #[test]
    fn a_block_below_repeats_both_the_date_and_the_group() {
        let rows = [vec![Cell::left("d"), Cell::left("arm"), Cell::right(1_111_111), Cell::right(2_222_222)]];
        assert_eq!(lines(&rows, 20), [" d  arm  1111111 ", " d  arm  2222222 "]);
    }

    #[test]
    fn long_text_is_cut_and_columns_that_do_not_fit_go_on_below() {
        let rows = [vec![Cell::left("row"), Cell::left("1234567"), Cell::left("12345678")]];
        assert_eq!(lines(&rows, 20), [" row  1234567 ", " row  123456… "]);
    }
}
