//! Lays out headings, text and grids in the terminal's width.

use std::collections::BTreeSet;
use std::io::{self, Write};

use console::{Style, Term};

use super::cell::{Cell, Grid, Mark};
use super::layout::Layout;
use crate::model::words;
use crate::present::changes::printable;

const INDENT: &str = "  ";
const WIDTH_OF_A_FILE: usize = 100;
const LEAST_WIDTH: usize = 40;
const MOST_WIDTH: usize = 400;

pub struct Page {
    /// The columns that a line may fill after its indent.
    pub width: usize,
    /// What has yet to be written out.
    text: String,
    has_written: bool,
    marks: BTreeSet<Mark>,
}

impl Page {
    pub fn for_stdout() -> Self {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width = asked.or_else(|| Term::stdout().size_checked().map(|(_, columns)| columns.into()));
        let width = width.unwrap_or(WIDTH_OF_A_FILE).clamp(LEAST_WIDTH, MOST_WIDTH) - INDENT.len();
        Self { width, text: String::new(), has_written: false, marks: BTreeSet::new() }
    }

    pub fn heading(&mut self, text: &str) {
        // On a terminal the first heading follows a prompt or the logs.
        if self.has_written || !self.text.is_empty() || console::user_attended() {
            self.text.push('\n');
        }
        self.wrapped("", text, &Style::new().bold());
    }

    pub fn text(&mut self, text: &str) {
        self.wrapped(INDENT, text, &Style::new());
    }

    pub fn note(&mut self, text: &str) {
        self.wrapped(INDENT, text, &Style::new().dim());
    }

    fn wrapped(&mut self, indent: &str, text: &str, style: &Style) {
        for line in words::wrapped(&printable(text), self.width) {
            self.text += &format!("{indent}{}\n", style.apply_to(line));
        }
    }

    pub fn line(&mut self, line: &str) {
        self.text += format!("{INDENT}{line}").trim_end();
        self.text.push('\n');
    }

    /// The mark's sign, which the legend will then explain.
    pub fn sign(&mut self, mark: Mark) -> char {
        self.marks.insert(mark);
        mark.sign()
    }

    /// How many characters each of the grid's columns takes.
    pub fn measure(&self, grid: &Grid) -> Vec<usize> {
        Layout::of(grid.iter(), self.width).column_widths()
    }

    /// Columns that do not fit go on in a block below, beside those that name each row.
    pub fn grid(&mut self, grid: &Grid) {
        let lines = self.lines_of(grid.iter());
        self.text.extend(lines);
    }

    /// As `grid`, for more rows than should be in memory at once. It writes out the page so far, and then the rows.
    pub fn write_long_grid(
        &mut self,
        out: &mut impl Write,
        rows: impl Iterator<Item = Vec<Cell>> + Clone,
    ) -> io::Result<()> {
        out.write_all(std::mem::take(&mut self.text).as_bytes())?;
        self.has_written = true;
        self.lines_of(rows).try_for_each(|line| out.write_all(line.as_bytes()))
    }

    fn lines_of<R>(&mut self, rows: R) -> impl Iterator<Item = String> + use<R>
    where
        R: Iterator<Item: AsRef<[Cell]>> + Clone,
    {
        rows.clone().for_each(|row| self.marks.extend(row.as_ref().iter().flat_map(|cell| &cell.marks)));
        let layout = Layout::of(rows.clone(), self.width);
        layout.blocks().into_iter().enumerate().flat_map(move |(at, block)| {
            let layout = layout.clone();
            // Each cell starts with a space, which is the other half of the indent.
            let indented = move |row: R::Item| format!(" {}", layout.line(row.as_ref(), block.clone()));
            let lines = (at > 0).then(String::new).into_iter().chain(rows.clone().map(indented));
            lines.map(|line| format!("{}\n", line.trim_end()))
        })
    }

    pub fn legend(&mut self) {
        for mark in std::mem::take(&mut self.marks) {
            self.note(&format!("{} {}", mark.sign(), mark.meaning()));
        }
    }

    pub fn into_text(self) -> String {
        self.text
    }
}
