//! Per-user calendars, check-ins, look-ups and presence.

mod figures;
mod http;
mod ids;
mod nights;
mod presence;
mod tracking;

use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};

use bitcohort::Tracker;
use chrono::{Datelike, NaiveDate};

use crate::support::{Activity, Job, Server, bitmap, day};

const YEARLY: &str = "key = 'sign:{date:%Y}:{user}'\nfirst_bit = 0";
const MONTHLY: &str = "key = 'sign:{user}:{date:%Y%m}'\nfirst_bit = 1";
const FROM_EPOCH: &str = "key = 'sign:{user}'\nfirst_bit = 1\nepoch = 2023-01-04";
const DAILY: &str = "key = 'active:{date}'";

/// The job `app`. `rest` starts in `[source]`.
fn job(server: &Server, since: &str, rest: &str) -> Job {
    Job::on(server, &format!("name = 'app'\nsince = {since}\n[source]\n{rest}\n"))
}

fn tracker(job: &Job) -> Tracker {
    Tracker::open(job.path()).unwrap()
}

#[derive(Debug, Clone, Copy)]
enum Cycle {
    Year,
    Month,
    Since(NaiveDate),
}

/// Calendars as an application would write them.
#[derive(Debug, Clone, Copy)]
struct Calendars {
    cycle: Cycle,
    first_bit: u32,
}

impl Calendars {
    const YEARLY: Self = Self { cycle: Cycle::Year, first_bit: 0 };
    const MONTHLY: Self = Self { cycle: Cycle::Month, first_bit: 1 };

    fn template(self, name: &str) -> String {
        match self.cycle {
            Cycle::Year => format!("{name}:{{date:%Y}}:{{user}}"),
            Cycle::Month => format!("{name}:{{user}}:{{date:%Y%m}}"),
            Cycle::Since(_) => format!("{name}:{{user}}"),
        }
    }

    fn keys(self, name: &str, activity: &Activity, id: fn(u64) -> String) -> Vec<(String, Vec<u8>)> {
        let mut bits = BTreeMap::<_, Vec<_>>::new();
        for (day, user) in activity.iter().flat_map(|(day, users)| users.iter().map(move |user| (day, id(*user)))) {
            let (key, days_in) = match self.cycle {
                Cycle::Year => (format!("{name}:{}:{user}", day.year()), day.ordinal0()),
                Cycle::Month => (format!("{name}:{user}:{}", day.format("%Y%m")), day.day0()),
                Cycle::Since(epoch) => (format!("{name}:{user}"), (*day - epoch).num_days() as u32),
            };
            bits.entry(key).or_default().push(u64::from(days_in + self.first_bit));
        }
        bits.into_iter().map(|(key, bits)| (key, bitmap(bits))).collect()
    }

    fn write(self, server: &Server, name: &str, activity: &Activity, id: fn(u64) -> String) {
        redis::cmd("MSET").arg(self.keys(name, activity, id)).exec(&mut server.connection()).unwrap();
    }
}

fn plain(user: u64) -> String {
    user.to_string()
}

/// Small integers, sparse ones, huge ones, padded ones and text.
fn of_every_kind(user: u64) -> String {
    match user % 5 {
        0 => user.to_string(),
        1 => (user * 1_000_003).to_string(),
        2 => (u64::MAX - user).to_string(),
        3 => format!("0{}", user - 3),
        _ => format!("用户 {user}@example.com"),
    }
}

/// The activity up to and including `last`.
fn until(activity: &Activity, last: &str) -> Activity {
    Activity(activity.range(..=day(last)).map(|(day, users)| (*day, users.clone())).collect())
}

/// A private field can take any of these from a public type, and so stop a user's program from compiling.
const _: () = {
    const fn keeps_its_traits<T: Clone + std::fmt::Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    keeps_its_traits::<(Tracker, bitcohort::Attendance, bitcohort::Error)>();
};
