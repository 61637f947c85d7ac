//! The parser for sets as people type them. The grammar is in docs/reference/questions.md.

mod names;
mod scanner;

use rust_decimal::Decimal;

use self::names::Names;
use self::scanner::{Mistake, Scanner};
use super::Job;
use crate::model::{Day, Days, Family, MAX_REACH_DAYS, Name, Point, Set, Span, Summand, Times, When};

const MAX_BYTES: usize = 20_000;
const MAX_NESTING: usize = 32;
/// The most names in one set. A segment counts as all the names in its own definition.
const MAX_NAMES: usize = 500;

/// When a question is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AsOf {
    pub today: Day,
    /// Where a range with no end stops. It is yesterday, unless the data ends earlier.
    pub open_end: Day,
}

impl From<Day> for AsOf {
    fn from(today: Day) -> Self {
        Self { today, open_end: today - 1 }
    }
}

/// What a set is for, which decides the days that it may name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Question(AsOf),
    Segment,
    CustomMetric,
}

impl Job {
    /// Parses the set of a question. If `text` names a dimension, the job must already have been given its values.
    pub fn question(&self, text: &str, as_of: impl Into<AsOf>) -> Result<Set, String> {
        parse(&mut Names::Known(self), Purpose::Question(as_of.into()), text, |parser| parser.whole_set())
    }

    /// As `question`, for a set that is counted within another, and so may start with `not`.
    pub fn question_among_others(&self, text: &str, as_of: impl Into<AsOf>) -> Result<Set, String> {
        parse(&mut Names::Known(self), Purpose::Question(as_of.into()), text, |parser| {
            parser.may_start_with_not = true;
            parser.whole_set()
        })
    }

    /// Parses what a question sums, such as `revenue[0..27]`.
    pub fn summand(&self, text: &str, as_of: impl Into<AsOf>) -> Result<Summand, String> {
        parse(&mut Names::Known(self), Purpose::Question(as_of.into()), text, |parser| parser.whole_summand())
    }

    /// Reads a set of the job file, and adds to the job the names that the set declares by using them.
    /// `segment_names` holds the names of segments that may not have been read yet.
    pub(super) fn define(&mut self, text: &str, purpose: Purpose, segment_names: &[String]) -> Result<Set, String> {
        parse(&mut Names::Declaring { job: self, segment_names }, purpose, text, |parser| parser.whole_set())
    }

    /// Reads the `sum` of a custom metric. In a job with history it declares the amount, which imports may bring.
    pub(super) fn define_summand(&mut self, text: &str) -> Result<Summand, String> {
        let names = &mut Names::Declaring { job: self, segment_names: &[] };
        parse(names, Purpose::CustomMetric, text, |parser| parser.whole_summand())
    }
}

fn parse<T>(
    names: &mut Names,
    purpose: Purpose,
    text: &str,
    rule: impl FnOnce(&mut Parser) -> Result<T, Mistake>,
) -> Result<T, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("a set is at most {MAX_BYTES} bytes long"));
    }
    let mut parser =
        Parser { names, purpose, scanner: Scanner::new(text), nesting: 0, names_used: 0, may_start_with_not: false };
    rule(&mut parser).map_err(|mistake| mistake.to_string())
}

struct Parser<'a, 'b> {
    names: &'a mut Names<'b>,
    purpose: Purpose,
    scanner: Scanner<'a>,
    nesting: usize,
    names_used: usize,
    may_start_with_not: bool,
}

impl Parser<'_, '_> {
    /// Parses a set, and refuses anything that follows it.
    fn whole_set(&mut self) -> Result<Set, Mistake> {
        let set = self.set()?;
        let end = self.scanner;
        if end.is_done() {
            Ok(set)
        } else if self.scanner.keyword("not") {
            Err(end.mistake("write `and not`"))
        } else {
            Err(end.expected("`and`, `or` or the end"))
        }
    }

    /// Parses an amount or a count with its days, and refuses anything that follows it.
    fn whole_summand(&mut self) -> Result<Summand, Mistake> {
        let start = self.scanner;
        let quantity = match self.scanner.function("count") {
            true => self.counted_rows()?.0,
            false => self.names.amount(&self.scanner.word("a name")?).map_err(|problem| start.mistake(problem))?,
        };
        let days = self.scanner.sign("[").then(|| self.days()).transpose()?;
        match self.scanner.is_done() {
            true => Ok(Summand { quantity, days }),
            false => Err(self.scanner.mistake("expected the end: a sum is one amount or count, as in revenue[0..27]")),
        }
    }

    /// Parses one or more alternatives that are joined by `or`.
    fn set(&mut self) -> Result<Set, Mistake> {
        let mut set = self.all()?;
        while self.scanner.keyword("or") {
            set = set.or(self.all()?);
        }
        Ok(set)
    }

    /// Parses one or more terms that are joined by `and` or `and not`.
    fn all(&mut self) -> Result<Set, Mistake> {
        let is_negated = std::mem::take(&mut self.may_start_with_not) && self.scanner.keyword("not");
        let mut set = if is_negated { Set::EVERYONE.and_not(self.one()?) } else { self.one()? };
        while self.scanner.keyword("and") {
            set = if self.scanner.keyword("not") { set.and_not(self.one()?) } else { set.and(self.one()?) };
        }
        Ok(set)
    }

    /// Parses a name or a set in brackets, with the days and the `>=` that may follow it.
    fn one(&mut self) -> Result<Set, Mistake> {
        let start = self.scanner;
        if self.scanner.keyword("not") {
            return Err(
                start.mistake("`not` needs users to leave some out of: write `seen and not`, or `active and not`")
            );
        }
        let set = if self.scanner.sign("(") {
            self.nested(start)?
        } else if self.scanner.function("first") {
            Set::First(self.nested(start)?.into(), Span::new(self.names.job().since, Day::MAX))
        } else if self.scanner.function("count") {
            let (quantity, users) = self.counted_rows()?;
            let users = self.counted(users, start)?;
            return self.summed(quantity, users);
        } else if let Some(amount) = self.declared_amount()? {
            return self.summed(amount, Set::Name(Name::Daily(amount)));
        } else {
            match self.named()? {
                users @ Set::Name(Name::Daily(amount @ Family::Amount(_))) => return self.summed(amount, users),
                set => set,
            }
        };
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

    /// In a job file, takes the name that comes next as an amount if the file does not define it, and if it is
    /// compared with a number that cannot be a number of days, as in `revenue >= 5` or `revenue[-29..0] >= 100`.
    fn declared_amount(&mut self) -> Result<Option<Family>, Mistake> {
        let start = self.scanner;
        let name = self.name_of_a_sum();
        self.scanner = start;
        let Some(name) = name else { return Ok(None) };
        let amount = self.names.declare_amount(&name).map_err(|problem| start.mistake(problem))?;
        if amount.is_some() {
            self.scanner.word("a name")?;
        }
        Ok(amount)
    }

    fn name_of_a_sum(&mut self) -> Option<String> {
        let name = self.scanner.word("a name").ok()?;
        let days = self.scanner.sign("[").then(|| self.days()).transpose().ok()?;
        let least = self.scanner.sign(">=").then(|| self.scanner.decimal())?;
        let most_days = days.map_or(0, |days| days.on(Day::MIN).len());
        (!least.parse().is_ok_and(|least: i32| least <= most_days)).then_some(name)
    }

    /// Parses the rest of `count(NAME)`. Returns what holds the count, and the users whose count is not zero.
    fn counted_rows(&mut self) -> Result<(Family, Set), Mistake> {
        let start = self.scanner;
        let users = self.named()?;
        let quantity = match users {
            _ if self.names.job().history.is_none() => {
                return Err(start.mistake("counts come from imported logs, and so need [history] in the job file"));
            }
            Set::ACTIVE => Family::RowCount,
            Set::Name(Name::Daily(Family::Event(event))) => Family::Occurrences(event),
            _ => return Err(start.mistake("count takes an event, or `active` for all rows")),
        };
        if self.scanner.sign(")") { Ok((quantity, users)) } else { Err(self.scanner.expected("`)`")) }
    }

    /// Parses the days and the `>=` that may follow an amount or a count. Without `>=`, it is the `users` who have any.
    fn summed(&mut self, quantity: Family, users: Set) -> Result<Set, Mistake> {
        let days = self.scanner.sign("[").then(|| self.days()).transpose()?;
        if !self.scanner.sign(">=") {
            return Ok(days.map_or(users.clone(), |days| users.over(days, Times::ANY)));
        }
        let start = self.scanner;
        match Decimal::from_str_exact(self.scanner.decimal()) {
            Ok(least) if least > Decimal::ZERO => Ok(Set::Reaches(Summand { quantity, days }.on_the_date(), least)),
            _ => Err(start.expected("a number above zero, such as 100 or 9.99")),
        }
    }

    /// Parses a set in brackets. The opening bracket, which is at `start`, has been taken.
    fn nested(&mut self, start: Scanner) -> Result<Set, Mistake> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(start.mistake(format!("brackets nest at most {MAX_NESTING} deep")));
        }
        let set = self.set()?;
        self.nesting -= 1;
        if self.scanner.sign(")") { Ok(set) } else { Err(self.scanner.expected("`and`, `or` or `)`")) }
    }

    /// Parses a plain name, or a dimension with its values, as in `country=DE,FR`.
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
            // The users with no value are one name, however many values it takes to say so.
            if value.is_empty() {
                parser.counted(Set::EVERYONE, start).map(|_| set)
            } else {
                parser.counted(set, start)
            }
        };
        let mut set = value(self)?;
        while self.scanner.sign(",") {
            set = set.or(value(self)?);
        }
        Ok(set)
    }

    /// Counts the names in `set` towards `MAX_NAMES`, and hands the set back.
    fn counted(&mut self, set: Set, start: Scanner) -> Result<Set, Mistake> {
        self.names_used += set.size();
        match self.names_used {
            ..=MAX_NAMES => Ok(set),
            _ => Err(start.mistake(format!("a set holds at most {MAX_NAMES} names and values"))),
        }
    }

    /// Parses one day or a range of days, and the closing `]`. The opening `[` has been taken.
    fn days(&mut self) -> Result<Days, Mistake> {
        let start = self.scanner;
        let mut ahead = self.scanner;
        let is_from_the_start = matches!(self.purpose, Purpose::Question(_)) && ahead.sign("..");
        let first = if is_from_the_start { Point::Date(self.names.job().since) } else { self.point()? };
        let mut last = first;
        if self.scanner.sign("..") {
            let after_dots = self.scanner;
            if self.scanner.sign("]") {
                return match self.purpose {
                    Purpose::Question(as_of) => Ok(Days { first, last: Point::Date(as_of.open_end) }),
                    _ => Err(after_dots.mistake("in a job file days need an end, or no figure could be final")),
                };
            }
            last = self.point()?;
        }
        // The order of an offset and a date depends on the day that is asked about, so it cannot be checked here.
        let are_comparable = matches!(first, Point::Date(_)) == matches!(last, Point::Date(_));
        if are_comparable && last.on(Day::MIN) < first.on(Day::MIN) {
            return Err(start.mistake("these days end before they start"));
        }
        if self.scanner.sign("]") { Ok(Days { first, last }) } else { Err(self.scanner.expected("`..` or `]`")) }
    }

    /// Parses one end of a range of days, which is an offset or a date.
    fn point(&mut self) -> Result<Point, Mistake> {
        let start = self.scanner;
        let text = self.scanner.number();
        let reach = i32::from(MAX_REACH_DAYS);
        match (text.parse::<i32>(), text.parse(), self.purpose) {
            (Ok(days), ..) if (-reach..=reach).contains(&days) => Ok(Point::Offset(days)),
            (_, Ok(when), Purpose::Question(as_of)) => Ok(Point::Date(When::on(when, as_of.today))),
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
