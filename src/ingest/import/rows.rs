//! What bitmaps cannot keep of a log's rows: how many there were, their times, their amounts and their properties.
//!
//! Rows are filed by day and by block of users. All that is later worked out from them concerns one user at a time, so
//! no more than one day of one block has to be in memory.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::events::Events;
use super::log::RowKind;
use super::row_table::{Layout, Table};
use super::spool::Spool;
use super::tags::{Grain, Tag};
use crate::model::{Day, Place, Result};
use crate::store::history::UserBlock;

/// What a table costs beyond its rows, with the slack of the maps that hold it.
const TABLE_OVERHEAD: usize = 512;
/// Rows take this fraction of an import's memory, since they are held beside its bitmaps.
const SHARE_OF_MEMORY: usize = 4;

/// The rows of a log. They move to a temporary file whenever they outgrow their share of an import's memory.
pub struct Rows {
    pub layout: Layout,
    most_bytes: usize,
    /// Each part of a log numbers its own users, so tables are kept apart by part until they are renumbered.
    part: usize,
    filling: Vec<Table>,
    table_of: FxHashMap<(UserBlock, Day), usize>,
    filled: Spool<(usize, UserBlock, Day), Table>,
    bytes_held: usize,
}

impl Rows {
    pub fn new(layout: Layout, most_bytes: usize) -> Self {
        let (filling, table_of, filled) = Default::default();
        Self { layout, most_bytes: most_bytes / SHARE_OF_MEMORY, part: 0, filling, table_of, filled, bytes_held: 0 }
    }

    /// `places` has the user of each row.
    pub fn add(&mut self, events: &Events, places: &[Place]) -> Result<()> {
        let layout = self.layout;
        if layout.is_empty() {
            return Ok(());
        }
        let (mut tagged, mut amounts) = (&events.tagged[..], &events.amounts[..]);
        let keeps_row =
            |tag: &Tag| layout.has_events && tag.has_rows || layout.properties > 0 && tag.grain == Grain::Held;
        let uses: Vec<_> = events.tags.iter().map(|tag| (keeps_row(tag), layout.column_of(tag.origin))).collect();
        for (row, ((moment, &kind), &place)) in (0..).zip(events.moments.iter().zip(&events.kinds).zip(places)) {
            let (own_tags, own_amounts);
            (own_tags, tagged) = tagged.split_at(tagged.iter().take_while(|(of, _)| *of == row).count());
            (own_amounts, amounts) = amounts.split_at(amounts.iter().take_while(|it| it.row == row).count());
            let is_kept = layout.has_counts && kind == RowKind::Activity
                || own_tags.iter().any(|(_, tag)| uses[*tag as usize].0)
                || layout.has_signups && kind == RowKind::Signup
                || layout.amounts > 0 && !own_amounts.is_empty();
            if !is_kept {
                continue;
            }
            let table = self.table(place, moment.day());
            let cells = table.push(place.bit, kind, moment.micros());
            for &(_, tag) in own_tags {
                uses[tag as usize].1.inspect(|column| cells[*column] = tag);
            }
            own_amounts.iter().for_each(|amount| table.set_last_amount(amount.column as usize, amount.value));
        }
        self.spill_if_full()
    }

    /// The table that the user's next row of `day` goes to.
    #[inline(always)]
    fn table(&mut self, place: Place, day: Day) -> &mut Table {
        // A column that grows may have room for half as many rows again.
        self.bytes_held += self.layout.bytes_a_row() * 3 / 2;
        let key = (UserBlock::of(place), day);
        let at = self.table_of.get(&key).copied().unwrap_or_else(|| self.add_table(key));
        &mut self.filling[at]
    }

    #[cold]
    fn add_table(&mut self, (block, day): (UserBlock, Day)) -> usize {
        self.bytes_held += TABLE_OVERHEAD;
        self.table_of.insert((block, day), self.filling.len());
        self.filling.push(Table::new(self.layout, block));
        self.filling.len() - 1
    }

    fn spill_if_full(&mut self) -> Result<()> {
        if self.bytes_held > self.most_bytes { self.spill() } else { Ok(()) }
    }

    pub fn spill(&mut self) -> Result<()> {
        self.close_tables();
        self.bytes_held = 0;
        self.filled.spill()
    }

    fn close_tables(&mut self) {
        for ((block, day), at) in self.table_of.drain() {
            self.filled.add((self.part, block, day), std::mem::take(&mut self.filling[at]));
        }
        self.filling.clear();
    }

    /// Rows that come from now on belong to the log's next part.
    pub fn end_part(&mut self) {
        self.close_tables();
        self.part += 1;
    }

    /// Moves the rows of one part to `placed`. With `places`, the user who was listed at a bit moves to that place.
    pub fn move_part(&mut self, part: usize, places: Option<&[Place]>, placed: &mut Self) -> Result<()> {
        if places.is_none() && self.part == 1 {
            std::mem::swap(self, placed);
            return Ok(());
        }
        for key @ (_, block, day) in self.filled.keys().into_iter().filter(|(of, ..)| *of == part) {
            self.filled.drain(key, |table| {
                for row in 0..table.len() {
                    let listed = Place { shard: block.shard, bit: table.bit(row) };
                    let place = places.map_or(listed, |places| places[listed.bit as usize]);
                    placed.table(place, day).push_from(&table, row, place.bit);
                }
                placed.spill_if_full()
            })?;
        }
        Ok(())
    }

    /// The blocks and days that have rows, once every part has been moved here.
    pub fn blocks_and_days(&mut self) -> BTreeSet<(UserBlock, Day)> {
        self.close_tables();
        self.filled.keys().into_iter().map(|(_, block, day)| (block, day)).collect()
    }

    pub fn take(&mut self, block: UserBlock, day: Day) -> Result<Table> {
        let mut whole: Option<Table> = None;
        self.filled.drain((0, block, day), |table| {
            match &mut whole {
                Some(whole) => whole.append(table),
                none => *none = Some(table),
            }
            Ok(())
        })?;
        Ok(whole.unwrap_or_else(|| Table::new(self.layout, block)))
    }
}
