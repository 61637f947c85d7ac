//! The rows of one day and one block of users, packed for memory and for a temporary file.

use bytemuck::Pod;
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::log::{RowKind, Wanted};
use super::tags::Origin;
use crate::compute::entries::MAX_DECIMALS;
use crate::store::history::UserBlock;

const NO_TAG: u32 = u32::MAX;
/// In the order of their declaration, so that a kind's number is its index here.
const KINDS: [RowKind; 5] =
    [RowKind::Activity, RowKind::Continued, RowKind::User, RowKind::UserChange, RowKind::Signup];
const USER_BITS: u32 = UserBlock::USERS.ilog2();
const KIND_BITS: u32 = 3;

/// Which rows are kept, and which of their cells.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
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

    pub fn is_empty(self) -> bool {
        !self.has_counts && !self.has_events && !self.has_signups && self.properties == 0 && self.amounts == 0
    }

    /// Which of a row's tags comes from this column of the log. `None` if that is not kept.
    #[inline]
    pub fn column_of(self, origin: Origin) -> Option<usize> {
        match origin {
            Origin::Property(at) => (at < self.properties).then_some(at),
            Origin::Event => self.has_events.then_some(self.properties),
        }
    }

    fn tags_a_row(self) -> usize {
        usize::from(self.has_events) + self.properties
    }

    pub fn bytes_a_row(self) -> usize {
        size_of::<u64>() + size_of::<u32>() * self.tags_a_row() + size_of::<i128>() * self.amounts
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

/// Rows are in the order of the log.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Table {
    layout: Layout,
    first_bit: u32,
    /// From its lowest bit, each has a row's user within the block, its kind, and its time plus one, or 0 for no time.
    heads: Column<u64>,
    /// Row after row, these are the properties and then the event, as far as the layout has them.
    tags: Column<u32>,
    /// Row after row, in units of the last of `MAX_DECIMALS`, since the log's own decimals are known only at its end.
    amounts: Column<i128>,
}

impl Table {
    pub fn new(layout: Layout, block: UserBlock) -> Self {
        Self { layout, first_bit: block.first_bit(), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.heads.0.len()
    }

    /// The user's bit within their shard.
    #[inline]
    pub fn bit(&self, row: usize) -> u32 {
        self.first_bit + self.heads.0[row] as u32 % UserBlock::USERS
    }

    #[inline]
    pub fn kind(&self, row: usize) -> RowKind {
        KINDS[(self.heads.0[row] >> USER_BITS) as usize % (1 << KIND_BITS)]
    }

    /// The microseconds since the day began, or `None` for a date alone. `log_has_times` is false for a log whose rows
    /// are all at midnight. Midnight in a table of users always stands for a date.
    #[inline]
    pub fn time(&self, row: usize, log_has_times: bool) -> Option<u64> {
        let time = (self.heads.0[row] >> (USER_BITS + KIND_BITS)).checked_sub(1)?;
        let is_a_date = if self.kind(row).is_activity() { !log_has_times } else { time == 0 };
        (!is_a_date).then_some(time)
    }

    #[inline]
    pub fn event(&self, row: usize) -> Option<usize> {
        self.tag(Origin::Event, row)
    }

    #[inline]
    pub fn value(&self, property: usize, row: usize) -> Option<usize> {
        self.tag(Origin::Property(property), row)
    }

    #[inline]
    pub fn amount(&self, column: usize, row: usize) -> i128 {
        self.amounts.0[row * self.layout.amounts + column]
    }

    #[inline]
    fn tag(&self, origin: Origin, row: usize) -> Option<usize> {
        let tag = self.tags.0[row * self.layout.tags_a_row() + self.layout.column_of(origin)?];
        (tag != NO_TAG).then_some(tag as usize)
    }

    /// Adds a row that has no event, property or amount. Returns its tags, which `Layout::column_of` numbers.
    #[inline]
    pub fn push(&mut self, bit: u32, kind: RowKind, micros: Option<u64>) -> &mut [u32] {
        let time_and_kind = micros.map_or(0, |micros| micros + 1) << KIND_BITS | kind as u64;
        self.heads.0.push(time_and_kind << USER_BITS | u64::from(bit % UserBlock::USERS));
        (0..self.layout.amounts).for_each(|_| self.amounts.0.push(0));
        let first_tag = self.tags.0.len();
        (0..self.layout.tags_a_row()).for_each(|_| self.tags.0.push(NO_TAG));
        &mut self.tags.0[first_tag..]
    }

    /// Gives the last row an amount, if the layout has that column.
    #[inline]
    pub fn set_last_amount(&mut self, column: usize, amount: Decimal) {
        if column < self.layout.amounts {
            let place = (self.len() - 1) * self.layout.amounts + column;
            self.amounts.0[place] = in_smallest_units(amount);
        }
    }

    /// Adds a row of another table of the same layout, for the user at `bit`.
    pub fn push_from(&mut self, other: &Self, row: usize, bit: u32) {
        let (tags, amounts) = (self.layout.tags_a_row(), self.layout.amounts);
        self.heads.0.push(other.heads.0[row] >> USER_BITS << USER_BITS | u64::from(bit % UserBlock::USERS));
        self.tags.0.extend(&other.tags.0[row * tags..][..tags]);
        self.amounts.0.extend(&other.amounts.0[row * amounts..][..amounts]);
    }

    pub fn append(&mut self, mut other: Self) {
        self.heads.0.append(&mut other.heads.0);
        self.tags.0.append(&mut other.tags.0);
        self.amounts.0.append(&mut other.amounts.0);
    }
}

/// An amount of the log in units of the last of `MAX_DECIMALS`. It has at most 18 digits, so it always fits.
pub fn in_smallest_units(amount: Decimal) -> i128 {
    amount.mantissa().saturating_mul(10i128.pow(u32::from(MAX_DECIMALS).saturating_sub(amount.scale())))
}
