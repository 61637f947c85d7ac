use std::path::PathBuf;

use super::asking::Asked;
use crate::ask::Bitmaps;
use crate::ask::export::{Export, Listed};
use crate::model::{Error, Result, Stop, counted, despite_changes, list_days};
use crate::present::export::{ParquetFile, check_destination};

const AFTER_HELP: &str = "\
The columns are date, user, name and value. There is a row for each user's activity, event and amount on each day, with
the count or amount as its value where there is one.

Examples:
  bitcohort export job.toml activity.parquet
  bitcohort export job.toml january.parquet --from 2025-01-01 --to 2025-01-31 --where country=DE";

/// Write each user's days to a Parquet file, for SQL or a notebook
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(flatten)]
    asked: Asked,
    /// The file to write, which ends in .parquet
    file: PathBuf,
    #[command(flatten)]
    export: Export,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        check_destination(&self.file)?;
        // Being interrupted must not leave the unfinished file behind.
        let stop = &Stop::on_signals()?;
        let (texts, days) = (self.export.filter.as_deref().into_iter(), self.export.days());
        let write = |bitmaps: &mut Bitmaps| despite_changes(|_| self.write(bitmaps));
        let (rows, Listed { days, unknown_days }) = self.asked.with_bitmaps_until(stop, texts, days, write)?;
        tracing::info!("wrote {} of {days} to {}", counted(rows, "row"), self.file.display());
        if unknown_days.is_empty() {
            return Ok(());
        }
        // The file cannot show that it lacks a day, and a script that adds it up would not see a warning.
        Err(Error::incomplete(format!(
            "there are no rows for {}, of which the data is missing",
            list_days(unknown_days)
        )))
    }

    fn write(&self, bitmaps: &mut Bitmaps) -> Result<(u64, Listed)> {
        // A bar would start again with each day.
        bitmaps.progress = &|_, _| {};
        let decimals = bitmaps.job.amounts.iter().map(|amount| amount.decimals).max().unwrap_or(0);
        let mut file = ParquetFile::create(&self.file, decimals)?;
        let listed = self.export.list(bitmaps, |rows| file.add(&rows))?;
        Ok((file.finish()?, listed))
    }
}
