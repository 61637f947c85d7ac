//! Writes a log's days to history. Bitmaps, ids and the ledger all change in one commit, or not at all.

mod day;
mod ledger;

use std::collections::{BTreeMap, BTreeSet};

use self::day::DayWriter;
pub use self::ledger::note_whole_day;
use super::baseline::Baseline;
use super::bitmap::Users;
use super::dispatch::ForHistory;
use super::numbers::Numbers;
use super::routes::{Routes, Series};
use super::tags::Crowded;
use crate::compute::Knowledge;
use crate::model::{Day, Result, Span, list_days};
use crate::results::{HistoryHome, Home, Ledger, Remembered};
use crate::store::Deployment;
use crate::store::history::{Catalog, DayCopy};

/// What an import has done to history.
#[derive(Debug, Default)]
pub struct HistoryChanges {
    pub users_added: u64,
    /// The log has all of the activity of these days.
    pub whole_days: BTreeSet<Day>,
    /// These days have closed, and may still lack users.
    pub partial_days: BTreeSet<Day>,
    /// The activity of these days has been replaced.
    pub replaced_days: BTreeSet<Day>,
}

pub struct HistoryImport<'a, 'b> {
    pub deployment: &'a Deployment,
    pub routes: &'a Routes,
    pub baseline: &'a Baseline,
    pub replaces: bool,
    pub home: &'a HistoryHome<'b>,
    pub ledger: &'a mut Ledger,
    /// A column may turn out to be crowded only together with the values that a day has already.
    pub crowded: &'a mut Crowded,
}

impl HistoryImport<'_, '_> {
    /// Writes every day that the log has rows on or spans. The caller commits.
    pub fn write(&mut self, mut bitmaps: ForHistory, numbers: Option<Numbers>, span: Span) -> Result<HistoryChanges> {
        let (routes, history) = (self.routes, self.home.history());
        let writer = &mut *self.home.writer();
        add_names(routes, &bitmaps.series, &mut writer.catalog);
        // A stray date long before the job's start must not fill history with empty days.
        let spanned = Span::new(span.first.max(routes.job.since).max(routes.kept_days().first), span.last);
        let days: BTreeSet<_> = spanned.days().chain(bitmaps.days.keys()).collect();

        let mut forgotten = history.forgotten()?;
        let forgotten_before = forgotten.clone();
        let mut day_writer = DayWriter {
            deployment: self.deployment,
            routes,
            baseline: self.baseline,
            replaces: self.replaces,
            ledger: self.ledger,
            crowded: self.crowded,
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
            day_writer.write(day, users)?;
        }
        let changes = day_writer.changes;
        if forgotten != forgotten_before {
            writer.set_forgotten(&forgotten)?;
        }
        numbers.map_or(Ok(()), |numbers| numbers.store(writer))?;
        Ok(changes)
    }

    /// Commits what has been written, together with the ledger and what the job remembers.
    pub fn commit(&mut self, remembered: &Remembered, changes: &HistoryChanges) -> Result<()> {
        self.home.save(remembered, self.ledger)?;
        if changes.replaced_days.is_empty() || !self.has_first_days()? {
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

/// Enters the log's events, properties and values in the catalog, where questions look for them.
fn add_names(routes: &Routes, series: &[Series], catalog: &mut Catalog) {
    let dimensions = &routes.job.dimensions;
    for origin in routes.origins.iter().filter(|origin| !routes.has_keys(**origin)) {
        catalog.properties.extend(routes.dimension(*origin).map(|at| dimensions[at].name.clone()));
    }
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
