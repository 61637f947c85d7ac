use chrono::{DateTime, Utc};

use super::output;
use super::run::past_instant;
use crate::compute::Tuning;
use crate::model::{KeyEncoding, Result, Stop, Zone};
use crate::onboard::init::{Connection, Draft, Wishes};
use crate::onboard::inspect::Probe;
use crate::store::redis::Client;

const AFTER_HELP: &str = "\
Examples:
  bitcohort init --url redis://127.0.0.1:6379 > job.toml
  bitcohort init --url 'rediss://:${REDIS_PASSWORD}@cache:6380' --match 'dau:*' --timezone Asia/Shanghai

It only reads, a page of SCAN at a time, and never prints a password.";

/// Find activity bitmaps on a server and print a job file for them
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Look only at the keys that match
    #[arg(long = "match", value_name = "GLOB", default_value = "*")]
    glob: String,
    /// The job's name [default: app, or one from its keys if another job on the server has that]
    #[arg(long)]
    name: Option<String>,
    /// The zone in which the writer dates its keys
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    timezone: Zone,
    /// Look at the keys as of an earlier instant, such as 2025-02-03T02:30:00Z
    #[arg(long, value_name = "RFC3339", value_parser = past_instant)]
    now: Option<DateTime<Utc>>,
    #[command(flatten)]
    connection: Connection,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let Self { glob, name, timezone, now, connection } = &self;
        let now = now.unwrap_or_else(Utc::now);
        let client = Client::new(&connection.endpoint(), "source", &Tuning::from_environment()?, &Stop::default())?;
        let mut probe = Probe { client: client.paced(None, 1), encoding: KeyEncoding::Plain };
        let draft =
            Draft::write(&mut probe, &Wishes { connection, glob, name: name.as_deref(), timezone: *timezone, now })?;
        output::print(&draft.text)?;
        tracing::info!("found {}", draft.summary);
        draft.doubts.iter().for_each(|doubt| tracing::warn!("{doubt}"));
        Ok(())
    }
}
