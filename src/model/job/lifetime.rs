//! What `ttl_days` gives the keys that `track` and `import` write.

use super::calendars::Cycle;
use crate::model::{DAY_SECONDS, Day};

/// A key gets `seconds` to live if it has no expiry, or fewer than `floor` left.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lifetime {
    pub seconds: i64,
    pub floor: i64,
}

impl Lifetime {
    /// Counted from the write, so that an old day lasts until a backfill has read it.
    pub fn daily(ttl_days: u16) -> Self {
        Self { seconds: i64::from(ttl_days) * DAY_SECONDS, floor: 0 }
    }

    /// A calendar lives for `ttl_days` after its last day, and at least through the next period, for the sake
    /// of streaks that cross into it. A late check-in has `ttl_days` from now, so it never deletes its key.
    pub fn of_calendar(cycle: Cycle, day: Day, today: Day, ttl_days: u16) -> Self {
        let ttl_days = i32::from(ttl_days);
        let end_of = |day: Day| cycle.period_of(day).map_or(day, |period| period.last);
        let last_needed = match cycle {
            Cycle::Since(_) => today + ttl_days,
            Cycle::Year | Cycle::Month => (end_of(day).max(today) + ttl_days).max(end_of(end_of(day) + 1)),
        };
        // Whatever the hour, this much reaches the end of that day.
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
