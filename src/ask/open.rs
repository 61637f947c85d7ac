//! A job's bitmaps, opened for a command or a message.

use chrono::{DateTime, Utc};

use super::Bitmaps;
use crate::compute::Tuning;
use crate::model::{Job, Result, Stop};
use crate::run::history::{self, Live};
use crate::store::history::{Access, History};
use crate::{results, run};

pub struct Opening<'a> {
    pub now: DateTime<Utc>,
    pub tuning: &'a Tuning,
    pub stop: &'a Stop,
    pub progress: &'a dyn Fn(u64, u64),
}

impl Opening<'_> {
    /// The values of these `dimensions` are found first.
    pub fn ask<T>(&self, mut job: Job, dimensions: &[usize], ask: impl FnOnce(&mut Bitmaps) -> Result<T>) -> Result<T> {
        let Self { now, tuning, stop, progress } = *self;
        let history = History::open(&job, Access::Read, tuning, stop)?;
        // Until a run has filled it, history can answer nothing.
        let (results, mut source, today) = match history.filter(|history| !history.catalog().records.is_empty()) {
            Some(history) => {
                history::add_copied_values(&mut job, dimensions, &history)?;
                let today = job.last_closed_day(now) + 1;
                if let Some(newest) = history.newest_day().filter(|newest| *newest < today - 1) {
                    tracing::warn!(
                        "history ends on {newest}, so later days that have closed are unknown until the next run"
                    );
                }
                let results = history::copied_results(&job, &history);
                (results, history::open_for_reading(&job, history, Live::Today(today), tuning, stop)?, today)
            }
            None => {
                run::find_values(&mut job, dimensions, tuning, stop)?;
                let mut source = run::open_source(&job, 1, tuning, stop)?;
                let today = run::last_closed_day(&job, &mut *source, now)? + 1;
                (results::open(&job, tuning, stop)?, source, today)
            }
        };
        let (job, source, results) = (&job, &mut *source, &results);
        ask(&mut Bitmaps { job, source, results, tuning, stop, progress, today, last_readable: today - 1 })
    }
}
