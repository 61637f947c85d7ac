//! Times in a form that the user describes with `--time-format`.

use std::fmt::Write;
use std::str::FromStr;

use chrono::format::{Fixed, Item, ParseError, ParseErrorKind, Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{DateTime, NaiveDate};
use derive_more::Display;

use super::cache::Cache;
use super::{BadTime, Clock, Written, midnight, suffix};

/// A strftime format.
#[derive(Debug, Clone, Display)]
#[display("{text}")]
pub struct TimeFormat {
    text: String,
    items: Vec<Item<'static>>,
    /// The place of `%Z` among the items. chrono would skip the zone's name, and so give a wrong instant.
    zone_name_at: Option<usize>,
}

impl FromStr for TimeFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let items = StrftimeItems::new(text).parse_to_owned();
        let items = items.map_err(|_| "expected a strftime format, such as '%d.%m.%Y %H:%M'")?;
        let zone_name_at = items.iter().position(|item| *item == Item::Fixed(Fixed::TimezoneName));
        let format = Self { text: text.into(), items, zone_name_at };
        if !format.gives_a_day() {
            return Err("the format must give a year, a month and a day, as %Y%m%d does, and %I needs %p");
        }
        Ok(format)
    }
}

impl TimeFormat {
    /// Tries the format on a time that it has itself written, so that an incomplete one fails before any file is read.
    fn gives_a_day(&self) -> bool {
        let Some(example) = DateTime::from_timestamp(1_738_315_800, 0) else { return false };
        let mut text = String::new();
        // A few items, such as `%#z`, can be read but not written.
        let is_written = write!(text, "{}", example.format_with_items(self.items.iter())).is_ok();
        !is_written || self.read(text.as_bytes(), &mut Cache::default()).is_ok()
    }

    pub(super) fn read(&self, text: &[u8], zones: &mut Cache<Option<Clock>>) -> Result<Written, BadTime> {
        let mut text = str::from_utf8(text).map_err(|_| BadTime::Unreadable)?;
        let (mut parsed, mut items, mut named_clock) = (Parsed::new(), &self.items[..], Ok(None));
        if let Some(at) = self.zone_name_at {
            let rest = parse_and_remainder(&mut parsed, text, items[..at].iter()).map_err(bad_time)?;
            let is_in_name = |c: char| c.is_alphanumeric() || "/_+-:".contains(c);
            text = rest.trim_start_matches(is_in_name);
            named_clock = zones.get_or_parse(&rest.as_bytes()[..rest.len() - text.len()], suffix::clock);
            items = &items[at + 1..];
        }
        parse(&mut parsed, text, items.iter()).map_err(bad_time)?;

        let micros = parsed.nanosecond().unwrap_or(0) / 1_000;
        if let Some(seconds) = parsed.timestamp() {
            return Ok(Written::Epoch(seconds, micros));
        }
        let date: NaiveDate = parsed.to_naive_date().map_err(bad_time)?;
        if parsed.hour_mod_12().is_none() {
            return Ok(Written::Date(midnight(date)));
        }
        if parsed.minute().is_none() {
            parsed.set_minute(0).map_err(bad_time)?;
        }
        let wall = date.and_time(parsed.to_naive_time().map_err(bad_time)?).and_utc().timestamp();
        let clock = match parsed.offset() {
            Some(offset) => Some(Clock::SecondsEast(offset.into())),
            None => named_clock?,
        };
        Written::on_clock(wall, micros, clock)
    }
}

fn bad_time(error: ParseError) -> BadTime {
    match error.kind() {
        ParseErrorKind::OutOfRange | ParseErrorKind::Impossible => BadTime::NoSuchDate,
        _ => BadTime::Unreadable,
    }
}
