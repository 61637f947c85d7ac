//! One cell of a table, with the marks that say what a reader must know about its number.

use console::Style;

use crate::model::{Caveat, Figure, Status};
use crate::present::changes::printable;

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

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Partial => "partial: some of its days are unknown or incomplete, and no pooled figure includes it",
            Self::Caveat(caveat) => caveat.meaning(),
            Self::Provisional => "provisional: late writes may still change it",
            Self::Open => "open: it reads today, which has not closed",
            Self::Gap => "no figure: its days had no data, which is not zero users",
        }
    }
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub marks: Vec<Mark>,
    pub style: Style,
    pub left: bool,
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
