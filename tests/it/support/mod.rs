//! What every test needs: a server, a job file, the binary, and its figures as values.
#![allow(dead_code, unused_imports)]

mod activity;
mod browser;
mod bucket;
mod cluster;
mod feed;
mod job;
mod program;
mod proxy;
mod replication;
mod rows;
mod server;
mod tls;

use std::time::{Duration, Instant};

use chrono::{Days, NaiveDate, TimeDelta, Utc};

pub use self::activity::{Activity, Layout, bitmap};
pub use self::browser::Browser;
pub use self::bucket::{Bucket, Gate};
pub use self::cluster::Cluster;
pub use self::feed::{Feed, Reply};
pub use self::job::Job;
pub use self::program::{Outcome, Program, Running, bitcohort};
pub use self::proxy::{Fate, Hold, Proxy};
pub use self::replication::Watched;
pub use self::rows::{Row, Rows};
pub use self::server::{Server, free_port};
pub use self::tls::Authority;

/// How many seeds a property test tries: a few, unless `BITCOHORT_TEST_CASES` asks for a longer search.
pub fn cases(usual: u64) -> u64 {
    std::env::var("BITCOHORT_TEST_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

pub fn day(text: &str) -> NaiveDate {
    text.parse().unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

/// The real date in UTC. A test's first call waits out the last minutes of a day, so that the test and the
/// programs that it starts agree on it.
pub fn today() -> NaiveDate {
    thread_local! {
        static TODAY: NaiveDate = {
            while (Utc::now() + TimeDelta::minutes(3)).date_naive() != Utc::now().date_naive() {
                std::thread::sleep(Duration::from_secs(1));
            }
            Utc::now().date_naive()
        };
    }
    TODAY.with(|today| *today)
}

/// Both ends included.
pub fn days(first: NaiveDate, last: NaiveDate) -> impl Iterator<Item = NaiveDate> + Clone {
    first.iter_days().take_while(move |day| *day <= last)
}

/// A `--now` at which `day` is the last closed day in UTC.
pub fn night_after(day: NaiveDate) -> String {
    let next_day = day + Days::new(1);
    // Today's 02:30 may be yet to come, and a `--now` in the future is refused.
    let time = if next_day == Utc::now().date_naive() { "00:00" } else { "02:30" };
    format!("{next_day}T{time}:00Z")
}

/// Polls until `ready` gives a value. The limit only ends a hung test, so it is generous.
#[track_caller]
pub fn wait_for<T>(what: &str, mut ready: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(value) = ready() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    wait_for(what, || ready().then_some(()));
}
