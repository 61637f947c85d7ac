//! The flags of the commands that read event logs.

use std::path::PathBuf;

use encoding_rs::Encoding;
use itertools::Itertools;

use super::logging;
use crate::ingest::import::{Clock, DateOrder, DecimalMark, Filter, Intake, Reading, TimeFormat, TimeReader, Wanted};
use crate::model::{Day, Error, Result, Zone};

#[derive(clap::Args)]
#[group(id = "event_log")]
pub struct Arguments {
    /// CSV, TSV, JSON, Parquet, xlsx or an access log, plain or in gzip, zstd, zip or a folder; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "users")]
    pub files: Vec<PathBuf>,
    /// The column of user ids, by name or by number from 1; A,B is a signed-in id and an anonymous one, which a row
    /// that has both links [default: guessed]
    #[arg(long, value_name = "COLUMN")]
    user: Option<String>,
    /// The column of times, by name or by number from 1; A,B takes the first that is filled [default: guessed]
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// The column of the last day on which a row's user is active; a blank is the log's end [default: the twin of a
    /// start, such as end_date]
    #[arg(long, value_name = "COLUMN")]
    end: Option<String>,
    /// The form of the times, in strftime, such as '%y%m%d' [default: any usual form]
    #[arg(long, value_name = "FORMAT", conflicts_with_all = ["day_first", "month_first"])]
    time_format: Option<TimeFormat>,
    /// The column that names each row's event, such as purchase
    #[arg(long, value_name = "COLUMN")]
    event: Option<String>,
    /// A column whose values are a dimension, such as country; may be repeated
    #[arg(long, value_name = "COLUMN")]
    property: Vec<String>,
    /// A column of numbers to add up for each user and day, such as revenue; may be repeated
    #[arg(long, value_name = "COLUMN")]
    pub amount: Vec<String>,
    /// Read the amount 1,234 as over a thousand [default: as the column's other amounts show]
    #[arg(long, requires = "amount", conflicts_with = "decimal_comma")]
    decimal_point: bool,
    /// Read the amount 1,234 as a little over one
    #[arg(long, requires = "amount")]
    decimal_comma: bool,
    /// A table of users, in which --property also finds columns; its rows are never activity
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,
    /// The column of ids in the table of users [default: guessed]
    #[arg(long, value_name = "COLUMN", requires = "users")]
    users_id: Option<String>,
    /// The column in the table of users that says from when a row's values hold [default: from the start]
    #[arg(long, value_name = "COLUMN", requires = "users")]
    changed: Option<String>,
    /// The column in the table of users that says when each signed up; it makes the event signup
    #[arg(long, value_name = "COLUMN", requires = "users")]
    signup: Option<String>,
    /// Count only the rows that have one of these values, as in status=paid; may be repeated
    #[arg(long, value_name = "COLUMN=A,B", value_parser = |text: &str| Filter::parse(text, true))]
    only: Vec<Filter>,
    /// Leave out the rows that have one of these values; may be repeated
    #[arg(long, value_name = "COLUMN=A,B", value_parser = |text: &str| Filter::parse(text, false))]
    except: Vec<Filter>,
    /// The zone of times that have no offset, and of epochs that were counted in local time [default: what the log
    /// says, or else the zone whose days are counted; UTC for epochs]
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
        Wanted {
            user: self.user.clone(),
            time: self.time.clone(),
            event: self.event.clone(),
            properties: self.property.iter().unique().cloned().collect(),
            amounts: self.amount.iter().unique().cloned().collect(),
            filters: Filter::merged(self.only.iter().chain(&self.except).cloned()),
            end: self.end.clone(),
            users: self.users.clone(),
            users_id: self.users_id.clone(),
            changed: self.changed.clone(),
            signup: self.signup.clone(),
            remembered_user: None,
        }
    }

    pub fn names_properties_or_amounts(&self) -> bool {
        !self.property.is_empty() || !self.amount.is_empty()
    }

    fn times(&self, zone: Zone) -> TimeReader {
        let order = match (self.day_first, self.month_first) {
            (true, _) => Some(DateOrder::DayFirst),
            (_, true) => Some(DateOrder::MonthFirst),
            _ => None,
        };
        let mut times = TimeReader::new(zone, order);
        times.clock = self.log_timezone.map(Clock::Of);
        times.format = self.time_format.clone();
        times
    }

    /// Gives `work` the logs, and shows how far it has read them.
    pub fn read<T>(&self, zone: Zone, today: Day, work: impl FnOnce(Intake) -> Result<T>) -> Result<T> {
        if self.files.iter().chain(&self.users).filter(|path| path.as_os_str() == "-").count() > 1 {
            return Err(Error::invalid("standard input can be read only once, so only one file can be -"));
        }
        let marks = [(self.decimal_point, DecimalMark::Point), (self.decimal_comma, DecimalMark::Comma)];
        let reading = Reading {
            decimal_mark: marks.into_iter().find_map(|(is_given, mark)| is_given.then_some(mark)),
            encoding: self.encoding,
            skip_bad_rows: self.skip_bad_rows,
            // The clock that wrote the log may be in a zone where it is already tomorrow.
            ..Reading::new(self.columns(), self.times(zone), today + 1)
        };
        let bar = logging::byte_progress("reading the log");
        let progress = |read: u64, size: Option<u64>| {
            bar.set_length(size.unwrap_or(read));
            bar.set_position(read);
        };
        work(Intake { files: &self.files, reading, progress: &progress })
    }
}
