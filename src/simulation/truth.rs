//! What really happened, and how much of it the job can be expected to know.

use std::collections::{BTreeMap, BTreeSet};

use super::plans::PastPlans;
use super::setup::DayNumber;
use super::traffic::{Family, Users, Visits};

/// Why a figure that claims to be right may lack a visit. These are the product's documented limits, and the only ways in
/// which such a figure may differ from the truth.
#[derive(Debug, Clone, Copy)]
pub enum Excuse {
    /// It came after its day was final, and its key had gone or lost users before the next recheck could read it.
    LateAndLost,
    /// It came after its day was final, while its event or segment was not in the job file.
    LateAndUnread,
    /// Some of a day's keys had expired before any run saw the day, and the rest looked like all of it.
    HalfExpired,
    /// Without history the job has only numbers, and other writes made up for the users that a key had lost.
    HiddenByGains,
    /// `backfill --force` accepted the day without it.
    Forced,
    /// Only a history that has been lost or damaged had it, and `--accept-change` or `--force` went on without that.
    OnlyInLostHistory,
}

#[derive(Default)]
pub struct Truth {
    /// Every visit that has been written to a key or imported, whatever became of it afterwards.
    pub visits: Visits,
    /// Those that came after their day was final.
    pub late: Visits,
    /// Those of the late ones that an import brought, and that history still has.
    pub imported: Visits,
    /// The late ones whose promised night has not come yet.
    pub awaiting_recheck: Visits,
    /// For each of their days, when the newest of them arrived.
    pub late_arrivals: BTreeMap<DayNumber, DayNumber>,
    /// Those for which there is an `Excuse`.
    pub excused: Visits,
    /// The orders that had left their keys when a history was lost. No published figure shows that their amounts existed.
    pub amounts_in_lost_history: Visits,
    /// Those that a finished command has certainly read. A user whose visits so far were all missed counts as new when
    /// they return, which is a documented limit too.
    pub read: Visits,
    /// Figures that were published before a user was forgotten go on counting them.
    pub forgotten: Users,
    pub causes: Causes,
    pub plans: PastPlans,
    /// The days that a finished command has published as final.
    pub final_days: BTreeSet<DayNumber>,
    /// The newest day that a finished command has published.
    pub newest_published: Option<DayNumber>,
}

/// What has happened that gives the job a reason to mark a figure, or to have none.
#[derive(Default)]
pub struct Causes {
    /// The inputs that have lost keys or users, or that the job had reason to doubt.
    pub troubled: BTreeSet<(Family, DayNumber)>,
    /// The days that were counted while the undated segment lacked a key.
    pub without_undated_segment: BTreeSet<DayNumber>,
    /// The days that were provisional when a setting was out of the job file, or when first days were lost.
    pub may_turn_final_as_partial: BTreeSet<DayNumber>,
    /// For a job without history, the newest day whose keys had begun to expire when each day was last counted.
    pub expired_when_counted: BTreeMap<DayNumber, DayNumber>,
    /// The earliest day that has changed at a time when not every later figure could be counted again.
    pub stale_from: Option<DayNumber>,
}

impl Causes {
    pub fn trouble_days(&mut self, days: impl IntoIterator<Item = DayNumber>) {
        self.troubled.extend(days.into_iter().map(|day| (Family::Active, day)));
    }

    /// Nothing is known of a day whose activity is not.
    pub fn is_troubled(&self, family: Family, day: DayNumber) -> bool {
        day < 0 || self.troubled.contains(&(family, day)) || self.troubled.contains(&(Family::Active, day))
    }

    pub fn allow_stale_from(&mut self, day: DayNumber) {
        self.stale_from = Some(self.stale_from.map_or(day, |earliest| earliest.min(day)));
    }
}

impl Truth {
    pub fn is_final(&self, day: DayNumber) -> bool {
        self.final_days.contains(&day)
    }

    pub fn first_open_day(&self) -> DayNumber {
        (0..).find(|day| !self.is_final(*day)).unwrap()
    }

    /// The visits that a figure must count if it claims to be right.
    pub fn required(&self, family: Family, day: DayNumber) -> Users {
        self.visits.of(family, day)
            - self.awaiting_recheck.of(family, day)
            - self.excused.of(family, day)
            - &self.forgotten
    }
}
