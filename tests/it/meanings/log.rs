//! A random log, as each user's rows.

use std::ops::Range;

use chrono::{NaiveDate, TimeDelta};
use fastrand::Rng;

use crate::support::day;

pub const DAYS: i32 = 16;
pub const EVENTS: [&str; 3] = ["view", "cart", "buy"];
pub const PROPERTIES: [(&str, &[&str]); 2] = [("plan", &["free", "pro"]), ("platform", &["android", "ios", "web"])];
const USERS: usize = 60;

pub fn date(offset: i32) -> NaiveDate {
    day("2025-03-01") + TimeDelta::days(offset.into())
}

pub struct Row {
    pub day: i32,
    /// There are few of them, so that rows often share one.
    pub hour: u8,
    pub event: &'static str,
    /// A value or a blank for each of `PROPERTIES`.
    pub values: [&'static str; 2],
    pub cents: Option<i64>,
}

pub struct User {
    /// In order of time.
    pub rows: Vec<Row>,
    /// The rows before this index have only the visitor's anonymous id.
    signs_in_at: usize,
}

pub struct Log(pub Vec<User>);

impl Log {
    pub fn random(random: &mut Rng) -> Self {
        Self((0..USERS).map(|_| User::random(random)).collect())
    }

    /// The rows of some days, in no order.
    pub fn csv(&self, days: Range<i32>, random: &mut Rng) -> String {
        let mut lines = Vec::new();
        for (number, user) in self.0.iter().enumerate() {
            for (at, row) in user.rows.iter().enumerate().filter(|(_, row)| days.contains(&row.day)) {
                let id = if at < user.signs_in_at { String::new() } else { format!("user-{number}") };
                let revenue = row.cents.map(|cents| format!("{:.2}", cents as f64 / 100.0)).unwrap_or_default();
                let (time, values) = (format!("{}T{:02}:30:00Z", date(row.day), row.hour), row.values.join(","));
                lines.push(format!("{id},visitor-{number},{time},{},{values},{revenue}\n", row.event));
            }
        }
        random.shuffle(&mut lines);
        format!("user_id,anonymous_id,timestamp,event,plan,platform,revenue\n{}", lines.concat())
    }
}

impl User {
    fn random(random: &mut Rng) -> Self {
        let (mut rows, keenness) = (Vec::<Row>::new(), random.u8(2..9));
        for day in random.i32(-6..DAYS).max(0)..DAYS {
            let count = if random.u8(..10) < keenness { random.usize(1..6) } else { 0 };
            let mut hours: Vec<_> = (0..count).map(|_| [0, 8, 15, 23][random.usize(..4)]).collect();
            hours.sort_unstable();
            for hour in hours {
                // Of two values at one time neither is the last, so only the first row of a time has any.
                let is_first_of_its_time = rows.last().is_none_or(|last| (last.day, last.hour) != (day, hour));
                let mut value = |values: &[&'static str]| match is_first_of_its_time && random.u8(..3) == 0 {
                    true => values[random.usize(..values.len())],
                    false => "",
                };
                let values = PROPERTIES.map(|(_, values)| value(values));
                let event = EVENTS[random.usize(..EVENTS.len())];
                let cents = (event == "buy").then(|| [-500, 500, 1999, 12_050, 1][random.usize(..5)]);
                rows.push(Row { day, hour, event, values, cents });
            }
        }
        Self { signs_in_at: random.usize(..=rows.len()), rows }
    }

    pub fn rows_of(&self, day: i32) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.day == day)
    }

    /// The values that the rows of the day give, or else the last one before it.
    pub fn values_on(&self, property: usize, day: i32) -> Vec<&'static str> {
        let given = self.rows.iter().filter(|row| row.day <= day && !row.values[property].is_empty());
        let of_the_day: Vec<_> = given.clone().filter(|row| row.day == day).map(|row| row.values[property]).collect();
        if of_the_day.is_empty() {
            given.map(|row| row.values[property]).next_back().into_iter().collect()
        } else {
            of_the_day
        }
    }
}
