//! Random activity on a server, and jobs over it.

use chrono::{Days, NaiveDate};

use super::shape::{self, Shape};
use crate::bench::Bench;
use crate::measure::{self, Usage};
use crate::support::{Job, Program, Server, day, night_after};

pub const CORE_METRICS: &str = r#"
[metrics]
periods = ["day"]
rolling = [7, 30]
lifecycle = []
streaks = []
days_active = []
retention = { cohorts = ["active"], week = [], month = [] }
"#;
pub const DEFAULT_METRICS: &str = "";

const SINCE: &str = "2022-01-01";

pub enum Shards {
    None,
    Declared(u64),
    /// Numbered far apart, and so found by SCAN.
    Sparse(u64),
}

pub struct Data {
    pub server: Server,
    pub days: usize,
    /// Every key, with its length.
    pub keys: Vec<(String, usize)>,
    shards: Shards,
}

pub fn date(index: usize) -> NaiveDate {
    day(SINCE) + Days::new(index as u64)
}

pub fn unsharded_key(index: usize) -> String {
    format!("active:{}", date(index))
}

impl Data {
    /// 50 million users over 90 days.
    pub fn core(bench: &Bench, server: Server) -> Self {
        Self::write(server, 90, Shards::None, bench.scaled(50_000_000))
    }

    /// One key a day for 50 million users.
    pub fn shaped(bench: &Bench, server: Server, shape: Shape, days: usize) -> Self {
        let users = bench.scaled(50_000_000);
        if shape == Shape::Uniform {
            return Self::write(server, days, Shards::None, users);
        }
        let (mut random, mut connection) = (fastrand::Rng::with_seed(1), server.connection());
        let write = |index| {
            let (key, bitmap) = (unsharded_key(index), shape::aging_users(users, days, index, &mut random));
            redis::cmd("SET").arg(&key).arg(&bitmap).exec(&mut connection).unwrap();
            (key, bitmap.len())
        };
        Self { keys: (0..days).map(write).collect(), server, days, shards: Shards::None }
    }

    /// A quarter of the users are active each day, whatever they did before.
    pub fn write(server: Server, days: usize, shards: Shards, users_a_key: u64) -> Self {
        let suffixes: Vec<_> = match shards {
            Shards::None => vec![String::new()],
            Shards::Declared(count) => (0..count).map(|shard| format!(":{shard}")).collect(),
            Shards::Sparse(count) => (0..count).map(|shard| format!(":{}", shard * 6_492_181)).collect(),
        };
        let len = (users_a_key / 8) as usize;
        let keys_of = |index| suffixes.iter().map(move |suffix| (unsharded_key(index) + suffix, len));
        let keys: Vec<_> = (0..days).flat_map(keys_of).collect();
        let (mut random, mut connection) = (fastrand::Rng::with_seed(1), server.connection());
        for keys in keys.chunks(((1 << 20) / len).clamp(1, 1000)) {
            let mut pipeline = redis::pipe();
            for (key, _) in keys {
                let words: Vec<_> = (0..len.div_ceil(8)).map(|_| random.u64(..) & random.u64(..)).collect();
                pipeline.set(key, &bytemuck::cast_slice::<_, u8>(&words)[..len]);
            }
            pipeline.exec(&mut connection).unwrap();
        }
        Self { server, days, keys, shards }
    }

    pub fn bytes(&self) -> f64 {
        self.keys.iter().map(|(_, len)| *len as f64).sum()
    }

    pub fn job(&self, metrics: &str) -> Job {
        self.job_at(&self.server.url(), metrics)
    }

    pub fn job_with_history(&self, metrics: &str) -> Job {
        self.job(&format!("{metrics}\n[history]\nurl = 'history'"))
    }

    pub fn job_at(&self, url: &str, metrics: &str) -> Job {
        let keys = match self.shards {
            Shards::None => "key = 'active:{date}'".into(),
            Shards::Declared(count) => format!("key = 'active:{{date}}:{{shard}}'\nshards = {count}"),
            Shards::Sparse(_) => "key = 'active:{date}:{shard}'".into(),
        };
        Job::from_text(&format!("name = 'bench'\nsince = {SINCE}\n[source]\nurl = '{url}'\n{keys}\n{metrics}"))
    }

    /// `run`, in the night after the first `days` days.
    pub fn run(&self, job: &Job, days: usize) -> Program {
        job.command("run", &["--now", &night_after(date(days - 1))])
    }

    /// Removes what jobs have stored.
    pub fn forget(&self) {
        if !self.server.keys("bitcohort:*").is_empty() {
            self.server.delete("bitcohort:*");
        }
    }

    /// Removes that, and a job's history.
    pub fn clear(&self, job: &Job) {
        self.forget();
        _ = std::fs::remove_dir_all(job.folder().join("history"));
    }

    /// Does `work` while the keys are under other names, as if they had expired.
    pub fn with_keys_hidden<T>(&self, work: impl FnOnce() -> T) -> T {
        let rename = |from: &str, to: &str| {
            for (key, _) in &self.keys {
                self.server.query::<()>(&["RENAME", &format!("{from}{key}"), &format!("{to}{key}")]);
            }
        };
        rename("", "hidden:");
        let result = work();
        rename("hidden:", "");
        result
    }

    /// The best of `runs` runs of a program that starts with nothing published.
    pub fn fresh(&self, runs: usize, program: impl Fn() -> Program) -> Usage {
        measure::best(runs, || {
            self.forget();
            measure::process(program()).0
        })
    }

    /// The best of `runs` first runs of a job, over every day.
    pub fn first_run(&self, runs: usize, job: &Job) -> Usage {
        self.fresh(runs, || self.run(job, self.days))
    }
}
