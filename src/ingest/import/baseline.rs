//! What the job's days hold before an import, which is what the log is judged against.

use std::collections::{BTreeMap, BTreeSet};

use super::job_state::JobState;
use crate::compute::{Knowledge, Listing, Source, or_into};
use crate::model::{Day, Input, Result, Span, despite_changes};
use crate::store::Deployment;
use crate::store::history::History;

/// This many of the newest days with users are the recent ones.
const RECENT_DAYS: usize = 28;
const WEEK: i32 = 7;
/// A day is out of all proportion if it has this many times the users of the others, or they have of it.
const FAR_APART: u64 = 3;
/// A log covers a day if it lacks no more than one of the day's users in this many.
const TOLERATED_LACK: u64 = 100;
const SLICE_BYTES: u64 = 64 << 10;

#[derive(Debug, Default)]
pub struct Baseline {
    /// This has the most users that the ledger, history or the keys show for each day that has any.
    users: BTreeMap<Day, u64>,
    /// These days may lack users, so they say nothing of how busy a day should be.
    partial: BTreeSet<Day>,
    /// No key has ever held a user of these days.
    only_imported: BTreeSet<Day>,
    /// This has the users in the keys of each of the log's days that has any.
    in_keys: BTreeMap<Day, u64>,
    /// A run has processed these days.
    processed: BTreeSet<Day>,
    /// The day of each request to forget a user. Earlier counts have those users, and a log is read without them.
    forgotten_through: Vec<Day>,
}

/// How one day of a log compares with the users that are stored for that day.
#[derive(Debug, Clone, Copy, Default)]
pub struct Overlap {
    pub in_log: u64,
    pub stored: u64,
    /// This counts the stored users whom the log lacks.
    pub only_stored: u64,
}

impl Overlap {
    pub fn log_covers_stored(self) -> bool {
        self.only_stored * TOLERATED_LACK <= self.stored
    }
}

impl Baseline {
    /// `log_days` are the days that the log has rows on.
    pub fn read(deployment: &Deployment, state: &JobState, log_days: &BTreeSet<Day>, today: Day) -> Result<Self> {
        let mut baseline = Self::default();
        let Some(span) = Span::over(log_days.iter().copied()) else { return Ok(baseline) };
        for (day, record) in &state.ledger.days {
            let is_whole = record.outcome == Some(Knowledge::Known) && !state.ledger.doubts(Input::activity(*day));
            baseline.note(*day, record.reading.map_or(0, |reading| reading.users), is_whole);
            baseline.processed.extend(record.outcome.map(|_| *day));
        }
        if let Some(history) = state.history() {
            baseline.add_copies(history, Span::new(span.first - WEEK, span.last + WEEK))?;
            baseline.forgotten_through = history.forgotten()?.iter().map(|user| user.through).collect();
        }
        let job = &deployment.job;
        // Finding the users of calendars takes a scan of every key, which costs far more than most imports.
        if job.has_keys() && job.source.calendars.is_none() {
            let mut days = log_days.clone();
            if !baseline.has_a_week() {
                let recent = [today, today.min(span.last + WEEK)].map(|last| Span::ending(last, RECENT_DAYS as u16));
                days.extend(recent.into_iter().flat_map(Span::days).filter(|day| *day >= job.since));
            }
            let mut stored = StoredUsers::open(deployment, state, &days)?;
            for day in days {
                let users = stored.in_keys(day)?.count();
                baseline.note(day, users, day < today);
                if users > 0 {
                    baseline.only_imported.remove(&day);
                    baseline.in_keys.insert(day, users);
                }
            }
        }
        Ok(baseline)
    }

    fn note(&mut self, day: Day, users: u64, is_whole: bool) {
        if users > 0 {
            self.users.insert(day, users.max(self.users_on(day)));
            self.partial.extend((!is_whole).then_some(day));
        }
    }

    fn add_copies(&mut self, history: &History, near_log: Span) -> Result<()> {
        let newest_first = history.catalog().days.keys().rev().enumerate();
        let wanted = newest_first.filter(|(age, day)| *age < RECENT_DAYS || near_log.contains(**day));
        let days: Vec<_> = wanted.map(|(_, day)| *day).collect();
        let activity =
            history.for_each(&days, |day| Ok(history.day(Some(*day))?.and_then(|it| it.activity().cloned())))?;
        for (day, copy) in days.into_iter().zip(activity).filter_map(|(day, copy)| Some((day, copy?))) {
            self.note(day, copy.blocks.users, copy.record.knowledge == Knowledge::Known);
            self.only_imported.extend((copy.record.most_users == 0).then_some(day));
        }
        Ok(())
    }

    pub fn users_in_keys(&self, day: Day) -> u64 {
        self.in_keys.get(&day).copied().unwrap_or(0)
    }

    pub fn has_a_week(&self) -> bool {
        self.users.len() >= WEEK as usize
    }

    pub fn users_on(&self, day: Day) -> u64 {
        self.users.get(&day).copied().unwrap_or(0)
    }

    pub fn newest_day(&self) -> Option<Day> {
        self.users.keys().next_back().copied()
    }

    pub fn most_recent_users(&self) -> u64 {
        self.users.values().rev().take(RECENT_DAYS).copied().max().unwrap_or(0)
    }

    /// The number of users that an import must not raise `day` to, if there is such a number.
    pub fn ceiling(&self, day: Day) -> Option<u64> {
        let before = self.users.get(&day).filter(|_| self.has_a_week())?;
        let ceiling = self.most_recent_users() * FAR_APART;
        // A day from busier times may be past the ceiling already, and may still gain a few users.
        Some(if *before < ceiling { ceiling } else { before * FAR_APART })
    }

    /// Whether the log has the whole day, in a job whose days come from keys too. A few late rows must not pass for it,
    /// even where nothing is left of the day to compare them with.
    pub fn is_whole_in_log(&self, day: Day, overlap: Overlap) -> bool {
        let forgotten = self.forgotten_through.iter().filter(|through| day <= **through).count();
        let counted = self.users_on(day).saturating_sub(forgotten as u64);
        // Where imports alone have brought the days around it, a day that no run has missed is simply the next one.
        let is_telling = |other: &Day| self.processed.contains(&day) || !self.only_imported.contains(other);
        let neighbours = self.users.range(day - WEEK..=day + WEEK);
        let neighbours =
            neighbours.filter(|(other, _)| **other != day && !self.partial.contains(other) && is_telling(other));
        let quietest = neighbours.map(|(_, users)| *users).min().unwrap_or(0);
        overlap.log_covers_stored()
            && counted.saturating_sub(overlap.in_log) * TOLERATED_LACK <= counted
            && overlap.in_log * FAR_APART >= quietest
    }
}

/// One day's users, as plain bytes for each shard.
#[derive(Default)]
pub struct PlainUsers(BTreeMap<u64, Vec<u8>>);

impl PlainUsers {
    pub fn count(&self) -> u64 {
        self.0.values().flatten().map(|byte| u64::from(byte.count_ones())).sum()
    }

    pub fn shard(&self, shard: u64) -> &[u8] {
        self.0.get(&shard).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, source: &mut dyn Source, input: Input) -> Result<()> {
        let listing: Listing = source.survey(&[input])?.pop().unwrap_or_default();
        let slices: Vec<_> = listing.pieces.iter().flat_map(|piece| piece.slices(input, SLICE_BYTES)).collect();
        for (slice, bytes) in slices.iter().zip(source.read(&slices)?) {
            let (plain, start) = (self.0.entry(slice.piece.shard).or_default(), slice.offset as usize);
            plain.resize(plain.len().max(start + bytes.len()), 0);
            or_into(&mut plain[start..], &bytes);
        }
        Ok(())
    }
}

/// Reads the activity that a job has already, a day at a time.
pub struct StoredUsers {
    keys: Option<Box<dyn Source>>,
    history: Option<History>,
}

impl StoredUsers {
    /// The job must not be one of per-user calendars.
    pub fn open(deployment: &Deployment, state: &JobState, days: &BTreeSet<Day>) -> Result<Self> {
        let mut keys = deployment.job.has_keys().then(|| deployment.keys(1, state.records.clone())).transpose()?;
        if let Some(keys) = &mut keys {
            keys.discover(&Vec::from_iter(days.iter().copied().map(Input::activity)))?;
        }
        Ok(Self { keys, history: state.history().cloned() })
    }

    fn in_keys(&mut self, day: Day) -> Result<PlainUsers> {
        let mut users = PlainUsers::default();
        if let Some(keys) = &mut self.keys {
            despite_changes(|_| users.add(&mut **keys, Input::activity(day)))?;
        }
        Ok(users)
    }

    /// The users in the day's keys or in its copy. A damaged copy is left for the write to report.
    pub fn in_keys_or_history(&mut self, day: Day) -> Result<PlainUsers> {
        let mut users = self.in_keys(day)?;
        if let Some(history) = &self.history
            && let Some(copy) = history.day(Some(day))?
            && let Some(activity) = copy.activity()
            && let Some(mut reader) = history.reader(activity)?
            && reader.is_intact()?
        {
            users.add(&mut reader, Input::activity(day))?;
        }
        Ok(users)
    }
}
