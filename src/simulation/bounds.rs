//! Sets of users that are known only roughly.

use std::ops::RangeInclusive;

use super::traffic::Users;

/// A set that is known to lie between two others. They differ only by visits that the job need not know of.
#[derive(Debug, Clone, Default)]
pub struct Bounds {
    pub certain: Users,
    pub possible: Users,
}

impl Bounds {
    pub fn exactly(users: &Users) -> Self {
        Self { certain: users.clone(), possible: users.clone() }
    }

    pub fn and(&self, other: &Self) -> Self {
        Self { certain: &self.certain & &other.certain, possible: &self.possible & &other.possible }
    }

    pub fn or(&self, other: &Self) -> Self {
        Self { certain: &self.certain | &other.certain, possible: &self.possible | &other.possible }
    }

    pub fn without(&self, other: &Self) -> Self {
        Self { certain: &self.certain - &other.possible, possible: &self.possible - &other.certain }
    }

    /// Allows for the set to be exactly `users`, too.
    pub fn widen(&mut self, users: &Users) {
        self.certain &= users;
        self.possible |= users;
    }

    pub fn size(&self) -> RangeInclusive<u64> {
        self.certain.len()..=self.possible.len()
    }
}
