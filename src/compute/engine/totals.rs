//! Adds entries up into a total for each user of one block.
//!
//! No loop here branches on a user or a value. Such branches cannot be predicted, and would take most of the time.

use std::hint::select_unpredictable;

use itertools::Itertools;

use super::registers::{Registers, holds};
use crate::compute::bits::{Block, set_bits};
use crate::compute::entries::{Entry, SECTION_USERS, Section};
use crate::compute::plan::{BlockMoments, Register, Totals};

const USERS: usize = SECTION_USERS as usize;

/// A user's total does not fit in 64 bits, in units of its last decimal.
pub struct Overflow;

/// Users with their totals, in no order. A user may be listed again with a total of zero, or with a further part of
/// their total if it is not `Totals::is_by_user`. The list is never longer than a block has users.
#[derive(Clone, Default)]
pub struct UserTotals {
    users: Vec<u16>,
    totals: Vec<i64>,
}

impl UserTotals {
    fn iter(&self) -> impl Iterator<Item = (u16, i64)> + Clone {
        self.users.iter().copied().zip(self.totals.iter().copied())
    }

    /// Lists the entries of each term as they are. Returns false if they are too many for that, or if any must be
    /// scaled or left out.
    fn concatenate<'a>(&mut self, totals: &Totals<Register>, section: &impl Fn(u32) -> Option<Section<'a>>) -> bool {
        self.users.clear();
        self.totals.clear();
        totals.terms.iter().all(|(input, among)| {
            let Some(section) = section(*input) else { return true };
            let fits = self.users.len() + section.len() <= USERS;
            let is_plain = fits && among.is_none() && totals.decimals == Some(section.decimals);
            if is_plain {
                section.append_users(&mut self.users);
                section.append_values(&mut self.totals);
            }
            is_plain && self.users.len() == self.totals.len()
        })
    }

    #[inline(never)]
    pub fn moments(&self, users: &Block) -> BlockMoments {
        // Where ids follow the order of joining, a cohort has most of its blocks to itself.
        if users.0.iter().all(|word| *word == u64::MAX) {
            return BlockMoments::of(self.totals.iter().copied());
        }
        BlockMoments::of(self.iter().map(|(user, total)| select_unpredictable(users.has(user), total, 0)))
    }

    /// Makes `reaching` the users whose total is at least `least`, which is above zero.
    pub fn list_reaching(&self, least: i64, reaching: &mut Vec<u16>) {
        reaching.resize(self.users.len(), 0);
        let mut count = 0;
        for (user, total) in self.iter() {
            reaching[count] = user;
            count += usize::from(total >= least);
        }
        reaching.truncate(count);
    }

    /// Each user of a set with their total, in ascending order.
    pub fn of_each(&self, users: &[u8]) -> Vec<Entry> {
        let own = self.iter().filter(|(user, total)| *total != 0 && holds(users, *user));
        let mut totals = own.sorted_unstable_by_key(|(user, _)| *user).peekable();
        let with_total = |user| Entry { user, value: totals.next_if(|(of, _)| *of == user).map_or(0, |it| it.1) };
        set_bits(users).map(|user| user as u16).map(with_total).collect()
    }
}

pub struct Adder {
    /// A total for each user of a block. All are zero between uses.
    totals: Box<[i64; USERS]>,
}

impl Adder {
    pub fn new() -> Self {
        Self { totals: vec![0; USERS].try_into().expect("the length is that of the array") }
    }

    pub fn add_up<'a>(
        &mut self,
        wanted @ Totals { terms, decimals, is_by_user }: &Totals<Register>,
        section: &impl Fn(u32) -> Option<Section<'a>>,
        registers: &Registers,
        list: &mut UserTotals,
    ) -> Result<(), Overflow> {
        if !is_by_user && list.concatenate(wanted, section) {
            return Ok(());
        }
        list.users.clear();
        let (mut has_overflowed, mut entries) = (false, 0);
        for &(input, among) in terms.iter().filter(|(_, among)| among.is_none_or(|it| registers.is_occupied(it))) {
            let Some(section) = section(input) else { continue };
            let factor = decimals.map(|decimals| section.factor_for(decimals).ok_or(Overflow)).transpose()?;
            // The usual cases get loops of their own, which have less to do for each entry.
            has_overflowed |= match (factor, among.map(|among| registers.block(among))) {
                (Some(1), None) => self.add(section, |entry| (entry.value, false)),
                (Some(1), Some(among)) => {
                    self.add(section, |entry| (select_unpredictable(among.has(entry.user), entry.value, 0), false))
                }
                (_, among) => self.add(section, |Entry { user, value }| {
                    let is_among = i64::from(among.is_none_or(|among| among.has(user)));
                    factor.map_or((is_among, false), |factor| (value * is_among).overflowing_mul(factor))
                }),
            };
            entries += section.len();
            if entries < USERS {
                section.append_users(&mut list.users);
            }
        }
        if entries >= USERS {
            list.users.clear();
            list.users.extend(0..SECTION_USERS as u16);
        }
        let totals = &mut *self.totals;
        list.totals.clear();
        list.totals.extend(list.users.iter().map(move |user| std::mem::take(&mut totals[usize::from(*user) % USERS])));
        if has_overflowed { Err(Overflow) } else { Ok(()) }
    }

    /// Adds what `amount_of` gives for each entry. Returns whether an amount or a total has overflowed.
    #[inline(never)]
    fn add(&mut self, section: Section, amount_of: impl Fn(Entry) -> (i64, bool)) -> bool {
        let totals = &mut *self.totals;
        section.fold(false, |has_overflowed, entry| {
            let (total, (amount, is_too_large)) = (&mut totals[usize::from(entry.user) % USERS], amount_of(entry));
            let wraps;
            (*total, wraps) = total.overflowing_add(amount);
            has_overflowed | is_too_large | wraps
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::compute::entries::{sections, write_section};

    const FULL: Register = 1;
    const HALF: Register = 2;

    /// Everyone is in `FULL`, and the first four users of every eight are in `HALF`.
    fn registers() -> Registers {
        let mut registers = Registers::new(3);
        registers.words_in_use = USERS / 64;
        for (register, byte) in [(FULL, 0xff), (HALF, 0xf0)] {
            registers.load(register, |bytes| {
                bytes.fill(byte);
                true
            });
        }
        registers
    }

    fn slots(moments: BlockMoments) -> [u64; 12] {
        let mut slots = [0; 12];
        moments.add_to(&mut slots);
        slots
    }

    #[test]
    fn totals_agree_with_a_plain_map_however_many_entries_there_are() {
        let (mut random, registers, mut adder) = (fastrand::Rng::with_seed(1), registers(), Adder::new());
        let is_in = |register, user: u16| register == FULL || user % 8 < 4;
        for (one_in, among, decimals) in itertools::iproduct!([1, 5, 100], [None, Some(HALF)], [0, 1]) {
            let mut day = || {
                let users = Vec::from_iter((0..SECTION_USERS as u16).filter(|_| random.u8(..one_in) == 0));
                Vec::from_iter(users.into_iter().map(|user| Entry { user, value: random.i64(-3..=3) }))
            };
            let (days, mut stored, mut plain) = ([day(), day(), day()], Vec::new(), BTreeMap::<u16, i64>::new());
            days.iter().for_each(|entries| write_section(&mut stored, 0, 0, entries));
            for entry in days.iter().flatten().filter(|entry| among.is_none_or(|among| is_in(among, entry.user))) {
                *plain.entry(entry.user).or_default() += entry.value * 10i64.pow(decimals.into());
            }

            for (is_by_user, users) in itertools::iproduct!([true, false], [FULL, HALF]) {
                let terms = Vec::from_iter((0..3).map(|input| (input, among)));
                let (wanted, mut list) =
                    (Totals { terms, decimals: Some(decimals), is_by_user }, UserTotals::default());
                assert!(
                    adder
                        .add_up(&wanted, &|input| sections(&stored).nth(input as usize), &registers, &mut list)
                        .is_ok()
                );
                let own = plain.iter().filter(|(user, _)| is_in(users, **user)).map(|(_, total)| *total);
                let (found, expected) = (slots(list.moments(registers.block(users))), slots(BlockMoments::of(own)));
                // The first four slots are the sum, and the others the squares.
                let compared = if is_by_user { found.len() } else { 4 };
                assert_eq!(found[..compared], expected[..compared]);
                if is_by_user {
                    let mut reaching = Vec::new();
                    list.list_reaching(2, &mut reaching);
                    reaching.sort_unstable();
                    assert!(plain.iter().filter(|(_, total)| **total >= 2).map(|(user, _)| user).eq(&reaching));
                }
            }
        }
    }
}
