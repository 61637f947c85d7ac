//! Writes a log's days to history. Bitmaps, ids and the ledger all change in one commit, or not at all.

mod counts;
mod day;
mod edges;
mod entries;
mod ledger;
mod patches;
mod properties;
pub mod sign_ins;
mod signups;
mod stored;
mod undated;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use self::counts::Counter;
use self::day::DayWriter;
pub use self::ledger::note_whole_day;
use self::patches::Patches;
use self::properties::{Property, Replay};
use self::signups::Signups;
use self::undated::Existing;
use super::baseline::Baseline;
use super::bitmap::Users;
use super::dispatch::ForHistory;
use super::gathered_log::GatheredLog;
use super::log_days::LogDays;
use super::numbers::Numbers;
use super::repeats::Repeats;
use super::routes::{Routes, Series};
use super::rows::Rows;
use crate::compute::Knowledge;
use crate::model::{Day, Job, Result, Span, list_days};
use crate::results::{HistoryHome, Home, Ledger, Remembered};
use crate::store::Deployment;
use crate::store::history::{Catalog, DayCopy, UserBlock, Writer};

/// What an import has done to history.
#[derive(Debug, Default)]
pub struct HistoryChanges {
    pub users_added: u64,
    /// The log has all of the activity of these days.
    pub whole_days: BTreeSet<Day>,
    /// These days have closed, and may still lack users.
    partial_days: BTreeSet<Day>,
    /// Of these days, no log or series of logs has gone from start to end.
    uncovered_days: BTreeSet<Day>,
    /// The activity of these days has been replaced.
    replaced_days: BTreeSet<Day>,
    existing: Existing,
}

pub struct HistoryImport<'a, 'b> {
    pub deployment: &'a Deployment,
    pub routes: &'a Routes,
    pub baseline: &'a Baseline,
    pub repeats: &'a Repeats,
    pub replaces: bool,
    pub home: &'a HistoryHome<'b>,
    pub ledger: &'a mut Ledger,
    /// A column may turn out to be crowded only together with the values that a day has already.
    pub log: &'a mut GatheredLog,
}

impl HistoryChanges {
    pub fn warn(&self, days: Option<LogDays>) {
        for &day in &self.uncovered_days {
            match days.filter(|days| days.is_cut(day)) {
                Some(days) => tracing::warn!("{}", days.describe_cut(day)),
                None => tracing::warn!(
                    "the logs so far leave out some hours of {day}, so that day is partial. If nothing is missing, \
                     import this one with --since {day} --until {day}"
                ),
            }
        }
        let too_few: Vec<_> = self.partial_days.difference(&self.uncovered_days).copied().collect();
        if !too_few.is_empty() {
            tracing::warn!(
                "the log has too few users to be all of {}, so what history has there is partial. If the log is whole, \
                 import it with --replace",
                list_days(too_few)
            );
        }
    }
}

impl HistoryImport<'_, '_> {
    /// Writes every day that the log has rows on or spans, and then what is undated. The caller commits.
    pub fn write(&mut self, bitmaps: ForHistory, rows: Rows, numbers: Option<Numbers>) -> Result<HistoryChanges> {
        let (routes, history) = (self.routes, self.home.history());
        let writer = &mut *self.home.writer();
        add_names(routes, &bitmaps.series, &mut writer.catalog);
        undated::note_first_log_day(routes, self.log.days, writer)?;
        // A day without rows is never emptied, since one stray date would then wipe out every day up to it.
        let with_rows = self.log.most_users.keys().copied().filter(|day| routes.kept_days.contains(*day));
        let replaced: BTreeSet<_> = with_rows.filter(|_| self.replaces).collect();

        let counter = Counter::new(routes, self.log, self.repeats, &mut writer.catalog);
        let mut properties = Property::all(routes, self.log, &history, &replaced)?;
        let mut patches = self.go_through_rows(rows, &counter, &mut properties)?;
        let names: Vec<_> = properties.iter().map(|property| property.name.clone()).collect();
        let changed_from: Vec<_> = properties.iter().map(|it| (it.dimension, it.changed_from)).collect();
        let converted = properties.iter().flat_map(Property::days_to_convert).collect();
        properties.into_iter().for_each(|property| property.finish(&mut writer.catalog));

        let job = &mut (*self.deployment.job).clone();
        writer.catalog.prepare_to_read(job);
        let mut changes = self.write_days(job, bitmaps, &mut patches, [&replaced, &converted], writer)?;
        changes.existing = undated::write(routes, &names, &mut patches, writer)?;
        for (dimension, first) in changed_from.into_iter().filter_map(|(at, first)| Some((at, first?))) {
            ledger::note_property(job, self.ledger, &routes.job.dimensions[dimension].name, first);
        }
        if changes.existing != Existing::Same {
            ledger::note_existing(job, self.ledger);
        }
        signups::note_days_of_table(routes, job, self.ledger, &mut writer.catalog);
        numbers.map_or(Ok(()), |numbers| numbers.store(writer))?;
        Ok(changes)
    }

    /// Works out all that follows from the rows, a block of users at a time and within that a day at a time.
    fn go_through_rows(&self, mut rows: Rows, counter: &Counter, properties: &mut [Property]) -> Result<Patches> {
        let mut days_of = BTreeMap::<UserBlock, Vec<Day>>::new();
        for (block, day) in rows.blocks_and_days().into_iter().filter(|(_, day)| *day <= self.routes.kept_days.last) {
            days_of.entry(block).or_default().push(day);
        }
        for property in properties.iter_mut() {
            property.blocks_without_rows()?.into_iter().for_each(|block| _ = days_of.entry(block).or_default());
        }
        let mut patches = Patches::new(self.deployment.tuning.import_bytes);
        for (block, days) in days_of {
            let mut replays: Vec<_> = properties.iter_mut().map(|property| Replay::new(property, block)).collect();
            let mut signups = Signups::default();
            let mut take = |at: usize| days.get(at).map(|day| rows.take(block, *day)).transpose();
            let mut next_table = take(0)?;
            for (at, &day) in days.iter().enumerate() {
                self.deployment.stop.check()?;
                let Some(table) = &next_table.take() else { break };
                let (mut counted, mut replayed, mut taken) = (Ok(Vec::new()), Ok(()), Ok(None));
                rayon::scope(|scope| {
                    scope.spawn(|_| counted = counter.patches(day, table));
                    // The next day's rows may have to be read from the temporary file.
                    scope.spawn(|_| taken = take(at + 1));
                    replayed = replays.par_iter_mut().try_for_each(|replay| replay.add(day, table));
                });
                next_table = replayed.and(taken)?;
                patches.add(block, counted?.into_iter().chain(signups.add(self.routes, day, table)))?;
                replays.iter_mut().try_for_each(|replay| patches.add(block, replay.patches.drain(..)))?;
            }
            patches.add(block, signups.finish())?;
            let finished: Vec<_> = replays.into_par_iter().map(Replay::finish).collect::<Result<_>>()?;
            patches.add(block, finished.into_iter().flatten())?;
        }
        // Closing a large temporary file takes a while, which the writing need not wait for.
        rayon::spawn(move || drop(rows));
        Ok(patches)
    }

    /// `job` is the one whose figures are published. `converted` are the days that lose daily bitmaps of a property.
    fn write_days(
        &mut self,
        job: &Job,
        mut bitmaps: ForHistory,
        patches: &mut Patches,
        [replaced, converted]: [&BTreeSet<Day>; 2],
        writer: &mut Writer,
    ) -> Result<HistoryChanges> {
        let routes = self.routes;
        // A stray date long before the job's start must not fill history with empty days.
        let counted = Span::new(routes.job.since.max(routes.kept_days.first), Day::MAX);
        let spanned = self.log.days.into_iter().flat_map(|days| days.span.within(counted).days());
        let missing = self.log.missing_days(&routes.job);
        let spanned = spanned.filter(|day| !missing.contains(day));
        let in_log: BTreeSet<_> = spanned.chain(bitmaps.days.keys()).chain(self.log.digests.days()).collect();
        let in_log: BTreeSet<_> = in_log.into_iter().filter(|day| routes.kept_days.contains(*day)).collect();
        let days: BTreeSet<_> = in_log.iter().chain(converted).copied().chain(patches.days()).collect();

        let mut forgotten = writer.committed().forgotten()?;
        let forgotten_before = forgotten.clone();
        let mut day_writer = DayWriter {
            deployment: self.deployment,
            job,
            routes,
            baseline: self.baseline,
            repeats: self.repeats,
            replaced,
            ledger: self.ledger,
            log: self.log,
            patches,
            forgotten: &mut forgotten,
            writer,
            changes: HistoryChanges::default(),
            is_among_late_rows: false,
        };
        for day in days {
            self.deployment.stop.check()?;
            let mut users = BTreeMap::<&Series, Users>::new();
            bitmaps.days.drain(day, |(series, shard, bitmap)| {
                users.entry(&bitmaps.series[series]).or_default().add(shard, bitmap);
                Ok(())
            })?;
            day_writer.write(day, in_log.contains(&day).then_some(users))?;
        }
        let changes = day_writer.changes;
        if forgotten != forgotten_before {
            writer.set_forgotten(&forgotten)?;
        }
        Ok(changes)
    }

    /// Commits what has been written, together with the ledger and what the job remembers.
    pub fn commit(&mut self, remembered: &Remembered, changes: &HistoryChanges) -> Result<()> {
        self.home.save(remembered, self.ledger)?;
        if changes.replaced_days.is_empty() && changes.existing != Existing::Other || !self.has_first_days()? {
            return self.home.commit();
        }
        // First days only ever move earlier, so they must be built again once a user has left a day.
        let lacking = self.days_that_history_lacks(changes)?;
        if !lacking.is_empty() {
            tracing::warn!(
                "history does not hold all the users of {}, so first days cannot be built again: a user who was taken \
                 out of the day on which they were new is not new on a later one",
                list_days(lacking)
            );
            return self.home.commit();
        }
        let blocks: Vec<_> = self.home.records().list()?.into_keys().collect();
        self.ledger.start_first_days_again();
        self.home.drop_first_days(&blocks, self.ledger)
    }

    /// The ledger cannot tell, since it no longer counts on the first days of a day that has changed.
    fn has_first_days(&self) -> Result<bool> {
        Ok(!self.home.records().list()?.is_empty())
    }

    /// The days that once had users whom no copy holds. Building first days again would forget those users.
    fn days_that_history_lacks(&self, changes: &HistoryChanges) -> Result<Vec<Day>> {
        let (history, ledger) = (self.home.history(), &*self.ledger);
        let had_users = ledger.days_where(|record| record.had_users());
        let days: Vec<_> = had_users.filter(|day| !changes.whole_days.contains(day)).collect();
        let is_held = history.for_each(&days, |day| {
            let (copy, counted) = (history.day(Some(*day))?, ledger.day(*day).reading.unwrap_or_default().users);
            let activity = copy.as_ref().and_then(DayCopy::activity);
            Ok(activity.is_some_and(|it| it.record.knowledge == Knowledge::Known || it.blocks.users >= counted))
        })?;
        Ok(days.into_iter().zip(is_held).filter(|(_, is_held)| !is_held).map(|(day, _)| day).collect())
    }
}

/// Enters the log's events and the values that have keys in the catalog, where questions look for them.
fn add_names(routes: &Routes, series: &[Series], catalog: &mut Catalog) {
    let dimensions = &routes.job.dimensions;
    catalog.events.extend(routes.layout.has_signups.then(|| routes.signup_event().0.to_owned()));
    for series in series {
        match series {
            Series::Activity => {}
            Series::Event(name) => _ = catalog.events.insert(name.clone()),
            Series::Value(at, text) => {
                catalog.values.entry(dimensions[*at].name.clone()).or_default().insert(text.clone());
            }
        }
    }
}
