//! Every figure worked out with plain sets, straight from the definitions in docs/reference/metrics.md. It shares
//! no code with the program, and knows nothing of bitmaps, shards or earlier runs.

mod world;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Datelike, Days, Months, NaiveDate};

pub use self::world::{Metrics, Segment, World};
use crate::support::{Row, Rows, days};

pub type Users = BTreeSet<u64>;
type Span = Vec<NaiveDate>;

impl World {
    /// What a first run publishes when `last_closed` is the newest closed day.
    pub fn figures(&self, last_closed: NaiveDate) -> Rows {
        self.members(last_closed).into_iter().map(|(row, _)| row).collect()
    }

    /// The same figures, each with the users that it counts.
    pub fn members(&self, last_closed: NaiveDate) -> Vec<(Row, Users)> {
        let segments = std::iter::once(None).chain(self.segments.keys().map(Some));
        let figures = |segment| {
            let mut oracle = Oracle::new(self, segment, last_closed);
            oracle.actives();
            oracle.retention();
            oracle.lifecycle();
            oracle.habits();
            oracle.figures
        };
        segments.flat_map(figures).collect()
    }
}

struct Oracle<'a> {
    world: &'a World,
    segment: Option<&'a String>,
    last_closed: NaiveDate,
    known: BTreeSet<NaiveDate>,
    first_days: BTreeMap<u64, NaiveDate>,
    figures: Vec<(Row, Users)>,
}

impl<'a> Oracle<'a> {
    fn new(world: &'a World, segment: Option<&'a String>, last_closed: NaiveDate) -> Self {
        let history = days(world.since, last_closed);
        let has_key = |day: &NaiveDate| world.activity.contains_key(day);
        let known: BTreeSet<_> =
            history.skip_while(|day| !has_key(day)).filter(|day| world.missing_day_is_zero || has_key(day)).collect();
        let mut first_days = BTreeMap::new();
        for (day, users) in world.activity.iter().filter(|(day, _)| known.contains(day)) {
            for user in users {
                first_days.entry(*user).or_insert(*day);
            }
        }
        Self { world, segment, last_closed, known, first_days, figures: Vec::new() }
    }

    fn actives(&mut self) {
        let Metrics { periods, rolling, .. } = &self.world.metrics;
        for unit in periods {
            for period in self.periods(unit) {
                self.publish(row("active", unit, period[0]), &[&period], self.active(&period), None);
            }
        }
        for (name, date, window) in self.windows(rolling) {
            let all = self.active(&window);
            self.publish(row("stickiness", &name, date), &[&window, &[date]], self.active(&[date]), Some(&all));
            self.publish(row("active", &name, date), &[&window], all, None);
        }
    }

    fn retention(&mut self) {
        let Metrics { cohorts, offsets, .. } = &self.world.metrics;
        for name in cohorts {
            for &(unit, n, through) in offsets {
                for period in self.periods(unit) {
                    let cohort = match name.as_str() {
                        "active" => self.active(&period),
                        "new" => self.new_users(&period),
                        named => self.counted(&self.world.cohorts[named], &period),
                    };
                    let back: Span = (n..=through.unwrap_or(n)).flat_map(|n| later(unit, period[0], n)).collect();
                    let row =
                        Row { cohort: Some(name.clone()), n: Some(n), through, ..row("retention", unit, period[0]) };
                    self.publish(row, &[&period, &back], &cohort & &self.active(&back), Some(&cohort));
                }
            }
        }
    }

    fn lifecycle(&mut self) {
        for unit in &self.world.metrics.lifecycle {
            for period in self.periods(unit) {
                let previous = self.period_of(unit, period[0] - Days::new(1));
                let (now, before, new) = (self.active(&period), self.active(&previous), self.new_users(&period));
                let (resurrected, churned) = (&(&now - &before) - &new, &before - &now);
                let (row, both) = (|metric| row(metric, unit, period[0]), [&period[..], &previous]);
                self.publish(row("retained"), &both, &now & &before, Some(&before));
                self.publish(row("quick_ratio"), &both, &new | &resurrected, Some(&churned));
                self.publish(row("resurrected"), &both, resurrected, None);
                self.publish(row("churned"), &both, churned, Some(&before));
                self.publish(row("new"), &[&period], new, None);
            }
        }
    }

    fn habits(&mut self) {
        for (_, date, window) in self.windows(&self.world.metrics.streaks) {
            let length = window.len() as u32;
            let users = self.days_active(&window).remove(&length).unwrap_or_default();
            let each_day: Vec<_> = window.chunks(1).collect();
            self.publish(Row { n: Some(length), ..row("streak", "day", date) }, &each_day, users, None);
        }
        for (name, date, window) in self.windows(&self.world.metrics.days_active) {
            let (all, mut by_days) = (self.active(&window), self.days_active(&window));
            for k in 1..=window.len() as u32 {
                let row = Row { n: Some(k), ..row("days_active", &name, date) };
                self.publish(row, &[&window], by_days.remove(&k).unwrap_or_default(), Some(&all));
            }
        }
    }

    fn publish(&mut self, row: Row, spans: &[&[NaiveDate]], users: Users, base: Option<&Users>) {
        let read = || spans.iter().copied().flatten();
        let last = *read().max().unwrap();
        if last > self.last_closed || spans.iter().any(|span| !span.iter().any(|day| self.known.contains(day))) {
            return;
        }
        let settled = (self.last_closed - last).num_days() >= self.world.lookback_days;
        let row = Row {
            segment: self.segment.cloned(),
            users: users.len() as u64,
            base: base.map(|base| base.len() as u64),
            status: if settled { "final" } else { "provisional" }.into(),
            partial: read().any(|day| !self.known.contains(day)),
            ..row
        };
        self.figures.push((row, users));
    }

    /// Those of `daily` on the span's known days who are in the segment on that day, and not excluded.
    fn counted(&self, daily: &BTreeMap<NaiveDate, Users>, span: &[NaiveDate]) -> Users {
        let in_segment = |day, user| match self.segment.map(|name| &self.world.segments[name]) {
            None => true,
            Some(Segment::Undated(users)) => users.contains(user),
            Some(Segment::Dated(daily)) => daily.get(day).is_some_and(|users| users.contains(user)),
        };
        let known = span.iter().filter(|day| self.known.contains(day));
        let visits = known.flat_map(|day| daily.get(day).into_iter().flatten().map(move |user| (day, user)));
        let counts = |(day, user): &_| in_segment(*day, *user) && !self.world.exclude.contains(user);
        visits.filter(counts).map(|(_, user)| *user).collect()
    }

    fn active(&self, span: &[NaiveDate]) -> Users {
        self.counted(&self.world.activity, span)
    }

    fn new_users(&self, span: &[NaiveDate]) -> Users {
        self.active(span).into_iter().filter(|user| span.contains(&self.first_days[user])).collect()
    }

    fn days_active(&self, window: &[NaiveDate]) -> BTreeMap<u32, Users> {
        let daily: Vec<_> = window.iter().map(|day| self.active(&[*day])).collect();
        let mut by_days: BTreeMap<u32, Users> = BTreeMap::new();
        for user in self.active(window) {
            by_days.entry(daily.iter().filter(|users| users.contains(&user)).count() as u32).or_default().insert(user);
        }
        by_days
    }

    fn period_of(&self, unit: &str, day: NaiveDate) -> Span {
        let first = match unit {
            "day" => day,
            "week" => day.week(self.world.metrics.week_start).first_day(),
            _ => day.with_day(1).unwrap(),
        };
        later(unit, first, 0)
    }

    fn periods(&self, unit: &str) -> BTreeSet<Span> {
        days(self.world.since, self.last_closed).map(|day| self.period_of(unit, day)).collect()
    }

    /// Each window's period name, last day and days.
    fn windows(&self, lengths: &[u64]) -> Vec<(String, NaiveDate, Span)> {
        let window = |length, last| (format!("{length}d"), last, days(last - Days::new(length - 1), last).collect());
        let history = || days(self.world.since, self.last_closed);
        lengths.iter().flat_map(|length| history().map(|last| window(*length, last))).collect()
    }
}

/// The days of the period `n` after the one that starts on `first`.
fn later(unit: &str, first: NaiveDate, n: u32) -> Span {
    let start = |n: u32| match unit {
        "day" => first + Days::new(n.into()),
        "week" => first + Days::new((7 * n).into()),
        _ => first + Months::new(n),
    };
    days(start(n), start(n + 1) - Days::new(1)).collect()
}

fn row(metric: &str, period: &str, date: NaiveDate) -> Row {
    Row { metric: metric.into(), period: period.into(), date, ..Row::default() }
}
