//! Keeps the truth's account of what the job has read, of what it may have found amiss, and of what it cannot know.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::setup::{DayNumber, Setting};
use super::state::Simulation;
use super::traffic::Family;
use super::truth::Excuse;

/// Keys with no longer to live are read one last time.
const LAST_RECHECK_HOURS: i32 = 36;
/// No figure of the job reads further back.
const LONGEST_REACH_DAYS: DayNumber = 7;

impl Simulation {
    /// Notes what a command that starts now may find amiss, whether or not it finishes.
    pub fn before_reading_keys(&mut self) {
        let lacks_undated_key = !self
            .traffic
            .paid
            .iter()
            .all(|user| self.keys.undated.contains_key(&("paid", self.setup.layout.place(user).0)));
        if self.has_history() {
            self.note_plans(lacks_undated_key);
        }
        for day in Vec::from_iter((0..self.today()).filter(|day| !self.truth.is_final(*day))) {
            let causes = &mut self.truth.causes;
            causes.without_undated_segment.extend(lacks_undated_key.then_some(day));
            causes.may_turn_final_as_partial.extend(self.setup.left_out.map(|_| day));
            if !self.setup.topology.has_history {
                causes.expired_when_counted.insert(day, self.newest_expired);
            }
            for family in Family::ALL {
                self.inspect_open_day(family, day);
            }
        }
    }

    /// Call it before any command that may publish a day as final.
    fn note_plans(&mut self, lacks_a_key: bool) {
        let (paid, today) = (&self.traffic.paid, self.today());
        // The days before a final one can no longer be told from it.
        let first_open = self.truth.final_days.last().map_or(0, |day| day + 1);
        let is_near_damage = self.damaged_days.last().is_some_and(|day| day + LONGEST_REACH_DAYS >= first_open);
        let plans = &mut self.truth.plans;
        if lacks_a_key || is_near_damage || !self.setup.has(Setting::UndatedSegment) {
            plans.unseen.extend(first_open..today);
        }
        plans.note(paid, first_open..today - self.setup.lookback_days);
    }

    fn inspect_open_day(&mut self, family: Family, day: DayNumber) {
        let (in_keys, read) = (self.keys.users(family, day), self.truth.read.of(family, day));
        let may_be_quiet = family != Family::Active || self.setup.missing_day_is_zero && day > 0;
        // A key would live a day less if it was written at the very start of its day.
        let may_have_expired = self.setup.key_life_days.is_some_and(|life| self.today() - day >= life - 1);
        let has_older_key = !self.keys.users(family, day - 1).is_empty();
        let is_unknown = in_keys.is_empty() && (!may_be_quiet || may_have_expired || !has_older_key);
        let missing = self.missing_from_keys(family, day);
        if is_unknown || !missing.is_empty() || !self.reads(family) {
            self.truth.causes.troubled.insert((family, day));
        }
        if day <= self.newest_expired && read.is_empty() && !in_keys.is_empty() {
            self.excuse(Excuse::HalfExpired, family, day, &missing);
        }
        let shards_read: BTreeSet<_> = read.iter().map(|user| self.setup.layout.place(user).0).collect();
        let looks_no_smaller =
            self.keys.shards(family, day).count() >= shards_read.len() && in_keys.len() * 100 >= read.len() * 99;
        if !self.has_history() && !read.is_subset(&in_keys) && looks_no_smaller && !self.has_unnoticed_loss {
            self.excuse(Excuse::HiddenByGains, family, day, &missing);
        }
    }

    pub fn note_run(&mut self) {
        let previous = self.truth.newest_published.unwrap_or(-1);
        self.note_rechecks(previous);
        self.note_published(Vec::from_iter((0..self.today()).filter(|day| !self.truth.is_final(*day))));
        self.last_run = Some(self.now);
        (self.has_unnoticed_loss, self.has_uncounted_import) = (false, false);
    }

    pub fn note_backfill(&mut self, days: RangeInclusive<DayNumber>, force: bool) {
        for day in days.clone() {
            self.take_in_late_users(day);
            for family in Family::ALL.into_iter().filter(|_| force) {
                self.excuse(Excuse::Forced, family, day, &self.missing_from_keys(family, day));
                if self.damaged_days.contains(&day) {
                    self.excuse(Excuse::OnlyInLostHistory, family, day, &self.truth.imported.of(family, day));
                }
            }
        }
        self.note_published(days.collect());
    }

    /// A final day is read again 1, 2, 4, 8... nights after it turned final, and when its keys are about to expire.
    fn note_rechecks(&mut self, previous: DayNumber) {
        let days: Vec<_> = self.truth.awaiting_recheck.iter().map(|(_, day, _)| day).collect();
        for day in days {
            let turned_final = day + self.setup.lookback_days;
            // A run that was killed may have done the rechecks of the nights before these users came.
            let first_night = self.truth.late_arrivals[&day].max(previous + 1);
            let mut nights = (first_night..self.today()).map(|last_closed| last_closed - turned_final);
            if nights.any(|nights| nights > 0 && nights.count_ones() == 1)
                || self.missing_from_keys(Family::Active, day).is_empty()
                    && self.keys.all_expire_by(day, self.now + LAST_RECHECK_HOURS)
            {
                self.take_in_late_users(day);
            }
        }
    }

    /// From now on, the figures that read the day must count its late users or be marked.
    fn take_in_late_users(&mut self, day: DayNumber) {
        for family in Family::ALL {
            let late = self.truth.awaiting_recheck.take(family, day);
            let has_whole_keys = [Family::Active, family].iter().all(|it| self.missing_from_keys(*it, day).is_empty());
            // History adds whatever a key holds to its copy. Without it, keys that hold less are not trusted.
            let is_readable =
                if self.has_history() { late.is_subset(&self.keys.users(family, day)) } else { has_whole_keys };
            if !self.reads(family) {
                self.excuse(Excuse::LateAndUnread, family, day, &late);
            } else if !is_readable || day <= self.newest_expired || self.damaged_days.contains(&day) {
                self.excuse(Excuse::LateAndLost, family, day, &late);
            } else {
                self.truth.read.add(family, day, &late);
            }
        }
    }

    fn note_published(&mut self, days: Vec<DayNumber>) {
        for &day in &days {
            let is_readable = !self.keys.users(Family::Active, day).is_empty() && !self.damaged_days.contains(&day);
            for family in Family::ALL {
                if is_readable && self.reads(family) && !self.truth.is_final(day) {
                    self.truth.read.add(family, day, &self.keys.users(family, day));
                }
            }
            if self.today() - 1 - day >= self.setup.lookback_days {
                self.truth.final_days.insert(day);
            }
        }
        self.truth.newest_published = self.truth.newest_published.max(days.last().copied());
    }
}
