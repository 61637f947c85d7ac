//! Compares a log's rows with those that earlier imports brought for the same days.
//!
//! Adding a user to a bitmap twice does no harm, but adding their rows twice would double a sum.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::digests::{Digests, Quantity};
use super::routes::Routes;
use crate::model::{Day, Error, Result, list_days};
use crate::store::history::{DayCopy, History, ImportedPart, ROWS};

/// Up to this many of a day's earlier imports are tried in every combination. Of more, only neighbours are joined.
const MOST_COMBINED: usize = 16;

/// What is to be done with rows that may or may not have been imported before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnOverlap {
    #[default]
    Refuse,
    Add,
    Replace,
}

/// What becomes of a day's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RowsFate {
    /// No import has brought rows for the day.
    New,
    /// They have all been imported before.
    Same,
    Added,
    Replaced,
    /// They overlap the stored rows, and neither have events or amounts. So only the number of a user's rows is in
    /// doubt, which is no reason to refuse the users. It becomes the greater of the two, and is partial.
    Merged,
    /// They overlap the stored rows in time, and are not the same ones.
    Refused,
}

/// How the log stands to the stored rows of each day on which it has any.
#[derive(Debug, Default)]
pub struct Repeats {
    fates: BTreeMap<Day, RowsFate>,
    /// These have been imported before.
    stored: BTreeSet<(Day, Quantity)>,
}

impl Repeats {
    pub fn find(history: &History, routes: &Routes, digests: &Digests, on_overlap: OnOverlap) -> Result<Self> {
        let days = digests.days().filter(|day| routes.kept_days.contains(*day)).sorted_unstable().collect_vec();
        // A damaged record is left for the write to report.
        let judged = history.for_each(&days, |day| {
            Ok(judge(&history.day(Some(*day))?.unwrap_or_default(), routes, digests, *day, on_overlap))
        })?;
        let mut repeats = Self::default();
        for (day, (fate, stored)) in days.into_iter().zip(judged) {
            repeats.fates.insert(day, fate);
            repeats.stored.extend(stored.into_iter().map(|quantity| (day, quantity)));
        }
        Ok(repeats)
    }

    pub fn fate(&self, day: Day) -> Option<RowsFate> {
        self.fates.get(&day).copied()
    }

    pub fn is_stored(&self, day: Day, quantity: Quantity) -> bool {
        self.stored.contains(&(day, quantity))
    }

    fn days_of(&self, fate: RowsFate) -> Vec<Day> {
        self.fates.iter().filter(|(_, other)| **other == fate).map(|(day, _)| *day).collect()
    }

    pub fn warn(&self) {
        let merged = self.days_of(RowsFate::Merged);
        if !merged.is_empty() {
            tracing::warn!(
                "other rows have been imported for {} before, and some may be in this log too. Its users are added, \
                 and count(active) is partial there. --replace mends that, given a log of all of each day",
                list_days(merged)
            );
        }
    }

    pub fn check(&self) -> Result<()> {
        let refused = self.days_of(RowsFate::Refused);
        if refused.is_empty() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the job has counts or amounts for {} already, and the log's rows are neither the same ones nor all \
             earlier or later, so some could be counted twice. Nothing was changed. If they are other rows, such as \
             another source's, use --add. To delete those days' earlier rows and keep only these, use --replace",
            list_days(refused)
        )))
    }
}

/// The fate of a day's rows, and those of the log's quantities that the day has already.
fn judge(
    copy: &DayCopy,
    routes: &Routes,
    digests: &Digests,
    day: Day,
    on_overlap: OnOverlap,
) -> (RowsFate, Vec<Quantity>) {
    let (mut stored, mut is_any_added, mut overlaps) = (Vec::new(), false, false);
    for quantity in routes.quantities() {
        let Some(part) = digests.part(day, quantity) else { continue };
        let name = routes.quantity_name(quantity);
        let earlier = copy.imports.get(&name).map_or(&[][..], |imported| &imported.parts);
        if are_joined_in(earlier, &part) {
            stored.push(quantity);
        } else {
            is_any_added = true;
            // Nothing says when the numbers in an amount's keys were added, so the log may have them too.
            overlaps |= copy.bitmaps.get(&name).is_some_and(|copy| copy.record.keys > 0 && copy.blocks.users > 0);
            overlaps |= !earlier.iter().all(|earlier| are_apart(earlier, &part));
        }
    }
    let is_activity_alone = routes.quantities().eq([Quantity::Rows]) && copy.imports.keys().eq([ROWS]);
    match on_overlap {
        _ if !overlaps && copy.imports.values().all(|imported| imported.parts.is_empty()) => {
            (RowsFate::New, Vec::new())
        }
        OnOverlap::Replace => (RowsFate::Replaced, Vec::new()),
        OnOverlap::Refuse if overlaps && is_activity_alone => (RowsFate::Merged, Vec::new()),
        OnOverlap::Refuse if overlaps => (RowsFate::Refused, Vec::new()),
        // Rows that differ in one column are other rows in all of them, however alike their users and times are.
        OnOverlap::Add if overlaps => (RowsFate::Added, Vec::new()),
        _ => (if is_any_added { RowsFate::Added } else { RowsFate::Same }, stored),
    }
}

fn are_apart(one: &ImportedPart, other: &ImportedPart) -> bool {
    let times = one.times.zip(other.times);
    times.is_some_and(|((first, last), (other_first, other_last))| last < other_first || other_last < first)
}

/// Whether `whole` has the rows of one or more of the `parts`, and no others.
fn are_joined_in(parts: &[ImportedPart], whole: &ImportedPart) -> bool {
    let parts = parts.iter().filter(|part| !are_apart(part, whole)).collect_vec();
    let join = |(rows, digest): (u64, u64), part: &ImportedPart| (rows + part.rows, digest.wrapping_add(part.digest));
    // These are the rows and the digest of each combination that the next part may join.
    let mut open = Vec::new();
    for part in &parts {
        let joined = open.iter().chain([&(0, 0)]).map(|others| join(*others, part)).collect_vec();
        if joined.contains(&(whole.rows, whole.digest)) {
            return true;
        }
        if parts.len() > MOST_COMBINED {
            open.clear();
        }
        open.extend(joined.into_iter().filter(|(rows, _)| *rows < whole.rows));
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(rows: u64, digest: u64) -> ImportedPart {
        ImportedPart { rows, times: None, digest }
    }

    #[test]
    fn a_log_is_known_if_it_joins_any_of_the_earlier_ones() {
        let parts = [part(2, 100), part(3, u64::MAX), part(2, 7)];
        for (whole, is_known) in
            [(part(3, u64::MAX), true), (part(4, 107), true), (part(7, 106), true), (part(4, 200), false)]
        {
            assert_eq!(are_joined_in(&parts, &whole), is_known, "{whole:?}");
        }
        let many = Vec::from_iter((0..40).map(|at| part(1, 1 << at)));
        assert!(are_joined_in(&many, &part(40, (1 << 40) - 1)) && are_joined_in(&many, &part(2, 0b1100)));
        assert!(!are_joined_in(&many, &part(2, 1 << 41)));
    }
}
