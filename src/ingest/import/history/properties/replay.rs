//! Works out a property's past for one block of users, from the first day on which the log says something new.
//!
//! The newest values are rewound to the day before that one, by undoing the stored changes. Each later day's
//! observations are then applied in turn, which gives the changes and the newest values again.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::Property;
use super::holdings::{Codes, Holdings};
use super::observation::{self, Observation, by_user, last_value};
use crate::ingest::import::history::patches::Patch;
use crate::ingest::import::history::stored::Entries;
use crate::ingest::import::log::RowKind;
use crate::ingest::import::row_table::Table;
use crate::model::{Day, Result};
use crate::store::history::UserBlock;

pub struct Replay<'a, 'p> {
    property: &'a mut Property<'p>,
    block: UserBlock,
    /// The values of a table of users that gives no times.
    listed: Codes,
    /// Each user's last value on the days that are too old to keep, and of those the ones newer than any stored value.
    expired: Codes,
    expired_and_newer: Codes,
    /// The users to whom that table gives another value than they had.
    restated: Vec<Observation>,
    /// The days that have yet to be gone through, although the log may have no rows for them in this block.
    due: BTreeSet<Day>,
    has_started: bool,
    /// This is `None` until the log has said something new.
    state: Option<State>,
    /// The caller takes these after each step.
    pub patches: Vec<Patch>,
}

struct State {
    holdings: Holdings,
    /// The newest values as they are stored.
    newest: Codes,
}

impl<'a, 'p> Replay<'a, 'p> {
    pub fn new(property: &'a mut Property<'p>, block: UserBlock) -> Self {
        let due = &property.replaced | &property.converted;
        let (listed, expired, expired_and_newer, restated, patches) = Default::default();
        let (has_started, state) = (false, None);
        Self { property, block, listed, expired, expired_and_newer, restated, due, has_started, state, patches }
    }

    /// Days must come in ascending order.
    pub fn add(&mut self, day: Day, table: &Table) -> Result<()> {
        let (property, is_left_out) = (&*self.property, self.property.crowded.contains(&day));
        // Most rows only repeat the value that their user has. Where observations are not stored, those say nothing.
        let rows = match self.state.as_ref().filter(|_| property.routes.is_only_import) {
            Some(state) => rows_of_users_who_move(property, table, &state.holdings.carried),
            None => Vec::from_iter(0..table.len()),
        };
        let mut observations = Vec::with_capacity(rows.len());
        for &column in &property.columns {
            for &row in &rows {
                let Some(code) = property.code_in(table, column, row) else { continue };
                match table.kind(row) {
                    _ if is_left_out => {}
                    RowKind::User => self.listed.set(table.bit(row), Some(code)),
                    kind => {
                        let time = table.time(row, property.has_times);
                        observations.push(Observation::new(table.bit(row), code, time, !kind.is_activity()));
                    }
                }
            }
        }
        if observations.is_empty() {
            return Ok(());
        }
        if day < property.routes.kept_days.first {
            self.add_expired(day, observations);
            return Ok(());
        }
        self.start()?;
        while let Some(earlier) = self.due.first().copied().filter(|earlier| *earlier < day) {
            self.step(earlier, Vec::new())?;
        }
        self.step(day, observations)
    }

    pub fn finish(mut self) -> Result<Vec<Patch>> {
        self.start()?;
        while let Some(day) = self.due.first().copied() {
            self.step(day, Vec::new())?;
        }
        let has_early_values = self.early_users().next().is_some();
        if has_early_values && self.state.is_none() {
            self.rewind(Day::MAX)?;
        }
        if let Some(state) = self.state.take() {
            self.patch_newest(&state);
        }
        Ok(self.patches)
    }

    fn add_expired(&mut self, day: Day, observations: Vec<Observation>) {
        let is_newer = Some(day) > self.property.last_expired_day();
        self.property.observed.insert(day);
        for of_user in by_user(&observation::merge(&[], observations)) {
            let last = last_value(of_user, &self.property.timeline.values);
            self.expired.set(of_user[0].bit, last);
            if is_newer {
                self.expired_and_newer.set(of_user[0].bit, last);
            }
        }
    }

    /// Takes in the values that hold before any kept day: those of expired days, and those that hold from the start.
    fn start(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_started, true) {
            return Ok(());
        }
        if self.early_users().next().is_none() && !self.property.starts_afresh {
            return Ok(());
        }
        let newest = self.property.newest(self.block)?.carried;
        self.compare_with_last_table(&newest)?;
        self.due.extend((!self.restated.is_empty()).then_some(self.property.routes.today));
        // A user who has no value now never had one, so no stored change concerns them and any later day will do.
        if self.property.starts_afresh || self.early_users().any(|bit| newest.get(bit).is_some()) {
            self.rewind(self.property.routes.kept_days.first)?;
        }
        Ok(())
    }

    /// The users to whom the log gives a value that holds before any kept day.
    fn early_users(&self) -> impl Iterator<Item = u32> {
        self.listed.iter(self.block).chain(self.expired.iter(self.block)).map(|(bit, _)| bit)
    }

    /// Leaves in `listed` only the users whom no earlier table had, since only their values hold from the start.
    fn compare_with_last_table(&mut self, newest: &Codes) -> Result<()> {
        let (block, property) = (self.block, &mut *self.property);
        let stored = property.stored.input(None, &property.listed.name)?.entries(block, 0)?;
        let mut all = Codes::default();
        stored.iter().for_each(|(bit, code)| all.set(*bit, Some(*code as u32)));
        for (bit, code) in std::mem::take(&mut self.listed).iter(block) {
            if all.get(bit).or(newest.get(bit)).is_some_and(|before| before != code) {
                self.restated.push(Observation::overriding(bit, code));
            }
            if all.get(bit).is_none() {
                self.listed.set(bit, Some(code));
            }
            all.set(bit, Some(code));
        }
        let all: Entries = all.iter(block).map(|(bit, code)| (bit, code.into())).collect();
        if all != stored && !property.routes.is_only_import {
            self.patches.push(property.listed.patch(None, all));
        }
        Ok(())
    }

    /// Makes `state` that of the day before `first`, and has every stored day from there on gone through again.
    fn rewind(&mut self, first: Day) -> Result<()> {
        let (block, property) = (self.block, &mut *self.property);
        let mut holdings = property.newest(block)?;
        let newest = holdings.carried.clone();
        let oldest = (first - 1).max(property.routes.kept_days.first);
        for day in Vec::from_iter(property.timeline.days.range(oldest..).copied()) {
            property.changes(day, block)?.into_iter().for_each(|(bit, code)| holdings.flip(bit, code as u32));
            self.due.insert(day + 1);
        }
        if oldest < first {
            holdings.settle(&property.observations(oldest, block)?, &property.timeline.values);
        }
        // Without all the changes, only a table of users can say what anyone held before their first row. Days that
        // are no longer kept have left no other trace than the rewound values, which are then the best that there is.
        if property.starts_afresh && property.last_expired_day().is_none() {
            let listed = property.stored.input(None, &property.listed.name)?.entries(block, 0)?;
            let rewound = std::mem::take(&mut holdings);
            for (bit, code) in listed {
                holdings.carried.set(bit, rewound.carried.get(bit).or(Some(code as u32)));
            }
        }
        self.due.extend(property.timeline.observed.range(first..).chain([&first]));

        for (codes, overrides) in [(&self.expired_and_newer, true), (&self.expired, false), (&self.listed, false)] {
            for (bit, code) in codes.iter(block) {
                let before = holdings.carried.get(bit);
                if before.is_none() || overrides && before != Some(code) {
                    holdings.carried.set(bit, Some(code));
                    property.note_change(Day::MIN, code);
                }
            }
        }
        self.state = Some(State { holdings, newest });
        Ok(())
    }

    fn step(&mut self, day: Day, mut new: Vec<Observation>) -> Result<()> {
        let (block, routes) = (self.block, self.property.routes);
        if day == routes.today {
            new.append(&mut self.restated);
        }
        let old = self.property.observations(day, block)?;
        let mut kept = old.clone();
        let converted = self.property.converted_observations(day, block)?;
        if !converted.is_empty() {
            kept = observation::merge(&kept, converted);
        }
        kept.retain(|observation| observation.is_from_table || !self.property.replaced.contains(&day));
        let observations = if new.is_empty() { kept } else { observation::merge(&kept, new) };
        if observations != old {
            if self.state.is_none() {
                self.rewind(day)?;
            }
            if !routes.is_only_import {
                self.property.observed.insert(day);
                self.patches.push(self.property.observed_in.patch(Some(day), observation::to_entries(&observations)));
            }
        }
        self.due.remove(&day);
        let (Some(state), property) = (&mut self.state, &mut *self.property) else { return Ok(()) };
        let flips = state.holdings.advance(&observations, &property.timeline.values);
        // Values that the users had beside their last ones end with the day.
        self.due.extend((!observations.is_empty()).then_some(day + 1));
        if day <= routes.kept_days.first {
            // Changes from a day that is not kept are not filed.
            flips.iter().for_each(|(_, code)| property.note_change(day, *code as u32));
            return Ok(());
        }
        let stored = property.changes(day - 1, block)?;
        if flips != stored {
            flips.iter().chain(&stored).for_each(|(_, code)| property.note_change(day, *code as u32));
            self.patches.push(property.changes_in.patch(Some(day - 1), flips));
        }
        Ok(())
    }

    fn patch_newest(&mut self, State { holdings, newest }: &State) {
        let mut changed: Vec<Option<Entries>> = Vec::new();
        for (one, other) in [(newest, &holdings.carried), (&holdings.carried, newest)] {
            for (_, code) in one.iter(self.block).filter(|(bit, code)| !other.is(*bit, *code)) {
                changed.resize(changed.len().max(code as usize + 1), None);
                changed[code as usize].get_or_insert_default();
            }
        }
        for (bit, code) in holdings.carried.iter(self.block) {
            if let Some(Some(users)) = changed.get_mut(code as usize) {
                users.push((bit, 0));
            }
        }
        let patch = |(code, users): (u32, Option<Entries>)| users.map(|it| self.property.value(code).patch(None, it));
        self.patches.extend((0..).zip(changed).filter_map(patch));
    }
}

/// All the rows of each user who has a row with another value than they `carried` into the day.
fn rows_of_users_who_move(property: &Property, table: &Table, carried: &Codes) -> Vec<usize> {
    // Clearing a flag for each user of the block would take longer than going through so few.
    if table.len() < UserBlock::USERS as usize / 512 {
        return Vec::from_iter(0..table.len());
    }
    let mut is_moving = vec![0u8; UserBlock::USERS as usize / 8];
    let place = |row| ((table.bit(row) % UserBlock::USERS / 8) as usize, 1u8 << (table.bit(row) % 8));
    for &column in &property.columns {
        let moves = |row| property.code_in(table, column, row).is_some_and(|code| !carried.is(table.bit(row), code));
        rows_where(table, moves).into_iter().map(place).for_each(|(byte, mask)| is_moving[byte] |= mask);
    }
    rows_where(table, |row| {
        let (byte, mask) = place(row);
        is_moving[byte] & mask != 0
    })
}

/// One property usually has most of the work, so this is shared among the threads. It does not branch on the outcome of
/// `test`, which could not be predicted.
fn rows_where(table: &Table, test: impl Fn(usize) -> bool + Sync) -> Vec<usize> {
    const ROWS_A_TASK: usize = 8192;
    let of_task = |first: usize| {
        let passes = Vec::from_iter((first..table.len().min(first + ROWS_A_TASK)).map(&test));
        let (mut rows, mut count) = (vec![0; passes.len()], 0);
        for (row, passes) in (first..).zip(passes) {
            rows[count] = row;
            count += usize::from(passes);
        }
        rows.truncate(count);
        rows
    };
    (0..table.len()).into_par_iter().step_by(ROWS_A_TASK).map(of_task).collect::<Vec<_>>().concat()
}
