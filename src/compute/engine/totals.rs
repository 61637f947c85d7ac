//! Adds entries up into a total for each user of one block.

use std::hint::select_unpredictable;

use itertools::Itertools;

use super::registers::Registers;
use super::terms::{Overflow, Term};
use crate::compute::bits::{Block, Kernel, Numbers, has_bit, set_bits};
use crate::compute::entries::{Entry, SECTION_USERS};
use crate::compute::plan::{BlockMoments, Register};

const USERS: usize = SECTION_USERS as usize;
/// From this many entries on, going over all of a block's users with vectors is quicker than following a list of them.
const FEWEST_FOR_DENSE: usize = 3000;

pub enum UserTotals {
    /// Users with their totals, in no order. A user may be listed again with a total of zero. The list is never longer
    /// than a block has users.
    Listed { users: Vec<u16>, totals: Vec<i64> },
    /// Every user's total, where there are many and all fit in 32 bits.
    Dense(Box<Numbers>),
}

impl Default for UserTotals {
    fn default() -> Self {
        Self::Listed { users: Vec::new(), totals: Vec::new() }
    }
}

impl UserTotals {
    /// With no `users`, it is for all of them.
    #[inline(never)]
    pub fn moments(&self, users: Option<&Block>, kernel: Kernel) -> BlockMoments {
        let wanted = users.unwrap_or(&Block::FULL);
        let own = |user: u16, total: i64| select_unpredictable(wanted.has(user), total, 0);
        match self {
            Self::Listed { totals, .. } if users.is_none() => BlockMoments::of(totals.iter().copied()),
            Self::Listed { users, totals } => BlockMoments::of(users.iter().zip(totals).map(|(a, b)| own(*a, *b))),
            Self::Dense(totals) => match kernel.small_moments(totals, wanted) {
                Some((sum, squares)) => BlockMoments::of_small(sum, squares),
                None => BlockMoments::of((0..).zip(totals.iter()).map(|(user, total)| own(user, i64::from(*total)))),
            },
        }
    }

    /// Makes a register the users whose total is at least `least`, which is above zero.
    #[inline(never)]
    pub fn mark_reaching(&self, least: i64, registers: &mut Registers, to: Register, kernel: Kernel) {
        match self {
            Self::Listed { users, totals } => {
                // A branch on each total could not be predicted, so every user is written, and most are overwritten.
                let (mut reaching, mut count) = (vec![0; users.len()], 0);
                for (user, total) in users.iter().zip(totals) {
                    reaching[count] = *user;
                    count += usize::from(*total >= least);
                }
                registers.set_users(to, &reaching[..count]);
            }
            Self::Dense(totals) => registers.load(to, |bitmap| {
                i32::try_from(least - 1).map(|bound| kernel.mark_above(totals, bound, bitmap)).is_ok()
            }),
        }
    }

    /// Each user of a set with their total, in ascending order.
    pub fn of_each(&self, set: &[u8]) -> Vec<Entry> {
        let members = set_bits(set).map(|user| user as u16);
        match self {
            Self::Listed { users, totals } => {
                let own =
                    users.iter().zip(totals).filter(|(user, total)| **total != 0 && has_bit(set, (**user).into()));
                let mut own = own.sorted_unstable_by_key(|(user, _)| **user).peekable();
                let mut total_of = |user| own.next_if(|(of, _)| **of == user).map_or(0, |(_, total)| *total);
                members.map(|user| Entry { user, value: total_of(user) }).collect()
            }
            Self::Dense(totals) => {
                members.map(|user| Entry { user, value: totals[usize::from(user) % USERS].into() }).collect()
            }
        }
    }
}

#[derive(Default)]
pub struct Adder {
    /// A total for each user of a block, once a list has needed them. All are zero between uses.
    wide: Option<Box<[i64; USERS]>>,
}

impl Adder {
    /// Replaces `totals`, whose memory it uses again.
    #[inline(never)]
    pub fn add_up(&mut self, terms: &[Term], totals: &mut UserTotals) -> Result<(), Overflow> {
        let entries: usize = terms.iter().map(|term| term.section.len()).sum();
        if entries >= FEWEST_FOR_DENSE {
            let mut dense = match std::mem::take(totals) {
                UserTotals::Dense(mut dense) => {
                    dense.fill(0);
                    dense
                }
                UserTotals::Listed { .. } => bytemuck::zeroed_box(),
            };
            if !terms.iter().any(|term| overflows_dense(term, &mut dense)) {
                *totals = UserTotals::Dense(dense);
                return Ok(());
            }
        }

        let (mut users, mut listed) = match std::mem::take(totals) {
            UserTotals::Listed { users, totals } => (users, totals),
            UserTotals::Dense(_) => Default::default(),
        };
        users.clear();
        listed.clear();
        if entries >= USERS {
            users.extend(0..SECTION_USERS as u16);
        } else {
            terms.iter().for_each(|term| term.section.append_users(&mut users));
        }
        let wide = &mut **self.wide.get_or_insert_with(bytemuck::zeroed_box);
        let has_overflowed = terms.iter().any(|term| overflows_wide(term, wide));
        listed.extend(users.iter().map(move |user| std::mem::take(&mut wide[usize::from(*user) % USERS])));
        *totals = UserTotals::Listed { users, totals: listed };
        if has_overflowed { Err(Overflow) } else { Ok(()) }
    }
}

/// Adds a term to the totals, and returns whether any has overflowed.
#[inline(never)]
fn overflows_dense(term: &Term, totals: &mut Numbers) -> bool {
    term.add_each(|user, amount| {
        let (total, wraps) = (&mut totals[usize::from(user) % USERS], i64::from(amount as i32) != amount);
        let carries;
        (*total, carries) = total.overflowing_add(amount as i32);
        wraps | carries
    })
}

/// As `overflows_dense`, for totals of 64 bits.
#[inline(never)]
fn overflows_wide(term: &Term, totals: &mut [i64; USERS]) -> bool {
    term.add_each(|user, amount| {
        let (total, carries) = totals[usize::from(user) % USERS].overflowing_add(amount);
        totals[usize::from(user) % USERS] = total;
        carries
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::compute::engine::terms::{sum, terms_of};
    use crate::compute::entries::{sections, write_section};
    use crate::compute::plan::Totals;

    const FULL: Register = 1;
    const HALF: Register = 2;
    const RUN: Register = 3;
    const REACHING: Register = 4;

    /// Everyone is in `FULL`, and the first four users of every eight are in `HALF`. `RUN` has neighbours.
    fn registers() -> Registers {
        let mut registers = Registers::new(5);
        registers.words_in_use = USERS / 64;
        for (register, byte) in [(FULL, 0xff), (HALF, 0xf0)] {
            registers.load(register, |bytes| {
                bytes.fill(byte);
                true
            });
        }
        registers.set_users(RUN, &Vec::from_iter(1001..20_002));
        registers
    }

    fn slots(moments: BlockMoments) -> [u64; 12] {
        let mut slots = [0; 12];
        moments.add_to(&mut slots);
        slots
    }

    #[test]
    fn totals_agree_with_a_plain_map_however_many_and_large_the_entries_are() {
        let (mut random, mut registers, kernel) = (fastrand::Rng::with_seed(1), registers(), Kernel::fastest());
        let (mut adder, mut totals) = (Adder::default(), UserTotals::default());
        let is_in = |register, user: u16| match register {
            RUN => (1001..20_002).contains(&user),
            _ => register == FULL || user % 8 < 4,
        };
        // These are small, too large to square in 64 bits, too large to add in 32, and too large to hold in 32.
        let units = [1, 1 << 23, 1 << 29, 1 << 40];
        for (unit, one_in, among, decimals) in itertools::iproduct!(units, [1, 5, 100], [None, Some(HALF)], [0, 1]) {
            let mut day = || {
                let users = Vec::from_iter((0..SECTION_USERS as u16).filter(|_| random.u8(..one_in) == 0));
                Vec::from_iter(users.into_iter().map(|user| Entry { user, value: unit * random.i64(-3..=3) }))
            };
            let (days, mut stored, mut plain) = ([day(), day(), day()], Vec::new(), BTreeMap::<u16, i64>::new());
            days.iter().for_each(|entries| write_section(&mut stored, 0, 0, entries));
            for entry in days.iter().flatten().filter(|entry| among.is_none_or(|among| is_in(among, entry.user))) {
                *plain.entry(entry.user).or_default() += entry.value * 10i64.pow(decimals.into());
            }

            let section = &|input| sections(&stored).nth(input as usize);
            let wanted = Totals { terms: Vec::from_iter((0..3).map(|input| (input, among))), decimals: Some(decimals) };
            let terms = Vec::from_iter(terms_of(&wanted, section, &registers).flatten());
            assert!(adder.add_up(&terms, &mut totals).is_ok());
            for users in [FULL, HALF, RUN] {
                let own = plain.iter().filter(|(user, _)| is_in(users, **user)).map(|(_, total)| *total);
                let moments = totals.moments(registers.unless_full(users), kernel);
                assert_eq!(slots(moments), slots(BlockMoments::of(own.clone())));
                let expected = slots(BlockMoments::of_sum(own.map(i128::from).sum()));
                assert_eq!(sum(&wanted, users, section, &registers).ok().map(slots), Some(expected));
            }
            let of_half = (0..SECTION_USERS as u16).filter(|user| is_in(HALF, *user));
            let of_half = of_half.map(|user| Entry { user, value: plain.get(&user).copied().unwrap_or(0) });
            assert!(totals.of_each(registers.bytes(HALF)).into_iter().eq(of_half));
            for least in [2 * unit, 1 << 35] {
                totals.mark_reaching(least, &mut registers, REACHING, kernel);
                let expected = plain.iter().filter(|(_, total)| **total >= least).map(|(user, _)| u64::from(*user));
                assert!(set_bits(registers.bytes(REACHING)).eq(expected));
            }
        }
    }
}
