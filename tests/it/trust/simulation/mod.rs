//! A hundred nights with every fault at once. Each figure that claims to be right must equal the oracle's.

mod faults;
mod keys;

use std::collections::BTreeSet;

use chrono::{Days, NaiveDate};

use self::faults::FAULTS;
use self::keys::{DATED, Keys, USERS};
use super::Marked;
use crate::oracle::{Metrics, World};
use crate::support::{Activity, Job, Layout, Outcome, Row, Server, cases, days, night_after};

const NIGHTS: usize = 100;

pub struct Simulation {
    seed: u64,
    random: fastrand::Rng,
    server: Server,
    keys: Keys,
    /// Tables that every night's job file has besides.
    tables: String,
    /// What really happened. A day on which nobody came is empty, and has no key.
    truth: World,
    /// The activity that was on the server during some run. First days can know no more.
    seen: Activity,
    read_when_due: BTreeSet<(&'static str, NaiveDate)>,
    last_run: Option<NaiveDate>,
    /// The settings that the job file lacks for now.
    left_out: BTreeSet<&'static str>,
    /// The last closed day.
    night: NaiveDate,
    /// The figures that were final and not partial at the last check.
    whole: BTreeSet<String>,
    log: Vec<String>,
}

impl Simulation {
    pub fn new(seed: u64, tables: &str) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut truth = World::random(seed, "2025-01-01", NIGHTS, USERS);
        let offsets = vec![("day", 1, None), ("day", 10, None), ("day", 2, Some(5)), ("week", 1, None)];
        let periods = vec!["day", "week"];
        truth.metrics = Metrics { rolling: vec![7, 11], lifecycle: periods.clone(), periods, offsets, ..truth.metrics };
        truth.missing_day_is_zero = random.bool();
        for day in days(truth.since + Days::new(1), truth.last_day()).filter(|_| random.f64() < 0.03) {
            truth.activity.insert(day, [].into());
        }
        let layouts = [Layout::Unsharded, Layout::Modulo { shards: 3 }, Layout::Range { shard_size: 45 }];
        let keys = Keys::new(layouts[seed as usize % 3], random.choice([11, 12, 20]).unwrap());
        let (seen, read_when_due, left_out, whole, log) = Default::default();
        let (server, tables, night) = (Server::start(), tables.into(), truth.since);
        Self {
            seed,
            random,
            server,
            keys,
            tables,
            truth,
            seen,
            read_when_due,
            last_run: None,
            left_out,
            night,
            whole,
            log,
        }
    }

    /// Gives the number of figures that claim to be right in the end.
    pub fn run(mut self) -> usize {
        // The job may be adopted after keys have begun to expire, and may be down for longer than they live.
        let adopted = if self.random.bool() { 0 } else { self.keys.life_days as usize + 6 };
        let down = self.random.usize(40..70);
        let outage = down..down + self.random.usize(..self.keys.life_days as usize + 4);
        if adopted > 0 {
            let day = self.truth.since + Days::new(1);
            self.truth.activity.insert(day, [7].into());
            self.keys.strays.insert(("active", day), 7);
        }
        for (at, night) in days(self.truth.since, self.truth.last_day()).enumerate().skip(adopted) {
            self.night = night;
            if at > adopted && (outage.contains(&at) || self.random.f64() < 0.12) {
                continue;
            }
            self.run_tonight();
            for (share, fault) in FAULTS {
                if self.random.f64() < share {
                    fault(&mut self);
                }
            }
        }
        self.check()
    }

    fn run_tonight(&mut self) {
        self.publish("run", &[]);
        for (day, users) in self.truth.activity.range(..=self.night) {
            let present = self.keys.present("active", *day, users, self.night);
            let is_alive = (self.night - *day).num_days() < self.keys.life_days;
            if !present.is_empty() || is_alive && self.truth.missing_day_is_zero {
                self.seen.entry(*day).or_default().extend(present);
            }
            if is_alive && Some(*day) > self.last_run && !users.is_empty() {
                let read = DATED.into_iter().filter(|family| !self.left_out.contains(family));
                self.read_when_due.extend(read.map(|family| (family, *day)));
            }
        }
        self.last_run = Some(self.night);
    }

    fn job(&self) -> Job {
        let (mut world, has) = (self.truth.clone(), |name: &str| !self.left_out.contains(name));
        world.segments.retain(|name, _| has(name));
        world.cohorts.retain(|name, _| has(name));
        world.metrics.cohorts.retain(|name| has(name));
        world.metrics.rolling.retain(|_| has("rolling"));
        world.metrics.lifecycle.retain(|_| has("lifecycle"));
        world.lookback_days += i64::from(!has("lookback"));
        let job = world.job(&self.server, self.keys.layout);
        job.edit("[source]", &format!("{}\n[source]", self.tables));
        job
    }

    fn command(&mut self, command: &str, arguments: &[&str]) -> Outcome {
        self.log.push(format!("{}: {command} {}", self.night, arguments.join(" ")));
        self.keys.write(&self.server, &mut self.truth, self.night);
        let (job, batch_days) = (self.job(), self.random.choice(["2", "7", "96"]).unwrap());
        let program = job.command(command, &["--now", &night_after(self.night)]).args(arguments);
        program.env("BITCOHORT_BATCH_DAYS", batch_days).env("RAYON_NUM_THREADS", "1").run()
    }

    fn publish(&mut self, command: &str, arguments: &[&str]) {
        let outcome = self.command(command, arguments);
        assert!([0, 3].contains(&outcome.code), "{}\n{outcome}", self.story());
    }

    fn check(&mut self) -> usize {
        let figures = |activity: &Activity| {
            World { activity: activity.clone(), missing_day_is_zero: false, ..self.truth.clone() }.figures(self.night)
        };
        let (of_truth, as_seen) = (figures(&self.truth.activity), figures(&self.seen));
        let reads_first_days =
            |row: &Row| ["new", "resurrected"].contains(&&*row.metric) || row.cohort.as_deref() == Some("new");
        let mut whole = Marked::all(&self.job());
        whole.retain(|figure| figure.row.status == "final" && !figure.row.partial);
        let before = std::mem::replace(&mut self.whole, whole.iter().map(|figure| figure.row.name()).collect());
        let mut wrong: Vec<_> = before.difference(&self.whole).map(|name| format!("{name} was lost")).collect();
        whole.retain(|figure| figure.caveat.is_none());
        for Marked { row, .. } in &whole {
            let expected = if reads_first_days(row) { &as_seen } else { &of_truth }.get(&row.name());
            if expected.is_none_or(|it| (it.users, it.base, it.partial) != (row.users, row.base, false)) {
                wrong.push(format!("{} is {}, not {:?}", row.name(), row.value(), expected.map(Row::value)));
            }
        }
        assert!(wrong.is_empty(), "{}\n{} wrong:\n{:.2000}", self.story(), wrong.len(), wrong.join("\n"));
        whole.len()
    }

    fn story(&self) -> String {
        let Self { seed, keys: Keys { layout, life_days, .. }, truth, log, .. } = self;
        let zero = truth.missing_day_is_zero;
        format!("seed {seed}: {layout:?}, keys live {life_days} days, missing is zero: {zero}\n{}", log.join("\n"))
    }
}

#[test]
fn a_hundred_nights_of_mixed_faults_leave_no_wrong_figure_unmarked() {
    for seed in 0..cases(1) {
        let right = Simulation::new(seed, "").run();
        assert!(right > 500, "seed {seed} leaves only {right} figures unmarked");
    }
}

#[test]
fn with_history_the_same_faults_leave_no_wrong_figure_unmarked() {
    for seed in 1..=cases(1) {
        let folder = tempfile::tempdir().unwrap();
        let right = Simulation::new(seed, &format!("[history]\nurl = {:?}", folder.path())).run();
        assert!(right > 500, "seed {seed} leaves only {right} figures unmarked");
    }
}
