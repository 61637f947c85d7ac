//! The hours in which a job may read.

use std::str::FromStr;

use chrono::{DateTime, NaiveTime, SubsecRound, TimeDelta, Timelike, Utc};
use derive_more::Display;

use crate::model::Zone;

/// The local times from `opens` up to but not including `closes`. The window may cross midnight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[display("{}-{}", opens.format("%H:%M"), closes.format("%H:%M"))]
pub struct OffPeak {
    opens: NaiveTime,
    closes: NaiveTime,
}

impl OffPeak {
    pub fn is_open(self, instant: DateTime<Utc>, zone: Zone) -> bool {
        let time = zone.local(instant).time();
        if self.opens < self.closes {
            self.opens <= time && time < self.closes
        } else {
            self.opens <= time || time < self.closes
        }
    }

    /// The first instant from `instant` on at which the window is open.
    ///
    /// It tries each minute in turn, because a change of the clocks can skip the opening time, or the whole window,
    /// and can also open the window for a second time.
    pub fn next_open(self, instant: DateTime<Utc>, zone: Zone) -> Option<DateTime<Utc>> {
        let this_minute = instant.trunc_subsecs(0) - TimeDelta::seconds(zone.local(instant).second().into());
        let minutes = (0..TimeDelta::weeks(1).num_minutes()).map(|count| this_minute + TimeDelta::minutes(count));
        minutes.map(|minute| minute.max(instant)).find(|&minute| self.is_open(minute, zone))
    }
}

impl FromStr for OffPeak {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = |text: &str| match text.trim() {
            "24:00" => Some(NaiveTime::MIN),
            text => NaiveTime::parse_from_str(text, "%H:%M").ok(),
        };
        let (opens, closes) = (text.split_once(['-', '\u{2013}']))
            .and_then(|(opens, closes)| time(opens).zip(time(closes)))
            .ok_or_else(|| format!("{text:?} is not a span of hours such as \"01:00-06:00\""))?;
        if opens == closes && !text.ends_with("24:00") {
            return Err("opens and closes at the same time; leave it out to run at any hour".into());
        }
        Ok(Self { opens, closes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_may_cross_midnight_in_its_own_zone() {
        let window: OffPeak = "23:00 - 6:00".parse().unwrap();
        let open = |utc: &str| {
            window.is_open(format!("2025-01-07T{utc}:00Z").parse().unwrap(), "Asia/Shanghai".parse().unwrap())
        };
        assert_eq!(["14:59", "15:00", "21:59", "22:00"].map(open), [false, true, true, false]);
    }

    #[test]
    fn the_next_opening_follows_the_clocks_when_they_change() {
        let at = |time: &str| format!("2025-{time}").parse::<DateTime<Utc>>().unwrap();
        for (window, from, opening) in [
            ("01:00-06:00", "06-01T03:00:07.5+02:00", "06-01T03:00:07.5+02:00"),
            ("01:00-06:00", "06-01T00:59:58.5+02:00", "06-01T01:00:00+02:00"),
            ("01:00-06:00", "06-01T06:00:00+02:00", "06-02T01:00:00+02:00"),
            ("02:30-06:00", "03-30T00:00:00+01:00", "03-30T03:00:00+02:00"),
            ("02:10-02:50", "03-29T12:00:00+01:00", "03-31T02:10:00+02:00"),
            ("01:00-02:30", "10-26T02:45:00+02:00", "10-26T02:00:00+01:00"),
        ] {
            let found = window.parse::<OffPeak>().unwrap().next_open(at(from), "Europe/Berlin".parse().unwrap());
            assert_eq!(found, Some(at(opening)), "{window} from {from}");
        }
    }
}
