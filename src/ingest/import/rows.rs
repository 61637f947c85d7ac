//! What bitmaps cannot keep of a log's rows: how many there were, their times, their amounts and their properties.
//!
//! Rows are filed by day and by block of users. All that is later worked out from them concerns one user at a time, so
//! no more than one day of one block has to be in memory.

use std::collections::BTreeSet;

use bytemuck::Pod;
use rust_decimal::Decimal;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::events::Events;
use super::log::{RowKind, Wanted};
use super::spool::Spool;
use super::tags::{Grain, Origin};
use crate::compute::entries::MAX_DECIMALS;
use crate::model::{Day, Place, Result};
use crate::store::history::UserBlock;

/// What a table costs beyond its rows, with the slack of the maps that hold it.
const TABLE_OVERHEAD: usize = 512;
/// Rows take this fraction of an import's memory, since they are held beside its bitmaps.
const SHARE_OF_MEMORY: usize = 4;
const NO_TAG: u32 = u32::MAX;
const NO_TIME: u64 = u64::MAX;

/// Which rows are kept, and which of their cells.
#[derive(Debug, Clone, Copy, Default)]
pub struct Layout {
    /// Every row of activity is kept, so that it can be counted.
    pub has_counts: bool,
    /// The rows of events are kept, with their times.
    pub has_events: bool,
    pub has_signups: bool,
    /// This is the number of `Wanted::properties`, or 0 if none of them is kept.
    pub properties: usize,
    pub amounts: usize,
}

impl Layout {
    /// All that history can hold of a log.
    pub fn of(wanted: &Wanted) -> Self {
        Self {
            has_counts: true,
            has_events: wanted.event.is_some(),
            has_signups: wanted.signup.is_some(),
            properties: wanted.properties.len(),
            amounts: wanted.amounts.len(),
        }
    }

    fn has_times(self) -> bool {
        self.has_events || self.has_signups || self.properties > 0
    }

    fn is_empty(self) -> bool {
        !self.has_counts && !self.has_times() && self.amounts == 0
    }

    fn bytes_a_row(self) -> usize {
        let times = if self.has_times() { size_of::<u64>() } else { 0 };
        let tags = size_of::<u32>() * (usize::from(self.has_events) + self.properties);
        size_of::<u32>() + size_of::<RowKind>() + times + tags + size_of::<i128>() * self.amounts
    }
}

/// Numbers that go to a temporary file as plain bytes, which is many times quicker than one by one.
#[derive(Debug, Default, Clone)]
pub struct Column<T>(pub Vec<T>);

impl<T: Pod> Serialize for Column<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytemuck::cast_slice(&self.0))
    }
}

impl<'de, T: Pod> Deserialize<'de> for Column<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let bytes = serde_bytes::ByteBuf::deserialize(from)?;
        Ok(Self(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()))
    }
}

/// Rows of one day and one block of users, in the order of the log. A column that the layout lacks is empty.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Table {
    bits: Column<u32>,
    /// Each is an index into `KINDS`.
    kinds: Column<u8>,
    times: Column<u64>,
    events: Column<u32>,
    properties: Vec<Column<u32>>,
    /// These are in units of the last of `MAX_DECIMALS`, since the log's own decimals are known only at its end.
    amounts: Vec<Column<i128>>,
}

const KINDS: [RowKind; 5] =
    [RowKind::Activity, RowKind::Continued, RowKind::User, RowKind::UserChange, RowKind::Signup];

impl Table {
    fn new(layout: Layout) -> Self {
        let properties = vec![Column::default(); layout.properties];
        Self { properties, amounts: vec![Column::default(); layout.amounts], ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.bits.0.len()
    }

    /// The user's bit within their shard.
    #[inline]
    pub fn bit(&self, row: usize) -> u32 {
        self.bits.0[row]
    }

    #[inline]
    pub fn kind(&self, row: usize) -> RowKind {
        KINDS[usize::from(self.kinds.0[row])]
    }

    /// The microseconds since the day began, or `None` for a date alone. `log_has_times` is false for a log whose rows
    /// are all at midnight. Midnight in a table of users always stands for a date.
    #[inline]
    pub fn time(&self, row: usize, log_has_times: bool) -> Option<u64> {
        let time = self.times.0[row];
        let is_a_date = if self.kind(row).is_activity() { !log_has_times } else { time == 0 };
        (time != NO_TIME && !is_a_date).then_some(time)
    }

    #[inline]
    pub fn event(&self, row: usize) -> Option<usize> {
        tag_at(&self.events, row)
    }

    #[inline]
    pub fn value(&self, property: usize, row: usize) -> Option<usize> {
        tag_at(self.properties.get(property)?, row)
    }

    #[inline]
    pub fn amount(&self, column: usize, row: usize) -> i128 {
        self.amounts[column].0[row]
    }

    /// Adds a row that has no event, property or amount.
    #[inline]
    fn push(&mut self, layout: Layout, bit: u32, kind: u8, time: u64) {
        self.bits.0.push(bit);
        self.kinds.0.push(kind);
        self.times.0.extend(layout.has_times().then_some(time));
        self.events.0.extend(layout.has_events.then_some(NO_TAG));
        self.properties.iter_mut().for_each(|column| column.0.push(NO_TAG));
        self.amounts.iter_mut().for_each(|column| column.0.push(0));
    }

    /// Adds a row of another table of the same layout, for the user at `bit`.
    fn push_from(&mut self, other: &Self, row: usize, bit: u32) {
        self.bits.0.push(bit);
        self.kinds.0.push(other.kinds.0[row]);
        self.times.0.extend(other.times.0.get(row));
        self.events.0.extend(other.events.0.get(row));
        self.properties.iter_mut().zip(&other.properties).for_each(|(own, other)| own.0.push(other.0[row]));
        self.amounts.iter_mut().zip(&other.amounts).for_each(|(own, other)| own.0.push(other.0[row]));
    }

    fn append(&mut self, mut other: Self) {
        self.bits.0.append(&mut other.bits.0);
        self.kinds.0.append(&mut other.kinds.0);
        self.times.0.append(&mut other.times.0);
        self.events.0.append(&mut other.events.0);
        self.properties.iter_mut().zip(other.properties).for_each(|(own, other)| own.0.extend(other.0));
        self.amounts.iter_mut().zip(other.amounts).for_each(|(own, other)| own.0.extend(other.0));
    }
}

#[inline]
fn tag_at(column: &Column<u32>, row: usize) -> Option<usize> {
    column.0.get(row).filter(|tag| **tag != NO_TAG).map(|tag| *tag as usize)
}

/// An amount of the log in units of the last of `MAX_DECIMALS`. It has at most 18 digits, so it always fits.
pub fn in_smallest_units(amount: Decimal) -> i128 {
    amount.mantissa().saturating_mul(10i128.pow(u32::from(MAX_DECIMALS).saturating_sub(amount.scale())))
}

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
        for (row, ((moment, &kind), &place)) in (0..).zip(events.moments.iter().zip(&events.kinds).zip(places)) {
            let (own_tags, own_amounts);
            (own_tags, tagged) = tagged.split_at(tagged.iter().take_while(|(of, _)| *of == row).count());
            (own_amounts, amounts) = amounts.split_at(amounts.iter().take_while(|it| it.row == row).count());
            let is_held = |(_, tag): &(u32, u32)| events.tags[*tag as usize].grain == Grain::Held;
            let is_kept = layout.has_counts && kind == RowKind::Activity
                || layout.has_events && own_tags.first().is_some_and(|(_, tag)| events.tags[*tag as usize].has_rows)
                || layout.has_signups && kind == RowKind::Signup
                || layout.amounts > 0 && !own_amounts.is_empty()
                || layout.properties > 0 && own_tags.iter().any(is_held);
            if !is_kept {
                continue;
            }
            let table = self.table(place, moment.day());
            let kind_number = KINDS.iter().position(|other| *other == kind).unwrap_or_default() as u8;
            table.push(layout, place.bit, kind_number, moment.micros().unwrap_or(NO_TIME));
            for &(_, tag) in own_tags {
                let column = match events.tags[tag as usize].origin {
                    Origin::Event => Some(&mut table.events),
                    Origin::Property(at) => table.properties.get_mut(at),
                };
                column.and_then(|column| column.0.last_mut()).into_iter().for_each(|cell| *cell = tag);
            }
            for amount in own_amounts {
                let cell = table.amounts.get_mut(amount.column as usize).and_then(|column| column.0.last_mut());
                cell.into_iter().for_each(|cell| *cell = in_smallest_units(amount.value));
            }
        }
        self.spill_if_full()
    }

    /// The table that the user's next row of `day` goes to.
    #[inline]
    fn table(&mut self, place: Place, day: Day) -> &mut Table {
        // A column that grows may have room for half as many rows again.
        self.bytes_held += self.layout.bytes_a_row() * 3 / 2;
        let at = *self.table_of.entry((UserBlock::of(place), day)).or_insert_with(|| {
            self.bytes_held += TABLE_OVERHEAD;
            self.filling.push(Table::new(self.layout));
            self.filling.len() - 1
        });
        &mut self.filling[at]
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
        Ok(whole.unwrap_or_else(|| Table::new(self.layout)))
    }
}
