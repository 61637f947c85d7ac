//! The days that a log speaks for, and whether it has all of its first and its last.

use super::log::Totals;
use crate::model::{Day, Span};

/// `--since` and `--until`: the log is declared to run from the start of one day to the end of the other.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bounds {
    pub since: Option<Day>,
    pub until: Option<Day>,
}

/// Whether a log reaches the start or the end of a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Its times show that it stops short.
    Short,
    /// Nothing shows that it does not.
    Presumed,
    /// It goes on beyond, or has been declared to go that far.
    Certain,
}

#[derive(Debug, Clone, Copy)]
pub struct LogDays {
    /// Those of these days that have no rows are empty, unless they are among `GatheredLog::missing_days`.
    pub span: Span,
    start: Reach,
    end: Reach,
}

impl Bounds {
    /// The days whose rows count.
    pub fn span(self) -> Span {
        Span::new(self.since.unwrap_or(Day::MIN), self.until.unwrap_or(Day::MAX))
    }

    /// Returns `None` for a log that speaks for no day.
    pub fn days_of(self, totals: &Totals, today: Day) -> Option<LogDays> {
        let first = self.since.or(totals.span.map(|span| span.first))?;
        let last = self.until.map(|until| until.min(today)).or(totals.span.map(|span| span.last))?;
        (first <= last).then(|| self.over(Span::new(first, last), totals))
    }

    /// For a log that is to speak for `span`.
    pub fn over(self, span: Span, totals: &Totals) -> LogDays {
        let reach = |bound: Option<Day>, day: Day| match bound {
            Some(_) => Reach::Certain,
            None if totals.cut_days.contains(&day) => Reach::Short,
            None => Reach::Presumed,
        };
        LogDays { span, start: reach(self.since, span.first), end: reach(self.until, span.last) }
    }
}

impl LogDays {
    /// Whether the log reaches the start of `day`, and its end.
    pub fn reach(self, day: Day) -> Option<[Reach; 2]> {
        let reach = |(edge, reach)| if day == edge { reach } else { Reach::Certain };
        self.span.contains(day).then(|| [(self.span.first, self.start), (self.span.last, self.end)].map(reach))
    }

    pub fn is_cut(self, day: Day) -> bool {
        self.reach(day).is_some_and(|reach| reach.contains(&Reach::Short))
    }

    /// Says in words that a day is cut short, and how to declare it whole.
    pub fn describe_cut(self, day: Day) -> String {
        let (how, flag) = match self.reach(day) {
            Some([_, Reach::Short]) => ("ends before the end", "--until"),
            _ => ("starts after the start", "--since"),
        };
        format!("the log {how} of {day}, so that day is partial. If it is whole, say so with {flag} {day}")
    }
}
