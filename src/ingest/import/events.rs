//! A batch of a log's rows, on its way from the thread that reads to the one that groups.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::log::{self, Moment, RowKind};
use super::roster::Roster;
use super::tags::Tag;
use crate::model::{Cycle, Ids, Place, Sharding, check_calendar_id, check_mapped_id};

const ROWS_A_BATCH: usize = 16_384;

/// What becomes of a log's ids.
#[derive(Debug, Clone, Copy)]
pub enum Numbering {
    /// They are integers, placed as they stand.
    Given(Sharding),
    /// They are numbered by a `Roster`, all in shard 0.
    Listed,
    /// They are numbered by a `Roster` too, and must be fit to become part of a key's name.
    Calendars(Cycle, Ids),
}

/// Rows, stored column by column. A visitor who has signed in already has their signed-in id here.
#[derive(Debug)]
pub struct Events {
    numbering: Numbering,
    pub moments: Vec<Moment>,
    pub kinds: Vec<RowKind>,
    places: Vec<Place>,
    /// Listed ids are stored end to end in `text`, and `ends` says where each one ends.
    text: Vec<u8>,
    ends: Vec<usize>,
    /// Each pair is a row and an index into `tags`. The rows ascend, and a row's event comes before its properties.
    pub tagged: Vec<(u32, u32)>,
    /// Every tag seen so far.
    pub tags: Arc<Vec<Tag>>,
    /// The amounts that are not blank. The rows ascend, and all of them are `RowKind::Activity`.
    pub amounts: Vec<RowAmount>,
}

#[derive(Debug, Clone, Copy)]
pub struct RowAmount {
    pub row: u32,
    /// An index into `Wanted::amounts`.
    pub column: u32,
    pub value: Decimal,
}

impl Events {
    pub fn new(numbering: Numbering) -> Self {
        let (places, text, ends, tagged, tags, amounts) = Default::default();
        let (moments, kinds) = (Vec::with_capacity(ROWS_A_BATCH), Vec::with_capacity(ROWS_A_BATCH));
        Self { numbering, moments, kinds, places, text, ends, tagged, tags, amounts }
    }

    /// An empty batch with as much room as this one has used, which spares it the copying as it grows.
    pub fn next_batch(&self) -> Self {
        Self {
            places: Vec::with_capacity(self.places.len()),
            text: Vec::with_capacity(self.text.len() + self.text.len() / 16),
            ends: Vec::with_capacity(self.ends.len()),
            tagged: Vec::with_capacity(self.tagged.len()),
            ..Self::new(self.numbering)
        }
    }

    #[inline(always)]
    pub fn push(&mut self, moment: Moment, kind: RowKind, id: &[u8]) -> Result<(), String> {
        match self.numbering {
            Numbering::Given(sharding) => self.places.push(sharding.place(log::integer(id)?)?),
            Numbering::Listed if log::is_short_number(id) => self.list(id),
            Numbering::Listed => {
                check_mapped_id(id)?;
                self.list(id);
            }
            Numbering::Calendars(Cycle::Since(epoch), _) if kind.is_activity() && moment.day() < epoch => {
                return Err(format!("{} is before source.epoch, the calendars' first day", moment.day()));
            }
            Numbering::Calendars(_, Ids::Integer) => self.list(log::integer(id)?.to_string().as_bytes()),
            Numbering::Calendars(_, Ids::Mapped) => {
                check_mapped_id(id).and_then(|()| check_calendar_id(&String::from_utf8_lossy(id)))?;
                self.list(id);
            }
        }
        self.moments.push(moment);
        self.kinds.push(kind);
        Ok(())
    }

    #[inline]
    fn list(&mut self, id: &[u8]) {
        self.text.extend(id);
        self.ends.push(self.text.len());
    }

    /// Gives these tags to the row last pushed.
    #[inline]
    pub fn tag(&mut self, tags: &[u32]) {
        let row = self.moments.len() as u32 - 1;
        self.tagged.extend(tags.iter().map(|tag| (row, *tag)));
    }

    /// Gives the row last pushed its cell of each of `Wanted::amounts`.
    #[inline]
    pub fn add_amounts(&mut self, amounts: &[Option<Decimal>]) {
        let row = self.moments.len() as u32 - 1;
        let filled = (0..).zip(amounts).filter_map(|(column, value)| Some(RowAmount { row, column, value: (*value)? }));
        self.amounts.extend(filled);
    }

    pub fn is_full(&self) -> bool {
        self.moments.len() >= ROWS_A_BATCH
    }

    /// The place of each row's user. Listed ids get their numbers from `roster`.
    pub fn places(&self, roster: &mut Roster) -> Vec<Place> {
        if let Numbering::Given(_) = self.numbering {
            return self.places.clone();
        }
        let starts = std::iter::once(&0).chain(&self.ends);
        let ids: Vec<_> = starts.zip(&self.ends).map(|(start, end)| &self.text[*start..*end]).collect();
        roster.number(&ids).into_iter().map(|bit| Place { shard: 0, bit }).collect()
    }
}
