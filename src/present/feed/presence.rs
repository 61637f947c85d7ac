//! Users by presence state. A count reads the whole bitmap, so all readers share one for a while.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::Response;
use tokio::sync::Mutex;

use super::given::Call;
use super::problem::Problem;
use super::{Served, reply};
use crate::ingest::tracker::{self, Counts};
use crate::model::{Error, Result};
use crate::present::prometheus::{Exposition, Gauge, JOB_LABEL, gauge};

const SHORTEST_KEEP: Duration = Duration::from_secs(5);
/// A count is kept this many times as long as it took, so a huge bitmap is read less often.
const KEEP_FACTOR: u32 = 20;
const FAILURE_KEEP: Duration = Duration::from_secs(1);

const READABLE: Gauge = gauge("bitcohort_presence_up", "1 if the job's presence keys could be read.");
const USERS: Gauge = gauge("bitcohort_presence_users", "The users who are in a presence state.");

#[derive(Default)]
pub struct LastCount(Arc<Mutex<Option<Kept>>>);

struct Kept {
    counts: Result<Counts>,
    stale_at: Instant,
}

/// `None` for a job without presence.
pub async fn count(served: &Served) -> Option<Result<Counts>> {
    served.job.presence.as_ref()?;
    let mut last = served.presence.0.clone().lock_owned().await;
    if let Some(kept) = last.as_ref().filter(|kept| Instant::now() < kept.stale_at) {
        return Some(kept.counts.clone());
    }
    let tracker = served.tracker.get();
    // The task holds the lock and keeps its answer, so a reader who hangs up starts no second count.
    let task = tokio::task::spawn_blocking(move || {
        let start = Instant::now();
        let counts =
            tracker.and_then(|tracker| tracker.presence_counts().map(Counts).map_err(tracker::Error::into_cause));
        let keep = if counts.is_ok() { SHORTEST_KEEP.max(KEEP_FACTOR * start.elapsed()) } else { FAILURE_KEEP };
        *last = Some(Kept { counts: counts.clone(), stale_at: Instant::now() + keep });
        counts
    });
    Some(task.await.unwrap_or_else(|error| Err(Error::bug(error.to_string()))))
}

pub async fn get(call: Call) -> Result<Response, Problem> {
    call.served.check_has_keys()?;
    Ok(reply::json(&call.headers, &count(&call.served).await.transpose()?.unwrap_or_default()))
}

pub fn expose(exposition: &mut Exposition, job: &str, counts: &Result<Counts>) {
    exposition.add(READABLE, &[(JOB_LABEL, job)], u8::from(counts.is_ok()).into());
    for (state, users) in counts.iter().flat_map(|counts| &counts.0) {
        exposition.add(USERS, &[(JOB_LABEL, job), ("state", state)], *users as f64);
    }
}
