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
use crate::model::{Day, Result, Span, list_days};
use crate::results::{HistoryHome, Home, Ledger};
use crate::store::Deployment;
use crate::store::history::Catalog;

/// What an import has done to history.
#[derive(Debug, Default)]
pub struct HistoryChanges {
    pub users_added: u64,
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

    /// Commits what has been written, together with the ledger.
    pub fn commit(&mut self, changes: &HistoryChanges) -> Result<()> {
        let (home, ledger) = (self.home, &mut *self.ledger);
        let has_removed_users = !changes.replaced_days.is_empty() && ledger.has_first_days();
        if has_removed_users {
            // First days only ever move earlier, so they must be built again once a user has left a day.
            let stored: BTreeSet<_> = home.writer().catalog.days.keys().copied().collect();
            let gone: Vec<_> =
                ledger.days_where(|record| record.had_users()).filter(|day| !stored.contains(day)).collect();
            if gone.is_empty() {
                let blocks: Vec<_> = home.records().list()?.into_keys().collect();
                ledger.start_first_days_again();
                return home.drop_first_days(&blocks, ledger);
            }
            tracing::warn!(
                "history no longer holds {}, so first days cannot be built again: a user who was taken out of the day \
                 on which they were new is not new on a later one",
                list_days(gone)
            );
        }
        home.publish(ledger, Vec::new())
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
