//! Puts a question to one snapshot of a job.

use chrono::{DateTime, Utc};

use super::Bitmaps;
use crate::model::{Kind, Result, despite_newer_history, kind_of};
use crate::run::{Snapshot, Today};
use crate::store::Deployment;
use crate::store::history::{Access, History};

#[derive(Clone, Copy)]
pub struct Opening<'a> {
    pub deployment: &'a Deployment,
    pub now: DateTime<Utc>,
    pub today: Today,
    pub progress: &'a dyn Fn(u64, u64),
}

impl Opening<'_> {
    /// `texts` are as for `Snapshot::open`. If a writer replaces what `ask` reads, it is called again with a newer
    /// snapshot. It must therefore print nothing until it has finished reading: see `report::print_once`.
    pub fn ask<T>(&self, texts: Option<&[&str]>, mut ask: impl FnMut(&mut Bitmaps) -> Result<T>) -> Result<T> {
        despite_newer_history(|| self.ask_of(self.deployment.history(Access::Ask)?, texts, &mut ask))
    }

    /// As `ask`, for a question that prints nothing at all. It can therefore be worked out from this machine's mirror
    /// of a bucket, while the bucket is asked whether history has changed.
    pub fn answer<T>(&self, texts: Option<&[&str]>, mut answer: impl FnMut(&mut Bitmaps) -> Result<T>) -> Result<T> {
        if let Some(recalled) = self.deployment.recalled_history() {
            let answered = self.ask_of(Some(recalled.history.clone()), texts, &mut answer);
            if recalled.confirm()? && kind_of(&answered) != Some(Kind::Superseded) {
                return answered;
            }
        }
        self.ask(texts, answer)
    }

    fn ask_of<T>(
        &self,
        history: Option<History>,
        texts: Option<&[&str]>,
        ask: &mut dyn FnMut(&mut Bitmaps) -> Result<T>,
    ) -> Result<T> {
        let mut snapshot = Snapshot::open(self.deployment, history, self.now, texts, self.today)?;
        let Snapshot { deployment, source, records, values, history, today } = &mut snapshot;
        let early_end = history.as_ref().and_then(History::newest_day).filter(|newest| *newest < *today - 1);
        // Without keys, nothing newer can be had until the next import, so answers end where the data does.
        let ends_with_history = self.today == Today::Unknown || !deployment.job.has_keys();
        let last_readable = early_end.filter(|_| ends_with_history).unwrap_or(*today - 1);
        let mut bitmaps = Bitmaps {
            deployment,
            job: &deployment.job,
            source: &mut **source,
            records: &**records,
            values,
            history: history.as_ref(),
            tuning: &deployment.tuning,
            stop: &deployment.stop,
            progress: self.progress,
            today: *today,
            last_readable,
            warnings: Vec::new(),
            doubtful_days: Default::default(),
        };
        if let Some(newest) = early_end.filter(|_| !ends_with_history) {
            bitmaps.warn(format!(
                "history ends on {newest}, so later days that have closed are unknown until the next run"
            ));
        }
        ask(&mut bitmaps)
    }
}
