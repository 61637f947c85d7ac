//! Tells a chat channel, or any webhook, what a run found.

mod message;
mod webhook;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use self::message::Message;
use super::changes::{gaps, quiet_days, waiting};
use crate::ask::Opening;
use crate::ask::changes::{Change, Review, search};
use crate::compute::Tuning;
use crate::model::{Day, Error, Job, Kind, Notify, Result, Stop, Topic};
use crate::results::{JobStatus, Results, Told, field_name};
use crate::run::Today;
use crate::store::Deployment;

/// After a long pause, older changes are history and not news.
const NEWS_DAYS: i32 = 7;
/// How long a piece of news is remembered.
const REMEMBERED_DAYS: i32 = 31;

pub struct Notifier {
    tuning: Tuning,
    stop: Stop,
    /// Each job's last failure that was told, for when its server is the trouble and can remember nothing.
    last_failures: Mutex<BTreeMap<String, String>>,
}

impl Notifier {
    pub fn new(tuning: &Tuning, stop: &Stop) -> Self {
        Self { tuning: *tuning, stop: stop.clone(), last_failures: Mutex::default() }
    }

    /// Sends at most one message, with what no earlier one has said. It never changes how the run ended.
    pub fn after_run(&self, job: &Job, now: DateTime<Utc>, ending: &Result<()>) {
        let Some(notify) = &job.notify else { return };
        let failure = ending.as_ref().err();
        // Such a run has not happened yet.
        if failure.is_some_and(|it| matches!(it.kind, Kind::LeaseHeld | Kind::OutsideWindow | Kind::Stopped(_))) {
            return;
        }
        if let Err(error) = self.tell(job, notify, now, failure) {
            tracing::warn!("no message was sent: {error}");
        }
    }

    /// Sends a review whatever it holds, and whatever was sent before.
    pub fn send(&self, job: &Job, notify: &Notify, review: Review) -> Result<()> {
        let quiet = quiet_days(&review).map(|days| match days == review.days {
            true => "No figure left its usual range.".to_owned(),
            false => format!("No figure left its usual range: {days}."),
        });
        let notes = quiet.into_iter().chain(gaps(job, &review)).collect();
        let is_digest = review.changes.is_empty() || notify.topics.contains(&Topic::Digest);
        let digest = if is_digest { review.newest } else { Vec::new() };
        self.post(notify, &Message { changes: review.changes, notes, digest, ..Message::about(job, review.days.last) })
    }

    fn post(&self, notify: &Notify, message: &Message) -> Result<()> {
        webhook::post(notify, message, self.tuning.timeout, &self.stop)?;
        tracing::info!("sent a message");
        Ok(())
    }

    fn tell(&self, job: &Job, notify: &Notify, now: DateTime<Utc>, failure: Option<&Error>) -> Result<()> {
        let day = job.last_closed_day(now);
        let has_published = failure.is_none_or(|error| error.kind == Kind::Incomplete);
        let failure = failure.filter(|_| notify.topics.contains(&Topic::Failure)).map(|error| describe(error, day));

        let failure = failure.filter(|(news, _)| self.last_failures.lock().get(&job.name) != Some(news));
        // A run that failed has waited for its server long enough.
        let tuning = if has_published { self.tuning } else { Tuning { retry: Default::default(), ..self.tuning } };
        let deployment = &Deployment::new(job.clone(), &tuning, &self.stop);
        let record = Results::open(deployment).and_then(|results| Ok((results.told()?, results)));
        match (record, &failure) {
            (Ok((told, results)), _) => {
                let mut draft = Draft { message: Message::about(job, day), told: told.clone().unwrap_or_default() };
                draft.message.failure =
                    failure.clone().filter(|(news, _)| draft.is_new(news.clone(), day)).map(|it| it.1);
                if has_published {
                    let opening = &Opening { deployment, now, today: Today::FromKeys, progress: &|_, _| {} };
                    draft.add_figures(notify, opening, &results)?;
                    search(&mut draft.message.changes, opening);
                }
                self.post_once(notify, &results, told, draft)?;
            }
            (Err(_), Some((_, text))) => {
                self.post(notify, &Message { failure: Some(text.clone()), ..Message::about(job, day) })?
            }
            (Err(error), None) if has_published => return Err(error),
            (Err(_), None) => {}
        }
        self.last_failures.lock().extend(failure.map(|(news, _)| (job.name.clone(), news)));
        Ok(())
    }

    /// The news is recorded first, so that of two runs only one sends it, and taken back if it cannot be sent.
    fn post_once(&self, notify: &Notify, results: &Results, old: Option<Told>, draft: Draft) -> Result<()> {
        let Draft { message, mut told } = draft;
        let has_news = message.failure.is_some() || !message.changes.is_empty() || !message.digest.is_empty();
        let untold =
            Told { from: old.as_ref().and_then(|old| old.from).or(told.from), ..old.clone().unwrap_or_default() };
        told.news.retain(|_, day| message.day - *day < REMEMBERED_DAYS);
        if old.as_ref() == Some(&told) {
            return Ok(());
        }
        told.writer = fastrand::u32(..);
        match results.replace_told(old.as_ref(), &told) {
            recorded if !has_news => recorded.map(drop),
            Ok(false) => Ok(()),
            // A server that is full or read-only must not keep its own failure from being told.
            Ok(true) | Err(_) => {
                self.post(notify, &message).inspect_err(|_| _ = results.replace_told(Some(&told), &untold))
            }
        }
    }
}

/// A failure as a piece of news, and in words. A missing day fails several nights in the same words, and is told once.
fn describe(error: &Error, day: Day) -> (String, String) {
    match error.kind {
        Kind::Incomplete => (error.to_string(), format!("The run {error}.")),
        _ => (
            format!("{day} exit {}", error.exit_code()),
            format!("The run failed with exit code {}: {error}", error.exit_code()),
        ),
    }
}

/// A message, and the record as it will be once that is sent.
struct Draft<'a> {
    message: Message<'a>,
    told: Told,
}

impl Draft<'_> {
    fn is_new(&mut self, news: String, day: Day) -> bool {
        self.told.news.insert(news, day).is_none()
    }

    fn add_figures(&mut self, notify: &Notify, opening: &Opening, results: &Results) -> Result<()> {
        let Message { job, day, .. } = self.message;
        let JobStatus { newest_day, still_gaining_from, .. } = results.status()?;
        // A fall becomes news only when its day has settled, however long that takes.
        let last_settled = still_gaining_from.map_or(day, |first| day.min(first - 1));
        // Imports may bring a day some nights after it has closed, and it is still news then.
        let newest_day = newest_day.map_or(day, |newest| newest.min(day));
        // A job's first message is about its newest day, and not about all the days that its first run went through.
        let from = self.told.from.unwrap_or(last_settled.min(newest_day)).max(last_settled - (NEWS_DAYS - 1));
        let review = Review::read_while_gaining(opening, results, (Some(from), None), still_gaining_from)?;
        self.message.notes.extend(waiting(&review));
        let Review { mut changes, newest, .. } = review;
        // Late writes can still make a change of a provisional day, or of one that is still gaining users.
        self.told.from = Some(from.max(last_settled.min(newest_day - i32::from(job.lookback_days))));
        if notify.topics.contains(&Topic::Change) {
            changes
                .retain(|Change { row, .. }| self.is_new(format!("{} {}", row.day, field_name(&row.label)), row.day));
            changes.sort_by_key(|change| std::cmp::Reverse(change.row.day));
            self.message.changes = changes;
        }
        if notify.topics.contains(&Topic::Digest) && !newest.is_empty() && self.is_new(format!("{day} digest"), day) {
            self.message.digest = newest;
        }
        Ok(())
    }
}
