//! Checks for keys that expire too soon, or never.

use super::Exam;
use crate::model::{DAY_SECONDS, Day, byte_size};
use crate::onboard::inspect::{Inventory, Key, in_seconds_by_mistake};
use crate::run::reach::{lifetime_days, longest_lifetime_needed, ttl_warning};

impl Exam<'_> {
    pub(super) fn expiry(&mut self, inventory: &Inventory) {
        if let Some((day, key)) = inventory.newest_expiring(self.today) {
            self.lifetime(day, key);
        }
        let needed = longest_lifetime_needed(self.job);
        let advice = format!("Have the writer send EXPIRE in the same step as SETBIT. This job needs {needed} days.");
        if inventory.without_ttl.count == inventory.keys() {
            let a_day = inventory.days.values().rev().take(7).map(|holding| holding.bytes).max().unwrap_or(0);
            let message = format!("no key expires, so they take up to {} more each year", byte_size(365 * a_day));
            let advice = match self.job.history {
                Some(_) => advice,
                None => format!("{advice} Figures stay when keys go, but only days with keys can be backfilled."),
            };
            self.findings.note("no TTL", message, advice);
        } else if inventory.without_ttl.count > 0 {
            let message = format!("some keys never expire, although others do: {}", inventory.without_ttl);
            self.findings.warning("no TTL", message, advice);
        }
    }

    /// Checks that keys live long enough, judging by `key`. It holds `day`, and is one of the newest keys that have a
    /// TTL.
    pub(super) fn lifetime(&mut self, day: Day, key: &Key) {
        let needed = i64::from(longest_lifetime_needed(self.job));
        let lengthen = format!("Have the writer keep keys for {needed} days (EXPIRE key {})", needed * DAY_SECONDS);
        let lifetime = lifetime_days(self.job, day, self.now, key.time_to_live.unwrap_or_default());
        if let Some(mistake) = in_seconds_by_mistake(key) {
            self.findings.problem("TTL", mistake, format!("{lengthen}."));
        } else if let Some(warning) = ttl_warning(self.job, lifetime) {
            let otherwise = match self.job.history {
                Some(_) => "or lower lookback_days",
                None => "add a [history] table, or take these out of [metrics]",
            };
            self.findings.warning("TTL", warning, format!("{lengthen}, {otherwise}."));
        } else {
            self.findings.ok("TTL", format!("keys live about {lifetime} days, and the metrics need {needed}"));
        }
    }
}
