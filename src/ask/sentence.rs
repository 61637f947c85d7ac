//! The sentence above an answer, which says exactly what was counted.

use itertools::Itertools;

use super::words::Wording;
use crate::model::{Breakdown, Days, Family, Job, Name, Point, Set, Span, Sum, Summand, counted};

pub struct QuerySentence<'a> {
    pub subject: &'a Set,
    /// The set, if it is measured within another.
    pub measured: Option<&'a Set>,
    pub summand: Option<Summand>,
    pub filter: Option<&'a Set>,
    /// What `--by` was given.
    pub by: Option<&'a str>,
    pub dates: Span,
    pub is_total: bool,
}

impl QuerySentence<'_> {
    pub fn text(&self, job: &Job) -> String {
        let wording = Wording { job, segment: None, date: (self.dates.len() == 1).then_some(self.dates.first) };
        let mut users = match self.spans_dates() {
            true if self.subject.has_offsets() => {
                format!("users who {}, where the day is any from {}", wording.on_the_date(self.subject), self.span())
            }
            true => format!("users who {}, on any day from {}", wording.on_some_day(self.subject), self.span()),
            false => format!("users who {}", wording.on_the_date(self.subject)),
        };
        users.extend(self.filter.map(|filter| format!(", {}", filter_clause(&wording, self.subject, filter))));
        let mut clauses = vec![match self.measured {
            Some(measured) => format!("of {users}, those who {}", self.measured_clause(&wording, measured)),
            None => users,
        }];
        clauses.extend(self.by.map(|by| breakdown_clause(&wording, self.subject, by)));
        clauses.extend(self.summand.map(|summand| self.sum_clause(&wording, summand)));
        clauses.extend(self.open_range_clause());
        clauses.extend(self.whole_day_clause(&wording));
        clauses.join("; ")
    }

    /// Whether one row stands for several dates.
    fn spans_dates(&self) -> bool {
        self.is_total && self.dates.len() > 1
    }

    fn span(&self) -> String {
        format!("{} to {}", self.dates.first, self.dates.last)
    }

    fn measured_clause(&self, wording: &Wording, measured: &Set) -> String {
        if self.spans_dates() && measured.has_offsets() {
            return format!("{}, counted from each user's first such day", wording.on_the_date(measured));
        }
        if wording.date.is_some() || measured.has_offsets() || measured.is_undated() || measured.names_a_date() {
            return wording.on_the_date(measured);
        }
        let phrase = wording.on_some_day(measured);
        let phrase = phrase.strip_suffix(" on the same day").unwrap_or(&phrase);
        format!("{phrase} on the same day{}", if self.spans_dates() { ", on any of those days" } else { "" })
    }

    fn sum_clause(&self, wording: &Wording, summand: Summand) -> String {
        let days = match (summand.days, self.spans_dates()) {
            (None, true) => "on those days alone".into(),
            (Some(days), true) if days.has_offset() => {
                format!("{}, counted from each user's first such day", wording.summed_days(days))
            }
            (days, _) => wording.summed_days(days.unwrap_or(Days::THE_DATE)),
        };
        let mean = match self.measured {
            Some(_) => "for those in the share, and the mean is over all the users, with the others as zero",
            None if *self.subject == Set::Name(Name::Daily(summand.quantity)) => {
                "for each, and the mean is over these alone"
            }
            None => "for each, and the mean includes those with none",
        };
        format!("{} is added up {days}, {mean}", wording.quantity(summand.quantity))
    }

    /// Days are whole, so a window that starts with an event takes in what came earlier on that day.
    fn whole_day_clause(&self, wording: &Wording) -> Option<String> {
        let Set::Name(Name::Daily(Family::Event(_))) = self.subject else { return None };
        let of_measured = match self.measured {
            Some(Set::Over(set, days, _)) if ![&Set::ACTIVE, self.subject].contains(&&**set) => Some(*days),
            _ => None,
        };
        let mut windows = of_measured.into_iter().chain(self.summand.and_then(|summand| summand.days));
        windows.any(|days| days.first == Point::Offset(0)).then(|| {
            format!("the first day counts whole, with what came before they {}", wording.on_some_day(self.subject))
        })
    }

    /// Says how many days a range with no end covered, where that differs from date to date.
    fn open_range_clause(&self) -> Option<String> {
        let sets = self.measured.into_iter().chain([self.subject]).chain(self.filter);
        let of_sum = self.summand.and_then(|summand| summand.days).filter(|days| is_open(*days));
        let days = sets.filter_map(open_range).next().or(of_sum).filter(|_| self.dates.len() > 1)?;
        let [most, fewest] = [self.dates.first, self.dates.last].map(|date| days.on(date).len());
        Some(format!(
            "the open range covers {} for {}, and {fewest} for {}",
            counted(most, "day"),
            self.dates.first,
            self.dates.last
        ))
    }
}

fn is_open(days: Days) -> bool {
    matches!((days.first, days.last), (Point::Offset(_), Point::Date(_)))
}

/// The first range in a set that starts at an offset and ends on a fixed day.
fn open_range(set: &Set) -> Option<Days> {
    match set {
        Set::Over(_, days, _) | Set::Reaches(Sum { days, .. }, _) if is_open(*days) => Some(*days),
        _ => set.parts().find_map(open_range),
    }
}

pub struct FunnelSentence<'a> {
    /// As they were typed.
    pub steps: &'a [Set],
    pub days: u16,
    pub filter: Option<&'a Set>,
    pub by: Option<&'a str>,
    pub starts: Span,
}

impl FunnelSentence<'_> {
    pub fn text(&self, job: &Job) -> String {
        let wording = Wording { job, segment: None, date: None };
        let steps = self.steps.iter().map(|step| wording.on_some_day(step)).join(", then ");
        let within =
            if self.days == 0 { "on the same day".into() } else { format!("within {}", counted(self.days, "day")) };
        let mut users = format!("users who {steps}, {within}");
        users.extend(self.filter.map(|filter| format!(", {}", filter_clause(&wording, &self.steps[0], filter))));
        let mut clauses = vec![users, format!("starting on {} ({})", counted(self.starts.len(), "day"), self.starts)];
        clauses.extend(self.by.map(|by| breakdown_clause(&wording, &self.steps[0], by)));
        if self.steps.iter().filter(|step| step.as_step().has_an_event_way()).count() > 1 {
            clauses.push("events of one day must come in order, as far as their times are known".into());
        }
        clauses.join("; ")
    }
}

/// Says whom `--where` picks, and on which days it looks.
pub fn filter_clause(wording: &Wording, subject: &Set, filter: &Set) -> String {
    let from_any_day = Wording { date: None, ..*wording };
    match filter {
        _ if filter.has_offsets() => {
            format!(
                "counting only those who {}, counted from {}",
                from_any_day.on_the_date(filter),
                filter_day(wording, subject)
            )
        }
        _ if filter.is_undated() || filter.names_a_date() => {
            format!("counting only those who {}", wording.on_the_date(filter))
        }
        _ => {
            let phrase = wording.on_some_day(filter);
            let phrase = phrase.strip_suffix(" on the same day").unwrap_or(&phrase);
            format!("counting only those who {phrase} on {}", filter_day(wording, subject))
        }
    }
}

/// Says on which days `--by` looks at its dimension.
pub fn breakdown_clause(wording: &Wording, subject: &Set, by: &str) -> String {
    let job = wording.job;
    match job.breakdown(by) {
        Ok(Breakdown::Dimension(at)) if job.is_dimension_dated(at) || job.history.is_some() => {
            format!("by their {} on {}", job.dimensions[at].name, filter_day(wording, subject))
        }
        Ok(Breakdown::Dimension(at)) => format!("by their {} as it is now", job.dimensions[at].name),
        _ => format!("by {by}"),
    }
}

/// The day on which a filter is read for this subject, as in `the same day that they were active`.
fn filter_day(wording: &Wording, subject: &Set) -> String {
    let day = |name: Option<&Set>| match name {
        Some(Set::Reaches(..)) => "each day that is added up".into(),
        Some(name) => format!("the same day that they {}", wording.on_some_day(name)),
        None => wording.date.map_or("the day".into(), String::from),
    };
    subject.narrowed_names().into_iter().map(day).unique().join(", or on ")
}
