//! Runs the steps that read entries: sums, the changes of properties, and the order of events.

use super::changes::Changes;
use super::registers::Registers;
use super::sequence::Follower;
use super::totals::{Adder, Overflow, UserTotals};
use crate::compute::entries::{Entry, Section};
use crate::compute::plan::{EntryStep, List};

/// One thread's lists of entries.
pub struct Lists {
    totals: Vec<UserTotals>,
    /// The lists that are of changes, under the same indexes.
    changes: Vec<Changes>,
    /// It is made when a step first needs it, since most plans add nothing up.
    adder: Option<Adder>,
    follower: Follower,
    /// Room for the users who reach a threshold.
    reaching: Vec<u16>,
}

impl Lists {
    pub fn new(count: usize) -> Self {
        Self {
            totals: vec![UserTotals::default(); count],
            changes: vec![Changes::default(); count],
            adder: None,
            follower: Follower::default(),
            reaching: Vec::new(),
        }
    }

    /// Each of `users` with their total in a list, or with 0 if they have none.
    pub fn totals_of(&self, users: &[u8], list: Option<List>) -> Vec<Entry> {
        list.map_or(&UserTotals::default(), |list| &self.totals[list as usize]).of_each(users)
    }

    /// `section` gives an input's entries for the current block, if it has any.
    #[inline]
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
                return adder.add_up(totals, section, registers, &mut self.totals[to as usize]);
            }
            EntryStep::AtLeast { to, totals, least } => {
                self.totals[totals as usize].list_reaching(least, &mut self.reaching);
                registers.set_users(to, &self.reaching);
            }
            EntryStep::Moments { slot, totals, users } if registers.is_occupied(users) => {
                self.totals[totals as usize].moments(registers.block(users)).add_to(&mut counts[slot as usize..]);
            }
            EntryStep::Moments { .. } => {}
            EntryStep::Changes { to, ref inputs } => {
                let changes = &mut self.changes[to as usize];
                changes.clear();
                inputs.clone().filter_map(section).for_each(|section| changes.add(section));
            }
            EntryStep::Flip { to, set, changes, code } => {
                registers.copy(to, set);
                let changes = &self.changes[changes as usize];
                if changes.may_have(code) {
                    changes.flip(code, registers.change(to));
                }
            }
            EntryStep::Sequence { to, ref sequence } => {
                let users = self.follower.users_in_order(sequence, section, registers);
                registers.set_users(to, users);
            }
        }
        Ok(())
    }
}
