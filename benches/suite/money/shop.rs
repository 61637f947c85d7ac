//! A made-up shop: users who join steadily, and their orders, imported into a job with no Redis.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use chrono::{Days, NaiveDate};

use crate::measure;
use crate::support::{Job, day, night_after};

/// A Monday, so that weeks are whole.
pub const SINCE: &str = "2024-01-01";
pub const DAYS: u64 = 26 * 7;
/// One user in this many ever pays.
const USERS_A_PAYER: u64 = 5;
const MEAN_DAYS_TO_AN_ORDER: f64 = 30.0;

pub fn date(index: u64) -> NaiveDate {
    day(SINCE) + Days::new(index)
}

pub struct Shop {
    pub job: Job,
    /// A row for each user's joining, with their arm, and one for each order, with its revenue.
    pub log: PathBuf,
}

impl Shop {
    pub fn new(users: u64, orders: u64) -> Self {
        let metrics = "periods = ['day']\nrolling = []\nlifecycle = ['day']\nstreaks = []\ndays_active = []";
        let job = Job::from_text(&format!(
            "name = 'shop'\nsince = {SINCE}\nlookback_days = 0\nsource.existing_below = 0\n\
             history.url = 'history'\n[metrics]\n{metrics}"
        ));
        let (log, now) = (job.folder().join("log.csv"), night_after(date(DAYS - 1)));
        write_log(File::create(&log).unwrap(), users, orders);
        measure::process(
            job.command("import", &[log.to_str().unwrap(), "--property=arm", "--amount=revenue", "--now", &now]),
        );
        measure::process(job.command("run", &["--now", &now]));
        Self { job, log }
    }
}

fn write_log(file: File, users: u64, orders: u64) {
    let (mut out, mut random) = (BufWriter::new(file), fastrand::Rng::with_seed(8));
    let joined_by = |index: u64| users * index / DAYS;
    writeln!(out, "user_id,day,arm,revenue").unwrap();
    for index in 0..DAYS {
        let date = date(index).to_string();
        for user in joined_by(index)..joined_by(index + 1) {
            writeln!(out, "{user},{date},{},", random.u8(..2)).unwrap();
        }
        for _ in orders * index / DAYS..orders * (index + 1) / DAYS {
            let age = (-MEAN_DAYS_TO_AN_ORDER * (1.0 - random.f64()).ln()) as u64 % (index + 1);
            let joiners = joined_by(index - age)..joined_by(index - age + 1);
            let payer = joiners.start + random.u64(..joiners.end - joiners.start) / USERS_A_PAYER * USERS_A_PAYER;
            // From 2.00 to about 300.00, with the small orders the most frequent.
            let cents = (200.0 * (5.0 * random.f64()).exp()) as u64;
            writeln!(out, "{payer},{date},,{}.{:02}", cents / 100, cents % 100).unwrap();
        }
    }
    out.flush().unwrap();
}
