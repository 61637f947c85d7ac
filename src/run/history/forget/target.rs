//! A job that users are to be erased from, checked before anything is written.

use std::sync::Arc;

use crate::model::{Error, Ids, Result};
use crate::results::erasure::{SharingJob, Tombstones, sharing_jobs};
use crate::results::{Intent, Records, RedisRecords, Site};
use crate::run::request::Context;
use crate::store::Forgotten;
use crate::store::history::{Access, History};

pub struct Target<'a> {
    pub context: Context<'a>,
    /// `None` for a job without history.
    pub site: Option<Site>,
    pub records: Arc<dyn Records>,
    /// Whether the job has stored nothing yet, so that there is nothing to erase.
    pub is_blank: bool,
    /// The tombstones that it has already.
    pub forgotten: Forgotten,
}

impl<'a> Target<'a> {
    /// Fails unless each job's file leads to all that the job has stored. It only reads.
    pub fn inspect_all(contexts: &[Context<'a>]) -> Result<Vec<Self>> {
        let Some(named) = contexts.first() else { return Ok(Vec::new()) };
        if contexts.iter().all(|context| context.job().history.is_none()) {
            named.deployment.required_history(Access::Read)?;
        }
        let inspect = |(at, context): (usize, &Context<'a>)| {
            let target = Self::inspect(*context)?;
            // A job that has run and found no keys is in the registry, and must not stand in the way of the others.
            let is_known_to_be_blank =
                at > 0 && target.is_blank && sharing_jobs(context.deployment)?.keys().any(|job| target.is(job));
            if !is_known_to_be_blank {
                target.check_has_records()?;
            }
            Ok(target)
        };
        contexts.iter().enumerate().map(inspect).collect()
    }

    fn inspect(context: Context<'a>) -> Result<Self> {
        let (deployment, job) = (context.deployment, context.job());
        let site = job.history.as_ref().map(|_| Site::inspect(deployment, Intent::default())).transpose()?;
        let (records, is_blank) = match (&site, RedisRecords::open(deployment)?) {
            (Some(site), _) => (site.records.clone(), site.is_blank() && job.has_keys()),
            (None, Some(redis)) => (redis.as_home()?, redis.remembered()?.definition.is_none()),
            (None, None) => return Err(Error::bug("a job has neither Redis nor history")),
        };
        // With another layout than the job has run with, an id would lead to someone else's bit.
        records.remembered()?.check_places(job)?;
        if let Some(site) = &site {
            site.check_id_map()?;
            let has_integer_ids = job.source.ids == Ids::Integer && job.source.calendars.is_none();
            if has_integer_ids && site.history.catalog().mapped_ids > 0 {
                return Err(Error::invalid(format!(
                    "the history at {} holds mapped ids, and the job file does not say ids = \"mapped\"",
                    site.history.location()
                )));
            }
        }
        let forgotten = Tombstones::read(deployment, site.as_ref().map(|site| &site.history))?.all(job);
        Ok(Self { context, site, records, is_blank, forgotten })
    }

    /// An empty history looks the same whether it is new or its disk is not mounted, and the users may be on that disk.
    fn check_has_records(&self) -> Result<()> {
        let name = &self.context.job().name;
        match self.history() {
            Some(history) if history.catalog().is_empty() => Err(Error::invalid(format!(
                "the history of {name:?} at {} is empty, so nobody was erased. Check history.url, and that its disk or \
                 volume is mounted. If the history is new, run the job once first",
                history.location()
            ))),
            None if self.is_blank => Err(Error::invalid(format!(
                "the server has no records of the job {name:?}, so nobody was erased. Check the job file's name and url"
            ))),
            _ => Ok(()),
        }
    }

    pub fn history(&self) -> Option<&History> {
        self.site.as_ref().map(|site| &site.history)
    }

    /// Whether this is a job that was found to share an id map.
    pub fn is(&self, found: &SharingJob) -> bool {
        found.name == self.context.job().name
            && match &found.history_id {
                Some(_) => found.history_id == self.site.as_ref().and_then(Site::history_id),
                None => !self.is_blank,
            }
    }
}
