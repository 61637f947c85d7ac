//! Labels, which say what a figure measures: its metric, period, segment, cohort and offset.

use std::str::FromStr;

use chrono::Weekday;
use derive_more::Display;

use super::Metric;
use crate::model::{Day, Span, Unit};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
pub enum Period {
    #[display("{}", _0.name())]
    Calendar(Unit),
    /// A window of this many days.
    #[display("{_0}d")]
    Rolling(u16),
}

impl Period {
    pub const DAY: Self = Self::Calendar(Unit::Day);

    pub fn is_calendar(self) -> bool {
        matches!(self, Self::Calendar(_))
    }

    pub fn most_days(self) -> u16 {
        match self {
            Self::Calendar(unit) => unit.most_days(),
            Self::Rolling(days) => days,
        }
    }

    /// The days of the figure that is dated `date`, or of the one `offset` whole periods later.
    pub fn days(self, date: Day, offset: i32) -> Span {
        match self {
            Self::Calendar(unit) => unit.period_from(date, offset),
            Self::Rolling(days) => Span::ending(date + offset * i32::from(days), days),
        }
    }

    /// The date of the figure that comes `steps` after the one dated `date`.
    pub fn step(self, date: Day, steps: i32) -> Day {
        if let Self::Calendar(unit) = self { unit.period_from(date, steps).first } else { date + steps }
    }

    /// Whether a period of this kind ends on `day`.
    pub fn ends_on(self, day: Day, week_start: Weekday) -> bool {
        match self {
            Self::Calendar(unit) => unit.period_of(day, week_start).last == day,
            Self::Rolling(_) => true,
        }
    }
}

impl FromStr for Period {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let unit = Unit::ALL.into_iter().find(|unit| text.eq_ignore_ascii_case(unit.name()));
        let window = || text.strip_suffix(['d', 'D'])?.parse().ok().filter(|days| *days > 0);
        unit.map(Self::Calendar)
            .or_else(|| window().map(Self::Rolling))
            .ok_or_else(|| format!("{text:?} is not day, week, month or a window such as 7d"))
    }
}

/// A figure's `n`, such as the 7 of day-7 retention. For a range such as 8-14, `through` is its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("{n}{}", through.map(|last| format!("-{last}")).unwrap_or_default())]
pub struct Offset {
    pub n: u16,
    pub through: Option<u16>,
}

impl Offset {
    pub fn single(n: u16) -> Self {
        Self { n, through: None }
    }

    pub fn last(self) -> u16 {
        self.through.unwrap_or(self.n)
    }
}

impl FromStr for Offset {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let number = |part: &str| {
            (part.trim().parse()).map_err(|_| format!("{text:?} is not a number or a range such as \"8-14\""))
        };
        let Some((n, through)) = text.split_once(['-', '\u{2013}']) else {
            return number(text).map(Self::single);
        };
        let (n, through) = (number(n)?, number(through)?);
        if through < n {
            return Err(format!("the range {text:?} ends before it starts"));
        }
        Ok(Self { n, through: Some(through) })
    }
}

/// Identifies a figure among all those that are stored under the same day.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label {
    pub segment: Option<String>,
    pub metric: Metric,
    pub period: Period,
    pub cohort: Option<String>,
    pub offset: Option<Offset>,
}

impl Label {
    pub fn new(metric: Metric, period: Period) -> Self {
        Self { segment: None, metric, period, cohort: None, offset: None }
    }

    pub fn with_n(self, n: u16) -> Self {
        Self { offset: Some(Offset::single(n)), ..self }
    }

    pub fn without_offset(&self) -> Self {
        Self { offset: None, ..self.clone() }
    }

    /// How many periods lie between the figure's own and the last one that it reads.
    pub fn periods_ahead(&self) -> i32 {
        match (&self.metric, &self.cohort, self.offset) {
            (Metric::Custom { days_ahead, .. }, ..) => (*days_ahead).into(),
            (_, Some(_), Some(offset)) => offset.last().into(),
            _ => 0,
        }
    }

    /// The figure's `date`, given the last day that it reads.
    pub fn date(&self, last_day: Day) -> Day {
        match self.period {
            Period::Rolling(_) => last_day,
            Period::Calendar(unit) => {
                // A new period starts on the day after `last_day`, so count back from that one.
                let periods_back = 1 + self.periods_ahead();
                unit.period_from(last_day + 1, -periods_back).first
            }
        }
    }

    /// The last day that the figure dated `date` reads.
    pub fn last_day(&self, date: Day) -> Day {
        match self.period {
            Period::Rolling(_) => date,
            Period::Calendar(unit) => unit.period_from(date, self.periods_ahead()).last,
        }
    }
}
