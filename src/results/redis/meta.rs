//! The `meta` hash: the format version, how the last run went, and either what the job remembers or which history
//! holds that.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::RedisRecords;
use crate::model::{Day, Error, Result, Span};
use crate::results::overview::Overview;
use crate::results::remembered::Remembered;
use crate::results::run_record::{RunLog, RunRecord};
use crate::results::stored_text::{from_json, parsed, to_json};
use crate::store::history::Version;
use crate::store::{Fields, Transaction, Write};

pub(super) const META: &str = "meta";
const FORMAT: &str = "format";
/// The job's records are in Redis.
const RECORDS_IN_REDIS: &str = "1";
/// They are in history, which a release that knows only the other format would take for their loss.
const RECORDS_IN_HISTORY: &str = "2";

const DEFINITION: &str = "definition";
pub(super) const PLACES: &str = "places";
const BACKFILL: &str = "backfill";
const NOTICES: &str = "notices";
const USER_COLUMN: &str = "user_column";
const SERVER: &str = "server";
const HISTORY_THROUGH: &str = "history_through";
pub(super) const HISTORY: &str = "history";
const OUTPUT: &str = "output";
const REVISION: &str = "revision";
const LAST_RUN: &str = "last_run";
const LAST_SUCCESS: &str = "last_success";

/// What a server remembers of the job's history, so that each can tell when the other is not the one it should be.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HistoryLink {
    /// As in the catalog.
    pub id: String,
    pub owner: String,
    /// Raised here before it is raised in the catalog.
    pub commands: u64,
    /// The newest catalog that is known to have been written. `None` until the history holds the job's records.
    pub version: Option<Version>,
    /// Set while a command that found the server to have lost writes has yet to commit that to history.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_gone_back: bool,
    /// For messages.
    pub location: String,
    /// The job's `source.key`, so that a command without the job's file can tell whose name this is.
    pub source_key: Vec<String>,
}

/// How far the figures in history have been written to Redis.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    /// The figures of every change up to this one are here.
    pub change: u64,
    pub filed_days: Option<Span>,
    pub(in crate::results) overview: Overview,
}

#[derive(Debug, Clone, Default)]
pub struct Meta {
    pub remembered: Remembered,
    /// Differs whenever published figures may.
    pub revision: Option<String>,
    pub runs: RunLog,
    pub history: Option<HistoryLink>,
    pub output: Option<Output>,
    /// The newest day that a release which wrote history in format 1 had copied.
    pub history_through: Option<Day>,
}

impl Meta {
    /// The `source.key` of the job that has run under this name, if one has.
    pub fn source_key(&self) -> Option<&[String]> {
        let in_redis = self.remembered.definition.as_ref().map(|definition| &definition.source_key[..]);
        in_redis.or(self.home_in_history().map(|link| &link.source_key[..]))
    }

    /// The history that holds the job's records, if one does.
    pub fn home_in_history(&self) -> Option<&HistoryLink> {
        self.history.as_ref().filter(|link| link.version.is_some())
    }
}

fn json_field<T: DeserializeOwned>(key: &str, fields: &Fields, field: &str) -> Result<Option<T>> {
    fields.get(field).map(|text| from_json(key, field, text)).transpose()
}

impl RedisRecords {
    pub fn meta(&self) -> Result<Meta> {
        let (key, fields) = (&self.key(META), &self.hash(META)?);
        let is_known = |format: &&String| [RECORDS_IN_REDIS, RECORDS_IN_HISTORY].contains(&format.as_str());
        if let Some(format) = fields.get(FORMAT).filter(|format| !is_known(format)) {
            return Err(Error::invalid(format!("{key:?} is in format {format:?}, which needs a newer bitcohort")));
        }
        Ok(Meta {
            remembered: Remembered {
                definition: json_field(key, fields, DEFINITION)?,
                places: json_field(key, fields, PLACES)?.unwrap_or_default(),
                backfill: fields.get(BACKFILL).cloned(),
                notices: json_field(key, fields, NOTICES)?.unwrap_or_default(),
                user_column: fields.get(USER_COLUMN).cloned(),
                server: json_field(key, fields, SERVER)?.unwrap_or_default(),
                keep_days: None,
            },
            revision: fields.get(REVISION).cloned(),
            runs: RunLog {
                last_run: json_field(key, fields, LAST_RUN)?,
                last_success: parsed(key, LAST_SUCCESS, fields.get(LAST_SUCCESS))?,
            },
            history: json_field(key, fields, HISTORY)?,
            output: json_field(key, fields, OUTPUT)?,
            history_through: parsed(key, HISTORY_THROUGH, fields.get(HISTORY_THROUGH))?,
        })
    }

    fn write_meta(&self, fields: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Write {
        let present = fields.into_iter().filter_map(|(field, value)| Some((field.to_owned(), value?)));
        Write::SetFields(self.key(META), present.collect())
    }

    fn remove_from_meta(&self, fields: &[&str]) -> Write {
        Write::RemoveFields(self.key(META), fields.iter().map(|field| (*field).into()).collect())
    }

    /// Makes Redis the home of what the job remembers.
    pub(super) fn write_remembered(&self, remembered: &Remembered) -> [Write; 2] {
        let fields = [
            (FORMAT, Some(RECORDS_IN_REDIS.into())),
            (DEFINITION, remembered.definition.as_ref().map(to_json)),
            (PLACES, Some(to_json(&remembered.places))),
            (BACKFILL, remembered.backfill.clone()),
            (NOTICES, Some(to_json(&remembered.notices))),
            (USER_COLUMN, remembered.user_column.clone()),
            (SERVER, Some(to_json(&remembered.server))),
        ];
        [self.write_meta(fields), self.remove_from_meta(&[HISTORY, OUTPUT])]
    }

    /// For an import, which writes to the source's keys without the lease.
    pub fn remember_user_column(&self, column: &str) -> Result<()> {
        let writes = vec![self.write_meta([(USER_COLUMN, Some(column.into()))])];
        self.store.apply(&[Transaction { guards: Vec::new(), writes }]).map(drop)
    }

    pub(in crate::results) fn write_link(&self, link: &HistoryLink) -> Write {
        self.write_meta([(FORMAT, Some(RECORDS_IN_HISTORY.into())), (HISTORY, Some(to_json(link)))])
    }

    pub(in crate::results) fn write_output(&self, output: &Output) -> Write {
        self.write_meta([(OUTPUT, Some(to_json(output)))])
    }

    /// Removes from `meta` what history holds from now on.
    pub(super) fn write_off_remembered(&self) -> Write {
        self.remove_from_meta(&[DEFINITION, PLACES, BACKFILL, NOTICES, USER_COLUMN, SERVER, HISTORY_THROUGH])
    }

    pub(in crate::results) fn write_revision(&self) -> Write {
        self.write_meta([(REVISION, Some(format!("{:016x}", fastrand::u64(..))))])
    }

    pub(in crate::results) fn write_run(&self, run: &RunRecord) -> Write {
        let success = run.is_success().then(|| run.finished.to_rfc3339());
        self.write_meta([(LAST_RUN, Some(to_json(run))), (LAST_SUCCESS, success)])
    }
}
