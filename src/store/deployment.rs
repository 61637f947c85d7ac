//! The one handle through which every command reaches a job's keys, its records and its history.

use std::sync::Arc;

use super::history::{Access, History, Objects, Recalled};
use super::redis::{CalendarSource, Client, RedisKeys, RedisSummary};
use super::{IdMap, KeyedSource, Keyspace, MemoryKeys, MemorySummary, SummaryStore, UserList};
use crate::compute::{Source, Tuning};
use crate::model::{Error, Job, Result, Stop};

/// A job together with the places that it uses. Nothing connects until it is used.
#[derive(Clone)]
pub struct Deployment {
    pub job: Arc<Job>,
    pub tuning: Tuning,
    pub stop: Stop,
    /// Stands in for the servers and the history that the job names.
    memory: Option<Arc<dyn StandIn>>,
}

/// Stores that take the place of a job's servers and its history.
pub trait StandIn: Send + Sync {
    fn keyspace(&self) -> Box<dyn Keyspace>;

    fn summary(&self) -> Arc<dyn SummaryStore>;

    fn history(&self) -> Objects;
}

/// A job's stores, held in this process. Clones share their contents.
#[derive(Clone)]
pub struct InMemory {
    pub keys: MemoryKeys,
    pub summary: Arc<MemorySummary>,
    pub history: Objects,
}

impl Default for InMemory {
    fn default() -> Self {
        Self { keys: MemoryKeys::default(), summary: Arc::default(), history: Objects::in_memory() }
    }
}

impl StandIn for InMemory {
    fn keyspace(&self) -> Box<dyn Keyspace> {
        Box::new(self.keys.clone())
    }

    fn summary(&self) -> Arc<dyn SummaryStore> {
        self.summary.clone()
    }

    fn history(&self) -> Objects {
        self.history.clone()
    }
}

impl Deployment {
    pub fn new(job: Job, tuning: &Tuning, stop: &Stop) -> Self {
        Self { job: Arc::new(job), tuning: *tuning, stop: stop.clone(), memory: None }
    }

    /// A job that contacts no server and writes no file.
    pub fn in_memory(job: Job, memory: impl StandIn + 'static, tuning: &Tuning, stop: &Stop) -> Self {
        Self { memory: Some(Arc::new(memory)), ..Self::new(job, tuning, stop) }
    }

    /// The same deployment, whose job can read its names from this history.
    pub fn reading(&self, history: &History) -> Self {
        let mut job = (*self.job).clone();
        history.catalog().prepare_to_read(&mut job);
        self.with_job(job)
    }

    /// The same places, for a job to which names have been added.
    pub fn with_job(&self, job: Job) -> Self {
        Self { job: Arc::new(job), ..self.clone() }
    }

    /// Returns the same deployment with another stop signal, for work that can be cancelled on its own.
    pub fn with_stop(&self, stop: &Stop) -> Self {
        Self { stop: stop.clone(), ..self.clone() }
    }

    /// Whether nothing of the job outlasts this process.
    pub fn is_temporary(&self) -> bool {
        self.memory.is_some()
    }

    /// The server that takes the job's figures, or `None` for a job with no Redis.
    pub fn summary(&self) -> Result<Option<Arc<dyn SummaryStore>>> {
        let job = &self.job;
        if !job.has_keys() {
            return Ok(None);
        }
        if let Some(memory) = &self.memory {
            return Ok(Some(memory.summary()));
        }
        let table = if job.summary == job.source.endpoint { "source" } else { "summary" };
        let client = Client::new(&job.summary, table, &self.tuning, &self.stop)?;
        Ok(Some(Arc::new(RedisSummary::new(client))))
    }

    /// A client of the source's server, for one of `readers` processes that share its read rate.
    pub fn source_client(&self, readers: u32) -> Result<Client> {
        Ok(Client::of_source(&self.job, &self.tuning, &self.stop)?.paced(self.job.source.max_read_rate, readers))
    }

    pub fn keyspace(&self, readers: u32) -> Result<Box<dyn Keyspace>> {
        Ok(match &self.memory {
            Some(memory) => memory.keyspace(),
            None => Box::new(RedisKeys::new(self.source_client(readers)?, self.job.source.key_encoding)),
        })
    }

    /// The job's bitmaps, as its keys hold them. Only per-user calendars use the `users` list.
    pub fn keys(&self, readers: u32, users: Arc<dyn UserList>) -> Result<Box<dyn Source>> {
        let job = &self.job;
        Ok(match job.source.calendars {
            Some(calendars) => {
                Box::new(CalendarSource::new(job, calendars, self.source_client(readers)?, users, readers))
            }
            None => Box::new(KeyedSource::new(job.clone(), self.keyspace(readers)?)),
        })
    }

    /// The id map on the source's server, if the job has one there. Calendars name their users in their keys.
    pub fn id_map(&self) -> Result<Option<(IdMap, Client)>> {
        let map = IdMap::of(&self.job.source).filter(|_| self.job.has_keys() && self.job.source.calendars.is_none());
        map.map(|map| Ok((map, self.source_client(1)?))).transpose()
    }

    /// The newest state of the job's history, or `None` for a job that keeps none.
    pub fn history(&self, access: Access) -> Result<Option<History>> {
        let Some(settings) = &self.job.history else { return Ok(None) };
        let objects = match &self.memory {
            Some(memory) => memory.history(),
            None => Objects::open(&settings.location, access == Access::Write, &self.tuning, &self.stop)?,
        };
        let objects = if access == Access::Ask { objects.mirrored(&self.tuning) } else { objects };
        History::read(objects, &self.job.name, settings).map(Some)
    }

    /// The state of the job's bucket that this machine saw a short while ago.
    pub fn recalled_history(&self) -> Option<Recalled> {
        let settings = self.job.history.as_ref().filter(|_| self.memory.is_none())?;
        let objects = Objects::open(&settings.location, false, &self.tuning, &self.stop).ok()?;
        Recalled::start(objects.mirrored(&self.tuning), &self.job.name, settings)
    }

    /// As `history`, but it fails for a job without one, and says how to turn it on.
    pub fn required_history(&self, access: Access) -> Result<History> {
        self.history(access)?.ok_or_else(|| {
            Error::invalid(format!(
                "the job {:?} keeps no history: add [history] with url = \"history\" to its file",
                self.job.name
            ))
        })
    }
}
