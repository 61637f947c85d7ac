//! Where a job's bitmaps are read from.

use crate::compute::{Source, Tuning};
use crate::model::{Job, Result, Stop};
use crate::results;
use crate::store::KeyedSource;
use crate::store::redis::{CalendarSource, Client, RedisKeys};

/// The job's bitmaps, for one of `readers` processes that share each server's allowance.
pub fn open_source(job: &Job, readers: u32, tuning: &Tuning, stop: &Stop) -> Result<Box<dyn Source>> {
    let client = Client::of_source(job, tuning, stop)?.paced(job.source.max_read_rate, readers);
    if let Some(calendars) = job.source.calendars {
        let list = Box::new(results::open(job, tuning, stop)?);
        return Ok(Box::new(CalendarSource::new(job, calendars, client, list, readers)));
    }
    Ok(Box::new(KeyedSource::new(job, RedisKeys::new(client, job.source.key_encoding))))
}
