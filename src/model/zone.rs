//! Time zones. The machine's own rules are preferred, since the application most likely dates its keys by those.

use std::collections::BTreeMap;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset, NaiveDateTime, Offset, Utc};
use derive_more::Display;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ZonedDateTime};
use parking_lot::Mutex;

use crate::model::words;

/// An IANA zone. Its rules are read once in a process, so that a run sees one set of them. It prints as
/// its name alone, so that parts on different machines give one job the same fingerprint.
#[derive(Clone, Copy, Display, derive_more::Debug)]
#[display("{}", self.name())]
#[debug("{}", self.name())]
pub struct Zone(&'static TimeZone);

static UTC_RULES: TimeZone = TimeZone::UTC;

impl Zone {
    pub const UTC: Self = Self(&UTC_RULES);

    /// The zone's name, in IANA's letter case. An alias is not resolved, because a job's stored settings are compared
    /// by this name.
    pub fn name(self) -> &'static str {
        self.0.iana_name().unwrap_or("UTC")
    }

    pub fn seconds_east_at(self, epoch_seconds: i64) -> i32 {
        self.0.to_offset(timestamp(epoch_seconds)).seconds()
    }

    /// Converts `instant` to the zone's local time.
    pub fn local(self, instant: DateTime<Utc>) -> DateTime<FixedOffset> {
        let offset = FixedOffset::east_opt(self.seconds_east_at(instant.timestamp()));
        instant.with_timezone(&offset.unwrap_or(Utc.fix()))
    }

    /// The first instant at which the zone's local time is `wall`. A time that a change of the clocks skips is read
    /// with the offset from before that change.
    pub fn instant(self, wall: NaiveDateTime) -> Option<DateTime<Utc>> {
        // Going through UTC converts chrono's date and time to jiff's without changing them.
        let wall = TimeZone::UTC.to_datetime(timestamp(wall.and_utc().timestamp()));
        let instant = self.0.to_timestamp(wall).ok()?;
        DateTime::from_timestamp(instant.as_second(), 0)
    }

    pub(super) fn zoned(self, instant: DateTime<Utc>) -> ZonedDateTime {
        ZonedDateTime::new(timestamp(instant.timestamp()), self.0.clone())
    }
}

fn timestamp(epoch_seconds: i64) -> Timestamp {
    Timestamp::from_second(epoch_seconds).unwrap_or(if epoch_seconds < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

fn rules_of(name: &str) -> Option<TimeZone> {
    let bundled = TimeZoneDatabase::bundled().get(name).ok();
    // The machine's zoneinfo folder also holds files that are not zones, such as `localtime`, so a name without a slash
    // must be in the bundled rules too. Those also supply old aliases that the machine may lack.
    let own = jiff::tz::db().get(name).ok().filter(|_| bundled.is_some() || name.contains('/'));
    own.or(bundled).filter(|rules| !rules.is_unknown())
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        static READ: Mutex<BTreeMap<String, Zone>> = Mutex::new(BTreeMap::new());
        let name = name.trim();
        let Some(rules) = rules_of(name) else {
            let names: Vec<_> = TimeZoneDatabase::bundled().available().map(|name| name.to_string()).collect();
            let nearest = words::nearest(name, names.iter().map(String::as_str));
            return Err(format!("{name:?} is not an IANA time zone; did you mean {:?}?", nearest.unwrap_or("UTC")));
        };
        // The rules are leaked, once for each zone, so that a `Zone` can be `Copy`.
        let mut read = READ.lock();
        Ok(*read.entry(name.to_ascii_lowercase()).or_insert_with(|| Self(Box::leak(Box::new(rules)))))
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Zone {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_kept_as_iana_spells_it_even_if_it_is_an_alias() {
        for name in ["UTC", "Etc/UTC", "GMT", "Zulu", "Asia/Calcutta", "Asia/Kolkata", "US/Pacific", "Etc/GMT+5"] {
            assert_eq!(name.to_lowercase().parse().map(Zone::name), Ok(name));
        }
        assert_eq!(" utc".parse(), Ok(Zone::UTC));
        for name in ["", "localtime", "posixrules", "Etc/Unknown", "zone.tab", "../zoneinfo/UTC", "right/UTC"] {
            assert!(name.parse::<Zone>().is_err(), "{name}");
        }
    }
}
