//! `changes` and `[notify]`, over a small product with incidents planted in its keys.

mod amounts;
mod causes;
mod comparing;
mod finding;
mod messages;
mod no_redis;
mod receiver;
mod waiting;

use std::collections::BTreeSet;

use chrono::{Datelike, Days, NaiveDate};
use serde_json::Value;

use crate::support::{Activity, Job, Layout, Server, day};

const SHARDS: Layout = Layout::Modulo { shards: 8 };
const OLD_USERS: u64 = 6000;
const NEW_A_DAY: u64 = 120;
const DAYS: u64 = 44;
const COUNTRIES: [&str; 5] = ["BR", "DE", "IN", "US", "<!channel> & co"];
const PLATFORMS: [&str; 3] = ["android", "ios", "web"];

fn date(index: u64) -> NaiveDate {
    day("2025-01-01") + Days::new(index)
}

fn country(user: u64) -> &'static str {
    COUNTRIES[(user % 5) as usize]
}

fn platform(user: u64) -> &'static str {
    PLATFORMS[(user % 9).saturating_sub(1) as usize / 4 + usize::from(user % 9 == 8)]
}

struct Product {
    server: Server,
    job: Job,
    activity: Activity,
}

impl Product {
    /// `is_out` says who is kept out on the day of each index. `tables` end the job file.
    fn with(is_out: impl Fn(u64, u64) -> bool, tables: &str) -> Self {
        let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(7));
        let mut users_of = |index: u64| {
            let (habit, joined) =
                (if date(index).weekday().number_from_monday() > 5 { 0.6 } else { 0.8 }, OLD_USERS + index * NEW_A_DAY);
            let users = (0..joined + NEW_A_DAY).filter(|user| random.f64() < habit || *user >= joined);
            (date(index), users.filter(|user| !is_out(index, *user)).collect())
        };
        let activity = Activity((0..DAYS).map(&mut users_of).collect());
        activity.write_as(&server, "active:{date}:{shard}", SHARDS);
        for (name, values, of) in
            [("country", &COUNTRIES[..], country as fn(u64) -> _), ("platform", &PLATFORMS, platform)]
        {
            for value in values {
                let users: BTreeSet<_> = (0..OLD_USERS + DAYS * NEW_A_DAY).filter(|user| of(*user) == *value).collect();
                SHARDS.write(&server, &format!("{name}:{value}:{{shard}}"), &users);
            }
        }
        let text = format!(
            "name = 'app'\nsince = 2025-01-01\n[source]\nkey = 'active:{{date}}:{{shard}}'\nshards = 8\nshard_by = 'modulo'\n\
             [metrics]\nperiods = ['day']\nrolling = []\nlifecycle = ['day']\nstreaks = []\ndays_active = []\n\
             retention = {{ cohorts = ['new'], day = [1, 7], week = [], month = [] }}\n\
             [segments]\nbrazil = 'country:BR:{{shard}}'\n{tables}"
        );
        Self { job: Job::on(&server, &text), server, activity }
    }

    fn run_through(&self, index: u64) {
        self.job.run_through(&date(index).to_string()).success();
    }

    fn changes(&self, arguments: &[&str]) -> Vec<Value> {
        let changes = self.job.command("changes", &["--format", "json"]).args(arguments).run().success().json();
        changes.as_array().unwrap().clone()
    }

    fn active(&self, index: u64, is_in: impl Fn(u64) -> bool) -> usize {
        self.activity[&date(index)].iter().filter(|user| is_in(**user)).count()
    }
}

/// Brazil is out on day 35, which is 2025-02-05.
fn brazil_is_out(index: u64, user: u64) -> bool {
    index == 35 && country(user) == "BR"
}
