//! The flags of the commands that read event logs.

use std::path::PathBuf;

use encoding_rs::Encoding;
use itertools::Itertools;

use super::logging;
use crate::ingest::import::{Clock, DateOrder, Intake, Reading, TimeReader, Wanted};
use crate::model::{Day, Result, Zone};

#[derive(clap::Args)]
#[group(id = "event_log")]
pub struct Arguments {
    /// CSV, TSV, JSON, Parquet or xlsx, plain or in gzip, zstd or zip; - is standard input
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// The column of user ids, by name or by number from 1; A,B takes the first that is filled [default: guessed]
    #[arg(long, value_name = "COLUMN")]
    user: Option<String>,
    /// The column of times, by name or by number from 1 [default: guessed]
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// The column that names each row's event, such as purchase
    #[arg(long, value_name = "COLUMN")]
    event: Option<String>,
    /// A column whose values are a dimension, such as country; may be repeated
    #[arg(long, value_name = "COLUMN")]
    property: Vec<String>,
    /// The zone of times that have no offset [default: what the log says, or else the zone whose days are counted]
    #[arg(long, value_name = "ZONE")]
    log_timezone: Option<Zone>,
    /// The encoding of text, such as gbk or windows-1252 [default: UTF-8, or what a BOM says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// Read 01/02/2025 as 1 February
    #[arg(long, conflicts_with = "month_first")]
    day_first: bool,
    /// Read 01/02/2025 as January 2
    #[arg(long)]
    month_first: bool,
    /// Leave out rows that cannot be read, and say how many
    #[arg(long)]
    skip_bad_rows: bool,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let problem = "expected a WHATWG label, such as utf-8, utf-16le, windows-1252, gbk, big5, shift_jis or euc-kr";
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or(problem)
}

impl Arguments {
    fn columns(&self) -> Wanted {
        let properties = self.property.iter().unique().cloned().collect();
        let [user, time, event] = [&self.user, &self.time, &self.event].map(Option::clone);
        Wanted { user, time, event, properties, ..Wanted::default() }
    }

    /// Gives `work` the logs, and shows how far it has read them.
    pub fn read<T>(&self, zone: Zone, today: Day, work: impl FnOnce(Intake) -> Result<T>) -> Result<T> {
        let order = self.day_first.then_some(DateOrder::DayFirst).or(self.month_first.then_some(DateOrder::MonthFirst));
        let reading = Reading {
            columns: self.columns(),
            times: TimeReader { clock: self.log_timezone.map(Clock::Of), ..TimeReader::new(zone, order) },
            encoding: self.encoding,
            skip_bad_rows: self.skip_bad_rows,
            // A writer's clock may be a zone ahead.
            latest: today + 1,
        };
        let bar = logging::byte_progress("reading the log");
        let progress = |read: u64, size: Option<u64>| {
            bar.set_length(size.unwrap_or(read));
            bar.set_position(read);
        };
        work(Intake { files: &self.files, reading, progress: &progress })
    }
}
