//! Writes a job's records to its history. Bitmaps, figures, first days and the ledger all change in one commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rayon::prelude::*;

use super::layered::Layered;
use super::output::RedisOutput;
use super::records::{AddedPages, FIRST_DAYS, Filed, HistoryRecords, State, month_of};
use crate::compute::Products;
use crate::model::{BlockId, Day, Error, Result, Span, list_days};
use crate::results::ledger::Ledger;
use crate::results::lock::Lock;
use crate::results::published::Published;
use crate::results::records::{DayUpdate, Home, Records, block_name};
use crate::results::redis::{HistoryLink, Output};
use crate::results::remembered::Remembered;
use crate::results::stored_text::to_json;
use crate::store::Deployment;
use crate::store::history::{History, IdList, Rewrite, Writer};

const BLOCKS_A_READ: usize = 64;
/// A night's few days are encoded sooner than another thread can be woken.
const DAYS_A_TASK: usize = 4;

pub struct HistoryHome<'a> {
    /// A count stores first days from another thread.
    open: Mutex<Open<'a>>,
    added_pages: AddedPages,
}

struct Open<'a> {
    writer: Writer<'a>,
    /// As it will be committed.
    state: State,
    /// As of the last commit.
    committed: Arc<HistoryRecords>,
    has_committed: bool,
    /// The blocks of first days that have changed since the last commit.
    first_days: Option<Rewrite>,
    /// `None` for a job with no Redis.
    output: Option<RedisOutput<'a>>,
}

impl<'a> HistoryHome<'a> {
    pub(super) fn open(
        deployment: &Deployment,
        history: History,
        lock: &'a Lock,
        id: String,
        link: Option<HistoryLink>,
        written: Output,
    ) -> Result<Self> {
        let (state, added_pages) = (State::of(&history)?.unwrap_or_default(), AddedPages::default());
        let committed = Arc::new(HistoryRecords::new(history.clone(), state.clone(), added_pages.clone()));
        let output = lock.in_redis().zip(link.clone());
        let output = output.map(|(lease, link)| RedisOutput::begin(deployment, lease, link, written)).transpose()?;
        let mut writer = history.writer(lock)?;
        writer.catalog.id = Some(id);
        (writer.catalog.owner, writer.catalog.commands) =
            link.map_or((None, 0), |link| (Some(link.owner), link.commands));
        let open = Open { writer, state, committed, has_committed: false, first_days: None, output };
        Ok(Self { open: open.into(), added_pages })
    }

    /// For bitmaps and pages of ids. What it writes is committed with the records.
    pub fn writer(&self) -> MappedMutexGuard<'_, Writer<'a>> {
        MutexGuard::map(self.open.lock(), |open| &mut open.writer)
    }

    /// History as of the last commit.
    pub fn history(&self) -> History {
        self.open.lock().writer.committed().clone()
    }

    /// What the job remembers and its ledger, with what has been saved and not yet committed.
    pub fn state(&self) -> (Remembered, Ledger) {
        let state = &self.open.lock().state;
        (state.remembered.clone(), state.ledger.clone())
    }

    pub(super) fn remember(&self, remembered: Remembered) {
        self.open.lock().state.remembered = remembered;
    }

    /// Has the next run mark the days that were open or provisional, up to `noticed_on` at most.
    pub fn note_server_loss(&self, noticed_on: Day) {
        let server = &mut self.open.lock().state.remembered.server;
        server.loss_noticed_on = Some(noticed_on);
        // What was imported after an earlier loss may have been lost too.
        server.imported_since_loss.clear();
    }

    /// Makes everything written so far durable, and tells the server so.
    pub fn commit(&self) -> Result<()> {
        self.start_commit()?;
        self.finish_commit()
    }

    /// As `commit`, but it goes on while the caller reads what it holds. Nothing outside this process may rely on it
    /// until `finish_commit` or a later `commit` has succeeded.
    pub fn start_commit(&self) -> Result<()> {
        let open = &mut *self.open.lock();
        open.end_first_days()?;
        let stored_pages = open.writer.catalog.user_pages;
        let mut added_pages = self.added_pages.lock().clone();
        added_pages.retain(|page, _| *page >= stored_pages);
        open.writer.set_pages(IdList::Calendars, &added_pages)?;
        open.writer.catalog.user_pages += added_pages.len() as u64;
        let state = serde_json::value::to_raw_value(&open.state).map_err(|error| Error::bug(error.to_string()))?;
        open.writer.catalog.state = Some(state);
        open.writer.start_commit()?;

        let history = open.writer.committed();
        open.committed = Arc::new(HistoryRecords::new(history.clone(), open.state.clone(), self.added_pages.clone()));
        open.has_committed = true;
        Ok(())
    }

    pub fn finish_commit(&self) -> Result<()> {
        let Open { writer, output, .. } = &mut *self.open.lock();
        match (writer.finish_commit()?, output) {
            (true, Some(output)) => output.note_commit(writer.committed()),
            _ => Ok(()),
        }
    }

    pub(super) fn commit_if_never_committed(&self) -> Result<()> {
        if self.open.lock().has_committed { Ok(()) } else { self.commit() }
    }

    /// Replaces the job's records with these, as of the next commit. With `skips_lost`, blocks of first days that
    /// cannot be read are no error, and the ledger then has every day's users entered again.
    pub(super) fn adopt(&self, records: &dyn Records, skips_lost: bool) -> Result<()> {
        let (mut ledger, mut blocks) = (records.ledger()?, records.list()?);
        if skips_lost && let Some(lost) = records.find_lost_first_days()? {
            blocks.retain(|block, _| !lost.contains(block));
            ledger.start_first_days_again();
        }
        let mut user_pages = BTreeMap::new();
        records.user_pages(0, &mut |page| user_pages.insert(user_pages.len() as u64, page.to_owned()).is_none())?;
        {
            let open = &mut *self.open.lock();
            open.writer.catalog.leave_format_1();
            open.writer.catalog.user_pages = 0;
            open.state = State { remembered: records.remembered()?, ledger, ..State::default() };
            let mut first_days = open.writer.rewrite(FIRST_DAYS);
            for blocks in Vec::from_iter(blocks).chunks(BLOCKS_A_READ) {
                for ((block, _), bytes) in blocks.iter().zip(records.read(blocks)?) {
                    open.writer.put(&mut first_days, block_name(*block), &bytes)?;
                }
            }
            open.writer.end_rewrite(first_days)?;
            let filed = records.filed_days()?.into_iter().flat_map(Span::days).collect_vec();
            for days in filed.chunk_by(|a, b| month_of(*a) == month_of(*b)) {
                let found = days.iter().copied().zip(records.find_published(days)?);
                let figures = found.filter_map(|(day, published)| Some((day, published?))).collect_vec();
                open.write_month(&figures, false)?;
            }
        }
        *self.added_pages.lock() = user_pages;
        Ok(())
    }

    /// Writes to Redis every figure that it lacks or should not keep, and returns the number of days written.
    pub fn write_output(&self) -> Result<usize> {
        let open = &mut *self.open.lock();
        match &mut open.output {
            Some(output) => output.write_all(&open.committed, open.writer.committed()),
            None => Ok(0),
        }
    }

    /// Deletes what history no longer needs.
    pub fn tidy(self) -> Result<()> {
        self.open.into_inner().writer.tidy()
    }

    /// As `tidy`, for a command whose work is done whether or not old objects can be deleted.
    pub fn close(self) {
        if let Err(error) = self.tidy() {
            tracing::warn!("{error}. Nothing is lost, and the next run tries again");
        }
    }
}

impl Open<'_> {
    fn end_first_days(&mut self) -> Result<()> {
        let Some(mut rewrite) = self.first_days.take() else { return Ok(()) };
        let old = self.writer.committed().collection(FIRST_DAYS)?.ok_or_else(|| self.committed.first_days_lost())?;
        if !self.writer.carry_over(&mut rewrite, &old)?.is_empty() {
            return Err(self.committed.first_days_lost());
        }
        self.writer.end_rewrite(rewrite)
    }

    /// The committed records, with Redis standing in for any figures that history has lost.
    fn records(&self) -> Arc<dyn Records> {
        let own: Arc<dyn Records> = self.committed.clone();
        let in_redis = self.output.iter().map(|output| Arc::new(output.redis().clone()) as _);
        Arc::new(Layered {
            base: own.clone(),
            figures: [own].into_iter().chain(in_redis).collect(),
            has_days_of_all: false,
        })
    }

    /// Stores the figures of some days of one month. With `keeps_others`, the month's other days stay.
    fn write_month(&mut self, figures: &[(Day, Published)], keeps_others: bool) -> Result<()> {
        let Some(name) = figures.first().map(|(day, _)| month_of(*day)) else { return Ok(()) };
        let old = if keeps_others { self.writer.committed().collection(&name)? } else { None }.unwrap_or_default();
        let mut rewrite = self.writer.rewrite(&name);
        self.state.changes += 1;
        let encoded = figures.par_iter().with_min_len(DAYS_A_TASK).map(|(_, it)| to_json(&it.encode()).into_bytes());
        for ((day, published), bytes) in figures.iter().zip(encoded.collect::<Vec<_>>()) {
            let key = day.to_string();
            // A checksum could hide a change from Redis, so the old bytes themselves are compared.
            let stored = self.writer.committed().values(&Vec::from_iter(old.values.get(&key)))?.pop().flatten();
            if stored.as_ref() != Some(&bytes) || !self.state.filed.contains_key(day) {
                self.state.filed.insert(*day, Filed { is_final: published.is_final, change: self.state.changes });
            }
            self.writer.put(&mut rewrite, key, &bytes)?;
        }
        self.writer.carry_over(&mut rewrite, &old)?;

        let of_month = self.state.filed.keys().copied().filter(|day| month_of(*day) == name);
        let (damaged, mut lost) = (of_month.filter(|day| !rewrite.has(&day.to_string())).collect_vec(), Vec::new());
        for (day, published) in damaged.iter().zip(self.records().find_published(&damaged)?) {
            match published {
                Some(published) => {
                    self.writer.put(&mut rewrite, day.to_string(), to_json(&published.encode()).as_bytes())?
                }
                None => lost.extend(self.state.filed.remove(day).map(|_| *day)),
            }
        }
        if !lost.is_empty() {
            tracing::warn!(
                "the figures of {} are damaged in history, so the next run counts them again",
                list_days(lost)
            );
        }
        self.writer.end_rewrite(rewrite)
    }
}

impl Home for HistoryHome<'_> {
    fn records(&self) -> Arc<dyn Records> {
        self.open.lock().records()
    }

    fn save(&self, remembered: &Remembered, ledger: &Ledger) -> Result<()> {
        let state = &mut self.open.lock().state;
        state.remembered.clone_from(remembered);
        state.ledger.clone_from(ledger);
        Ok(())
    }

    fn drop_first_days(&self, blocks: &[BlockId], ledger: &Ledger) -> Result<()> {
        {
            let open = &mut *self.open.lock();
            let mut kept = open.writer.committed().collection(FIRST_DAYS)?.unwrap_or_default();
            blocks.iter().for_each(|block| _ = kept.values.remove(&block_name(*block)));
            let mut rewrite = open.writer.rewrite(FIRST_DAYS);
            if !open.writer.carry_over(&mut rewrite, &kept)?.is_empty() {
                return Err(open.committed.first_days_lost());
            }
            open.writer.end_rewrite(rewrite)?;
            open.state.ledger.clone_from(ledger);
            open.state.counted_from.clear();
        }
        self.commit()
    }

    fn counted_from(&self, day: Day) -> Option<u64> {
        self.open.lock().state.counted_from.get(&day).copied()
    }

    fn store_first_days(&self, blocks: Products) -> Result<()> {
        let Open { writer, first_days, state, .. } = &mut *self.open.lock();
        state.counted_from.clear();
        let rewrite = first_days.get_or_insert_with(|| writer.rewrite(FIRST_DAYS));
        blocks.into_iter().try_for_each(|(block, bytes)| writer.put(rewrite, block_name(block), &bytes))
    }

    fn publish(&self, ledger: &Ledger, days: Vec<DayUpdate>) -> Result<()> {
        let counted_from = days.iter().filter_map(|update| Some((update.day, update.counted_from?))).collect();
        let figures = days.into_iter().map(|update| (update.day, update.after)).collect_vec();
        {
            let mut open = self.open.lock();
            open.state.ledger.clone_from(ledger);
            open.state.counted_from = counted_from;
            for month in figures.chunk_by(|(a, _), (b, _)| month_of(*a) == month_of(*b)) {
                open.write_month(month, true)?;
            }
        }
        self.commit()?;
        let open = &mut *self.open.lock();
        match open.output.as_mut().filter(|_| !figures.is_empty()) {
            Some(output) => output.write_changes(&open.committed, open.writer.committed()).map(drop),
            None => Ok(()),
        }
    }
}
