//! The properties that have no keys, whose values hold until they change.
//!
//! History has each one's newest values in its undated record, and the changes between any two days under the earlier
//! of them. Both follow from the observations that each day keeps, so the order of imports makes no difference.

mod holdings;
pub mod observation;
mod replay;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rustc_hash::FxHashSet;

pub use self::holdings::Holdings;
pub use self::observation::Observation;
pub use self::replay::Replay;
use super::patches::{Merge, Target};
use super::stored::{Entries, StoredInputs};
use crate::compute::entries::TIME_DECIMALS;
use crate::ingest::import::gathered_log::GatheredLog;
use crate::ingest::import::routes::{Routes, Series};
use crate::ingest::import::row_table::Table;
use crate::model::{Day, Result, Timeline};
use crate::store::history::{Catalog, History, UserBlock, dimension_group};

/// What the names of a property's changes and observations in a day's record start with.
pub const CHANGES: &str = "changes.";
pub const OBSERVED: &str = "observed.";
/// The same, for the values that the last table of users gave.
pub const LISTED: &str = "listed.";

/// Whether a name in a day's record holds the changes or the observations of a property.
pub fn is_of_a_property(name: &str) -> bool {
    name.starts_with(CHANGES) || name.starts_with(OBSERVED)
}

/// One property, while a log is added to it.
pub struct Property<'a> {
    routes: &'a Routes,
    /// An index into the job's dimensions.
    pub dimension: usize,
    /// The name that history knows it by, such as `dimensions.country`.
    pub name: String,
    /// These are the indexes of the `Wanted::properties` that have its values.
    columns: Vec<usize>,
    code_of_tag: Vec<Option<u32>>,
    has_times: bool,
    /// Its days are as they are stored. Its values take in the log's.
    timeline: Timeline,
    /// On these days the log has too many values, which are all left out.
    crowded: BTreeSet<Day>,
    /// These days lose the observations that logs have brought.
    replaced: BTreeSet<Day>,
    /// The days whose bitmaps of it, which an earlier release imported, are to become observations.
    converted: BTreeSet<Day>,
    /// What a replaced day had of it is damaged, so its past must be worked out from its first day.
    starts_afresh: bool,
    stored: StoredInputs,
    observed_in: Target,
    changes_in: Target,
    listed: Target,
    /// The days on which the log has given values.
    observed: BTreeSet<Day>,
    /// The codes of the values that some user has gained or lost.
    held: FxHashSet<u32>,
    /// The first day on which some user's values are no longer what they were.
    pub changed_from: Option<Day>,
}

impl<'a> Property<'a> {
    /// The log's properties, and any others that lose their values on the `replaced` days.
    pub fn all(
        routes: &'a Routes,
        log: &GatheredLog,
        history: &History,
        replaced: &BTreeSet<Day>,
    ) -> Result<Vec<Self>> {
        let keyless = (0..routes.job.dimensions.len()).filter(|at| routes.job.dimensions[*at].key.is_empty());
        let mut all: Vec<_> = keyless.map(|dimension| Self::new(routes, dimension, log, history, replaced)).collect();
        all.iter_mut().try_for_each(|property| property.drop_damage(replaced))?;
        all.retain(|it| !it.columns.is_empty() || !it.replaced.is_empty() || it.starts_afresh);
        Ok(all)
    }

    /// Replacing a day is the cure for its damage, so that must not stop the import.
    fn drop_damage(&mut self, replaced: &BTreeSet<Day>) -> Result<()> {
        for &day in &self.replaced {
            self.starts_afresh |= self.stored.drop_if_damaged(day, &self.observed_in.name)?;
        }
        for day in replaced & &self.timeline.days {
            if self.stored.drop_if_damaged(day, &self.changes_in.name)? {
                self.timeline.days.remove(&day);
                self.starts_afresh = true;
            }
        }
        Ok(())
    }

    fn new(
        routes: &'a Routes,
        dimension: usize,
        log: &GatheredLog,
        history: &History,
        replaced: &BTreeSet<Day>,
    ) -> Self {
        let (catalog, name) = (history.catalog(), dimension_group(&routes.job.dimensions[dimension].name));
        let mut timeline = catalog.timelines.get(&name).cloned().unwrap_or_default();
        timeline.days.retain(|day| catalog.days.contains_key(day));
        timeline.crowded.retain(|day| !replaced.contains(day) && routes.kept_days.contains(*day));

        let mut codes: BTreeMap<_, _> = timeline.values.iter().cloned().zip(0..).collect();
        let mut code_of = |text: String| {
            *codes.entry(text).or_insert_with_key(|text| {
                timeline.values.push(text.clone());
                timeline.values.len() as u32 - 1
            })
        };
        let dimension_name = &routes.job.dimensions[dimension].name;
        let columns = routes.columns_of(dimension);
        let mut converted = BTreeSet::new();
        if catalog.is_daily(dimension_name) && !columns.is_empty() {
            converted.extend(catalog.days.keys().filter(|day| routes.kept_days.contains(**day)));
            catalog.values.get(dimension_name).into_iter().flatten().for_each(|text| _ = code_of(text.clone()));
        }
        let code_of_tag = log.tags.iter().map(|tag| match routes.of_tag(tag)?.series {
            Series::Value(of, text) if of == dimension => Some(code_of(text)),
            _ => None,
        });
        let code_of_tag = code_of_tag.collect();

        let own_crowded = log.crowded.iter().filter(|(origin, _)| routes.dimension(*origin) == Some(dimension));
        let target =
            |prefix: &str, decimals| Target { name: format!("{prefix}{name}"), decimals, merge: Merge::Replace };
        Self {
            routes,
            dimension,
            columns,
            code_of_tag,
            has_times: log.totals.has_times,
            crowded: own_crowded.map(|(_, day)| day.unwrap_or(Day::MIN)).collect(),
            replaced: replaced.intersection(&timeline.observed).copied().collect(),
            converted: converted.difference(replaced).copied().collect(),
            timeline,
            starts_afresh: false,
            stored: StoredInputs::new(history),
            observed_in: target(OBSERVED, TIME_DECIMALS),
            changes_in: target(CHANGES, 0),
            listed: target(LISTED, 0),
            observed: BTreeSet::new(),
            held: FxHashSet::default(),
            changed_from: None,
            name,
        }
    }

    /// The blocks that must be gone through even if the log has no rows for them.
    pub fn blocks_without_rows(&mut self) -> Result<BTreeSet<UserBlock>> {
        let mut blocks = BTreeSet::new();
        let codes = if self.starts_afresh { self.timeline.values.len() as u32 } else { 0 };
        for code in 0..codes {
            let name = self.value(code).name;
            blocks.extend(self.stored.input(None, &name)?.blocks());
        }
        for day in self.converted.clone() {
            for (name, _) in self.daily_bitmaps(day)? {
                blocks.extend(self.stored.input(Some(day), &name)?.blocks());
            }
        }
        for day in &self.replaced {
            blocks.extend(self.stored.input(Some(*day), &self.observed_in.name)?.blocks());
        }
        Ok(blocks)
    }

    pub fn days_to_convert(&self) -> impl Iterator<Item = Day> {
        self.converted.iter().copied()
    }

    /// The name and the code of each value that has a bitmap on a day which is to be converted.
    fn daily_bitmaps(&mut self, day: Day) -> Result<Vec<(String, u32)>> {
        let stored = self.stored.names(day)?;
        let values = (0..self.timeline.values.len() as u32).map(|code| (self.value(code).name, code));
        Ok(values.filter(|(name, _)| stored.binary_search(name).is_ok()).collect())
    }

    /// A daily bitmap has no times, so of a user's several values on one day any may carry on.
    fn converted_observations(&mut self, day: Day, block: UserBlock) -> Result<Vec<Observation>> {
        let mut observations = Vec::new();
        if self.converted.contains(&day) {
            for (name, code) in self.daily_bitmaps(day)? {
                let users = self.stored.input(Some(day), &name)?.entries(block, 0)?;
                observations.extend(users.into_iter().map(|(bit, _)| Observation::new(bit, code, None, false)));
            }
        }
        Ok(observations)
    }

    /// Enters it in the catalog. The days that have changes are entered as they are written.
    pub fn finish(mut self, catalog: &mut Catalog) {
        let (name, kept) = (&self.routes.job.dimensions[self.dimension].name, self.routes.kept_days.first);
        // A day whose only values were left out is mended by a log that has fewer.
        let is_mended = |day: &Day| self.observed.contains(day) && !self.timeline.observed.contains(day);
        self.timeline.crowded.retain(|day| !is_mended(day));
        self.timeline.crowded.extend(self.crowded.range(kept.max(Day::MIN + 1)..));
        self.timeline.observed.append(&mut self.observed);
        let last_expired = self.last_expired_day();
        self.timeline.observed.retain(|day| Some(*day) >= last_expired);

        let held = self.held.iter().filter_map(|code| self.timeline.values.get(*code as usize)).cloned();
        catalog.values.entry(name.clone()).or_default().extend(held);
        catalog.properties.insert(name.clone());
        catalog.timelines.insert(self.name, self.timeline);
    }

    /// The newest day that had values and is too old to keep. What users held before the kept days is no newer.
    fn last_expired_day(&self) -> Option<Day> {
        self.timeline.observed.range(..self.routes.kept_days.first).next_back().copied()
    }

    /// The code of the value that a row has in one of `columns`.
    #[inline(always)]
    fn code_in(&self, table: &Table, column: usize, row: usize) -> Option<u32> {
        self.code_of_tag[table.value(column, row)?]
    }

    /// The bitmap of those who hold a value now.
    fn value(&self, code: u32) -> Target {
        let text = self.timeline.values.get(code as usize).map_or("", String::as_str);
        Target { name: self.routes.job.value_name(self.dimension, text), decimals: 0, merge: Merge::Replace }
    }

    fn newest(&mut self, block: UserBlock) -> Result<Holdings> {
        let mut holdings = Holdings::default();
        for code in 0..self.timeline.values.len() as u32 {
            let name = self.value(code).name;
            let users = self.stored.input(None, &name)?.entries(block, 0)?;
            users.into_iter().for_each(|(bit, _)| holdings.flip(bit, code));
        }
        Ok(holdings)
    }

    fn changes(&mut self, day: Day, block: UserBlock) -> Result<Entries> {
        if !self.timeline.days.contains(&day) {
            return Ok(Vec::new());
        }
        self.stored.input(Some(day), &self.changes_in.name)?.entries(block, 0)
    }

    fn observations(&mut self, day: Day, block: UserBlock) -> Result<Vec<Observation>> {
        if !self.timeline.observed.contains(&day) {
            return Ok(Vec::new());
        }
        let entries = self.stored.input(Some(day), &self.observed_in.name)?.entries(block, TIME_DECIMALS)?;
        // Erasing a user writes the others' entries again in another order.
        Ok(entries.into_iter().map(Observation::from_entry).sorted_unstable().collect())
    }

    /// Notes that some user gains or loses a value as `day` begins.
    #[inline]
    fn note_change(&mut self, day: Day, code: u32) {
        self.changed_from = Some(self.changed_from.map_or(day, |first| first.min(day)));
        self.held.insert(code);
    }
}
