//! What a product's users do, and when their writes reach the server.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use super::setup::{DAYS, DayNumber, Hour, OLDER_USERS, USERS};

pub type Users = RoaringBitmap;

/// The hours of each day at which writes arrive. The nightly run comes after the first.
pub const WRITING_HOURS: [Hour; 3] = [1, 9, 18];

/// What has keys of its own for each day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Active,
    /// A dated segment.
    Ios,
    /// An event.
    Order,
}

impl Family {
    pub const ALL: [Self; 3] = [Self::Active, Self::Ios, Self::Order];

    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Ios => "ios",
            Self::Order => "order",
        }
    }
}

/// The users of each family on each day.
#[derive(Debug, Clone, Default)]
pub struct Visits(pub BTreeMap<(Family, DayNumber), Users>);

impl Visits {
    pub fn of(&self, family: Family, day: DayNumber) -> Users {
        self.0.get(&(family, day)).cloned().unwrap_or_default()
    }

    pub fn add(&mut self, family: Family, day: DayNumber, users: &Users) {
        if !users.is_empty() {
            *self.0.entry((family, day)).or_default() |= users;
        }
    }

    pub fn add_all(&mut self, others: &Self) {
        others.iter().for_each(|(family, day, users)| self.add(family, day, users));
    }

    pub fn take(&mut self, family: Family, day: DayNumber) -> Users {
        self.0.remove(&(family, day)).unwrap_or_default()
    }

    pub fn remove(&mut self, family: Family, day: DayNumber, users: &Users) {
        let rest = self.take(family, day) - users;
        self.add(family, day, &rest);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Family, DayNumber, &Users)> {
        self.0.iter().map(|((family, day), users)| (*family, *day, users))
    }
}

pub struct Traffic {
    /// The ordinary writes, by the hour at which they arrive. None is more than two days late.
    pub writes: BTreeMap<Hour, Visits>,
    /// Who pays now.
    pub paid: Users,
    /// The excluded users.
    pub staff: Users,
}

/// The users who have signed up by the end of `day`. Ids count up.
pub fn users_by(day: DayNumber) -> std::ops::Range<u32> {
    0..OLDER_USERS + (USERS - OLDER_USERS) * (day.min(DAYS - 1) + 1) as u32 / DAYS as u32
}

pub fn spent(user: u32, day: DayNumber) -> u32 {
    1 + (31 * user + 17 * day.unsigned_abs()) % 2000
}

pub fn some_of(users: impl IntoIterator<Item = u32>, share: f64, random: &mut fastrand::Rng) -> Users {
    users.into_iter().filter(|_| random.f64() < share).collect()
}

impl Traffic {
    pub fn random(random: &mut fastrand::Rng) -> Self {
        let late_share = random.choice([0.0, 0.03, 0.1]).unwrap();
        let habit_of = |user| if user < OLDER_USERS { 0.65 } else { random.choice([0.02, 0.1, 0.4]).unwrap() };
        let habits: Vec<f64> = (0..USERS).map(habit_of).collect();
        let mut writes = BTreeMap::<Hour, Visits>::new();
        for day in 0..DAYS {
            let is_quiet = day > 0 && random.f64() < 0.015;
            let has_orders = random.f64() < 0.9;
            for user in users_by(day).filter(|_| !is_quiet) {
                let has_just_signed_up = user >= users_by(day - 1).end;
                if !has_just_signed_up && random.f64() >= habits[user as usize] {
                    continue;
                }
                let days_late = if random.f64() < late_share { random.i32(1..=2) } else { 0 };
                let hour = 24 * (day + days_late) + random.choice(WRITING_HOURS).unwrap();
                let (visits, user) = (writes.entry(hour).or_default(), Users::from([user]));
                for (family, share) in [(Family::Active, 1.0), (Family::Ios, 0.5), (Family::Order, 0.3)] {
                    if random.f64() < share && (has_orders || family != Family::Order) {
                        visits.add(family, day, &user);
                    }
                }
            }
        }
        let mut staff = some_of(0..USERS, 0.05, random);
        staff.insert(0);
        Self { writes, paid: some_of(0..USERS, 0.4, random), staff }
    }
}
