//! A random shop's log, and its cohort tables worked out from the rows alone.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use chrono::{Days, NaiveDate};

use crate::support::day;

pub const USERS: usize = 120;
/// The log starts on a Monday that is the first of a month, and ends in the middle of a week and of a month.
pub const DAYS: usize = 95;
pub const PLATFORMS: [&str; 3] = ["android", "ios", "web"];

pub fn date(index: usize) -> NaiveDate {
    day("2024-01-01") + Days::new(index as u64)
}

struct Row {
    event: &'static str,
    /// A blank changes nothing.
    platform: Option<&'static str>,
    cents: i64,
}

/// Each user's rows of each day, in the order of their times.
pub struct Shop(Vec<Vec<Vec<Row>>>);

/// Whether a user is in a set on a day.
pub type Set<'a> = &'a dyn Fn(usize, usize) -> bool;

/// One cell of a cohort table.
#[derive(Debug, PartialEq, Eq)]
pub struct Cell {
    pub users: usize,
    pub base: usize,
    pub cents: i64,
    pub cents_to_date: i64,
}

impl Shop {
    /// Users change platform, a few never name one, and some purchases are refunds.
    pub fn random(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let days_of = |user: usize| {
            let first_day = if user == 0 { 0 } else { random.usize(..DAYS) };
            let rows_of = |day: usize| {
                let comes = day == first_day || day > first_day && (user == 0 || random.f64() < 0.25);
                let count = if comes { random.usize(1..=3) } else { 0 };
                let row = |_| {
                    let event = ["look", "look", "look", "invite", "buy"][random.usize(..5)];
                    let names_platform = user % 10 != 9 && random.f64() < 0.5;
                    let platform = names_platform.then(|| PLATFORMS[random.usize(..3)]);
                    Row { event, platform, cents: if event == "buy" { random.i64(-500..9000) } else { 0 } }
                };
                (0..count).map(row).collect()
            };
            (0..DAYS).map(rows_of).collect()
        };
        Self((0..USERS).map(days_of).collect())
    }

    /// The rows in no order. Their times are spread over the day, so that neither end of the log looks cut short.
    pub fn csv(&self) -> String {
        let mut lines = Vec::new();
        for (user, days) in self.0.iter().enumerate() {
            for (day, rows) in days.iter().enumerate() {
                for (at, Row { event, platform, cents }) in rows.iter().enumerate() {
                    let time = format!("{}T{:02}:{:02}:00Z", date(day), (7 * user + 5 * day) % 24, 10 * at);
                    let revenue = if *event == "buy" { format!("{:.2}", *cents as f64 / 100.0) } else { String::new() };
                    lines.push(format!("{user},{time},{event},{},{revenue}\n", platform.unwrap_or("")));
                }
            }
        }
        fastrand::Rng::with_seed(1).shuffle(&mut lines);
        format!("user_id,time,event,platform,revenue\n{}", lines.concat())
    }

    pub fn is_active(&self, user: usize, day: usize) -> bool {
        !self.0[user][day].is_empty()
    }

    pub fn is_new(&self, user: usize, day: usize) -> bool {
        (0..=day).find(|day| self.is_active(user, *day)) == Some(day)
    }

    pub fn did(&self, event: &str, user: usize, day: usize) -> bool {
        self.0[user][day].iter().any(|row| row.event == event)
    }

    pub fn first_did(&self, event: &str, user: usize, day: usize) -> bool {
        (0..=day).find(|day| self.did(event, user, *day)) == Some(day)
    }

    /// The values of that day's rows, or else the last one before it. `""` stands for none.
    pub fn is_on(&self, platform: &str, user: usize, day: usize) -> bool {
        let named = |day: usize| self.0[user][day].iter().filter_map(|row| row.platform);
        match named(day).next() {
            Some(_) => named(day).any(|named| named == platform),
            None => (0..day).flat_map(named).next_back().unwrap_or("") == platform,
        }
    }

    pub fn cents(&self, user: usize, days: Range<usize>) -> i64 {
        self.0[user][days].iter().flatten().map(|row| row.cents).sum()
    }

    /// The cells by date and `n`, from 0. `is_member` is asked about a user and the days of a period.
    pub fn table(
        &self,
        period: &str,
        is_member: &dyn Fn(usize, Range<usize>) -> bool,
        returns: Set,
    ) -> BTreeMap<(NaiveDate, usize), Cell> {
        let (periods, mut cells) = (closed_periods(period), BTreeMap::new());
        for (at, own) in periods.iter().enumerate() {
            let members: BTreeSet<_> = (0..USERS).filter(|user| is_member(*user, own.clone())).collect();
            let spent = |days: Range<usize>| members.iter().map(|user| self.cents(*user, days.clone())).sum();
            for (n, later) in periods[at..].iter().enumerate() {
                let users = members.iter().filter(|user| later.clone().any(|day| returns(**user, day))).count();
                let (cents, cents_to_date) = (spent(later.clone()), spent(own.start..later.end));
                cells.insert((date(own.start), n), Cell { users, base: members.len(), cents, cents_to_date });
            }
        }
        cells
    }
}

pub fn closed_periods(period: &str) -> Vec<Range<usize>> {
    match period {
        "day" => (0..DAYS).map(|day| day..day + 1).collect(),
        "week" => (0..DAYS / 7).map(|week| 7 * week..7 * week + 7).collect(),
        _ => vec![0..31, 31..60, 60..91],
    }
}
