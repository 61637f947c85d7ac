//! Amounts as people write them.
//!
//! Each number is tried with a decimal point and with a decimal comma. Most fit only one of the two, and so show which
//! their column uses. That settles the few, such as 1,234, that fit both with different values.

mod columns;
pub mod currency;
mod number;
mod written;

use rust_decimal::Decimal;

pub use self::columns::Amounts;
pub use self::number::DecimalMark;
use self::number::{BadAmount, MAX_DECIMALS, MAX_DIGITS};
use self::written::WrittenAmount;
use super::{NAME_THE_ENCODING, Refusal, quoted, user};

const BLANKS: [&[u8]; 5] = [b"n/a", b"na", b"nan", b"none", b"null"];
const SAY_THE_MARK: &str = "say which with --decimal-point or --decimal-comma";

/// Marks a number that its file stores as a number. Its point is then a decimal point whatever else the column has,
/// because a number with an exponent has no separators of thousands.
pub fn mark_as_typed(number: &mut Vec<u8>) {
    if number.contains(&b'.') && !number.iter().any(|byte| b"eE".contains(byte)) {
        number.extend(b"e0");
    }
}

/// What one column of one log has shown of its decimal mark.
#[derive(Debug, Clone, Default)]
pub struct MarkClues {
    /// This is the first amount that only a decimal point makes sense of.
    point: Option<String>,
    comma: Option<String>,
    /// This is the first amount that could have either mark.
    ambiguous: Option<String>,
}

impl MarkClues {
    #[inline]
    fn note(&mut self, mark: DecimalMark, cell: &[u8]) {
        let example = if mark == DecimalMark::Point { &mut self.point } else { &mut self.comma };
        example.get_or_insert_with(|| quoted(cell));
    }

    fn mark(&self) -> Option<DecimalMark> {
        match (&self.point, &self.comma) {
            (Some(_), None) => Some(DecimalMark::Point),
            (None, Some(_)) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// Combines the clues of two logs.
    pub fn and(self, other: &Self) -> Self {
        Self { point: self.point.or(other.point.clone()), comma: self.comma.or(other.comma.clone()), ambiguous: None }
    }

    /// Takes the mark from `all` the logs if this one shows none. It fails if some amount's value is still not plain.
    pub fn settle(&mut self, all: &Self) -> Result<(), String> {
        if self.point.is_none() && self.comma.is_none() {
            (self.point, self.comma) = (all.point.clone(), all.comma.clone());
        }
        let Some(amount) = &self.ambiguous else { return Ok(()) };
        let why = match (&self.point, &self.comma) {
            (None, None) => "no other row settles it".into(),
            (Some(point), Some(comma)) => format!("the column has both {point} and {comma}"),
            _ => return Ok(()),
        };
        Err(format!("the amount {amount} could have thousands or decimals, and {why}: {SAY_THE_MARK}"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Amount {
    Blank,
    Value(Decimal),
    /// The rows so far do not show whether it has thousands or decimals.
    Undecided,
}

/// Reads one `--amount` in all the logs.
#[derive(Debug, Clone)]
pub struct AmountColumn {
    /// This names the column in messages, as in `--amount "price"`.
    pub flag: String,
    stated_mark: Option<DecimalMark>,
    /// Whether some amount in text had a point or a comma, so that stating the mark matters.
    pub had_mark: bool,
    currencies: Vec<String>,
}

impl AmountColumn {
    pub fn new(name: &str, stated_mark: Option<DecimalMark>) -> Self {
        Self { flag: format!("--amount {name:?}"), stated_mark, had_mark: false, currencies: Vec::new() }
    }

    #[inline]
    pub fn read(&mut self, cell: &[u8], clues: &mut MarkClues) -> Result<Amount, Refusal> {
        match number::read_plain(cell) {
            Some((value, false)) => Ok(Amount::Value(value)),
            Some((value, true)) if self.stated_mark != Some(DecimalMark::Comma) => {
                self.had_mark = true;
                clues.note(DecimalMark::Point, cell);
                Ok(Amount::Value(value))
            }
            _ if user::is_blank(cell) || BLANKS.iter().any(|blank| cell.eq_ignore_ascii_case(blank)) => {
                Ok(Amount::Blank)
            }
            _ => self.read_any_form(cell, clues),
        }
    }

    /// Learns the decimal mark from a row that does not count. It need not hold a good amount, or the same currency.
    pub fn glance(&mut self, cell: &[u8], clues: &mut MarkClues) {
        if clues.mark().is_some() {
            return;
        }
        let written = str::from_utf8(cell).ok().and_then(|text| WrittenAmount::split(text).ok().flatten());
        if let Some(written) = written {
            let ambiguous = clues.ambiguous.clone();
            _ = self.read_number(written.number, cell, clues);
            clues.ambiguous = ambiguous;
        }
    }

    fn read_any_form(&mut self, cell: &[u8], clues: &mut MarkClues) -> Result<Amount, Refusal> {
        let Ok(text) = str::from_utf8(cell) else {
            return Err(Refusal::Row(format!("{}: {} is not UTF-8: {NAME_THE_ENCODING}", self.flag, quoted(cell))));
        };
        let Some(written) = WrittenAmount::split(text).map_err(|cause| self.refusal(cell, cause))? else {
            return Ok(Amount::Blank);
        };
        let value = self.read_number(written.number, cell, clues).map_err(|cause| self.refusal(cell, cause))?;
        written.currencies.iter().flatten().try_for_each(|currency| self.note_currency(currency))?;
        Ok(match value {
            Some(value) if written.is_negative && !value.is_zero() => Amount::Value(-value),
            Some(value) => Amount::Value(value),
            None => Amount::Undecided,
        })
    }

    /// Returns `None` if the number has two values, and nothing yet says which.
    fn read_number(&mut self, text: &str, cell: &[u8], clues: &mut MarkClues) -> Result<Option<Decimal>, BadAmount> {
        // A number with an exponent was written by a program, so it says nothing of how people wrote the others.
        if text.contains(['e', 'E']) {
            return number::read(text, if text.contains(',') { DecimalMark::Comma } else { DecimalMark::Point })
                .map(Some);
        }
        if !text.contains(['.', ',']) {
            return number::read(text, DecimalMark::Point).map(Some);
        }
        self.had_mark = true;
        if let Some(mark) = self.stated_mark {
            return number::read(text, mark).map(Some);
        }
        let (mark, value) = match (number::read(text, DecimalMark::Point), number::read(text, DecimalMark::Comma)) {
            (Ok(with_point), Ok(with_comma)) => {
                clues.ambiguous.get_or_insert_with(|| quoted(cell));
                return Ok(clues.mark().map(|mark| if mark == DecimalMark::Point { with_point } else { with_comma }));
            }
            (Err(BadAmount::Unreadable), with_comma) => (DecimalMark::Comma, with_comma?),
            (with_point, _) => (DecimalMark::Point, with_point?),
        };
        clues.note(mark, cell);
        Ok(Some(value))
    }

    fn note_currency(&mut self, word: &str) -> Result<(), Refusal> {
        if self.currencies.iter().any(|known| known == word) {
            return Ok(());
        }
        if let Some(other) = self.currencies.iter().find(|known| !currency::may_be_same(known, word)) {
            return Err(Refusal::File(format!(
                "{}: the column has more than one currency, {} and {}, and they cannot be added up: convert them to \
                 one, or choose the rows of one with --only",
                self.flag,
                quoted(other),
                quoted(word)
            )));
        }
        self.currencies.push(word.into());
        Ok(())
    }

    #[cold]
    fn refusal(&self, cell: &[u8], cause: BadAmount) -> Refusal {
        let problem = match (cause, self.stated_mark) {
            (BadAmount::TooManyDigits, _) => {
                format!("has too many digits: round it to at most {MAX_DIGITS}, with at most {MAX_DECIMALS} decimals")
            }
            (_, Some(DecimalMark::Point)) => "is not an amount such as 1,234.50, as --decimal-point asks".into(),
            (_, Some(DecimalMark::Comma)) => "is not an amount such as 1.234,50, as --decimal-comma asks".into(),
            (_, None) => "is not an amount such as 1234.50, -$1,234.50 or 1.234,50 €".into(),
        };
        Refusal::Row(format!("{}: {} {problem}", self.flag, quoted(cell)))
    }
}

#[cfg(test)]
mod tests;
