//! Each figure worked out with plain sets, straight from its definition in the manual. This knows nothing of keys,
//! shards or earlier runs.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::bounds::Bounds;
use super::setup::{DayNumber, OLDER_USERS};
use super::traffic::{Family, Traffic, Users, spent};
use super::truth::Truth;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Segment {
    Everyone,
    Ios,
    Paid,
}

/// The figures that the job file asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Measure {
    ActiveOnDay,
    ActiveInWeek,
    ActiveIn4Days,
    Stickiness,
    Streak,
    New,
    Retained,
    Resurrected,
    Churned,
    QuickRatio,
    RetentionOfNew,
    RetentionOfOrders,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    /// The last day that the figure reads.
    pub day: DayNumber,
    pub measure: Measure,
    pub segment: Segment,
}

#[derive(Debug)]
pub struct Expected {
    pub users: RangeInclusive<u64>,
    pub base: Option<RangeInclusive<u64>>,
    /// The dated inputs that the figure reads.
    pub reads: BTreeSet<(Family, DayNumber)>,
    /// Whether it tells new users from old, and so depends on every earlier day too.
    pub reads_first_days: bool,
}

pub struct Oracle {
    /// For each family and day, without the excluded users.
    daily: [Vec<Bounds>; 3],
    /// For each day, the users who had come before it.
    came_before: Vec<Bounds>,
    /// For each day, the users who paid when it turned final.
    paid: Vec<Bounds>,
    /// What the figure that is being worked out has read so far.
    reads: RefCell<BTreeSet<(Family, DayNumber)>>,
}

impl Oracle {
    /// `absent` are users whom no answer may count.
    pub fn new(truth: &Truth, traffic: &Traffic, last_day: DayNumber, absent: &Users) -> Self {
        let left_out = &traffic.staff | absent;
        let of_day = |family, day| Bounds {
            certain: truth.required(family, day) - &left_out,
            possible: truth.visits.of(family, day) - &left_out,
        };
        let daily = Family::ALL.map(|family| Vec::from_iter((0..=last_day).map(|day| of_day(family, day))));
        let mut came_before = vec![Bounds::exactly(&(0..OLDER_USERS).collect())];
        for day in 0..last_day {
            let came =
                Bounds { certain: truth.read.of(Family::Active, day), possible: truth.visits.of(Family::Active, day) };
            came_before.push(came_before[day as usize].or(&came));
        }
        came_before.iter_mut().for_each(|users| users.certain -= &truth.forgotten);
        let paid = (0..=last_day).map(|day| truth.plans.paid_on(day, &traffic.paid)).collect();
        Self { daily, came_before, paid, reads: RefCell::default() }
    }

    pub fn expected(&self, Name { day, measure, segment }: Name) -> Expected {
        let on = |family, day| self.in_segment(family, day, segment);
        let active = |day| on(Family::Active, day);
        let active_in = |days: RangeInclusive<DayNumber>| days.fold(Bounds::default(), |all, day| all.or(&active(day)));
        let came_before = |day: DayNumber| &self.came_before[day.max(0) as usize];
        let new = |day| active(day).without(came_before(day));
        let arrived = || active(day).without(&active(day - 1));
        let churned = || active(day - 1).without(&active(day));
        let retention_of = |cohort: Bounds| (cohort.and(&active_in(day - 3..=day)), Some(cohort));
        let (users, base) = match measure {
            Measure::ActiveOnDay => (active(day), None),
            Measure::ActiveInWeek => (active_in(day - 6..=day), None),
            Measure::ActiveIn4Days => (active_in(day - 3..=day), None),
            Measure::Stickiness => (active(day), Some(active_in(day - 3..=day))),
            Measure::Streak => (active(day - 2).and(&active(day - 1)).and(&active(day)), None),
            Measure::New => (new(day), None),
            Measure::Retained => (active(day - 1).and(&active(day)), Some(active(day - 1))),
            Measure::Resurrected => (arrived().and(came_before(day)), None),
            Measure::Churned => (churned(), Some(active(day - 1))),
            Measure::QuickRatio => (arrived(), Some(churned())),
            Measure::RetentionOfNew => retention_of(new(day - 5)),
            Measure::RetentionOfOrders => retention_of(on(Family::Order, day - 5)),
        };
        Expected {
            users: users.size(),
            base: base.as_ref().map(Bounds::size),
            reads: self.reads.take(),
            reads_first_days: matches!(measure, Measure::New | Measure::Resurrected | Measure::RetentionOfNew),
        }
    }

    /// What the active users of a day spent. An order that came in a log may have no amount in any key.
    pub fn spent(&self, day: DayNumber, truth: &Truth) -> RangeInclusive<u64> {
        let [active, ordered] =
            [Family::Active, Family::Order].map(|family| &self.daily[family as usize][day as usize]);
        let Bounds { certain, possible } = active.and(ordered);
        let sum = |users: Users| users.iter().map(|user| u64::from(spent(user, day))).sum();
        let unknown = truth.imported.of(Family::Order, day) | truth.amounts_in_lost_history.of(Family::Order, day);
        sum(certain - unknown)..=sum(possible)
    }

    fn in_segment(&self, family: Family, day: DayNumber, segment: Segment) -> Bounds {
        match segment {
            Segment::Everyone => self.users(family, day),
            Segment::Ios => self.users(family, day).and(&self.users(Family::Ios, day)),
            Segment::Paid => self.users(family, day).and(&self.paid[day.max(0) as usize]),
        }
    }

    fn users(&self, family: Family, day: DayNumber) -> Bounds {
        self.reads.borrow_mut().insert((family, day));
        usize::try_from(day).map_or_else(|_| Bounds::default(), |day| self.daily[family as usize][day].clone())
    }
}
