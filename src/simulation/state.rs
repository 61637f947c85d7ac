//! Everything that one simulated deployment consists of.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::keys::Keys;
use super::oracle::Name;
use super::outage::Outage;
use super::setup::{DAYS, DayNumber, Hour, Setting, Setup, Topology, date_of};
use super::stores::{Connections, Folder, Stores};
use super::traffic::{Family, Traffic, Users, Visits};
use super::truth::{Excuse, Truth};
use crate::compute::Tuning;
use crate::model::{Job, Stop};
use crate::store::{Deployment, MemorySummary};

/// `Err` describes a promise that the product has broken.
pub type Verdict<T = ()> = Result<T, String>;

/// What the servers held at some hour.
pub struct ServerSnapshot {
    pub taken: Hour,
    pub keys: Keys,
    pub summary: MemorySummary,
}

/// What the history held at some hour, and what the job had read by then.
pub struct HistoryBackup {
    pub taken: Hour,
    pub folder: Folder,
    pub read: Visits,
    pub imported: Visits,
    pub final_days: BTreeSet<DayNumber>,
}

/// What the last checks found, for the promises that are about what stays.
#[derive(Default)]
pub struct LastSeen {
    /// The figures that were final and not partial.
    pub whole_figures: BTreeSet<Name>,
    /// The users of each copy in history.
    pub copies: Visits,
    /// What each copy's users were decoded from, so that it is decoded again only when it has changed.
    pub copy_versions: BTreeMap<(Family, DayNumber), String>,
    /// The most figures that any check has held to one exact number. A history may be lost on a story's last days.
    pub exact_figures: usize,
    /// The most sums of amounts that any check has held to one.
    pub exact_sums: usize,
}

pub struct Simulation {
    pub random: fastrand::Rng,
    /// Who changes plans is drawn apart from the rest, so that it does not change a seed's other events.
    pub plan_random: fastrand::Rng,
    pub setup: Setup,
    pub traffic: Traffic,
    pub truth: Truth,
    /// For a job with no Redis these stand for its warehouse, and the job cannot reach them.
    pub keys: Keys,
    pub stores: Stores,
    pub now: Hour,
    /// The days on which the nightly run takes place. Each counts the days before it.
    pub run_days: BTreeSet<DayNumber>,
    /// When a nightly run last finished.
    pub last_run: Option<Hour>,
    /// How many calls that run made to its stores.
    pub usual_calls: u64,
    /// The newest day on which some key has expired.
    pub newest_expired: DayNumber,
    /// Whether a server has lost data since the last run.
    pub has_unnoticed_loss: bool,
    /// Whether the summary server has lost the job's keys, so that `history restore` must come first.
    pub needs_restore: bool,
    /// The days whose objects in history have been damaged.
    pub damaged_days: BTreeSet<DayNumber>,
    /// The days for which users have been imported straight into history.
    pub imported_days: BTreeSet<DayNumber>,
    /// Whether one of those imports still waits for a run.
    pub has_uncounted_import: bool,
    /// For a job with no Redis, the rows that its warehouse has got since the last import.
    pub unimported: Visits,
    pub server_snapshot: Option<ServerSnapshot>,
    pub history_backup: Option<HistoryBackup>,
    pub last_seen: LastSeen,
    /// Whether someone is looking into this one seed.
    pub is_verbose: bool,
    /// By the text of their file.
    jobs: RefCell<BTreeMap<String, Job>>,
}

impl Simulation {
    pub fn new(topology: Topology, seed: u64, is_verbose: bool) -> Self {
        // Each kind of job gets its own stories.
        let Topology { has_keys, has_history, has_separate_summary } = topology;
        let salt = [has_keys, has_history, has_separate_summary].iter().fold(0, |salt, it| 2 * salt + u64::from(*it));
        let mut random = fastrand::Rng::with_seed(8 * seed + salt);
        let (setup, mut traffic) = (Setup::random(topology, &mut random), Traffic::random(&mut random));
        if !has_keys {
            traffic.staff.clear();
        }
        let mut keys = Keys::new(&setup);
        keys.write_undated(&traffic);
        Self {
            run_days: run_days(&setup, &mut random),
            random,
            plan_random: fastrand::Rng::with_seed(seed),
            setup,
            traffic,
            truth: Truth::default(),
            keys,
            stores: Stores::default(),
            now: 0,
            last_run: None,
            usual_calls: 100,
            newest_expired: -1,
            has_unnoticed_loss: false,
            needs_restore: false,
            damaged_days: BTreeSet::new(),
            imported_days: BTreeSet::new(),
            has_uncounted_import: false,
            unimported: Visits::default(),
            server_snapshot: None,
            history_backup: None,
            last_seen: LastSeen::default(),
            is_verbose,
            jobs: RefCell::default(),
        }
    }

    pub fn today(&self) -> DayNumber {
        self.now / 24
    }

    pub fn has_keys(&self) -> bool {
        self.setup.topology.has_keys
    }

    pub fn has_history(&self) -> bool {
        self.setup.topology.has_history
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.random.f64() < share
    }

    /// Whether the job file has the family now.
    pub fn reads(&self, family: Family) -> bool {
        match family {
            Family::Active => true,
            Family::Ios => self.setup.has(Setting::DatedSegment),
            Family::Order => self.setup.has(Setting::Event),
        }
    }

    /// The visits that the keys do not hold now, and that no import has brought either.
    pub fn missing_from_keys(&self, family: Family, day: DayNumber) -> Users {
        self.truth.visits.of(family, day) - self.keys.users(family, day) - self.truth.imported.of(family, day)
    }

    pub fn has_whole_keys(&self, day: DayNumber) -> bool {
        Family::ALL.iter().all(|family| self.missing_from_keys(*family, day).is_empty())
    }

    pub fn excuse(&mut self, excuse: Excuse, family: Family, day: DayNumber, users: &Users) {
        let users = users - self.truth.excused.of(family, day);
        if !users.is_empty() {
            self.tell(format_args!("{} users of {family:?} on {} are excused: {excuse:?}", users.len(), date_of(day)));
            self.truth.excused.add(family, day, &users);
        }
    }

    pub fn tell(&self, what: impl std::fmt::Display) {
        if self.is_verbose {
            println!("{} (day {}) {:02}:00 {what}", date_of(self.today()), self.today(), self.now % 24);
        }
    }

    /// The job as a command that starts now would find it.
    pub fn deployment(&self, outage: &Outage) -> Deployment {
        self.deployment_on(self.stores.clone(), outage)
    }

    pub fn deployment_on(&self, stores: Stores, outage: &Outage) -> Deployment {
        // Reading the job file for every command would take a twentieth of the time.
        let mut jobs = self.jobs.borrow_mut();
        let job =
            jobs.entry(self.setup.job_file()).or_insert_with_key(|text| Job::parse(text, "".as_ref()).unwrap()).clone();
        let keys = self.keys.as_stored(self.now);
        let connections = Connections { keys, stores, outage: outage.clone() };
        let tuning = Tuning { unions_from_bytes: 0, ..Tuning::from_environment().unwrap() };
        Deployment::in_memory(job, connections, &tuning, &Stop::default())
    }
}

/// The job may be adopted after keys have begun to expire, misses the odd night, and may be down for longer than keys
/// live.
fn run_days(setup: &Setup, random: &mut fastrand::Rng) -> BTreeSet<DayNumber> {
    let life = setup.key_life_days.unwrap_or(10);
    let first = if random.u8(..3) == 0 { life + 6 } else { 1 };
    let down_from = random.i32(40..70);
    let down = down_from..down_from + random.i32(0..life + 4);
    let ordinary = (first..DAYS).filter(|day| !down.contains(day) && random.f64() >= 0.12);
    ordinary.chain([first, DAYS]).collect()
}
