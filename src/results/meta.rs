//! The job's format version, its definition, and how its last run went.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use derive_more::Display;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Results, from_json, parsed, to_json};
use crate::model::{Day, Error, Job, Result, Span, Template};
use crate::store::Write;

pub(super) const META: &str = "meta";
const PLACES: &str = "places";
const FORMAT: u32 = 1;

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

/// One published figure that a rerun replaced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Display)]
#[display("{day} {field} from {old} to {new}")]
pub struct Change {
    pub day: Day,
    pub field: String,
    pub old: String,
    pub new: String,
}

/// What a run did to the published figures.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    pub added: u64,
    pub changed: u64,
    /// Left as published, because input that they read has been lost.
    pub kept: u64,
    pub changed_days: Vec<Span>,
    /// The first few that changed.
    pub examples: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunRecord {
    pub command: String,
    pub started: DateTime<Utc>,
    pub finished: DateTime<Utc>,
    pub exit_code: u8,
    pub error: Option<String>,
    pub days: u64,
    pub bytes_read: u64,
    pub figures: Changes,
}

#[derive(Debug, Clone, Default)]
pub struct Meta {
    /// `None` before the first run.
    pub definition: Option<Definition>,
    /// The last stated value of each setting that decides where users are.
    pub places: BTreeMap<String, String>,
    /// Differs whenever published figures may.
    pub revision: Option<String>,
    pub last_run: Option<RunRecord>,
    /// The end of the last run that published all that it could.
    pub last_success: Option<DateTime<Utc>>,
    /// Stands for the backfill whose days are marked in the ledger.
    pub backfill: Option<String>,
}

impl Results {
    pub fn meta(&self) -> Result<Meta> {
        let (key, mut fields) = (self.key(META), self.hash(META)?);
        if let Some(format) = fields.get("format").filter(|format| format.parse() != Ok(FORMAT)) {
            return Err(Error::invalid(format!("{key:?} is in format {format:?}, which needs a newer bitcohort")));
        }
        Ok(Meta {
            last_success: parsed(&key, "last_success", fields.get("last_success"))?,
            definition: fields.get("definition").map(|text| from_json(&key, "definition", text)).transpose()?,
            places: fields.get(PLACES).map(|text| from_json(&key, PLACES, text)).transpose()?.unwrap_or_default(),
            last_run: fields.get("last_run").map(|text| from_json(&key, "last_run", text)).transpose()?,
            revision: fields.remove("revision"),
            backfill: fields.remove("backfill"),
        })
    }

    fn write_meta(&self, fields: impl IntoIterator<Item = (&'static str, String)>) -> Write {
        let fields = fields.into_iter().chain([("format", FORMAT.to_string())]);
        Write::SetFields(self.key(META), fields.map(|(field, value)| (field.into(), value)).collect())
    }

    pub fn write_start(&self, definition: &Definition, backfill: Option<String>) -> Write {
        self.write_meta([("definition", to_json(definition))].into_iter().chain(backfill.map(|id| ("backfill", id))))
    }

    /// What adds the job's `places` to those `stored`. First days are kept by place, so none may differ.
    pub fn write_places(&self, mut stored: BTreeMap<String, String>, job: &Job) -> Result<Write> {
        for (name, new) in &job.source.places {
            if let Some(old) = stored.insert(name.clone(), new.clone()).filter(|old| old != new) {
                return Err(Error::invalid(format!(
                    "the job has changed source.{name} from {old} to {new}, so users have moved, and each would be \
                     taken for whoever had their bit before. Put the setting back, or give the job a new name and a \
                     `since` from which all keys are laid out the new way. If the old value was only misstated, \
                     `HDEL {} {PLACES}` forgets it",
                    self.key(META)
                )));
            }
        }
        Ok(self.write_meta([(PLACES, to_json(&stored))]))
    }

    pub fn write_revision(&self) -> Write {
        self.write_meta([("revision", format!("{:016x}", fastrand::u64(..)))])
    }

    pub fn write_run(&self, run: &RunRecord, succeeded: bool) -> Write {
        let success = succeeded.then(|| ("last_success", run.finished.to_rfc3339()));
        self.write_meta([("last_run", to_json(run))].into_iter().chain(success))
    }
}
