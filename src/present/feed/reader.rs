//! One job's published figures, kept in memory until its revision changes.
//!
//! Requests take turns at the reader, so a job uses one connection however many people are looking.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Mutex;

use super::polled::{INTERVAL, Polled};
use crate::model::{Day, Error, Figure, Job, Result, Span};
use crate::results::{JobStatus, Results};

/// About 100 MB. Past it the oldest days are dropped, and read again when they are asked for.
const MOST_KEPT_FIGURES: usize = 600_000;
const FIGURES_A_READ: usize = 10_000;
/// A long read lets the job's other requests in between.
const FIGURES_A_TURN: usize = 30_000;

#[derive(Clone)]
pub struct SharedReader(Arc<Mutex<Reader>>);

impl SharedReader {
    pub fn new(job: &Job, results: Results) -> Self {
        Self(Arc::new(Mutex::new(Reader {
            results,
            name: job.name.clone(),
            days_a_read: (FIGURES_A_READ / job.figures_a_day().max(1)).max(1),
            revision: Polled::default(),
            status: Polled::default(),
            edition: Edition::default(),
            failure: None,
        })))
    }

    /// Runs `work` on a thread that may block.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Reader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut reader = self.0.clone().lock_owned().await;
        // Those who queued behind a silent server must not each wait for it in turn.
        if let Some((_, error)) = reader.failure.as_ref().filter(|(when, _)| when.elapsed() < INTERVAL) {
            return Err(error.clone());
        }
        let task = tokio::task::spawn_blocking(move || {
            let result = work(&mut reader);
            reader.note(result.as_ref().err());
            result
        });
        task.await.map_err(|error| Error::bug(error.to_string()))?
    }
}

pub struct Reader {
    results: Results,
    name: String,
    days_a_read: usize,
    revision: Polled<String>,
    status: Polled<Arc<JobStatus>>,
    edition: Edition,
    failure: Option<(Instant, Error)>,
}

/// The figures of one revision, as far as they have been asked for.
#[derive(Default)]
struct Edition {
    revision: Option<String>,
    filed_days: Option<Span>,
    still_gaining_from: Option<Day>,
    days: BTreeMap<Day, Vec<Arc<Figure>>>,
    figures: usize,
}

impl Reader {
    pub fn status(&mut self) -> Result<Arc<JobStatus>> {
        self.status.get(Instant::now(), || self.results.status().map(Arc::new))
    }

    /// Forgets the figures if a run has published since they were read, and gives the present revision.
    pub fn refresh(&mut self) -> Result<String> {
        let revision = self.revision.get(Instant::now(), || self.results.revision())?;
        if self.edition.revision.as_ref() != Some(&revision) {
            // The polled status may be older than this revision, so it is read afresh.
            let still_gaining_from = self.results.status()?.still_gaining_from;
            let (revision, filed_days) = (Some(revision.clone()), self.results.filed_days()?);
            self.edition = Edition { revision, filed_days, still_gaining_from, ..Edition::default() };
        }
        Ok(revision)
    }

    /// The first of the newest days that will probably still gain users, as of the last refresh.
    pub fn still_gaining_from(&self) -> Option<Day> {
        self.edition.still_gaining_from
    }

    /// The days in `span` that figures may be filed under, as of the last refresh.
    pub fn filed_days(&self, span: Span) -> Vec<Day> {
        self.edition.filed_days.into_iter().flat_map(Span::days).filter(|day| span.contains(*day)).collect()
    }

    /// The figures filed under `days` that are to be kept.
    pub fn figures(&mut self, days: &[Day], keep: impl Fn(&Figure) -> bool) -> Result<Vec<Arc<Figure>>> {
        let mut kept = Vec::new();
        for days in days.chunks(self.days_a_read) {
            self.load(days)?;
            let figures = days.iter().filter_map(|day| self.edition.days.get(day)).flatten();
            kept.extend(figures.filter(|figure| keep(figure)).cloned());
        }
        Ok(kept)
    }

    /// Takes days off the front of `days` until `enough` figures are kept, or it is another request's turn.
    pub fn turn(
        &mut self,
        days: &mut VecDeque<Day>,
        enough: usize,
        keep: impl Fn(&Figure) -> bool,
    ) -> Result<Vec<Arc<Figure>>> {
        let (mut kept, mut seen) = (Vec::new(), 0);
        while kept.len() < enough
            && seen < FIGURES_A_TURN
            && let Some(&day) = days.front()
        {
            if !self.edition.days.contains_key(&day) {
                self.load(&Vec::from_iter(days.iter().copied().take(self.days_a_read)))?;
            }
            let figures = self.edition.days.get(&day).map_or(&[][..], Vec::as_slice);
            seen += figures.len();
            kept.extend(figures.iter().filter(|figure| keep(figure)).cloned());
            days.pop_front();
        }
        Ok(kept)
    }

    fn load(&mut self, days: &[Day]) -> Result<()> {
        let edition = &mut self.edition;
        while edition.figures > MOST_KEPT_FIGURES
            && let Some((_, dropped)) = edition.days.pop_first()
        {
            edition.figures -= dropped.len();
        }
        let missing: Vec<_> = days.iter().copied().filter(|day| !edition.days.contains_key(day)).collect();
        for (day, published) in missing.iter().zip(self.results.published(&missing)?) {
            edition.figures += published.values.len();
            edition.days.insert(*day, published.into_figures(*day).into_iter().map(Arc::new).collect());
        }
        Ok(())
    }

    /// Logs where an outage begins and ends, not each request in between.
    fn note(&mut self, error: Option<&Error>) {
        match (&self.failure, error) {
            (None, Some(error)) => tracing::warn!(job = self.name, "cannot read the figures: {error}"),
            (Some(_), None) => tracing::info!(job = self.name, "the figures can be read again"),
            _ => {}
        }
        // An earlier answer must not hide the outage.
        if error.is_some() {
            (self.revision, self.status) = Default::default();
        }
        self.failure = error.map(|error| (Instant::now(), error.clone()));
    }
}
