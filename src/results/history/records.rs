//! A job's records as one catalog of its history has them.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::compute::StoredBlocks;
use crate::model::{BlockId, Day, Error, Job, Result, Span, Status, first_days};
use crate::results::ledger::Ledger;
use crate::results::published::Published;
use crate::results::records::{Records, block_name, parse_block_name};
use crate::results::redis::RedisRecords;
use crate::results::remembered::Remembered;
use crate::store::history::{Collection, CopiedKeys, History, IdList};
use crate::store::{Fields, UserList};

/// The name of the collection of first days.
pub(super) const FIRST_DAYS: &str = "first";
const BLOCKS_A_CHECK: usize = 64;
const PAGES_A_READ: usize = 64;

/// The part of the records that is small enough to be in the catalog itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    pub remembered: Remembered,
    pub ledger: Ledger,
    /// The days that have figures.
    pub filed: BTreeMap<Day, Filed>,
    /// How many times figures have changed.
    pub changes: u64,
    /// See `Home::counted_from`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counted_from: BTreeMap<Day, u64>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Filed {
    #[serde(rename = "final")]
    pub is_final: bool,
    /// `State::changes` when the day's figures last changed.
    pub change: u64,
}

impl State {
    pub fn of(history: &History) -> Result<Option<Self>> {
        let parse = |text: &str| {
            serde_json::from_str(text).map_err(|error| {
                Error::invalid(format!("cannot read the catalog of the history at {}", history.location()))
                    .because(error)
            })
        };
        history.catalog().state.as_ref().map(|state| parse(state.get())).transpose()
    }

    pub fn filed_days(&self) -> Option<Span> {
        Span::over(self.filed.keys().copied())
    }
}

/// The name of the collection that holds a day's figures.
pub(super) fn month_of(day: Day) -> String {
    format!("figures-{}", day.date().format("%Y-%m"))
}

/// The records in a history of either format, or `None` if it has none yet.
pub fn records_in(job: &Job, history: &History) -> Result<Option<Arc<dyn Records>>> {
    if let Some(state) = State::of(history)? {
        return Ok(Some(Arc::new(HistoryRecords::new(history.clone(), state, Arc::default()))));
    }
    Ok(copied_records(job, history).map(|copied| Arc::new(copied) as _))
}

/// The copy of Redis's records that a history of format 1 holds.
pub(super) fn copied_records(job: &Job, history: &History) -> Option<RedisRecords> {
    let has_copy = history.catalog().is_format_1() && history.catalog().records.contains_key("job");
    has_copy.then(|| RedisRecords::new(Arc::new(CopiedKeys::new(history.clone())), job))
}

/// The pages of calendars' users that have been added since a writer began, by number.
pub(super) type AddedPages = Arc<Mutex<BTreeMap<u64, String>>>;

pub(super) struct HistoryRecords {
    history: History,
    state: State,
    /// `None` until it has been read.
    first_days: Mutex<Option<Arc<Collection>>>,
    added_pages: AddedPages,
}

impl HistoryRecords {
    pub fn new(history: History, state: State, added_pages: AddedPages) -> Self {
        Self { history, state, first_days: Mutex::default(), added_pages }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// `None` if the collection is damaged.
    fn first_days(&self) -> Result<Option<Arc<Collection>>> {
        let mut known = self.first_days.lock();
        if known.is_none() {
            *known = self.history.collection(FIRST_DAYS)?.map(Arc::new);
        }
        Ok(known.clone())
    }

    /// `None` for each block that is absent or damaged.
    fn blocks(&self, blocks: &[BlockId]) -> Result<Vec<Option<Vec<u8>>>> {
        let collection = self.first_days()?.ok_or_else(|| self.first_days_lost())?;
        let extents: Option<Vec<_>> = blocks.iter().map(|block| collection.values.get(&block_name(*block))).collect();
        let values = self.history.keeping_files_open().values(&extents.ok_or_else(|| self.first_days_lost())?)?;
        Ok(values.into_iter().map(|bytes| bytes.filter(|bytes| first_days::decode(bytes).is_some())).collect())
    }

    /// The fields of each day's figures, or `None` if it has none or they are damaged.
    pub fn fields(&self, days: &[Day]) -> Result<Vec<Option<Fields>>> {
        let mut found = Vec::with_capacity(days.len());
        for days in days.chunk_by(|a, b| month_of(*a) == month_of(*b)) {
            let is_filed = |day: &&Day| self.state.filed.contains_key(*day);
            let month = match days.iter().find(is_filed) {
                Some(day) => self.history.collection(&month_of(*day))?.unwrap_or_default(),
                None => Collection::default(),
            };
            let extents = days.iter().map(|day| month.values.get(&day.to_string())).collect_vec();
            let mut values = self.history.values(&extents.iter().flatten().copied().collect_vec())?.into_iter();
            for extent in extents {
                let bytes = extent.and_then(|_| values.next().flatten());
                found.push(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()));
            }
        }
        Ok(found)
    }
}

impl Records for HistoryRecords {
    fn remembered(&self) -> Result<Remembered> {
        Ok(self.state.remembered.clone())
    }

    fn ledger(&self) -> Result<Ledger> {
        Ok(self.state.ledger.clone())
    }

    fn filed_days(&self) -> Result<Option<Span>> {
        Ok(self.state.filed_days())
    }

    fn statuses(&self, span: Span) -> Result<BTreeMap<Day, Status>> {
        let filed = self.state.filed.iter().filter(|(day, _)| span.contains(**day));
        Ok(filed.map(|(day, filed)| (*day, if filed.is_final { Status::Final } else { Status::Provisional })).collect())
    }

    fn published(&self, days: &[Day]) -> Result<Vec<Published>> {
        let whole = |(day, published): (&Day, Option<Published>)| match published {
            None if self.state.filed.contains_key(day) => Err(self.history.unreadable(
                &format!("the figures of {day}"),
                &format!(", or count them again: backfill --from {day}"),
            )),
            published => Ok(published.unwrap_or_default()),
        };
        days.iter().zip(self.find_published(days)?).map(whole).collect()
    }

    fn find_published(&self, days: &[Day]) -> Result<Vec<Option<Published>>> {
        let decode = |(day, fields): (&Day, Option<Fields>)| fields.map(|it| Published::decode(&month_of(*day), &it));
        days.iter().zip(self.fields(days)?).map(|day| decode(day).transpose()).collect()
    }

    fn find_lost_first_days(&self) -> Result<Option<Vec<BlockId>>> {
        if self.first_days()?.is_none() {
            return Ok(Some(Vec::new()));
        }
        let mut lost = Vec::new();
        for blocks in self.list()?.into_keys().collect_vec().chunks(BLOCKS_A_CHECK) {
            lost.extend(blocks.iter().zip(self.blocks(blocks)?).filter(|(_, it)| it.is_none()).map(|(block, _)| block));
        }
        Ok(Some(lost).filter(|lost| !lost.is_empty()))
    }

    fn first_days_lost(&self) -> Error {
        let cure = ", or run a backfill, which rebuilds them from the stored days. If some days are no longer stored it \
                    needs --accept-change, and users seen only on those will count as new when they return";
        self.history.unreadable("users' first days", cure)
    }
}

impl StoredBlocks for HistoryRecords {
    fn list(&self) -> Result<BTreeMap<BlockId, usize>> {
        let collection = self.first_days()?.ok_or_else(|| self.first_days_lost())?;
        let blocks = collection.values.iter().map(|(name, at)| Some((parse_block_name(name)?, at.bytes as usize)));
        blocks.collect::<Option<_>>().ok_or_else(|| self.first_days_lost())
    }

    fn read(&self, blocks: &[(BlockId, usize)]) -> Result<Vec<Vec<u8>>> {
        if blocks.is_empty() {
            return Ok(Vec::new());
        }
        let found: Option<_> =
            self.blocks(&blocks.iter().map(|(block, _)| *block).collect_vec())?.into_iter().collect();
        found.ok_or_else(|| self.first_days_lost())
    }
}

impl UserList for HistoryRecords {
    fn user_pages(&self, first: usize, visit: &mut dyn FnMut(&str) -> bool) -> Result<()> {
        let stored = self.history.catalog().user_pages;
        for pages in &(first as u64..stored).chunks(PAGES_A_READ) {
            if !self.history.whole_pages(IdList::Calendars, &pages.collect_vec())?.iter().all(|page| visit(page)) {
                return Err(self.users_lost());
            }
        }
        let added = self.added_pages.lock();
        let is_whole = added.range(stored.max(first as u64)..).all(|(_, page)| visit(page));
        is_whole.then_some(()).ok_or_else(|| self.users_lost())
    }

    /// The page is stored by the writer's next commit, together with the bitmaps whose bits it explains.
    fn add_user_page(&self, page: usize, text: &str) -> Result<bool> {
        let mut added = self.added_pages.lock();
        let next = added.keys().next_back().map_or(0, |last| last + 1).max(self.history.catalog().user_pages);
        if page as u64 == next {
            added.insert(next, text.into());
        }
        Ok(page as u64 == next)
    }

    fn users_lost(&self) -> Error {
        self.history.lost_ids()
    }
}
