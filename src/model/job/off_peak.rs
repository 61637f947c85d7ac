//! The hours in which a job may read.

use std::str::FromStr;

use chrono::{DateTime, NaiveTime, Utc};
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
}
