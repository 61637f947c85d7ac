//! Which days have closed, when this machine's clock may be ahead.

use chrono::{DateTime, Utc};

use crate::compute::Source;
use crate::model::{Day, Job, Result, utc_time};

/// The newest day that has closed both at `now` and by the clock of the source's server.
pub fn last_closed_day(job: &Job, source: &mut dyn Source, now: DateTime<Utc>) -> Result<Day> {
    let (theirs, ours) = (source.clock()?.unwrap_or(now), job.last_closed_day(now));
    let agreed = job.last_closed_day(theirs).min(ours);
    if agreed < ours {
        tracing::warn!(
            "the source server's clock reads {}, behind this machine's, so the last closed day is {agreed}, not {ours}",
            utc_time(theirs)
        );
    }
    Ok(agreed)
}
