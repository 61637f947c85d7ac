//! The expiry that `ttl_days` gives to the keys that `track` and `import` write.

use super::calendars::Cycle;
use crate::model::{DAY_SECONDS, Day};

/// A key's TTL is set to `seconds` when a write creates the key, or when it has fewer than `floor` seconds left. A key
/// that is there already and has no expiry may be the application's only copy, so it never gets one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lifetime {
    pub seconds: i64,
    pub floor: i64,
}

impl Lifetime {
    /// The lifetime of a daily key. It counts from the write and not from the key's date, so that an old day lasts
    /// until a backfill has read it.
    pub fn daily(ttl_days: u16) -> Self {
        Self { seconds: i64::from(ttl_days) * DAY_SECONDS, floor: 0 }
    }

    /// The lifetime of a calendar: `ttl_days` after its last day, and at least through the next period, because a
    /// streak may cross into that. A late check-in counts `ttl_days` from today, so that it never makes its key expire
    /// at once.
    pub fn of_calendar(cycle: Cycle, day: Day, today: Day, ttl_days: u16) -> Self {
        let ttl_days = i32::from(ttl_days);
        let end_of = |day: Day| cycle.period_of(day).map_or(day, |period| period.last);
        let last_needed = match cycle {
            Cycle::Since(_) => today + ttl_days,
            Cycle::Year | Cycle::Month => {
                let end_of_ttl = end_of(day).max(today) + ttl_days;
                let end_of_next_period = end_of(end_of(day) + 1);
                end_of_ttl.max(end_of_next_period)
            }
        };
        // One more day is added, so that the key lasts to the end of `last_needed` whatever the hour is now.
        let floor = i64::from(last_needed - today) * DAY_SECONDS;
        Self { seconds: floor + DAY_SECONDS, floor }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_calendar_outlives_the_next_period_and_its_ttl() {
        let last_day = |cycle, day: &str, today: &str, ttl_days| {
            let today: Day = today.parse().unwrap();
            let lifetime = Lifetime::of_calendar(cycle, day.parse().unwrap(), today, ttl_days);
            (today + (lifetime.floor / DAY_SECONDS) as i32).to_string()
        };
        assert_eq!(last_day(Cycle::Year, "2025-01-01", "2025-01-01", 1), "2026-12-31");
        assert_eq!(last_day(Cycle::Year, "2025-12-31", "2025-12-31", 400), "2027-02-04");
        assert_eq!(last_day(Cycle::Month, "2025-12-02", "2025-12-02", 7), "2026-01-31");
        assert_eq!(last_day(Cycle::Month, "2024-03-02", "2025-12-02", 7), "2025-12-09");
        assert_eq!(last_day(Cycle::Since(Day::MIN), "2025-12-01", "2025-12-02", 7), "2025-12-09");
    }
}
