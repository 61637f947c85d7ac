//! A history that a command means to write to: checked against the server first, and then opened.

use std::sync::Arc;

use super::home::HistoryHome;
use super::layered::Layered;
use super::records::{HistoryRecords, State, copied_records, records_in};
use super::standing::{Contents, HistorySide, Intent, ServerSide, Standing, standing};
use crate::model::{Day, Error, Job, Result};
use crate::results::ledger::Ledger;
use crate::results::lock::Lock;
use crate::results::records::Records;
use crate::results::redis::{HistoryLink, Meta, RedisRecords};
use crate::results::remembered::Definition;
use crate::results::stored_text::unique_text;
use crate::store::history::{Access, History, IdList};
use crate::store::{Deployment, PAGE, are_same_ids};

/// A history that may be written to. Nothing has been written or created yet.
pub struct Site {
    pub(in crate::results) deployment: Deployment,
    pub history: History,
    /// The job's records as they will be once the history is open.
    pub records: Arc<dyn Records>,
    server: Option<(RedisRecords, Meta)>,
    standing: Standing,
    intent: Intent,
}

impl Site {
    /// Fails unless the history is this deployment's to write to. It only reads.
    pub fn inspect(deployment: &Deployment, intent: Intent) -> Result<Self> {
        let (job, history) = (&deployment.job, deployment.required_history(Access::Read)?);
        let server = RedisRecords::open(deployment)?.map(|redis| redis.meta().map(|meta| (redis, meta))).transpose()?;
        let mut standing = match &server {
            Some((_, meta)) => standing(server_side(meta), history_side(job, &history)),
            None if history.catalog().owner.is_some() || history.catalog().is_format_1() => {
                return Err(Error::invalid(format!(
                    "the history at {} belongs to a job that reads keys in Redis, and this file has no source.key",
                    history.location()
                )));
            }
            None => Standing::Current,
        };
        if let (Some((redis, meta)), Some(copied)) = (&server, copied_records(job, &history))
            && meta.remembered.definition.is_some()
            && !are_of_one_deployment(&redis.ledger()?, &copied.ledger()?)
        {
            standing = Standing::Foreign;
        }
        let remembered_at = server.as_ref().and_then(|(_, meta)| meta.history.as_ref()).map(|link| &*link.location);
        admit(standing, intent, &history, remembered_at)?;
        let records = records_to_keep(job, &history, server.as_ref(), standing)?;
        Ok(Self { deployment: deployment.clone(), history, records, server, standing, intent })
    }

    /// Whether the history is the home of the job's records, and the server knows that.
    pub fn is_current(&self) -> bool {
        self.standing == Standing::Current
    }

    /// Whether a job has neither a day nor a figure anywhere.
    pub fn is_blank(&self) -> bool {
        self.history.catalog().is_empty() && !self.moves_records()
    }

    /// Whether records or figures that Redis has are to be written to history.
    fn moves_records(&self) -> bool {
        let has_records = self.server.as_ref().is_some_and(|(_, meta)| meta.remembered.definition.is_some());
        match self.standing {
            Standing::Starting => has_records || self.history.catalog().is_format_1(),
            Standing::HistoryIsEmpty | Standing::HistoryWentBack => true,
            _ => self.history.catalog().is_format_1(),
        }
    }

    /// Whether the job's own keys are on the source's server, and show that it has lost data.
    pub fn shows_server_loss(&self) -> bool {
        let job = &self.deployment.job;
        let is_loss = matches!(self.standing, Standing::ServerWentBack | Standing::ServerIsEmpty | Standing::TakenOver);
        // A history that had no server before has lost nothing by getting one.
        let had_a_server = self.history.catalog().owner.is_some() || self.history.catalog().is_format_1();
        is_loss && had_a_server && job.summary == job.source.endpoint
    }

    /// Fails unless the server's id map is the one that history has a copy of, or a continuation of it.
    pub fn check_id_map(&self) -> Result<()> {
        let Some(last) = self.history.catalog().mapped_ids.checked_sub(1) else { return Ok(()) };
        let Some((map, mut client)) = self.deployment.id_map()? else { return Ok(()) };
        if map.count(&mut client)? > last {
            let on_server = map.originals(&mut client, &Vec::from_iter(last - last % PAGE..=last))?;
            let copied = self.history.pages(IdList::Mapped, &[last / PAGE])?.pop().flatten().unwrap_or_default();
            if are_same_ids(copied.lines(), on_server.iter().map(String::as_str)) {
                return Ok(());
            }
        }
        Err(Error::invalid(format!(
            "the id map on the server is not the one that the history at {} was copied with, so bits would stand for \
             other users. If the server has lost it, `bitcohort history restore` puts it back",
            self.history.location()
        )))
    }

    /// What tells this history from any other of the same job name. A first run that found nothing has told only the
    /// server.
    pub fn history_id(&self) -> Option<String> {
        self.history.catalog().id.clone().or_else(|| self.linked_history_id())
    }

    pub(in crate::results) fn linked_history_id(&self) -> Option<String> {
        self.server.as_ref().and_then(|(_, meta)| Some(meta.history.as_ref()?.id.clone()))
    }

    /// Opens the history for writing. Commands do so through `Site::open` in `results::erasure`, which goes on to erase
    /// the forgotten users whom a backup has brought back.
    pub(in crate::results) fn open_as_it_is<'a>(&self, lock: &'a Lock, today: Day) -> Result<HistoryHome<'a>> {
        let history = self.deployment.required_history(Access::Write)?;
        if history.version() != self.history.version() {
            return Err(Error::failed(format!("another command has just written to {}", history.location())));
        }
        let (catalog, old_link) = (history.catalog(), self.server.as_ref().and_then(|(_, meta)| meta.history.as_ref()));
        let is_linked = matches!(self.standing, Standing::Current | Standing::ServerWentBack);
        let id = catalog.id.clone().unwrap_or_else(unique_text);
        let link = self.server.as_ref().map(|_| HistoryLink {
            id: id.clone(),
            // A restore locks out the server that wrote here before.
            owner: catalog.owner.clone().filter(|_| is_linked && !self.intent.restores).unwrap_or_else(unique_text),
            commands: catalog.commands.max(old_link.map_or(0, |link| link.commands)) + 1,
            version: old_link.filter(|_| is_linked).and_then(|link| link.version),
            has_gone_back: self.standing == Standing::ServerWentBack,
            location: history.location().to_string(),
            source_key: Definition::of(&self.deployment.job).source_key,
        });
        let output = self.server.as_ref().and_then(|(_, meta)| meta.output.clone()).filter(|_| is_linked);
        let has_stale_records = self.server.as_ref().is_some_and(|(_, meta)| meta.remembered.definition.is_some());
        let (loss, moves_records) = (self.shows_server_loss().then_some(today), self.moves_records());

        let home = HistoryHome::open(&self.deployment, history, lock, id, link, output.unwrap_or_default())?;
        if moves_records {
            home.adopt(&*self.records, self.intent.accepts_change)?;
        } else if self.standing == Standing::Starting {
            // An import may have left its column in Redis before the job had any records.
            home.remember(self.records.remembered()?);
        }
        if let Some(day) = loss {
            home.note_server_loss(day);
        }
        // These must not wait for the command's own work, which may fail.
        if moves_records || loss.is_some() || !is_linked && self.standing != Standing::Starting || self.intent.restores
        {
            home.commit()?;
        }
        if let (Some(lease), true) = (lock.in_redis(), has_stale_records) {
            home.commit_if_never_committed()?;
            lease.redis().give_up_records(lease)?;
            tracing::info!("the job's ledger and first days have moved from Redis to its history");
        }
        Ok(home)
    }
}

fn server_side(meta: &Meta) -> ServerSide<'_> {
    ServerSide {
        link: meta.history.as_ref(),
        has_records: meta.remembered.definition.is_some(),
        copied_through: meta.history_through,
    }
}

fn history_side<'a>(job: &Job, history: &'a History) -> HistorySide<'a> {
    let catalog = history.catalog();
    HistorySide {
        id: catalog.id.as_deref(),
        owner: catalog.owner.as_deref(),
        commands: catalog.commands,
        version: history.version(),
        newest_day: history.newest_day(),
        contents: match () {
            () if catalog.state.is_some() => Contents::Records,
            () if copied_records(job, history).is_some() => Contents::CopiedRecords,
            () if catalog.is_empty() => Contents::Nothing,
            () => Contents::Bitmaps,
        },
    }
}

/// Format 1 has no ids, so its copy of the ledger is compared with the server's. Late writes change only a few days.
fn are_of_one_deployment(own: &Ledger, copied: &Ledger) -> bool {
    let pairs = own.days.iter().filter_map(|(day, record)| record.reading.zip(copied.day(*day).reading));
    let (alike, unlike): (Vec<_>, Vec<_>) =
        pairs.partition(|(own, copied)| own.users.abs_diff(copied.users) * 2 <= own.users);
    alike.len() >= unlike.len()
}

/// `remembered_at` is where the server last knew the job's history to be.
fn admit(standing: Standing, intent: Intent, history: &History, remembered_at: Option<&str>) -> Result<()> {
    let (Intent { restores, accepts_change }, location) = (intent, history.location());
    let elsewhere = remembered_at.filter(|at| **at != location.to_string()).map(|at| format!(", at {at}"));
    let elsewhere = elsewhere.unwrap_or_default();
    let refusal = match standing {
        _ if restores && history.catalog().records.is_empty() && history.catalog().state.is_none() => {
            format!("the history at {location} holds no records to restore")
        }
        Standing::Starting | Standing::Current | Standing::ServerWentBack => return Ok(()),
        Standing::ServerIsEmpty | Standing::TakenOver if restores => return Ok(()),
        Standing::Foreign if restores && accepts_change => return Ok(()),
        Standing::HistoryIsEmpty | Standing::HistoryWentBack if accepts_change => return Ok(()),
        Standing::ServerIsEmpty => format!(
            "the server has none of the job's records, and the history at {location} has. If the server has lost them, \
             `bitcohort history restore` puts them back. If this is another deployment of the job, such as staging, \
             give it a history.url of its own"
        ),
        Standing::HistoryIsEmpty => format!(
            "the history at {location} is empty, and this job has kept one{elsewhere}. Check history.url, and that its \
             disk or volume is mounted. To start a new history here, run once with --accept-change"
        ),
        Standing::HistoryWentBack => format!(
            "the history at {location} is older than the one that this job last wrote{elsewhere}. Put the newer one \
             back. If this backup is all that is left, run once with --accept-change to go on from it"
        ),
        Standing::TakenOver => format!(
            "the history at {location} now belongs to another deployment of this job: `history restore` has given it \
             to another server. Give that deployment a history.url of its own, and then `bitcohort history restore` \
             here takes this one back"
        ),
        Standing::Foreign => format!(
            "the history at {location} belongs to another deployment of this job, such as staging or production: this \
             server has records of its own{elsewhere}. Correct history.url. To replace this server's figures with \
             the history's, run `bitcohort history restore --accept-change`"
        ),
    };
    Err(Error::invalid(refusal))
}

/// The records that the history is to hold when it has been opened.
fn records_to_keep(
    job: &Job,
    history: &History,
    server: Option<&(RedisRecords, Meta)>,
    standing: Standing,
) -> Result<Arc<dyn Records>> {
    let blank = || Arc::new(HistoryRecords::new(history.clone(), State::default(), Arc::default())) as Arc<dyn Records>;
    let in_history = records_in(job, history)?;
    let Some((redis, meta)) = server else { return Ok(in_history.unwrap_or_else(blank)) };
    let in_redis: Arc<dyn Records> = Arc::new(redis.clone());
    let is_redis_the_home = match (standing, &in_history) {
        (Standing::Starting | Standing::HistoryIsEmpty | Standing::HistoryWentBack, None) => {
            meta.home_in_history().is_none()
        }
        (Standing::Starting | Standing::HistoryWentBack, Some(copied)) if meta.remembered.definition.is_some() => {
            is_as_good_as(&*in_redis, &**copied)?
        }
        _ => false,
    };
    let in_history = in_history.unwrap_or_else(blank);
    let (base, figures) = match standing {
        _ if is_redis_the_home => (in_redis.clone(), vec![in_redis, in_history]),
        // Redis has the figures that were published after the history was lost or backed up.
        Standing::HistoryIsEmpty | Standing::HistoryWentBack => (in_history.clone(), vec![in_redis, in_history]),
        Standing::Starting => (in_history.clone(), vec![in_history, in_redis]),
        _ => return Ok(in_history),
    };
    Ok(Arc::new(Layered { base, figures, has_days_of_all: true }))
}

/// Whether the records in Redis are whole, and at least as new as format 1's copy of them.
fn is_as_good_as(in_redis: &dyn Records, copied: &dyn Records) -> Result<bool> {
    let (ledger, copied_ledger) = (in_redis.ledger()?, copied.ledger()?);
    let has_every_day =
        copied_ledger.days_where(|it| it.outcome.is_some()).all(|day| ledger.day(day).outcome.is_some());
    let has_first_days = !ledger.has_first_days() || !in_redis.list()?.is_empty();
    Ok(has_every_day && has_first_days && in_redis.find_lost_first_days()?.is_none())
}
