//! `history forget`: its arguments, and its account of what it has and has not erased.

use std::path::PathBuf;

use chrono::{DateTime, Utc};

use super::output;
use super::run::past_instant;
use crate::compute::Tuning;
use crate::model::{Job, Location, Result, Stop, counted, list_some};
use crate::run::Request;
use crate::run::history::{self, Erased, KeyLeft};
use crate::store::Deployment;

#[derive(clap::Args)]
pub struct Arguments {
    /// The job file
    job: PathBuf,
    /// The users' ids
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// The file of another job to erase them from. Every job that shares the id map must be given
    #[arg(long, value_name = "JOB")]
    also: Vec<PathBuf>,
    /// Make the request as of an earlier instant, such as 2025-02-03T02:30:00Z. Every stored day is still erased
    #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
    now: Option<DateTime<Utc>>,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let (tuning, stop) = (Tuning::from_environment()?, Stop::on_signals()?);
        let open = |file: &PathBuf| Ok(Deployment::new(Job::load(file)?, &tuning, &stop));
        let deployments: Vec<_> = [&self.job].into_iter().chain(&self.also).map(open).collect::<Result<_>>()?;
        let mut request = Request::at(Utc::now());
        request.now = self.now.unwrap_or(request.now);

        let erased = history::forget(&deployments, &request, &self.ids)?;
        let mut lines: Vec<_> = erased.iter().map(what_was_erased).collect();
        lines.extend(["".into(), "not erased:".into()]);
        lines.extend(what_is_left(&erased).into_iter().map(|line| format!("  {line}")));
        output::print(&lines.join("\n"))
    }
}

fn what_was_erased(Erased { job, bitmaps, .. }: &Erased) -> String {
    match job.history {
        Some(_) => {
            format!("{}: erased from {} and first days; published counts stay", job.name, counted(*bitmaps, "bitmap"))
        }
        None => format!("{}: erased from first days; published counts stay", job.name),
    }
}

fn what_is_left(erased: &[Erased]) -> Vec<String> {
    let mut lines = Vec::new();
    for Erased { job, keys_left, .. } in erased {
        if job.has_keys() {
            lines.extend(keys_in_words(job, keys_left));
        }
        if job.presence.is_some() {
            lines.push(format!("the presence keys of {}, until they expire", job.name));
        }
        if let Some(location @ Location::S3 { .. }) = job.history.as_ref().map(|history| &history.location) {
            lines.push(format!("old versions of the objects in {location}, if the bucket is versioned"));
            lines.push(format!("the caches of other machines that read {location}, until their next question"));
        }
    }
    if erased.iter().any(|erased| erased.job.has_keys()) {
        lines.push(
            "keys that no job file here names, and keys of the days before `since`, which were not searched".into(),
        );
        lines.push("backups of Redis and of history. If both are ever restored, repeat this command".into());
    } else {
        lines.push("backups of the history. If one is ever restored, repeat this command".into());
    }
    lines.push("your event logs, and any lists of ids that were exported".into());
    lines
}

fn keys_in_words(job: &Job, keys: &Result<Vec<KeyLeft>>) -> Vec<String> {
    let key_in_words = |KeyLeft { key, bits, field_type }: &KeyLeft| match (bits.len(), field_type) {
        (0, _) => format!("  {}", key.escape_debug()),
        (_, Some(field_type)) => {
            format!("  {}  {field_type} {}", key.escape_debug(), list_some(bits.iter().map(|at| format!("#{at}"))))
        }
        (1, None) => format!("  {}  bit {}", key.escape_debug(), bits[0]),
        _ => format!("  {}  bits {}", key.escape_debug(), list_some(bits)),
    };
    match keys {
        Ok(keys) if keys.is_empty() => Vec::new(),
        Ok(keys) => {
            let heading = format!("the application's own keys that {} reads, which still hold these users:", job.name);
            [heading].into_iter().chain(keys.iter().map(key_in_words)).collect()
        }
        Err(error) => {
            vec![format!("the application's own keys that {} reads, which could not be searched: {error}", job.name)]
        }
    }
}
