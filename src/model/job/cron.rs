//! The times at which the scheduler starts a job.

use std::str::FromStr;

use chrono::{DateTime, Utc};
use croner::parser::{CronParser, FixedTimeRule};
use derive_more::Display;

use crate::model::Zone;

/// Five fields as in crontab. Each time on the wall clock fires once: one that a change of the clocks
/// skips fires at the change, and one that it repeats fires the first time round.
#[derive(Debug, Clone, PartialEq, Eq, Display)]
pub struct Cron(croner::Cron);

impl Cron {
    pub fn next_after(&self, instant: DateTime<Utc>, zone: Zone) -> Option<DateTime<Utc>> {
        self.0.find_next_occurrence(&zone.zoned(instant), false).ok().and_then(in_utc)
    }

    pub fn latest_by(&self, instant: DateTime<Utc>, zone: Zone) -> Option<DateTime<Utc>> {
        self.0.find_previous_occurrence(&zone.zoned(instant), true).ok().and_then(in_utc)
    }
}

fn in_utc(time: jiff::ZonedDateTime) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp(time.timestamp().as_second(), 0)
}

/// In crontab a day must match both its day of month and its day of week if either field starts with `*`, even as
/// `*/2`. Otherwise it is enough to match one of them.
fn needs_both_day_fields(text: &str) -> bool {
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, day_of_month, _, day_of_week] => day_of_month.starts_with('*') || day_of_week.starts_with('*'),
        _ => false,
    }
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fields = text.split_whitespace().count();
        if fields != 5 && !(fields == 1 && text.starts_with('@')) {
            return Err(format!(
                "takes five fields (minute, hour, day of month, month, day of week), as in \"30 2 * * *\"; found {fields}"
            ));
        }
        let parser = CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::All);
        let parser = parser.dom_and_dow(needs_both_day_fields(text)).build();
        let cron = Self(parser.parse(text).map_err(|error| format!("{text:?} is not a cron expression: {error}"))?);
        match cron.next_after(DateTime::UNIX_EPOCH, Zone::UTC) {
            Some(_) => Ok(cron),
            None => Err(format!("{text:?} names a date that never comes")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn firings<const N: usize>(cron: &str) -> [String; N] {
        let cron: Cron = cron.parse().unwrap();
        let mut instant = "2025-06-01T00:00:00.5Z".parse().unwrap();
        std::array::from_fn(|_| {
            instant = cron.next_after(instant, Zone::UTC).unwrap();
            instant.format("%a %d %T%.f").to_string()
        })
    }

    #[test]
    fn day_of_month_and_day_of_week_are_ored_as_in_crontab() {
        assert_eq!(firings("30 2 4 * mon"), ["Mon 02 02:30:00", "Wed 04 02:30:00", "Mon 09 02:30:00"]);
    }

    #[test]
    fn both_day_fields_must_match_if_either_starts_with_a_star() {
        assert_eq!(firings("30 2 */2 * 1"), ["Mon 09 02:30:00", "Mon 23 02:30:00", "Mon 07 02:30:00"]);
        assert_eq!(firings("30 2 1-7 * */5"), ["Sun 01 02:30:00", "Fri 06 02:30:00", "Fri 04 02:30:00"]);
        assert_eq!(firings("30 2 * * mon"), ["Mon 02 02:30:00", "Mon 09 02:30:00"]);
        assert_eq!(firings("30 2 */10 * *"), ["Sun 01 02:30:00", "Wed 11 02:30:00"]);
        // The same days as `*/2`, but crontab goes by the spelling.
        assert_eq!(firings("30 2 1-31/2 * 1"), ["Sun 01 02:30:00", "Mon 02 02:30:00", "Tue 03 02:30:00"]);
    }

    #[test]
    fn the_latest_firing_follows_the_same_rule_for_days() {
        let cron: Cron = "30 2 */2 * 1".parse().unwrap();
        let latest = cron.latest_by("2025-06-20T00:00:00Z".parse().unwrap(), Zone::UTC);
        assert_eq!(latest, "2025-06-09T02:30:00Z".parse().ok());
    }

    #[test]
    fn other_spellings_of_a_schedule_mean_the_same() {
        for (typed, plain) in
            [("@daily", "0 0 * * *"), ("00\t02  * * 7", "0 2 * * 0"), ("0/20 1 * * *", "*/20 1 * * *")]
        {
            assert_eq!(firings::<5>(typed), firings(plain), "{typed}");
        }
    }

    #[test]
    fn a_schedule_that_cannot_be_meant_is_refused() {
        for (text, cause) in [
            ("0 30 2 * * *", "found 6"),
            ("", "found 0"),
            ("30 25 * * *", "not a cron expression"),
            ("*/0 2 * * *", "not a cron expression"),
            ("@sometimes", "not a cron expression"),
            ("0 0 30 2 *", "never comes"),
        ] {
            let error = text.parse::<Cron>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
