//! Redis as the output of a job with history. It gets the figures after history has them, and can get them again at
//! any time.

use std::sync::Arc;

use itertools::Itertools;

use super::records::HistoryRecords;
use crate::model::{Day, Job, Result, Span, list_days};
use crate::results::overview::Overview;
use crate::results::published::FINAL;
use crate::results::redis::{HistoryLink, IN_HISTORY, Lease, Output, RedisRecords, Room};
use crate::results::stored_text::to_json;
use crate::store::history::History;
use crate::store::{Deployment, Fields};

/// The figures of this many days are in memory at once, unless a job has very many.
const MOST_DAYS_A_WRITE: usize = 96;
const FIGURES_A_WRITE: usize = 100_000;

pub(super) struct RedisOutput<'a> {
    job: Arc<Job>,
    lease: &'a Lease,
    link: HistoryLink,
    /// As the server has it.
    written: Output,
}

impl<'a> RedisOutput<'a> {
    /// The server hears of a command before history does, so a history that is ahead of it shows that it lost writes.
    pub fn begin(deployment: &Deployment, lease: &'a Lease, link: HistoryLink, written: Output) -> Result<Self> {
        let redis = lease.redis();
        let mut writes = vec![redis.write_link(&link)];
        // What the server has of another state of the history is no guide to what it lacks.
        if written.change == 0
            && let Some(old) = redis.meta()?.output
        {
            writes.push(redis.write_output(&Output { change: 0, ..old }));
        }
        lease.commit([writes])?;
        Ok(Self { job: deployment.job.clone(), lease, link, written })
    }

    pub fn redis(&self) -> &RedisRecords {
        self.lease.redis()
    }

    pub fn note_commit(&mut self, history: &History) -> Result<()> {
        self.link.version = history.version();
        self.link.has_gone_back = false;
        self.lease.commit([vec![self.redis().write_link(&self.link)]])
    }

    /// Whether a day's figures belong in history alone, by `figures_in_redis_days`.
    fn belongs_in_history(&self, records: &HistoryRecords, day: Day) -> bool {
        let (filed, days) = (&records.state().filed, self.job.history.as_ref().and_then(|it| it.figures_in_redis_days));
        let in_redis = filed.keys().next_back().zip(days).map(|(newest, days)| Span::ending(*newest, days));
        filed[&day].is_final && in_redis.is_some_and(|in_redis| day < in_redis.first)
    }

    fn changed_days(&self, records: &HistoryRecords) -> Vec<Day> {
        let changed = records.state().filed.iter().filter(|(_, filed)| filed.change > self.written.change);
        changed.map(|(day, _)| *day).collect()
    }

    /// Writes the days that have changed since the server last had all of them.
    pub fn write_changes(&mut self, records: &HistoryRecords, history: &History) -> Result<usize> {
        self.write(self.changed_days(records), records, history)
    }

    /// Also writes the days that the server has lost, and those that are to leave it or come back.
    pub fn write_all(&mut self, records: &HistoryRecords, history: &History) -> Result<usize> {
        let filed = records.state().filed.keys().copied().collect_vec();
        let (statuses, stubs) = (self.redis().day_field(&filed, FINAL)?, self.redis().day_field(&filed, IN_HISTORY)?);
        let (mut lost, mut leaving, mut returning) = (Vec::new(), Vec::new(), Vec::new());
        for ((day, status), stub) in filed.into_iter().zip(statuses).zip(stubs) {
            match (status, stub.is_some(), self.belongs_in_history(records, day)) {
                (None, ..) => lost.push(day),
                (_, false, true) => leaving.push(day),
                (_, true, false) => returning.push(day),
                _ => {}
            }
        }
        let days =
            [&self.changed_days(records), &lost, &leaving, &returning].into_iter().flatten().copied().collect_vec();
        let written = self.write(days.into_iter().sorted_unstable().dedup().collect(), records, history)?;
        for (days, place) in [(leaving, "in history alone"), (returning, "back in Redis")] {
            if !days.is_empty() {
                tracing::info!("the figures of {} are now {place}", list_days(days));
            }
        }
        Ok(written)
    }

    /// `days` ascend, so those that leave Redis make room for the rest. Returns how many differed.
    fn write(&mut self, days: Vec<Day>, records: &HistoryRecords, history: &History) -> Result<usize> {
        let (redis, mut written, mut damaged) = (self.lease.redis(), 0, Vec::new());
        let days_a_write = (FIGURES_A_WRITE / self.job.figures_a_day().max(1)).clamp(1, MOST_DAYS_A_WRITE);
        let (leaving, staying): (Vec<_>, Vec<_>) = days.iter().partition(|day| self.belongs_in_history(records, **day));
        for days in leaving.chunks(days_a_write).chain(staying.chunks(days_a_write)) {
            let (mut room, mut transactions) = (Room::default(), Vec::new());
            for ((&day, figures), before) in days.iter().zip(records.fields(days)?).zip(redis.day_hashes(days)?) {
                let Some(figures) = figures else {
                    damaged.push(day);
                    continue;
                };
                let after = if self.belongs_in_history(records, day) { stub_of(&figures) } else { figures };
                if before != after {
                    // A day that shrinks to its stub frees far more than the stub takes.
                    room.add_hash(if before.len() > after.len() { &after } else { &before }, &after);
                    transactions.push(
                        redis.write_day(day, &before, &after).into_iter().chain([redis.write_revision()]).collect(),
                    );
                }
            }
            redis.check_room(room)?;
            written += transactions.len();
            self.lease.commit(transactions)?;
        }
        if !damaged.is_empty() {
            let days = list_days(damaged);
            tracing::warn!("the figures of {days} are damaged or missing in history. A backfill counts them again");
        }

        let state = records.state();
        let overview = Overview::of(&state.ledger, self.job.since, history.newest_day());
        let output = Output { change: state.changes, filed_days: state.filed_days(), overview };
        if output != self.written {
            self.lease.commit([vec![redis.write_output(&output), redis.write_revision()]])?;
            self.written = output;
        }
        Ok(written)
    }
}

/// What stays in Redis of a day whose figures have left it.
fn stub_of(figures: &Fields) -> Fields {
    let digest = sha1_smol::Sha1::from(to_json(figures)).digest().to_string();
    [(FINAL.into(), "1".into()), (IN_HISTORY.into(), digest)].into()
}
