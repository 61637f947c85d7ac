//! Works out what rows add up to for each user and day: their number, the times of each event, and each amount.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::patches::{Merge, Patch, Target};
use super::stored::Entries;
use crate::compute::entries::{MAX_DECIMALS, TIME_DECIMALS, UNKNOWN_TIME};
use crate::ingest::import::digests::Quantity;
use crate::ingest::import::gathered_log::GatheredLog;
use crate::ingest::import::log::RowKind;
use crate::ingest::import::repeats::Repeats;
use crate::ingest::import::routes::{Routes, Series};
use crate::ingest::import::row_table::Table;
use crate::model::{Day, Result};
use crate::store::history::{Catalog, OCCURRENCES};

pub struct Counter<'a> {
    routes: &'a Routes,
    repeats: &'a Repeats,
    has_times: bool,
    rows: Target,
    amounts: Vec<Target>,
    events: Vec<Target>,
    /// For each tag that is an event which the job keeps, this has an index into `events`.
    event_of_tag: Vec<Option<usize>>,
}

pub fn occurrences_of(event: &str) -> Target {
    Target { name: format!("{OCCURRENCES}.{event}"), decimals: TIME_DECIMALS, merge: Merge::Append }
}

/// A row's time as an entry has it.
pub fn stored_time(micros: Option<u64>) -> i64 {
    micros.map_or(UNKNOWN_TIME, |micros| micros as i64)
}

impl<'a> Counter<'a> {
    /// Enters the log's amounts in the catalog, with their decimals.
    pub fn new(routes: &'a Routes, log: &GatheredLog, repeats: &'a Repeats, catalog: &mut Catalog) -> Self {
        let mut amounts = Vec::new();
        for (at, name) in routes.amounts.iter().enumerate() {
            let in_log = log.totals.amount_decimals.get(at).map_or(0, |decimals| *decimals as u8);
            let decimals = catalog.amounts.entry(name.clone()).or_default();
            *decimals = in_log.max(*decimals);
            let name = routes.quantity_name(Quantity::Amount(at));
            amounts.push(Target { name, decimals: *decimals, merge: Merge::Add });
        }
        // Several spellings in the log may be one of the job's events.
        let (mut events, mut index_of) = (Vec::new(), BTreeMap::new());
        let mut event_of_tag = Vec::new();
        for tag in log.tags.iter() {
            let Some(Series::Event(name)) = routes.of_tag(tag).filter(|_| tag.has_rows).map(|route| route.series)
            else {
                event_of_tag.push(None);
                continue;
            };
            event_of_tag.push(Some(*index_of.entry(name).or_insert_with_key(|name| {
                events.push(occurrences_of(name));
                events.len() - 1
            })));
        }
        let rows = Target { name: routes.quantity_name(Quantity::Rows), decimals: 0, merge: Merge::Add };
        Self { routes, repeats, has_times: log.totals.has_times, rows, amounts, events, event_of_tag }
    }

    pub fn patches(&self, day: Day, table: &Table) -> Result<Vec<Patch>> {
        let mut patches = Vec::new();
        if !self.routes.kept_days.contains(day) {
            return Ok(patches);
        }
        let rows = || (0..table.len()).filter(|row| table.kind(*row) == RowKind::Activity);
        for quantity in self.routes.quantities().filter(|quantity| !self.repeats.is_stored(day, *quantity)) {
            match quantity {
                Quantity::Rows => {
                    let runs = rows().map(|row| table.bit(row)).sorted_unstable().dedup_with_count();
                    patches.push(self.rows.patch(Some(day), runs.map(|(rows, bit)| (bit, rows as i64)).collect()));
                }
                Quantity::Occurrences => patches.extend(self.occurrences(day, table, rows())),
                Quantity::Amount(at) => patches.push(self.amounts[at].patch(Some(day), self.sums(at, table)?)),
            }
        }
        patches.retain(|patch| !patch.entries.is_empty());
        Ok(patches)
    }

    fn occurrences(&self, day: Day, table: &Table, rows: impl Iterator<Item = usize>) -> Vec<Patch> {
        let mut by_event = vec![Entries::new(); self.events.len()];
        for row in rows {
            if let Some(event) = table.event(row).and_then(|tag| self.event_of_tag[tag]) {
                by_event[event].push((table.bit(row), stored_time(table.time(row, self.has_times))));
            }
        }
        let occurred = self.events.iter().zip(by_event).filter(|(_, entries)| !entries.is_empty());
        let patch = |(event, mut entries): (&Target, Entries)| {
            entries.sort_unstable();
            event.patch(Some(day), entries)
        };
        occurred.map(patch).collect()
    }

    fn sums(&self, column: usize, table: &Table) -> Result<Entries> {
        let target = &self.amounts[column];
        let unit = 10i128.pow(MAX_DECIMALS.saturating_sub(target.decimals).into());
        let filled = (0..table.len()).filter(|row| table.amount(column, *row) != 0);
        let filled = filled.map(|row| (table.bit(row), row as u32)).sorted_unstable().collect_vec();
        let mut sums = Entries::new();
        for of_user in filled.chunk_by(|one, other| one.0 == other.0) {
            let mut amounts = of_user.iter().map(|(_, row)| table.amount(column, *row as usize));
            let sum = amounts.try_fold(0, i128::checked_add).and_then(|sum| i64::try_from(sum / unit).ok());
            let sum = sum.ok_or_else(|| target.overflow())?;
            sums.extend((sum != 0).then_some((of_user[0].0, sum)));
        }
        Ok(sums)
    }
}
