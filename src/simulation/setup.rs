//! The job that a seed chooses, and its job file.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};

/// Days are numbered from the job's `since`, which is day 0 and a Wednesday.
pub type DayNumber = i32;
/// Hours are numbered from the start of day 0.
pub type Hour = i32;

const SINCE: NaiveDate = NaiveDate::from_ymd_opt(2025, 1, 1).unwrap();
pub const DAYS: DayNumber = 100;
/// The users with smaller ids came before `since`.
pub const OLDER_USERS: u32 = 80;
pub const USERS: u32 = 240;
/// The width of the fields in which the application keeps what each user spent on their order.
pub const SPENT_BITS: u32 = 11;

pub fn date_of(day: DayNumber) -> NaiveDate {
    SINCE + TimeDelta::days(day.into())
}

pub fn number_of(date: NaiveDate) -> DayNumber {
    (date - SINCE).num_days() as DayNumber
}

pub fn instant_of(hour: Hour) -> DateTime<Utc> {
    SINCE.and_time(Default::default()).and_utc() + TimeDelta::hours(hour.into())
}

/// Where a job keeps what.
#[derive(Debug, Clone, Copy)]
pub struct Topology {
    pub has_keys: bool,
    pub has_history: bool,
    pub has_separate_summary: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Unsharded,
    Modulo { shards: u32 },
    Range { shard_size: u32 },
}

impl Layout {
    /// A user's shard and bit.
    pub fn place(self, user: u32) -> (u32, u32) {
        match self {
            Self::Unsharded => (0, user),
            Self::Modulo { shards } => (user % shards, user / shards),
            Self::Range { shard_size } => (user / shard_size, user % shard_size),
        }
    }
}

/// How the job file names the users who came before `since`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Unnamed,
    Bitmap,
    Below,
}

/// A part of the job file that someone takes out for a while.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    DatedSegment,
    UndatedSegment,
    Event,
    Rolling,
    Lifecycle,
}

#[derive(Debug, Clone)]
pub struct Setup {
    pub topology: Topology,
    pub layout: Layout,
    /// How long a key lives after its first write. `None` if keys do not expire.
    pub key_life_days: Option<i32>,
    pub lookback_days: i32,
    pub missing_day_is_zero: bool,
    pub existing: Existing,
    pub figures_in_redis_days: Option<i32>,
    pub keep_days: Option<i32>,
    pub left_out: Option<Setting>,
}

impl Setup {
    pub fn random(topology: Topology, random: &mut fastrand::Rng) -> Self {
        let layouts = [Layout::Unsharded, Layout::Modulo { shards: 2 }, Layout::Range { shard_size: 100 }];
        let key_lives = match topology.has_history {
            true => [Some(5), Some(8), Some(14), None],
            false => [Some(11), Some(12), Some(20), None],
        };
        let with_keys = Self {
            topology,
            layout: random.choice(layouts).unwrap(),
            key_life_days: random.choice(key_lives).unwrap(),
            lookback_days: 2,
            missing_day_is_zero: random.bool(),
            existing: random.choice([Existing::Unnamed, Existing::Bitmap, Existing::Below]).unwrap(),
            figures_in_redis_days: (topology.has_history && random.u8(..3) == 0).then_some(20),
            keep_days: None,
            left_out: None,
        };
        match topology.has_keys {
            true => with_keys,
            false => Self {
                layout: Layout::Unsharded,
                key_life_days: None,
                missing_day_is_zero: false,
                existing: Existing::Unnamed,
                figures_in_redis_days: None,
                ..with_keys
            },
        }
    }

    pub fn has(&self, setting: Setting) -> bool {
        self.left_out != Some(setting) && (self.topology.has_keys || setting != Setting::UndatedSegment)
    }

    pub fn job_file(&self) -> String {
        let mut text = format!("name = 'app'\nsince = {SINCE}\nlookback_days = {}\n", self.lookback_days);
        text += &line_if(self.topology.has_history, "[history]\nurl = 'history'");
        text.extend(self.figures_in_redis_days.map(|days| format!("figures_in_redis_days = {days}\n")));
        text.extend(self.keep_days.map(|days| format!("keep_days = {days}\n")));
        text += &match self.topology.has_keys {
            true => self.tables_of_keys(),
            false => line_if(self.has(Setting::DatedSegment), "[segments]\nios = { where = 'on_ios' }"),
        };
        let rolling = if self.has(Setting::Rolling) { "4" } else { "" };
        let lifecycle = if self.has(Setting::Lifecycle) { "'day'" } else { "" };
        let event = if self.has(Setting::Event) { "'order'" } else { "" };
        text + &format!(
            "[metrics]\nperiods = ['day', 'week']\nrolling = [{rolling}]\nlifecycle = [{lifecycle}]\n\
             streaks = [3]\ndays_active = []\n\
             [metrics.retention]\ncohorts = ['new', {event}]\nday = ['2-5']\nweek = []\nmonth = []\n"
        )
    }

    fn tables_of_keys(&self) -> String {
        let shard = if self.layout == Layout::Unsharded { "" } else { ":{shard}" };
        let mut text = format!("[source]\nkey = 'active:{{date}}{shard}'\nexclude = 'staff{shard}'\n");
        text += &match self.layout {
            Layout::Unsharded => String::new(),
            Layout::Modulo { shards } => format!("shard_by = 'modulo'\nshards = {shards}\n"),
            Layout::Range { shard_size } => format!("shard_size = {shard_size}\n"),
        };
        text += &line_if(self.missing_day_is_zero, "missing_day = 'zero'");
        text += &line_if(self.existing == Existing::Bitmap, &format!("existing = 'existing{shard}'"));
        text += &line_if(self.existing == Existing::Below, &format!("existing_below = {OLDER_USERS}"));
        text += &line_if(self.topology.has_separate_summary, "[summary]\nurl = 'redis://127.0.0.1:6380'");
        text += &line_if(self.has(Setting::Event), &format!("[events]\norder = 'order:{{date}}{shard}'"));
        if self.topology.has_history {
            text += &format!("[amounts]\nspent = {{ key = 'spent:{{date}}{shard}', bits = {SPENT_BITS} }}\n");
            text += &format!("[dimensions]\nplan = 'plan:{{value}}{shard}'\n");
        }
        text += "[segments]\n";
        text += &line_if(self.has(Setting::DatedSegment), &format!("ios = 'ios:{{date}}{shard}'"));
        text + &line_if(self.has(Setting::UndatedSegment), &format!("paid = 'paid{shard}'"))
    }
}

fn line_if(is_wanted: bool, line: &str) -> String {
    if is_wanted { format!("{line}\n") } else { String::new() }
}
