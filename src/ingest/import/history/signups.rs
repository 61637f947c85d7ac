//! What `--signup` makes of a table of users: the event `signup`, and the users who existed before the log.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::counts::{occurrences_of, stored_time};
use super::ledger::note_days;
use super::patches::{Merge, Patch, Target};
use super::stored::Timed;
use crate::compute::entries::TIME_DECIMALS;
use crate::ingest::import::log::RowKind;
use crate::ingest::import::routes::{Routes, Series};
use crate::ingest::import::row_table::Table;
use crate::model::{Day, Job, Span};
use crate::results::Ledger;
use crate::store::history::Catalog;

/// The name in a day's record of the times at which that day's users signed up.
pub const SIGNUPS: &str = "signups";

/// They are kept apart from the event's other occurrences, which a later import may add to or replace.
pub fn times() -> Target {
    Target { name: SIGNUPS.into(), decimals: TIME_DECIMALS, merge: Merge::Least }
}

/// The day on which each user signed up. Who is an existing user follows from it, and changes when an earlier log comes.
pub fn days() -> Target {
    Target { name: "signup_days".into(), decimals: 0, merge: Merge::Least }
}

/// The sign-ups of one block of users.
#[derive(Default)]
pub struct Signups {
    first_days: BTreeMap<u32, Day>,
}

impl Signups {
    /// Days must come in ascending order.
    pub fn add(&mut self, routes: &Routes, day: Day, table: &Table) -> Option<Patch> {
        if !routes.layout.has_signups {
            return None;
        }
        let rows = (0..table.len()).filter(|row| table.kind(*row) == RowKind::Signup);
        let entries = rows.map(|row| (table.bit(row), stored_time(table.time(row, true)))).sorted_unstable();
        let entries = entries.dedup_by(|one, other| one.0 == other.0).collect_vec();
        entries.iter().for_each(|(bit, _)| _ = self.first_days.entry(*bit).or_insert(day));
        let is_kept = day >= routes.job.since.max(routes.kept_days.first);
        (is_kept && !entries.is_empty()).then(|| times().patch(Some(day), entries))
    }

    pub fn finish(self) -> Option<Patch> {
        let entries = self.first_days.into_iter().map(|(bit, day)| (bit, day.number().into())).collect_vec();
        (!entries.is_empty()).then(|| days().patch(None, entries))
    }
}

/// A table of users has everyone who has signed up so far, so a day that it names for nobody had no sign-ups.
pub fn note_days_of_table(routes: &Routes, job: &Job, ledger: &mut Ledger, catalog: &mut Catalog) {
    let (event, has_keys) = routes.signup_event();
    if !routes.layout.has_signups || has_keys {
        return;
    }
    for name in [routes.stored_name(&Series::Event(event.into())), occurrences_of(event).name] {
        let through = catalog.complete_through.entry(name.clone()).or_insert(Day::MIN);
        if job.events.iter().any(|listed| listed.name == event) {
            note_days(job, ledger, Span::new(*through + 1, routes.today - 1), &name);
        }
        *through = (routes.today - 1).max(*through);
    }
}

/// A day's occurrences of `signup`: those of its logs, and that of the table for each user who has none there. So a
/// sign-up that is in both counts once, whichever was imported first.
pub fn occurrences(stored: &[Timed], stored_signups: &[Timed], in_log: &[Timed], signups: &[Timed]) -> Vec<Timed> {
    let by_user = stored.chunk_by(|one, other| (one.0, one.1) == (other.0, other.1));
    let is_the_tables = |of_user: &&[Timed]| matches!(of_user, [only] if stored_signups.binary_search(only).is_ok());
    let mut all = by_user.filter(|of_user| !is_the_tables(of_user)).flatten().chain(in_log).copied().collect_vec();
    let in_logs: BTreeSet<_> = all.iter().map(|(shard, bit, _)| (*shard, *bit)).collect();
    all.extend(signups.iter().filter(|(shard, bit, _)| !in_logs.contains(&(*shard, *bit))));
    all.sort_unstable();
    all
}
