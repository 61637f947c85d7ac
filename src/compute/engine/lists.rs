//! Runs the steps that read entries: sums, the changes of properties, and the order of events.

use super::registers::{Registers, holds};
use super::sequence::Follower;
use crate::compute::bits::set_bits;
use crate::compute::entries::{Entry, SECTION_USERS, Section};
use crate::compute::plan::{BlockMoments, EntryStep, List, Register, Totals};

const USERS: usize = SECTION_USERS as usize;

/// A user's total does not fit in 64 bits, in units of its last decimal.
pub struct Overflow;

/// One thread's lists of entries.
pub struct Lists {
    lists: Vec<Vec<Entry>>,
    /// The lists that are of changes, under the same indexes.
    changes: Vec<Changes>,
    /// It is made when a step first needs it, since most plans add nothing up.
    adder: Option<Adder>,
    follower: Follower,
}

impl Lists {
    pub fn new(count: usize) -> Self {
        Self {
            lists: vec![Vec::new(); count],
            changes: vec![Changes::default(); count],
            adder: None,
            follower: Follower::default(),
        }
    }

    /// Each of `users` with their total in a list, or with 0 if they have none.
    pub fn totals_of(&self, users: &[u8], list: Option<List>) -> Vec<Entry> {
        let mut totals = list.iter().flat_map(|list| &self.lists[*list as usize]).peekable();
        let with_total = |user: u16| {
            while totals.next_if(|total| total.user < user).is_some() {}
            Entry { user, value: totals.next_if(|total| total.user == user).map_or(0, |total| total.value) }
        };
        set_bits(users).map(|user| user as u16).map(with_total).collect()
    }

    /// `section` gives an input's entries for the current block, if it has any.
    pub fn run<'a>(
        &mut self,
        step: &EntryStep,
        section: &impl Fn(u32) -> Option<Section<'a>>,
        registers: &mut Registers,
        counts: &mut [u64],
    ) -> Result<(), Overflow> {
        match *step {
            EntryStep::Totals { to, ref totals } => {
                let adder = self.adder.get_or_insert_with(Adder::new);
                return adder.add_up(totals, section, registers, &mut self.lists[to as usize]);
            }
            EntryStep::AtLeast { to, totals, least } => {
                let reaching = self.lists[totals as usize].iter().filter(|total| total.value >= least);
                registers.flip(to, 0, reaching.map(|total| total.user));
            }
            EntryStep::Moments { slot, totals, users } if registers.is_occupied(users) => {
                let (users, mut moments) = (registers.bytes(users), BlockMoments::default());
                // Adding a zero for the others is quicker than a branch that cannot be predicted.
                for total in &self.lists[totals as usize] {
                    moments.add(total.value * i64::from(holds(users, total.user)));
                }
                moments.add_to(&mut counts[slot as usize..]);
            }
            EntryStep::Moments { .. } => {}
            EntryStep::Changes { to, ref inputs } => {
                let changes = &mut self.changes[to as usize];
                changes.clear();
                inputs.clone().filter_map(section).for_each(|section| section.for_each(|change| changes.add(change)));
            }
            EntryStep::Flip { to, set, changes, code } => {
                registers.flip(to, set, self.changes[changes as usize].users_of(code).iter().copied());
            }
            EntryStep::Sequence { to, ref sequence } => {
                let users = self.follower.users_in_order(sequence, section, registers);
                registers.flip(to, 0, users.iter().copied());
            }
        }
        Ok(())
    }
}

/// The users who gained or lost each value of a property, so that each value finds its own without going through the
/// others.
#[derive(Clone, Default)]
struct Changes {
    /// By the value's code. Codes count up from 0.
    users: Vec<Vec<u16>>,
    codes_in_use: Vec<usize>,
}

impl Changes {
    /// No property has so many values, and a stray code must not decide how much memory is taken.
    const MOST_CODES: usize = 1 << 24;

    fn clear(&mut self) {
        self.codes_in_use.drain(..).for_each(|code| self.users[code].clear());
    }

    #[inline]
    fn add(&mut self, Entry { user, value }: Entry) {
        let Some(code) = usize::try_from(value).ok().filter(|code| *code < Self::MOST_CODES) else { return };
        if code >= self.users.len() {
            self.users.resize(code + 1, Vec::new());
        }
        let users = &mut self.users[code];
        if users.is_empty() {
            self.codes_in_use.push(code);
        }
        users.push(user);
    }

    fn users_of(&self, code: i64) -> &[u16] {
        usize::try_from(code).ok().and_then(|code| self.users.get(code)).map_or(&[], Vec::as_slice)
    }
}

/// A total for each user of a block. All are zero between uses.
struct Adder {
    totals: Box<[i64; USERS]>,
    /// A bit for each user who has been added to, so that few entries do not cost a pass over all the totals.
    touched: [u64; USERS / 64],
}

impl Adder {
    fn new() -> Self {
        let totals = vec![0; USERS].try_into().expect("the length is that of the array");
        Self { totals, touched: [0; USERS / 64] }
    }

    /// Makes `list` the totals of the users who have any entry.
    fn add_up<'a>(
        &mut self,
        Totals { terms, decimals }: &Totals<Register>,
        section: &impl Fn(u32) -> Option<Section<'a>>,
        registers: &Registers,
        list: &mut Vec<Entry>,
    ) -> Result<(), Overflow> {
        let mut has_overflowed = false;
        for &(input, users) in terms.iter().filter(|(_, users)| users.is_none_or(|it| registers.is_occupied(it))) {
            let Some(section) = section(input) else { continue };
            let factor = decimals.map(|decimals| section.factor_for(decimals).ok_or(Overflow)).transpose()?;
            let users = users.map(|users| registers.bytes(users));
            section.for_each(|Entry { user, value }| {
                if users.is_none_or(|users| holds(users, user)) {
                    let at = usize::from(user) % USERS;
                    let (value, is_too_large) = factor.map_or((1, false), |factor| value.overflowing_mul(factor));
                    let (total, wraps) = self.totals[at].overflowing_add(value);
                    has_overflowed |= is_too_large | wraps;
                    self.totals[at] = total;
                    self.touched[at / 64] |= 1 << (at % 64);
                }
            });
        }
        list.clear();
        for (word, touched) in self.touched.iter_mut().enumerate() {
            while *touched != 0 {
                let at = 64 * word + touched.trailing_zeros() as usize;
                list.push(Entry { user: at as u16, value: std::mem::take(&mut self.totals[at % USERS]) });
                *touched &= *touched - 1;
            }
        }
        if has_overflowed { Err(Overflow) } else { Ok(()) }
    }
}
