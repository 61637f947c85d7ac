//! What the feed's questions read: history, or memory, and never the source's keys.

use std::sync::Arc;

use axum::http::StatusCode;
use chrono::Utc;
use parking_lot::Mutex;

use super::problem::Problem;
use super::{Feed, Served};
use crate::ask::Bitmaps;
use crate::compute::{Source, Tuning};
use crate::model::{Day, Job, Kind, Result, Stop};
use crate::results::Results;
use crate::run::history::{self, Live};
use crate::store::history::Access;

/// Bitmaps that a served job brings with it. Questions take turns at them.
pub struct InMemory {
    pub source: Mutex<Box<dyn Source>>,
    pub results: Results,
    /// The day after the last that they hold.
    pub today: Day,
}

impl Served {
    pub(super) fn answers_questions(&self) -> bool {
        self.memory.is_some() || self.job.history.is_some()
    }

    pub(super) fn today(&self) -> Day {
        self.memory.as_ref().map_or_else(|| Day::at(Utc::now(), self.job.timezone), |memory| memory.today)
    }
}

impl Feed {
    /// Puts a question to a job's bitmaps, through the gate. `Kind::Invalid` from it is the caller's mistake.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        served: &Served,
        question: impl FnOnce(&mut Bitmaps) -> Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        if !served.answers_questions() {
            let advice = "questions are answered from history, and this job keeps none: add [history] with \
                          url = \"history\" to its file, run it, and start the feed again";
            return Err(Problem::new(StatusCode::CONFLICT, advice));
        }
        let (job, memory, today, tuning) = (served.job.clone(), served.memory.clone(), served.today(), self.tuning);
        self.gate.pass(move |stop| answer(job, memory, today, &tuning, stop, question)).await
    }
}

fn answer<T>(
    mut job: Job,
    memory: Option<Arc<InMemory>>,
    today: Day,
    tuning: &Tuning,
    stop: &Stop,
    question: impl FnOnce(&mut Bitmaps) -> Result<T>,
) -> Result<T, Problem> {
    let put = |job: &Job, source: &mut dyn Source, results: &Results, last_readable| {
        let progress = &|_, _| {};
        let answer = question(&mut Bitmaps { job, source, results, tuning, stop, progress, today, last_readable });
        answer.map_err(|error| if error.kind == Kind::Invalid { Problem::in_question(&error) } else { error.into() })
    };
    if let Some(memory) = memory {
        return put(&job, &mut **memory.source.lock(), &memory.results, today - 1);
    }
    let copies = history::open(&job, Access::Read, tuning, stop)?;
    let Some(newest) = copies.newest_day().filter(|_| !copies.catalog().records.is_empty()) else {
        let advice =
            "the job's history is empty: `bitcohort run` fills it, and the feed must see the same folder or bucket";
        return Err(Problem::new(StatusCode::CONFLICT, advice));
    };
    let dimensions = Vec::from_iter(0..job.dimensions.len());
    history::add_copied_values(&mut job, &dimensions, &copies)?;
    // First days are bitmaps too, so they are not taken from Redis either.
    let results = history::copied_results(&job, &copies);
    put(
        &job,
        &mut *history::open_for_reading(&job, copies, Live::Never, tuning, stop)?,
        &results,
        newest.min(today - 1),
    )
}
