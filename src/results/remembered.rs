//! What a job remembers of itself from one command to the next, beside its ledger.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::field_name;
use crate::model::{Day, Error, Job, Result, Template};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    /// `None` before the first run.
    pub definition: Option<Definition>,
    /// The last stated value of each setting that decides a user's shard and bit.
    pub places: BTreeMap<String, String>,
    /// Stands for the backfill whose days are marked in the ledger.
    pub backfill: Option<String>,
    pub notices: Notices,
    /// The column that the job's imports take ids from.
    pub user_column: Option<String>,
    pub server: ServerState,
    /// The `history.keep_days` of the last run, with `u16::MAX` for ever.
    pub keep_days: Option<u16>,
}

impl Remembered {
    /// Takes in the settings that decide each user's shard and bit. Fails if one has changed, since nothing that is
    /// stored could then be matched with the new keys.
    pub fn check_places(&mut self, job: &Job) -> Result<()> {
        for (name, new) in &job.source.places {
            if let Some(old) = self.places.insert(name.clone(), new.clone()).filter(|old| old != new) {
                return Err(Error::invalid(format!(
                    "the job has changed source.{name} from {old} to {new}, so users have moved, and each would be \
                     taken for whoever had their bit before. Put the setting back, or give the job a new name and a \
                     `since` from which all keys are laid out the new way. If the old value was only misstated, run \
                     once with --layout-was-misstated"
                )));
            }
        }
        Ok(())
    }
}

/// What the job last saw of the source's server, from which it tells that the server has lost data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerState {
    /// How many whole days after their day began the newest keys expire, if they do.
    pub key_lifetime_days: Option<i64>,
    /// The end of the id map at some recent runs, the oldest first. A job with history has a copy instead.
    pub id_map: Vec<IdMapCheckpoint>,
    /// The day on which a command found that the server had lost data, until a run has marked the days concerned.
    pub loss_noticed_on: Option<Day>,
    /// The newest day whose keys have shown a loss. They go on holding less, which is no sign of another one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss_shown_by: Option<Day>,
    /// The days of which a whole log has been imported since then, each with the columns that the log had. That
    /// run leaves those unmarked.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub imported_since_loss: BTreeMap<Day, BTreeSet<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IdMapCheckpoint {
    /// How many numbers had been given out.
    pub count: u64,
    /// The CRC-32 of each of the last few ids.
    pub last_ids: Vec<u32>,
}

/// What runs have already told the user, so that each thing is said once.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notices {
    /// Each of the job's figures and segments, with the day from which runs have counted it.
    pub counted_from: BTreeMap<String, Day>,
    /// Stands for the figures that were last said to outlive the keys.
    pub short_ttl: Option<String>,
}

impl Notices {
    /// `counted_from` for the job as it is now. What is new in it starts on `next`, unless nothing was recorded.
    pub fn starts(&self, job: &Job, next: Day) -> BTreeMap<String, Day> {
        let figures = job.metrics.labels().map(|label| field_name(&label));
        let names = figures.chain(job.segments.iter().map(|segment| format!("segments.{}", segment.name)));
        let unrecorded = if self.counted_from.is_empty() { job.since } else { next };
        names.map(|name| (name.clone(), self.counted_from.get(&name).copied().unwrap_or(unrecorded))).collect()
    }
}

/// The settings that stored results depend on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub since: Day,
    pub timezone: String,
    pub week_start: String,
    /// In ascending order.
    pub source_key: Vec<String>,
}

impl Definition {
    pub fn of(job: &Job) -> Self {
        Self {
            since: job.since,
            timezone: job.timezone.name().into(),
            week_start: job.metrics.week_start.to_string(),
            source_key: job.source.key.iter().map(Template::to_string).sorted().collect(),
        }
    }

    /// Each setting that differs in `new`, in words.
    pub fn changes_to(&self, new: &Self) -> Vec<String> {
        let settings = |of: &Self| {
            let key = format!("{:?}", of.source_key.join(", "));
            [
                ("since", of.since.to_string()),
                ("timezone", of.timezone.clone()),
                ("week_start", of.week_start.clone()),
                ("source.key", key),
            ]
        };
        let differing = settings(self).into_iter().zip(settings(new)).filter(|(old, new)| old != new);
        differing.map(|((name, old), (_, new))| format!("`{name}` has changed from {old} to {new}")).collect()
    }
}
