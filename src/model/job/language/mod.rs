//! Sets as people type them. docs/questions.md has the grammar.

mod names;
mod scanner;

use self::names::Names;
use self::scanner::{Mistake, Scanner};
use super::Job;
use crate::model::{Day, Days, MAX_REACH_DAYS, Point, Set, Times, When};

const MAX_BYTES: usize = 20_000;
const MAX_NESTING: usize = 32;
/// Counting those that a segment stands for.
const MAX_NAMES: usize = 500;

/// What a set is for, which decides the days that it may name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Question { today: Day },
    Segment,
    CustomMetric,
}

impl Job {
    /// The values of a dimension that `text` names must have been found first.
    pub fn question(&self, text: &str, today: Day) -> Result<Set, String> {
        parse(&mut Names::Known(self), Purpose::Question { today }, text)
    }

    /// Reads a set of the job file, and adds to the job the names that the set declares by using them.
    /// `segment_names` holds the names of segments that may not have been read yet.
    pub(super) fn define(&mut self, text: &str, purpose: Purpose, segment_names: &[String]) -> Result<Set, String> {
        parse(&mut Names::Declaring { job: self, segment_names }, purpose, text)
    }
}

fn parse(names: &mut Names, purpose: Purpose, text: &str) -> Result<Set, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("a set is at most {MAX_BYTES} bytes long"));
    }
    let mut parser = Parser { names, purpose, scanner: Scanner::new(text), nesting: 0, names_used: 0 };
    let set = parser.set().and_then(|set| match parser.scanner {
        scanner if scanner.is_done() => Ok(set),
        scanner if { scanner }.keyword("not") => Err(scanner.mistake("write `and not`")),
        scanner => Err(scanner.expected("`and`, `or` or the end")),
    });
    set.map_err(|mistake| mistake.to_string())
}

struct Parser<'a, 'b> {
    names: &'a mut Names<'b>,
    purpose: Purpose,
    scanner: Scanner<'a>,
    nesting: usize,
    names_used: usize,
}

impl Parser<'_, '_> {
    fn set(&mut self) -> Result<Set, Mistake> {
        let mut set = self.all()?;
        while self.scanner.keyword("or") {
            set = set.or(self.all()?);
        }
        Ok(set)
    }

    fn all(&mut self) -> Result<Set, Mistake> {
        let mut set = self.one()?;
        while self.scanner.keyword("and") {
            set = if self.scanner.keyword("not") { set.and_not(self.one()?) } else { set.and(self.one()?) };
        }
        Ok(set)
    }

    fn one(&mut self) -> Result<Set, Mistake> {
        let start = self.scanner;
        if self.scanner.keyword("not") {
            return Err(
                start.mistake("`not` needs users to leave some out of: write `seen and not`, or `active and not`")
            );
        }
        let set = if self.scanner.sign("(") { self.nested(start)? } else { self.named()? };
        if !self.scanner.sign("[") {
            return Ok(set);
        }
        let days = self.days()?;
        if !self.scanner.sign(">=") {
            return Ok(set.over(days, Times::ANY));
        }
        let start = self.scanner;
        match self.scanner.number().parse() {
            Ok(least @ 1..=MAX_REACH_DAYS) => Ok(set.over(days, Times::AtLeast(least))),
            _ => Err(start.expected(&format!("a number of days from 1 to {MAX_REACH_DAYS}"))),
        }
    }

    fn nested(&mut self, start: Scanner) -> Result<Set, Mistake> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(start.mistake(format!("brackets nest at most {MAX_NESTING} deep")));
        }
        let set = self.set()?;
        self.nesting -= 1;
        if self.scanner.sign(")") { Ok(set) } else { Err(self.scanner.expected("`and`, `or` or `)`")) }
    }

    fn named(&mut self) -> Result<Set, Mistake> {
        let start = self.scanner;
        let name = self.scanner.word("a name")?;
        if !self.scanner.sign("=") {
            let set = self.names.plain(&name).map_err(|problem| start.mistake(problem))?;
            return self.counted(set, start);
        }
        let dimension = self.names.dimension(&name).map_err(|problem| start.mistake(problem))?;
        let value = |parser: &mut Self| {
            let start = parser.scanner;
            let value = parser.scanner.word("a value")?;
            let set = parser.names.value(dimension, &value).map_err(|problem| start.mistake(problem))?;
            parser.counted(set, start)
        };
        let mut set = value(self)?;
        while self.scanner.sign(",") {
            set = set.or(value(self)?);
        }
        Ok(set)
    }

    fn counted(&mut self, set: Set, start: Scanner) -> Result<Set, Mistake> {
        self.names_used += set.size();
        match self.names_used {
            ..=MAX_NAMES => Ok(set),
            _ => Err(start.mistake(format!("a set holds at most {MAX_NAMES} names and values"))),
        }
    }

    fn days(&mut self) -> Result<Days, Mistake> {
        let (start, first) = (self.scanner, self.point()?);
        let has_end = |mut scanner: Scanner| !scanner.sign("]");
        let last = match (self.scanner.sign(".."), self.purpose) {
            (false, _) => first,
            _ if has_end(self.scanner) => self.point()?,
            (true, Purpose::Question { today }) => {
                self.scanner.sign("]");
                return Ok(Days { first, last: Point::Date(today - 1) });
            }
            (true, _) => {
                return Err(self.scanner.mistake("in a job file days need an end, or no figure could be final"));
            }
        };
        match (first, last) {
            (Point::Offset(_), Point::Date(_)) | (Point::Date(_), Point::Offset(_)) => {}
            _ if last.on(Day::MIN) < first.on(Day::MIN) => {
                return Err(start.mistake("these days end before they start"));
            }
            _ => {}
        }
        if self.scanner.sign("]") { Ok(Days { first, last }) } else { Err(self.scanner.expected("`..` or `]`")) }
    }

    fn point(&mut self) -> Result<Point, Mistake> {
        let (start, text, reach) = (self.scanner, self.scanner.number(), i32::from(MAX_REACH_DAYS));
        match (text.parse::<i32>(), text.parse(), self.purpose) {
            (Ok(days), ..) if (-reach..=reach).contains(&days) => Ok(Point::Offset(days)),
            (_, Ok(when), Purpose::Question { today }) => Ok(Point::Date(When::on(when, today))),
            (_, Ok(When::Date(day)), Purpose::Segment) => Ok(Point::Date(day)),
            (_, Ok(_), _) => Err(start.mistake("this must be a number of days, since it is worked out each night")),
            _ => {
                Err(start.expected(&format!("a number of days from -{reach} to {reach}, or a date such as 2025-01-31")))
            }
        }
    }
}

#[cfg(test)]
mod tests;
