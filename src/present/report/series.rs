//! Figures gathered by label, which is how tables and charts read them.

use std::collections::BTreeMap;

use crate::model::{Day, Figure, Label, Period};

/// One label's figures by date. It is never empty.
pub struct Series<'a> {
    pub label: &'a Label,
    pub by_date: BTreeMap<Day, &'a Figure>,
}

impl<'a> Series<'a> {
    /// In the order of their labels, so a segment's series stand together and the whole job's come first.
    pub fn gather(figures: impl IntoIterator<Item = &'a Figure>) -> Vec<Self> {
        let mut gathered: BTreeMap<&Label, BTreeMap<Day, &Figure>> = BTreeMap::new();
        for figure in figures {
            gathered.entry(&figure.label).or_default().insert(figure.date, figure);
        }
        gathered.into_iter().map(|(label, by_date)| Self { label, by_date }).collect()
    }

    pub fn on(&self, date: Day) -> Option<&'a Figure> {
        self.by_date.get(&date).copied()
    }

    pub fn newest(&self) -> Option<&'a Figure> {
        self.by_date.values().next_back().copied()
    }
}

/// Every date from the oldest figure to the newest, with those between that have none.
pub fn dates<'s, 'a: 's>(period: Period, series: impl IntoIterator<Item = &'s Series<'a>>) -> Vec<Day> {
    let mut dates: Vec<Day> = series.into_iter().flat_map(|series| series.by_date.keys().copied()).collect();
    dates.sort_unstable();
    dates.dedup();
    // Filled in gap by gap, since weeks change their first day when a job's week_start does.
    let mut gaps = Vec::new();
    for pair in dates.windows(2) {
        let next = |date: &Day| Some(step(period, *date, 1));
        let between = std::iter::successors(next(&pair[0]), next);
        gaps.extend(between.take_while(|date| step(period, *date, 1) <= pair[1]));
    }
    dates.extend(gaps);
    dates.sort_unstable();
    dates
}

/// The date of the figure that comes `steps` after the one dated `date`.
pub fn step(period: Period, date: Day, steps: i32) -> Day {
    match period {
        Period::Calendar(unit) => unit.period_from(date, steps).first,
        Period::Rolling(_) => date + steps,
    }
}
