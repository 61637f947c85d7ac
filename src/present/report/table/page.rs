//! Lays out headings, text and grids in the terminal's width.

use std::collections::BTreeSet;

use console::{Alignment, Style, Term, measure_text_width, pad_str, truncate_str};

use crate::model::{Caveat, Figure, Status, words};
use crate::present::changes::printable;

const INDENT: &str = "  ";
const WIDTH_OF_A_FILE: usize = 100;
const LEAST_WIDTH: usize = 40;
const MOST_WIDTH: usize = 400;

/// What a reader must know about a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Partial,
    Caveat(Caveat),
    Provisional,
    Open,
    Gap,
}

impl Mark {
    pub fn of(figure: &Figure) -> Vec<Self> {
        let provisional = figure.status == Status::Provisional;
        let marks = [figure.value.partial.then_some(Self::Partial), figure.caveat.map(Self::Caveat)];
        marks.into_iter().flatten().chain(provisional.then_some(Self::Provisional)).collect()
    }

    pub fn sign(self) -> char {
        match self {
            Self::Partial => '*',
            Self::Caveat(Caveat::OlderUsers) => '^',
            Self::Caveat(Caveat::Stale) => '!',
            Self::Provisional => '~',
            Self::Open => '+',
            Self::Gap => '?',
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Partial => "partial: some of its days are unknown, so means leave it out",
            Self::Caveat(caveat) => caveat.meaning(),
            Self::Provisional => "provisional: late writes may still change it",
            Self::Open => "open: it reads today, which has not closed",
            Self::Gap => "no figure: its keys were missing, which is not zero users",
        }
    }
}

#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    marks: Vec<Mark>,
    style: Style,
    left: bool,
}

impl Cell {
    pub fn right(text: impl ToString) -> Self {
        Self { text: printable(&text.to_string()), ..Self::default() }
    }

    pub fn left(text: impl ToString) -> Self {
        Self { left: true, ..Self::right(text) }
    }

    pub fn gap() -> Self {
        Self { marks: vec![Mark::Gap], ..Self::default() }.dim()
    }

    pub fn marked(self, figure: &Figure) -> Self {
        self.with_marks(Mark::of(figure))
    }

    pub fn with_marks(self, marks: Vec<Mark>) -> Self {
        Self { marks, ..self }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    pub fn dim(self) -> Self {
        self.styled(Style::new().dim())
    }

    pub fn bold(self) -> Self {
        self.styled(Style::new().bold())
    }
}

/// Rows of cells. The first column names the rows.
pub type Grid = Vec<Vec<Cell>>;

#[derive(Clone, Copy, Default)]
struct ColumnWidth {
    text: usize,
    marks: usize,
}

impl ColumnWidth {
    fn all(grid: &Grid, most_text: usize) -> Vec<Self> {
        let mut widths = vec![Self { text: 0, marks: 1 }; grid.iter().map(Vec::len).max().unwrap_or(0)];
        for (at, cell) in grid.iter().flat_map(|row| row.iter().enumerate()) {
            let width = &mut widths[at];
            width.text = width.text.max(measure_text_width(&cell.text)).min(most_text);
            width.marks = width.marks.max(cell.marks.len());
        }
        widths
    }

    fn total(self) -> usize {
        1 + self.text + self.marks
    }

    fn draw(self, cell: &Cell) -> String {
        let marks: String = cell.marks.iter().map(|mark| mark.sign()).collect();
        let (text, marks) = if cell.text.is_empty() { (marks, String::new()) } else { (cell.text.clone(), marks) };
        let text = if measure_text_width(&text) > self.text.max(1) {
            truncate_str(&text, self.text, "…")
        } else {
            text.into()
        };
        let alignment = if cell.left { Alignment::Left } else { Alignment::Right };
        let padded = format!(" {}{marks:<1$}", pad_str(&text, self.text, alignment, None), self.marks);
        cell.style.apply_to(padded).to_string()
    }
}

pub struct Page {
    /// The columns that a line may fill after its indent.
    pub width: usize,
    text: String,
    marks: BTreeSet<Mark>,
}

impl Page {
    pub fn for_stdout() -> Self {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width = asked.or_else(|| Term::stdout().size_checked().map(|(_, columns)| columns.into()));
        let width = width.unwrap_or(WIDTH_OF_A_FILE).clamp(LEAST_WIDTH, MOST_WIDTH) - INDENT.len();
        Self { width, text: String::new(), marks: BTreeSet::new() }
    }

    pub fn heading(&mut self, text: &str) {
        // On a terminal the first heading follows a prompt or the logs.
        if !self.text.is_empty() || console::user_attended() {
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

    fn widths(&self, grid: &Grid) -> Vec<ColumnWidth> {
        ColumnWidth::all(grid, self.width / 2 - 3)
    }

    /// How many columns each of the grid's columns takes.
    pub fn measure(&self, grid: &Grid) -> Vec<usize> {
        self.widths(grid).into_iter().map(ColumnWidth::total).collect()
    }

    /// Columns that do not fit go on in a block below, beside the first column again.
    pub fn grid(&mut self, grid: &Grid) {
        self.marks.extend(grid.iter().flatten().flat_map(|cell| &cell.marks));
        let widths = self.widths(grid);
        let mut start = 1;
        while start < widths.len() {
            let mut used = widths[0].total();
            let fits = |width: &&ColumnWidth| {
                used += width.total();
                used <= self.width
            };
            let end = start + widths[start..].iter().take_while(fits).count().max(1);
            if start > 1 {
                self.line("");
            }
            for row in grid {
                let cells = std::iter::once(0).chain(start..end).filter_map(|at| Some(widths[at].draw(row.get(at)?)));
                // Each cell starts with a space, which is the other half of the indent.
                self.text += format!(" {}", cells.collect::<String>()).trim_end();
                self.text.push('\n');
            }
            start = end;
        }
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
