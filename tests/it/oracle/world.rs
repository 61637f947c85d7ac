//! A product's history and the questions asked of it, from which come both a job and its expected figures.

use std::collections::BTreeMap;

use chrono::{NaiveDate, Weekday};

use super::Users;
use crate::support::{Activity, Job, Layout, Server, day};

#[derive(Debug, Clone)]
pub struct Metrics {
    pub periods: Vec<&'static str>,
    pub rolling: Vec<u64>,
    pub week_start: Weekday,
    pub lifecycle: Vec<&'static str>,
    pub streaks: Vec<u64>,
    pub days_active: Vec<u64>,
    pub cohorts: Vec<String>,
    /// Period, `n` and `through`.
    pub offsets: Vec<(&'static str, u32, Option<u32>)>,
}

impl Default for Metrics {
    /// What a job with no `[metrics]` table asks for.
    fn default() -> Self {
        let singles = |(unit, last)| (1..=last).map(move |n| (unit, n, None));
        Self {
            periods: vec!["day", "week", "month"],
            rolling: vec![7, 28, 30],
            week_start: Weekday::Mon,
            lifecycle: vec!["day", "week", "month"],
            streaks: vec![3, 7, 30],
            days_active: vec![7, 28],
            cohorts: vec!["active".into(), "new".into()],
            offsets: [("day", 30), ("week", 8), ("month", 1)].into_iter().flat_map(singles).collect(),
        }
    }
}

impl Metrics {
    /// Some of every kind, and quick to work out.
    pub fn few() -> Self {
        let days = [("day", 0, None), ("day", 1, None), ("day", 7, None), ("day", 2, Some(5))];
        let offsets = [&days[..], &[("week", 0, None), ("week", 1, None), ("week", 1, Some(2)), ("month", 1, None)]];
        Self { rolling: vec![7], streaks: vec![3], days_active: vec![5], offsets: offsets.concat(), ..Self::default() }
    }

    fn toml(&self) -> String {
        let Self { periods, rolling, week_start, lifecycle, streaks, days_active, cohorts, offsets } = self;
        let [day, week, month] = ["day", "week", "month"].map(|wanted| {
            let text =
                |(_, n, through): &(_, u32, Option<u32>)| through.map_or(n.to_string(), |to| format!("\"{n}-{to}\""));
            offsets.iter().filter(|(unit, ..)| *unit == wanted).map(text).collect::<Vec<_>>().join(", ")
        });
        format!(
            "[metrics]\nperiods = {periods:?}\nrolling = {rolling:?}\nweek_start = \"{week_start}\"\n\
             lifecycle = {lifecycle:?}\nstreaks = {streaks:?}\ndays_active = {days_active:?}\n\
             [metrics.retention]\ncohorts = {cohorts:?}\nday = [{day}]\nweek = [{week}]\nmonth = [{month}]\n"
        )
    }
}

#[derive(Debug, Clone)]
pub enum Segment {
    Dated(Activity),
    Undated(Users),
}

#[derive(Debug, Clone)]
pub struct World {
    pub since: NaiveDate,
    pub lookback_days: i64,
    pub missing_day_is_zero: bool,
    pub metrics: Metrics,
    pub activity: Activity,
    pub exclude: Users,
    pub cohorts: BTreeMap<String, Activity>,
    pub segments: BTreeMap<String, Segment>,
}

impl World {
    /// History starts on the activity's first day, and the metrics are [`Metrics::few`].
    pub fn new(activity: Activity) -> Self {
        Self {
            since: *activity.keys().next().unwrap(),
            lookback_days: 2,
            missing_day_is_zero: false,
            metrics: Metrics::few(),
            activity,
            exclude: Users::new(),
            cohorts: BTreeMap::new(),
            segments: BTreeMap::new(),
        }
    }

    /// With excluded users, the cohort `signup`, the dated segment `ios` and the undated `paid`.
    pub fn random(seed: u64, since: &str, days: usize, users: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut some = |share| (0..users).filter(|_| random.f64() < share).collect();
        let daily = |salt: u64| {
            let mut activity = Activity::random(seed ^ salt, since, days, users);
            activity.retain(|day, _| day.to_epoch_days() % 11 != salt as i32);
            activity
        };
        let segments = [("ios".into(), Segment::Dated(daily(1))), ("paid".into(), Segment::Undated(some(0.4)))];
        let mut world = Self {
            exclude: some(0.1),
            cohorts: [("signup".into(), daily(2))].into(),
            segments: segments.into(),
            ..Self::new(Activity::random(seed, since, days, users))
        };
        world.metrics.cohorts.push("signup".into());
        world
    }

    /// Multiplies every id.
    pub fn spread(&mut self, factor: u64) {
        let segments = self.segments.values_mut().flat_map(|segment| match segment {
            Segment::Dated(daily) => daily.values_mut().collect(),
            Segment::Undated(users) => vec![users],
        });
        let daily = self.cohorts.values_mut().chain([&mut self.activity]).flat_map(|daily| daily.values_mut());
        for users in daily.chain(segments).chain([&mut self.exclude]) {
            *users = users.iter().map(|user| user * factor).collect();
        }
    }

    pub fn last_day(&self) -> NaiveDate {
        *self.activity.keys().next_back().unwrap()
    }

    pub fn lose(&mut self, lost: &str) {
        self.activity.remove(&day(lost)).unwrap();
    }

    /// Writes the keys, and gives the job that reads them.
    pub fn install(&self, server: &Server, layout: Layout) -> Job {
        let key = |name: &str| template(name, layout);
        self.activity.write_as(server, &key("active:{date}"), layout);
        layout.write(server, &key("staff"), &self.exclude);
        for (name, daily) in &self.cohorts {
            daily.write_as(server, &key(&format!("{name}:{{date}}")), layout);
        }
        for (name, segment) in &self.segments {
            match segment {
                Segment::Dated(daily) => daily.write_as(server, &key(&format!("{name}:{{date}}")), layout),
                Segment::Undated(users) => layout.write(server, &key(name), users),
            }
        }
        self.job(server, layout)
    }

    /// The job `app`. Shards by range are left to be discovered, and shards by modulo are declared.
    pub fn job(&self, server: &Server, layout: Layout) -> Job {
        let line = |name: &str, key: &str| format!("{name} = {:?}\n", template(key, layout));
        let mut text = format!("name = \"app\"\nsince = {}\nlookback_days = {}\n", self.since, self.lookback_days);
        text += &format!("[source]\n{}", line("key", "active:{date}"));
        text += &match layout {
            Layout::Unsharded => String::new(),
            Layout::Range { shard_size } => format!("shard_size = {shard_size}\n"),
            Layout::Modulo { shards } => format!("shard_by = \"modulo\"\nshards = {shards}\n"),
        };
        if self.missing_day_is_zero {
            text += "missing_day = \"zero\"\n";
        }
        if !self.exclude.is_empty() {
            text += &line("exclude", "staff");
        }
        text += &format!("{}[events]\n", self.metrics.toml());
        text.extend(self.cohorts.keys().map(|name| line(name, &format!("{name}:{{date}}"))));
        text += "[segments]\n";
        text.extend(self.segments.iter().map(|(name, segment)| match segment {
            Segment::Dated(_) => line(name, &format!("{name}:{{date}}")),
            Segment::Undated(_) => line(name, name),
        }));
        Job::on(server, &text)
    }
}

fn template(name: &str, layout: Layout) -> String {
    match layout {
        Layout::Unsharded => name.into(),
        _ => format!("{name}:{{shard}}"),
    }
}
