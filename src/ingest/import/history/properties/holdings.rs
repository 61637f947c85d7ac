//! The values that one block of users hold on some day.

use std::collections::BTreeSet;

use super::observation::{Observation, by_user, last_value};
use crate::ingest::import::history::stored::Entries;
use crate::store::history::UserBlock;

const NONE: u32 = u32::MAX;

/// At most one value for each user of a block.
#[derive(Debug, Clone, Default)]
pub struct Codes(Vec<u32>);

impl Codes {
    #[inline]
    pub fn get(&self, bit: u32) -> Option<u32> {
        self.0.get((bit % UserBlock::USERS) as usize).copied().filter(|code| *code != NONE)
    }

    #[inline]
    pub fn is(&self, bit: u32, code: u32) -> bool {
        self.0.get((bit % UserBlock::USERS) as usize) == Some(&code)
    }

    #[inline]
    pub fn set(&mut self, bit: u32, code: Option<u32>) {
        let at = (bit % UserBlock::USERS) as usize;
        if at >= self.0.len() {
            self.0.resize(at + 1, NONE);
        }
        self.0[at] = code.unwrap_or(NONE);
    }

    /// Each user who has a value, with its code, in ascending order.
    pub fn iter(&self, block: UserBlock) -> impl Iterator<Item = (u32, u32)> {
        let codes = self.0.iter().enumerate().filter(|(_, code)| **code != NONE);
        codes.map(move |(at, code)| (block.first_bit() + at as u32, *code))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Holdings {
    /// Each user's value that carries on to the next day.
    pub carried: Codes,
    /// The further values of the users who had several on this day.
    passing: BTreeSet<(u32, u32)>,
}

impl Holdings {
    /// Gives the user a value that they lack, or takes away one that they have. Of a user's several values, any may
    /// then be the one in `carried`, until `settle` has been called.
    pub fn flip(&mut self, bit: u32, code: u32) {
        match self.carried.get(bit) {
            None => self.carried.set(bit, Some(code)),
            Some(carried) if carried == code => {
                let other = self.passing.range((bit, 0)..=(bit, u32::MAX)).next().copied();
                other.inspect(|other| _ = self.passing.remove(other));
                self.carried.set(bit, other.map(|(_, code)| code));
            }
            Some(_) if self.passing.remove(&(bit, code)) => {}
            Some(_) => _ = self.passing.insert((bit, code)),
        }
    }

    /// Learns from this day's observations which of a user's several values carries on.
    pub fn settle(&mut self, observations: &[Observation], values: &[String]) {
        for of_user in by_user(observations).filter(|of_user| of_user.len() > 1) {
            let bit = of_user[0].bit;
            let Some((carried, last)) = self.carried.get(bit).zip(last_value(of_user, values)) else { continue };
            if self.passing.remove(&(bit, last)) {
                self.passing.insert((bit, carried));
                self.carried.set(bit, Some(last));
            }
        }
    }

    /// Moves on to the next day, which has these observations. Returns each user and code that differ between the days.
    pub fn advance(&mut self, observations: &[Observation], values: &[String]) -> Entries {
        let (mut flips, mut passing) = (Vec::new(), Vec::new());
        for of_user in by_user(observations) {
            let bit = of_user[0].bit;
            let (before, last) = (self.carried.get(bit), last_value(of_user, values));
            if before != last {
                flips.extend(before.into_iter().chain(last).map(|code| (bit, code)));
                self.carried.set(bit, last);
            }
            passing.extend(of_user.iter().filter(|it| Some(it.code) != last).map(|it| (bit, it.code)));
        }
        let passed = std::mem::replace(&mut self.passing, passing.into_iter().collect());
        flips.extend(passed.into_iter().chain(self.passing.iter().copied()));
        // The list is three ascending runs, which a stable sort merges quickly.
        flips.sort();
        let stays_flipped = flips.chunk_by(|one, other| one == other).filter(|equal| equal.len() % 2 == 1);
        stays_flipped.map(|equal| (equal[0].0, equal[0].1.into())).collect()
    }
}
