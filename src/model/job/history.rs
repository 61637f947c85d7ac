//! The `[history]` table: where copies of the bitmaps are kept, and for how long.

use std::path::{Path, PathBuf};

use derive_more::Display;
use serde::Deserialize;

use super::reader::{Checked, Field, Number, Table};
use crate::model::Day;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct HistoryTable {
    url: Option<Field<String>>,
    keep_days: Option<Field<Number>>,
    figures_in_redis_days: Option<Field<Number>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Display)]
pub enum Location {
    #[display("{}", _0.display())]
    Folder(PathBuf),
    #[display("s3://{bucket}/{prefix}")]
    S3 { bucket: String, prefix: String },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HistorySettings {
    pub location: Location,
    /// How many days are kept. `None` keeps them for ever.
    pub keep_days: Option<u16>,
    /// How many of the newest days keep their figures in Redis too. `None` means that all do.
    pub figures_in_redis_days: Option<u16>,
}

impl HistorySettings {
    pub(super) fn read(table: &Field<Table<HistoryTable>>, lookback_days: u16, folder: &Path) -> Checked<Self> {
        // A day can still change while it is inside the lookback, so it must be kept for longer than that.
        let days = |number: &Field<Number>| number.within(lookback_days + 1..=u16::MAX);
        Ok(Self {
            location: location(table.require(&table.url, "url", "\"history\"")?, folder)?,
            keep_days: table.keep_days.as_ref().map(days).transpose()?,
            figures_in_redis_days: table.figures_in_redis_days.as_ref().map(days).transpose()?,
        })
    }

    pub fn oldest_kept(&self, last_closed: Day) -> Day {
        self.keep_days.map_or(Day::MIN, |days| Day::MIN.max(last_closed - i32::from(days) + 1))
    }
}

fn location(field: &Field<String>, folder: &Path) -> Checked<Location> {
    let url = field.trim();
    if url.is_empty() || url.starts_with('~') || url.contains("${") {
        return Err(field.complaint("takes a folder or s3://bucket/prefix, written out: ~ and ${...} are not expanded"));
    }
    let Some((scheme, rest)) = url.split_once("://") else { return Ok(Location::Folder(folder.join(url))) };
    match scheme.to_ascii_lowercase().as_str() {
        "file" => Ok(Location::Folder(folder.join(rest))),
        "s3" if rest.contains('@') => {
            Err(field.complaint("cannot hold keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"))
        }
        "s3" => {
            let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
            if bucket.is_empty() || !bucket.bytes().all(|c| c.is_ascii_alphanumeric() || b"-._".contains(&c)) {
                return Err(
                    field.complaint("needs a bucket's name after s3://. A server's address goes in AWS_ENDPOINT")
                );
            }
            Ok(Location::S3 { bucket: bucket.into(), prefix: prefix.trim_matches('/').into() })
        }
        _ => {
            Err(field
                .complaint("takes a folder or s3://bucket/prefix. Another S3 server's address goes in AWS_ENDPOINT"))
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::job::Job;

    fn read(table: &str) -> String {
        let text = format!("name = 'a'\nsince = 2025-01-01\nsource.key = '{{date}}'\n[history]\n{table}");
        Job::parse(&text, "jobs".as_ref())
            .map_or_else(|it| it.to_string(), |job| job.history.unwrap().location.to_string())
    }

    #[test]
    fn a_url_is_a_folder_or_a_bucket_and_mistakes_are_named() {
        for (table, expected) in [
            ("url = 'copies'", "jobs/copies"),
            ("url = 'file:///var/copies'", "/var/copies"),
            ("url = ' S3://data/a/b/ '", "s3://data/a/b"),
            ("url = 's3://host:9000/data'", "AWS_ENDPOINT"),
            ("url = 'https://data.example.com'", "AWS_ENDPOINT"),
            ("url = 's3://id:secret@data'", "cannot hold keys"),
            ("url = '~/copies'", "not expanded"),
            ("keep_days = 9", "history.url is required"),
            ("url = 'a'\nkeep_days = 2", "from 3 to"),
        ] {
            assert!(read(table).contains(expected), "{table}: {}", read(table));
        }
    }
}
