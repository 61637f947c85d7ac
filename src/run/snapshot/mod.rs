//! Opens a job for a question. Every question, from a command, a message or the dashboard, opens it this way.

mod overlay;

use std::sync::Arc;

use chrono::{DateTime, Utc};

use self::overlay::Overlay;
use super::clock::last_closed_day;
use super::values::{FoundValues, ValueIndex};
use crate::compute::Source;
use crate::model::{Day, Error, Result};
use crate::results::{Records, RedisRecords, records_in};
use crate::store::Deployment;
use crate::store::history::{History, HistorySource};

/// Whether a question may read keys in Redis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Today {
    /// For today, which no history has yet, and for all days if the job has no history to read.
    FromKeys,
    /// As `FromKeys`, for a question that is known to be about today. Today's keys may have values that no copy has
    /// yet, so they are searched for.
    Asked,
    /// The dashboard must never put load on the source.
    Unknown,
}

/// A job's bitmaps and records. With history they are those of one catalog, whatever is written meanwhile.
pub struct Snapshot {
    /// Its job has the events and values that were found.
    pub deployment: Deployment,
    pub source: Box<dyn Source>,
    pub records: Arc<dyn Records>,
    pub values: ValueIndex,
    /// `None` if the bitmaps are read from their keys.
    pub history: Option<History>,
    /// The day that has not closed yet.
    pub today: Day,
}

impl Snapshot {
    /// `texts` are the sets and names that the question uses, so that only the values of the dimensions among them are
    /// looked for. `None` asks for all. Reading fails with `Kind::Superseded` if a writer tidies what it needs.
    pub fn open(
        deployment: &Deployment,
        history: Option<History>,
        now: DateTime<Utc>,
        texts: Option<&[&str]>,
        today: Today,
    ) -> Result<Self> {
        let job = &deployment.job;
        if let Some(history) = history {
            match records_in(job, &history)? {
                Some(records) => return Self::of_history(deployment, history, records, now, texts, today),
                None if !job.has_keys() => history.check_has_imports()?,
                None => {}
            }
        }
        match RedisRecords::open(deployment)?.filter(|_| today != Today::Unknown) {
            Some(redis) => Self::of_keys(deployment, &redis, now, texts),
            None => Err(Error::invalid(
                "the job's history is empty: `bitcohort run` fills it, and this command must see the same folder or bucket",
            )),
        }
    }

    fn of_history(
        deployment: &Deployment,
        history: History,
        records: Arc<dyn Records>,
        now: DateTime<Utc>,
        texts: Option<&[&str]>,
        reads_today: Today,
    ) -> Result<Self> {
        let mut job = (*deployment.job).clone();
        history.catalog().add_imported_names(&mut job);
        let dimensions = job.dimensions_asked_for(texts);
        for &at in &dimensions {
            let dimension = &job.dimensions[at];
            let values = history.catalog().values.get(&dimension.name).filter(|_| !dimension.is_listed);
            job.add_values(at, values.into_iter().flatten().cloned());
        }
        let today = job.last_closed_day(now) + 1;
        let mut in_keys = FoundValues::default();
        if reads_today == Today::Asked {
            // The dimensions that only imports have brought come after the job file's, and have no keys.
            let with_keys: Vec<_> = dimensions.into_iter().filter(|at| *at < deployment.job.dimensions.len()).collect();
            let texts = texts.unwrap_or_default();
            in_keys = FoundValues::search_for_question(deployment, &with_keys, |day| day == today, texts)?;
            in_keys.add_to(&mut job);
        }
        job.live_day = Some(today).filter(|_| job.has_keys() && reads_today != Today::Unknown);
        let deployment = deployment.with_job(job);
        let copies = HistorySource::new(deployment.job.clone(), history.clone());
        let source: Box<dyn Source> = match deployment.job.has_keys() {
            true => {
                let keys = deployment.keys(1, records.clone())?;
                Box::new(Overlay::new(deployment.job.clone(), copies, keys))
            }
            false => Box::new(copies),
        };
        Ok(Self {
            deployment,
            source,
            records,
            values: ValueIndex { in_keys, history: Some(history.clone()) },
            history: Some(history),
            today,
        })
    }

    fn of_keys(
        deployment: &Deployment,
        redis: &RedisRecords,
        now: DateTime<Utc>,
        texts: Option<&[&str]>,
    ) -> Result<Self> {
        let records = redis.as_home()?;
        let mut job = (*deployment.job).clone();
        let (dimensions, texts) = (job.dimensions_asked_for(texts), texts.unwrap_or_default());
        let in_keys = FoundValues::search_for_question(deployment, &dimensions, |day| day >= job.since, texts)?;
        in_keys.add_to(&mut job);
        let deployment = deployment.with_job(job);
        let mut source = deployment.keys(1, records.clone())?;
        let today = last_closed_day(&deployment.job, &mut *source, now)? + 1;
        Ok(Self { deployment, source, records, values: ValueIndex { in_keys, history: None }, history: None, today })
    }
}
