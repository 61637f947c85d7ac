//! Figures gathered by label, which is how tables and charts read them.

use std::collections::BTreeMap;

use itertools::Itertools;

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
    let dates =
        series.into_iter().flat_map(|series| series.by_date.keys().copied()).sorted_unstable().dedup().collect_vec();
    // Filled in gap by gap, since weeks change their first day when a job's week_start does.
    let gaps = dates.iter().tuple_windows().flat_map(|(before, after)| {
        let next = |date: &Day| Some(period.step(*date, 1));
        std::iter::successors(next(before), next).take_while(|date| period.step(*date, 1) <= *after)
    });
    gaps.merge(dates.iter().copied()).collect()
}
