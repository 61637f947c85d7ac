//! What runs, questions and the `history` commands do with a job's history.

mod copy;
mod forget;
mod inventory;
mod journal;
mod nightly;
mod old_figures;
mod records;
mod restore;
mod sealing;
mod sources;
mod user_lists;

use std::sync::Arc;

pub use self::forget::forget;
pub use self::inventory::{Contents, Held, verify};
pub(super) use self::journal::Journal;
pub(super) use self::nightly::{Night, wanted};
pub use self::restore::restore;
pub use self::sources::Live;
pub(super) use self::sources::Sources;
use super::{find_values, open_source};
use crate::compute::{Source, Tuning};
use crate::model::{Error, Job, Result, Stop};
use crate::results::Results;
use crate::store::history::{Access, History, HistorySummary};

/// Fails for a job without history, and says how to turn it on.
pub fn open(job: &Job, access: Access, tuning: &Tuning, stop: &Stop) -> Result<History> {
    History::open(job, access, tuning, stop)?.ok_or_else(|| {
        Error::invalid(format!(
            "the job {:?} keeps no history: add [history] with url = \"history\" to its file",
            job.name
        ))
    })
}

/// The job's bitmaps, for what only reads. After `Kind::SourceChanged`, a new `discover` and `survey` show damaged
/// copies as lost.
pub fn open_for_reading(
    job: &Job,
    history: History,
    live: Live,
    tuning: &Tuning,
    stop: &Stop,
) -> Result<Box<dyn Source>> {
    Ok(Box::new(Sources::new(job, open_source(job, 1, tuning, stop)?, history, live)))
}

/// The ledger, first days and figures as the last run left them in history, which needs no Redis.
pub fn copied_results(job: &Job, history: &History) -> Results {
    Results::new(Arc::new(HistorySummary::new(history.clone())), job)
}

/// Adds to `job` the values of these dimensions that history has, unless the job file lists them.
pub fn add_copied_values(job: &mut Job, dimensions: &[usize], history: &History) -> Result<()> {
    add_values_where(job, dimensions, history, |_| true)
}

fn add_values_where(job: &mut Job, dimensions: &[usize], history: &History, test: impl Fn(&str) -> bool) -> Result<()> {
    for &at in dimensions {
        let (name, is_listed) = (job.dimensions[at].name.clone(), job.dimensions[at].is_listed);
        job.add_values(
            at,
            history.values_of(&name).filter(|(name, _)| !is_listed && test(name)).map(|(_, it)| it.into()),
        );
    }
    Ok(())
}

/// `job` with every value that a run must copy: those that have keys, and those that had on a day that is not
/// sealed, whose loss would otherwise pass for nobody.
pub fn with_values_to_copy(job: &Job, tuning: &Tuning, stop: &Stop) -> Result<Job> {
    let (mut job, all) = (job.clone(), Vec::from_iter(0..job.dimensions.len()));
    if job.dimensions.iter().any(|dimension| !dimension.is_listed)
        && let Some(history) = History::open(&job, Access::Read, tuning, stop)?
    {
        find_values(&mut job, &all, tuning, stop)?;
        let newest = history.catalog().days.keys().rev().take(job.lookback_days.into()).copied();
        let records = history.for_each(&Vec::from_iter(newest.map(Some).chain([None])), |day| history.bitmaps(*day))?;
        let had_keys =
            |name: &str| records.iter().flatten().any(|bitmaps| bitmaps.get(name).is_some_and(|it| it.keys > 0));
        add_values_where(&mut job, &all, &history, had_keys)?;
    }
    Ok(job)
}
